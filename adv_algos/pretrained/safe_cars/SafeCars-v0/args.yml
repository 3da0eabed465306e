algo: sac_rcbf
env: SafeCars-v0
