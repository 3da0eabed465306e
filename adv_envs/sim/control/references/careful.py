"""The careful and competent driver of UN Regulation 157: it notices a danger, reacts late, and brakes hard.

The regulation gives triggers for a cut-in, a cut-out and a braking lead. The trigger for everything else, a collision
course in sight, is this project's extension.
"""

import math

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.sim.control.references.courses import is_on_collision_course
from adv_envs.sim.control.references.watching import EVERYBODY, SAME_WAY, STANDING, is_in_sight, is_watched, look_around
from adv_envs.sim.geometry import clip
from adv_envs.sim.state import DT, EGO, is_vehicle

REACTION_TIME = 0.75  # s from the trigger until the brakes begin to act
JERK = 12.65  # m/s^3
BRAKING = 0.774 * 9.81  # m/s^2
_HORIZON = 3.0  # s within which a contact is a danger
_NOTICING_STEPS, _REGULATION_NOTICING_STEPS = 3, 4  # from the beginning of a danger to the trigger
_CUT_IN_DRIFT, _CUT_IN_HORIZON = 0.375, 2.4  # m, s; the trigger then comes 2 s before the contact
_HARD_BRAKING = 5.0  # m/s^2, of a lead
_SLACK = 0.6  # s for noticing and for the brakes to build up
_READY_STEPS = 8  # after the trigger, when the reaction time is over
_CALM_STEPS = 10  # without danger, which end an alarm
_CREEPING = 1.0  # m/s
_OUT_OF_THE_WAY = 1.5  # m beside the ego's path, plus a second of its drift, for somebody who stands


@kernel
def careful_acceleration(route: Records, actors: Records, driver: Record, watches: Records, focus: int) -> float:
    """Look around, and return the most that the careful driver would accelerate now [m/s^2]; infinity if it is calm.

    Call it once in each step.

    Args:
        route: The ROUTE_POINTs of the ego's route.
        actors: The ACTORs, of which the first is the ego, located on its route. Each keeps its slot.
        driver: A DRIVER.
        watches: A WATCH for each slot.
        focus: The slot of the only road user to react to, or `EVERYBODY`.
    """
    look_around(route, actors, driver, watches)
    most = math.inf
    first, end = (EGO + 1, len(actors)) if focus == EVERYBODY else (focus, min(focus + 1, len(actors)))
    for slot in range(first, end):
        if is_watched(driver, watches[slot]):
            _update_alarm(route, actors, driver, watches[slot], slot)
            most = min(most, _allowed_acceleration(driver, watches[slot]))
    return most


@kernel
def braking_after(seconds: float) -> float:
    """Return the careful driver's braking [m/s^2] some seconds after its trigger."""
    return clip(JERK * (seconds - REACTION_TIME), 0.0, BRAKING)


@kernel
def _update_alarm(route: Records, actors: Records, driver: Record, watch: Record, slot: int) -> None:
    other = actors[slot]
    drives_along = is_vehicle(other) and watch.alignment > SAME_WAY and watch.speed >= STANDING
    is_danger = is_urgent = slot == driver.lead and watch.acceleration < -_HARD_BRAKING
    if not (is_danger or _is_harmless(route, actors[EGO], watch, drives_along)):
        is_danger, is_urgent = _judge_course(route, actors[EGO], driver, other, watch, drives_along)
    is_danger = is_danger and is_in_sight(actors, slot)

    watch.calm_steps = 0 if is_danger else watch.calm_steps + 1
    if not is_danger and (watch.alarm_steps == 0 or watch.calm_steps >= _CALM_STEPS):
        watch.danger_steps, watch.alarm_steps, watch.is_urgent = 0, 0, False
        return
    watch.danger_steps += 1
    watch.is_urgent |= is_danger and is_urgent
    noticing = _REGULATION_NOTICING_STEPS if drives_along else _NOTICING_STEPS
    if watch.danger_steps > noticing or watch.alarm_steps:
        # While the ego's own braking is enough, the driver only gets ready.
        watch.alarm_steps += watch.is_urgent or watch.alarm_steps < _READY_STEPS


@kernel
def _judge_course(
    route: Records, ego: Record, driver: Record, other: Record, watch: Record, drives_along: bool
) -> tuple[bool, bool]:
    """Return whether the ego would touch a road user if it let go of any brake, and whether it would as it drives."""
    if drives_along and _cuts_in(driver, watch):
        return True, True
    horizon = _CUT_IN_HORIZON if drives_along else _HORIZON
    if watch.side_gap < 0 < watch.ahead and (drives_along or watch.speed < STANDING):
        horizon = max(_HORIZON, REACTION_TIME + _SLACK + driver.speed / BRAKING)  # At speed, 3 s are too few to stop.
    if is_on_collision_course(route, ego, np.float64(driver.acceleration), other, watch, horizon):
        return True, True
    return driver.acceleration < 0 and is_on_collision_course(route, ego, 0.0, other, watch, horizon), False


@kernel
def _cuts_in(driver: Record, watch: Record) -> bool:
    """Return whether a slower vehicle is in the ego's path by the time that the ego, close behind, catches up."""
    closing_speed = driver.speed - watch.forward_speed
    if not 0 < watch.gap < _CUT_IN_HORIZON * closing_speed:
        return False
    return bool(watch.side_gap < max(watch.sideways_speed, 0.0) * watch.gap / closing_speed)


@kernel
def _is_harmless(route: Records, ego: Record, watch: Record, drives_along: bool) -> bool:
    """Return whether a road user is no danger, whatever its course."""
    if drives_along:
        keeps_its_lane = watch.side_gap > max(watch.widest_side_gap - _CUT_IN_DRIFT, 0.0)
        return watch.ahead < 0 or keeps_its_lane
    drift = abs(ego.vy * route[ego.cursor].cos - ego.vx * route[ego.cursor].sin)
    return watch.side_gap == math.inf or (watch.speed < STANDING and watch.side_gap > _OUT_OF_THE_WAY + drift)


@kernel
def _allowed_acceleration(driver: Record, watch: Record) -> float:
    if not watch.is_urgent:
        return math.inf
    # A danger that comes from its own driving off needs no noticing.
    is_own_doing = min(driver.speed, watch.speed) < STANDING
    if is_own_doing and driver.speed < _CREEPING:
        return -BRAKING
    if watch.alarm_steps:
        return -braking_after((watch.alarm_steps - 0.5) * DT)
    return 0.0 if is_own_doing else math.inf
