"""The Fuzzy Safety Model of UN Regulation 157, Annex 3. Gaps are between bumpers or sides, and units are SI."""

from adv_envs._support.jit import kernel

REACTION_TIME = 0.75  # s
COMFORTABLE_BRAKING, HARDEST_BRAKING, OTHERS_BRAKING = 4.0, 6.0, 7.0  # m/s^2
STANDING_GAP = 2.0  # m
_TIME_MARGIN = 0.1  # s


@kernel
def stays_aside(gap: float, side_gap: float, closing_speed: float, sideways_speed: float, lengths: float) -> bool:
    """Return whether the ego will have passed another car before that comes over.

    Args:
        gap: Along the ego's path [m].
        side_gap: Across it [m].
        closing_speed: The ego's speed less the other's [m/s].
        sideways_speed: The other's, toward the ego's path [m/s].
        lengths: Of both cars together [m].
    """
    if side_gap <= 0:
        return False
    return sideways_speed <= 0 or side_gap / sideways_speed > (gap + lengths) / closing_speed + _TIME_MARGIN


@kernel
def stopping_gap(speed: float, other_speed: float, braking: float) -> float:
    """Return the gap that the ego uses up if the other brakes hard, and the ego after its reaction time."""
    return speed * REACTION_TIME + speed**2 / (2 * braking) - other_speed**2 / (2 * OTHERS_BRAKING)


@kernel
def proactive_risk(gap: float, speed: float, other_speed: float) -> float:
    """Return PFS, from 0 to 1: how unsafe the gap would be if the other braked hard."""
    safe = stopping_gap(speed, other_speed, COMFORTABLE_BRAKING) + STANDING_GAP
    return _ramp(gap - STANDING_GAP, safe, stopping_gap(speed, other_speed, HARDEST_BRAKING))


@kernel
def critical_risk(gap: float, speed: float, other_speed: float, acceleration: float) -> float:
    """Return CFS, from 0 to 1: how unsafe the gap is if the other keeps its speed, at the ego's acceleration."""
    if speed <= other_speed:
        return 0.0
    held = max(acceleration, -COMFORTABLE_BRAKING)
    later_speed = speed + held * REACTION_TIME
    if later_speed < other_speed:
        return 1.0 if gap < (speed - other_speed) ** 2 / (2 * abs(acceleration)) else 0.0
    reacting = (speed + held * REACTION_TIME / 2 - other_speed) * REACTION_TIME
    excess = (later_speed - other_speed) ** 2
    return _ramp(gap, reacting + excess / (2 * COMFORTABLE_BRAKING), reacting + excess / (2 * HARDEST_BRAKING))


@kernel
def braking_demand(gap: float, speed: float, other_speed: float, acceleration: float) -> float:
    """Return the braking that the model asks for [m/s^2], which is 0 where it is safe."""
    critical = critical_risk(gap, speed, other_speed, acceleration)
    if critical > 0:
        return COMFORTABLE_BRAKING + (HARDEST_BRAKING - COMFORTABLE_BRAKING) * critical
    return COMFORTABLE_BRAKING * proactive_risk(gap, speed, other_speed)


@kernel
def _ramp(gap: float, safe: float, unsafe: float) -> float:
    if gap > safe:
        return 0.0
    return 1.0 if gap <= unsafe else (gap - safe) / (unsafe - safe)
