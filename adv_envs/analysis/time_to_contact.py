"""When two boxes touch if both keep their velocity and heading."""

import math

from adv_envs._support.arrays import Record
from adv_envs._support.jit import kernel
from adv_envs.sim.geometry import LEVEL_GAP, to_frame


@kernel
def time_to_contact(a: Record, a_length: float, a_width: float, b: Record, b_length: float, b_width: float) -> float:
    """Return the time until two boxes, given by poses and half sizes, touch [s]: 0 if they do, infinity if never.

    They touch while their shadows overlap on all four of their axes.
    """
    if abs(b.z - a.z) > LEVEL_GAP:
        return math.inf
    dx, dy, dvx, dvy = b.x - a.x, b.y - a.y, b.vx - a.vx, b.vy - a.vy
    cos, sin = to_frame(a, b.cos, b.sin)
    cos, sin = abs(cos), abs(sin)
    (x, y), (vx, vy) = to_frame(a, dx, dy), to_frame(a, dvx, dvy)
    first, last = _while_overlapping(0.0, math.inf, y, vy, a_width + b_length * sin + b_width * cos)
    first, last = _while_overlapping(first, last, x, vx, a_length + b_length * cos + b_width * sin)
    if first > last:
        return math.inf
    (x, y), (vx, vy) = to_frame(b, dx, dy), to_frame(b, dvx, dvy)
    first, last = _while_overlapping(first, last, y, vy, b_width + a_length * sin + a_width * cos)
    first, last = _while_overlapping(first, last, x, vx, b_length + a_length * cos + a_width * sin)
    return first if first <= last else math.inf


@kernel
def _while_overlapping(first: float, last: float, offset: float, rate: float, reach: float) -> tuple[float, float]:
    """Return the part of a span of time in which `offset + rate * time` lies within `reach` of 0."""
    if rate == 0.0:
        return (first, last) if abs(offset) <= reach else (math.inf, -math.inf)
    middle, half = -offset / float(rate), reach / abs(float(rate))
    return max(first, middle - half), min(last, middle + half)
