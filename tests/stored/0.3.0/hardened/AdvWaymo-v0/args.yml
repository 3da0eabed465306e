algo: ppo
env: AdvWaymo-v0
run_id: ee4650d7505643bbb5cc4f745916939d
schedule_start: 0
