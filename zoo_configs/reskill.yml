# The settings of td3.yml for both agents. variants/reskill_paper.yml has the published ones.
AdvWaymo-v0:
  n_timesteps: !!float 2e6
  n_envs: 64
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[128, 128], driving_features=True, optimizer_kwargs=dict(fused=True))"
  learning_rate: lin_1e-3
  learning_starts: 20000
  buffer_size: 500000
  batch_size: 256
  gradient_steps: 1
  n_steps: 5
  gamma: 0.98
  skill_gamma: 0.85
  tau: 0.02
  target_policy_noise: 0.1
  target_noise_clip: 0.25
  # SEAL allows 1 for both. An untrained critic then drags the driver off its skills at once.
  residual_scale: [0.15, 0.7]
  exploration: 0.2
  normalize: {norm_obs: false, norm_reward: true}
  callback: adv_algos.AttackSchedule
  env_kwargs:
    split: train
    adversary: seal
    other_ego_prob: 0.6
    mirror_prob: 0.5
    crash_penalty: 40
    off_road_penalty: 40
