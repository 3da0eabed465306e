"""The moment of a run's first contact.

The engine tests for contact every 0.1 s. In that time a braking car loses 1 m/s, and a corner can graze another and
come free. So this looks between the steps as well.
"""

import math

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.sim.engine import Engine
from adv_envs.sim.geometry import boxes_overlap, norm
from adv_envs.sim.map.routes import ego_row
from adv_envs.sim.state import EGO, POSE, Packed, Worlds

# `step` is fractional, and infinite without a contact. The speeds are the ego's own and that relative to the target.
CONTACT = np.dtype([("step", "f8"), ("speed", "f8"), ("closing_speed", "f8")])
_PROBES, _HALVINGS = 20, 8  # in a step, and then between two probes


def first_contacts(engine: Engine) -> Records:
    """Return the CONTACT of each world's episode so far. Everybody but the ego must have kept to the log."""
    contacts = np.zeros(engine.n_worlds, CONTACT)
    _find_contacts(engine.bank.packed, engine.worlds, np.zeros(2, POSE), contacts)
    return contacts


@kernel
def _find_contacts(packed: Packed, worlds: Worlds, spare: Records, contacts: Records) -> None:
    for w in range(len(contacts)):
        world, ego, trail, contact = worlds.state[w], worlds.actors[w, EGO], worlds.trails[w], contacts[w]
        scene = packed.index[world.scene]
        contact.step = math.inf
        for row in range(scene.n_tracks):
            if row == ego_row(packed, world):
                continue
            target, log = packed.tracks[scene.tracks + row], packed.log[scene.log + row :]
            for step in range(min(world.step, scene.n_steps - 1)):
                if step >= contact.step:
                    break
                poses = (trail[step], trail[step + 1], log[step * scene.n_tracks], log[(step + 1) * scene.n_tracks])
                share = _first_touch(ego, target, poses, spare)
                if step + share < contact.step:
                    _touches(ego, target, poses, share, spare)
                    contact.step, contact.speed = step + share, norm(spare[0].vx, spare[0].vy)
                    contact.closing_speed = abs(spare[0].vx - spare[1].vx)


@kernel
def _first_touch(ego: Record, target: Record, poses: tuple[Record, ...], spare: Records) -> float:
    """Return the share of a step after which the boxes touch, or infinity. `poses` has each one's before and after."""
    x, y = poses[2].x - poses[0].x, poses[2].y - poses[0].y
    moved = norm(poses[3].x - poses[1].x - x, poses[3].y - poses[1].y - y)
    if norm(x, y) > moved + ego.half_length + ego.half_width + target.half_length + target.half_width:
        return math.inf
    for probe in range(1, _PROBES + 1):
        low, high = (probe - 1) / _PROBES, probe / _PROBES
        if _touches(ego, target, poses, high, spare):
            for _ in range(_HALVINGS):
                middle = (low + high) / 2
                low, high = (low, middle) if _touches(ego, target, poses, middle, spare) else (middle, high)
            return high
    return math.inf


@kernel
def _touches(ego: Record, target: Record, poses: tuple[Record, ...], share: float, spare: Records) -> bool:
    """Put the two POSEs of `spare` at a share of the step, and return whether the boxes touch there."""
    _blend(poses[0], poses[1], share, spare[0])
    _blend(poses[2], poses[3], share, spare[1])
    return boxes_overlap(spare[0], ego.half_length, ego.half_width, spare[1], target.half_length, target.half_width)


@kernel
def _blend(before: Record, after: Record, share: float, out: Record) -> None:
    rest = 1 - share
    out.x, out.y = rest * before.x + share * after.x, rest * before.y + share * after.y
    out.cos, out.sin = rest * before.cos + share * after.cos, rest * before.sin + share * after.sin
    out.vx, out.vy = rest * before.vx + share * after.vx, rest * before.vy + share * after.vy
