# Hardens the imitation follower. For your own, give --hyperparams start_from:FILE.npz.
ACCFollower-v0:
  n_timesteps: !!float 2e6
  n_envs: 128
  policy: MlpPolicy
  policy_kwargs: "dict(log_std_init=-2.0)"
  start_from: imitation
  n_rounds: 5
  adversary_steps: 200000
  n_steps: 64
  batch_size: 1024
  n_epochs: 2
  gamma: 0.97
  learning_rate: !!float 3e-4
  normalize: {norm_obs: false, norm_reward: true}
  env_kwargs:
    action_repeat: 5
    random_starts: true
    reward: smooth
