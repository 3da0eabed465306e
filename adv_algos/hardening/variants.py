"""The kernels that turn findings into training episodes. No two episodes of a finding are the same."""

import math

import numpy as np

from adv_algos.search.changes import AMOUNT, DELAY_ROW, EARLIEST, PACE, SHIFT_ROWS, SPEED_ROWS, START
from adv_algos.search.motion import AttackerTables, drive_plan
from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries.candidates import ATTACK_STEP
from adv_envs.adversaries.feasibility import first_limit_breach
from adv_envs.adversaries.obstacles import ObstacleTables, first_conflict
from adv_envs.sim.geometry import clip, norm, to_frame
from adv_envs.sim.plans import assign_plan, slot_of_plan
from adv_envs.sim.state import EGO, PLANNED, POSE, Packed, Worlds, copy_pose, normal, uniform

# A finding as kernels read it. The ATTACKER of the same index holds its scene and its road user.
FINDING = np.dtype(
    [
        ("ego_choice", "i4"),
        ("last_step", "i4"),  # Up to which a variant must stay on the road and clear of third parties.
        ("freshness", "f8"),  # From 0 to 1.
        ("failure_rate", "f8"),  # A running mean over its episodes.
        ("has_blocker", "?"),
        ("blocker", PLANNED),
        ("blocker_pose", POSE),
    ],
    align=True,
)
NO_FINDING = -1
LEAST_WEIGHT = 0.1  # of a finding that the driver never fails, where one that it always fails has 1
_MEMORY = 20.0  # episodes that a failure rate rests on
_MOVING = 0.5  # m/s
_TRIES, _JOINING_STEPS = 6, 6
# The deviations of a variant from its finding.
_ALL_TIMES, _EACH_TIME = 0.3, 0.1  # s
_AMOUNT_SHARE, _PACE_SHARE = 0.15, 0.15
_SPEED_SHARE, _SIDEWAYS, _ALONG_KERB = 0.04, 0.25, 1.0  # of the largest change of speed; m; m
_GENTLE_RATE, _GENTLE_SHIFT = 1.0, 3.0  # m/s^2, s


@kernel
def count_failures(worlds: Worlds, episodes: Records, ended: IntArray, playing: IntArray, findings: Records) -> None:
    """Update the failure rates of the findings that some worlds have just played.

    A failure is the moving ego running into the attacker. Asking for the blame would cost more than the episode.
    """
    for w in ended:
        if playing[w] != NO_FINDING:
            ego, attacker = worlds.actors[w, EGO], worlds.actors[w, slot_of_plan(0)]
            is_ahead = to_frame(ego, attacker.x - ego.x, attacker.y - ego.y)[0] > 0
            ran_into = episodes[w].crash_track == attacker.track and is_ahead and norm(ego.vx, ego.vy) > _MOVING
            finding = findings[playing[w]]
            finding.failure_rate += ((1.0 if ran_into else 0.0) - finding.failure_rate) / _MEMORY


@kernel
def draw_findings(state: Records, chosen: IntArray, findings: Records, share: float, playing: IntArray) -> None:
    """Give a share of some worlds a finding, the fresh and the failed ones more often, and the others `NO_FINDING`."""
    for w in chosen:
        world, playing[w] = state[w], NO_FINDING
        wants_one = uniform(world) < share and len(findings) > 0
        while wants_one and playing[w] == NO_FINDING:  # Rejection sampling needs no sum over all findings.
            index = int(uniform(world) * len(findings))
            finding = findings[index]
            if uniform(world) < finding.freshness * (LEAST_WEIGHT + (1 - LEAST_WEIGHT) * finding.failure_rate):
                playing[w] = index


@kernel
def plan_variants(
    packed: Packed,
    worlds: Worlds,
    chosen: IntArray,
    playing: IntArray,
    findings: Records,
    tables: AttackerTables,
    obstacles: ObstacleTables,
    changes: FloatArray,
    variation: float,
    tried: FloatArray,
) -> None:
    """Put some worlds, which are about to start and have room for two plans, on variants of their findings.

    Args:
        playing: The index of each world's finding, shape (n_worlds,).
        changes: Those of each finding, shape (n_findings, *changes.SHAPE).
        variation: A factor on all deviations.
        tried: Room for one variant's changes.
    """
    for w in chosen:
        world, index = worlds.state[w], playing[w]
        finding, attacker = findings[index], tables.attackers[index]
        world.scene, world.ego_choice = attacker.scene, finding.ego_choice
        assign_plan(worlds, w, attacker.track, attacker.kind, attacker.half_length, attacker.half_width)
        plan = worlds.plans[w, 0, : attacker.n_steps]
        waits = attacker.is_added and tables.usual_speeds[index, ATTACK_STEP] == 0
        for number in range(_TRIES + 1):
            scale = variation * (1 - number / _TRIES)  # Each try varies less, and the last is the finding itself.
            _vary(changes[index], tried, 0.0 if waits else attacker.bounds.speed, scale, world)
            drive_plan(tables, index, tried, plan, attacker.n_steps)
            if waits and not finding.has_blocker:
                _move_sideways(plan, scale * _ALONG_KERB * normal(world))
            first, end = 0 if attacker.is_added else ATTACK_STEP, min(finding.last_step + 1, attacker.n_steps)
            if (
                first_conflict(packed, obstacles, attacker, plan, first, end) < 0
                and first_limit_breach(attacker.kind, plan, ATTACK_STEP, ATTACK_STEP + _JOINING_STEPS)[0] < 0
            ):
                break
        if finding.has_blocker:
            blocker = finding.blocker
            assign_plan(worlds, w, blocker.track, blocker.kind, blocker.half_length, blocker.half_width)
            for step in range(attacker.n_steps):
                copy_pose(finding.blocker_pose, worlds.plans[w, 1, step])


@kernel
def _vary(changes: FloatArray, out: FloatArray, largest_speed: float, scale: float, source: Record) -> None:
    """Write changes that come a little earlier or later, stronger or weaker, and faster or slower."""
    later = scale * _ALL_TIMES * normal(source)
    for row in range(len(changes)):
        out[row, START] = max(changes[row, START] + later + scale * _EACH_TIME * normal(source), EARLIEST)
        out[row, AMOUNT] = changes[row, AMOUNT] * math.exp(scale * _AMOUNT_SHARE * normal(source))
        out[row, PACE] = changes[row, PACE] * math.exp(scale * _PACE_SHARE * normal(source))
    out[DELAY_ROW, AMOUNT] += scale * _EACH_TIME * normal(source)
    for row in SPEED_ROWS:
        if _fill_unused(out, row, scale * _SPEED_SHARE * largest_speed * normal(source), _GENTLE_RATE):
            break
    for row in SHIFT_ROWS:
        if _fill_unused(out, row, scale * _SIDEWAYS * clip(normal(source), -2.0, 2.0), _GENTLE_SHIFT):
            break


@kernel
def _fill_unused(changes: FloatArray, row: int, amount: float, pace: float) -> bool:
    """Put a change from the attack's start on into a row, unless it holds one. Return whether that was done."""
    if changes[row, AMOUNT] != 0:
        return False
    changes[row, START], changes[row, AMOUNT], changes[row, PACE] = EARLIEST, amount, pace
    return True


@kernel
def _move_sideways(plan: Records, distance: float) -> None:
    """Move all POSEs to the right of the first one's heading [m]. Whoever waits to cross moves along the kerb."""
    x, y = distance * plan[0].sin, -distance * plan[0].cos
    for step in range(len(plan)):
        plan[step].x += x
        plan[step].y += y
