"""`FollowingCampaign`, the `Campaign` on `AdvACC-v0`."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium

from adv_algos.campaign.config import AdversarySpec, CampaignConfig, EnvKwargs, Target, parse_adversaries
from adv_algos.campaign.following.failures import failure_scene
from adv_algos.campaign.following.leads import (
    DEFAULT_LEADS,
    FOLLOWER_ENV,
    WORLD_ARGUMENTS,
    lead_arguments,
    prepare_leads,
    replayed_lead,
)
from adv_algos.campaign.following.retesting import retest_follower
from adv_algos.campaign.following.starts import attack_starts
from adv_algos.campaign.parts import start_parts
from adv_algos.campaign.protocol import ReplayRequest
from adv_algos.campaign.records import Crash, Event, Part
from adv_algos.campaign.replay_records import FollowingReplay
from adv_algos.campaign.retest_records import Retested, RetestRequest
from adv_algos.campaign.settings import Settings
from adv_algos.evaluation.policies import LoadedPolicy
from adv_algos.evaluation.selection import Selection, select
from adv_algos.models.tasks import make_task
from adv_envs._support.arguments import check_keywords, check_number
from adv_envs.analysis.trials import EscapeLimits
from adv_envs.core.task import BatchedTask, Observations
from adv_envs.errors import InputError
from adv_envs.scenes import Scene

_DEFAULT_BUDGET, _MAX_BUDGET = 32, 10_000


class FollowingCampaign:
    """Every lead plays every start once. The budget is the number of starts."""

    env_id = "AdvACC-v0"
    default_limits = EscapeLimits(course_horizon=8.0)  # On a slippery road, braking takes that long.

    def select(self, policies: Sequence[LoadedPolicy], env_kwargs: EnvKwargs) -> Selection:
        """Refuse a policy that drives the lead. By default the leads keep to what could happen."""
        check_keywords(f"A campaign on {self.env_id}", env_kwargs, (*WORLD_ARGUMENTS, "caged"))
        for policy in policies:
            self._check_follows(policy)
        return select(policies, FOLLOWER_ENV, {"feasible_lead": True} | env_kwargs, for_gate=True)

    def choose_adversaries(self, given: Any, targets: Sequence[Target]) -> list[AdversarySpec]:
        """Default to `DEFAULT_LEADS`."""
        return parse_adversaries(DEFAULT_LEADS if given is None else given)

    def choose_budget(self, given: int | None, adversaries: Sequence[AdversarySpec]) -> int:
        """Require at least one start."""
        budget = _DEFAULT_BUDGET if given is None else given
        check_number("budget", budget, 1, _MAX_BUDGET, integer=True)
        return budget

    def start_sample_episode(
        self, config: CampaignConfig, selection: Selection, target: Target, adversary: AdversarySpec
    ) -> tuple[BatchedTask, Observations]:
        """Start behind the lead, without tuning it first."""
        task = make_task(FOLLOWER_ENV, 1, **target.env_kwargs | lead_arguments(adversary))
        task.seed([0])
        return task, task.reset(task.all_worlds)

    def split_into_parts(self, config: CampaignConfig, selection: Selection) -> list[list[int]]:
        """Cut the starts into parts of equal size."""
        return start_parts(config.budget)

    def jobs(
        self, config: CampaignConfig, selection: Selection, parts: Sequence[list[int]], n_threads: int
    ) -> Iterator[Callable[[], Part]]:
        """Load and tune the leads once, and give them to each job."""
        leads = prepare_leads(config)
        for starts in parts:
            yield functools.partial(attack_starts, config, starts, leads)

    def failure_scene(
        self, event: Event, settings: Settings, selection: Selection, policies: Sequence[LoadedPolicy]
    ) -> Scene:
        """Return the last seconds of the two cars on a synthetic road."""
        assert isinstance(event, Crash)
        assert event.approach is not None
        attacked = settings.adversary_named(event.adversary) is not None
        return failure_scene(event.stored_scene_id, event.approach, event.time, attacked)

    def start_replay(self, request: ReplayRequest) -> gymnasium.Env[Any, Any]:
        """Start behind the live lead, whether or not the request asks for that."""
        replay, kwargs = request.crash.replay, request.env_kwargs()
        assert isinstance(replay, FollowingReplay)
        if "lead" not in request.overrides:
            kwargs |= replayed_lead(request.settings, request.crash)
        env = gymnasium.make(FOLLOWER_ENV, **kwargs | request.overrides)
        env.reset(seed=replay.seed)
        return env

    def retest(self, request: RetestRequest) -> list[Retested]:
        """Refuse a policy that drives the lead, and try the findings on any other."""
        self._check_follows(request.policy)
        return retest_follower(request)

    def _check_follows(self, policy: LoadedPolicy) -> None:
        if policy.env_id == self.env_id:
            raise InputError(
                f"The policy {policy.name!r} is a lead, which can only be an --adversary. Give a follower."
            )
