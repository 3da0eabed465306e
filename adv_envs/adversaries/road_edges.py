"""The edges of the road, which an attacker must not cross. The engine's own table mixes them with painted lines."""

from typing import NamedTuple

from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import kernel, view_kernel
from adv_envs._support.simd import WIDTH, pop_bit
from adv_envs.sim.bank import SceneBank
from adv_envs.sim.geometry import LEVEL_GAP, move_crosses_segment, norm
from adv_envs.sim.map.blocks import (
    AX,
    AY,
    BATCH,
    BLOCK,
    BOUNDS,
    BX,
    BY,
    Z,
    blocks_near,
    build_blocks,
    segments_touching,
)
from adv_envs.sim.map.segments import edge_segments
from adv_envs.sim.store import SceneStore

_STRIDE = 8  # steps that share one search for the edges nearby


class EdgeTables(NamedTuple):
    """The edges as kernels read them; see `SceneStore` and `sim.map.blocks`."""

    index: Records
    bounds: FloatArray
    blocks: FloatArray


class _Edges:
    def __init__(self, n_scenes: int) -> None:
        self.store = SceneStore(n_scenes, {"bounds": BOUNDS, "blocks": BLOCK})


def road_edges(bank: SceneBank, scenes: IntArray) -> EdgeTables:
    """Return tables that hold at least these scenes' edges. A later call for other scenes may replace the arrays."""
    with bank.lock:
        store = bank.derive(_Edges, lambda: _Edges(len(bank.scenes))).store
        for scene in store.missing(scenes):
            bounds, blocks = build_blocks(edge_segments(bank.scene(scene)))
            store.add(scene, bounds=bounds, blocks=blocks)
        return EdgeTables(store.index, **store.tables)


@view_kernel
def edges_of(edges: EdgeTables, scene: int) -> tuple[FloatArray, FloatArray]:
    """Return the bounds and the blocks of a scene's edges."""
    record = edges.index[scene]
    return edges.bounds[record.bounds :][: record.n_bounds], edges.blocks[record.blocks :]


@kernel
def first_crossing(bounds: FloatArray, blocks: FloatArray, poses: Records, first: int, last: int) -> int:
    """Return the first step, from `first` to `last`, on the way to which the POSEs' centre crosses an edge, or -1."""
    last = min(last, len(poses) - 1)
    for start in range(max(first, 1) - 1, last, _STRIDE):
        part = poses[start : min(start + _STRIDE, last) + 1]
        middle, radius, earliest = part[len(part) // 2], 0.0, len(part)
        for pose in part:
            radius = max(radius, norm(pose.x - middle.x, pose.y - middle.y) if pose.valid else 0.0)
        for batch in range(0, len(bounds), BATCH):
            near = blocks_near(bounds, batch, middle.x, middle.y, radius)
            while near:
                place, near = pop_bit(near)
                earliest = _crossing(blocks[batch * WIDTH + place], middle, radius, part, earliest)
        if earliest < len(part):
            return start + earliest
    return -1


@kernel
def _crossing(block: FloatArray, middle: Record, radius: float, poses: Records, earliest: int) -> int:
    """Return the first of the poses before `earliest` that lies beyond one of a block's segments, or else that."""
    close = segments_touching(block, middle.x, middle.y, 1.0, 0.0, radius, radius)
    while close:
        i, close = pop_bit(close)
        for step in range(1, earliest):
            before, after = poses[step - 1], poses[step]
            crosses = move_crosses_segment(before, after, block[AX, i], block[AY, i], block[BX, i], block[BY, i])
            if crosses and before.valid and after.valid and abs(block[Z, i] - before.z) <= LEVEL_GAP:
                earliest = step
                break
    return earliest
