algo: shail
env: SafeIntersim-v0
