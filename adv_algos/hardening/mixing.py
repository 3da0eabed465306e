"""The adversary that mixes findings into a run's ordinary training."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from adv_algos.hardening.findings import TrainingAttack
from adv_algos.hardening.settings import HardeningSettings
from adv_algos.hardening.variants import FINDING, NO_FINDING, count_failures, draw_findings, plan_variants
from adv_algos.search.attackers import attacker_tables
from adv_algos.search.changes import SHAPE
from adv_envs._support.arrays import IntArray, Records
from adv_envs.adversaries import Adversary, EgoInfo, RolloutMemory
from adv_envs.adversaries.obstacles import obstacles
from adv_envs.sim.engine import Engine
from adv_envs.sim.state import DT
from adv_envs.waymo import WaymoTask

_AFTER_MEETING = 2  # steps for which a variant must stay possible


class FindingsAdversary(Adversary):
    """Gives each new episode a varied finding, the task's own adversary, or no attack.

    A finding also replaces the scene and the ego that the task drew, and keeps the mirror. Unlike other adversaries
    this one holds more than settings, so it serves only the task that `join` put it into.
    """

    def __init__(
        self, task: WaymoTask, bank: Sequence[TrainingAttack], settings: HardeningSettings, rng: np.random.Generator
    ) -> None:
        self._bank, self._settings, self._rng, self._episodes = bank, settings, rng, task.episodes
        self._ordinary = task.adversary
        self._attack_chance = min(task.adversary_prob, settings.most_attacked)
        self.reactive = bool(task.adversary and task.adversary.reactive)
        self._playing = np.full(task.n_worlds, NO_FINDING)
        self._findings = _records(bank, settings.half_life)
        if bank:
            latest = [DT * attack.meeting_step for attack in bank]
            self._tables = attacker_tables([a.attacker for a in bank], [a.scene for a in bank], latest)
            self._tables.attackers["ego"] = [attack.ego_row for attack in bank]
            self._changes, self._tried = np.array([attack.changes for attack in bank]), np.empty(SHAPE)

    @classmethod
    def join(
        cls, task: WaymoTask, bank: Sequence[TrainingAttack], settings: HardeningSettings, rng: np.random.Generator
    ) -> "FindingsAdversary":
        """Take the place of a task's adversary, in all of its episodes."""
        adversary = cls(task, bank, settings, rng)
        task.attacks.adversary, task.adversary_prob = adversary, 1.0
        return adversary

    def attack(self, engine: Engine, worlds: IntArray, memory: RolloutMemory) -> None:
        """Count how the worlds' last episodes ended, and plan their next."""
        count_failures(engine.worlds, self._episodes, worlds, self._playing, self._findings)
        draw_findings(engine.worlds.state, worlds, self._findings, float(self._settings.finding_share), self._playing)
        has_finding = self._playing[worlds] != NO_FINDING
        if len(chosen := worlds[has_finding]):
            scenes = self._tables.attackers["scene"][self._playing[chosen]]
            engine.bank.load(scenes)
            engine.reserve_plans(2)
            tables = (self._findings, self._tables, obstacles(engine.bank, scenes), self._changes)
            variation = float(self._settings.variation)
            plan_variants(engine.bank.packed, engine.worlds, chosen, self._playing, *tables, variation, self._tried)
        attacked = worlds[~has_finding & (self._rng.random(len(worlds)) < self._attack_chance)]
        if self._ordinary and len(attacked):
            self._ordinary.attack(engine, attacked, memory)

    def react(self, engine: Engine, worlds: IntArray, ego: EgoInfo) -> None:
        """Let the task's own adversary react where no finding plays."""
        if self._ordinary:
            self._ordinary.react(engine, worlds[self._playing[worlds] == NO_FINDING], ego)

    def bank(self) -> list[TrainingAttack]:
        """Return the bank, with the failure rates that training has measured."""
        rates = self._findings["failure_rate"].tolist()
        return [dataclasses.replace(attack, failure_rate=rate) for attack, rate in zip(self._bank, rates, strict=True)]


def _records(bank: Sequence[TrainingAttack], half_life: float) -> Records:
    """Return a FINDING for each attack."""
    records = np.zeros(len(bank), FINDING)
    newest = max((attack.round for attack in bank), default=0)
    records["ego_choice"] = [attack.ego_choice for attack in bank]
    records["last_step"] = [attack.meeting_step + _AFTER_MEETING for attack in bank]
    records["freshness"] = [attack.freshness(newest, half_life) for attack in bank]
    records["failure_rate"] = [attack.failure_rate for attack in bank]
    for record, attack in zip(records, bank, strict=True):
        if blocker := attack.attacker.blocker:
            record["has_blocker"], record["blocker_pose"] = True, blocker.poses[0]
            record["blocker"] = (blocker.track, blocker.size[0] / 2, blocker.size[1] / 2, blocker.kind)
    return records
