# For --algo ppo: a driver on the default observation and pedals, as CAT has them. It can also drive an opponent.
# Tuned on held-out training scenes of CAT's Waymo set. Steps cost less than updates, so each sample is used once.
AdvWaymo-v0:
  n_timesteps: !!float 2.5e7
  n_envs: 256
  policy: adv_algos.DriverPolicy
  policy_kwargs: "dict(net_arch=[128, 128], activation_fn=nn.ReLU, log_std_init=-1.0)"
  n_steps: 32
  batch_size: 1024
  n_epochs: 1
  learning_rate: lin_1.5e-3
  gamma: 0.995
  gae_lambda: 0.8
  ent_coef: 0.004
  normalize: {norm_obs: false, norm_reward: true}
  callback: adv_algos.AttackSchedule
  env_kwargs:
    split: train
    other_ego_prob: 0.6
    mirror_prob: 0.5
