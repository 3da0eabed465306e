# For --algo shail: the settings of the paper's experiment A, with its options and its predictor.
# SB3 updates the value along with the policy, where the paper gives it 1,000 steps of its own.
SafeIntersim-v0:
  n_timesteps: 324000
  n_envs: 60
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=dict(pi=[40, 40], vf=[50, 50]), features_extractor_kwargs=dict(minimal=True))"
  n_steps: 60
  batch_size: 3600
  n_epochs: 100
  learning_rate: !!float 3e-4
  gamma: 0.998  # 0.99 for an option of five steps
  gae_lambda: 0.9
  discriminator_kwargs: {gradient_steps: 100, batch_size: null}
  env_kwargs: {predictor: reference}
