env_kwargs:
  data: synthetic-cut_in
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
      off_road:
        at_most: 0.0
        weight: 4.0
      others_gap:
        at_least: 0.1
        weight: 2.0
    keep_clear: true
    name: cut_in
    opponent: beside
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
