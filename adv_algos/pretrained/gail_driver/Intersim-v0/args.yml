algo: gail
env: Intersim-v0
