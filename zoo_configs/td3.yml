# Chosen on the validation scenes of CAT's Waymo set. variants/td3_paper.yml has the published settings.
AdvWaymo-v0:
  n_timesteps: !!float 2e6
  n_envs: 64
  policy: adv_algos.TD3DriverPolicy
  policy_kwargs: "dict(net_arch=[128, 128], optimizer_kwargs=dict(fused=True))"
  learning_rate: lin_1e-3
  learning_starts: 20000
  buffer_size: 500000
  batch_size: 256
  train_freq: 1
  gradient_steps: 1
  n_steps: 5
  gamma: 0.98
  tau: 0.02
  noise_type: normal
  noise_std: 0.15
  target_policy_noise: 0.1
  target_noise_clip: 0.25
  normalize: {norm_obs: false, norm_reward: true}
  callback: adv_algos.AttackSchedule
  env_kwargs:
    split: train
    other_ego_prob: 0.6
    mirror_prob: 0.5
    crash_penalty: 40
    off_road_penalty: 40

AdvGoose-v0:
  n_timesteps: !!float 2e5
  n_envs: 64
  policy: adv_algos.TD3DesignerPolicy
  policy_kwargs: "dict(net_arch=[192, 192], optimizer_kwargs=dict(fused=True))"
  replay_buffer_class: adv_algos.GoalHerReplayBuffer
  replay_buffer_kwargs: "dict(goal_selection_strategy='future', n_sampled_goal=1)"
  learning_rate: lin_5e-4
  buffer_size: 100000
  learning_starts: 3000
  batch_size: 128
  gradient_steps: 4
  gamma: 0.8
  tau: 0.02
  noise_type: normal
  noise_std: 0.3
  env_kwargs:
    other_ego_prob: 0.7
    other_opponent_prob: 0.3
    mirror_prob: 0.5
