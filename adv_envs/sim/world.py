"""One world's start and step: the ego moves, then everyone else. What an episode means is the task's business."""

import enum
import math

from adv_envs._support.arrays import Record
from adv_envs._support.jit import kernel
from adv_envs._support.simd import prefetch
from adv_envs.scenes.kinds import TrackKind
from adv_envs.sim.control import idm, published_traffic, traffic
from adv_envs.sim.dynamics import vehicle
from adv_envs.sim.dynamics.steering import controls_between
from adv_envs.sim.geometry import norm, turn_between, wrap_angle
from adv_envs.sim.map.routes import cursor_at_step, ego_row, height_at, locate, route_of
from adv_envs.sim.plans import find_plan, slot_of_plan
from adv_envs.sim.state import DT, EGO, Control, Packed, Worlds, copy_pose

_KEY_STEPS = 4096


class EgoControl(enum.IntEnum):
    """What moves the ego."""

    ACTION = 0
    REPLAY = 1
    IDM = 2
    EXTERNAL = 3  # The caller has placed it before the step.


@kernel
def start_world(packed: Packed, worlds: Worlds, w: int, ego_control: int, reactive: bool) -> None:
    """Put world `w` at step 0 of its scene. Its scene, its choice of ego and its plans are already set."""
    world, actors = worlds.state[w], worlds.actors[w]
    scene, row, ego = packed.index[world.scene], ego_row(packed, world), actors[EGO]
    world.step, world.n_actors, world.n_begun = 0, slot_of_plan(world.n_plans), 0
    world.has_followers = False

    track, model = packed.tracks[scene.tracks + row], world.vehicle
    _introduce(ego, track, Control.ACTION, row, -1)
    if world.has_logged_size:
        vehicle.resize(model, track.half_length, track.half_width)
    copy_pose(packed.log[scene.log + row], ego)
    ego.kind, ego.half_length, ego.half_width = TrackKind.VEHICLE, model.half_length, model.half_width
    ego.heading = math.atan2(ego.sin, ego.cos)
    locate(route_of(packed, scene, row), ego)
    copy_pose(ego, worlds.trails[w, 0])

    for index in range(world.n_plans):
        actor = actors[slot_of_plan(index)]
        _introduce(actor, worlds.planned[w, index], Control.PLAN, -1, index)
        actor.valid = True  # An attacker that starts close by must not wait, and then spring up in mid-attack.
    _move_others(packed, worlds, w, ego_control != EgoControl.REPLAY, reactive)


@kernel
def step_world(
    packed: Packed, worlds: Worlds, w: int, ego_control: int, reactive: bool, steer: float, throttle: float
) -> None:
    """Advance world `w` by one step. The controls, as the policy sees the scene, count under `EgoControl.ACTION`."""
    world, ego = worlds.state[w], worlds.actors[w, EGO]
    decide(packed, worlds, w, reactive)
    if ego_control == EgoControl.REPLAY or world.step < packed.index[world.scene].held_steps:
        _replay_ego(packed, worlds, w)
    elif ego_control != EgoControl.EXTERNAL:
        steer *= world.side
        if ego_control == EgoControl.IDM:
            steer, throttle = idm.ego_idm_action(packed, world, worlds.actors[w, : world.n_actors], 1.0)
        vehicle.drive(ego, world.vehicle, steer, throttle)
    advance_world(packed, worlds, w, ego_control != EgoControl.REPLAY, reactive)


@kernel
def decide(packed: Packed, worlds: Worlds, w: int, reactive: bool) -> None:
    """Begin a step: the traffic decides before anyone moves."""
    world = worlds.state[w]
    scene, actors = packed.index[world.scene], worlds.actors[w, : world.n_actors]
    if not scene.published:
        traffic.decide(packed, world, actors, reactive)
    elif reactive:
        published_traffic.decide(packed, scene, actors)


@kernel
def advance_world(packed: Packed, worlds: Worlds, w: int, keep_clear: bool, reactive: bool) -> None:
    """End a step in which the ego has moved. With `keep_clear`, nobody appears inside the ego."""
    world, ego = worlds.state[w], worlds.actors[w, EGO]
    route = route_of(packed, packed.index[world.scene], ego.row)
    world.step += 1
    locate(route, ego)
    ego.z = height_at(route, ego.cursor, ego.along)
    if world.step < worlds.trails.shape[1]:
        copy_pose(ego, worlds.trails[w, world.step])
    _move_others(packed, worlds, w, keep_clear, reactive)


@kernel
def prefetch_log(packed: Packed, world: Record) -> None:
    """Start loading the logged poses of a world's next step. In a large batch, a step mostly waits for memory."""
    scene = packed.index[world.scene]
    first = scene.log + min(world.step + 1, scene.n_steps - 1) * scene.n_tracks
    prefetch(packed.log[first : first + world.n_begun])


@kernel
def place_ego(ego: Record, pose: Record) -> None:
    """Put the ego at its next POSE, before a step under `EgoControl.EXTERNAL`."""
    ego.yaw_rate, ego.heading = turn_between(ego, pose) / DT, math.atan2(pose.sin, pose.cos)
    copy_pose(pose, ego)


@kernel
def _introduce(actor: Record, road_user: Record, control: int, row: int, plan: int) -> None:
    """Make an ACTOR stand for a TRACK or a PLANNED that has not appeared yet."""
    actor.track, actor.kind, actor.row, actor.plan = road_user.track, road_user.kind, row, plan
    actor.half_length, actor.half_width = road_user.half_length, road_user.half_width
    actor.control, actor.valid, actor.can_react, actor.cursor, actor.leader = control, False, False, 0, -1
    actor.heading = actor.turn = actor.yaw_rate = actor.acceleration = 0.0
    actor.steer = actor.throttle = actor.along = actor.lateral = 0.0
    # An attacker's key must be the same under a plan and in a stored failure, and a plan has no id.
    actor.key = int(_KEY_STEPS * actor.half_length) + _KEY_STEPS * int(_KEY_STEPS * actor.half_width)


@kernel
def _replay_ego(packed: Packed, worlds: Worlds, w: int) -> None:
    """Move the ego to its next logged pose, and leave it in a state from which a driver could go on."""
    world, ego = worlds.state[w], worlds.actors[w, EGO]
    scene, step = packed.index[world.scene], world.step + 1
    logged = packed.log[scene.log + min(step, scene.n_steps - 1) * scene.n_tracks + ego.row]
    if step < scene.n_steps and logged.valid:
        if not scene.published:
            ego.steer, ego.throttle = controls_between(ego, logged, world.vehicle)
        ego.acceleration = (norm(logged.vx, logged.vy) - norm(ego.vx, ego.vy)) / DT
        copy_pose(logged, ego)
    else:
        ego.vx = ego.vy = ego.acceleration = 0.0
    heading = math.atan2(ego.sin, ego.cos)
    ego.turn, ego.heading = wrap_angle(heading - ego.heading), heading
    ego.yaw_rate, ego.cursor = ego.turn / DT, cursor_at_step(route_of(packed, scene, ego.row), step)


@kernel
def _add_begun_tracks(packed: Packed, worlds: Worlds, w: int) -> None:
    """Add an actor for each track that begins now, unless it is the ego or has a plan."""
    world, actors = worlds.state[w], worlds.actors[w]
    scene = packed.index[world.scene]
    for row in range(world.n_begun, scene.n_tracks):
        track = packed.tracks[scene.tracks + row]
        if track.first_step > world.step:
            return
        world.n_begun += 1
        if row != actors[EGO].row and find_plan(worlds, w, track.track) < 0:
            actor = actors[world.n_actors]
            _introduce(actor, track, Control.LOG, row, -1)
            actor.can_react, actor.valid = track.can_react, track.attacks and world.step == 0
            if not track.attacks:
                actor.key = track.key
            world.n_actors += 1


@kernel
def _move_others(packed: Packed, worlds: Worlds, w: int, keep_clear: bool, reactive: bool) -> None:
    _add_begun_tracks(packed, worlds, w)
    if packed.index[worlds.state[w].scene].published:
        published_traffic.move(packed, worlds, w, keep_clear, reactive)
    else:
        traffic.move(packed, worlds, w, keep_clear, reactive)
