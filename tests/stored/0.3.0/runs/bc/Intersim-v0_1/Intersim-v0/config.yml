!!python/object/apply:collections.OrderedDict
- - - batch_size
    - 8
  - - env_kwargs
    - data: synthetic-cut_in:6
      max_episode_steps: 4
      split: train
  - - learning_rate
    - lin_1e-3
  - - n_timesteps
    - 16
  - - policy
    - MlpPolicy
  - - policy_kwargs
    - log_std_init: -2.0
      net_arch:
      - 4
