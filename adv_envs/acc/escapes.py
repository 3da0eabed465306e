"""The last and the gentlest braking that would have saved a follower, against the live lead."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray
from adv_envs.acc import stepping
from adv_envs.acc.task import FollowerTask
from adv_envs.acc.vehicle import DT, braking_pedal
from adv_envs.analysis.trials import MARGIN, EscapeLimits, onset_of

_KEPT_TICKS = 400  # A history reaches this far back.
_DECELERATION_STEP = 0.5  # m/s^2 between the forces that are tried


class History:
    """The states of each world over its last 16 seconds. The task must have `record=True`."""

    def __init__(self, task: FollowerTask) -> None:
        self.task = task
        # The records are kept as bytes, which NumPy copies faster.
        self.states = np.zeros((_KEPT_TICKS, task.n_worlds, task.episodes.itemsize), np.uint8)

    def keep(self, worlds: IntArray) -> None:
        """Store the present state of these worlds."""
        episodes = self.task.episodes
        self.states[episodes["ticks"][worlds] % _KEPT_TICKS, worlds] = episodes[:, None].view(np.uint8)[worlds]


@dataclasses.dataclass(frozen=True)
class Braking:
    """An escape, in which the follower holds one pedal from `tick` on.

    Attributes:
        tick: When it starts.
        pedal: The pedal that it holds.
        deceleration: The most that this pedal gives [m/s^2].
        trace: The `gap` and the `speed` at each later tick, until no lead can touch the follower.
    """

    tick: int
    pedal: float
    deceleration: float
    trace: dict[str, FloatArray]


@dataclasses.dataclass(frozen=True)
class Escapes:
    """What braking could have done about a crash.

    Attributes:
        onset: The tick at which the lead first holds a collision course, or None if it never does.
        last: The latest escape allowed, or None.
        gentlest: The gentlest escape from the earliest start allowed, or else from the last escape's start.
    """

    onset: int | None
    last: Braking | None = None
    gentlest: Braking | None = None


def find_escapes(history: History, world: int, limits: EscapeLimits) -> Escapes:
    """Try braking from each tick allowed, and then with each force, before the crash that ended a world's episode."""
    trace = history.task.trace(world)
    on_course = trace["gap"] <= limits.course_horizon * (trace["speed"] - trace["lead_speed"])
    onset, contact = onset_of(on_course, DT), len(on_course) - 1
    if onset is None:
        return Escapes(None)
    ticks = range(max(onset + limits.reaction_steps(DT), contact - _KEPT_TICKS), contact)
    hardest = limits.max_acceleration
    last = _first_that_escapes(history, world, [(tick, hardest) for tick in reversed(ticks)])
    if last is None:
        return Escapes(onset)
    decelerations = [*np.arange(_DECELERATION_STEP, hardest, _DECELERATION_STEP).tolist(), hardest]
    attempts = list(itertools.product((ticks[0], last.tick), decelerations))
    return Escapes(onset, last, _first_that_escapes(history, world, attempts))


def _first_that_escapes(history: History, world: int, attempts: Sequence[tuple[int, float]]) -> Braking | None:
    """Return the first attempt that avoids the crash. Each is a tick to start at, and a deceleration [m/s^2]."""
    if not attempts:
        return None
    top_speed = float(history.task.trace(world)["speed"].max()) + 1
    ticks = np.array([tick for tick, _ in attempts])
    pedals = np.array([[braking_pedal(deceleration, top_speed)] for _, deceleration in attempts], np.float32)
    config = dataclasses.replace(history.task.config, autopilot=None, record=False, action_repeat=1)
    trials = FollowerTask(len(attempts), config)
    trials.reset(trials.all_worlds)
    episodes, lead = trials.episodes, trials.episodes["lead"][0]
    episodes[:] = history.states[ticks % _KEPT_TICKS, world].view(stepping.WORLD)[:, 0]
    episodes["lead"] = lead  # A network's number depends on whether the follower is one too.
    rows, is_open = [], np.ones(len(attempts), bool)
    fails = ~is_open
    # Go on until the first attempt that has not failed is safe.
    while not fails.all() and is_open[fails.argmin()]:
        trials.step(pedals)
        rows.append([episodes[name].copy() for name in ("gap", "speed")])
        fails |= (episodes["gap"] <= MARGIN) | (episodes["truncated"] & (episodes["speed"] > episodes["lead_speed"]))
        is_safe = (episodes["speed"] <= episodes["lead_slowest"]) & (episodes["acceleration"] <= 0)
        is_open = ~(episodes["truncated"] | is_safe)
    if fails.all():
        return None
    first = int(fails.argmin())
    gaps, speeds = np.array(rows)[:, :, first].T
    return Braking(int(ticks[first]), float(pedals[first, 0]), attempts[first][1], {"gap": gaps, "speed": speeds})
