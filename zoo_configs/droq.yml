# Simulation costs far less than an update, so each update follows several new transitions.
AdvGoose-v0:
  n_timesteps: !!float 2e5
  n_envs: 64
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[192, 192], dropout_rate=0.01, optimizer_kwargs=dict(fused=True))"
  replay_buffer_class: adv_algos.GoalHerReplayBuffer
  replay_buffer_kwargs: "dict(goal_selection_strategy='future', n_sampled_goal=1)"
  learning_rate: lin_1e-3
  buffer_size: 100000
  learning_starts: 3000
  batch_size: 128
  gradient_steps: 4
  policy_delay: 2
  gamma: 0.8
  tau: 0.02
  ent_coef: auto_0.05
  target_entropy: -12
  env_kwargs:
    other_ego_prob: 0.7
    other_opponent_prob: 0.3
    mirror_prob: 0.5
