# sb3-contrib's stock algorithm, on the environment's own reward for speed. It imitates nobody.
SafeIntersim-v0:
  n_timesteps: !!float 5e5
  n_envs: 128
  policy: MlpPolicy
  n_steps: 32
  batch_size: 1024
  n_epochs: 2
  learning_rate: !!float 1e-3
