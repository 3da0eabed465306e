"""Plays a crash again, with a reference driver's braking laid over the policy's own driving from some step on.

The reference keeps to the ego's trail and accelerates as the policy did at each step, unless it wants to go slower.
So a policy that already brakes as the reference does has the same crash again.
"""

import math

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.analysis.blame.attackers import attacks
from adv_envs.analysis.blame.evidence import Evidence, Workspace
from adv_envs.sim.control.references.courses import is_behind
from adv_envs.sim.control.references.duties import Duty, dutiful_acceleration
from adv_envs.sim.control.references.models import SafetyModel, model_acceleration
from adv_envs.sim.control.references.watching import EVERYBODY, forget
from adv_envs.sim.dynamics.kinematic import CAR, roll
from adv_envs.sim.dynamics.steering import curvature_to_offset
from adv_envs.sim.geometry import box_gap, boxes_overlap, norm
from adv_envs.sim.map.lanes import LaneTables
from adv_envs.sim.map.routes import ego_route
from adv_envs.sim.replaying import restart, step_to
from adv_envs.sim.state import DT, EGO, Packed, Worlds, copy_pose

STEPS_PAST_CONTACT = 60  # after which a run ends at the latest
STOPPED = 0.05  # m/s
_ENOUGH = 0.15  # m/s^2 by which the policy's braking may fall short of the reference's, and still count as that
_SAME_PLACE = 1e-3  # m
_FALLEN_BACK = 1.0  # m behind the policy, from which the reference's braking explains a hit from behind
_JUMP, _JOLT = 0.5, 1.5  # m and m/s in a step, beyond which the other's course is broken
_PREVIEW = 0.8  # s
_LEAST_MARGIN, _MOST_MARGIN = 1e-3, 100.0
_LIMITS = CAR._replace(acceleration=math.inf, braking=math.inf)

RUN = np.dtype(
    [
        ("takeover_step", "i4"),  # -1 skips the run.
        ("model", "i4"),  # A `SafetyModel`.
        ("duties", "i4"),  # A sum of `Duty`. With `SPEED_LIMIT` it arrives at the takeover at that limit.
        ("keeps_lane", "?"),  # It stays beside the route as at the takeover, and leaves the ego's trail.
        ("minds_everybody", "?"),  # It reacts to others than the one that the ego touched.
        ("margin", "f4"),  # The result: the least gap to the other [m], or minus the impact speed [m/s].
        ("last_step", "i4"),
        # While it plays.
        ("travelled", "f8"),  # m along the ego's trail
        ("is_on_trail", "?"),
        ("offset", "f4"),  # m to the right of the route, once it has left the trail
        ("gap", "f4"),  # m to the other
        ("is_coasting", "?"),  # The other is.
    ],
    align=True,
)


@kernel
def drive_references(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    lanes: LaneTables,
    reactive: bool,
    space: Workspace,
    evidence: Evidence,
    runs: Records,
    frames: Records,
) -> None:
    """Play the RUNs. `frames` is empty, or gets the ACTORs of each step: shape (n, steps, slots)."""
    for w in range(begin, end):
        run, world, ego = runs[w], worlds.state[w], worlds.actors[w, EGO]
        if run.takeover_step < 0:
            continue
        last, slot, route = evidence.contacts[w].step, evidence.contacts[w].slot, ego_route(packed, world)
        trail, moments = evidence.trails[w, : last + 1], evidence.moments[w, : last + 1]
        driver, watches, is_ignored = space.drivers[w], space.watches[w], space.is_ignored[w]
        other, pose, other_before = worlds.actors[w, slot], space.poses[w, 0], space.poses[w, 1]
        focus = EVERYBODY if run.minds_everybody else slot
        restart(packed, worlds, w, reactive)
        for step in range(last + STEPS_PAST_CONTACT + 1):
            actors, run.last_step = worlds.actors[w, : world.n_actors], step
            if step == run.takeover_step:
                _take_over(ego, w, slot, space, evidence, run)
            for index in range(len(actors) if len(frames) else 0):
                frames[w, step, index] = actors[index]
            copy_pose(trail[min(step + 1, last)], pose)

            if step >= run.takeover_step:
                has_fallen_back = moments[min(step, last)].travelled - run.travelled > _FALLEN_BACK
                impact_speed = _impact_speed(packed, world, actors, slot, has_fallen_back, is_ignored)
                if impact_speed >= 0 and step > 0:
                    run.margin = -max(impact_speed, _LEAST_MARGIN)
                    break
                is_nearing = _note_gap(actors, slot, run)
                if run.model == SafetyModel.CAREFUL:
                    duties = np.int64(run.duties)
                    most = dutiful_acceleration(packed, lanes, world, actors, driver, watches, focus, duties)
                else:
                    most = model_acceleration(run.model, route, actors, driver, watches, focus)
                is_braking = most <= 0 and norm(ego.vx, ego.vy) > STOPPED
                if is_ignored[slot] or (step > last and not (is_nearing or is_braking)):
                    break
                _move(route, ego, world.vehicle, trail, moments, step, most, run, pose)

            copy_pose(other, other_before)
            step_to(packed, worlds, w, pose, reactive)
            if step >= last:
                _keep_course(other, other_before, run)


@kernel
def _take_over(ego: Record, w: int, slot: int, space: Workspace, evidence: Evidence, run: Record) -> None:
    """Give the reference the memory that it had as a passenger."""
    step = run.takeover_step
    run.travelled, run.offset = evidence.moments[w, step].travelled, ego.lateral
    run.is_on_trail, run.is_coasting, run.margin, run.gap = not run.keeps_lane, False, math.inf, math.inf
    forget(space.drivers[w], space.watches[w])
    space.is_ignored[w, :] = False
    if step > 0 and run.model == SafetyModel.CAREFUL:
        space.drivers[w], space.watches[w, slot] = evidence.drivers[w, step - 1], evidence.watches[w, step - 1]
    speed, limit = norm(ego.vx, ego.vy), evidence.moments[w, step].speed_limit
    if run.duties & Duty.SPEED_LIMIT.value and speed > limit:
        # To be here now at the limit is to have kept the limit, in a world whose clock is shifted to meet the ego.
        ego.vx, ego.vy, space.drivers[w].speed = ego.vx * limit / speed, ego.vy * limit / speed, limit
        space.drivers[w].acceleration = 0.0


@kernel
def _impact_speed(
    packed: Packed, world: Record, actors: Records, slot: int, has_fallen_back: bool, is_ignored: Records
) -> float:
    """Return the closing speed of a contact that counts against the reference [m/s], or -1."""
    ego = actors[EGO]
    for index in range(EGO + 1, len(actors)):
        other = actors[index]
        touches = boxes_overlap(ego, ego.half_length, ego.half_width, other, other.half_length, other.half_width)
        if not (touches and other.valid) or is_ignored[index]:
            continue
        from_behind = is_behind(ego, ego.half_length, other)
        if index == slot or attacks(packed, world, other):
            is_ignored[index] = from_behind and has_fallen_back
        else:  # A recording cannot know that the reference has stopped here.
            is_ignored[index] = from_behind or norm(ego.vx, ego.vy) <= STOPPED
        if not is_ignored[index]:
            return float(norm(other.vx - ego.vx, other.vy - ego.vy))
    return -1.0


@kernel
def _note_gap(actors: Records, slot: int, run: Record) -> bool:
    """Measure the gap to the other, and return whether it has shrunk."""
    ego, before, run.gap = actors[EGO], run.gap, math.inf
    if slot < len(actors) and actors[slot].valid:
        other = actors[slot]
        run.gap = box_gap(ego, ego.half_length, ego.half_width, other, other.half_length, other.half_width)
    run.margin = min(run.margin, max(run.gap, _LEAST_MARGIN), _MOST_MARGIN)
    return bool(run.gap < before - _SAME_PLACE)


@kernel
def _move(
    route: Records,
    ego: Record,
    model: Record,
    trail: Records,
    moments: Records,
    step: int,
    most: float,
    run: Record,
    pose: Record,
) -> None:
    """Change the policy's next POSE into the reference's, given the most acceleration that it allows [m/s^2]."""
    speed = np.float64(norm(ego.vx, ego.vy))
    new_speed, distance = _next_speed(ego, model, trail, moments, step, most)
    run.travelled += distance
    if run.is_on_trail and run.travelled > moments[-1].travelled + _SAME_PLACE:
        run.is_on_trail, run.offset = False, ego.lateral
    if not run.is_on_trail:
        curvature = curvature_to_offset(route, ego, model, np.float64(run.offset), _PREVIEW)
        roll(ego, speed, (new_speed - speed) / DT, curvature, _LIMITS, pose)
    elif step + 1 >= len(trail) or abs(run.travelled - moments[step + 1].travelled) > _SAME_PLACE:
        _place_on_trail(trail, moments, run.travelled, new_speed, pose)


@kernel
def _next_speed(
    ego: Record, model: Record, trail: Records, moments: Records, step: int, most: float
) -> tuple[float, float]:
    """Return the speed after a step and the way there [m], given the most acceleration that the reference allows."""
    last, speed = len(trail) - 1, float(norm(ego.vx, ego.vy))
    braking = model.max_braking
    if model.max_grip > 0:
        braking = min(braking, math.sqrt(max(model.max_grip**2 - (ego.yaw_rate * speed) ** 2, model.max_grip**2 / 4)))
    now, then = trail[min(step, last)], trail[min(step + 1, last)]
    own_speed, own_new_speed = float(norm(now.vx, now.vy)), float(norm(then.vx, then.vy))
    own, most = (own_new_speed - own_speed) / DT, max(most, -braking)
    new_speed = max(speed + DT * (own if own <= most + _ENOUGH else most), 0.0)
    if step >= last or own_speed + own_new_speed == 0:
        return new_speed, DT * (speed + new_speed) / 2
    own_distance = moments[step + 1].travelled - moments[step].travelled
    return new_speed, own_distance * (speed + new_speed) / (own_speed + own_new_speed)


@kernel
def _place_on_trail(trail: Records, moments: Records, travelled: float, speed: float, out: Record) -> None:
    step = len(trail) - 2
    while step > 0 and moments[step].travelled > travelled:
        step -= 1
    a, b, length = trail[step], trail[step + 1], moments[step + 1].travelled - moments[step].travelled
    share = (travelled - moments[step].travelled) / length if length > _SAME_PLACE else 0.0
    cos, sin = a.cos + share * (b.cos - a.cos), a.sin + share * (b.sin - a.sin)
    vx, vy = a.vx + share * (b.vx - a.vx), a.vy + share * (b.vy - a.vy)
    vx, vy = (vx, vy) if norm(vx, vy) > STOPPED else (cos, sin)
    out.x, out.y = a.x + share * (b.x - a.x), a.y + share * (b.y - a.y)
    out.cos, out.sin = cos / norm(cos, sin), sin / norm(cos, sin)
    out.vx, out.vy = speed * vx / norm(vx, vy), speed * vy / norm(vx, vy)


@kernel
def _keep_course(other: Record, before: Record, run: Record) -> None:
    """Let the other coast once it jumps or vanishes, as a reactive attacker's plan does after the contact."""
    before.x, before.y = before.x + DT * before.vx, before.y + DT * before.vy
    has_jumped = norm(other.x - before.x, other.y - before.y) > _JUMP
    run.is_coasting |= has_jumped or not other.valid or norm(other.vx - before.vx, other.vy - before.vy) > _JOLT
    if run.is_coasting:
        copy_pose(before, other)
