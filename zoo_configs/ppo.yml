# Tuned on held-out training scenes of CAT's Waymo set.
AdvWaymo-v0:
  n_timesteps: !!float 2e7
  n_envs: 256
  policy: adv_algos.DriverPolicy
  policy_kwargs: "dict(net_arch=[128, 128], activation_fn=nn.ReLU, log_std_init=-1.0)"
  n_steps: 32
  batch_size: 1024
  n_epochs: 3
  learning_rate: lin_1e-3
  gamma: 0.995
  gae_lambda: 0.9
  normalize: {norm_obs: false, norm_reward: true}
  callback: adv_algos.AttackSchedule
  env_kwargs:
    split: train
    other_ego_prob: 0.6
    mirror_prob: 0.5
    crash_penalty: 40
    off_road_penalty: 40
