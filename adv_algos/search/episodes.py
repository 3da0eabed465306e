"""`EpisodePlayer`: plays thousands of attacks on one policy at once, and judges their crashes."""

import dataclasses
import functools
import itertools
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from adv_algos.models.tasks import make_task
from adv_algos.search import changes as changes_module
from adv_algos.search.attackers import Attacker, Plan, attacker_tables
from adv_algos.search.proposals import REQUEST, Method, measure_misses, nearest_miss, propose
from adv_algos.search.prospects import STRIDE, find_hopeless, place_on_route
from adv_algos.search.scripted import ScriptedAdversary
from adv_envs._support.arrays import BoolArray, FloatArray, IntArray, Record, Records, grown
from adv_envs.adversaries import ATTACK_STEP
from adv_envs.adversaries.obstacles import obstacles
from adv_envs.analysis.blame.judge import Judge
from adv_envs.analysis.blame.terms import ANSWERS
from adv_envs.core.policy import Policy
from adv_envs.core.task import Columns, put_rows, spread_rows
from adv_envs.scenes import SceneSet
from adv_envs.sim.engine import Engine
from adv_envs.sim.state import DT, EGO, POSE, random_state
from adv_envs.waymo import WaymoTask

_WORLDS_PER_SCENE = 64
_TOO_FAR = 4.0  # m; an attack that misses the ego's known path by more is not played


@dataclasses.dataclass(frozen=True, eq=False)
class Attempt:
    """An episode that was played. Later attacks vary it, aim at its trail and reuse its first actions.

    Attributes:
        attacker: The index of its attacker, or -1 without an attack.
        changes: The attacker's changes.
        has_blocker: Whether the attacker's blocker was there.
        plan: The attacker's POSEs, shape (max_steps,).
        trail: The ego's POSEs, shape (max_steps,).
        actions: The policy's actions, shape (n, 2).
        miss: See `nearest_miss`.
        answers: The ANSWERS for its crash, or None without one. A crash into the blocker does not count, nor does one
            into the third party that the ego hits without any attack.
        off_road: Whether the ego left the road.
    """

    attacker: int
    changes: FloatArray
    has_blocker: bool
    plan: Records
    trail: Records
    actions: FloatArray
    miss: float
    answers: Record | None
    off_road: bool = False

    @property
    def at_fault(self) -> bool:
        """Whether the episode ended in a crash that is the policy's fault."""
        return self.answers is not None and bool(self.answers["at_fault"])


@dataclasses.dataclass(frozen=True, eq=False)
class Request:
    """An attack to make up and play. `method` starts from `changes`, and aims at the trail of `parent`."""

    attacker: int
    method: Method
    changes: FloatArray
    has_blocker: bool
    parent: Attempt
    seed: int = 0
    goal: float = math.inf


class EpisodePlayer:
    """Plays attacks on some scenes. It first plays each scene as it is.

    An attack that begins like its parent repeats the parent's actions until the two differ, without observing or asking
    the policy. A policy with memory is asked from the start.

    Args:
        policy: The policy under attack.
        scenes: The scenes.
        env_kwargs: The environment's arguments for that policy, without scenes or an adversary.
        n_threads: Threads that share the worlds.
        seeds: A seed for each scene. If `env_kwargs` allow other egos or mirrors, it draws those for all its episodes.

    Attributes:
        unattacked: The episode without attack on each scene.
        starts: An engine with a world for each scene, as that episode ended.
        endings: The last info of those episodes.
        judge: The judge of the crashes.
        attackers: What `set_attackers` was given.
        deadline: The `time.monotonic` at which episodes are cut off.
        steps: How many steps of a world have run.
    """

    def __init__(
        self, policy: Policy, scenes: SceneSet, env_kwargs: Mapping[str, Any], n_threads: int, seeds: Sequence[int] = ()
    ) -> None:
        self._adversary = ScriptedAdversary()
        self._random_states = np.array([int(random_state(seed)) for seed in seeds] or [0] * len(scenes), np.uint64)
        settings = {"adversary": self._adversary, "open_loop": True, "n_threads": n_threads}
        task = make_task("AdvWaymo-v0", _WORLDS_PER_SCENE * len(scenes), data=scenes, **settings, **env_kwargs)
        assert isinstance(task, WaymoTask)
        self._task, self._policy, self._has_memory = task, policy.on(task), True
        self.judge = Judge(task.engine.bank, task.config.traffic == "reactive", n_threads)
        self.deadline, self.steps = math.inf, 0
        self.attackers: Sequence[Attacker] = ()
        worlds = np.arange(len(scenes))
        task.engine.load(worlds)
        self._max_steps = task.engine.bank.max_steps  # The entry of a generated scene does not know its length.
        actions = self._play_whole([()] * len(scenes))
        self.endings = task.end_info(worlds)
        trails = task.engine.worlds.trails[worlds, : self._max_steps]
        trails["valid"] &= np.arange(self._max_steps) <= task.engine.worlds.state["step"][worlds, None]
        nothing, no_plan = np.zeros(changes_module.SHAPE), np.zeros(self._max_steps, POSE)
        self.unattacked = [Attempt(-1, nothing, False, no_plan, trails[w], actions[w], math.inf, None) for w in worlds]
        self.starts = Engine(task.engine.bank, len(worlds), n_threads)
        self.starts.copy_from(task.engine, worlds, worlds)

    def set_attackers(self, attackers: Sequence[Attacker], scenes: Sequence[int]) -> None:
        """Set the attackers that requests name by their index, given the scene of each."""
        n_steps = self.starts.bank.store.index["n_steps"]
        latest = [DT * (min(len(self.unattacked[scene].actions) + ATTACK_STEP, n_steps[scene]) - 5) for scene in scenes]
        self.attackers, self._tables = attackers, attacker_tables(attackers, scenes, latest)
        self._tables.attackers["ego"] = self.starts.worlds.actors["row"][scenes, EGO]
        self._obstacles = obstacles(self.starts.bank, np.arange(len(self.unattacked)))

    def plans_of(self, attacker_index: int, poses: Records, has_blocker: bool) -> list[Plan]:
        """Return the plans of an attack: the attacker's, and then any blocker's."""
        attacker = self.attackers[attacker_index]
        usual = attacker.usual
        plan = Plan(usual.track, usual.kind, usual.size, poses[: len(usual.poses)])
        return [plan, attacker.blocker] if has_blocker and attacker.blocker else [plan]

    @functools.cached_property
    def fails_unattacked(self) -> list[bool]:
        """Whether the policy has an at-fault crash in each scene without any attack."""
        at_fault, crashed = np.zeros(len(self.unattacked), bool), np.flatnonzero(self.endings["crash"])
        at_fault[crashed] = self.judge.answers(self.starts, crashed)["at_fault"]
        return list(at_fault.tolist())

    def meeting_step(self, attempt: Attempt) -> int:
        """Return the step of an attempt's crash, or else that of its narrowest miss."""
        if attempt.answers is not None:
            return len(attempt.actions)
        attacker = self._tables.attackers[attempt.attacker]
        ego = self.starts.worlds.actors[attacker["scene"], EGO]
        return nearest_miss(attempt.trail, ego, attempt.plan, attacker)[1]

    def play(self, requests: Sequence[Request]) -> list[Attempt | None]:
        """Return the episode for each request, or None where no attack was found that is worth playing."""
        size = self._task.n_worlds
        batches = (self._play_batch(requests[first : first + size]) for first in range(0, len(requests), size))
        return [attempt for batch in batches for attempt in batch]

    def play_plans(self, plans: Sequence[Sequence[Plan]]) -> Columns:
        """Play each scene to its end with some plans, and return the episodes' last info and their conduct."""
        self._play_whole(plans)
        worlds = np.arange(len(plans))
        return self._task.end_info(worlds) | self._task.assess(worlds)

    def _play_whole(self, plans: Sequence[Sequence[Plan]]) -> list[FloatArray]:
        self._adversary.plans = dict(enumerate(plans))
        first_observations = self._reset(np.arange(len(plans)))
        return self._run(len(plans), first_observations, [np.zeros((0, 2), np.float32)] * len(plans), None)

    def _play_batch(self, requests: Sequence[Request]) -> list[Attempt | None]:
        records, changes, plans = self._propose(requests)
        is_unguided = np.isin(records["method"], (Method.KEEP, Method.DRAW))
        chosen = np.flatnonzero(records["miss"] < np.where(is_unguided, np.inf, _TOO_FAR))
        attempts: list[Attempt | None] = [None] * len(requests)
        if not len(chosen):
            return attempts
        played, count = [requests[index] for index in chosen.tolist()], len(chosen)
        records, changes, plans = records[chosen], changes[chosen], plans[chosen]
        attackers, engine = self._tables.attackers[records["attacker"]], self._task.engine
        self._adversary.plans = {
            world: self.plans_of(request.attacker, plans[world], request.has_blocker)
            for world, request in enumerate(played)
        }
        first_observations = self._reset(attackers["scene"])
        known = [self._known_actions(request, plan) for request, plan in zip(played, plans, strict=True)]
        actions = self._run(count, first_observations, known, records["breach_step"].copy())
        trails, misses = np.zeros((count, self._max_steps), POSE), np.empty(count)
        engine.run(measure_misses, count, attackers, trails, misses)
        episodes, crashed = self._task.episodes[:count], self._counted_crashes(played, attackers)
        answers = np.zeros(count, ANSWERS)
        if crashed.any():
            answers[crashed] = self.judge.answers(engine, np.flatnonzero(crashed))
        was_cut_off = time.monotonic() > self.deadline
        for w, (index, request) in enumerate(zip(chosen.tolist(), played, strict=True)):
            if crashed[w] or not was_cut_off:
                # Views would keep the whole batch in memory for as long as one of its attempts is kept.
                attempts[index] = Attempt(
                    attacker=request.attacker,
                    changes=changes[w],
                    has_blocker=request.has_blocker,
                    plan=plans[w].copy(),
                    trail=trails[w].copy(),
                    actions=actions[w].copy(),
                    miss=misses[w],
                    answers=answers[w] if crashed[w] else None,
                    off_road=bool(episodes["off_road"][w]),
                )
        return attempts

    def _counted_crashes(self, played: Sequence[Request], attackers: Records) -> BoolArray:
        """Return which of the first worlds ended in a crash that counts, given their ATTACKERs; see `Attempt`."""
        touched = self._task.episodes["crash_track"][: len(played)]
        blockers = [blocker.track if (blocker := self.attackers[r.attacker].blocker) else -1 for r in played]
        is_new = (touched >= 0) & (touched != blockers) & (touched != self.endings["crash_with"][attackers["scene"]])
        return np.asarray(is_new | (touched == attackers["track"]))

    def _propose(self, requests: Sequence[Request]) -> tuple[Records, FloatArray, Records]:
        """Return the fulfilled REQUESTs, with their changes and plans."""
        count = len(requests)
        records = np.array([(r.seed, r.attacker, r.method, r.goal, 0, 0) for r in requests], REQUEST)
        changes = np.array([request.changes for request in requests])
        aims = np.frombuffer(bytearray().join(request.parent.trail.data for request in requests), POSE)
        plans = np.zeros((count, self._max_steps), POSE)
        spare_changes = np.empty((count, 2, *changes_module.SHAPE))
        arrays = (records, aims.reshape(count, -1), changes, plans, spare_changes)
        self.starts.run(propose, count, self._tables, self._obstacles, *arrays)
        return records, changes, plans

    def _known_actions(self, request: Request, plan: Records) -> FloatArray:
        """Return the parent's actions up to the first step at which the policy could see a difference."""
        parent = request.parent
        if self._has_memory:
            return parent.actions[:0]
        if parent.attacker < 0:
            # Faulty sensors draw other errors for a road user that has a plan.
            is_seen_alike = not self.attackers[request.attacker].is_added and not self._task.config.perception
            return parent.actions[: ATTACK_STEP if is_seen_alike else 0]
        if parent.has_blocker != request.has_blocker:
            return parent.actions[:0]
        return parent.actions[: ((parent.plan["x"] != plan["x"]) | (parent.plan["y"] != plan["y"])).argmax()]

    def _reset(self, scenes: IntArray) -> Any:
        """Start the first worlds on some scenes, and return their observations."""
        self._task.engine.worlds.state["random"][: len(scenes)] = self._random_states[scenes]
        options = [{"scene": scene, "attack": True} for scene in scenes.tolist()]
        return self._task.reset(np.arange(len(scenes)), options)

    def _run(
        self, count: int, first_observations: Any, known: list[FloatArray], last_steps: IntArray | None
    ) -> list[FloatArray]:
        """Play the started episodes, given the actions that each begins with, and return all their actions.

        With `last_steps`, an episode is cut off once its attack cannot succeed by that step.
        """
        task, engine, worlds = self._task, self._task.engine, np.arange(count)
        driver, observations = self._policy.driver(task, worlds), spread_rows(first_observations, worlds, task.n_worlds)
        n_known = np.array([len(actions) for actions in known])
        actions = np.zeros((max(n_known.max(), self._max_steps), task.n_worlds, 2), np.float32)
        for world, world_actions in enumerate(known):
            actions[: len(world_actions), world] = world_actions
        places = np.empty((count, self._max_steps // STRIDE + 2))
        if last_steps is not None:
            engine.run(place_on_route, count, places)
        running: IntArray = worlds
        for step in itertools.count():
            actions = grown(actions, step + 1)
            if len(asked := running[n_known[running] <= step]):
                if self._policy.reads_observations and step:
                    put_rows(observations, asked, task.observe(asked))
                actions[step, asked] = driver.act(observations, asked)
            task.advance(actions[step])
            self.steps += len(running)
            running = task.running()
            if last_steps is not None and step % STRIDE == 0:
                hopeless = np.empty(len(running), bool)
                find_hopeless(engine.worlds, running, places, last_steps, hopeless)
                task.episodes["truncated"][running[hopeless]], running = True, running[~hopeless]
            if not len(running) or (last_steps is not None and time.monotonic() > self.deadline):
                break
        task.episodes["truncated"][running] = True
        if last_steps is None:
            self._has_memory = driver.has_memory
        return [actions[:length, world] for world, length in enumerate(engine.worlds.state["step"][:count].tolist())]
