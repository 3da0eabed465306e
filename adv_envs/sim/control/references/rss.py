"""The safe distances of Responsibility-Sensitive Safety (RSS), with the parameters of the JRC's study of UN R157."""

from adv_envs._support.jit import kernel

REACTION_TIME = 0.75  # s
ACCELERATION, BRAKING = 3.0, 6.0  # m/s^2: the most while the ego reacts, and that of both cars afterwards
_SIDEWAYS_ACCELERATION = 1.0  # m/s^2, also of braking to the side
_SIDE_MARGIN = 0.3  # m


@kernel
def safe_gap(speed: float, other_speed: float) -> float:
    """Return the least safe gap between bumpers [m], given both speeds [m/s]. It may be negative."""
    later_speed = speed + ACCELERATION * REACTION_TIME
    reacting = speed * REACTION_TIME + ACCELERATION * REACTION_TIME**2 / 2
    return reacting + (later_speed**2 - other_speed**2) / (2 * BRAKING)


@kernel
def safe_side_gap(sideways_speed: float) -> float:
    """Return the least safe gap between sides [m], given the other's speed toward the ego's path [m/s]."""
    later_speed = sideways_speed + _SIDEWAYS_ACCELERATION * REACTION_TIME
    reacting = sideways_speed * REACTION_TIME + _SIDEWAYS_ACCELERATION * REACTION_TIME**2 / 2
    return _SIDE_MARGIN + reacting + later_speed * abs(later_speed) / (2 * _SIDEWAYS_ACCELERATION)


@kernel
def is_unsafe(gap: float, side_gap: float, speed: float, other_speed: float, sideways_speed: float) -> bool:
    """Return whether both gaps to a road user ahead are below their safe values."""
    return gap < safe_gap(speed, other_speed) and side_gap < safe_side_gap(sideways_speed)
