Intersim-v0:
  n_timesteps: !!float 4e6
  n_envs: 128
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[64, 64], log_std_init=-1.5)"
  n_steps: 64
  batch_size: 1024
  n_epochs: 2
  learning_rate: lin_1e-3
  gamma: 0.99
  gae_lambda: 0.95
  discriminator_kwargs: {row_arch: [24, 24], head_arch: [24], gradient_steps: 4, learning_rate: 0.002}
