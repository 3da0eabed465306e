"""Where the other road users will be, on and beside the course, if they keep their velocities."""

import math
from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.planners.pdm.course import SPACING, along_of, index_at
from adv_envs.sim.geometry import norm, to_frame

STEP, N_STEPS = 0.2, 20  # A forecast has a step of 0.2 s, and lasts 4 s.
_STANDING = 0.3  # m/s; a slower object's velocity is noise
_NEAR = 3.0  # m beside the ego's box on the course, within which an object matters
_STRIDE = 8  # points of the course that the search for the nearest one skips
_BEHIND = 25.0  # m of the course that are searched behind the ego

# One road user at one step. It has the fields of a pose, and its place on the course.
FORECAST = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "z", "cos", "sin", "vx", "vy", "half_length", "half_width")),
        ("along", "f8"),  # Of its centre.
        ("offset", "f8"),  # To the left.
        ("half_along", "f8"),  # Its extent along the course, and across it.
        ("half_across", "f8"),
        ("speed", "f8"),  # Along the course, and across it.
        ("speed_across", "f8"),
        ("follows", "?"),  # Whether it is behind the ego in its lane at present. To keep a gap is then its own job.
    ],
    align=True,
)


class Forecasts(NamedTuple):
    """The road users near the course. At step k they are `users[k, :counts[k]]`."""

    users: Records  # FORECAST, (N_STEPS, n_objects)
    counts: IntArray  # (N_STEPS,)


@kernel
def add_forecast(forecasts: Forecasts, course: Records, ego: Record, user: Record, reach: float) -> None:
    """Add a road user, given as a FORECAST with its present pose and size, at each step at which it is near.

    `reach` is how much of the course before the ego matters [m].
    """
    speed = norm(user.vx, user.vy)
    if speed < _STANDING:
        user.vx = user.vy = speed = 0.0
    first, last = index_at(course, ego.along - _BEHIND), index_at(course, ego.along + reach)
    near = ego.half_width + _NEAR + norm(user.half_length, user.half_width)
    distance = _place(course, first, last, user)
    if distance > near + speed * STEP * N_STEPS:
        return
    in_lane = abs(user.offset - ego.offset) < ego.half_width + user.half_across
    user.follows = in_lane and user.along < ego.along - ego.half_length
    for step in range(N_STEPS):
        if distance < near + speed * STEP:
            forecasts.users[step, forecasts.counts[step]] = user
            forecasts.counts[step] += 1
        if speed > 0:
            user.x, user.y = user.x + STEP * user.vx, user.y + STEP * user.vy
            distance = _place(course, first, last, user)


@kernel
def _place(course: Records, first: int, last: int, user: Record) -> float:
    """Write a road user's place on a stretch of the course, and return its distance from that stretch [m]."""
    least, nearest = math.inf, first
    for index in range(first, last + 1, _STRIDE):
        squared = (user.x - course[index].x) ** 2 + (user.y - course[index].y) ** 2
        if squared < least:
            least, nearest = squared, index
    ahead = to_frame(course[nearest], user.x - course[nearest].x, user.y - course[nearest].y)[0]
    nearest = min(max(nearest + round(ahead / SPACING), first), last)
    point = course[nearest]
    ahead, user.offset = to_frame(point, user.x - point.x, user.y - point.y)
    cos, sin = to_frame(point, user.cos, user.sin)
    user.along = along_of(nearest) + ahead
    user.speed, user.speed_across = to_frame(point, user.vx, user.vy)
    user.half_along = user.half_length * abs(cos) + user.half_width * abs(sin)
    user.half_across = user.half_length * abs(sin) + user.half_width * abs(cos)
    return norm(ahead, user.offset)
