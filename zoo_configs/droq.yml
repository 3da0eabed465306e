# Simulation costs far less than an update, so each update follows 32 new transitions. At that ratio the critics need
# no dropout. variants/droq_paper.yml has the GRU and DroQ's own settings.
AdvGoose-v0:
  n_timesteps: !!float 3e5
  n_envs: 256
  policy: adv_algos.DroQSummaryPolicy
  policy_kwargs: "dict(net_arch=[128, 128], dropout_rate=0.0, optimizer_kwargs=dict(fused=True))"
  replay_buffer_class: adv_algos.GoalHerReplayBuffer
  replay_buffer_kwargs: "dict(goal_selection_strategy='future', n_sampled_goal=0.25)" # A fifth of each batch.
  learning_rate: lin_2e-3
  buffer_size: 100000
  learning_starts: 3000
  batch_size: 256
  gradient_steps: 8
  policy_delay: 2
  gamma: 0.8
  tau: 0.02
  ent_coef: auto_0.05
  target_entropy: -12
  env_kwargs:
    reward: log
    point_range: [40, 15]
    other_ego_prob: 0.4
    other_opponent_prob: 0.15
    mirror_prob: 0.5
