"""The risk that a road user poses to each of eight manoeuvres along a route, if it goes on as it moves now.

Both are laid out as boxes at a dozen times. A box is longer by the way that it covers around its time, so that nobody
slips through between two of them. The eight manoeuvres are the eight places of a vector.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from adv_envs._support.arrays import FloatArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs._support.simd import WIDTH, Vectors, are_rows
from adv_envs.scenes.kinds import TrackKind
from adv_envs.sim.geometry import norm, to_frame
from adv_envs.sim.map.routes import point_at

ACCELERATIONS = np.array([2.0, 0.0, -1.0, -2.2, -4.0, -8.0, -1.0, -1.0], np.float32)  # m/s^2
SHIFTS = np.array([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.5, -1.5], np.float32)  # m to the left
TIMES = np.array([0.15, 0.3, 0.5, 0.7, 0.95, 1.2, 1.5, 1.85, 2.25, 2.7, 3.2, 3.8], np.float32)  # s
N_TIMES, N_SAMPLES = len(TIMES), 20
X, Y, COS, SIN, HALF_LENGTH, BOX_ROWS = range(6)  # The rows of the manoeuvres' boxes at one time.
CONTACT, NEARNESS, RISK_ROWS = range(3)  # The rows of a risk.

_INTERVALS = np.diff(TIMES, prepend=np.float32(0))
_URGENCIES = 1 - TIMES / np.float32(4.5)
_PERSISTENCES = np.exp(-TIMES / np.float32(2.0))  # The share of a turn or of a gain in speed that is still expected.
_SHIFT_TIME, _SHIFT_DISTANCE = 1.2, 8.0  # s and m that a shift takes at least
_LENGTHWISE = 0.35  # A gap ahead of a box or behind it counts this much of one beside it.
_CONTACT_MARGIN = 0.5  # m
_DEEPEST = 1.5  # The most that a risk reaches when the boxes overlap, before its urgency counts.


class Reach(NamedTuple):
    """The sides of a rectangle in a car's frame [m]."""

    back: np.float32
    front: np.float32
    right: np.float32
    left: np.float32


@kernel
def sample_route(car: Record, route: Records, samples: FloatArray) -> np.float32:
    """Write even samples of a located car's route, as far as a manoeuvre reaches, and return their spacing [m].

    `samples` has shape (N_SAMPLES, 8). A row holds X, Y, COS and SIN.
    """
    reach = (norm(car.vx, car.vy) + ACCELERATIONS[0] * TIMES[-1] * np.float32(0.5)) * TIMES[-1]
    spacing, cursor = reach * np.float32(1 / (N_SAMPLES - 2)), car.cursor
    for i in range(N_SAMPLES):
        samples[i, X], samples[i, Y], cursor = point_at(route, cursor, car.along + np.float32(i) * spacing)
        samples[i, COS], samples[i, SIN] = route[cursor].cos, route[cursor].sin
    return spacing


@kernel
def lay_out_manoeuvres(car: Record, samples: FloatArray, spacing: np.float32, side: float, boxes: FloatArray) -> None:
    """Write a car's boxes, shape (N_TIMES, BOX_ROWS, 8), along the samples of its route."""
    speed_now, per_metre, one = np.float32(norm(car.vx, car.vy)), np.float32(1) / spacing, np.float32(1)
    for place in range(WIDTH):
        speed, distance = speed_now, np.float32(0)
        for i in range(N_TIMES):
            speed_before, speed = speed, max(speed + ACCELERATIONS[place] * _INTERVALS[i], np.float32(0))
            covered = (speed_before + speed) * _INTERVALS[i] * np.float32(0.5)
            distance += covered
            index = min(np.uint32(distance * per_metre), np.uint32(N_SAMPLES - 2))
            share, start, end = distance * per_metre - np.float32(index), samples[index], samples[index + np.uint32(1)]
            done = min(TIMES[i] * np.float32(1 / _SHIFT_TIME), distance * np.float32(1 / _SHIFT_DISTANCE), one)
            left = side * SHIFTS[place] * done - car.lateral
            cos, sin = start[COS] + share * (end[COS] - start[COS]), start[SIN] + share * (end[SIN] - start[SIN])
            boxes[i, X, place] = start[X] + share * (end[X] - start[X]) - left * sin
            boxes[i, Y, place] = start[Y] + share * (end[Y] - start[Y]) + left * cos
            boxes[i, COS, place], boxes[i, SIN, place] = cos, sin
            boxes[i, HALF_LENGTH, place] = car.half_length + covered * np.float32(0.5)


@kernel
def reach_of(car: Record, samples: FloatArray) -> Reach:
    """Return the rectangle, in a car's frame, that holds the samples of its route."""
    back = front = right = left = np.float32(0)
    for i in range(N_SAMPLES):
        forward, sideways = to_frame(car, samples[i, X] - car.x, samples[i, Y] - car.y)
        x, y = np.float32(forward), np.float32(sideways)
        back, front, right, left = min(back, x), max(front, x), min(right, y), max(left, y)
    return Reach(back, front, right, left)


@kernel
def may_come_near(car: Record, reach: Reach, other: Record, motion: Record) -> bool:
    """Return whether a road user may come near a car's manoeuvres. Most cannot, and this costs far less than a risk."""
    x, y = to_frame(car, other.x - car.x, other.y - car.y)
    vx, vy = to_frame(car, other.vx, other.vy)
    ax, ay = to_frame(car, motion.ax, motion.ay)
    _, sin = to_frame(car, other.cos, other.sin)
    time, zero, room = TIMES[-1], np.float32(0), np.float32(3.5) + np.float32(3) * _doubt(other)
    x_room = room + np.float32(4) + other.half_length + np.float32(3) * abs(ax)
    y_room = room + other.half_width + other.half_length * abs(sin) + np.float32(3) * abs(ay)
    meets_x = (x + min(vx * time, zero) - x_room < reach.front) & (x + max(vx * time, zero) + x_room > reach.back)
    return (
        meets_x & (y + min(vy * time, zero) - y_room < reach.left) & (y + max(vy * time, zero) + y_room > reach.right)
    )


@kernel
def _doubt(other: Record) -> np.float32:
    """Return how unsure an ACTOR's forecast is, from 0 for a parked car to 1."""
    moving = min(norm(other.vx, other.vy) * np.float32(1 / 3), np.float32(1))
    return np.float32(1) if is_vulnerable(other) else moving


@kernel
def is_vulnerable(other: Record) -> bool:
    """Return whether an ACTOR is a pedestrian or a cyclist."""
    return (other.kind == TrackKind.PEDESTRIAN) | (other.kind == TrackKind.CYCLIST)


@kernel
def measure_risk(boxes: FloatArray, half_width: float, other: Record, motion: Record, risk: FloatArray) -> None:
    """Raise `risk`, shape (RISK_ROWS, 8), to that of an ACTOR with this MOTION."""
    zero, half, speed = np.float32(0), np.float32(0.5), np.float32(norm(other.vx, other.vy))
    cos, sin = (other.vx / speed, other.vy / speed) if speed > 0.2 else (other.cos, other.sin)
    # Neither the noise of a standing road user's velocity nor a jump in a recording may count as a manoeuvre.
    trust = min(speed * np.float32(2), np.float32(1))
    acceleration = trust * min(max(motion.ax * cos + motion.ay * sin, np.float32(-9)), np.float32(3))
    yaw_rate = trust * (motion.ay * cos - motion.ax * sin) / max(speed, np.float32(3))
    yaw_rate = min(max(yaw_rate, np.float32(-0.7)), np.float32(0.7))
    x, y, doubt = other.x, other.y, _doubt(other)
    for i in range(N_TIMES):
        gain = acceleration * _INTERVALS[i] * (_PERSISTENCES[i] if acceleration > 0 else np.float32(1))
        speed_before, speed = speed, max(speed + gain, zero)
        covered, turn = (speed_before + speed) * _INTERVALS[i] * half, yaw_rate * _INTERVALS[i] * _PERSISTENCES[i]
        straight = np.float32(1) - turn * turn * half
        cos, sin = cos * straight - sin * turn, sin * straight + cos * turn
        x, y = x + covered * cos, y + covered * sin
        margin = np.float32(1) + doubt * (np.float32(1) + np.float32(0.6) * TIMES[i])
        size = (other.half_length + covered * half, other.half_width, np.float32(half_width))
        _raise_risk(risk, boxes[i], (x, y, cos, sin, *size, margin, _URGENCIES[i]))


@intrinsic
def _raise_risk(typing_context: Any, risk: Any, boxes: Any, values: Any) -> Any:
    """Hold one box against eight, by the separating axes. `values` is the tuple that `measure_risk` builds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        v, add, subtract, multiply = Vectors(context, builder), builder.fadd, builder.fsub, builder.fmul
        rows, own = v.data(risk, arguments[0]), v.data(boxes, arguments[1])
        spread = [v.spread(builder.extract_value(arguments[2], i)) for i in range(len(values))]
        x, y, cos, sin, half_length, half_width, own_half_width, margin, urgency = spread
        offset = subtract(x, v.load(own, X)), subtract(y, v.load(own, Y))
        own_axis, own_size = (v.load(own, COS), v.load(own, SIN)), (v.load(own, HALF_LENGTH), own_half_width)
        aligned, across = (v.call("fabs", product(*own_axis, cos, sin)) for product in (v.dot, v.cross))

        def gap_along(axis: tuple[Any, Any], size: tuple[Any, Any], other_size: tuple[Any, Any]) -> Any:
            lengths = add(size[0], v.dot(*other_size, aligned, across))
            widths = add(size[1], v.dot(*other_size, across, aligned))
            ahead = subtract(v.call("fabs", v.dot(*axis, *offset)), lengths)
            beside = subtract(v.call("fabs", v.cross(*axis, *offset)), widths)
            return v.call("maxnum", multiply(ahead, v.constant(_LENGTHWISE)), beside)

        size = half_length, half_width
        gap = v.call("maxnum", gap_along(own_axis, own_size, size), gap_along((cos, sin), size, own_size))
        shares = multiply(gap, v.constant(1 / _CONTACT_MARGIN)), builder.fdiv(gap, margin)
        for row, share in zip((CONTACT, NEARNESS), shares, strict=True):
            value = multiply(urgency, v.call("minnum", subtract(v.constant(1.0), share), v.constant(_DEEPEST)))
            builder.store(v.call("maxnum", v.load(rows, row), value), v.row(rows, row), align=4)
        return context.get_dummy_value()

    is_typed = are_rows(risk, boxes) and list(values) == [types.float32] * 9
    return (types.none(risk, boxes, values), generate) if is_typed else None
