env_kwargs:
  crash_penalty: 40
  data: synthetic:1000:1
  mirror_prob: 0.5
  off_road_penalty: 40
  other_ego_prob: 0.6
  split: train
