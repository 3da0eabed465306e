"""Synthetic scenes: generated roads with generated traffic. Scene i of a seed is always the same scene."""

import functools

import numpy as np

from adv_envs._support.arguments import check_choice, check_number
from adv_envs.scenes.procedural.city import city_fields
from adv_envs.scenes.procedural.layouts import LAYOUTS
from adv_envs.scenes.procedural.situations import SITUATIONS
from adv_envs.scenes.procedural.traffic import make_traffic
from adv_envs.scenes.scene import Scene
from adv_envs.scenes.scene_set import SceneEntry, SceneSet

DATASET = "synthetic"
DEFAULT_COUNT = 1000
MAX_COUNT = 1_000_000
KINDS = ("mixed", *SITUATIONS, "city")  # A kind's place seeds its scenes, so new kinds go last.


def synthetic_scenes(count: int = DEFAULT_COUNT, seed: int = 0, kind: str = "mixed") -> SceneSet:
    """Return `count` synthetic scenes. Each is generated when it is first used.

    Args:
        count: The number of scenes, up to a million.
        seed: Each seed gives other scenes.
        kind: "mixed" for open roads and junctions with cars only, "city" for streets with lights, parked cars,
            pedestrians and cyclists, or one of the situations in `KINDS`.
    """
    check_number("count", count, 1, MAX_COUNT, integer=True)
    check_number("seed", seed, 0, integer=True)
    check_choice("kind", kind, KINDS)
    return _scene_set(count, seed, kind)


@functools.lru_cache(maxsize=4)
def _scene_set(count: int, seed: int, kind: str) -> SceneSet:
    names = (_name(index, seed, kind) for index in range(count))
    return SceneSet(
        SceneEntry(
            functools.partial(synthetic_scene, index, seed, kind),
            id=name,
            recording=name,
            dataset=DATASET,
            fingerprint=name,
            key=name,
            marks=(name,),
            digest=name,
        )
        for index, name in enumerate(names)
    )


def _layout(index: int) -> str:
    # Shifted by one each ten scenes, so that the validation split, every tenth scene, has all layouts.
    return list(LAYOUTS)[(index + index // 10) % len(LAYOUTS)]


def _name(index: int, seed: int, kind: str) -> str:
    return f"{DATASET}-{_layout(index) if kind == 'mixed' else kind}-{seed}-{index}"


def synthetic_scene(index: int, seed: int = 0, kind: str = "mixed") -> Scene:
    """Generate one scene."""
    rng = np.random.default_rng([seed, index] if kind == "mixed" else [seed, index, KINDS.index(kind)])
    if kind == "city":
        return Scene(id=_name(index, seed, kind), dataset=DATASET, **city_fields(rng))
    tracks = None
    while tracks is None:  # Now and then no vehicle suits as the ego.
        if kind == "mixed":
            roads = LAYOUTS[_layout(index)](rng)
            tracks = make_traffic(roads, rng)
        else:
            roads, tracks = SITUATIONS[kind](rng)
    return Scene(id=_name(index, seed, kind), dataset=DATASET, **tracks, **roads.scene_fields())
