SafeIntersim-v0:
  n_timesteps: !!float 1.5e6
  n_envs: 128
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[64, 64])"
  n_steps: 64
  batch_size: 1024
  n_critic_updates: 2
  cg_max_steps: 10
  sub_sampling_factor: 2
  target_kl: 0.01
  gamma: 0.99
  discriminator_kwargs: {row_arch: [24, 24], head_arch: [24], gradient_steps: 4, learning_rate: 0.002}
