"""What an attacker must keep clear of, in a form that is quick to search: the road's edges and the third parties."""

from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs._support.simd import WIDTH, pop_bit
from adv_envs.adversaries.candidates import ATTACK_STEP
from adv_envs.adversaries.feasibility import touches_anew
from adv_envs.adversaries.road_edges import EdgeTables, edges_of, first_crossing, road_edges
from adv_envs.sim.bank import SceneBank
from adv_envs.sim.geometry import boxes_overlap, norm, to_frame
from adv_envs.sim.map.blocks import BATCH, BOUNDS, blocks_near
from adv_envs.sim.state import Packed, is_vehicle
from adv_envs.sim.store import SceneStore

PERIOD = 8  # steps that share one search for the road users nearby
_NOWHERE = 1e12  # m
_SAME_LANE, _SAME_WAY = 2.5, 0.7  # m between two centres, and the cosine between two headings

# A road user that attacks: `ego` is the ego's row in `scene`.
ATTACKER = np.dtype(
    [("scene", "i4"), ("ego", "i4"), ("track", "i4"), ("half_length", "f4"), ("half_width", "f4"), ("kind", "u1")],
    align=True,
)


class ObstacleTables(NamedTuple):
    """The obstacles as kernels read them; see `SceneStore`."""

    edges: EdgeTables
    index: Records
    swept: FloatArray  # For each `PERIOD` of a scene, the BOUNDS of all that each of its tracks covers then.


class _Swept:
    def __init__(self, n_scenes: int) -> None:
        self.store = SceneStore(n_scenes, {"swept": BOUNDS})


def obstacles(bank: SceneBank, scenes: IntArray) -> ObstacleTables:
    """Return tables that hold at least these packed scenes. A later call for other scenes may replace the arrays."""
    with bank.lock:
        store = bank.derive(_Swept, lambda: _Swept(len(bank.scenes))).store
        for scene in store.missing(scenes):
            log = bank.log(scene)
            swept = np.zeros((-(-len(log) // PERIOD), -(-log.shape[1] // WIDTH), *BOUNDS.shape), np.float32)
            swept[:, :, :2] = _NOWHERE
            _sweep(log, bank.store.rows("tracks", scene), swept)
            store.add(scene, swept=swept)
        return ObstacleTables(road_edges(bank, scenes), store.index, store.tables["swept"])


@kernel
def _sweep(log: Records, tracks: Records, out: FloatArray) -> None:
    for period in range(len(out)):
        for row in range(len(tracks)):
            left = low = np.inf
            right = high = -np.inf
            for step in range(period * PERIOD, min((period + 1) * PERIOD, len(log))):
                pose = log[step, row]
                if pose.valid:
                    left, right, low, high = min(left, pose.x), max(right, pose.x), min(low, pose.y), max(high, pose.y)
            if left <= right:
                box, radius = (
                    out[period, row // WIDTH, :, row % WIDTH],
                    norm(tracks[row].half_length, tracks[row].half_width),
                )
                box[0], box[1] = (left + right) / 2, (low + high) / 2
                box[2], box[3] = (right - left) / 2 + radius, (high - low) / 2 + radius


@kernel
def first_conflict(
    packed: Packed, tables: ObstacleTables, attacker: Record, poses: Records, first: int, end: int
) -> int:
    """Return the first step from `first` and before `end` at which an ATTACKER leaves the road or touches, or -1."""
    bounds, blocks = edges_of(tables.edges, attacker.scene)
    for period in range(first // PERIOD, (end - 1) // PERIOD + 1 if first < end else 0):
        begin, stop = max(period * PERIOD, first), min((period + 1) * PERIOD, end)
        crossing = first_crossing(bounds, blocks, poses, begin, stop - 1) if is_vehicle(attacker) else -1
        found = _first_touch(packed, tables, attacker, poses, begin, stop if crossing < 0 else crossing)
        if found >= 0 or crossing >= 0:
            return found if found >= 0 else crossing
    return -1


@kernel
def _first_touch(packed: Packed, tables: ObstacleTables, attacker: Record, poses: Records, begin: int, end: int) -> int:
    """Return the first of some steps, all in one period, at which the attacker touches a third party, or -1."""
    scene = packed.index[attacker.scene]
    tracks, log = packed.tracks[scene.tracks :][: scene.n_tracks], packed.log[scene.log :]
    count = (len(tracks) + WIDTH - 1) // WIDTH
    swept = tables.swept[tables.index[attacker.scene].swept + begin // PERIOD * count :][:count]
    middle, radius, earliest = poses[(begin + end) // 2], 0.0, end
    for pose in poses[begin:end]:
        radius = max(radius, (pose.x - middle.x) ** 2 + (pose.y - middle.y) ** 2)
    radius = np.sqrt(radius) + norm(attacker.half_length, attacker.half_width)
    for batch in range(0, count, BATCH):
        near = blocks_near(swept, batch, middle.x, middle.y, radius)
        while near:
            place, near = pop_bit(near)
            row = batch * WIDTH + place
            if row == attacker.ego or tracks[row].track == attacker.track:
                continue
            for step in range(begin, earliest):
                if touches_anew(attacker, poses, tracks, log, row, min(ATTACK_STEP, begin), step):
                    if not _waits_behind_ego(attacker, poses, tracks, log, row, step):
                        earliest = step
                    break
    return earliest if earliest < end else -1


@kernel
def _waits_behind_ego(attacker: Record, poses: Records, tracks: Records, log: Records, row: int, step: int) -> bool:
    """Return whether the attacker has stood in the recorded ego's way before a step, with a row's track behind the ego.

    That track then brakes behind the ego, and never gets to where it was recorded. Without this exception no attacker
    could brake in front of an ego that has a follower.
    """
    size = tracks[attacker.ego]
    for earlier in range(step if tracks[row].can_react else 0):
        pose, ego, other = poses[earlier], log[earlier * len(tracks) + attacker.ego], log[earlier * len(tracks) + row]
        if ego.valid and boxes_overlap(
            ego, size.half_length, size.half_width, pose, attacker.half_length, attacker.half_width
        ):
            ahead, aside = to_frame(ego, other.x - ego.x, other.y - ego.y)
            follows = ahead < 0 and abs(aside) < _SAME_LANE and to_frame(ego, other.cos, other.sin)[0] > _SAME_WAY
            return other.valid and follows and to_frame(ego, pose.x - ego.x, pose.y - ego.y)[0] > size.half_length
    return False
