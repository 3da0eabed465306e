# Chosen on the validation scenes of CAT's Waymo set.
AdvWaymo-v0:
  n_timesteps: !!float 1.2e7
  n_envs: 512
  policy: MlpPolicy
  policy_kwargs: "dict(net_arch=[128, 64], activation_fn=nn.ReLU, log_std_init=-1.0)"
  n_steps: 32
  batch_size: 1024
  n_epochs: 2
  learning_rate: lin_1e-3
  gamma: 0.995
  gae_lambda: 0.9
  ent_coef: 0.002
  normalize: {norm_obs: false, norm_reward: true}
  callback: adv_algos.AttackSchedule
  env_kwargs:
    split: train
    layout: risks
    action: route
    other_ego_prob: 0.6
    mirror_prob: 0.5
    crash_penalty: 60
    off_road_penalty: 60
    comfort_penalty: 0.8
    speeding_penalty: 1.0
    red_light_penalty: 20

# One action a second, from random starts. Without either, PPO hardly ever meets a crash.
AdvACC-v0:
  n_timesteps: !!float 3e5
  n_envs: 128
  policy: adv_algos.ACCPolicy
  n_steps: 32
  batch_size: 512
  n_epochs: 4
  learning_rate: !!float 1e-3
  ent_coef: 0.01
  env_kwargs:
    action_repeat: 25
    random_starts: true

# Behind the control-barrier filter.
SafeCars-v0: &shielded
  n_timesteps: !!float 5e5
  n_envs: 64
  policy: MlpPolicy
  policy_kwargs: "dict(log_std_init=-3.5)"
  n_steps: 128
  batch_size: 512
  n_epochs: 4
  learning_rate: lin_2e-4
  gamma: 0.995
  normalize: {norm_obs: false, norm_reward: true}
  callback: adv_algos.SafetyLogger
  env_kwargs: {shield: cbf}

SafeUnicycle-v0:
  <<: *shielded
  policy_kwargs: "dict(log_std_init=-2.0)"
  learning_rate: lin_1e-3
  use_sde: true
  sde_sample_freq: 32
  # A bound of 0.12 m/s covers the slope. The default one closes the gaps between the hazards.
  env_kwargs: {shield: cbf, shield_kwargs: {k_d: 0.6}}
