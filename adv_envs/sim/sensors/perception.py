"""Faulty perception: the ego sees the other road users late, displaced, or not at all.

The result is a second array of ACTORs, `Engine.perceived`, which observers and planners read in place of the true one.
It and its history are attachments, and its random numbers are a hash of the episode, the step and the road user. So a
restored world perceives the same again, and the traffic and the attack do not depend on the perception.
"""

import dataclasses
import statistics
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from adv_envs._support.arguments import check_flag, check_keywords, check_number
from adv_envs._support.arrays import IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.errors import InputError
from adv_envs.sim.engine import PERCEIVED, Engine
from adv_envs.sim.geometry import norm
from adv_envs.sim.sensors.occlusion import is_occluded
from adv_envs.sim.state import ACTOR, DT, EGO, POSE, Packed, Worlds, copy_pose

MAX_NOISE = 5.0  # m
MAX_DELAY = 2.0  # s
MAX_SEED = 2**62
_PAST = "perceived_past"  # The attachment with each actor's last POSEs, in a ring of one more than the delay's steps.
_HEADING_NOISE = 0.1  # rad for each metre of `noise`

# Each 12 bits of a hash choose one of these values of the standard normal distribution.
_NORMAL_BITS = 12
_NORMALS = np.array(
    [statistics.NormalDist().inv_cdf((i + 0.5) / 2**_NORMAL_BITS) for i in range(2**_NORMAL_BITS)], np.float32
)


class _Faults(NamedTuple):
    """A `Perception` as the kernel takes it."""

    noise: float
    n_frames: int
    dropout: float
    occlusion: bool
    seed: int  # -1 for the episode's own


@dataclasses.dataclass(frozen=True, kw_only=True)
class Perception:
    """What goes wrong when the ego perceives other road users. Its own state, the map and the lights stay exact.

    Attributes:
        noise: The standard deviation of each coordinate of a position [m]. A velocity's is the same number in m/s,
            and a heading's a tenth of it in rad. Each step draws anew.
        delay: The age of what is perceived [s], in whole steps of 0.1 s.
        dropout: The chance that a road user is missing, at each step.
        occlusion: Whether vehicles hide whoever is wholly behind them.
        seed: If given, all episodes on a scene have the same noise and dropout, so that a crash repeats. By default
            they follow the environment's seed, and differ between episodes.
    """

    noise: float = 0.0
    delay: float = 0.0
    dropout: float = 0.0
    occlusion: bool = False
    seed: int | None = None

    def __post_init__(self) -> None:
        check_number("perception's noise, in metres,", self.noise, 0, MAX_NOISE)
        check_number("perception's delay, in seconds,", self.delay, 0, MAX_DELAY)
        check_number("perception's dropout, a chance,", self.dropout, 0, 1)
        check_flag("perception's occlusion", self.occlusion)
        if self.seed is not None:
            check_number("perception's seed", self.seed, 0, MAX_SEED, integer=True)
        if abs(self.delay - DT * round(self.delay / DT)) > 1e-6:
            raise InputError(f"perception's delay of {self.delay!r} s lies between two steps. Give a multiple of {DT}.")

    @classmethod
    def from_argument(cls, value: Any) -> Self | None:
        """Return the faults that the argument `perception` asks for, or None if it asks for none."""
        if value is None:
            return None
        names = [field.name for field in dataclasses.fields(cls)]
        if not isinstance(value, Mapping):
            raise InputError(f"perception={value!r} is not a dict. Give one with any of: {', '.join(names)}.")
        check_keywords("perception", value, names)
        perception = cls(**value)
        return perception if perception.to_dict().keys() - {"seed"} else None

    def to_dict(self) -> dict[str, float]:
        """Return the faults that are switched on, and any seed, as plain values."""
        numbers = {"noise": float(self.noise), "delay": round(float(self.delay), 1), "dropout": float(self.dropout)}
        faults = {name: value for name, value in (numbers | {"occlusion": bool(self.occlusion)}).items() if value}
        return faults if self.seed is None else faults | {"seed": int(self.seed)}

    def update(self, engine: Engine, worlds: IntArray, *, is_start: bool = False) -> None:
        """Fill `engine.perceived` in some worlds after a step.

        At a start there is no past, so the present stands in for it until the delay is over.
        """
        n_frames, seed = round(self.delay / DT) + 1, -1 if self.seed is None else int(self.seed)
        faults = _Faults(float(self.noise), n_frames, float(self.dropout), bool(self.occlusion), seed)
        n_slots = engine.worlds.actors.shape[1]
        perceived = engine.attachment(PERCEIVED, ACTOR, n_slots)
        past = engine.attachment(_PAST, POSE, n_slots * n_frames)
        engine.run(_perceive, len(worlds), worlds, faults, is_start, past, perceived)


def forget_perception(engine: Engine) -> None:
    """Make `engine.perceived` the truth."""
    engine.attached.pop(PERCEIVED, None)
    engine.attached.pop(_PAST, None)


@kernel
def _perceive(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    chosen: IntArray,
    faults: _Faults,
    is_start: bool,
    past: Records,
    out: Records,
) -> None:
    n_frames = faults.n_frames
    for w in chosen[begin:end]:
        world = worlds.state[w]
        actors, newest, oldest = worlds.actors[w, : world.n_actors], world.step % n_frames, (world.step + 1) % n_frames
        if is_start:
            for index in range(past.shape[1]):
                past[w, index].valid = False
        seed = world.noise_seed if faults.seed < 0 else _scene_seed(faults.seed, worlds.trails[w, 0])
        out[w, EGO] = actors[EGO]
        for slot in range(EGO + 1, len(actors)):
            frames = past[w, slot * n_frames :]
            _sense(actors, slot, faults, _hash(seed, world.step, actors[slot].key), frames[newest])
            if is_start:
                for frame in range(n_frames):
                    copy_pose(frames[newest], frames[frame])
            out[w, slot] = actors[slot]
            copy_pose(frames[oldest], out[w, slot])


@kernel
def _sense(actors: Records, slot: int, faults: _Faults, bits: np.uint64, pose: Record) -> None:
    """Write the POSE that the ego's sensors measure for an actor now, given 64 random bits."""
    copy_pose(actors[slot], pose)
    if not pose.valid:
        return
    is_dropped = float(_mix(bits) >> np.uint64(11)) * 2.0**-53 < faults.dropout
    if is_dropped or (faults.occlusion and is_occluded(actors, slot)):
        pose.valid = False
    elif faults.noise > 0:
        pose.x += faults.noise * _normal(bits, 0)
        pose.y += faults.noise * _normal(bits, 1)
        pose.vx += faults.noise * _normal(bits, 2)
        pose.vy += faults.noise * _normal(bits, 3)
        # This turns by twice the arctangent of `half`, which is nearly twice `half`, and needs no trigonometry.
        half = _HEADING_NOISE / 2 * faults.noise * _normal(bits, 4)
        cos, sin = (
            (1 - half * half) * pose.cos - 2 * half * pose.sin,
            (1 - half * half) * pose.sin + 2 * half * pose.cos,
        )
        pose.cos, pose.sin = cos / norm(cos, sin), sin / norm(cos, sin)


@kernel
def _scene_seed(seed: int, start: Record) -> np.uint64:
    """Return a seed that differs between scenes. The ego's first POSE, unlike an id, survives storing a failure."""
    return _hash(np.uint64(seed), round(1000 * start.cos), round(1000 * norm(start.vx, start.vy)))


@kernel
def _hash(seed: np.uint64, first: int, second: int) -> np.uint64:
    """Return 64 random bits for a seed and two integers of 32 bits."""
    return _mix(_mix(~seed) ^ np.uint64(np.int64(first) << 32 | np.int64(second)))


@kernel
def _mix(bits: np.uint64) -> np.uint64:
    """Hash 64 bits, by the last step of MurmurHash3."""
    bits = (bits ^ (bits >> np.uint64(33))) * np.uint64(0xFF51AFD7ED558CCD)
    bits = (bits ^ (bits >> np.uint64(33))) * np.uint64(0xC4CEB9FE1A85EC53)
    return bits ^ (bits >> np.uint64(33))


@kernel
def _normal(bits: np.uint64, number: int) -> float:
    """Return one of the five standard normal numbers in a hash."""
    return float(_NORMALS[bits >> np.uint64(_NORMAL_BITS * number) & np.uint64(2**_NORMAL_BITS - 1)])
