# The networks are the paper's. variants/replay_a2c_paper.yml has its other settings too.
AdvACC-v0:
  n_timesteps: !!float 8e5
  n_envs: 32
  policy: MlpPolicy
  policy_kwargs: "dict(action_scales=(6, 2), critic_arch=[200])"
  learning_rate: !!float 1e-3
  n_steps: 16
  ent_coef: 0.01
  buffer_size: 128
  replay_updates: 2
  crash_buffer_size: 0
  env_kwargs:
    action_repeat: 25
    random_starts: true
    # This learner is tuned for these two. With the environment's defaults, it is slower to find early crashes.
    reward: crash
    start_headways: [0.5, 3]
