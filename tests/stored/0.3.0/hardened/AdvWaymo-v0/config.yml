batch_size: 8
callback: adv_algos.AttackSchedule
ent_coef: 0.002
env_kwargs:
  action: route
  careless_penalty: 2.0
  comfort_penalty: 0.8
  crash_penalty: 400.0
  data: synthetic-cut_in:6
  layout: risks
  max_episode_steps: 20
  mirror_prob: 0.5
  off_road_penalty: 400.0
  other_ego_prob: 0.6
  red_light_penalty: 20
  speeding_penalty: 1.0
  split: train
gae_lambda: 0.9
gamma: 0.995
learning_rate: lin_1e-3
n_envs: 2
n_epochs: 2
n_steps: 4
n_timesteps: 16
normalize:
  norm_obs: false
  norm_reward: true
policy: MlpPolicy
policy_kwargs:
  activation_fn: !!python/name:torch.nn.modules.activation.ReLU ''
  log_std_init: -1.0
  net_arch:
  - 4
