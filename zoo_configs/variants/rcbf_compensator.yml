# For --algo sac_rcbf: the variant with a network that learns the layer's corrections.
SafeCars-v0: &cars
  n_timesteps: 96000
  n_envs: 16
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[64, 64], optimizer_kwargs=dict(fused=True))"
  learning_rate: lin_1e-3
  buffer_size: 200000
  learning_starts: 1000
  batch_size: 256
  gradient_steps: 1
  n_steps: 10
  gamma: 0.993
  tau: 0.05
  target_entropy: 0.3
  ent_coef: auto_0.1
  reward_scale: 50
  disturbance: gp
  disturbance_kwargs: {stride: 8}
  compensator: true

SafeUnicycle-v0:
  <<: *cars
  # With 8 worlds, too few episodes reach the goal, and some seeds stop short of it. The updates are as many.
  n_timesteps: 128000
  n_envs: 32
  disturbance_kwargs: {stride: 32}
  compensator_kwargs: {period: 50, buffer_size: 50000}
  learning_rate: lin_2e-3
  n_steps: 8
  gamma: 0.99
  target_entropy: -2
  # White noise never turns the robot for long enough to get round a hazard.
  noise_type: ornstein-uhlenbeck
  noise_std: 0.4
  reward_scale: 10
