# The settings of the shipped follower "ddpg". It learns in the cages, and pays for each step that they override.
ACCFollower-v0:
  n_timesteps: !!float 3e5
  n_envs: 32
  policy: adv_algos.TD3ACCPolicy
  policy_kwargs: "dict(net_arch=[50, 50, 50], optimizer_kwargs=dict(fused=True))"
  learning_rate: lin_1e-3
  buffer_size: 300000
  learning_starts: 3200
  gradient_steps: 1
  n_steps: 5
  gamma: 0.97
  tau: 0.02
  noise_type: normal
  noise_std: 0.2
  normalize: {norm_obs: false, norm_reward: true}
  env_kwargs:
    action_repeat: 5
    random_starts: true
    reward: smooth
    caged: true
    cage_penalty: 0.2
