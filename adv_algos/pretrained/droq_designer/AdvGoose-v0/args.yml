algo: droq
env: AdvGoose-v0
