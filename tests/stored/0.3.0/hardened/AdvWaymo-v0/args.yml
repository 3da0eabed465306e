algo: ppo
env: AdvWaymo-v0
run_id: 2ec7fb67893a4e678f0c68d01265fffc
schedule_start: 0
