"""Synthetic scenes: generated roads with generated traffic. Scene i of a seed is always the same scene."""

import functools

import numpy as np

from adv_envs.arguments import check_number
from adv_envs.scenes.procedural.layouts import LAYOUTS
from adv_envs.scenes.procedural.traffic import make_traffic
from adv_envs.scenes.scene import Scene
from adv_envs.scenes.scene_set import SceneEntry, SceneSet

DATASET = "synthetic"
DEFAULT_COUNT = 1000


def synthetic_scenes(count: int = DEFAULT_COUNT, seed: int = 0) -> SceneSet:
    """Return `count` synthetic scenes. Each is generated when it is first used."""
    check_number("count", count, 1, integer=True)
    check_number("seed", seed, 0, integer=True)
    return _scene_set(count, seed)


@functools.lru_cache(maxsize=4)
def _scene_set(count: int, seed: int) -> SceneSet:
    names = (_name(index, seed) for index in range(count))
    return SceneSet(
        SceneEntry(functools.partial(synthetic_scene, index, seed), name, name, DATASET, name, name)
        for index, name in enumerate(names)
    )


def _layout(index: int) -> str:
    # Shifted by one each ten scenes, so that the validation split, every tenth scene, has all layouts.
    return list(LAYOUTS)[(index + index // 10) % len(LAYOUTS)]


def _name(index: int, seed: int) -> str:
    return f"{DATASET}-{_layout(index)}-{seed}-{index}"


def synthetic_scene(index: int, seed: int = 0) -> Scene:
    """Generate one scene of 91 steps."""
    rng = np.random.default_rng([seed, index])
    tracks = None
    while tracks is None:  # Now and then no vehicle suits as the ego.
        roads = LAYOUTS[_layout(index)](rng)
        tracks = make_traffic(roads, rng)
    return Scene(id=_name(index, seed), dataset=DATASET, **tracks, **roads.scene_fields())
