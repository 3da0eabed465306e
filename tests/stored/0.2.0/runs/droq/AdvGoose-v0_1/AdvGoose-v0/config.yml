!!python/object/apply:collections.OrderedDict
- - - batch_size
    - 8
  - - buffer_size
    - 40
  - - ent_coef
    - auto_0.05
  - - env_kwargs
    - data: synthetic-cut_in:6
      degree: 3
      goal:
        car_limits: false
        constraints:
          max_accel:
            at_most: 8.0
            weight: 0.1
          max_reverse:
            at_most: 1.0
            weight: 0.5
          max_yaw_rate:
            at_most: 0.7
            weight: 0.5
          min_gap:
            at_most: 0.0
            weight: 0.1
        name: collision
        opponent: nearest
      max_episode_steps: 4
      mirror_prob: 0.5
      motion: curve
      n_points: 5
      other_ego_prob: 0.7
      other_opponent_prob: 0.3
      point_range:
      - 25.0
      - 10.0
      point_step:
      - 5.0
      - 2.0
      split: train
      weight_range: 1.0
      weight_step: 0.2
  - - gamma
    - 0.8
  - - gradient_steps
    - 4
  - - learning_rate
    - lin_1e-3
  - - learning_starts
    - 12
  - - n_envs
    - 2
  - - n_timesteps
    - 16
  - - policy
    - MlpPolicy
  - - policy_delay
    - 2
  - - policy_kwargs
    - net_arch:
      - 4
      use_sde: false
  - - replay_buffer_class
    - adv_algos.GoalHerReplayBuffer
  - - replay_buffer_kwargs
    - dict(goal_selection_strategy='future', n_sampled_goal=1)
  - - target_entropy
    - -12
  - - tau
    - 0.02
