!!python/object/apply:collections.OrderedDict
- - - buffer_size
    - 40
  - - crash_buffer_size
    - 0
  - - ent_coef
    - 0.01
  - - env_kwargs
    - action_repeat: 25
      max_episode_steps: 4
      random_starts: true
      reward: crash
      start_headways:
      - 0.5
      - 3
  - - learning_rate
    - 0.001
  - - n_envs
    - 2
  - - n_steps
    - 4
  - - n_timesteps
    - 16
  - - policy
    - MlpPolicy
  - - policy_kwargs
    - dict(action_scales=(6, 2), critic_arch=[200])
  - - replay_updates
    - 2
