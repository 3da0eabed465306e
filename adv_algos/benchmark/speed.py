"""Steps per second beside MetaDrive, memory, and the time to the first step."""

import contextlib
import pickle
import platform
import subprocess
import sys
import tracemalloc
from typing import Any

import numpy as np
from tqdm import tqdm

from adv_algos.benchmark.cores import on_cores
from adv_algos.benchmark.runners import (
    ENV_ID,
    BatchedRunner,
    IdlePlanner,
    MetaDriveRunner,
    PlannerRunner,
    Runner,
    SingleRunner,
)
from adv_envs._support.arguments import check_number
from adv_envs._support.processes import available_cores
from adv_envs.scenes import Data, SceneSet
from adv_envs.scenes.loading import drivable_split
from adv_envs.waymo.backends.metadrive_stock import MissingExtraError, require_extra

_MEMORY_WORLDS = 4096
_TURNS = 48  # The runners take turns, so that other load on the machine slows all alike.
_STARTUP = f"""
import pickle, sys, time
start = time.perf_counter()
import gymnasium, adv_envs
env = gymnasium.make("{ENV_ID}", **pickle.load(sys.stdin.buffer))
env.reset(seed=0)
env.step(env.action_space.sample())
print(time.perf_counter() - start)
"""


def measure(
    data: Data = None,
    split: str = "all",
    skip_bad: bool = False,
    *,
    n_worlds: int = 16384,
    seconds: float = 6.0,
    metadrive_scenes: int = 48,
) -> dict[str, Any]:
    """Time the engine, and MetaDrive if it is installed.

    Args:
        data: The scenes.
        split: The split of the scenes.
        skip_bad: Whether to leave out scenes that cannot be used.
        n_worlds: The size of a timed batch. A larger one spreads the Python work, which threads cannot share.
        seconds: The time spent on each of our runners.
        metadrive_scenes: MetaDrive loads about two scenes a second, so it plays this many, spread evenly over the
            set; 0 leaves it out. Our engine plays both that sample and all scenes, which need more cache.
    """
    check_number("seconds", seconds, 0.01)
    check_number("metadrive_scenes", metadrive_scenes, 0, integer=True)
    scenes = drivable_split(data, split, skip_bad)
    runners: dict[str, Runner] = {
        "batched": BatchedRunner(scenes, n_worlds, None),
        "batched_protocol_cat": BatchedRunner(scenes, n_worlds, None, protocol="cat"),
        "batched_objects": BatchedRunner(scenes, n_worlds, None, layout="objects"),
        "batched_cat": BatchedRunner(scenes, n_worlds, "cat"),
        "batched_seal": BatchedRunner(scenes, n_worlds, "seal"),
        **({"batched_two_threads": BatchedRunner(scenes, n_worlds, None, 2)} if available_cores() > 1 else {}),
        "single": SingleRunner(scenes, None),
        "single_cat": SingleRunner(scenes, "cat"),
        "idle_planner": PlannerRunner(scenes, n_worlds, IdlePlanner),
        "pdm": PlannerRunner(scenes, n_worlds, "pdm"),
    }
    picks = np.linspace(0, len(scenes) - 1, min(metadrive_scenes, len(scenes))).round().astype(int)
    sample, note = SceneSet(scenes.entries[index] for index in picks), None
    with contextlib.ExitStack() as stack:
        if len(sample):
            try:
                require_extra()
            except MissingExtraError as error:
                note = str(error)
            else:
                runners["batched_on_sample"] = BatchedRunner(sample, n_worlds, None)
                runners["metadrive"] = stack.enter_context(contextlib.closing(MetaDriveRunner(sample, _TURNS)))
        for _ in tqdm(range(_TURNS), desc="Timing", unit="turn", leave=False, disable=None):
            for runner in runners.values():
                with on_cores(runner.n_threads):
                    runner.run(seconds / _TURNS)

    rates = {name: runner.steps / runner.seconds for name, runner in runners.items()}
    reference = rates.get("metadrive")
    return {
        "machine": f"{platform.machine()}, {available_cores()} cores, Python {platform.python_version()}",
        "datasets": scenes.datasets,
        "scenes": len(scenes),
        "metadrive_scenes": len(sample) if reference else 0,
        "worlds": n_worlds,
        "steps_per_second": rates,
        "times_metadrive": {name: rate / reference for name, rate in rates.items()} if reference else None,
        "two_thread_speedup": rates["batched_two_threads"] / rates["batched"] if available_cores() > 1 else None,
        "cat_throughput_share": rates["batched_cat"] / rates["batched"],
        "objects_throughput_share": rates["batched_objects"] / rates["batched"],
        "share_of_protocol_cat": rates["batched"] / rates["batched_protocol_cat"],
        "memory_worlds": _MEMORY_WORLDS,
        "memory_mb": _memory_of_worlds(scenes) / 1e6,
        "startup_seconds": _startup({"data": data, "split": split, "skip_bad": skip_bad}),
        "note": note,
    }


def _memory_of_worlds(scenes: SceneSet) -> int:
    """Return the peak bytes that a running batch under attack allocates. Other runners already hold the scenes."""
    tracemalloc.start()
    try:
        BatchedRunner(scenes, _MEMORY_WORLDS, "cat")
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _startup(env_kwargs: dict[str, Any]) -> float:
    """Return the seconds from the first import to the first step in a new process, with warm caches."""
    result = subprocess.run(
        [sys.executable, "-c", _STARTUP], input=pickle.dumps(env_kwargs), stdout=subprocess.PIPE, check=True
    )
    return float(result.stdout)
