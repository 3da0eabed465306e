algo: ppo
env: AdvACC-v0
