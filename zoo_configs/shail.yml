SafeIntersim-v0:
  n_timesteps: !!float 1.5e6
  n_envs: 128
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[64, 64])"
  n_steps: 32
  batch_size: 1024
  n_epochs: 2
  learning_rate: lin_2e-3
  gamma: 0.99
  ent_coef: 0.01
  discriminator_kwargs: {row_arch: [24, 24], head_arch: [24], gradient_steps: 4, learning_rate: 0.002}
