# For --algo sac_rcbf: the sizes and rates of Emam et al., with one world and an update for each step. A run takes hours.
# With --hyperparams compensator:True, the compensator is fitted as seldom as theirs.
SafeCars-v0: &cars
  n_timesteps: 120000  # 400 episodes
  n_envs: 1
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[256, 256])"
  learning_rate: !!float 3e-4
  buffer_size: 200000
  learning_starts: 256
  warmup_steps: 5000
  batch_size: 256
  gamma: 0.99
  tau: 0.005
  disturbance: constant  # Their Gaussian process has priors that make it constant.
  compensator_kwargs: {period: 50, gradient_steps: 1, buffer_size: 50000}

SafeUnicycle-v0:
  <<: *cars
  n_timesteps: 200000  # 200 episodes, if none reaches the goal
