# For --algo replay_a2c: the settings of Kuutti et al., of which the class's defaults are the rest. A run takes hours.
AdvACC-v0:
  n_timesteps: 18750000  # 2,500 episodes, if none ends in a crash
  n_envs: 1
  policy: MlpPolicy
  policy_kwargs: "dict(action_scales=(6, 2), critic_arch=[200])"
  n_steps: 80
  buffer_size: 10000
  replay_updates: 64
  env_kwargs:
    reward: inverse
    lead_speeds: [17, 30]
