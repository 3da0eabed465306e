"""The rates of a campaign. The fields are the keys of `summary` in `report.json`."""

import collections
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import model_serializer, model_validator

from adv_algos.campaign.config import UNATTACKED
from adv_algos.campaign.leaderboard import Standing, leaderboard, sign_test
from adv_algos.campaign.records import Crash, Episode, Incident, IncidentKind, SearchRecord
from adv_algos.campaign.settings import Settings
from adv_algos.campaign.verdicts import Verdict
from adv_algos.evaluation.metrics import mean_interval, wilson_interval
from adv_envs.analysis.impact import KINDS

Interval = tuple[float, float]  # 95%
_ROAD_USERS = ("vehicle", "pedestrian", "cyclist")


@dataclasses.dataclass(frozen=True)
class FirstPass:
    """The figures of `adv eval`, over an adversary's first episode on each scene. A mean of one has no interval."""

    figures: dict[str, float]
    intervals: dict[str, Interval | None]

    @model_serializer
    def _to_file(self) -> dict[str, Any]:
        """A file has the figures beside `intervals`, as `adv eval --json` does."""
        return {**self.figures, "intervals": self.intervals}

    @model_validator(mode="before")
    @classmethod
    def _from_file(cls, values: dict[str, Any]) -> dict[str, Any]:
        figures = {name: value for name, value in values.items() if name != "intervals"}
        return {"figures": figures, "intervals": values["intervals"]}


@dataclasses.dataclass(frozen=True, kw_only=True)
class SceneRates:
    """The number of some episodes, and the shares of the scenes with any crash, an avoidable and an at-fault one."""

    episodes: int
    crash_scene_rate: float
    avoidable_scene_rate: float
    at_fault_scene_rate: float
    intervals: dict[str, Interval]


@dataclasses.dataclass(frozen=True, kw_only=True)
class AdversarySummary(SceneRates):
    """How a policy fared against one adversary."""

    first_pass: FirstPass


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchSummary:
    """How far the search got.

    Attributes:
        episodes: The number of episodes that it played on all scenes. Only its findings are among the report's.
        scenes_cut_short: The number of scenes on which the time limit ended it.
        fewest_episodes: The fewest episodes on one of those scenes, or None if there is none.
    """

    episodes: int
    scenes_cut_short: int
    fewest_episodes: int | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class PolicySummary(SceneRates):
    """How a policy fared under the attacks that were aimed at it.

    Attributes:
        scenes: The number of scenes or starts that were played.
        attacked_rate: The share of those in which any adversary found an attack.
        crashes: The number of distinct crashes.
        avoidable_crashes: The number of those that were avoidable.
        at_fault_crashes: The number of those that were the policy's fault.
        unattacked_at_fault_scene_rate: The share of the scenes with an at-fault crash without any attack.
        at_fault_scene_rates: The share of the scenes with an at-fault crash with each kind of road user.
        incidents: The number of scenes with each kind of incident.
        search: None without a search.
        kinds: The number of distinct crashes of each kind.
        adversaries: The figures against each adversary, after those without attack.
    """

    scenes: int
    attacked_rate: float
    crashes: int
    avoidable_crashes: int
    at_fault_crashes: int
    unattacked_at_fault_scene_rate: float
    at_fault_scene_rates: dict[str, float]
    incidents: dict[str, int]
    search: SearchSummary | None
    kinds: dict[str, int]
    adversaries: dict[str, AdversarySummary]

    @property
    def unattacked_success_rate(self) -> float:
        """The share of the scenes in which the policy succeeds without attack."""
        return self.adversaries[UNATTACKED].first_pass.figures["success_rate"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class SameAttacks:
    """How two policies fared on the same attacks.

    Attributes:
        neither: The number of attacks in which neither crashed. The next three fields count the other cases.
        scenes_first_worse: The number of scenes in which the first crashed more often than the second.
        scenes_second_worse: The number of scenes in which the second crashed more often than the first.
        p_value: The two-sided sign test on those two numbers. It counts scenes, because they are independent.
    """

    neither: int
    only_first: int
    only_second: int
    both: int
    scenes_first_worse: int
    scenes_second_worse: int
    p_value: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class ComparedSummary(PolicySummary):
    """The figures of a compared policy. In `same_attacks`, the first is the policy under test."""

    same_attacks: SameAttacks


@dataclasses.dataclass(frozen=True, kw_only=True)
class Summary(PolicySummary):
    """The figures of the policy under test.

    Attributes:
        compared: The figures of the first compared policy, or None.
        all_compared: Those of each compared policy.
        leaderboard: All policies in order. It is empty without a comparison.
    """

    compared: ComparedSummary | None
    all_compared: list[ComparedSummary]
    leaderboard: list[Standing]


def summarize(
    settings: Settings,
    episodes: Sequence[Episode],
    crashes: Sequence[Crash],
    incidents: Sequence[Incident],
    searches: Sequence[SearchRecord],
) -> Summary:
    """Return the rates of a whole campaign. Each crash's `id` must be its index in `crashes`."""
    names = [UNATTACKED, *(adversary.name for adversary in settings.adversaries)]
    first, *others = summaries = [
        _summarize_policy(
            names,
            [episode for episode in episodes if episode.policy == episode.aimed_at == number],
            crashes,
            [incident for incident in incidents if incident.policy == number],
            [record for record in searches if record.policy == number],
        )
        for number in range(len(settings.policies))
    ]
    if not others:
        return Summary(**vars(first), compared=None, all_compared=[], leaderboard=[])
    compared = [
        ComparedSummary(**vars(other), same_attacks=compare_on_same_attacks(episodes, number))
        for number, other in enumerate(others, 1)
    ]
    success_rates = [summary.unattacked_success_rate for summary in summaries]
    cut_short = {record.policy for record in searches if record.cut_short}
    standings = leaderboard([policy.name for policy in settings.policies], success_rates, episodes, cut_short)
    return Summary(**vars(first), compared=compared[0], all_compared=compared, leaderboard=standings)


def _summarize_policy(
    adversary_names: list[str],
    episodes: list[Episode],
    all_crashes: Sequence[Crash],
    incidents: list[Incident],
    searches: list[SearchRecord],
) -> PolicySummary:
    crash_ids = {episode.crash_id for episode in episodes if episode.crash_id is not None}
    crashes = [all_crashes[crash_id] for crash_id in crash_ids]
    n_scenes = len({episode.scene for episode in episodes})
    at_fault = [crash for crash in crashes if crash.at_fault]
    cut_short = [record.episodes for record in searches if record.cut_short]
    search = SearchSummary(
        episodes=sum(record.episodes for record in searches),
        scenes_cut_short=len(cut_short),
        fewest_episodes=min(cut_short, default=None),
    )
    adversaries = {}
    for name in adversary_names:
        if played := [episode for episode in episodes if episode.adversary == name]:
            adversaries[name] = AdversarySummary(**vars(_scene_rates(played, n_scenes)), first_pass=_first_pass(played))
    return PolicySummary(
        **vars(_scene_rates(episodes, n_scenes)),
        scenes=n_scenes,
        attacked_rate=len({episode.scene for episode in episodes if episode.attacked}) / n_scenes,
        crashes=len(crashes),
        avoidable_crashes=sum(crash.verdict == Verdict.AVOIDABLE for crash in crashes),
        at_fault_crashes=len(at_fault),
        unattacked_at_fault_scene_rate=adversaries[UNATTACKED].at_fault_scene_rate,
        at_fault_scene_rates={
            kind: len({crash.scene for crash in at_fault if crash.other_kind == kind}) / n_scenes
            for kind in _ROAD_USERS
        },
        incidents={str(kind): sum(incident.kind == kind for incident in incidents) for kind in IncidentKind},
        search=search if searches else None,
        kinds={kind: sum(crash.kind == kind for crash in crashes) for kind in KINDS},
        adversaries=adversaries,
    )


def _scene_rates(episodes: list[Episode], n_scenes: int) -> SceneRates:
    scenes = {
        "crash_scene_rate": {episode.scene for episode in episodes if episode.crash},
        "avoidable_scene_rate": {episode.scene for episode in episodes if episode.verdict == Verdict.AVOIDABLE},
        "at_fault_scene_rate": {episode.scene for episode in episodes if episode.at_fault},
    }
    rates = {name: len(found) / n_scenes for name, found in scenes.items()}
    intervals = {name: wilson_interval(rate, n_scenes) for name, rate in rates.items()}
    return SceneRates(episodes=len(episodes), intervals=intervals, **rates)


def _first_pass(episodes: list[Episode]) -> FirstPass:
    rows = [
        episode.figures() | {"avoidable_rate": episode.verdict == Verdict.AVOIDABLE, "attacked_rate": episode.attacked}
        for episode in episodes
        if episode.attempt == 0
    ]
    figures: dict[str, float] = {}
    intervals: dict[str, Interval | None] = {}
    for name in rows[0]:
        column = np.array([row[name] for row in rows])
        figures[name] = float(column.mean())
        if column.dtype == bool:
            intervals[name] = wilson_interval(figures[name], len(rows))
        else:
            intervals[name] = mean_interval(figures[name], column, (0, math.inf if column.max() > 1 else 1))
    return FirstPass(figures, intervals)


def compare_on_same_attacks(episodes: Sequence[Episode], second_policy: int = 1) -> SameAttacks:
    """Return who crashed in the attacks that were aimed at the policy under test or at a second one."""
    pair = {0, second_policy}
    crashed: dict[tuple[int, int, str, int], list[bool]] = collections.defaultdict(lambda: [False, False])
    for episode in episodes:
        if episode.adversary != UNATTACKED and {episode.policy, episode.aimed_at} <= pair:
            attack = (episode.scene, episode.aimed_at, episode.adversary, episode.attempt)
            crashed[attack][episode.policy > 0] = episode.crash
    counts = collections.Counter((first, second) for first, second in crashed.values())
    surplus_of_first: dict[int, int] = collections.defaultdict(int)
    for (scene, *_), (first, second) in crashed.items():
        surplus_of_first[scene] += first - second
    first_worse = sum(surplus > 0 for surplus in surplus_of_first.values())
    second_worse = sum(surplus < 0 for surplus in surplus_of_first.values())
    return SameAttacks(
        neither=counts[False, False],
        only_first=counts[True, False],
        only_second=counts[False, True],
        both=counts[True, True],
        scenes_first_worse=first_worse,
        scenes_second_worse=second_worse,
        p_value=sign_test(first_worse, second_worse),
    )
