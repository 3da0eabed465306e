env_kwargs: {}
