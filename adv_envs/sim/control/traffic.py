"""How other road users move by default: they keep to their logs until they must brake, and go on after the log's end.

Whoever comes up behind the ego leaves its log and follows its own path, and so does whoever comes up behind such a
follower. Followers obey the lights. Attackers never give way.
"""

import math

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.sim.control import idm
from adv_envs.sim.control.following import (
    BRAKING,
    LOOK_AROUND_STEPS,
    STANDING,
    acceleration_on_path,
    may_lead,
    safe_speed,
    speed_behind,
)
from adv_envs.sim.geometry import boxes_overlap, clip, norm, to_frame, turn_between, turned
from adv_envs.sim.map.lights import gap_to_stop_line
from adv_envs.sim.map.routes import cursor_at_step, locate, path_of
from adv_envs.sim.plans import replayed_pose, replays, slot_of_plan
from adv_envs.sim.state import DT, EGO, Control, Packed, Worlds, copy_pose

_CLEARANCE = 0.25  # m around the ego where nobody appears
_TURN_FADE = 0.9  # of a coasting road user's turn, for each step
_SHARPEST_TURN = 0.1  # rad in a step
_END_OF_PATH = 0.5  # m
_STRAIGHT_AHEAD = 0.5  # m between the sides of two boxes
_ONCOMING = -0.5  # The cosine between two headings.


@kernel
def decide(packed: Packed, world: Record, actors: Records, reactive: bool) -> None:
    """Take off its log whoever must brake, and set the acceleration of all who have left theirs."""
    scene = packed.index[world.scene]
    within_log = world.step < scene.n_steps
    looks_around = world.step % LOOK_AROUND_STEPS == 0 or world.step == scene.n_steps
    if reactive and within_log:
        _start_braking_behind(packed, world, actors, EGO, looks_around)
    if not world.has_followers:
        return
    for slot in range(len(actors) if within_log and looks_around else 0):
        if actors[slot].control == Control.PATH:
            _start_braking_behind(packed, world, actors, slot, looks_around)
    for slot in range(len(actors)):
        car = actors[slot]
        if car.control == Control.PATH:
            path, limit = path_of(packed, scene, car.row), math.inf
            if world.step + 1 < scene.n_steps:
                logged = packed.log[scene.log + (world.step + 1) * scene.n_tracks + car.row]
                limit = _speed_behind_own_log(path, car, logged, world.step + 1)
            stop_gap = gap_to_stop_line(packed, world, car, math.inf)
            if stop_gap < math.inf:
                limit = min(limit, safe_speed(stop_gap, 0.0))
            car.acceleration = acceleration_on_path(path, actors, slot, limit, reactive, looks_around)


@kernel
def _start_braking_behind(packed: Packed, world: Record, actors: Records, leader: int, looks_around: bool) -> None:
    """Take off its log whoever is too fast behind an actor. Who does not look around minds only what is ahead."""
    scene, ahead = packed.index[world.scene], actors[leader]
    for car in actors:
        if not (car.can_react and (car.valid & (car.control == Control.LOG) & may_lead(ahead, car))):
            continue
        if leader == EGO and car.cos * ahead.cos + car.sin * ahead.sin < _ONCOMING:
            continue
        aside = abs(to_frame(car, ahead.x - car.x, ahead.y - car.y)[1])
        if not looks_around and aside > car.half_width + ahead.half_width + _STRAIGHT_AHEAD:
            continue
        path = path_of(packed, scene, car.row)
        if _drives_along(path, car, world.step) and _is_too_fast(path, car, ahead, leader == EGO, 0.0):
            car.control, car.leader = Control.PATH, -1 if leader == EGO else leader
            world.has_followers = True


@kernel
def _drives_along(path: Records, car: Record, step: int) -> bool:
    """Locate a replayed road user on its path, and return whether it moves forward along it."""
    car.cursor = cursor_at_step(path, step, car.cursor)
    locate(path, car)
    point = path[car.cursor]
    return car.vx * point.cos + car.vy * point.sin > 0 and car.cos * point.cos + car.sin * point.sin > 0


@kernel
def _is_too_fast(path: Records, car: Record, leader: Record, is_ego: bool, tolerance: float) -> bool:
    return norm(car.vx, car.vy) > speed_behind(path, car, leader, is_ego) + tolerance


@kernel
def _speed_behind_own_log(path: Records, car: Record, logged: Record, step: int) -> float:
    """Return the speed that keeps a follower behind where its log is, so that it also waits where the log did."""
    if not logged.valid:
        return math.inf
    point = path[cursor_at_step(path, step, max(car.cursor - 1, 0))]
    lead = point.along + to_frame(point, logged.x - point.x, logged.y - point.y)[0] - car.along
    logged_speed = norm(logged.vx, logged.vy)
    return math.sqrt(max(logged_speed**2 + 2 * BRAKING * (lead - DT * norm(car.vx, car.vy)), 0.0))


@kernel
def move(packed: Packed, worlds: Worlds, w: int, keep_clear: bool, reactive: bool) -> None:
    """Put everybody but the ego at the step of world `w`.

    Args:
        keep_clear: Whether a road user waits to appear until the ego is out of the way.
        reactive: Whether those behind the ego brake for it.
    """
    world = worlds.state[w]
    scene = packed.index[world.scene]
    if world.step < scene.n_steps:
        _move_within_log(packed, worlds, w, keep_clear, reactive)
        return
    for actor in worlds.actors[w, EGO + 1 : world.n_actors]:
        if replays(actor):
            _leave_log(packed, worlds, w, actor)
        if actor.control == Control.PATH:
            _follow(packed, scene, actor)
        elif actor.control == Control.COAST and (actor.vx != 0 or actor.vy != 0):
            _coast(actor)


@kernel
def _move_within_log(packed: Packed, worlds: Worlds, w: int, keep_clear: bool, reactive: bool) -> None:
    world, actors = worlds.state[w], worlds.actors[w]
    scene, ego = packed.index[world.scene], actors[EGO]
    for index in range(world.n_plans):
        actor = actors[slot_of_plan(index)]
        if _replay(worlds.plans[w, index, world.step], actor) and keep_clear and _is_inside(actor, ego):
            actor.valid = False
    poses = packed.log[scene.log + world.step * scene.n_tracks :]
    for actor in actors[slot_of_plan(world.n_plans) : world.n_actors]:
        if actor.control == Control.LOG:
            appears = _replay(poses[np.uintp(actor.row)], actor) and keep_clear
            if appears and (_is_inside(actor, ego) or (reactive and _could_not_stop(packed, world, actor, ego))):
                actor.valid = False
        elif actor.control == Control.PATH:
            _follow(packed, scene, actor)


@kernel
def _replay(pose: Record, actor: Record) -> bool:
    """Put an actor at a pose, and return whether it has just appeared."""
    appears = pose.valid & ~actor.valid
    copy_pose(pose, actor)  # Also if it is not valid: a branch on that would be mispredicted all the time.
    return appears


@kernel
def _is_inside(actor: Record, ego: Record) -> bool:
    half_length, half_width = ego.half_length + _CLEARANCE, ego.half_width + _CLEARANCE
    return boxes_overlap(ego, half_length, half_width, actor, actor.half_length, actor.half_width)


@kernel
def _could_not_stop(packed: Packed, world: Record, car: Record, ego: Record) -> bool:
    """Return whether a road user appears in mid-episode so close behind the ego that it could not brake in time."""
    if world.step == 0 or not (car.can_react and may_lead(ego, car)):
        return False
    path = path_of(packed, packed.index[world.scene], car.row)
    # At 1 g it can stop from about 1.6 times its safe speed.
    return _drives_along(path, car, world.step) and _is_too_fast(path, car, ego, True, 0.35 * norm(car.vx, car.vy) + 1)


@kernel
def _follow(packed: Packed, scene: Record, car: Record) -> None:
    """Move a follower along its path. One whose track ends before the log does vanishes where the track did."""
    path = path_of(packed, scene, car.row)
    idm.slide(path, car)
    if car.along >= path[-1].along - _END_OF_PATH and not packed.tracks[scene.tracks + car.row].outlasts_log:
        car.control, car.valid = Control.GONE, False


@kernel
def _leave_log(packed: Packed, worlds: Worlds, w: int, actor: Record) -> None:
    """At the log's end, send a road user on: along its path if it has one, and else on its present course."""
    if not actor.valid:
        actor.control = Control.GONE
        return
    scene = packed.index[worlds.state[w].scene]
    last = scene.n_steps - 1
    attacks = actor.plan >= 0 or packed.tracks[scene.tracks + actor.row].attacks
    actor.control, actor.acceleration, actor.turn = Control.COAST, 0.0, 0.0
    if actor.can_react and _drives_along(path_of(packed, scene, actor.row), actor, last):
        actor.control, worlds.state[w].has_followers = Control.PATH, True
    elif norm(actor.vx, actor.vy) < STANDING or not attacks:
        actor.vx = actor.vy = 0.0
    else:
        before = replayed_pose(packed, worlds, w, actor, max(last - 1, 0))
        if before.valid:
            actor.turn = clip(turn_between(before, actor), -_SHARPEST_TURN, _SHARPEST_TURN)


@kernel
def _coast(actor: Record) -> None:
    actor.turn *= _TURN_FADE
    actor.cos, actor.sin = turned(actor.cos, actor.sin, actor.turn)
    actor.vx, actor.vy = turned(actor.vx, actor.vy, actor.turn)
    actor.x, actor.y = actor.x + DT * actor.vx, actor.y + DT * actor.vy
