env_kwargs:
  data: synthetic-roundabout:300
  split: train
