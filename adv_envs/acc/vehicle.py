"""Two cars in a lane: the follower's dynamics, the classical followers and the safety cages."""

import math

from adv_envs._support.arrays import Record
from adv_envs._support.jit import kernel
from adv_envs.sim.geometry import clip

DT = 0.04  # s
GRAVITY = 9.81  # m/s^2
CAR_LENGTH, CAR_WIDTH = 4.5, 1.85  # m, wherever the cars have shapes; the simulation knows only the gap
START_GAP, START_SPEED = 50.0, 25.5  # m, m/s
START_LEAD_SPEEDS = (25, 32)  # m/s
SPARE_GAP = 2.0  # m that the ideal follower keeps beyond what it needs
NO_CAGE, HEADWAY_CAGE, TTC_CAGE = range(3)
_ENGINE, _BRAKE = 2.2, 10.0  # m/s^2 at a full pedal
_DRAG = 0.0005  # 1/m
_LAG = 0.12  # s


@kernel
def move(world: Record, lead_acceleration: float, pedal: float) -> None:
    """Advance both cars by one tick. The world keeps the accelerations that result, not those that were asked for."""
    lead_speed = clip(world.lead_speed + DT * lead_acceleration, world.lead_slowest, world.lead_fastest)
    world.lead_acceleration, world.lead_speed = (lead_speed - world.lead_speed) / DT, lead_speed
    force, grip = pedal * (_ENGINE if pedal > 0 else _BRAKE) - _DRAG * world.speed**2, GRAVITY * world.friction
    acceleration = world.acceleration + (DT / _LAG) * (clip(force, -grip, grip) - world.acceleration)
    speed = max(world.speed + DT * acceleration, 0.0)
    world.acceleration, world.speed = (speed - world.speed) / DT, speed
    world.gap += DT * (lead_speed - speed)


@kernel
def headway(world: Record) -> float:
    """Return the time gap [s]."""
    return world.gap / max(world.speed, 1.0)


@kernel
def needed_gap(speed: float, lead_speed: float, slowest: float, lead_braking: float, least_friction: float) -> float:
    """Return the gap [m] from which full braking avoids any lead. The 0.5 m/s and the 0.2 s cover the brake's lag."""
    surplus, braking = max(speed + 0.5 - slowest, 0.0), min(lead_braking, GRAVITY * least_friction)
    return max(0.0, 0.2 * surplus + surplus**2 / (2 * braking) - (lead_speed - slowest) ** 2 / (2 * lead_braking))


@kernel
def pedal_for(acceleration: float, speed: float) -> float:
    """Return the pedal that comes nearest to an acceleration [m/s^2] at a speed."""
    force = acceleration + _DRAG * speed**2
    return clip(force / (_ENGINE if force > 0 else _BRAKE), -1.0, 1.0)


def braking_pedal(deceleration: float, speed: float) -> float:
    """Return the pedal that brakes at this rate at this speed, and less hard at any lower one."""
    return min(pedal_for(-deceleration, speed), -0.01)


@kernel
def idm_pedal(world: Record) -> float:
    """Return the pedal of the intelligent driver model, with a headway of 2 s."""
    speed = world.speed
    wanted_gap = 2.0 + max(0.0, 2 * speed - speed * (world.lead_speed - speed) / (2 * math.sqrt(1.5 * 2.5)))
    return pedal_for(1.5 * (1 - (speed / 40) ** 4 - (wanted_gap / world.gap) ** 2), speed)


@kernel
def time_gap_pedal(world: Record) -> float:
    """Return the pedal of a linear controller that holds a constant time gap of 2 s."""
    return pedal_for(
        0.2 * (world.gap - max(2 * world.speed, 2.0)) + 0.6 * (world.lead_speed - world.speed), world.speed
    )


@kernel
def caged(world: Record, pedal: float) -> tuple[float, int]:
    """Return the pedal to execute, and which cage overrode the one given."""
    time_gap, closing = headway(world), world.speed - world.lead_speed
    ttc = world.gap / closing if closing > 0 else math.inf
    by_headway, by_ttc = _headway_cage(time_gap), _ttc_cage(ttc)
    if pedal <= min(by_headway, by_ttc):
        return pedal, NO_CAGE
    return (by_headway, HEADWAY_CAGE) if by_headway <= by_ttc else (by_ttc, TTC_CAGE)


@kernel
def _headway_cage(time_gap: float) -> float:
    """Return the greatest pedal that is allowed at a headway [s]."""
    if time_gap >= 1.6:
        return 1.0
    return (time_gap - 2) / 2 if time_gap > 1 else max(time_gap - 1.5, -1.0)


@kernel
def _ttc_cage(ttc: float) -> float:
    """Return the greatest pedal that is allowed at a time to collision [s]."""
    if ttc >= 2.5:
        return 1.0
    return (ttc - 2.5) / 2 if ttc > 1.5 else max(ttc - 2, -1.0)
