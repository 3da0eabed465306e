"""The Fuzzy Safety Model and RSS as drivers, which react to the vehicles in sight that drive along ahead."""

import enum
import math

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.sim.control.references import careful, fsm, rss
from adv_envs.sim.control.references.watching import EVERYBODY, SAME_WAY, STANDING, is_in_sight, is_watched, look_around
from adv_envs.sim.geometry import clip
from adv_envs.sim.state import DT, EGO


class SafetyModel(enum.IntEnum):
    """A reference driver."""

    CAREFUL = 0
    FSM = 1
    RSS = 2


@kernel
def model_acceleration(
    model: int, route: Records, actors: Records, driver: Record, watches: Records, focus: int
) -> float:
    """Do as `careful_acceleration` does, for `SafetyModel.FSM` or `SafetyModel.RSS`."""
    look_around(route, actors, driver, watches)
    most = math.inf
    for slot in range(EGO + 1, len(actors)):
        watch = watches[slot]
        if not (focus in (EVERYBODY, slot) and is_watched(driver, watch)):
            continue
        demand = _demand(model, driver, watch, 2.0 * (actors[EGO].half_length + actors[slot].half_length))
        if demand <= 0 or not is_in_sight(actors, slot):
            watch.braking = 0.0
            continue
        watch.danger_steps += 1  # A safe step does not begin the delay again.
        braking_time = clip(watch.danger_steps * DT - careful.REACTION_TIME, 0.0, DT)  # within this step
        watch.braking = min(watch.braking + careful.JERK * braking_time, demand)
        most = min(most, -watch.braking)
    return most


@kernel
def _demand(model: int, driver: Record, watch: Record, lengths: float) -> float:
    """Return the braking that a model asks for [m/s^2], which is 0 where it is safe."""
    gap, side_gap, speed = float(watch.gap), float(watch.side_gap), float(driver.speed)
    other_speed, sideways_speed = max(float(watch.forward_speed), 0.0), float(watch.sideways_speed)
    if watch.ahead < 0 or (watch.alignment < SAME_WAY and watch.speed >= STANDING):
        return 0.0
    if model == SafetyModel.RSS:
        return careful.BRAKING if rss.is_unsafe(gap, side_gap, speed, other_speed, sideways_speed) else 0.0
    if fsm.stays_aside(gap, side_gap, speed - other_speed, sideways_speed, lengths):
        return 0.0
    return fsm.braking_demand(gap, speed, other_speed, float(driver.acceleration))
