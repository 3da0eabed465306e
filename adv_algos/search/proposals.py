"""Choosing attacks without playing them: each is aimed at a path that the ego has driven, which costs far less."""

import enum
import math
from typing import NamedTuple

import numpy as np

from adv_algos.search.changes import draw, mutate
from adv_algos.search.motion import AttackerTables, drive_plan
from adv_envs._support.arrays import FloatArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries.candidates import ATTACK_STEP
from adv_envs.adversaries.feasibility import first_limit_breach
from adv_envs.adversaries.obstacles import ObstacleTables, first_conflict
from adv_envs.sim.geometry import box_gap, boxes_overlap, norm
from adv_envs.sim.state import DT, EGO, Packed, Worlds, copy_pose, uniform


class Method(enum.IntEnum):
    """How a request turns its changes into those of an attack."""

    KEEP = 0  # As they are.
    DRAW = 1  # At random, until the attack could happen.
    AIM = 2  # At random, and then by climbing toward a hit on the ego's path.
    VARY = 3  # By a mutation that comes nearer to a hit on that path.


REQUEST = np.dtype(
    [
        ("random", "u8"),
        ("attacker", "i4"),
        ("method", "i4"),
        ("goal", "f8"),  # A miss below this ends the tries.
        ("miss", "f8"),  # The result of its tries; see `nearest_miss`. It is infinite if no try could happen.
        ("breach_step", "i4"),  # At which the resulting plan first leaves the road or touches somebody, or `NEVER`.
    ],
    align=True,
)
NEVER = 2**30
HIT = 0.65  # The largest miss that a hit on a moving ego's front can have.
_AIMING_TRIES, _VARYING_TRIES, _DRAWS = 32, 6, 4
_AFTER_MEETING = 5  # steps for which an attack must stay possible
_EXTENSION_STEPS, _JOINING_STEPS = 20, 6
_BUMPER = 0.05  # m, half the depth of the ego's front edge
_SLOWNESS, _STANDING_PENALTY, _SIDE_PENALTY = 0.6, 1.0, 0.7  # m
_STANDING = 0.3  # m/s
_SMALLEST_SCALE, _LARGEST_SCALE = 0.15, 1.5


class Bumper(NamedTuple):
    """The pose of the middle of the ego's front edge."""

    x: float
    y: float
    cos: float
    sin: float


@kernel
def nearest_miss(trail: Records, ego: Record, plan: Records, attacker: Record) -> tuple[float, int]:
    """Return how narrowly a moving ego's front misses an attacker, and the step of that.

    The miss is the least gap [m], plus a little for a slow ego, since creeping up to somebody is no promising start.

    Args:
        trail: The ego's POSEs. They end at the first that is not valid.
        ego: An ACTOR with the ego's size.
        plan: The attacker's POSEs.
        attacker: Its ATTACKER.
    """
    least, meeting = math.inf, ATTACK_STEP
    for step in range(ATTACK_STEP, attacker.n_steps):
        pose, other = trail[step], plan[step]
        if not pose.valid:
            break
        bumper = Bumper(pose.x + ego.half_length * pose.cos, pose.y + ego.half_length * pose.sin, pose.cos, pose.sin)
        gap = box_gap(bumper, _BUMPER, ego.half_width, other, attacker.half_length, attacker.half_width)
        speed = norm(pose.vx, pose.vy)
        miss = max(gap, 0.0) + _SLOWNESS / (1 + speed) + (_STANDING_PENALTY if speed < _STANDING else 0.0)
        touches = boxes_overlap(pose, ego.half_length, ego.half_width, other, attacker.half_length, attacker.half_width)
        if touches and gap > 0:
            return (miss + _SIDE_PENALTY, step) if miss < least else (least + _SIDE_PENALTY, step)
        if miss < least:
            least, meeting = miss, step
        if touches:
            break
    return least, meeting


@kernel
def propose(
    begin: int,
    end: int,
    packed: Packed,
    scenes: Worlds,
    tables: AttackerTables,
    obstacles: ObstacleTables,
    requests: Records,
    aims: Records,
    changes: FloatArray,
    plans: Records,
    spare_changes: FloatArray,
) -> None:
    """Fulfil some REQUESTs.

    Args:
        scenes: A started world without plans for each scene.
        aims: The ego's POSEs that each request aims at, shape (n, max_steps).
        changes: Those that each starts from, and afterwards the result; shape (n, *changes.SHAPE).
        plans: The resulting POSEs, shape (n, max_steps).
        spare_changes: Room for two more changes for each request.
    """
    for i in range(begin, end):
        request, attacker = requests[i], tables.attackers[requests[i].attacker]
        ego = scenes.actors[attacker.scene, EGO]
        if request.method == Method.KEEP:
            request.miss = 0.0
        else:
            _choose_changes(packed, tables, obstacles, request, ego, aims[i], changes[i], spare_changes[i], plans[i])
        if request.miss < math.inf:
            drive_plan(tables, request.attacker, changes[i], plans[i], attacker.n_steps)
            step = first_conflict(packed, obstacles, attacker, plans[i], _first_step(attacker), attacker.n_steps)
            request.breach_step = step if step >= 0 else NEVER


@kernel
def _choose_changes(
    packed: Packed,
    tables: AttackerTables,
    obstacles: ObstacleTables,
    request: Record,
    ego: Record,
    aim: Records,
    changes: FloatArray,
    spare_changes: FloatArray,
    plan: Records,
) -> None:
    """Try changes by a request's method. Leave the best that could happen in `changes`, and its miss in the request."""
    attacker, method = tables.attackers[request.attacker], request.method
    tried, origin = spare_changes[0], spare_changes[1]
    end = ATTACK_STEP
    while end < attacker.n_steps and aim[end].valid:
        end += 1
    end, request.miss = min(end + _AFTER_MEETING, attacker.n_steps), math.inf
    _copy(changes, origin)
    for number in range(_VARYING_TRIES if method == Method.VARY else _AIMING_TRIES):
        _copy(origin, tried)
        if method == Method.DRAW or (method == Method.AIM and (number < _DRAWS or request.miss == math.inf)):
            draw(tried, attacker.bounds, request)
        else:
            scale = _SMALLEST_SCALE * (_LARGEST_SCALE / _SMALLEST_SCALE) ** uniform(request)
            mutate(tried, attacker.bounds, 2 * scale if method == Method.AIM else scale, request)
        drive_plan(tables, request.attacker, tried, plan, end)
        miss, meeting = nearest_miss(aim, ego, plan, attacker)
        if miss >= request.miss or not _could_happen(packed, obstacles, attacker, plan[:end], meeting):
            continue
        request.miss = miss
        _copy(tried, changes)
        if miss < request.goal:
            return
        if method == Method.AIM:
            _copy(tried, origin)


@kernel
def _could_happen(packed: Packed, obstacles: ObstacleTables, attacker: Record, poses: Records, meeting: int) -> bool:
    """Return whether a plan is possible until just after a step. Only where it leaves its log can it pass a limit."""
    end = min(meeting + _AFTER_MEETING + 1, len(poses))
    return (
        first_conflict(packed, obstacles, attacker, poses, _first_step(attacker), end) < 0
        and first_limit_breach(attacker.kind, poses, ATTACK_STEP, ATTACK_STEP + _JOINING_STEPS)[0] < 0
    )


@kernel
def _first_step(attacker: Record) -> int:
    return 0 if attacker.is_added else ATTACK_STEP


@kernel
def _copy(source: FloatArray, target: FloatArray) -> None:
    for row in range(source.shape[0]):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]


@kernel
def measure_misses(
    begin: int, end: int, packed: Packed, worlds: Worlds, attackers: Records, trails: Records, misses: FloatArray
) -> None:
    """Write the miss of each world's finished episode, given its ATTACKER, and its trail as an aim for later attacks.

    The trail goes on straight for two seconds after the episode's end, so that an attack can also be aimed there.
    """
    for w in range(begin, end):
        trail, last = trails[w], min(worlds.state[w].step, trails.shape[1] - 1)
        for step in range(last + 1):
            copy_pose(worlds.trails[w, step], trail[step])
        misses[w] = nearest_miss(trail, worlds.actors[w, EGO], worlds.plans[w, 0], attackers[w])[0]
        for step in range(last + 1, min(last + 1 + _EXTENSION_STEPS, len(trail))):
            before, pose = trail[step - 1], trail[step]
            copy_pose(before, pose)
            pose.x, pose.y = before.x + DT * before.vx, before.y + DT * before.vy
