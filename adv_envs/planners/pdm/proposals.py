"""A proposal is IDM at one speed and one offset. This module rolls a proposal out, and notes how it goes."""

import math

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.analysis.time_to_contact import time_to_contact
from adv_envs.planners.pdm.course import along_of, heading_at, index_at
from adv_envs.planners.pdm.forecasts import N_STEPS, STEP, Forecasts
from adv_envs.sim.geometry import clip, norm, to_frame
from adv_envs.sim.state import DT

_ACCELERATION, _BRAKING = 1.5, 3.0  # m/s^2 of IDM
_STANDING_GAP, _HEADWAY = 1.5, 1.2  # m, s
_GENTLE_BRAKING, _GENTLE_JERK = 3.4, 3.0  # m/s^2, m/s^3 that a proposal keeps to, unless its lead or a light forbids
_LAST_GAP = 0.5  # m that harder braking leaves
_MOST_SIDEWAYS = 4.89  # m/s^2 that are comfortable
_MARGIN = 0.15  # m around the ego
_LEAST_ROOM = 0.4  # m beside the route that count as road, whatever the map says
_CLOSE_CALL = 0.95  # s to collision
_STANDING = 0.05  # m/s
_SETTLING_TIME, _SETTLING_DISTANCE = 0.8, 3.5  # s, m over which the steering takes out an error
_STEERING_LAG = 0.15  # s

# The ego now, and its car.
EGO_STATE = np.dtype(
    [
        (name, "f8")
        for name in (
            *("along", "offset"),  # Of its centre. The offset is to the left of the course.
            "skew",  # Its heading less that of a car on the course [rad].
            *("speed", "acceleration"),
            "stop_line",  # The `along` of the light at which it must stop, or infinity.
            "default_limit",  # m/s on a course that has no limit.
            *("half_length", "half_width", "max_acceleration", "max_braking", "top_speed"),
            "rear_axle",  # m behind the centre
        )
    ]
)

PROPOSAL = np.dtype(
    [
        ("share", "f8"),  # Of the speed limit. 0 is the emergency brake.
        ("offset", "f8"),  # m to the left of the course.
        # The rest is what its rollout shows.
        ("acceleration", "f8"),  # Its first command.
        ("curvature", "f8"),
        ("progress", "f8"),  # m
        ("contact", "f8"),  # s until the ego touches somebody, or infinity.
        ("strikes", "?"),  # Whether the ego then moves, and the other is not behind it.
        ("leaves_road", "?"),
        ("has_close_call", "?"),
        ("is_comfortable", "?"),
    ],
    align=True,
)


@kernel
def roll_out(proposal: Record, course: Records, forecasts: Forecasts, ego: Record, car: Record) -> None:
    """Drive a PROPOSAL for 4 s, and write its results. `car` is a spare FORECAST for the ego's poses."""
    along, speed, acceleration, skew = ego.along, ego.speed, ego.acceleration, ego.skew
    axle_offset = ego.offset - ego.rear_axle * skew
    proposal.contact, proposal.is_comfortable = math.inf, True
    proposal.strikes = proposal.leaves_road = proposal.has_close_call = False
    for step in range(N_STEPS):
        users = forecasts.users[step, : forecasts.counts[step]]
        _place(car, course, along, axle_offset + ego.rear_axle * skew, skew, speed)
        if proposal.contact == math.inf:
            _look_for_contact(proposal, users, ego, car, step * STEP)
        if step > 0:
            proposal.leaves_road |= _is_off_road(course[index_at(course, along)], ego, car.offset, skew)

        acceleration, is_gentle = _accelerate(proposal, course, users, ego, car, acceleration, STEP if step else DT)
        settling = max(_SETTLING_DISTANCE, _SETTLING_TIME * speed)
        correction = (proposal.offset - axle_offset) / settling**2 - 2 * skew / settling
        curvature = _curvature_ahead(course, along, speed) + correction
        proposal.is_comfortable &= is_gentle and speed * speed * abs(curvature) <= _MOST_SIDEWAYS
        if step == 0:
            proposal.acceleration = acceleration
            proposal.curvature = curvature / norm(1.0, curvature * ego.rear_axle)  # A command's is the centre's.

        new_speed = max(speed + STEP * acceleration, 0.0)
        distance, speed = STEP * (speed + new_speed) / 2, new_speed
        axle_offset += distance * (skew + distance * correction / 2)
        along, skew = along + distance, skew + distance * correction
    proposal.progress = along - ego.along


@kernel
def _place(car: Record, course: Records, along: float, offset: float, skew: float, speed: float) -> None:
    index = index_at(course, along)
    point, ahead = course[index], along - along_of(index)
    car.x, car.y = point.x + ahead * point.cos - offset * point.sin, point.y + ahead * point.sin + offset * point.cos
    car.cos, car.sin = math.cos(point.heading + skew), math.sin(point.heading + skew)
    car.vx, car.vy = speed * (point.cos - skew * point.sin), speed * (point.sin + skew * point.cos)
    car.along, car.offset, car.speed = along, offset, speed


@kernel
def _look_for_contact(proposal: Record, users: Records, ego: Record, car: Record, time: float) -> None:
    length, width = ego.half_length + _MARGIN, ego.half_width + _MARGIN
    for user in users:
        until = time_to_contact(car, length, width, user, user.half_length, user.half_width)
        if until < _CLOSE_CALL:
            strikes = car.speed > _STANDING and to_frame(car, user.x - car.x, user.y - car.y)[0] > -ego.half_length
            proposal.has_close_call |= strikes
            if until < STEP and time + until < proposal.contact:
                proposal.contact, proposal.strikes = time + until, strikes


@kernel
def _is_off_road(point: Record, ego: Record, offset: float, skew: float) -> bool:
    reach = ego.half_length * abs(skew) + _MARGIN
    left, right = offset > _LEAST_ROOM, offset < -_LEAST_ROOM
    return (left and offset + reach > point.room_left) or (right and reach - offset > point.room_right)


@kernel
def _curvature_ahead(course: Records, along: float, speed: float) -> float:
    """Return the course's curvature where the steering will take effect. A faster car averages over more of it."""
    middle, half = along + _STEERING_LAG * speed, max(0.5, 0.2 * speed)
    return (heading_at(course, middle + half) - heading_at(course, middle - half)) / (2 * half)


@kernel
def _accelerate(
    proposal: Record, course: Records, users: Records, ego: Record, car: Record, before: float, elapsed: float
) -> tuple[float, bool]:
    """Return the acceleration [m/s^2] and whether it is gentle, given that of `elapsed` seconds before."""
    if proposal.share == 0:
        return -ego.max_braking, False
    speed, here = car.speed, course[index_at(course, car.along)]
    wanted_speed = min(proposal.share * (here.limit if here.limit > 0 else ego.default_limit), ego.top_speed)
    wanted_speed = min(wanted_speed, here.top_speed, course[index_at(course, car.along + speed)].top_speed)
    crowding, needed = _follow(speed, ego.stop_line - car.along - ego.half_length + _LAST_GAP, 0.0)
    for user in users:
        if user.along > car.along and _blocks(user, ego, car, proposal.offset):
            gap = user.along - user.half_along - car.along - ego.half_length
            by_user, needed_by_user = _follow(speed, gap, max(user.speed, 0.0))
            crowding, needed = max(crowding, by_user), max(needed, needed_by_user)
    if needed > _GENTLE_BRAKING:
        return -min(needed, ego.max_braking), False
    wanted = _ACCELERATION * (1 - max((speed / wanted_speed) ** 10, crowding))
    wanted = clip(wanted, -min(_GENTLE_BRAKING, ego.max_braking, 0.5 + 2 * speed), ego.max_acceleration)
    before = max(before, -_GENTLE_BRAKING) if speed > _STANDING else 0.0
    return clip(wanted, before - _GENTLE_JERK * elapsed, before + _GENTLE_JERK * elapsed), True


@kernel
def _blocks(user: Record, ego: Record, car: Record, wanted_offset: float) -> bool:
    """Return whether a road user ahead is in the ego's way. Far ahead, the ego will be at its wanted offset."""
    settled = clip((user.along - car.along - ego.half_length) / max(12.0, 3 * car.speed), 0.0, 1.0)
    offset = car.offset + settled * (wanted_offset - car.offset)
    return abs(user.offset - offset) < user.half_across + ego.half_width + _MARGIN


@kernel
def _follow(speed: float, gap: float, lead_speed: float) -> tuple[float, float]:
    """Return IDM's term for a lead, and the steady braking that just avoids it [m/s^2]."""
    closing = speed - lead_speed
    braking_term = speed * closing / (2 * math.sqrt(_ACCELERATION * _BRAKING))
    wanted_gap = _STANDING_GAP + max(0.0, _HEADWAY * speed + braking_term)
    return (wanted_gap / max(gap, 0.01)) ** 2, max(closing, 0.0) ** 2 / (2 * max(gap - _LAST_GAP, 0.05))
