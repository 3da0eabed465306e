algo: sac_rcbf
env: SafeUnicycle-v0
