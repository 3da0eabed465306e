SafeIntersim-v0:
  n_timesteps: !!float 1.2e6
  n_envs: 128
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[64, 64])"
  n_steps: 64
  batch_size: 2048
  n_critic_updates: 2
  cg_max_steps: 10
  target_kl: 0.01
  gamma: 0.99
  gae_lambda: 0.95
  reward_scale: 0.02
  speed_bonus: 0.05
  failure_penalty: 8
  # An option's acceleration is a step function and a driver's is not. With little noise that alone tells them apart.
  discriminator_kwargs: {row_arch: [24, 24], head_arch: [24], gradient_steps: 8, learning_rate: 0.002, action_noise: 2.0}
