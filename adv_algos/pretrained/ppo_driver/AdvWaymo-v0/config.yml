env_kwargs:
  data:
  - synthetic-city:1000:1
  - synthetic:500:1
  mirror_prob: 0.5
  other_ego_prob: 0.6
  split: train
