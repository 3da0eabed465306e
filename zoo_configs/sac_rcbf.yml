# Steps cost far less than updates, so the networks are small and each update follows several steps.
SafeUnicycle-v0: &unicycle
  n_timesteps: 50000
  n_envs: 8
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[64, 64], optimizer_kwargs=dict(fused=True))"
  learning_rate: !!float 2e-3
  buffer_size: 200000
  learning_starts: 1000
  batch_size: 256
  gradient_steps: 1
  n_steps: 8
  gamma: 0.99
  tau: 0.02
  ent_coef: auto_0.01
  disturbance: gp
  disturbance_kwargs: {stride: 8}

SafeCars-v0:
  <<: *unicycle
  n_timesteps: 60000
  n_steps: 1
  gamma: 0.95
  ent_coef: auto_0.01
