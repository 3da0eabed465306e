# GOOSE as published, as far as we know it: a GRU of 128 units over the frames, hindsight, and the settings of DroQ's
# authors, with 20 updates for each transition. A run takes days on one core.
AdvGoose-v0:
  n_timesteps: !!float 1e5
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[256, 256], dropout_rate=0.01, features_extractor_kwargs=dict(hidden_size=128))"
  replay_buffer_class: adv_algos.GoalHerReplayBuffer
  replay_buffer_kwargs: "dict(goal_selection_strategy='future', n_sampled_goal=4)"
  learning_rate: !!float 3e-4
  buffer_size: 100000
  learning_starts: 5000
  batch_size: 256
  gradient_steps: 20
  policy_delay: 20
  gamma: 0.99
  tau: 0.005
