"""Why an ego left the road."""

import math

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs.analysis.blame.terms import Cause
from adv_envs.sim.engine import Engine
from adv_envs.sim.state import DT, EGO

_RECENT_STEPS = 20
_BEND, _SHORTEST_STRETCH, _AHEAD = math.radians(15), 10.0, 3.0  # rad in the last stretch; m; m
_CHORD = 5.0  # m of the route over which a curvature is measured
_TOO_FAST = 4.0  # m/s^2 sideways that the bend needs at the ego's speed
_SWERVE, _SWERVE_STEPS = 3.0, 5  # m/s^2 sideways, on average over that many steps


def departure_cause(engine: Engine, world: int) -> Cause:
    """Return what the policy did in a world whose episode has just ended off the road."""
    ego, step = engine.worlds.actors[world, EGO], int(engine.worlds.state["step"][world])
    recent = engine.worlds.trails[world, max(step - _RECENT_STEPS, 0) : step + 1]
    speeds = np.hypot(recent["vx"], recent["vy"])
    turn, curvature = _last_bend(engine.route(world), ego, max(DT * float(speeds.sum()), _SHORTEST_STRETCH))
    if abs(turn) > _BEND:
        if turn * ego["lateral"] < 0:  # A positive turn is to the left, and a positive offset is to the right.
            return Cause.CUT_CORNER
        return Cause.TOO_FAST_FOR_BEND if curvature * speeds.max() ** 2 > _TOO_FAST else Cause.MISSED_BEND
    sideways = np.diff(np.unwrap(np.arctan2(recent["sin"], recent["cos"]))) / DT * speeds[1:]
    means = np.convolve(np.append(sideways, 0.0), np.full(_SWERVE_STEPS, 1 / _SWERVE_STEPS))
    return Cause.SWERVED_OFF if np.abs(means).max() > _SWERVE else Cause.DRIFTED_OFF


def _last_bend(route: Records, ego: Record, length: float) -> tuple[float, float]:
    """Return the route's turn over the last `length` metres [rad], and its sharpest curvature there [1/m]."""
    places = np.arange(ego["along"] + _AHEAD, ego["along"] - length - _CHORD, -_CHORD)[::-1]
    headings = np.interp(places, route["along"], np.unwrap(route["heading"]))
    return float(headings[-1] - headings[0]), float(np.abs(np.diff(headings)).max() / _CHORD)
