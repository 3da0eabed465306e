# CAT's settings: one env, and one update a step.
AdvWaymo-v0:
  n_timesteps: !!float 1e6
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[256, 256], optimizer_kwargs=dict(fused=True))"
  learning_rate: !!float 3e-4
  learning_starts: 10000
  buffer_size: 1000000
  batch_size: 128
  train_freq: 1
  gradient_steps: 1
  gamma: 0.99
  tau: 0.005
  noise_type: normal
  noise_std: 0.1
  target_policy_noise: 0.2
  target_noise_clip: 0.5
  policy_delay: 2
  callback: adv_algos.AttackSchedule
  env_kwargs:
    split: train

AdvGoose-v0:
  n_timesteps: !!float 2e5
  n_envs: 64
  policy: adv_algos.TD3DesignerPolicy
  policy_kwargs: "dict(net_arch=[192, 192], optimizer_kwargs=dict(fused=True))"
  replay_buffer_class: adv_algos.GoalHerReplayBuffer
  replay_buffer_kwargs: "dict(goal_selection_strategy='future', n_sampled_goal=1)"
  learning_rate: lin_5e-4
  buffer_size: 100000
  learning_starts: 3000
  batch_size: 128
  gradient_steps: 4
  gamma: 0.8
  tau: 0.02
  noise_type: normal
  noise_std: 0.3
  env_kwargs:
    other_ego_prob: 0.7
    other_opponent_prob: 0.3
    mirror_prob: 0.5
