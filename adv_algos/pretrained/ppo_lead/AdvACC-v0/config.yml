env_kwargs:
  action_repeat: 25
  random_starts: true
