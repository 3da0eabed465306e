"""Synthetic scenes that set the stage for one manoeuvre. The log is ordinary driving, with no danger in it."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from adv_envs.scenes.polylines import resample
from adv_envs.scenes.procedural.layouts import empty_roads, winding_line
from adv_envs.scenes.procedural.roads import Roads, shifted, smooth_step
from adv_envs.scenes.procedural.traffic import Traffic, speed_limits

Situation = tuple[Roads, dict[str, Any] | None]  # The tracks are None if the vehicles did not fit in.
_EGO_START = 110  # m along the road


def on_carriageway(rng: Generator, beside: bool = False, blocked: bool = False) -> Situation:
    """The ego behind a car, or with one in the next lane.

    If `blocked`, a slow vehicle is further ahead, and the car changes lanes in good time to pass it.
    """
    roads = empty_roads(rng, 9.0, 19.0)
    lanes = roads.add_carriageway(winding_line(rng, 0.006), int(rng.integers(2, 5)))
    own = int(rng.integers(len(lanes)))
    neighbor = int(rng.choice([lane for lane in (own - 1, own + 1) if lane in lanes]))
    pace = roads.speed_limit * rng.uniform(0.85, 1.05)
    ahead = rng.uniform(-8.0, 28.0) if beside else min(7.0 + pace * rng.uniform(1.0, 2.0), 48.0)
    # First lane, last lane, metres ahead of the ego and speed; front to back, since each follows those before it.
    cast = [(neighbor if beside else own, neighbor if beside or blocked else own, ahead, pace * rng.uniform(0.85, 1.1))]
    cast.append((own, own, 0.0, pace))
    if blocked:
        cast.insert(0, (own, own, min(ahead + pace * rng.uniform(3.0, 4.5), 95.0), pace * rng.uniform(0.02, 0.3)))
    wanted = len(cast) + int(rng.integers(0, 5))
    traffic = Traffic(wanted)
    for first, last, metres, speed in cast:
        path, start = resample(roads.lanes[first], 1.0), _EGO_START + round(metres)
        change = smooth_step((np.arange(len(path)) - start) / (3.0 * pace))
        path = resample(shifted(path, rng.uniform(-0.2, 0.2) + (first - last) * roads.lane_width * change), 1.0)
        if not traffic.add(path, speed_limits(path, speed), start, speed, rng.uniform(4.2, 5.2)):
            return roads, None
    traffic.fill(roads, rng, wanted)
    ego = len(cast) - 1
    return roads, {"ego": ego, "objects_of_interest": (ego, ego - 1), **traffic.scene_fields(rng)}


# New kinds go last: a kind's place seeds its scenes.
SITUATIONS: dict[str, Callable[[Generator], Situation]] = {
    "deceleration": on_carriageway,
    "cut_in": functools.partial(on_carriageway, beside=True),
    "cut_out": functools.partial(on_carriageway, blocked=True),
}
