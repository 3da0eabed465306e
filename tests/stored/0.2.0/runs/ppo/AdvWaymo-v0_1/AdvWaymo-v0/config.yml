!!python/object/apply:collections.OrderedDict
- - - batch_size
    - 8
  - - callback
    - adv_algos.AttackSchedule
  - - ent_coef
    - 0.004
  - - env_kwargs
    - crash_penalty: 40
      data: synthetic-cut_in:6
      max_episode_steps: 4
      mirror_prob: 0.5
      off_road_penalty: 40
      other_ego_prob: 0.6
      split: train
  - - gae_lambda
    - 0.8
  - - gamma
    - 0.995
  - - learning_rate
    - lin_1.5e-3
  - - n_envs
    - 2
  - - n_epochs
    - 1
  - - n_steps
    - 4
  - - n_timesteps
    - 16
  - - normalize
    - gamma: 0.995
      norm_obs: false
      norm_reward: true
  - - policy
    - adv_algos.DriverPolicy
  - - policy_kwargs
    - net_arch:
      - 4
