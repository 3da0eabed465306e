"""Scoring a round's model on the validation scenes, and picking the best one."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from adv_algos.evaluation.policies import DEFAULT_ENV
from adv_algos.evaluation.selection import screen
from adv_algos.hardening.findings import search_scenes
from adv_algos.hardening.settings import HardeningSettings
from adv_algos.models.tasks import make_task
from adv_envs.core.policy import Policy
from adv_envs.core.rollout import roll_out
from adv_envs.core.task import Columns
from adv_envs.scenes import SceneSet
from adv_envs.waymo import WaymoTask

_MOST_EPISODES, _MOST_SEARCHES = 10, 4  # on one scene, each with another ego or mirror
_MOST_WORLDS = 512
_ROUNDING = 1e-9
_CRASH_WEIGHT = 10  # A point of further crashes counts as this many points of at-fault scenes.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Score:
    """How a model fared on the validation scenes.

    Attributes:
        at_fault_scene_rate: The share of the searches that found an at-fault crash.
        success_rate: Without attack.
        route_completion: Without attack, at the log's end, so that a slower driver has less.
        crash_rate: Crashes of all kinds, in equally many episodes without attack and under `cat`.
        off_road_rate: In the same episodes. A driver must not leave the road in place of a crash.
    """

    at_fault_scene_rate: float
    success_rate: float
    route_completion: float
    crash_rate: float
    off_road_rate: float

    def shortfalls(self, start: "Score", settings: HardeningSettings) -> list[str]:
        """Return the figures in which the model is worse than the starting one by more than is allowed."""
        excesses = {
            "success_rate": start.success_rate - self.success_rate - settings.most_loss,
            "route_completion": start.route_completion - self.route_completion - settings.most_loss,
            "crash_rate": self.crash_rate - start.crash_rate - settings.most_crash_rise,
            "off_road_rate": self.off_road_rate - start.off_road_rate - settings.most_crash_rise,
        }
        return [name for name, excess in excesses.items() if excess > _ROUNDING]


def best_round(scores: Mapping[int, Score], settings: HardeningSettings) -> int:
    """Return the round with the fewest at-fault scenes among those without a shortfall. Round 0 is the starting model.

    A rise of crashes that is small enough to be chance still counts against a round. Among equals the one with fewer
    crashes wins, and then the earlier one.
    """

    def rank(number: int) -> tuple[float, float, int]:
        score = scores[number]
        rise = max(score.crash_rate - scores[0].crash_rate, 0)
        return score.at_fault_scene_rate + _CRASH_WEIGHT * rise, score.crash_rate, number

    allowed = [number for number, score in scores.items() if not score.shortfalls(scores[0], settings)]
    return min(allowed, key=rank)


class Validator:
    """Gives every model the same scenes, egos, mirrors and seeds.

    Args:
        scenes: The validation scenes.
        env_kwargs: The arguments under which the driver plays, with the run's chances of other egos and mirrors.
        settings: The sizes.
        seed: The seed of all draws.
    """

    def __init__(self, scenes: SceneSet, env_kwargs: Mapping[str, Any], settings: HardeningSettings, seed: int) -> None:
        most = max(settings.validation_searches, settings.validation_episodes)
        drawn = np.random.default_rng(seed).permutation(len(scenes))[:most].tolist()
        testable = screen(WaymoTask, scenes, drawn)[0] or drawn
        self._scenes = SceneSet(scenes.entries[index] for index in testable)
        self._env_kwargs, self._settings, self._seed = env_kwargs, settings, seed
        is_varied = env_kwargs.get("other_ego_prob") or env_kwargs.get("mirror_prob")
        self._n_episodes = min(settings.validation_episodes, len(testable) * (_MOST_EPISODES if is_varied else 1))
        self._n_searches = min(settings.validation_searches, len(testable) * (_MOST_SEARCHES if is_varied else 1))
        n_worlds = min(self._n_episodes, _MOST_WORLDS)
        attack = {"adversary": "cat", "memory_size": 1}  # It aims at the rollout that the model has just driven.
        self._task = make_task(DEFAULT_ENV, n_worlds, data=self._scenes, **attack, **env_kwargs)

    def score(self, policy: Policy) -> Score:
        """Play and search the scenes."""
        count, size = self._n_episodes, self._task.n_worlds
        batches = [self._play(policy, range(first, min(first + size, count))) for first in range(0, count, size)]
        unattacked, attacked = zip(*batches, strict=True)
        return Score(
            at_fault_scene_rate=self._at_fault_scene_rate(policy),
            success_rate=_mean(unattacked, "is_success"),
            route_completion=_mean(unattacked, "route_completion_at_log_end"),
            crash_rate=_mean(unattacked + attacked, "crash"),
            off_road_rate=_mean(unattacked + attacked, "off_road"),
        )

    def _play(self, policy: Policy, episodes: range) -> tuple[Columns, Columns]:
        """Return how some episodes end without attack, and under `cat`. They go through the scenes in turn."""
        task, worlds = self._task, np.arange(len(episodes))
        seeds, endings = [self._seed * 2**32 + episode for episode in episodes], []
        task.seed(seeds)
        for attack in (False, True):
            task.repeat_draws(seeds)  # Both passes must draw the same egos and mirrors.
            roll_out(task, policy, worlds, [{"scene": each % len(self._scenes), "attack": attack} for each in episodes])
            endings.append(task.end_info(worlds))
        return endings[0], endings[1]

    def _at_fault_scene_rate(self, policy: Policy) -> float:
        count, n_scenes = self._n_searches, len(self._scenes)
        rng, budget, found = np.random.default_rng(self._seed), self._settings.validation_budget, 0
        for number in range(math.ceil(count / n_scenes)):
            indices = range(min(count - number * n_scenes, n_scenes))
            # The first pass has the recorded egos, as a campaign does.
            env_kwargs = self._env_kwargs if number else {**self._env_kwargs, "other_ego_prob": 0, "mirror_prob": 0}
            for searched in search_scenes(policy, self._scenes, indices, env_kwargs, budget, rng, follows_up=False):
                found += bool(searched.result.first_found) or searched.player.fails_unattacked[searched.world]
        return found / count


def _mean(batches: Sequence[Columns], key: str) -> float:
    return float(np.concatenate([batch[key] for batch in batches]).mean(dtype=float))
