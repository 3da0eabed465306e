algo: ppo
env: AdvWaymo-v0
