# For --algo sac_rcbf: the variant with no gradient through the safety layer.
SafeUnicycle-v0: &unicycle
  n_timesteps: 48000
  n_envs: 8
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[64, 64], optimizer_kwargs=dict(fused=True))"
  learning_rate: lin_2e-3
  buffer_size: 200000
  learning_starts: 1000
  batch_size: 256
  gradient_steps: 1
  n_steps: 6
  gamma: 0.993
  tau: 0.05
  target_entropy: 0
  ent_coef: auto_0.1
  reward_scale: 50
  disturbance: gp
  disturbance_kwargs: {stride: 8}
  differentiable: false

SafeCars-v0:
  <<: *unicycle
