"""A proposal is one manner of driving on one offset. This module rolls a proposal out, and notes how it goes."""

import math

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.analysis.time_to_contact import time_to_contact
from adv_envs.planners.pdm.course import along_of, heading_at, index_at
from adv_envs.planners.pdm.forecasts import N_STEPS, STEP, Forecasts
from adv_envs.planners.pdm.pace import MARGIN, STANDING, Manner, next_acceleration
from adv_envs.sim.geometry import norm, to_frame
from adv_envs.sim.state import DT

_MOST_SIDEWAYS = 4.89  # m/s^2 that are comfortable
_DOUBT, _MOST_DOUBT = 0.1, 0.35  # m of further margin to a road user for each m/s of its speed, and the most
_LEAST_ROOM = 0.4  # m beside the route that count as road, whatever the map says
_CLOSE_CALL, _CLOSE_CALL_HORIZON = 0.95, 2.5  # s to collision, and the seconds of a rollout in which that counts
_SETTLING_TIME, _SETTLING_DISTANCE = 0.8, 3.5  # s, m over which the steering takes out an error
_STEERING_LAG = 0.15  # s

# The ego now, and its car.
EGO_STATE = np.dtype(
    [
        ("along", "f8"),  # Of its centre.
        ("offset", "f8"),  # To the left of the course.
        ("skew", "f8"),  # Its heading less that of a car on the course.
        ("speed", "f8"),
        ("acceleration", "f8"),
        ("stop_line", "f8"),  # The `along` of the light at which it must stop, or infinity.
        ("default_limit", "f8"),  # The speed limit on a course that has none.
        ("rear_axle", "f8"),  # m behind the centre
        *((name, "f8") for name in ("half_length", "half_width", "max_acceleration", "max_braking", "top_speed")),
    ]
)

PROPOSAL = np.dtype(
    [
        *((name, "f8") for name in Manner._fields),
        ("offset", "f8"),  # m to the left of the course.
        # The rest is what its rollout shows.
        ("acceleration", "f8"),  # Its first command.
        ("curvature", "f8"),
        ("progress", "f8"),  # m
        # The seconds until three kinds of contact, or infinity.
        ("strikes", "f8"),  # The moving ego touches somebody who is not behind it.
        ("is_struck", "f8"),  # Somebody else runs into it.
        ("is_caught_up", "f8"),  # Its follower does, unless that brakes.
        ("leaves_road", "?"),
        ("has_close_call", "?"),
        ("is_comfortable", "?"),
    ],
    align=True,
)


@kernel
def simulate(proposal: Record, course: Records, forecasts: Forecasts, ego: Record, car: Record) -> None:
    """Drive a PROPOSAL for 4 s, and write its results. `car` is a spare FORECAST for the ego's poses."""
    along, speed, acceleration, skew = ego.along, ego.speed, ego.acceleration, ego.skew
    axle_offset = ego.offset - ego.rear_axle * skew
    proposal.strikes = proposal.is_struck = proposal.is_caught_up = math.inf
    proposal.leaves_road, proposal.has_close_call, proposal.is_comfortable = False, False, True
    for step in range(N_STEPS):
        users = forecasts.users[step, : forecasts.counts[step]]
        _place(car, course, along, axle_offset + ego.rear_axle * skew, skew, speed)
        _look_for_contact(proposal, users, ego, car, step * STEP)
        if step > 0:
            proposal.leaves_road |= _is_off_road(course[index_at(course, along)], ego, car.offset, skew)

        elapsed = STEP if step > 0 else DT
        acceleration, is_gentle = next_acceleration(proposal, course, users, ego, car, acceleration, elapsed)
        # The rear axle settles on the offset without overshooting.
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
    for user in users:
        margin = MARGIN + min(_DOUBT * norm(user.vx, user.vy), _MOST_DOUBT)
        length, width = ego.half_length + margin, ego.half_width + margin
        until = time_to_contact(car, length, width, user, user.half_length, user.half_width)
        if until >= _CLOSE_CALL:
            continue
        contact = time + until if until < STEP else math.inf
        if user.follows:
            proposal.is_caught_up = min(proposal.is_caught_up, contact)
        elif car.speed > STANDING and to_frame(car, user.x - car.x, user.y - car.y)[0] > -ego.half_length:
            proposal.strikes = min(proposal.strikes, contact)
            proposal.has_close_call |= time < _CLOSE_CALL_HORIZON
        else:
            proposal.is_struck = min(proposal.is_struck, contact)


@kernel
def _is_off_road(point: Record, ego: Record, offset: float, skew: float) -> bool:
    reach = ego.half_length * abs(skew) + MARGIN
    left, right = offset > _LEAST_ROOM, offset < -_LEAST_ROOM
    return (left and offset + reach > point.room_left) or (right and reach - offset > point.room_right)


@kernel
def _curvature_ahead(course: Records, along: float, speed: float) -> float:
    """Return the course's curvature where the steering will take effect. A faster car averages over more of it."""
    middle, half = along + _STEERING_LAG * speed, max(0.5, 0.2 * speed)
    return (heading_at(course, middle + half) - heading_at(course, middle - half)) / (2 * half)
