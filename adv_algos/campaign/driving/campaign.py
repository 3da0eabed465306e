"""`DrivingCampaign`, the `Campaign` on `AdvWaymo-v0`."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium

from adv_algos.campaign.config import UNATTACKED, AdversarySpec, CampaignConfig, EnvKwargs, Target, parse_adversaries
from adv_algos.campaign.driving import rounds
from adv_algos.campaign.driving.failures import failure_scene, sensor_range
from adv_algos.campaign.driving.recorder import build_task
from adv_algos.campaign.driving.replay import start_replay
from adv_algos.campaign.driving.retest import retest_driving
from adv_algos.campaign.parts import scene_parts
from adv_algos.campaign.protocol import ReplayRequest
from adv_algos.campaign.records import Event, Part
from adv_algos.campaign.retest_records import Retested, RetestRequest
from adv_algos.campaign.settings import Settings
from adv_algos.evaluation.policies import DEFAULT_ENV, LoadedPolicy
from adv_algos.evaluation.selection import SCENE_ARGUMENTS, Selection, select
from adv_algos.search.run import SearchSettings
from adv_envs._support.arguments import check_keywords, check_number
from adv_envs.adversaries import adversary_names
from adv_envs.adversaries.registry import SEARCH
from adv_envs.analysis.trials import EscapeLimits
from adv_envs.core.task import BatchedTask, Observations
from adv_envs.scenes import Scene, SceneSet
from adv_envs.scenes.stored_crash import POLICY_ARGUMENTS, WORLD_ARGUMENTS

_ARGUMENTS = (*SCENE_ARGUMENTS, *WORLD_ARGUMENTS, *POLICY_ARGUMENTS)
DEFAULT_BUDGET, _MAX_BUDGET, _MAX_TURNS = 2048, 1_000_000, 1000


class DrivingCampaign:
    """Adversaries take turns to attack each scene, and the search goes on from there. The budget is for one scene."""

    env_id = DEFAULT_ENV
    default_limits = EscapeLimits()

    def select(self, policies: Sequence[LoadedPolicy], env_kwargs: EnvKwargs) -> Selection:
        """Choose the scenes and the world as `evaluate` does."""
        check_keywords(f"A campaign on {self.env_id}", env_kwargs, _ARGUMENTS)
        selection = select(policies, self.env_id, env_kwargs, for_gate=True)
        return dataclasses.replace(selection, env_kwargs=list(map(_with_fixed_noise, selection.env_kwargs)))

    def choose_adversaries(self, given: Any, targets: Sequence[Target]) -> list[AdversarySpec]:
        """Default to the search and every registered adversary but "mix"."""
        if given is None:
            given = [SEARCH, *(name for name in adversary_names() if name not in (UNATTACKED, "mix"))]
        adversaries = parse_adversaries(given)
        for adversary in adversaries:
            if adversary.is_search:
                SearchSettings.of(adversary.settings)
        if any(target.env_kwargs.get("layout", "default") != "default" for target in targets):
            for index, adversary in enumerate(adversaries):
                # SEAL's shipped skills read the default layout, whatever the ego reads.
                if adversary.source == "seal" and not adversary.settings:
                    adversaries[index] = dataclasses.replace(adversary, settings={"layout": "default"})
        return adversaries

    def choose_budget(self, given: int | None, adversaries: Sequence[AdversarySpec]) -> int:
        """Require at least one attack for each adversary that takes turns."""
        n_others = sum(not adversary.is_search for adversary in adversaries)
        searches = n_others < len(adversaries)
        if given is None:
            return DEFAULT_BUDGET if searches else rounds.TURNS_PER_ADVERSARY * n_others
        check_number("budget", given, max(n_others, 1), _MAX_BUDGET if searches else _MAX_TURNS, integer=True)
        return given

    def start_sample_episode(
        self, config: CampaignConfig, selection: Selection, target: Target, adversary: AdversarySpec
    ) -> tuple[BatchedTask, Observations]:
        """Start the first scene without an attack."""
        first_scene = SceneSet([_split(selection).entries[selection.indices[0]]])
        task = build_task(config, target, adversary, first_scene)
        task.seed([0])
        return task, task.reset(task.all_worlds, [{"attack": False}])

    def split_into_parts(self, config: CampaignConfig, selection: Selection) -> list[list[int]]:
        """Cut the scenes into parts that fit into memory."""
        return scene_parts(_split(selection), selection.indices)

    def jobs(
        self, config: CampaignConfig, selection: Selection, parts: Sequence[list[int]], n_threads: int
    ) -> Iterator[Callable[[], Part]]:
        """Give each job whole scenes, since another machine has neither their files nor the cache."""
        for indices in parts:
            scenes = [_split(selection)[index] for index in indices]
            seconds = (config.time_limit or math.inf) * len(indices) / len(selection.indices)
            yield functools.partial(rounds.attack_scenes, config, indices, scenes, n_threads, seconds)

    def failure_scene(
        self, event: Event, settings: Settings, selection: Selection, policies: Sequence[LoadedPolicy]
    ) -> Scene:
        """Return the attacked scene with the attack in its tracks."""
        policy, env_kwargs = policies[event.policy], settings.policies[event.policy].env_kwargs
        return failure_scene(event, _split(selection), policy.full_name, env_kwargs, sensor_range(policy, env_kwargs))

    def start_replay(self, request: ReplayRequest) -> gymnasium.Env[Any, Any]:
        """Start the crash's failure scene, or its source scene with the live adversary."""
        return start_replay(request)

    def retest(self, request: RetestRequest) -> list[Retested]:
        """Play each finding's stored scene, and search near each crash."""
        return retest_driving(request)


def _with_fixed_noise(env_kwargs: EnvKwargs) -> EnvKwargs:
    """Give faulty perception a seed, so that a policy sees the same again in a stored failure."""
    if not env_kwargs.get("perception"):
        return env_kwargs
    return env_kwargs | {"perception": {"seed": 0} | dict(env_kwargs["perception"])}


def _split(selection: Selection) -> SceneSet:
    assert selection.split is not None  # Only an environment without scenes has none.
    return selection.split
