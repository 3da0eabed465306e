"""What `adv retest` asks of a kind of campaign, and what it gets back."""

import dataclasses
import enum
from pathlib import Path
from typing import Any

from adv_algos.campaign.config import EnvKwargs
from adv_algos.campaign.records import Event
from adv_algos.campaign.settings import Settings
from adv_algos.evaluation.policies import LoadedPolicy


class Status(enum.StrEnum):
    """What became of a finding. The values are keys of `retest.json`."""

    FIXED = "fixed"
    STILL_FAILING = "still_failing"
    FAILS_OTHERWISE = "fails_otherwise"


@dataclasses.dataclass(frozen=True)
class Retested:
    """The result for one finding.

    Attributes:
        id: The `id` of its crash or incident.
        status: What became of it.
        reason: What the policy did, as the rest of a sentence that starts with "It".
    """

    id: int
    status: Status
    reason: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class RetestRequest:
    """The findings of a campaign, to be tried on a policy.

    Attributes:
        folder: The campaign's folder.
        settings: The campaign's settings.
        findings: The at-fault crashes and the incidents of its policy under test. A report of version 1 judges no
            fault, so its findings are its avoidable crashes, whose `at_fault` is None.
        episodes: The `episodes` of its report, as plain values.
        policy: The policy to try.
        env_kwargs: The environment's arguments that the user gave for that policy.
        budget: The most episodes of the search near one finding.
        seed: The seed of that search.
    """

    folder: Path
    settings: Settings
    findings: list[Event]
    episodes: list[dict[str, Any]]
    policy: LoadedPolicy
    env_kwargs: EnvKwargs
    budget: int
    seed: int
