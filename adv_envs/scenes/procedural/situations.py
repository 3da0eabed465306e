"""Synthetic scenes that set the stage for one kind of task. Nobody performs it: the log is ordinary driving."""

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
_FILMED_RADIUS = 50.0  # m


def on_carriageway(rng: Generator, beside: bool = False, blocked: bool = False) -> Situation:
    """The ego behind a car, or with one in the next lane. If `blocked`, a crawling vehicle is further ahead."""
    roads = empty_roads(rng, 9.0, 19.0)
    lanes = roads.add_carriageway(winding_line(rng, 0.006), int(rng.integers(2, 5)))
    own = int(rng.integers(len(lanes)))
    other = int(rng.choice([lane for lane in (own - 1, own + 1) if lane in lanes])) if beside else own
    pace = roads.speed_limit * rng.uniform(0.85, 1.05)
    ahead = rng.uniform(-8.0, 28.0) if beside else min(7.0 + pace * rng.uniform(1.0, 2.0), 48.0)
    # Lane, metres ahead of the ego and speed; from the front to the back, since each follows those before it.
    cast = [(other, ahead, pace * rng.uniform(0.85, 1.1)), (own, 0.0, pace)]
    if (
        blocked
    ):  # It all but stands, as in UN Regulation 157. IDM keeps over 3 s to a faster one, whatever the lead does.
        cast.insert(0, (own, min(ahead + pace * rng.uniform(3.0, 4.5), 95.0), rng.uniform(0.1, 1.0)))
    wanted = len(cast) + int(rng.integers(0, 5))
    traffic = Traffic(wanted)
    for lane, metres, speed in cast:
        path = resample(shifted(roads.lanes[lane], rng.uniform(-0.2, 0.2)), 1.0)
        if not traffic.add(path, speed_limits(path, speed), _EGO_START + round(metres), speed, rng.uniform(4.2, 5.2)):
            return roads, None
    traffic.fill(roads, rng, wanted)
    ego = len(cast) - 1
    return roads, {"ego": ego, "objects_of_interest": (ego, ego - 1), **traffic.scene_fields(rng)}


def busy_roundabout(rng: Generator) -> Situation:
    """Slow traffic that comes and goes, as a drone would see it. The scene starts when the ego appears."""
    roads = roundabout(rng)
    roads.speed_limit = rng.uniform(6.0, 9.0)
    traffic = Traffic(_ARRIVALS, _RECORDING_STEPS)
    for step in rng.integers(_RECORDING_STEPS - 50, size=_ARRIVALS).tolist():
        path = choose_path(roads, rng)
        path = path[np.hypot(*path.T) < _FILMED_RADIUS]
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


# New kinds go last: a kind's place seeds its scenes.
SITUATIONS: dict[str, Callable[[Generator], Situation]] = {
    "deceleration": on_carriageway,
    "cut_in": functools.partial(on_carriageway, beside=True),
    "cut_out": functools.partial(on_carriageway, blocked=True),
    "roundabout": busy_roundabout,
}
