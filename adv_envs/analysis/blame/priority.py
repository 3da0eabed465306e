"""What the stop and yield signs say about the two road users of a crash."""

import math

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.scenes.kinds import TrackKind
from adv_envs.sim.control.references.watching import STANDING
from adv_envs.sim.geometry import norm, to_frame
from adv_envs.sim.map.routes import project
from adv_envs.sim.map.signs import LATE_START, NO_SIGN, metres_past, on_same_road, sign_on_route

_APPROACH = 10.0  # m before a line, from which the ego's centre is at that sign
_BEFORE_LINE, _AFTER_LINE = 12.0, 5.0  # m, between which a road user's centre may make its stop
_ROLLING = 4.0  # m/s; recorded drivers roll through stops at up to about this speed, so anything slower counts as one
_DRIVING_OFF = 3.0  # m/s^2 with which somebody who is first seen near the line may have come from a stop
_IN_THE_WAY = 0.5  # m beside an ego on its route


@kernel
def read_signs(signs: Records, route: Records, ego: Record, trail: Records, others: Records, facts: Record) -> None:
    """Write `ego_had_sign` and `other_ignored_sign` into FACTS that have `was_in_path`.

    Args:
        signs: The scene's SIGNs.
        route: The ego's route.
        ego: Its ACTOR at the contact.
        trail: Its POSE at each step up to the contact.
        others: The other's ACTOR at each of those steps.
        facts: The FACTS of the crash.
    """
    other, first = others[-1], len(others) - 1
    if len(signs) == 0 or other.kind == TrackKind.PEDESTRIAN:
        return
    while first > 0 and others[first - 1].valid:
        first -= 1
    own_sign = sign_on_route(signs, route, ego.along, _APPROACH)
    other_sign, other_entry, other_ran = _passage(signs, others, first, other.half_length)
    signs_decide = not (facts.was_in_path or on_same_road(signs, own_sign, other_sign))
    facts.ego_had_sign = signs_decide and own_sign != NO_SIGN
    if other_sign == NO_SIGN:
        return
    passed, own_entry, ego_ran = _passage(signs, trail, 0, ego.half_length)
    ego_had_priority = own_sign == NO_SIGN or (passed == own_sign and own_entry < other_entry and not ego_ran)
    facts.other_ignored_sign = other_ran or (signs_decide and ego_had_priority and _is_in_the_way(route, ego, other))


@kernel
def _passage(signs: Records, poses: Records, first: int, half_length: float) -> tuple[int, int, bool]:
    """Return the SIGN whose junction a road user is in, the step at which it entered, and whether it ran a stop.

    It enters when its front passes the line or, if it waits beyond the line, when it drives off from there.
    """
    travelled, drove_off = 0.0, -1
    for step in range(len(poses) - 1, first - 1, -1):
        pose, before = poses[step], poses[max(step - 1, first)]
        if norm(before.vx, before.vy) < STANDING <= norm(pose.vx, pose.vy):
            drove_off = max(drove_off, step)
        for index in range(len(signs)):
            sign = signs[index]
            past = metres_past(sign, pose)
            was_before = step == first or to_frame(sign, before.x - sign.x, before.y - sign.y)[0] < -half_length
            if was_before and -half_length <= past < LATE_START and past + travelled < sign.reach:
                ran = sign.is_stop and _least_speed(sign, poses[first:], step - first) > _ROLLING
                return index, max(step, drove_off), ran
        travelled += norm(pose.x - before.x, pose.y - before.y)
    return NO_SIGN, -1, False


@kernel
def _least_speed(sign: Record, poses: Records, step: int) -> float:
    """Return the least speed that a road user had near a SIGN's line [m/s], given the step at which it passed."""
    while step > 0 and to_frame(sign, poses[step].x - sign.x, poses[step].y - sign.y)[0] > -_BEFORE_LINE:
        step -= 1
    unseen = max(_BEFORE_LINE + to_frame(sign, poses[step].x - sign.x, poses[step].y - sign.y)[0], 0.0)
    least = math.sqrt(max(norm(poses[step].vx, poses[step].vy) ** 2 - 2 * _DRIVING_OFF * unseen, 0.0))
    for pose in poses[step:]:
        if to_frame(sign, pose.x - sign.x, pose.y - sign.y)[0] > _AFTER_LINE:
            break
        least = min(least, norm(pose.vx, pose.vy))
    return least


@kernel
def _is_in_the_way(route: Records, ego: Record, other: Record) -> bool:
    """Return whether an ACTOR would be in the way of an ego that kept to its route."""
    cursor, _, offset = project(route, 0, len(route), other.x, other.y)
    cos, sin = to_frame(route[cursor], other.cos, other.sin)
    return bool(abs(offset) - other.half_length * abs(sin) - other.half_width * abs(cos) < ego.half_width + _IN_THE_WAY)
