"""What the recorded drivers observed and did."""

from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray
from adv_envs.core.task import Columns
from adv_envs.intersim.config import IntersimConfig
from adv_envs.intersim.task import IntersimTask
from adv_envs.scenes import Data

_WORLDS = 256


class Demonstrations(NamedTuple):
    """Steps of `Intersim-v0`, scene by scene.

    Attributes:
        observations: The observation before each step, shape (n, 36).
        actions: The action that tracks the recording, shape (n, 1).
        scenes: The index of each step's scene in the split, shape (n,).
        endings: The last info of each scene's episode. `worst_error` is how far it strayed from the recording [m].
    """

    observations: FloatArray
    actions: FloatArray
    scenes: IntArray
    endings: Columns


def extract_demonstrations(data: Data = None, split: str = "all", skip_bad: bool = False) -> Demonstrations:
    """Drive each scene's ego after its recording, and keep the steps. Egos that never move are left out."""
    config = IntersimConfig(data=data, split=split, skip_bad=skip_bad, autopilot="replay", traffic="replay")
    task = IntersimTask(_WORLDS, config)
    playable = task.playable()
    steps, endings = [], []
    for start in range(0, len(playable), _WORLDS):
        scenes = playable[start : start + _WORLDS]
        worlds = task.all_worlds[: len(scenes)]
        observations = task.reset(worlds, [{"scene": scene} for scene in scenes.tolist()])
        while len(running := task.running()):
            before = observations[running]
            observations, *_, info = task.step(np.zeros((_WORLDS, 1)))
            steps.append((before, info["action"][running, None].astype(np.float32), scenes[running]))
        endings.append(task.end_info(worlds))
    observations, actions, indices = (np.concatenate(parts) for parts in zip(*steps, strict=True))
    order = np.argsort(indices, kind="stable")
    ending = {key: np.concatenate([part[key] for part in endings]) for key in endings[0]}
    return Demonstrations(observations[order], actions[order], indices[order], ending)
