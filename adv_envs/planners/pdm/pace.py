"""How fast a proposal drives: IDM with limits on braking and jerk, which a lead or a light can overrule."""

import math
from typing import NamedTuple

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.planners.pdm.course import index_at
from adv_envs.sim.geometry import clip

MARGIN = 0.15  # m around the ego
STANDING = 0.05  # m/s
_STANDING_GAP, _LAST_GAP = 1.5, 0.5  # m to a lead after a gentle stop, and after a hard one
_BRAKING = 2.0  # m/s^2 that IDM plans with
_SLOWING = 2.5  # m/s^2 down to a lower speed on a free road
_GENTLE_BRAKING = 3.8  # m/s^2
_FULL_BRAKING = 9.0  # m/s^2 of which any lead is capable
_THROTTLE_SHARE = 0.6  # of the most jerk, with which the throttle opens
_RESERVE = 0.3  # of the ego's brakes, kept for a lead that it closes in on
_CLOSING, _CROSSING = 1.5, 1.5  # m/s toward a lead, and across the course


class Manner(NamedTuple):
    """How a proposal drives. It brakes harder and more suddenly than this only if its lead or a light demands it."""

    share: float  # Of the speed limit. At 0 it stops.
    max_acceleration: float = 1.8  # m/s^2
    max_braking: float = 3.4  # m/s^2
    max_jerk: float = 2.2  # m/s^3
    headway: float = 1.2  # s, and more in a car with weak brakes
    urgency: float = math.inf  # s to a collision, within which an emergency calls for this manner


@kernel
def next_acceleration(
    proposal: Record, course: Records, users: Records, ego: Record, car: Record, before: float, elapsed: float
) -> tuple[float, bool]:
    """Return a proposal's acceleration [m/s^2], and whether that keeps to its manner.

    Args:
        proposal: A PROPOSAL.
        course: The COURSE_POINTs.
        users: The FORECASTs of the others at this step of the rollout.
        ego: The EGO_STATE at the rollout's start.
        car: The ego at this step, as a FORECAST.
        before: The last acceleration [m/s^2].
        elapsed: The time since then [s].
    """
    speed, hardest = car.speed, min(proposal.max_braking, ego.max_braking)
    gap = ego.stop_line - car.along - ego.half_length + _LAST_GAP
    crowding, needed = _crowding(proposal, ego, speed, gap, 0.0), _needed_braking(ego, speed, gap, 0.0)
    for user in users:
        if user.along > car.along and not user.follows and _blocks(user, ego, car, proposal.offset):
            gap, lead_speed = user.along - user.half_along - car.along - ego.half_length, max(user.speed, 0.0)
            crowding = max(crowding, _crowding(proposal, ego, speed, gap, lead_speed))
            if abs(user.speed_across) < _CROSSING:  # One who crosses may be gone in time, as the rollout will show.
                needed = max(needed, _needed_braking(ego, speed, gap, lead_speed))
    if needed > min(max(hardest, _GENTLE_BRAKING), (1 - _RESERVE) * ego.max_braking):
        return -min(max(needed, hardest), ego.max_braking), False

    wanted = -hardest
    if proposal.share > 0:
        free = proposal.max_acceleration * (1 - (speed / _wanted_speed(proposal, course, ego, car)) ** 10)
        wanted = min(max(free, -_SLOWING), proposal.max_acceleration * (1 - crowding), ego.max_acceleration)
    easing = 0.3 + math.sqrt(proposal.max_jerk * speed)  # The brake comes off in time for a smooth stop.
    wanted = max(wanted, -hardest, -easing)
    before = max(before, -hardest if speed > STANDING else 0.0)
    change = proposal.max_jerk * elapsed
    return clip(wanted, before - change, before + change * (_THROTTLE_SHARE if before >= 0 else 1.0)), True


@kernel
def _wanted_speed(proposal: Record, course: Records, ego: Record, car: Record) -> float:
    here, in_a_second = course[index_at(course, car.along)], course[index_at(course, car.along + car.speed)]
    allowed = min(here.top_speed, in_a_second.top_speed) * max(proposal.share, 1.0)
    return min(proposal.share * (here.limit if here.limit > 0 else ego.default_limit), allowed, ego.top_speed)


@kernel
def _blocks(user: Record, ego: Record, car: Record, wanted_offset: float) -> bool:
    """Return whether a road user ahead is in the ego's way. Far ahead, the ego will be at its wanted offset."""
    settled = clip((user.along - car.along - ego.half_length) / max(12.0, 3 * car.speed), 0.0, 1.0)
    offset = car.offset + settled * (wanted_offset - car.offset)
    return abs(user.offset - offset) < user.half_across + ego.half_width + MARGIN


@kernel
def _crowding(proposal: Record, ego: Record, speed: float, gap: float, lead_speed: float) -> float:
    """Return IDM's term for a lead: the square of the wanted gap over the true one."""
    headway = proposal.headway * max(_FULL_BRAKING / ego.max_braking, 1.0)
    braking_term = speed * (speed - lead_speed) / (2 * math.sqrt(proposal.max_acceleration * _BRAKING))
    return ((_STANDING_GAP + max(0.0, headway * speed + braking_term)) / max(gap, 0.01)) ** 2


@kernel
def _needed_braking(ego: Record, speed: float, gap: float, lead_speed: float) -> float:
    """Return the steady braking that just avoids a lead [m/s^2].

    A view does not show that a lead brakes. So the ego never closes in so far that it could not stop if the lead did.
    """
    room, closing = max(gap - _LAST_GAP, 0.05), max(speed - lead_speed, 0.0)
    at_worst = speed**2 / (2 * room + lead_speed**2 / _FULL_BRAKING)
    if closing > _CLOSING and at_worst > (1 - _RESERVE) * ego.max_braking:
        return max(at_worst, closing**2 / (2 * room))
    return closing**2 / (2 * room)
