# For --algo td3: CAT's settings, with one world and one update a step. A run takes hours.
AdvWaymo-v0:
  n_timesteps: !!float 1e6
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[256, 256], optimizer_kwargs=dict(fused=True))"
  learning_rate: !!float 3e-4
  learning_starts: 10000
  buffer_size: 1000000
  batch_size: 128
  train_freq: 1
  gradient_steps: 1
  gamma: 0.99
  tau: 0.005
  noise_type: normal
  noise_std: 0.1
  target_policy_noise: 0.2
  target_noise_clip: 0.5
  policy_delay: 2
  callback: adv_algos.AttackSchedule
  env_kwargs:
    split: train
