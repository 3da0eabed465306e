!!python/object/apply:collections.OrderedDict
- - - batch_size
    - 8
  - - discriminator_kwargs
    - action_noise: 0.1
      gradient_steps: 6
      head_arch:
      - 24
      learning_rate: 0.002
      row_arch:
      - 24
      - 24
  - - ent_coef
    - 0.003
  - - env_kwargs
    - data: synthetic-cut_in:6
      max_episode_steps: 4
      ramps:
      - 20
      - 5
      split: train
  - - failure_penalty
    - 8
  - - gae_lambda
    - 0.9
  - - gamma
    - 0.99
  - - learning_rate
    - lin_2e-3
  - - n_envs
    - 2
  - - n_epochs
    - 3
  - - n_steps
    - 4
  - - n_timesteps
    - 16
  - - policy
    - MlpPolicy
  - - policy_kwargs
    - net_arch:
      - 4
  - - reward_scale
    - 0.02
  - - speed_bonus
    - 0.05
  - - standing_penalty
    - 1.0
