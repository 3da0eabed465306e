"""Making views. One kernel fills arrays for all running worlds, and each view gets slices of them."""

import math
from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray, Record, Records, grown
from adv_envs._support.jit import kernel
from adv_envs.core.planning.inputs import EgoView, LightsView, ObjectsView, View
from adv_envs.scenes.kinds import LightState
from adv_envs.sim.engine import Engine
from adv_envs.sim.geometry import norm, on_same_level
from adv_envs.sim.map.lights import light_state, stops_of
from adv_envs.sim.map.routes import route_of
from adv_envs.sim.state import DT, EGO, Packed, Worlds

VIEW_RANGE = 150.0  # m


class _EgoRows(NamedTuple):
    positions: FloatArray
    velocities: FloatArray
    scalars: FloatArray  # The other fields of an `EgoView`, in its order.


class _ObjectRows(NamedTuple):
    ends: IntArray  # Where each world's rows end.
    ids: IntArray
    kinds: IntArray
    positions: FloatArray
    headings: FloatArray
    velocities: FloatArray
    sizes: FloatArray


class _LightRows(NamedTuple):
    ends: IntArray
    states: IntArray
    positions: FloatArray
    headings: FloatArray
    along: FloatArray


class _Episodes(NamedTuple):
    """What a `Viewer` knows of each episode."""

    worlds: IntArray
    origins: FloatArray
    ranks: IntArray  # In which place each track was first seen, counting from 1, or 0 until then; (n, n_tracks).
    n_seen: IntArray


class Viewer:
    """Makes the views of some episodes.

    A track's index would tell which road user an adversary added, and how many are yet to appear. So the viewer gives
    out ids of its own.

    Args:
        engine: The engine.
        worlds: The world of each episode, shape (n,).
        origins: The origin of each episode's scene [m], shape (n, 2).
    """

    def __init__(self, engine: Engine, worlds: IntArray, origins: FloatArray) -> None:
        self._engine = engine
        ranks, n_seen = np.zeros((len(worlds), 1), np.int32), np.zeros(len(worlds), np.int32)
        self._episodes = _Episodes(worlds.astype(np.int64), origins, ranks, n_seen)

    def views(self, episodes: IntArray) -> list[View]:
        """Return the present view of some of the episodes, in new arrays."""
        packed, perceived = self._engine.bank.packed, self._engine.perceived
        worlds, count = self._episodes.worlds[episodes], len(episodes)
        ranks = grown(self._episodes.ranks, int(perceived.actors["track"][worlds].max()) + 1, axis=1)
        self._episodes = self._episodes._replace(ranks=ranks)
        n_actors = perceived.state["n_actors"][worlds]
        n_objects, n_lights = n_actors.sum(), packed.index["n_lights"][perceived.state["scene"][worlds]].sum()
        egos = _EgoRows(*_floats(count, 2, 2, 7))
        objects = _ObjectRows(_integers(count), *np.empty((2, n_objects), np.int64), *_floats(n_objects, 2, 0, 2, 2))
        lights = _LightRows(_integers(count), _integers(n_lights), *_floats(n_lights, 2, 0, 0))
        order = _integers(n_actors.max()), np.empty(n_actors.max())
        _fill(packed, perceived, self._episodes, episodes, egos, objects, lights, *order)

        times = (self._engine.worlds.state["step"][worlds] / round(1 / DT)).tolist()
        ego_views = map(EgoView, egos.positions, egos.velocities, *egos.scalars.T.tolist())
        return list(map(View, times, ego_views, map(ObjectsView, *_split(objects)), map(LightsView, *_split(lights))))


def _integers(count: int) -> IntArray:
    return np.empty(count, np.int64)


def _floats(count: int, *widths: int) -> list[FloatArray]:
    """Return an empty array of `count` rows for each width. A width of 0 stands for one axis."""
    return [np.empty((count, width) if width else count) for width in widths]


def _split(rows: _ObjectRows | _LightRows) -> list[list[np.ndarray]]:
    """Return each world's part of each column."""
    ends = rows.ends.tolist()
    parts = list(map(slice, [0, *ends], ends))
    return [[column[part] for part in parts] for column in rows[1:]]


@kernel
def _fill(
    packed: Packed,
    worlds: Worlds,
    known: _Episodes,
    episodes: IntArray,
    egos: _EgoRows,
    objects: _ObjectRows,
    lights: _LightRows,
    slots: IntArray,
    distances: FloatArray,
) -> None:
    n_objects = n_lights = 0
    for i, episode in enumerate(episodes):
        world, origin = worlds.state[known.worlds[episode]], known.origins[episode]
        actors = worlds.actors[known.worlds[episode], : world.n_actors]
        _write_ego(actors[EGO], origin, egos, i)
        for slot in slots[: _list_nearest_first(actors, slots, distances)]:
            track = actors[slot].track
            if known.ranks[episode, track] == 0:
                known.n_seen[episode] += 1
                known.ranks[episode, track] = known.n_seen[episode]
            _write_object(actors[slot], known.ranks[episode, track] - 1, origin, objects, n_objects)
            n_objects += 1
        n_lights = _write_lights(packed, world, actors[EGO], origin, lights, n_lights)
        objects.ends[i], lights.ends[i] = n_objects, n_lights


@kernel
def _squared_distance(ego: Record, thing: Record) -> float:
    """Return the squared distance to an actor or a light, or infinity if it is out of range or on another level."""
    squared = float(thing.x - ego.x) ** 2 + float(thing.y - ego.y) ** 2
    return squared if squared <= VIEW_RANGE**2 and on_same_level(thing.z - ego.z, squared) else math.inf


@kernel
def _list_nearest_first(actors: Records, slots: IntArray, distances: FloatArray) -> int:
    """Write the slots of the actors in view, and return their number. In a world's own order, attackers come first."""
    count = 0
    for slot in range(EGO + 1, len(actors)):
        distance = _squared_distance(actors[EGO], actors[slot]) if actors[slot].valid else math.inf
        if distance < math.inf:
            place = count
            while place > 0 and distances[place - 1] > distance:
                slots[place], distances[place] = slots[place - 1], distances[place - 1]
                place -= 1
            slots[place], distances[place] = slot, distance
            count += 1
    return count


@kernel
def _write_ego(ego: Record, origin: FloatArray, egos: _EgoRows, row: int) -> None:
    egos.positions[row, 0], egos.positions[row, 1] = origin[0] + ego.x, origin[1] + ego.y
    egos.velocities[row, 0], egos.velocities[row, 1] = ego.vx, ego.vy
    scalars = egos.scalars[row]
    scalars[0], scalars[1], scalars[2], scalars[3] = ego.heading, norm(ego.vx, ego.vy), ego.acceleration, ego.yaw_rate
    scalars[4], scalars[5], scalars[6] = ego.along, -ego.lateral, ego.z


@kernel
def _write_object(actor: Record, number: int, origin: FloatArray, objects: _ObjectRows, row: int) -> None:
    objects.ids[row], objects.kinds[row], objects.headings[row] = number, actor.kind, math.atan2(actor.sin, actor.cos)
    objects.positions[row, 0], objects.positions[row, 1] = origin[0] + actor.x, origin[1] + actor.y
    objects.velocities[row, 0], objects.velocities[row, 1] = actor.vx, actor.vy
    objects.sizes[row, 0], objects.sizes[row, 1] = 2 * actor.half_length, 2 * actor.half_width


@kernel
def _write_lights(packed: Packed, world: Record, ego: Record, origin: FloatArray, lights: _LightRows, row: int) -> int:
    """Write the lights of the route and then the others from `row` on, and return the next free row."""
    scene = packed.index[world.scene]
    stops, length = stops_of(packed, scene, ego.row), route_of(packed, scene, ego.row)[-1].along
    for stop in stops:
        if stop.along < length:
            row = _write_light(packed, world, ego, stop.light, stop.along, origin, lights, row)
    for light in range(scene.n_lights):
        if not _governs_route(stops, length, light):
            row = _write_light(packed, world, ego, light, math.inf, origin, lights, row)
    return row


@kernel
def _governs_route(stops: Records, route_length: float, light: int) -> bool:
    governs = False
    for stop in stops:
        governs |= stop.light == light and stop.along < route_length
    return governs


@kernel
def _write_light(
    packed: Packed, world: Record, ego: Record, index: int, along: float, origin: FloatArray, out: _LightRows, row: int
) -> int:
    scene = packed.index[world.scene]
    light, state = packed.lights[scene.lights + index], light_state(packed, scene, index, world.step)
    # A recording lists a light only once its car has seen it, so an unknown one would tell of the future.
    if state == LightState.UNKNOWN or _squared_distance(ego, light) == math.inf:
        return row
    out.states[row], out.headings[row], out.along[row] = state, math.atan2(light.sin, light.cos), along
    out.positions[row, 0], out.positions[row, 1] = origin[0] + light.x, origin[1] + light.y
    return row + 1
