"""Time and memory of loading a folder of scene files, and ten copies of it. Linux only."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Resident memory that is not a mapped file: the cache's pages can be dropped at any time.
MEASURE = """
import re, sys, time
import numpy as np
from adv_envs.scenes import load_scenes
from adv_envs.waymo import WaymoConfig, WaymoTask

def megabytes():
    return int(re.search(r"RssAnon:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1000

before, start = megabytes(), time.perf_counter()
scenes = load_scenes(sys.argv[1])
print(f"{len(scenes)} scenes in {time.perf_counter() - start:.2f} s, {megabytes() - before:.0f} MB", end="")
if sys.argv[2] == "play":
    task = WaymoTask(64, WaymoConfig(data=scenes, pool_size=256, pool_episodes=1, max_episode_steps=1))
    seen, peak = set(), 0.0
    for _ in range(len(scenes) // 128):
        task.reset(task.all_worlds)
        task.advance(np.zeros((64, 2)))
        seen |= set(task.engine.worlds.state["scene"].tolist())
        peak = max(peak, megabytes() - before)
    print(f"; {len(seen)} scenes played under cat through a pool of 256, at most {peak:.0f} MB", end="")
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    source = parser.parse_args().data
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            for copy in range(copies):
                shutil.copytree(source, Path(folder, "data", str(copy)))
            for title, mode in (("first load", "load"), *[("cached", "load")] * 4, ("cached", "play")):
                print(f"{title}: ", end="", flush=True)
                command = [sys.executable, "-c", MEASURE, Path(folder, "data"), mode]
                subprocess.run(command, env=os.environ | {"ADV_CACHE_DIR": folder}, check=True)
                print()
            sizes = (sum(file.stat().st_size for file in Path(folder, part).rglob("*")) for part in ("data", "scenes"))
            print("source {:.0f} MB, cache {:.0f} MB".format(*(size / 1e6 for size in sizes)))


if __name__ == "__main__":
    main()
