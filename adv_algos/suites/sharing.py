"""Packing cases that differ only in how their targets move. Most of a scene's cost is its map and the ego's route."""

import dataclasses
import functools
import uuid
from collections.abc import Hashable, Sequence

import numpy as np

from adv_envs.scenes import Scene, SceneSet
from adv_envs.scenes.scene_set import SceneEntry
from adv_envs.sim.bank import SceneBank
from adv_envs.sim.poses import track_poses
from adv_envs.sim.state import Packed


def private_set(entries: Sequence[SceneEntry], scenes: Sequence[Scene]) -> SceneSet:
    """Return a set of scenes that are already built, under new keys, so that no other environment shares its bank."""
    key = uuid.uuid4().hex
    return SceneSet(
        dataclasses.replace(entry, load=functools.partial(scenes.__getitem__, index), key=f"{key} {index}")
        for index, entry in enumerate(entries)
    )


def pack_cases(bank: SceneBank, scenes: Sequence[Scene]) -> None:
    """Fill the bank of a `private_set`. A case that is like an earlier one takes all but its log from that one.

    Its targets then have the other case's routes, so the bank serves only replayed traffic without attack.
    """
    store, firsts = bank.store, dict[Hashable, int]()
    for index, scene in enumerate(scenes):
        first = firsts.setdefault(_all_but_targets(scene), index)
        if first == index:
            bank.load(np.array([index]))
        elif not store.index["loaded"][index]:
            store.index[index] = store.index[first]
            store.add(index, log=track_poses(scene, store.rows("tracks", first)["track"]).T)
    bank.packed = Packed(store.index, **store.tables)


def _all_but_targets(scene: Scene) -> Hashable:
    ego = (scene.positions[scene.ego], scene.headings[scene.ego], scene.velocities[scene.ego])
    arrays = (*ego, scene.sizes, scene.kinds, scene.speed_limits)
    # Cases on the same road hold the very same lanes.
    return scene.lanes, scene.held_steps, scene.opponents, *(array.tobytes() for array in arrays)
