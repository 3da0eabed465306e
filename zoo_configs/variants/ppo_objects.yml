# For --algo ppo: a driver that reads road users, the map and lights as tables, and asks for acceleration and curvature.
# The settings are those of ppo_rays.yml, and are not tuned for this layout.
AdvWaymo-v0:
  n_timesteps: !!float 2.5e7
  n_envs: 256
  policy: adv_algos.PoolingPolicy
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
    layout: objects
    action: acceleration
    other_ego_prob: 0.6
    mirror_prob: 0.5
