"""`Campaign`: everything that differs between attacking a driving policy and attacking a follower."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import gymnasium

from adv_algos.campaign.config import AdversarySpec, CampaignConfig, EnvKwargs, Target
from adv_algos.campaign.records import Event, Part
from adv_algos.campaign.retest_records import Retested, RetestRequest
from adv_algos.campaign.settings import Settings
from adv_algos.evaluation.policies import LoadedPolicy
from adv_algos.evaluation.selection import Selection
from adv_envs.analysis.trials import EscapeLimits
from adv_envs.core.task import BatchedTask, Observations
from adv_envs.errors import InputError
from adv_envs.scenes import Scene, load_scenes

_IN_STORED_ACTIONS = ("shield", "shield_kwargs", "autopilot", "action")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplayRequest:
    """A stored crash to play again. `replay_crash` explains `live`, `driver` and `overrides`.

    Attributes:
        folder: The campaign's folder.
        settings: The campaign's settings.
        crash: The crash or the incident.
    """

    folder: Path
    settings: Settings
    crash: Event
    live: bool
    driver: Any
    overrides: EnvKwargs

    @property
    def ego_follows_log(self) -> bool:
        """Whether the policy was `replay`, whose motion no actions can repeat."""
        return self.settings.policies[self.crash.policy].env_kwargs.get("autopilot") == "replay"

    def stored_scene(self) -> Scene:
        """Return the scene that the campaign stored for the crash, from its folder or from an overriding `data`."""
        crash = self.crash
        if not (crash.file or crash.failure_scene):
            raise InputError(f"Crash {crash.id} is the compared policy's, and has no stored scene. Give live=True.")
        return load_scenes(self.overrides.get("data", self.folder / crash.folder))[crash.stored_scene_id]

    def env_kwargs(self) -> EnvKwargs:
        """Return the policy's arguments without those whose effect is already in the stored steer and throttle."""
        stored = self.settings.policies[self.crash.policy].env_kwargs
        kwargs = {name: value for name, value in stored.items() if name not in _IN_STORED_ACTIONS}
        if self.ego_follows_log:
            kwargs["autopilot"] = "replay"
        return kwargs


class Campaign(Protocol):
    """A kind of campaign. `attack` calls its methods in the order below, apart from the last two.

    Attributes:
        env_id: The environment that the report names.
        default_limits: The limits on an escape, where the user gives none.
    """

    env_id: str
    default_limits: EscapeLimits

    def select(self, policies: Sequence[LoadedPolicy], env_kwargs: EnvKwargs) -> Selection:
        """Check the policies and the user's arguments, and return what is to be played."""

    def choose_adversaries(self, given: Any, targets: Sequence[Target]) -> list[AdversarySpec]:
        """Return the adversaries that the user gave, or the default ones for None."""

    def choose_budget(self, given: int | None, adversaries: Sequence[AdversarySpec]) -> int:
        """Check and return the budget that the user gave, or return the default one for None."""

    def start_sample_episode(
        self, config: CampaignConfig, selection: Selection, target: Target, adversary: AdversarySpec
    ) -> tuple[BatchedTask, Observations]:
        """Return a task of one world and its first observation, which is the same on every call."""

    def split_into_parts(self, config: CampaignConfig, selection: Selection) -> list[list[int]]:
        """Return the indices of the scenes or starts in each part of the work."""

    def jobs(
        self, config: CampaignConfig, selection: Selection, parts: Sequence[list[int]], n_threads: int
    ) -> Iterator[Callable[[], Part]]:
        """Yield a function for each of some parts, which does its work and can be sent to another machine."""

    def failure_scene(
        self, event: Event, settings: Settings, selection: Selection, policies: Sequence[LoadedPolicy]
    ) -> Scene:
        """Return the scene of a stored crash or incident."""

    def start_replay(self, request: ReplayRequest) -> gymnasium.Env[Any, Any]:
        """Return the public environment at the start of a stored crash's episode."""

    def retest(self, request: RetestRequest) -> list[Retested]:
        """Return what becomes of each of a campaign's findings under a policy."""
