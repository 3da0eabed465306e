!!python/object/apply:collections.OrderedDict
- - - adversary_steps
    - 1
  - - batch_size
    - 8
  - - env_kwargs
    - action_repeat: 5
      max_episode_steps: 4
      random_starts: true
      reward: smooth
  - - gamma
    - 0.97
  - - learning_rate
    - 0.0003
  - - n_envs
    - 2
  - - n_epochs
    - 2
  - - n_rounds
    - 5
  - - n_steps
    - 4
  - - n_timesteps
    - 16
  - - normalize
    - norm_obs: false
      norm_reward: true
  - - policy
    - MlpPolicy
  - - policy_kwargs
    - dict(log_std_init=-2.0)
  - - start_from
    - imitation
