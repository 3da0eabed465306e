"""The kernels of the observation layout "objects", for the ego or any other actor. `object_layout` names its fields."""

import math
from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs._support.simd import WIDTH
from adv_envs.scenes.kinds import LightState, TrackKind
from adv_envs.sim.contact import solid_lines
from adv_envs.sim.geometry import clip, on_same_level, to_frame, wrap_angle
from adv_envs.sim.map.blocks import AX, AY, BX, BY, FORBIDDEN
from adv_envs.sim.map.lights import is_amber, is_red, light_state, stops_of
from adv_envs.sim.map.routes import point_at, route_of
from adv_envs.sim.sensors import nearest
from adv_envs.sim.sensors.object_layout import (
    ACCELERATION_RANGE,
    MAP_RADIUS,
    MAP_RANGE,
    N_SOLID,
    OBJECT_RANGE,
    OFFSET_RANGE,
    ROUTE_DISTANCES,
    ROUTE_RANGE,
    SIZE_RANGE,
    SPEED_RANGE,
    YAW_RATE_RANGE,
    scaled,
)
from adv_envs.sim.sensors.viewpoint import acceleration_since, copy_stops, locate_other
from adv_envs.sim.state import DT, EGO, Packed, Worlds

# Road users are ranked by how near they come within this time, so that parked cars cannot crowd out one that closes in.
_HORIZON = 2.0  # s


class ObjectTables(NamedTuple):
    """A batch of observations as records of the `ROW_TYPES`. It holds zeros until a kernel fills it."""

    ego: Records  # (n,)
    objects: Records  # (n, rows), and so are the others
    route: Records
    map: Records
    lights: Records


class ObserverSpare(NamedTuple):
    """Room in which `observe_other` works."""

    car: Records  # ACTOR, (1,)
    route: Records  # ROUTE_POINT, (n_steps + 1,)
    stops: Records  # STOP, as many as the scene has


@kernel
def observe_egos(begin: int, end: int, packed: Packed, worlds: Worlds, chosen: IntArray, out: ObjectTables) -> None:
    """Write the observations of the egos in the chosen worlds."""
    for i in range(begin, end):
        w = chosen[i]
        scene, ego = packed.index[worlds.state[w].scene], worlds.actors[w, EGO]
        route, stops = route_of(packed, scene, ego.row), stops_of(packed, scene, ego.row)
        _observe_from(packed, worlds, w, EGO, ego, route, stops, out, i)
        # The trail also knows the acceleration of an ego that is replayed, or moved by another simulator.
        before = worlds.trails[w, max(worlds.state[w].step - 1, 0)]
        out.ego[i].acceleration = scaled(acceleration_since(before, ego), ACCELERATION_RANGE)


@kernel
def observe_other(
    packed: Packed, worlds: Worlds, w: int, me: int, spare: ObserverSpare, out: ObjectTables, i: int
) -> None:
    """Write into row `i` what another actor observes. The world does not change."""
    spare.car[0] = worlds.actors[w, me]
    car = spare.car[0]
    route = locate_other(packed, worlds, w, car, spare.route)
    n_stops = copy_stops(packed, packed.index[worlds.state[w].scene], car, route, spare.stops)
    _observe_from(packed, worlds, w, me, car, route, spare.stops[:n_stops], out, i)


@kernel
def _observe_from(
    packed: Packed,
    worlds: Worlds,
    w: int,
    me: int,
    car: Record,
    route: Records,
    stops: Records,
    out: ObjectTables,
    i: int,
) -> None:
    """Write into row `i` what actor `me` observes, given its state `car`, located on `route`, and the STOPs there."""
    world, ranking = worlds.state[w], nearest.empty_ranking()
    scene, side = packed.index[world.scene], world.side
    _describe_self(car, route, side, out.ego[i])
    _describe_objects(worlds.actors[w, : world.n_actors], me, car, side, ranking, out.objects[i])
    _describe_route(car, route, side, out.route[i])
    _describe_lights(packed, scene, world.step, car, stops, route[-1].along, out.lights[i])
    bounds, blocks = solid_lines(packed, scene)
    _describe_segments(bounds, blocks, False, car, side, ranking, out.map[i, :N_SOLID])
    bounds = packed.broken_bounds[scene.broken_bounds :][: scene.n_broken_bounds]
    _describe_segments(
        bounds, packed.broken_blocks[scene.broken_blocks :], True, car, side, ranking, out.map[i, N_SOLID:]
    )


@kernel
def _as_seen(car: Record, side: float, x: float, y: float, scale: float) -> tuple[np.float32, np.float32]:
    """Return a vector of the scene as two columns: in the car's frame, mirrored if the scene is, and scaled."""
    forward, left = to_frame(car, x, y)
    return scaled(forward, scale), scaled(side * left, scale)


@kernel
def _describe_self(car: Record, route: Records, side: float, row: Record) -> None:
    row.vx, row.vy = _as_seen(car, side, car.vx, car.vy, SPEED_RANGE)
    row.acceleration = scaled(car.acceleration, ACCELERATION_RANGE)
    row.yaw_rate = scaled(side * car.turn / DT, YAW_RATE_RANGE)
    row.steer, row.throttle = scaled(side * car.steer, 1.0), scaled(car.throttle, 1.0)
    row.route_offset = scaled(-side * car.lateral, OFFSET_RANGE)
    row.heading_error = scaled(side * wrap_angle(route[car.cursor].heading - car.heading), math.pi)
    row.length, row.width = scaled(2 * car.half_length, SIZE_RANGE), scaled(2 * car.half_width, SIZE_RANGE)


@kernel
def _describe_objects(actors: Records, me: int, car: Record, side: float, ranking: IntArray, out: Records) -> None:
    nearest.clear(ranking, OBJECT_RANGE)
    for slot in range(len(actors)):
        other = actors[np.uintp(slot)]
        x, y = other.x - car.x, other.y - car.y
        squared = x * x + y * y
        is_there = other.valid & (slot != me) & (squared <= np.float32(OBJECT_RANGE**2))
        if is_there and on_same_level(other.z - car.z, squared):
            nearest.offer(ranking, _squared_miss(x, y, other.vx - car.vx, other.vy - car.vy), slot)
    for place in range(len(out)):
        slot = nearest.index_at(ranking, place)
        if slot == nearest.NOBODY:
            return
        other, row = actors[np.uintp(slot)], out[place]
        row.valid = 1.0
        row.x, row.y = _as_seen(car, side, other.x - car.x, other.y - car.y, OBJECT_RANGE)
        row.cos, row.sin = _as_seen(car, side, other.cos, other.sin, 1.0)
        row.vx, row.vy = _as_seen(car, side, other.vx, other.vy, SPEED_RANGE)
        row.length, row.width = scaled(other.half_length, SIZE_RANGE / 2), scaled(other.half_width, SIZE_RANGE / 2)
        row.is_vehicle, row.is_pedestrian = other.kind == TrackKind.VEHICLE, other.kind == TrackKind.PEDESTRIAN
        row.is_cyclist = other.kind == TrackKind.CYCLIST


@kernel
def _squared_miss(x: float, y: float, vx: float, vy: float) -> float:
    """Return the least squared distance within `_HORIZON` of a point with this position and velocity."""
    seconds = clip(-(x * vx + y * vy) / (vx * vx + vy * vy + 1e-6), 0.0, _HORIZON)
    return (x + seconds * vx) ** 2 + (y + seconds * vy) ** 2


@kernel
def _describe_route(car: Record, route: Records, side: float, out: Records) -> None:
    cursor = car.cursor
    for place, distance in enumerate(ROUTE_DISTANCES):
        along, row = car.along + distance, out[place]
        x, y, cursor = point_at(route, cursor, min(along, route[-1].along))
        row.valid, row.speed_limit = 1.0, scaled(route[cursor].limit, SPEED_RANGE)
        row.x, row.y = _as_seen(car, side, x - car.x, y - car.y, ROUTE_RANGE)
        if along >= route[-1].along:  # This row holds the route's end.
            return


@kernel
def _describe_lights(
    packed: Packed, scene: Record, step: int, car: Record, stops: Records, route_length: float, out: Records
) -> None:
    place = 0
    for stop in stops:
        if stop.along < car.along:
            continue
        distance = stop.along - car.along - car.half_length
        if distance > ROUTE_RANGE or stop.along >= route_length or place == len(out):
            return
        state, row = light_state(packed, scene, stop.light, step), out[place]
        row.valid, row.distance = 1.0, scaled(distance, ROUTE_RANGE)
        row.is_red, row.is_amber = is_red(state), is_amber(state)
        row.is_green = (state == LightState.GO) | (state == LightState.ARROW_GO)
        place += 1


@kernel
def _describe_segments(
    bounds: FloatArray, blocks: FloatArray, are_dashes: bool, car: Record, side: float, ranking: IntArray, out: Records
) -> None:
    nearest.rank_segments(bounds, blocks, car, MAP_RADIUS, ranking)
    for place in range(len(out)):
        index = nearest.index_at(ranking, place)
        if index == nearest.NOBODY:
            return
        block, i, row = blocks[np.uintp(index // WIDTH)], np.uintp(index % WIDTH), out[place]
        row.valid, row.is_boundary, row.is_dash = 1.0, block[FORBIDDEN, i], are_dashes
        row.start_x, row.start_y = _as_seen(car, side, block[AX, i] - car.x, block[AY, i] - car.y, MAP_RANGE)
        row.end_x, row.end_y = _as_seen(car, side, block[BX, i] - car.x, block[BY, i] - car.y, MAP_RANGE)
