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
          off_road:
            at_most: 0.0
            weight: 4.0
          others_gap:
            at_least: 0.1
            weight: 2.0
        keep_clear: true
        name: collision
        opponent: nearest
      max_episode_steps: 4
      mirror_prob: 0.5
      motion: curve
      n_points: 5
      other_ego_prob: 0.4
      other_opponent_prob: 0.15
      point_range:
      - 40
      - 15
      point_step:
      - 5.0
      - 2.0
      reward: log
      split: train
      weight_range: 1.0
      weight_step: 0.2
  - - gamma
    - 0.8
  - - gradient_steps
    - 8
  - - learning_rate
    - lin_2e-3
  - - learning_starts
    - 12
  - - n_envs
    - 2
  - - n_timesteps
    - 16
  - - policy
    - adv_algos.DroQSummaryPolicy
  - - policy_delay
    - 2
  - - policy_kwargs
    - dropout_rate: 0.0
      net_arch:
      - 4
      optimizer_kwargs:
        fused: true
  - - replay_buffer_class
    - adv_algos.GoalHerReplayBuffer
  - - replay_buffer_kwargs
    - dict(goal_selection_strategy='future', n_sampled_goal=0.25)
  - - target_entropy
    - -12
  - - tau
    - 0.02
