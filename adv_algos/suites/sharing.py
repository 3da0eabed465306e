"""Packing cases that differ only in how their targets move. Most of a scene's cost is its map and the ego's route."""

from collections.abc import Hashable, Sequence

import numpy as np

from adv_envs.scenes import Scene
from adv_envs.sim.bank import SceneBank
from adv_envs.sim.poses import track_poses
from adv_envs.sim.state import Packed


def pack_cases(bank: SceneBank, scenes: Sequence[Scene]) -> None:
    """Fill the bank of some cases. A case that is like an earlier one takes all but its log from that one.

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
