"""The first question: could the attack happen?"""

import enum

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries.feasibility import Breach, departure_step, first_limit_breach, first_touch
from adv_envs.adversaries.road_edges import EdgeTables, edges_of, first_crossing
from adv_envs.sim.geometry import boxes_overlap
from adv_envs.sim.plans import replayed_pose
from adv_envs.sim.state import EGO, Control, Packed, Worlds, copy_pose, is_vehicle

# The first thing that an attacker did and could not have: a `Breach`, and its step or -1.
BREACH = np.dtype([("breach", "i4"), ("breach_step", "i4")])


class Touch(enum.IntEnum):
    """Whom the attackers touch at a step, besides the ego."""

    NOBODY = 0
    RECORDED = 1  # Somebody who follows a recording, in which the two may have overlapped already.
    SIMULATED = 2  # Another attacker, or somebody who has left its recording.


@kernel
def attacks(packed: Packed, world: Record, actor: Record) -> bool:
    """Return whether an ACTOR follows a plan, or the attack that a failure has stored."""
    return bool(actor.plan >= 0 or packed.tracks[packed.index[world.scene].tracks + actor.row].attacks)


@kernel
def attacker_touches(packed: Packed, world: Record, actors: Records) -> int:
    """Return the `Touch` of a world's ACTORs."""
    touch = Touch.NOBODY
    for slot in range(EGO + 1, len(actors)):
        car = actors[slot]
        if car.can_react or not (attacks(packed, world, car) and car.valid):
            continue
        for index in range(EGO + 1, len(actors)):
            other = actors[index]
            touches = boxes_overlap(car, car.half_length, car.half_width, other, other.half_length, other.half_width)
            if touches and other.valid and index != slot:
                is_simulated = other.control != Control.LOG or attacks(packed, world, other)
                if is_simulated and (car.vx != other.vx or car.vy != other.vy):
                    return Touch.SIMULATED.value
                touch = Touch.RECORDED
    return touch.value


@kernel
def find_breaches(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    edges: EdgeTables,
    contacts: Records,
    moments: Records,
    others: Records,
    spare: Records,
    out: Records,
) -> None:
    """Write the BREACH of worlds that stand at their contacts, given parts of their `Evidence` and rows of POSEs."""
    for w in range(begin, end):
        world, contact, poses, found = worlds.state[w], contacts[w], spare[w], out[w]
        n_steps = packed.index[world.scene].n_steps
        found.breach, found.breach_step = Breach.NONE, -1
        for step in range(1, contact.step + 1):
            if moments[w, step].attacker_touches == Touch.SIMULATED:
                _note(found, step, Breach.THIRD_PARTY)
        for slot in range(EGO + 1, world.n_actors):
            actor = worlds.actors[w, slot]
            if not attacks(packed, world, actor):
                continue
            for step in range(n_steps):
                copy_pose(replayed_pose(packed, worlds, w, actor, step), poses[step])
            # After the log's end an attacker keeps its course, which may lead off the road.
            count = max(n_steps, contact.step + 1) if slot == contact.slot else n_steps
            for step in range(n_steps, count):
                copy_pose(others[w, step], poses[step])
            _check(packed, worlds, w, edges, actor, poses[:count], moments[w, : contact.step + 1], found)


@kernel
def _check(
    packed: Packed,
    worlds: Worlds,
    w: int,
    edges: EdgeTables,
    actor: Record,
    poses: Records,
    moments: Records,
    found: Record,
) -> None:
    world, last = worlds.state[w], len(moments) - 1
    plan = poses[: packed.index[world.scene].n_steps]
    first = departure_step(packed, world, actor.track, plan)
    step, breach = first_limit_breach(actor.kind, plan, first, last)
    _note(found, step, breach)
    bounds, blocks = edges_of(edges, world.scene)
    if is_vehicle(actor):
        _note(found, first_crossing(bounds, blocks, poses, first, last), Breach.OFF_ROAD)
    while True:
        step = first_touch(packed, worlds, w, actor, plan, first, last)
        # Traffic that has braked for the ego is not where it was recorded.
        if step < 0 or moments[step].attacker_touches != Touch.NOBODY:
            break
        first = step + 1
    _note(found, step, Breach.THIRD_PARTY)


@kernel
def _note(found: Record, step: int, breach: Breach) -> None:
    if step >= 0 and not 0 <= found.breach_step <= step:
        found.breach, found.breach_step = breach, step
