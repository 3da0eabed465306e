!!python/object/apply:collections.OrderedDict
- - - batch_size
    - 8
  - - buffer_size
    - 40
  - - callback
    - adv_algos.AttackSchedule
  - - env_kwargs
    - adversary: seal
      data: synthetic-cut_in:6
      max_episode_steps: 4
      split: train
  - - exploration
    - 0.1
  - - gamma
    - 0.99
  - - gradient_steps
    - 1
  - - learning_rate
    - 0.0003
  - - learning_starts
    - 12
  - - n_timesteps
    - 16
  - - policy
    - MlpPolicy
  - - policy_kwargs
    - net_arch:
      - 4
  - - residual_scale
    - - 0.15
      - 0.5
  - - tau
    - 0.005
  - - use_residual_agent
    - true
  - - use_skill_agent
    - true
