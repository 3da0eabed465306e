"""`Recorder`: plays the attacks on the scenes of one part, and keeps the records of what happened."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from adv_algos.campaign.config import UNATTACKED, AdversarySpec, CampaignConfig, Target
from adv_algos.campaign.driving.attacks import Attack, Played
from adv_algos.campaign.driving.judging import build_incident, incident_steps, judge_crash
from adv_algos.campaign.encoding import pose_bytes
from adv_algos.campaign.records import Crash, DrivingEpisode, Encounter, Incident, IncidentKind
from adv_algos.models.tasks import make_task
from adv_algos.search.scripted import ScriptedAdversary, ScriptedPolicy
from adv_envs._support.arrays import FloatArray, Record
from adv_envs.analysis.blame.judge import Judge
from adv_envs.analysis.conduct import conduct
from adv_envs.analysis.escapes import Case, EscapeSearch
from adv_envs.analysis.history import History
from adv_envs.core.policy import Policy
from adv_envs.core.rollout import Step, roll_out
from adv_envs.core.task import as_dicts
from adv_envs.scenes import SceneSet
from adv_envs.sim.state import EGO
from adv_envs.waymo import WaymoTask


def build_task(
    config: CampaignConfig, target: Target, adversary: AdversarySpec | None, scenes: SceneSet, n_threads: int = 1
) -> WaymoTask:
    """Return a task with a world for each scene, whose adversary aims only where it is told to."""
    kwargs = {"memory_size": 1, "open_loop": True, "n_threads": n_threads, "adversary": None} | target.env_kwargs
    if adversary and adversary.is_search:
        kwargs["adversary"] = ScriptedAdversary()
    elif adversary:
        kwargs["adversary"] = adversary.source
        kwargs["adversary_kwargs"] = dict(adversary.settings) or None
        kwargs["avoidable_only"] = dataclasses.asdict(config.limits) if config.avoidable_only else False
    task = make_task(config.env_id, len(scenes), data=scenes, **kwargs)
    assert isinstance(task, WaymoTask)
    return task


class Recorder:
    """The tasks that play one part, with one world for each scene, and the records so far.

    Attributes:
        config: The campaign.
        indices: The index in the split of each of the `scenes`.
        scenes: The part's scenes.
        policies: The loaded policies.
        tasks: The task for each policy's number and adversary's name.
    """

    def __init__(self, config: CampaignConfig, indices: list[int], scenes: SceneSet, n_threads: int) -> None:
        self.config, self.indices, self.scenes, self.n_threads = config, indices, scenes, n_threads
        self.episodes: list[DrivingEpisode] = []
        self.crashes: list[Crash] = []
        self.incidents: dict[tuple[int, int, IncidentKind], Incident] = {}  # By scene, policy and kind.
        self.policies = [target.load(config.seed + indices[0]) for target in config.targets]
        adversaries = {UNATTACKED: None} | {adversary.name: adversary for adversary in config.adversaries}
        self.tasks = {
            (policy, name): build_task(config, target, adversary, scenes, n_threads)
            for policy, target in enumerate(config.targets)
            for name, adversary in adversaries.items()
        }
        task = self.tasks[0, UNATTACKED]
        task.engine.load(np.arange(len(scenes)))
        self._is_reactive = task.config.traffic == "reactive"
        self._history, self._judge = History(task.engine), Judge(task.engine.bank, self._is_reactive, n_threads)
        self._escapes = EscapeSearch(self._history, config.limits, task.config.trial_setting(config.limits), n_threads)
        self._crash_by_key: dict[Hashable, Crash] = {}

    def seed(self, world: int, turn: int) -> int:
        """Return the seed of a scene's episode, which does not depend on the other scenes of the part."""
        return int(np.random.SeedSequence([self.config.seed, self.indices[world], turn]).generate_state(1)[0])

    def play_on_all(self, aimed_at: int, adversary: str, attempt: int, attacks: list[Attack]) -> list[DrivingEpisode]:
        """Let every policy meet some attacks. Return the episodes of the one that they were aimed at."""
        for policy in range(len(self.policies)):
            if policy != aimed_at:
                self.play(policy, aimed_at, adversary, attempt, attacks)
        return self.play(aimed_at, aimed_at, adversary, attempt, attacks)

    def play(
        self, policy: int, aimed_at: int, adversary: str, attempt: int, attacks: list[Attack]
    ) -> list[DrivingEpisode]:
        """Let one policy meet some attacks on distinct scenes, judge what is new, and return the recorded episodes.

        If all the attacks were aimed at that policy and have its actions, those are repeated.
        """
        task, worlds = self.tasks[policy, adversary], np.array([attack.world for attack in attacks])
        known = {attack.world: attack.actions for attack in attacks if attack.actions is not None}
        is_repeated = policy == aimed_at and len(known) == len(attacks)
        actions = self._roll_out(task, ScriptedPolicy(known) if is_repeated else self.policies[policy], attacks)
        if task.adversary:
            task.adversary.settle(task.engine, worlds)
        played = [
            Played(
                encounter=Encounter(scene=self.indices[w], policy=policy, aimed_at=aimed_at, adversary=adversary),
                attack=attack,
                engine=task.engine,
                actions=actions[: task.engine.worlds.state["step"][w], row],
            )
            for row, (w, attack) in enumerate(zip(worlds.tolist(), attacks, strict=True))
        ]
        ends, conducts = as_dicts(task.end_info(worlds)), conduct(task.engine, worlds, self._is_reactive)
        crashes = self._crashes_of(task, played, [end["crash_with"] for end in ends])
        episodes = [_episode(attempt, *fields) for fields in zip(played, ends, conducts, crashes, strict=True)]
        if policy == aimed_at:
            for episode, end, its_conduct in zip(played, ends, conducts, strict=True):
                self._record_incidents(episode, end["off_road"], its_conduct)
        self.episodes += episodes
        return episodes

    def _roll_out(self, task: WaymoTask, policy: Policy, attacks: list[Attack]) -> FloatArray:
        """Play and record the episodes. Return the controls that ran, after any shield: (n_steps, n_attacks, 2)."""
        worlds = np.array([attack.world for attack in attacks])
        for attack in attacks:
            task.engine.seed(attack.world, attack.seed)
            if attack.aim is not None:
                task.aim_at(attack.world, attack.aim)
        if isinstance(task.adversary, ScriptedAdversary):
            task.adversary.plans = {attack.world: attack.plans for attack in attacks}
        options = [{"scene": attack.world, "rank": attack.rank, "attack": True} for attack in attacks]
        executed: list[FloatArray] = []

        def record(step: Step) -> None:
            self._history.record(task.engine, step.changed)
            if step.number:
                egos = task.engine.worlds.actors[:, EGO]
                executed.append(np.column_stack([egos["steer"][worlds], egos["throttle"][worlds]]))

        roll_out(task, policy, worlds, options, record)
        return np.array(executed)

    def _crashes_of(self, task: WaymoTask, played: Sequence[Played], others: Sequence[int]) -> list[Crash | None]:
        """Return each episode's crash, given whom the ego touched. Those that repeat no earlier one are judged."""
        keys = [
            crash_key(episode, other) if other >= 0 else None for episode, other in zip(played, others, strict=True)
        ]
        new: dict[Hashable, tuple[Played, Case]] = {}
        for key, episode, other in zip(keys, played, others, strict=True):
            if key is not None and key not in self._crash_by_key:
                world, last = episode.attack.world, len(episode.actions)
                rows = self._history.rows(world, last)
                new[key] = episode, Case(rows, self._history.slot(rows[last], other), task.engine.plans(world))
        self._escapes.run([case for _, case in new.values()], task.adversary, task.attacks.ego)
        for key, (episode, case) in new.items():
            self._crash_by_key[key] = judge_crash(len(self.crashes), episode, case, self._history, self._judge)
            self.crashes.append(self._crash_by_key[key])
        return [self._crash_by_key.get(key) for key in keys]

    def _record_incidents(self, played: Played, off_road: bool, its_conduct: Record) -> None:
        """Keep the first incident of each kind on a scene. The episode without attack is played first."""
        for kind, step in incident_steps(off_road, len(played.actions), its_conduct):
            key = (played.encounter.scene, played.encounter.policy, kind)
            if key not in self.incidents:
                self.incidents[key] = build_incident(len(self.incidents), played, kind, step, self._is_reactive)


def _episode(attempt: int, played: Played, end: dict[str, Any], conduct: Record, crash: Crash | None) -> DrivingEpisode:
    return DrivingEpisode(
        **dataclasses.asdict(played.encounter),
        attempt=attempt,
        attacked=end["adversarial"],
        is_success=end["is_success"],
        crash=end["crash"],
        crash_id=crash.id if crash else None,
        verdict=crash.verdict if crash else None,
        at_fault=bool(crash and crash.at_fault),
        off_road=end["off_road"],
        route_completion=end["route_completion"],
        route_completion_at_log_end=end["route_completion_at_log_end"],
        comfortable=bool(conduct["discomfort"] == 0),
        red_light=bool(conduct["red_light_step"] >= 0),
        speeding=bool(conduct["speeding_step"] >= 0),
        needless_braking=bool(conduct["needless_braking_step"] >= 0),
        least_time_to_collision=round(float(conduct["least_time_to_collision"]), 2),
    )


def crash_key(played: Played, other: int) -> Hashable:
    """Return a key that two crashes with a track share if they are the same, as when an attack changes nothing."""
    encounter, world, n_poses = played.encounter, played.attack.world, len(played.actions) + 1
    motion: list[Hashable] = [pose_bytes(played.engine.worlds.trails[world, :n_poses])]
    if other in (plans := played.engine.plans(world)):
        motion += [(track, pose_bytes(plans[track][:n_poses])) for track in sorted(plans)]
    return encounter.scene, encounter.policy, encounter.aimed_at, other, *motion
