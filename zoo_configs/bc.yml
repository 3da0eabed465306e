# A timestep is one sample of the demonstrations.
Intersim-v0:
  n_timesteps: !!float 3e6
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[64, 64], log_std_init=-2.0)"
  batch_size: 256
  learning_rate: lin_1e-3
