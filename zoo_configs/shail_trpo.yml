SafeIntersim-v0:
  n_timesteps: !!float 4e5
  n_envs: 256
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[64, 64])"
  n_steps: 16
  batch_size: 1024
  n_critic_updates: 2
  cg_max_steps: 10
  target_kl: 0.01
  gamma: 0.99
  gae_lambda: 0.9
  reward_scale: 0.02
  speed_bonus: 0.05
  standing_penalty: 1.0
  failure_penalty: 8
  discriminator_kwargs: {row_arch: [24, 24], head_arch: [24], gradient_steps: 6, learning_rate: 0.002, action_noise: 0.1}
  # Each speed has a gentle option, which accelerates as drivers do, and the paper's brisk one for emergencies.
  env_kwargs: {ramps: [20, 5]}
