"""Synthetic scenes that suit one kind of task. The log is ordinary driving, with no attack in it."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from adv_envs.scenes.polylines import resample
from adv_envs.scenes.procedural.layouts import empty_roads, roundabout, winding_line
from adv_envs.scenes.procedural.roads import Roads, shifted
from adv_envs.scenes.procedural.traffic import Traffic, choose_path, speed_limits

Situation = tuple[Roads, dict[str, Any] | None]  # The tracks are None if the vehicles did not fit in.
_EGO_START = 110  # m along the road
_ARRIVALS, _RECORDING_STEPS, _STEPS_AFTER = 24, 500, 100
_RECORDED_RADIUS = 50.0  # m


def on_carriageway(rng: Generator, beside: bool = False, blocked: bool = False) -> Situation:
    """Put a car ahead of the ego, or in the next lane. If `blocked`, a crawling vehicle is further ahead."""
    roads = empty_roads(rng, 9.0, 19.0)
    lanes = roads.add_carriageway(winding_line(rng, 0.006), int(rng.integers(2, 5)))
    ego_lane = int(rng.integers(len(lanes)))
    other = int(rng.choice([lane for lane in (ego_lane - 1, ego_lane + 1) if lane in lanes])) if beside else ego_lane
    ego_speed = roads.speed_limit * rng.uniform(0.85, 1.05)
    ahead = rng.uniform(-8.0, 28.0) if beside else min(7.0 + ego_speed * rng.uniform(1.0, 2.0), 48.0)
    # Each vehicle is a lane, metres ahead of the ego and a speed. The front one is first, since the others follow it.
    vehicles = [(other, ahead, ego_speed * rng.uniform(0.85, 1.1)), (ego_lane, 0.0, ego_speed)]
    if blocked:
        # The blocker nearly stands, as in UN Regulation 157. IDM stays over 3 s from a faster one in any case.
        vehicles.insert(0, (ego_lane, min(ahead + ego_speed * rng.uniform(3.0, 4.5), 95.0), rng.uniform(0.1, 1.0)))
    wanted = len(vehicles) + int(rng.integers(0, 5))
    traffic = Traffic(wanted)
    for lane, metres, speed in vehicles:
        path = resample(shifted(roads.lanes[lane], rng.uniform(-0.2, 0.2)), 1.0)
        if not traffic.add(path, speed_limits(path, speed), _EGO_START + round(metres), speed, rng.uniform(4.2, 5.2)):
            return roads, None
    traffic.fill(roads, rng, wanted)
    ego = len(vehicles) - 1
    return roads, {"ego": ego, "objects_of_interest": (ego, ego - 1), **traffic.scene_fields(rng)}


def busy_roundabout(rng: Generator) -> Situation:
    """Make slow traffic that comes and goes, as a drone would see it. The scene starts when the ego appears."""
    roads = roundabout(rng)
    roads.speed_limit = rng.uniform(6.0, 9.0)
    traffic = Traffic(_ARRIVALS, _RECORDING_STEPS)
    for step in rng.integers(_RECORDING_STEPS - 50, size=_ARRIVALS).tolist():
        path = choose_path(roads, rng)
        path = path[np.hypot(*path.T) < _RECORDED_RADIUS]
        speeds = speed_limits(path, roads.speed_limit * rng.uniform(0.75, 1.05))
        traffic.add(path, speeds, 0, speeds[0] * rng.uniform(0.6, 1.0), rng.uniform(4.2, 5.2), step)
    valid = traffic.valid
    suitable = np.flatnonzero(~valid[:, :60].any(axis=1) & ~valid[:, -_STEPS_AFTER:].any(axis=1))
    if not len(suitable):
        return roads, None
    ego = int(rng.choice(suitable))
    first, last = np.flatnonzero(valid[ego])[[0, -1]]
    fields = traffic.scene_fields(rng)
    cut = {name: values[:, first : last + 1 + _STEPS_AFTER] for name, values in fields.items() if name != "sizes"}
    return roads, fields | cut | {"ego": ego}


SITUATIONS: dict[str, Callable[[Generator], Situation]] = {
    "deceleration": on_carriageway,
    "cut_in": functools.partial(on_carriageway, beside=True),
    "cut_out": functools.partial(on_carriageway, blocked=True),
    "roundabout": busy_roundabout,
}
