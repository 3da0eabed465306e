# For --algo reskill: SEAL's settings, which are those of td3_paper.yml for both agents, with no random warm-up.
AdvWaymo-v0:
  n_timesteps: !!float 1e6
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[256, 256], optimizer_kwargs=dict(fused=True))"
  learning_rate: !!float 3e-4
  learning_starts: 1280
  buffer_size: 1000000
  batch_size: 128
  gradient_steps: 1
  gamma: 0.99
  tau: 0.005
  # SEAL allows 1 for both. An untrained critic then drags the driver off its skills at once.
  residual_scale: [0.15, 0.5]
  exploration: 0.1
  use_skill_agent: true
  use_residual_agent: true
  callback: adv_algos.AttackSchedule
  env_kwargs:
    split: train
    adversary: seal
