"""Finding the nearest of many things without branches, which the processor would often mispredict.

A ranking is a short sorted array of integers. Each holds a squared distance in its upper half, so that it sorts by
distance, and the thing's index in its lower half.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from adv_envs._support.arrays import FloatArray, IntArray, Record
from adv_envs._support.jit import kernel
from adv_envs._support.simd import WIDTH, Vectors, are_rows, pop_bit, stack_zeros
from adv_envs.sim.geometry import LEVEL_GAP, STEEPEST_SLOPE
from adv_envs.sim.map.blocks import AX, AY, BATCH, BX, BY, Z, blocks_near

RANKS = 24  # The length of a ranking.
NOBODY = 2**32 - 1  # The index at a place that nothing has taken.
_SHORTEST = 1e-6  # m^2; keeps a segment without length from dividing by zero


@intrinsic
def empty_ranking(typing_context: Any) -> Any:
    """Return room for a ranking on the caller's stack. `clear` makes it ready."""
    array_type = types.Array(types.int64, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = cgutils.alloca_once(builder, ir.IntType(64), size=RANKS)
        data.align = 64
        length, item = (context.get_constant(types.intp, value) for value in (RANKS, 8))
        array = context.make_array(array_type)(context, builder)
        context.populate_array(array, data=data, shape=[length], strides=[item], itemsize=item, meminfo=None)
        return array._getvalue()

    return array_type(), generate


@intrinsic
def _insert(typing_context: Any, ranking: Any, entry: Any) -> Any:
    """Let each place take the median of the place before, itself and the entry. That keeps the order."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, places = (ir.VectorType(ir.IntType(bits), RANKS) for bits in (64, 32))
        data = context.make_array(ranking)(context, builder, arguments[0]).data
        address = builder.bitcast(data, vector.as_pointer())
        old = builder.load(address, align=8)
        before = builder.shuffle_vector(old, vector([0] * RANKS), places([RANKS, *range(RANKS - 1)]))
        first = builder.insert_element(vector(ir.Undefined), arguments[1], ir.IntType(32)(0))
        new = builder.shuffle_vector(first, first, places([0] * RANKS))
        larger = builder.select(builder.icmp_signed(">", before, new), before, new)
        builder.store(builder.select(builder.icmp_signed("<", old, larger), old, larger), address, align=8)
        return context.get_dummy_value()

    return types.none(ranking, types.int64), generate


@kernel
def _entry(squared_distance: float, index: int) -> int:
    return int(np.int64(np.float32(squared_distance).view(np.int32)) << 32 | index)


@kernel
def clear(ranking: IntArray, radius: float) -> None:
    """Empty a ranking, and let it accept only what is within a radius [m]."""
    for place in range(RANKS):
        ranking[place] = _entry(radius * radius, NOBODY)


@kernel
def offer(ranking: IntArray, squared_distance: float, index: int) -> None:
    """Give a thing its place, if it is among the nearest so far."""
    _insert(ranking, _entry(squared_distance, index))


@kernel
def index_at(ranking: IntArray, place: int) -> int:
    """Return the index of the thing at a place, or `NOBODY`."""
    return int(ranking[place] & NOBODY)


@kernel
def squared_distance_at(ranking: IntArray, place: int) -> float:
    """Return the squared distance with which the thing at a place was offered."""
    return float(np.int32(ranking[place] >> 32).view(np.float32))


@intrinsic
def _measure_segments(typing_context: Any, out: Any, block: Any, x: Any, y: Any, z: Any, squared_radius: Any) -> Any:
    """Write the squared distances from a point to a block's segments. Return a bit for each one near and level."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        v = Vectors(context, builder)
        data, (x, y, z, squared_radius) = v.data(block, arguments[1]), map(v.spread, arguments[2:])
        start = builder.fsub(v.load(data, AX), x), builder.fsub(v.load(data, AY), y)
        back = builder.fsub(v.load(data, AX), v.load(data, BX)), builder.fsub(v.load(data, AY), v.load(data, BY))
        share = builder.fdiv(v.dot(*start, *back), v.call("maxnum", v.dot(*back, *back), v.constant(_SHORTEST)))
        share = v.call("minnum", v.call("maxnum", share, v.constant(0.0)), v.constant(1.0))
        foot = [builder.fsub(point, builder.fmul(share, way)) for point, way in zip(start, back, strict=True)]
        squared = v.dot(*foot, *foot)
        builder.store(squared, v.row(v.data(out, arguments[0]), 0), align=4)
        allowed = v.call("fmuladd", v.call("sqrt", squared), v.constant(STEEPEST_SLOPE), v.constant(LEVEL_GAP))
        is_level = v.bits(v.call("fabs", builder.fsub(v.load(data, Z), z)), allowed)
        return builder.and_(is_level, v.bits(squared, squared_radius))

    return (types.int64(out, block, *[types.float32] * 4), generate) if are_rows(out, block) else None


@kernel
def rank_segments(bounds: FloatArray, blocks: FloatArray, pose: Record, radius: float, ranking: IntArray) -> None:
    """Rank the segments on a pose's level within a radius [m]. A segment's index is 8 x its block + its place."""
    clear(ranking, radius)
    squared = stack_zeros(1, 1)[0, 0]
    for batch in range(0, len(bounds), BATCH):
        near = blocks_near(bounds, batch, pose.x, pose.y, radius)
        while near:
            place, near = pop_bit(near)
            number = batch * WIDTH + place
            block = blocks[np.uintp(number)]
            inside = _measure_segments(squared, block, pose.x, pose.y, pose.z, radius * radius)
            inside &= (1 << _count_segments(block)) - 1
            while inside:
                i, inside = pop_bit(inside)
                offer(ranking, squared[np.uintp(i)], number * WIDTH + i)


@kernel
def _count_segments(block: FloatArray) -> int:
    """Return the number of a block's segments, without the repeats that fill a scene's last block."""
    last = WIDTH - 1
    while (
        last > 0
        and block[AX, last] == block[AX, last - 1]
        and block[AY, last] == block[AY, last - 1]
        and block[BX, last] == block[BX, last - 1]
        and block[BY, last] == block[BY, last - 1]
    ):
        last -= 1
    return last + 1
