Intersim-v0:
  n_timesteps: !!float 5.5e6
  n_envs: 128
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[64, 64], log_std_init=-1.5)"
  n_steps: 128
  batch_size: 2048
  n_epochs: 2
  learning_rate: lin_1e-3
  gamma: 0.99
  gae_lambda: 0.97
  reward_scale: 0.02
  failure_penalty: 8
  discriminator_kwargs: {row_arch: [24, 24], head_arch: [24], gradient_steps: 8, learning_rate: 0.002, action_noise: 2.0}
