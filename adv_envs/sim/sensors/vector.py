"""The kernels of the vector observation, for the ego or any other actor. `layout` names its fields."""

import math

import numpy as np

from adv_envs._support.arrays import FloatArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs._support.simd import WIDTH, pop_bit, stack_zeros
from adv_envs.sim.contact import solid_lines
from adv_envs.sim.geometry import norm, on_same_level, to_frame, wrap_angle
from adv_envs.sim.map.blocks import BATCH, BLOCK_ROWS, blocks_near
from adv_envs.sim.map.routes import ego_route, point_at
from adv_envs.sim.sensors import rays
from adv_envs.sim.sensors.layout import (
    EGO_STATE,
    LANE_RAYS,
    LAYOUTS,
    LIDAR,
    NEIGHBORS,
    OBSERVATION_SIZE,
    OFFSET_RANGE,
    RANGE,
    SIDE_RAYS,
    WAYPOINT_RANGE,
    WAYPOINTS,
    to_slot,
)
from adv_envs.sim.sensors.viewpoint import locate_other
from adv_envs.sim.state import EGO, Packed, Worlds, is_vehicle

DEFAULT_LAYOUT = LAYOUTS.index("default")
_CHECKPOINT_SPACING = 2.0  # m
_ACTOR_BATCH = 63  # bits of a mask
_SLOT_BITS = 2**32 - 1
_KMH = 3.6  # km/h in 1 m/s

_SIDE_FAN = rays.line_angles(EGO_STATE - SIDE_RAYS, math.pi / 2)
_LANE_FAN = rays.line_angles(WAYPOINTS - LANE_RAYS, math.pi / 2)
_LIDAR_FAN = rays.line_angles(OBSERVATION_SIZE - LIDAR, 0.0)
# Where each fan's lines start, in the one array that holds all three.
_LANE_LINES = len(_SIDE_FAN)
_LIDAR_LINES = _LANE_LINES + len(_LANE_FAN)
_N_LINES = _LIDAR_LINES + len(_LIDAR_FAN)
_cast_solid = rays.block_caster(_SIDE_FAN + _LANE_FAN)
_cast_broken = rays.block_caster(_LANE_FAN)
_cast_lidar = rays.block_caster(_LIDAR_FAN)


@kernel
def observe_ego(packed: Packed, worlds: Worlds, w: int, layout: int, out: FloatArray) -> None:
    """Write the ego's observation in world `w`."""
    world = worlds.state[w]
    route = ego_route(packed, world)
    observe_from(packed, world, worlds.actors[w, : world.n_actors], EGO, worlds.actors[w, EGO], route, layout, out)


@kernel
def observe_other(
    packed: Packed, worlds: Worlds, w: int, me: int, layout: int, spare: Records, spare_route: Records, out: FloatArray
) -> None:
    """Write what another actor observes. Its route is its logged path, or its plan if it has one.

    The world does not change: the work is done on `spare`, one ACTOR, and `spare_route`, n_steps + 1 ROUTE_POINTs.
    """
    world = worlds.state[w]
    spare[0] = worlds.actors[w, me]
    car = spare[0]
    route = locate_other(packed, worlds, w, car, spare_route)
    observe_from(packed, world, worlds.actors[w, : world.n_actors], me, car, route, layout, out)


@kernel
def observe_from(
    packed: Packed, world: Record, actors: Records, me: int, car: Record, route: Records, layout: int, out: FloatArray
) -> None:
    """Write what actor `me` observes, given its state `car`, which is located on `route`."""
    scene, side = packed.index[world.scene], world.side
    hits = stack_zeros(_N_LINES, 2)
    side_fan, lane_fan, lidar = hits[:_LANE_LINES], hits[_LANE_LINES:_LIDAR_LINES], hits[_LIDAR_LINES:]
    bounds, blocks = solid_lines(packed, scene)
    _scan_lines(bounds, blocks, True, car, side, hits)
    bounds = packed.broken_bounds[scene.broken_bounds :][: scene.n_broken_bounds]
    _scan_lines(bounds, packed.broken_blocks[scene.broken_blocks :], False, car, side, lane_fan)
    _scan_actors(actors, me, car, side, lidar, out[NEIGHBORS:LIDAR])
    rays.read(side_fan, RANGE, out[SIDE_RAYS:EGO_STATE])
    rays.read(lane_fan, RANGE, out[LANE_RAYS:WAYPOINTS])
    rays.read(lidar, RANGE, out[LIDAR:OBSERVATION_SIZE])
    describe_motion(car, route, side, layout, out)


@kernel
def describe_motion(car: Record, route: Records, side: float, layout: int, out: FloatArray) -> None:
    """Write the blocks of an observation that need no sensor: the vehicle's own state and its route."""
    error = side * wrap_angle(route[car.cursor].heading - car.heading)
    out[EGO_STATE] = to_slot(math.sin(error))
    out[EGO_STATE + 1] = min((_KMH * norm(car.vx, car.vy) + 1) / 81, 1.0)
    out[EGO_STATE + 2] = to_slot(side * car.steer / 60)
    out[EGO_STATE + 3] = to_slot(side * car.steer)
    out[EGO_STATE + 4] = to_slot(car.throttle)
    out[EGO_STATE + 5] = min(abs(car.turn) / 0.1, 1.0)

    length = route[-1].along
    n_checkpoints = math.floor(length / _CHECKPOINT_SPACING)
    first = max(math.floor(car.along / _CHECKPOINT_SPACING) + 1, 0)
    slot, cursor = WAYPOINTS, car.cursor
    for checkpoint in range(first if layout == DEFAULT_LAYOUT else first + 1, first + 10):
        along = checkpoint * _CHECKPOINT_SPACING if checkpoint < n_checkpoints else length
        x, y, cursor = point_at(route, cursor, along)
        forward, left = to_frame(car, x - car.x, y - car.y)
        scale = 1 / max(norm(forward, left), WAYPOINT_RANGE)
        out[slot] = to_slot(forward * scale)
        out[slot + 1] = to_slot(side * left * scale) if layout == DEFAULT_LAYOUT else out[slot]
        slot += 2
    out[slot], out[slot + 1] = to_slot(side * car.lateral / OFFSET_RANGE), to_slot(error / math.pi)
    for unused in range(slot + 2, NEIGHBORS):
        out[unused] = 0.0


@kernel
def _scan_lines(
    bounds: FloatArray, blocks: FloatArray, solid: bool, car: Record, side: float, hits: FloatArray
) -> None:
    for batch in range(0, len(bounds), BATCH):
        near = blocks_near(bounds, batch, car.x, car.y, RANGE)
        while near:
            place, near = pop_bit(near)
            if solid:
                _cast_solid(hits, blocks[batch * WIDTH + place], car.x, car.y, car.z, car.cos, car.sin, side)
            else:
                _cast_broken(hits, blocks[batch * WIDTH + place], car.x, car.y, car.z, car.cos, car.sin, side)


@kernel
def _scan_actors(actors: Records, me: int, car: Record, side: float, lidar: FloatArray, out: FloatArray) -> None:
    """Cast the lidar, and describe the three nearest vehicles in `out`, shape (12,)."""
    boxes, filled = stack_zeros(1, BLOCK_ROWS)[0], 0
    first = second = third = nobody = _rank(np.float32(RANGE * RANGE), 0)
    for batch in range(0, len(actors), _ACTOR_BATCH):
        near = _actors_in_range(actors[batch : batch + _ACTOR_BATCH], car)
        while near:
            place, near = pop_bit(near)
            i, other = batch + place, actors[np.uintp(batch + place)]
            x, y = other.x - car.x, other.y - car.y
            squared = float(x * x + y * y)
            if i == me or not on_same_level(other.z - car.z, squared):
                continue
            rays.put_box(boxes, filled, x, y, other)
            filled = (filled + 2) % WIDTH
            if filled == 0:
                _cast_lidar(lidar, boxes, 0.0, 0.0, 0.0, car.cos, car.sin, side)
            rank = _rank(np.float32(squared), i) if is_vehicle(other) else nobody
            first, second, third = min(first, rank), min(second, max(first, rank)), min(third, max(second, rank))
    if filled:  # The rest of the block is empty or was cast before, which does no harm.
        _cast_lidar(lidar, boxes, 0.0, 0.0, 0.0, car.cos, car.sin, side)
    for place, rank in enumerate((first, second, third)):
        values = out[4 * place :]
        if rank == nobody:
            values[0] = values[1] = values[2] = values[3] = 0.0
        else:
            describe_neighbor(car, actors[rank & _SLOT_BITS], side, values)


@kernel
def _rank(squared_distance: np.float32, slot: int) -> int:
    """Return an integer that sorts by distance and holds the slot, so that the nearest are found without branches."""
    return int(np.int64(np.float32(squared_distance).view(np.int32)) << 32 | slot)


@kernel
def _actors_in_range(actors: Records, car: Record) -> int:
    """Return a bit for each actor: whether it is there and in range. A branch for each would often be mispredicted."""
    near = 0
    for i in range(len(actors)):
        other = actors[np.uintp(i)]
        x, y = other.x - car.x, other.y - car.y
        near |= int(other.valid & (float(x * x + y * y) <= (RANGE + other.half_length + other.half_width) ** 2)) << i
    return near


@kernel
def describe_neighbor(car: Record, other: Record, side: float, out: FloatArray) -> None:
    """Write the four slots of another vehicle's relative position and velocity."""
    forward, left = to_frame(car, other.x - car.x, other.y - car.y)
    out[0], out[1] = to_slot(forward / RANGE), to_slot(side * left / RANGE)
    forward, left = to_frame(car, other.vx - car.vx, other.vy - car.vy)
    out[2], out[3] = to_slot(forward * _KMH / 80), to_slot(side * left * _KMH / 80)
