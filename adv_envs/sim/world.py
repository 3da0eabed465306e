"""One world's start and step: the ego moves, then everyone else. What an episode means is the task's business."""

import math

import numpy as np

from adv_envs.arrays import FloatArray, Record, Records
from adv_envs.jit import kernel, view_kernel
from adv_envs.sim import idm, vehicle
from adv_envs.sim.blocks import touches_forbidden
from adv_envs.sim.geometry import boxes_overlap, to_frame, wrap_angle
from adv_envs.sim.routes import ARRIVAL, cursor_at_step, height_at, locate
from adv_envs.sim.state import (
    DRIVEN,
    EGO,
    FOLLOWING,
    GONE,
    OPPONENT,
    REPLAYED,
    TRAFFIC,
    WAITING,
    Packed,
    Worlds,
    copy_pose,
)

AGENT, REPLAY, IDM, EXTERNAL = range(4)  # Who drives the ego. EXTERNAL has moved it before the step.
_KEEP_CLEAR_LENGTHWISE, _KEEP_CLEAR_SIDEWAYS = 8.0, 2.0  # m around the ego where nobody appears
_REACT_BEHIND, _REACT_SIDEWAYS = 1.0, 15.0  # m
_MAX_LATERAL = 10.0  # m from the route
_MIN_COMPLETION = -0.1


@view_kernel
def solid_lines(packed: Packed, scene: Record) -> tuple[FloatArray, FloatArray]:
    """Return the bounds and the blocks of a scene's road edges and solid lines."""
    return packed.solid_bounds[scene.solid_bounds :][: scene.n_solid_bounds], packed.solid_blocks[scene.solid_blocks :]


@view_kernel
def route_of(packed: Packed, scene: Record, row: int) -> Records:
    """Return the route of one of a scene's tracks."""
    track = packed.tracks[scene.tracks + row]
    return packed.routes[scene.routes + track.route : scene.routes + track.route + track.n_route]


@kernel
def ego_row(packed: Packed, world: Record) -> int:
    """Return the ego's row among the scene's tracks."""
    return packed.seats[packed.index[world.scene].seats + world.seat]


@kernel
def start_world(packed: Packed, worlds: Worlds, w: int, driver: int, reactive: bool) -> None:
    """Put world `w` at step 0 of its scene. Its scene, seat and opponent are already set."""
    world, actors = worlds.state[w], worlds.actors[w]
    scene, row = packed.index[world.scene], ego_row(packed, world)
    world.step, world.n_actors = 0, TRAFFIC + scene.n_tracks
    ego, opponent = actors[EGO], actors[OPPONENT]
    for i in range(scene.n_tracks):
        track, actor = packed.tracks[scene.tracks + i], actors[TRAFFIC + i]
        _clear(actor, GONE if i == row or track.track == opponent.track else REPLAYED if track.attacks else WAITING)
        actor.track, actor.is_vehicle = track.track, track.is_vehicle
        actor.half_length, actor.half_width = track.half_length, track.half_width

    _clear(ego, DRIVEN)
    copy_pose(packed.log[scene.log + row], ego)
    ego.track, ego.is_vehicle = packed.tracks[scene.tracks + row].track, True
    ego.half_length, ego.half_width = vehicle.HALF_LENGTH, vehicle.HALF_WIDTH
    ego.heading = math.atan2(ego.sin, ego.cos)
    locate(route_of(packed, scene, row), ego)
    copy_pose(ego, worlds.trails[w, 0])
    # An opponent that starts close by must be there from the start, not spring up in mid-attack.
    _clear(opponent, GONE if opponent.track < 0 else REPLAYED)
    _move_others(packed, worlds, w, driver, reactive)


@kernel
def step_world(
    packed: Packed, worlds: Worlds, w: int, driver: int, reactive: bool, steer: float, throttle: float
) -> None:
    """Advance world `w` by one step. The controls, as the agent sees the scene, count only if `driver` is AGENT."""
    world = worlds.state[w]
    actors = worlds.actors[w, : world.n_actors]
    scene, row, ego = packed.index[world.scene], ego_row(packed, world), actors[EGO]
    route = route_of(packed, scene, row)
    for i in range(scene.n_tracks if reactive else 0):  # All decide before anyone moves.
        if actors[TRAFFIC + i].mode == FOLLOWING:
            top_speed = packed.tracks[scene.tracks + i].top_speed
            actors[TRAFFIC + i].acceleration = idm.follow(route_of(packed, scene, i), actors, TRAFFIC + i, top_speed)

    world.step += 1
    if driver == REPLAY:
        logged = packed.log[scene.log + min(world.step, scene.n_steps - 1) * scene.n_tracks + row]
        _replay_ego(logged, world.step < scene.n_steps, ego)
        ego.cursor = cursor_at_step(route, world.step)
    elif driver != EXTERNAL:
        steer *= world.side
        if driver == IDM:
            steer, throttle = idm.idm_action(route, actors, EGO, packed.tracks[scene.tracks + row].top_speed)
        vehicle.drive(ego, steer, throttle)
    locate(route, ego)
    ego.z = height_at(route, ego.cursor, ego.along)
    if world.step < scene.n_steps:
        copy_pose(ego, worlds.trails[w, world.step])
    _move_others(packed, worlds, w, driver, reactive)


@kernel
def has_arrived(route: Records, ego: Record) -> bool:
    """Return whether the ego has reached its route's end."""
    return ego.along / route[-1].along > ARRIVAL


@kernel
def is_off_road(packed: Packed, scene: Record, route: Records, ego: Record, margin: float | np.float32) -> bool:
    """Return whether the ego has left its route, or comes within `margin` [m] of a road edge or solid yellow line."""
    bounds, blocks = solid_lines(packed, scene)
    return (
        abs(ego.lateral) > _MAX_LATERAL
        or ego.along / route[-1].along < _MIN_COMPLETION
        or touches_forbidden(bounds, blocks, ego, ego.half_length + margin, ego.half_width + margin)
    )


@kernel
def first_contact(actors: Records, me: int) -> int:
    """Return the first actor whose box overlaps that of actor `me`, or -1."""
    car = actors[me]
    for i in range(len(actors)):
        other = actors[i]
        if (
            other.valid
            and i != me
            and boxes_overlap(car, car.half_length, car.half_width, other, other.half_length, other.half_width)
        ):
            return i
    return -1


@kernel
def _clear(actor: Record, mode: int) -> None:
    actor.mode, actor.valid, actor.cursor = mode, False, 0
    actor.heading = actor.turn = actor.yaw_rate = actor.acceleration = 0.0
    actor.steer = actor.throttle = actor.along = actor.lateral = 0.0


@kernel
def _replay_ego(logged: Record, within_log: bool, ego: Record) -> None:
    if within_log and logged.valid:
        copy_pose(logged, ego)
    else:
        ego.vx = ego.vy = 0.0
    heading = math.atan2(ego.sin, ego.cos)
    ego.turn, ego.heading = wrap_angle(heading - ego.heading), heading


@kernel
def _move_others(packed: Packed, worlds: Worlds, w: int, driver: int, reactive: bool) -> None:
    world, actors = worlds.state[w], worlds.actors[w]
    scene, ego = packed.index[world.scene], actors[EGO]
    within_log = world.step < scene.n_steps
    step = min(world.step, scene.n_steps - 1)
    if actors[OPPONENT].mode != GONE:
        _replay(worlds.scripts[w, step], within_log, actors[OPPONENT], ego, driver)
    for i in range(scene.n_tracks):
        actor = actors[TRAFFIC + i]
        if actor.mode == FOLLOWING:
            if not idm.slide(route_of(packed, scene, i), actor):
                actor.mode, actor.valid = GONE, False
        elif actor.mode != GONE:
            appeared = _replay(packed.log[scene.log + step * scene.n_tracks + i], within_log, actor, ego, driver)
            if appeared and reactive and packed.tracks[scene.tracks + i].can_react and _comes_behind(actor, ego):
                route = route_of(packed, scene, i)
                actor.mode, actor.cursor = FOLLOWING, cursor_at_step(route, step)
                locate(route, actor)


@kernel
def _replay(pose: Record, within_log: bool, actor: Record, ego: Record, driver: int) -> bool:
    """Put an actor at a pose, if it may be there. Return whether it has just appeared."""
    if not (within_log and pose.valid):
        actor.mode, actor.valid = WAITING, False
        return False
    appearing = actor.mode == WAITING
    if appearing and actor.is_vehicle and driver != REPLAY:
        forward, left = to_frame(ego, pose.x - ego.x, pose.y - ego.y)
        if abs(forward) < _KEEP_CLEAR_LENGTHWISE and abs(left) < _KEEP_CLEAR_SIDEWAYS:
            return False
    copy_pose(pose, actor)
    actor.mode = REPLAYED
    return appearing


@kernel
def _comes_behind(actor: Record, ego: Record) -> bool:
    forward, left = to_frame(ego, actor.x - ego.x, actor.y - ego.y)
    return forward < -_REACT_BEHIND and abs(left) < _REACT_SIDEWAYS and actor.cos * ego.cos + actor.sin * ego.sin > 0
