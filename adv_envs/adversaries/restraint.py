"""Makes the built-in adversaries' attacks feasible, outside `protocol="cat"`.

A car with a real one's limits tracks the plan. If it would leave the road or touch a third party, it takes the first
evasive manoeuvre that keeps it clear to the scene's end, as late as it can. So the attack survives if it comes first.
"""

from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import BoolArray, IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries.candidates import ATTACK_STEP
from adv_envs.adversaries.obstacles import ATTACKER, PERIOD, ObstacleTables, first_conflict, obstacles
from adv_envs.adversaries.smooth_motion import accelerations_at, advance, smooth_limits, travel
from adv_envs.sim.bank import SceneBank
from adv_envs.sim.geometry import norm
from adv_envs.sim.map.routes import build_route, cursor_at_step, ego_row, height_at, point_at
from adv_envs.sim.plans import OPPONENT_PLAN
from adv_envs.sim.state import DT, POSE, ROUTE_POINT, Packed, Worlds

RECORDED_SPAN = 4  # steps over which a recording's acceleration is measured, since it is noisy
_PREVIEW = 7  # steps ahead on the plan that the car aims at
_LOOK_AHEAD, _LEAST_LOOK_AHEAD = 1.0, 4.0  # s, m along the route in a manoeuvre
_EVASION_LEADS = (6, 10, 15, 22, 32, 48, 2**30)  # steps before the conflict at which a manoeuvre may begin
# (acceleration [m/s^2], offset to the right of the route [m]), in the order in which they are tried.
_MANOEUVRES = np.array(
    [(0, 0), (-2, 0), (-7, 0), (1, 0), (3, 0), *((a, d) for a in (0, -4) for d in (-2.5, 2.5))], float
)


class Restraint(NamedTuple):
    """The obstacles, and room to work in for each of some attackers."""

    obstacles: ObstacleTables
    attackers: Records  # ATTACKER, (n,)
    trials: Records  # POSE, (n, max_steps)
    routes: Records  # ROUTE_POINT, (n, max_steps + 1)


def make_restraint(bank: SceneBank, scenes: IntArray) -> Restraint:
    """Return room for one attacker on each of some packed scenes. The caller describes the attackers."""
    count, n_steps = len(scenes), bank.max_steps
    trials, routes = np.zeros((count, n_steps), POSE), np.empty((count, n_steps + 1), ROUTE_POINT)
    return Restraint(obstacles(bank, scenes), np.empty(count, ATTACKER), trials, routes)


@kernel
def describe_opponent(packed: Packed, worlds: Worlds, w: int, out: Record) -> None:
    """Write the ATTACKER that stands for the opponent of world `w`."""
    world, planned = worlds.state[w], worlds.planned[w, OPPONENT_PLAN]
    out.scene, out.ego, out.track, out.kind = world.scene, ego_row(packed, world), planned.track, planned.kind
    out.half_length, out.half_width = planned.half_length, planned.half_width


@kernel
def restrain_plans(packed: Packed, restraint: Restraint, plans: Records, rows: IntArray, clear: BoolArray) -> None:
    """Restrain some rows of POSEs, shape (any, at least n_steps), one for each attacker. Write which are clear."""
    for i in range(len(rows)):
        n_steps = packed.index[restraint.attackers[i].scene].n_steps
        clear[i] = restrain(packed, restraint, i, plans[rows[i], :n_steps])


@kernel
def restrain(packed: Packed, restraint: Restraint, i: int, plan: Records) -> bool:
    """Make attacker `i`'s plan feasible from `ATTACK_STEP` on. Return False if no manoeuvre keeps it clear."""
    attacker, trial = restraint.attackers[i], restraint.trials[i, : len(plan)]
    _track(attacker, plan)
    first = ATTACK_STEP + 0  # A plain integer: for a constant, Numba would compile the callee once more.
    conflict = first_conflict(packed, restraint.obstacles, attacker, plan, first, len(plan))
    if conflict < 0:
        return True
    route = restraint.routes[i, : build_route(plan, restraint.routes[i])]
    copy_poses(plan, trial, 0, conflict)
    for lead in _EVASION_LEADS:
        step = max(conflict - lead, ATTACK_STEP - 1)
        present = accelerations_at(plan, step, RECORDED_SPAN if step < ATTACK_STEP else 1)
        if go_on_clear(packed, restraint.obstacles, attacker, route, cursor_at_step(route, step), trial, step, present):
            copy_poses(trial, plan, step + 1, len(plan))
            return True
        if step < ATTACK_STEP:
            break
    return False


@kernel
def copy_poses(source: Records, target: Records, first: int, end: int) -> None:
    """Copy the POSEs of the steps from `first` and before `end`."""
    for step in range(first, end):
        target[step] = source[step]


@kernel
def _track(attacker: Record, plan: Records) -> None:
    """Replace a plan's future by that of a car which aims to be where the plan is, a little later."""
    limits, last = smooth_limits(attacker), plan[-1]
    present = accelerations_at(plan, ATTACK_STEP - 1, RECORDED_SPAN)
    for step in range(ATTACK_STEP, len(plan)):
        pose, ahead = plan[step - 1], step - 1 + _PREVIEW
        target, beyond = plan[min(ahead, len(plan) - 1)], DT * max(ahead - len(plan) + 1, 0)
        forward, left, speed = _seen_from(pose, target.x + beyond * last.vx, target.y + beyond * last.vy)
        distance = norm(forward, left) if forward > 0 else forward
        acceleration = 2 * (distance - speed * _PREVIEW * DT) / (_PREVIEW * (_PREVIEW + 1) * DT**2)
        present = advance(pose, present, acceleration, _curvature_to(forward, left), limits, plan[step])


@kernel
def _seen_from(pose: Record, x: float, y: float) -> tuple[float, float, float]:
    """Return how far a point lies ahead of and to the left of a POSE's motion [m], and the POSE's speed."""
    cos, sin, speed = travel(pose)
    return (x - pose.x) * cos + (y - pose.y) * sin, (y - pose.y) * cos - (x - pose.x) * sin, speed


@kernel
def _curvature_to(forward: float, left: float) -> float:
    return 2 * left / max(forward * forward + left * left, 1.0) if forward > 0 else 0.0


@kernel
def go_on_clear(
    packed: Packed,
    tables: ObstacleTables,
    attacker: Record,
    route: Records,
    cursor: int,
    poses: Records,
    step: int,
    present: tuple[float, float],
) -> bool:
    """Write after a step the POSEs of the first manoeuvre along a route that keeps clear. Return whether one does.

    Args:
        cursor: A segment of the route that the attacker has reached at that step.
        present: Its accelerations there; see `advance`.
    """
    for manoeuvre in _MANOEUVRES:
        first, reached, accelerations = step + 1, cursor, present
        while first < len(poses):  # A period at a time, so that a manoeuvre that fails ends early.
            end = min((first // PERIOD + 1) * PERIOD, len(poses))
            part = poses[first - 1 : end]
            reached, accelerations = follow_route(
                attacker, route, reached, part, accelerations, manoeuvre[0], manoeuvre[1]
            )
            if first_conflict(packed, tables, attacker, poses, first, end) >= 0:
                break
            first = end
        if first >= len(poses):
            return True
    return False


@kernel
def follow_route(
    attacker: Record,
    route: Records,
    cursor: int,
    poses: Records,
    present: tuple[float, float],
    acceleration: float,
    offset: float,
) -> tuple[int, tuple[float, float]]:
    """Write all POSEs but the first along a route, `offset` [m] to its right. Return the last cursor and `present`."""
    limits = smooth_limits(attacker)
    for step in range(1, len(poses)):
        pose = poses[step - 1]
        while cursor < len(route) - 2 and _past(route[cursor], pose) > route[cursor].length:
            cursor += 1
        along = route[cursor].along + _past(route[cursor], pose)
        x, y, aim = point_at(route, cursor, along + max(_LEAST_LOOK_AHEAD, _LOOK_AHEAD * norm(pose.vx, pose.vy)))
        forward, left, _ = _seen_from(pose, x + offset * route[aim].sin, y - offset * route[aim].cos)
        present = advance(pose, present, acceleration, _curvature_to(forward, left), limits, poses[step])
        poses[step].z = height_at(route, cursor, along)
    return cursor, present


@kernel
def _past(point: Record, pose: Record) -> float:
    return (pose.x - point.x) * point.cos + (pose.y - point.y) * point.sin
