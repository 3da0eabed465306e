"""The centre lines of a scene's lanes, for rules that ask whether somebody keeps to one. Built on first use."""

import math
from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import kernel, view_kernel
from adv_envs._support.simd import WIDTH, pop_bit
from adv_envs.scenes import Scene
from adv_envs.scenes.polylines import arc_lengths
from adv_envs.sim.bank import SceneBank
from adv_envs.sim.geometry import clip, norm, to_frame
from adv_envs.sim.map.blocks import AX, AY, BATCH, BLOCK, BOUNDS, BX, BY, FORBIDDEN, blocks_near, build_blocks
from adv_envs.sim.map.signs import SIGN, pack_signs
from adv_envs.sim.store import SceneStore

HALF_LANE = 2.05  # m from a lane's centre, within which a car's corners are in that lane
ANY_WAY, SAME_WAY = -1.0, 0.7  # The least cosine between a heading and a lane.
_SPACING = 2.0  # m between the points that are kept
_LIMIT = FORBIDDEN  # The row of a block that holds the speed limit here.


class LaneTables(NamedTuple):
    """The lanes and their SIGNs as kernels read them; see `SceneStore` and `blocks`."""

    index: Records
    bounds: FloatArray
    blocks: FloatArray
    signs: Records


class _Lanes:
    def __init__(self, n_scenes: int) -> None:
        self.store = SceneStore(n_scenes, {"bounds": BOUNDS, "blocks": BLOCK, "signs": SIGN})


def lane_tables(bank: SceneBank, scenes: IntArray) -> LaneTables:
    """Return tables that hold at least these scenes' lanes. A later call for other scenes may replace the arrays."""
    with bank.lock:
        store = bank.derive(_Lanes, lambda: _Lanes(len(bank.scenes))).store
        for scene in store.missing(scenes):
            bounds, blocks = build_blocks(_lane_segments(bank.scene(scene)))
            store.add(scene, bounds=bounds, blocks=blocks, signs=pack_signs(bank.scene(scene)))
        return LaneTables(store.index, **store.tables)


def _lane_segments(scene: Scene) -> FloatArray:
    """Return rows of (ax, ay, bx, by, 0, speed limit), relative to the scene's origin."""
    points, starts = scene.lanes.points[:, :2] - scene.origin, scene.lanes.starts
    if not len(points):
        return np.zeros((0, 6))
    # Each lane is thinned by itself, so that a verdict does not change when a scene is cropped.
    along = np.concatenate([arc_lengths(lane) for lane in scene.lanes])
    kept = np.diff(along // _SPACING, prepend=-1) > 0
    kept[starts[:-1]] = kept[starts[1:] - 1] = True
    lanes, points = np.repeat(np.arange(len(scene.lanes)), np.diff(starts))[kept], points[kept]
    rows = np.column_stack([points[:-1], points[1:], np.zeros(len(points) - 1), scene.speed_limits[lanes[1:]]])
    return rows[(lanes[1:] == lanes[:-1]) & (points[1:] != points[:-1]).any(axis=1)]


@kernel
def has_lanes(lanes: LaneTables, scene: int) -> bool:
    """Return whether a scene's map has any lane."""
    return bool(lanes.index[scene].n_blocks > 0)


@view_kernel
def signs_of(lanes: LaneTables, scene: int) -> Records:
    """Return a scene's SIGNs."""
    record = lanes.index[scene]
    return lanes.signs[record.signs : record.signs + record.n_signs]


@kernel
def reach_from_lane(
    lanes: LaneTables, scene: int, pose: Record, half_length: float, half_width: float, least_cosine: float
) -> tuple[float, float]:
    """Return how far a box's corners reach from the centre of the lane that it fits best [m], and the speed limit.

    Only lanes within `HALF_LANE` of the box's centre count, and only those whose direction has `least_cosine` with its
    heading. Without one the reach is infinite. The limit is the highest of those lanes [m/s], or 0 if unknown.
    """
    record, least, limit = lanes.index[scene], math.inf, 0.0
    bounds = lanes.bounds[record.bounds :][: record.n_bounds]
    for batch in range(0, len(bounds), BATCH):
        near = blocks_near(bounds, batch, pose.x, pose.y, HALF_LANE)
        while near:
            place, near = pop_bit(near)
            block = lanes.blocks[record.blocks + batch * WIDTH + place]
            for i in range(WIDTH):
                dx, dy = block[BX, i] - block[AX, i], block[BY, i] - block[AY, i]
                x, y, squared = pose.x - block[AX, i], pose.y - block[AY, i], dx * dx + dy * dy
                share = clip((x * dx + y * dy) / squared, 0.0, 1.0)
                distance = norm(x - share * dx, y - share * dy)
                if not distance <= HALF_LANE:
                    continue
                cos, sin = to_frame(pose, dx / math.sqrt(squared), dy / math.sqrt(squared))
                if cos >= least_cosine:
                    least = min(least, distance + half_length * abs(sin) + half_width * abs(cos))
                    limit = max(limit, block[_LIMIT, i])
    return least, limit
