"""Times the search's steps beside bare batched stepping, in turns, on one thread and the same scenes."""

import argparse
import time

import gymnasium as gym
import numpy as np

import adv_algos
from adv_algos.jobs.cluster import one_torch_thread
from adv_algos.search.episodes import EpisodePlayer
from adv_algos.search.run import SearchSettings, scene_attackers, search
from adv_envs.scenes.loading import drivable_split

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("policy")
parser.add_argument("--data", required=True)
arguments = parser.parse_args()
scenes, policy = drivable_split(arguments.data, "test", False)[:32], adv_algos.load_policy(arguments.policy)
player = EpisodePlayer(policy, scenes, policy.env_kwargs, n_threads=1)
attackers = [scene_attackers(player, index, scene, SearchSettings(), []) for index, scene in enumerate(scenes)]
env = gym.make_vec("AdvWaymo-v0", 2048, data=scenes, adversary=None, n_threads=1)
env.reset(seed=0)
actions = np.tile([0.0, 0.1], (env.num_envs, 1))
with one_torch_thread():
    search(player, attackers, range(len(scenes)), 16)  # This loads the kernels.
    for _ in range(2):
        start = time.perf_counter()
        for _ in range(200):
            env.step(actions)
        bare, start, steps = 200 * env.num_envs / (time.perf_counter() - start), time.perf_counter(), player.steps
        search(player, attackers, range(len(scenes)), 2032)
        searching = (player.steps - steps) / (time.perf_counter() - start)
        print(f"Steps/s: bare {bare:,.0f}, search {searching:,.0f}, ratio {searching / bare:.2f}", flush=True)
