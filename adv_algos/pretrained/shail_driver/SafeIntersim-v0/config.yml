env_kwargs:
  data: synthetic-roundabout:300
  ramps:
  - 20
  - 5
  split: train
