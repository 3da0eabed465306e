"""Making briefings, and keeping the latest, since a search starts thousands of episodes on one scene."""

import collections
import math
import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adv_envs._support.arrays import FloatArray
from adv_envs.core.planning.inputs import Briefing
from adv_envs.scenes import Polylines
from adv_envs.sim.bank import SceneBank
from adv_envs.sim.engine import Engine

_ROUTE_SPACING = 1.0  # m, at most
_MOST_KEPT = 256  # for each set of scenes; a real scene's map takes about 0.5 MB


class Setting(NamedTuple):
    """What stays the same throughout an episode.

    Attributes:
        briefing: What the planner is told of it.
        scene_id: The scene's name, for error messages.
        origin: Where the engine's positions are measured from [m], shape (2,).
    """

    briefing: Briefing
    scene_id: str
    origin: FloatArray


_kept: "weakref.WeakKeyDictionary[SceneBank, collections.OrderedDict[Any, Setting]]" = weakref.WeakKeyDictionary()


def setting_of(engine: Engine, world: int) -> Setting:
    """Return the setting of a world's episode."""
    state = engine.worlds.state[world]
    key = (int(state["scene"]), int(state["ego_choice"]), engine.vehicle(world))
    with engine.bank.lock:
        kept = _kept.setdefault(engine.bank, collections.OrderedDict())
        if key not in kept:
            kept[key] = _make_setting(engine, world)
            if len(kept) > _MOST_KEPT:
                kept.popitem(last=False)
        kept.move_to_end(key)
        return kept[key]


def _make_setting(engine: Engine, world: int) -> Setting:
    scene, points = engine.scene(world), engine.route(world)
    # The engine's points are logged positions, whose spacing would give away the recorded driver's speed.
    length = float(points["along"][-1])
    along = np.linspace(0, length, math.ceil(round(length, 3) / _ROUTE_SPACING) + 1)
    route = np.column_stack([np.interp(along, points["along"], points[axis]) for axis in "xy"]) + scene.origin
    limits = points["limit"][np.searchsorted(points["along"], along, side="right") - 1]
    briefing = Briefing(
        route=_frozen(route),
        route_along=_frozen(along),
        route_speed_limits=_frozen(limits.astype(float)),
        vehicle=engine.vehicle(world),
        lanes=_frozen_lines(scene.lanes),
        speed_limits=_frozen(scene.speed_limits.astype(float)),
        lane_successors=_frozen(scene.lane_successors),
        lane_neighbors=_frozen(scene.lane_neighbors),
        stop_lanes=_frozen(scene.lanes.indices_of(scene.stop_lanes)),
        yield_lanes=_frozen(scene.lanes.indices_of(scene.yield_lanes)),
        road_edges=_frozen_lines(scene.road_edges),
        road_lines=_frozen_lines(scene.road_lines),
        areas=_frozen_lines(scene.areas),
    )
    return Setting(briefing, scene.id, scene.origin.copy())


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Return a copy that cannot be made writable."""
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def _frozen_lines(lines: Polylines) -> Polylines:
    return Polylines(_frozen(lines.points), _frozen(lines.starts), _frozen(lines.kinds), lines.ids)
