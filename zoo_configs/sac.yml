# Steps cost far less than updates, so each update follows 16 steps.
AdvWaymo-v0:
  n_timesteps: !!float 2e6
  n_envs: 32
  policy: adv_algos.SACDriverPolicy
  policy_kwargs: "dict(net_arch=[128, 128])"
  learning_rate: !!float 5e-4
  learning_starts: 10000
  buffer_size: 1000000
  batch_size: 256
  train_freq: 1
  gradient_steps: 2
  gamma: 0.99
  tau: 0.01
  ent_coef: auto_0.2
  callback: adv_algos.AttackSchedule
  env_kwargs:
    split: train
    other_ego_prob: 0.6
    mirror_prob: 0.5

# No safety layer: the baseline for sac_rcbf. Without barriers the cars need no long horizon.
SafeCars-v0: &cars
  n_timesteps: 96000
  n_envs: 16
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[64, 64], optimizer_kwargs=dict(fused=True))"
  learning_rate: lin_1e-3
  buffer_size: 200000
  learning_starts: 1000
  batch_size: 256
  gradient_steps: 1
  gamma: 0.5
  tau: 0.05
  target_entropy: -2
  ent_coef: auto_0.01

SafeUnicycle-v0:
  <<: *cars
  n_timesteps: 32000
  n_envs: 8
  learning_rate: lin_2e-3
  n_steps: 8
  gamma: 0.99
  noise_type: ornstein-uhlenbeck
  noise_std: 0.4
