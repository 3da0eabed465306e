"""Replays each crash, with the careful driver as a passenger, and writes down what the verdict needs."""

from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import Records
from adv_envs._support.jit import kernel
from adv_envs.analysis.blame.attackers import attacker_touches
from adv_envs.sim.contact import first_contact
from adv_envs.sim.control.references.duties import Duty, dutiful_acceleration, speed_limit
from adv_envs.sim.control.references.watching import DRIVER, WATCH, forget, is_in_sight, is_watched
from adv_envs.sim.geometry import norm, to_frame
from adv_envs.sim.map.lanes import LaneTables
from adv_envs.sim.map.lights import enters_on_red
from adv_envs.sim.map.routes import ego_route
from adv_envs.sim.replaying import restart, step_to
from adv_envs.sim.state import ACTOR, EGO, POSE, Packed, Worlds

_NOTED_DUTIES = Duty.DISTANCE + Duty.GIVING_WAY

# One step of an episode.
MOMENT = np.dtype(
    [
        ("travelled", "f8"),  # m along the ego's trail
        ("lateral", "f4"),  # m to the right of the route, of the ego's centre
        ("front_lateral", "f4"),  # and of its front
        ("speed_limit", "f4"),
        ("cursor", "i4"),  # The ego's segment of the route.
        ("enters_on_red", "?"),
        ("in_sight", "?"),  # The other is.
        ("attacker_touches", "u1"),  # A `Touch`.
    ],
    align=True,
)

CONTACT = np.dtype(
    [
        ("step", "i4"),  # -1 if the episode had none.
        ("slot", "i4"),  # The other's.
        ("watched", "i4"),  # The slot that the evidence is about.
    ]
)


class Evidence(NamedTuple):
    """A row for each crash. All but `contacts` have a column for each step up to the contact."""

    contacts: Records  # CONTACT
    trails: Records  # POSE of the ego
    others: Records  # ACTOR that it touches in the end; not valid while that is absent
    moments: Records  # MOMENT
    drivers: Records  # DRIVER, after it has looked around
    watches: Records  # Its WATCH of the other.


class Workspace(NamedTuple):
    """A row of working memory for each crash."""

    drivers: Records  # DRIVER
    watches: Records  # WATCH for each slot
    poses: Records  # POSE for each step of a scene
    is_ignored: Records  # A bool for each slot.

    @classmethod
    def empty(cls, worlds: Worlds) -> "Workspace":
        """Return one for all of these worlds."""
        slots, steps = worlds.actors.shape, worlds.trails.shape
        return cls(np.zeros(slots[0], DRIVER), np.zeros(slots, WATCH), np.zeros(steps, POSE), np.zeros(slots, bool))


def empty_evidence(trails: Records) -> Evidence:
    """Return the evidence to fill for episodes with these POSEs of the egos, shape (n, steps)."""
    tables = (np.zeros(trails.shape, dtype) for dtype in (ACTOR, MOMENT, DRIVER, WATCH))
    return Evidence(np.zeros(len(trails), CONTACT), trails, *tables)


@kernel
def gather_evidence(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    lanes: LaneTables,
    reactive: bool,
    space: Workspace,
    evidence: Evidence,
) -> None:
    """Replay worlds up to their first contacts, and leave them there.

    The evidence is about whom the ego touches before the replay. If that is somebody else, call this again.
    """
    for w in range(begin, end):
        world, ego, contact, trail = worlds.state[w], worlds.actors[w, EGO], evidence.contacts[w], evidence.trails[w]
        last, slot = world.step, max(first_contact(worlds.actors[w, : world.n_actors], EGO), EGO + 1)
        route, driver, travelled = ego_route(packed, world), space.drivers[w], 0.0
        restart(packed, worlds, w, reactive)
        forget(driver, space.watches[w])
        contact.step, contact.watched, along_before = -1, slot, float(ego.along)
        for step in range(last + 1):
            if step > 0:
                travelled += norm(trail[step].x - ego.x, trail[step].y - ego.y)
                step_to(packed, worlds, w, trail[step], reactive)
            actors, moment = worlds.actors[w, : world.n_actors], evidence.moments[w, step]
            dutiful_acceleration(packed, lanes, world, actors, driver, space.watches[w], slot, np.int64(_NOTED_DUTIES))
            moment.travelled, moment.lateral, moment.cursor = travelled, ego.lateral, ego.cursor
            moment.front_lateral = ego.lateral - ego.half_length * to_frame(route[ego.cursor], ego.cos, ego.sin)[1]
            moment.speed_limit = speed_limit(packed, world, ego)
            moment.enters_on_red, along_before = enters_on_red(packed, world, ego, along_before), float(ego.along)
            evidence.drivers[w, step] = driver
            evidence.others[w, step].valid = moment.in_sight = False
            watch = evidence.watches[w, step]
            watch.step = watch.danger_steps = watch.alarm_steps = 0
            watch.has_priority = False
            if slot < len(actors):
                evidence.others[w, step], moment.in_sight = actors[slot], is_in_sight(actors, slot)
                if is_watched(driver, space.watches[w, slot]):
                    evidence.watches[w, step] = space.watches[w, slot]
            moment.attacker_touches = attacker_touches(packed, world, actors)
            contact.slot = first_contact(actors, EGO)
            if step > 0 and contact.slot >= 0:
                contact.step = step
                break
