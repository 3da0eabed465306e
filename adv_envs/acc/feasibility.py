"""Could a lead's motion happen? It must keep a real vehicle's limits, and what the road's friction allows."""

import math
from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import FloatArray, Record
from adv_envs._support.jit import kernel
from adv_envs.acc.vehicle import DT, GRAVITY
from adv_envs.adversaries.feasibility import VEHICLE_LIMITS
from adv_envs.sim.geometry import clip

_JOLT = VEHICLE_LIMITS.jerk * DT  # m/s^2 by which the acceleration may change in a tick
_STRIDE = 5  # ticks between the positions that give a derivative; 0.2 s, as for the attackers of `AdvWaymo-v0`
_TOLERANCE = 1.02  # on each limit, so that rounding does not fail a lead that drives at it


class LeadBreach(NamedTuple):
    """The tick by which a lead has passed a limit, and what it did."""

    tick: int
    deed: str


@kernel
def feasible_acceleration(world: Record, wanted: float) -> float:
    """Return the acceleration that a real lead reaches in this tick [m/s^2], given the one that it wants."""
    grip = GRAVITY * world.friction
    most = min(VEHICLE_LIMITS.acceleration, grip, _fading_within(world.lead_fastest - world.lead_speed))
    braking = min(VEHICLE_LIMITS.braking, grip, _fading_within(world.lead_speed - world.lead_slowest))
    return clip(clip(wanted, -braking, most), world.lead_acceleration - _JOLT, world.lead_acceleration + _JOLT)


@kernel
def _fading_within(room: float) -> float:
    """Return the greatest acceleration that can fade to 0 before the speed has changed by `room` [m/s]."""
    n_ticks = math.floor(0.5 + math.sqrt(0.25 + 2 * room / (_JOLT * DT)))  # Each has one jolt less than the one before.
    return room / (n_ticks * DT) + (n_ticks - 1) * _JOLT / 2


def first_lead_breach(lead_speeds: FloatArray, friction: float) -> LeadBreach | None:
    """Return the first limit that a lead passes, or None, given its speed at each tick [m/s]."""
    steady_start = np.pad(lead_speeds.astype(float), (3 * _STRIDE, 0), "edge")

    def rate(values: FloatArray) -> FloatArray:
        return (values[_STRIDE:] - values[:-_STRIDE]) / (_STRIDE * DT)

    accelerations = rate(rate(DT * np.cumsum(steady_start)))
    jerks, accelerations = rate(accelerations), accelerations[_STRIDE:]
    shares_of_limit = {
        "accelerated harder than it could": accelerations / VEHICLE_LIMITS.acceleration,
        "braked harder than it could": -accelerations / VEHICLE_LIMITS.braking,
        "needed more grip than the road has": np.abs(accelerations) / (GRAVITY * friction),
        "changed its acceleration faster than it could": np.abs(jerks) / VEHICLE_LIMITS.jerk,
    }
    ticks, limits = np.nonzero(np.column_stack(list(shares_of_limit.values())) > _TOLERANCE)
    return LeadBreach(int(ticks[0]), list(shares_of_limit)[limits[0]]) if len(ticks) else None
