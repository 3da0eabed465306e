!!python/object/apply:collections.OrderedDict
- - - batch_size
    - 8
  - - buffer_size
    - 40
  - - callback
    - adv_algos.AttackSchedule
  - - env_kwargs
    - crash_penalty: 40
      data: synthetic-cut_in:6
      max_episode_steps: 4
      mirror_prob: 0.5
      off_road_penalty: 40
      other_ego_prob: 0.6
      split: train
  - - gamma
    - 0.98
  - - gradient_steps
    - 1
  - - learning_rate
    - lin_1e-3
  - - learning_starts
    - 12
  - - n_envs
    - 2
  - - n_steps
    - 4
  - - n_timesteps
    - 16
  - - noise_std
    - 0.15
  - - noise_type
    - normal
  - - normalize
    - norm_obs: false
      norm_reward: true
  - - policy
    - adv_algos.TD3DriverPolicy
  - - policy_kwargs
    - net_arch:
      - 4
      optimizer_kwargs:
        fused: true
  - - target_noise_clip
    - 0.25
  - - target_policy_noise
    - 0.1
  - - tau
    - 0.02
  - - train_freq
    - 1
