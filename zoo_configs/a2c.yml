# The settings of the shipped follower "a2c".
ACCFollower-v0:
  n_timesteps: !!float 1.5e6
  n_envs: 128
  policy: adv_algos.PedalPolicy
  policy_kwargs: "dict(net_arch=[50, 50, 50], activation_fn=nn.ReLU, log_std_init=-1.5)"
  n_steps: 8
  gamma: 0.97
  learning_rate: lin_1e-3
  normalize_advantage: true
  normalize: {norm_obs: false, norm_reward: true}
  env_kwargs:
    action_repeat: 5
    random_starts: true
    reward: smooth
