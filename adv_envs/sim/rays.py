"""Ray casting, against eight segments at a time.

A fan of n even rays is n / 2 lines through its centre. For a segment from a to b, relative to the centre, the line
with direction d meets it if cross(d, a) and cross(d, b) differ in sign, at the signed inverse distance
cross(d, b - a) / cross(a, b). The largest value is the nearest hit ahead, and the smallest the nearest behind.

Numba does not vectorise so short a loop, so `cast_block` spells it out with LLVM's portable vector types.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from adv_envs.arrays import FloatArray, Record
from adv_envs.jit import kernel
from adv_envs.sim.geometry import LEVEL_GAP, STEEPEST_SLOPE
from adv_envs.sim.state import AX, AY, BLOCK_WIDTH, BX, BY, Z

# A fan has shape (n_lines, 3, 8): each line's direction, and its best hits so far for each place in a block.
_DIRECTION, _AHEAD, _BEHIND = range(3)
LINE_ROWS = 3
_EDGE_ON = 1e-3  # m^2; a segment with a smaller cross(a, b) points at the centre, and rounding would rule


def fan_directions(n_rays: int, phase: float) -> FloatArray:
    """Return (cos, sin) of the first half of an even fan's rays, in the vehicle's frame, shape (n_rays / 2, 2)."""
    angles = phase + 2 * math.pi * np.arange(n_rays // 2) / n_rays
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)


@intrinsic(prefer_literal=True)
def stack_zeros(typing_context: Any, count: Any, rows: Any) -> Any:
    """Return float32 zeros of shape (count, rows, 8) on the caller's stack. Both sizes must be constants."""
    if not all(isinstance(size, types.IntegerLiteral) for size in (count, rows)):
        return None
    array_type = types.Array(types.float32, 3, "C")
    shape, item = (count.literal_value, rows.literal_value, BLOCK_WIDTH), 4

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def integers(*values: int) -> list[Any]:
            return [context.get_constant(types.intp, value) for value in values]

        data = cgutils.alloca_once(builder, ir.FloatType(), size=math.prod(shape))
        data.align = item * BLOCK_WIDTH
        cgutils.memset(builder, data, *integers(math.prod(shape) * item), 0)
        array = context.make_array(array_type)(context, builder)
        strides = integers(shape[1] * shape[2] * item, shape[2] * item, item)
        context.populate_array(array, data=data, shape=integers(*shape), strides=strides, itemsize=item, meminfo=None)
        return array._getvalue()

    return array_type(count, rows), generate


class _Vectors:
    """Emits arithmetic on eight floats at once."""

    def __init__(self, builder: Any) -> None:
        self.builder, self.type = builder, ir.VectorType(ir.FloatType(), BLOCK_WIDTH)

    def constant(self, value: float) -> Any:
        return self.type([value] * BLOCK_WIDTH)

    def spread(self, scalar: Any) -> Any:
        int32 = ir.IntType(32)
        one = self.builder.insert_element(self.type(ir.Undefined), scalar, int32(0))
        return self.builder.shuffle_vector(one, one, ir.VectorType(int32, BLOCK_WIDTH)([0] * BLOCK_WIDTH))

    def row(self, data: Any, index: int) -> Any:
        return self.builder.bitcast(cgutils.gep(self.builder, data, index * BLOCK_WIDTH), self.type.as_pointer())

    def call(self, name: str, *arguments: Any) -> Any:
        kind = ir.FunctionType(self.type, [self.type] * len(arguments))
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}.v{BLOCK_WIDTH}f32")
        return self.builder.call(function, arguments, fastmath=("nnan", "nsz"))

    def cross(self, ax: Any, ay: Any, bx: Any, by: Any) -> Any:
        return self.call("fmuladd", ax, by, self.builder.fneg(self.builder.fmul(ay, bx)))

    def keep_if(self, value: Any, low: Any, high: Any) -> Any:
        """Return `value` where `low <= high`, and 0 elsewhere."""
        return self.builder.select(self.builder.fcmp_ordered("<=", low, high), value, self.constant(0.0))


@intrinsic
def cast_block(typing_context: Any, fan: Any, block: Any, x: Any, y: Any, z: Any) -> Any:
    """Let the lines of a fan at (x, y, z) meet those segments of a BLOCK that are on its level."""
    if not all(array.layout == "C" and array.dtype == types.float32 for array in (fan, block)):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        v = _Vectors(builder)
        lines, segments = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 1))
        x, y, z = map(v.spread, arguments[2:])
        ax, ay, bx, by, height = (
            builder.fsub(builder.load(v.row(segments.data, row), align=4), centre)
            for row, centre in ((AX, x), (AY, y), (BX, x), (BY, y), (Z, z))
        )
        cross = v.cross(ax, ay, bx, by)
        scale = v.keep_if(builder.fdiv(v.constant(1.0), cross), v.constant(_EDGE_ON), v.call("fabs", cross))
        distance = v.call("sqrt", v.call("fmuladd", ax, ax, builder.fmul(ay, ay)))
        allowed = v.call("fmuladd", distance, v.constant(STEEPEST_SLOPE), v.constant(LEVEL_GAP))
        scale = v.keep_if(scale, v.call("fabs", height), allowed)
        ax, ay, bx, by = (builder.fmul(value, scale) for value in (ax, ay, bx, by))

        with cgutils.for_range(builder, builder.extract_value(lines.shape, 0)) as loop:
            line = builder.gep(lines.data, [builder.mul(loop.index, loop.index.type(LINE_ROWS * BLOCK_WIDTH))])
            dx, dy = (v.spread(builder.load(cgutils.gep(builder, line, axis))) for axis in (0, 1))
            side_a, side_b = v.cross(dx, dy, ax, ay), v.cross(dx, dy, bx, by)
            inverse = v.keep_if(builder.fsub(side_b, side_a), builder.fmul(side_a, side_b), v.constant(0.0))
            # Not a select: LLVM would make it a masked store, which is very slow on AMD processors.
            for row, better in ((v.row(line, _AHEAD), "maxnum"), (v.row(line, _BEHIND), "minnum")):
                builder.store(v.call(better, builder.load(row, align=4), inverse), row, align=4)
        return context.get_dummy_value()

    return types.none(fan, block, types.float32, types.float32, types.float32), generate


@kernel
def aim(fan: FloatArray, directions: FloatArray, pose: Record, side: float) -> None:
    """Turn a fan to the pose's heading. `side` = -1 mirrors it."""
    for line in range(len(directions)):
        forward, left = directions[line, 0], directions[line, 1] * side
        fan[line, _DIRECTION, 0] = forward * pose.cos - left * pose.sin
        fan[line, _DIRECTION, 1] = forward * pose.sin + left * pose.cos


@kernel
def put_box(block: FloatArray, place: int, x: float, y: float, box: Record) -> None:
    """Write, at `place` and the next, the two sides of an ACTOR's box at (x, y) that can face (0, 0)."""
    length = math.copysign(box.half_length, x * box.cos + y * box.sin)
    width = math.copysign(box.half_width, y * box.cos - x * box.sin)
    lx, ly, wx, wy = length * box.cos, length * box.sin, -width * box.sin, width * box.cos
    block[AX, place] = block[AX, place + 1] = x - lx - wx
    block[AY, place] = block[AY, place + 1] = y - ly - wy
    block[BX, place], block[BY, place] = x + lx - wx, y + ly - wy
    block[BX, place + 1], block[BY, place + 1] = x - lx + wx, y - ly + wy


@intrinsic
def _largest_size(typing_context: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        v = _Vectors(builder)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        kind = ir.FunctionType(ir.FloatType(), [v.type])
        largest = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fmax.v{BLOCK_WIDTH}f32")
        return builder.call(largest, [v.call("fabs", builder.load(v.row(data, 0), align=4))], fastmath=("nnan", "nsz"))

    return types.float32(row), generate


@kernel
def read(fan: FloatArray, max_range: float, out: FloatArray) -> None:
    """Write each ray's distance as a share of `max_range`, or 1 for no hit, shape (2 x n_lines,)."""
    one, scale = np.float32(1.0), np.float32(max_range)
    for line in range(len(fan)):
        out[line] = one / max(one, scale * _largest_size(fan[line, _AHEAD]))
        out[line + len(fan)] = one / max(one, scale * _largest_size(fan[line, _BEHIND]))
