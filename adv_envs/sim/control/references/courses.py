"""Where a reference driver expects itself and others to be, from how they move now."""

import math
from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.sim.control.references.watching import STANDING
from adv_envs.sim.geometry import box_gap, clip, norm, to_frame
from adv_envs.sim.map.routes import point_at
from adv_envs.sim.state import DT

_SETTLING_SECONDS, _SETTLING_METRES = 1.0, 3.0  # in which the ego's drift across its route halves
_MOST_TURN = math.pi / 2
_NOISE = 0.5  # m/s^2; a smaller acceleration of another road user counts as none
_MOST_ACCELERATION = 4.0  # m/s^2
_BEHIND = math.cos(math.radians(150))
_REAR_AXLE = 0.63  # of a car's half length, behind its centre


class Placement(NamedTuple):
    """An expected position [m] and heading."""

    x: float
    y: float
    cos: float
    sin: float


@kernel
def moved_forward(pose: Record, distance: float) -> Placement:
    """Return a pose after a distance [m] along its heading."""
    cos, sin = np.float64(pose.cos), np.float64(pose.sin)
    return Placement(pose.x + distance * cos, pose.y + distance * sin, cos, sin)


@kernel
def place_ahead(route: Records, ego: Record, distance: float) -> Placement:
    """Return where the ego is after a distance [m] beside its route, while its drift across that route dies away."""
    here, speed = route[ego.cursor], norm(ego.vx, ego.vy)
    slope = -to_frame(here, ego.vx, ego.vy)[1] / speed if speed > STANDING else -to_frame(here, ego.cos, ego.sin)[1]
    settling = max(_SETTLING_SECONDS * speed, _SETTLING_METRES)
    remaining = settling / (settling + distance)
    offset = ego.lateral + slope * distance * remaining
    x, y, cursor = point_at(route, ego.cursor, ego.along + distance)
    there = route[cursor]
    cos, sin = there.cos + remaining**2 * (ego.cos - here.cos), there.sin + remaining**2 * (ego.sin - here.sin)
    length = max(norm(cos, sin), 1e-6)
    return Placement(x + offset * there.sin, y - offset * there.cos, cos / length, sin / length)


@kernel
def distance_within(seconds: float, speed: float, acceleration: float) -> float:
    """Return the distance covered at a steady acceleration [m], by somebody who stays at rest once stopped."""
    if acceleration < 0:
        seconds = min(seconds, speed / -acceleration)
    return seconds * (speed + acceleration * seconds / 2)


@kernel
def _carried_on(other: Record, watch: Record, distance: float) -> Placement:
    """Return where another road user is after a distance [m] at its present curvature."""
    if distance == 0:
        return moved_forward(other, 0.0)
    forward, left, cos, sin = distance, 0.0, 1.0, 0.0
    if abs(watch.curvature * distance) > 1e-3:
        turn = clip(watch.curvature * distance, -_MOST_TURN, _MOST_TURN)
        cos, sin, straight = math.cos(turn), math.sin(turn), distance - turn / watch.curvature
        forward, left = sin / watch.curvature + straight * cos, (1 - cos) / watch.curvature + straight * sin
    along_x, along_y = other.vx / watch.speed, other.vy / watch.speed
    x, y = other.x + forward * along_x - left * along_y, other.y + forward * along_y + left * along_x
    return Placement(x, y, other.cos * cos - other.sin * sin, other.sin * cos + other.cos * sin)


@kernel
def is_behind(ego: Record, half_length: float, other: Record) -> bool:
    """Return whether a pose's centre is over 150 degrees off the ego's heading, seen from the ego's rear axle."""
    forward, left = to_frame(ego, other.x - ego.x, other.y - ego.y)
    forward += _REAR_AXLE * half_length
    return forward < _BEHIND * norm(forward, left)


@kernel
def is_on_collision_course(
    route: Records, ego: Record, acceleration: float, other: Record, watch: Record, horizon: float
) -> bool:
    """Return whether the ego, at an acceleration [m/s^2], touches another ACTOR within `horizon` seconds.

    The other keeps the speed, acceleration and curvature in its WATCH. A contact from behind does not count.
    """
    speed, other_speed = norm(ego.vx, ego.vy), float(watch.speed) if watch.speed >= STANDING else 0.0
    other_acceleration = min(watch.acceleration, _MOST_ACCELERATION) if abs(watch.acceleration) > _NOISE else 0.0
    fastest = speed + other_speed + horizon * (max(acceleration, 0.0) + max(other_acceleration, 0.0))
    seconds = 0.0
    while seconds <= horizon + DT / 2:
        mine = place_ahead(route, ego, distance_within(seconds, speed, acceleration))
        theirs = _carried_on(other, watch, distance_within(seconds, other_speed, other_acceleration))
        gap = box_gap(mine, ego.half_length, ego.half_width, theirs, other.half_length, other.half_width)
        if gap <= 0:
            return not is_behind(mine, ego.half_length, theirs)
        seconds += DT * max(math.floor(gap / (DT * (fastest + STANDING))), 1)  # They cannot touch any sooner.
    return False
