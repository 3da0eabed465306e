"""The search for an escape from a crash that happened: manoeuvres of the ego, against the live adversary."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import BoolArray, FloatArray, IntArray, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries import Adversary, EgoInfo
from adv_envs.analysis import trials
from adv_envs.analysis.history import History
from adv_envs.analysis.trials import RUNNING, TRIAL, EscapeLimits, begin_trial, on_collision_course, step_trial
from adv_envs.sim.engine import Engine
from adv_envs.sim.state import ACTOR, EGO, Packed, Worlds

_CASES = 16  # searched at once, at most
_SHOWN_STEPS = 60
_SHIFT_EFFORT = 2.0  # m/s^2 that a metre to the side counts as
# Steps before the crash from which manoeuvres are tried first. Then the gap before the first success is filled in.
_LEADS = (2, 4, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50, 65, 85, 110)


@dataclasses.dataclass(frozen=True)
class Escape:
    """Actions that avoid a crash, and keep the ego clear and on the road until its episode ends.

    Attributes:
        step: The last step found from which any manoeuvre works. These actions start there.
        actions: Shape (n, 2).
        arrives: Whether the ego then arrives, rather than runs out of time.
        frames: The ACTORs in the world after each of the first actions.
    """

    step: int
    actions: FloatArray
    arrives: bool
    frames: list[Records] = dataclasses.field(default_factory=list)


class Gentlest(NamedTuple):
    """The step at which the least forceful escape starts, and its acceleration [m/s^2] and shift to the right [m]."""

    step: int
    manoeuvre: tuple[float, float]


@dataclasses.dataclass
class Case:
    """A crash in a history, and what the search made of it.

    Attributes:
        rows: See `History.rows`. The last step is that of the crash.
        other: The slot of the actor that the ego touched.
        plans: The POSEs of each planned track as they happened, and as they would have gone on; see `Engine.plans`.
        onset: The step from which the other first holds a collision course in sight, or None.
        escape: The last escape, or None if none was found.
        gentlest: The gentlest among those from the earliest start allowed, or else from the last escape's start.
    """

    rows: dict[int, int]
    other: int
    plans: dict[int, Records]
    onset: int | None = None
    escape: Escape | None = None
    gentlest: Gentlest | None = None


class EscapeSearch:
    """Finds the last moment at which the ego could have escaped.

    Under a reactive adversary an escape must work twice: against the adversary as it reacts, and against the path
    that it took in the crash. So it also holds in the stored scene.

    Args:
        history: The last steps of the episodes.
        limits: What the ego can be asked to do.
        setting: A SETTING: how those episodes end.
        n_threads: Threads that share the trials.
    """

    def __init__(self, history: History, limits: EscapeLimits, setting: Records, n_threads: int) -> None:
        self._history, self._limits, self._setting, self._manoeuvres = history, limits, setting, limits.manoeuvres()
        self._n_cases = min(_CASES, max(history.frames.n_worlds // len(self._manoeuvres), 1))
        self._engine = Engine(history.frames.bank, self._n_cases * len(self._manoeuvres), n_threads)
        self._trials, self._spare = (np.zeros(self._engine.n_worlds, dtype) for dtype in (TRIAL, ACTOR))
        longest = min(history.frames.bank.max_steps + setting["extra_steps"][0], setting["max_steps"][0])
        self._actions = np.zeros((self._engine.n_worlds, longest, 2), np.float32)

    def run(self, cases: Sequence[Case], adversary: Adversary | None, ego: EgoInfo) -> None:
        """Set each case's `onset`, `escape` and `gentlest`."""
        self._live, self._ego = adversary if adversary and adversary.reactive else None, ego
        pending = {number: self._first_starts(case) for number, case in enumerate(cases)}
        failed_at = {number: max(case.rows) for number, case in enumerate(cases)}
        while numbers := [number for number, starts in pending.items() if starts][: self._n_cases]:
            starts = [pending[number].pop(0) for number in numbers]
            found = self._try([cases[number] for number in numbers], starts)
            for number, start, escape in zip(numbers, starts, found, strict=True):
                if escape:
                    cases[number].escape, pending[number] = escape, list(range(failed_at[number] - 1, start, -1))
                else:
                    failed_at[number] = start
        escaped = [case for case in cases if case.escape]
        for first in range(0, len(escaped), self._n_cases):
            group = escaped[first : first + self._n_cases]
            self._try(group, [(case.onset or 0) + self._limits.reaction_steps() for case in group])
        for first in range(0, len(escaped), self._engine.n_worlds):
            self._show(escaped[first : first + self._engine.n_worlds])

    def _first_starts(self, case: Case) -> list[int]:
        """Find the onset, and return the steps to start from, the latest first."""
        first, last, horizon = min(case.rows), max(case.rows), float(self._limits.course_horizon)
        frames = map(self._history.actors, case.rows.values())
        onset = trials.onset_of(
            np.array([on_collision_course(actors, case.other, horizon, self._spare) for actors in frames])
        )
        if onset is None:
            return []
        case.onset = first + onset
        earliest = case.onset + self._limits.reaction_steps()
        starts = [last - lead for lead in _LEADS if last - lead > earliest]
        if earliest < last:
            starts.append(earliest)
        return starts

    def _try(self, cases: list[Case], starts: list[int]) -> list[Escape | None]:
        count, attempts = len(self._manoeuvres), self._trials
        rows = np.repeat([case.rows[start] for case, start in zip(cases, starts, strict=True)], count)
        worlds = np.arange(len(rows))
        self._engine.copy_from(self._history.frames, rows, worlds)
        _begin(self._engine.worlds, attempts[: len(rows)], self._manoeuvres)
        self._play(worlds, self._live)
        if self._live and len(passed := worlds[attempts["status"][worlds] > trials.FAILED]):
            self._rewind(rows[passed], passed)
            for world in passed.tolist():
                self._engine.set_plans(world, cases[world // count].plans)
            self._play(passed, None)
        self._note_gentlest(cases, starts, (attempts["status"][worlds] > trials.FAILED).reshape(-1, count))
        merits = (attempts["status"] + attempts["least_gap"].clip(0) / 2)[worlds].reshape(-1, count)
        best = merits.argmax(axis=1) + count * np.arange(len(cases))
        return [
            Escape(start, self._actions[w, : attempts["age"][w]].copy(), bool(attempts["status"][w] == trials.ARRIVED))
            if attempts["status"][w] > trials.FAILED
            else None
            for w, start in zip(best, starts, strict=True)
        ]

    def _note_gentlest(self, cases: list[Case], starts: list[int], works: BoolArray) -> None:
        """Keep the gentlest of the manoeuvres that work from each start, shape (len(cases), n_manoeuvres)."""
        accelerations, shifts = self._manoeuvres["acceleration"], self._manoeuvres["shift"]
        efforts = np.where(works, np.hypot(accelerations, _SHIFT_EFFORT * shifts), np.inf)
        for case, start, row, best in zip(cases, starts, works, efforts.argmin(axis=1), strict=True):
            if row.any():
                case.gentlest = Gentlest(start, (round(float(accelerations[best]), 2), round(float(shifts[best]), 2)))

    def _rewind(self, rows: IntArray, worlds: IntArray) -> None:
        """Put trials back at their starts, to replay their actions."""
        self._engine.copy_from(self._history.frames, rows, worlds)
        for name, value in (("age", 0), ("status", RUNNING), ("replays", True)):
            self._trials[name][worlds] = value

    def _play(self, worlds: IntArray, adversary: Adversary | None) -> None:
        ego = EgoInfo(self._ego.layout, self._ego.driver)
        while len(worlds):
            worlds = self._advance(worlds, adversary, ego, 1 if adversary else self._actions.shape[1])

    def _advance(self, worlds: IntArray, adversary: Adversary | None, ego: EgoInfo, n_steps: int) -> IntArray:
        if adversary:
            adversary.react(self._engine, worlds, ego)
        self._engine.run(_steps, len(worlds), worlds, self._trials, self._setting, n_steps, self._actions, self._spare)
        return worlds[self._trials["status"][worlds] == RUNNING]

    def _show(self, cases: list[Case]) -> None:
        """Replay the escapes, and keep their frames."""
        escapes = [case.escape for case in cases if case.escape]
        worlds: IntArray = np.arange(len(cases))
        self._rewind(np.array([case.rows[escape.step] for case, escape in zip(cases, escapes, strict=True)]), worlds)
        self._trials["least_gap"][worlds] = np.inf
        for world, escape in enumerate(escapes):
            self._actions[world, : len(escape.actions)] = escape.actions
        ego = EgoInfo(self._ego.layout, self._ego.driver)
        for _ in range(_SHOWN_STEPS):
            moved, worlds = worlds, self._advance(worlds, self._live, ego, 1)
            for world in moved.tolist():
                escapes[world].frames.append(self._engine.actors(world))


@kernel
def _begin(worlds: Worlds, attempts: Records, manoeuvres: Records) -> None:
    for w in range(len(attempts)):
        begin_trial(attempts[w], manoeuvres[w % len(manoeuvres)], worlds.actors[w, EGO])


@kernel
def _steps(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    chosen: IntArray,
    attempts: Records,
    setting: Records,
    n_steps: int,
    actions: FloatArray,
    spare: Records,
) -> None:
    for w in chosen[begin:end]:
        for _ in range(n_steps):
            if attempts[w].status != RUNNING:
                break
            step_trial(packed, worlds, w, attempts[w], setting[0], actions[w], spare[w:])
