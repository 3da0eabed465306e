env_kwargs:
  degree: 3
  goal:
    car_limits: false
    constraints:
      lead:
        at_least: 2.0
        weight: 0.2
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
    name: cut_in
    opponent: beside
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
