"""How a hardening searches, learns and selects."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

from adv_envs._support.arguments import check_keywords, check_number

DEFAULT_STEPS, DEFAULT_ROUNDS = 14_000_000, 12


@dataclasses.dataclass(frozen=True, kw_only=True)
class HardeningSettings:
    """The keys of `--settings`.

    Attributes:
        steps_per_search: A round searches one scene for this many of its training steps.
        search_budget: The most episodes of a search on a training scene.
        findings_per_kind: The most findings that one search adds for each kind of attacker.
        bank_size: The most findings to keep. Those that would be drawn least often go first.
        half_life: The rounds after which a finding is drawn half as often.
        finding_share: The share of the training episodes that play a finding.
        most_attacked: The largest share of the other episodes that the run's own adversary attacks.
        variation: A factor on how far an episode departs from its finding.
        careless_penalty: The least `careless_penalty` of the environment while the driver trains.
        crash_penalty: Likewise the least `crash_penalty` and `off_road_penalty`.
        correction: How strongly an on-policy driver's braking is moved toward the careful driver's.
        learning_rate_share: The first round's learning rate, as a share of the run's first. It then falls linearly.
        validations: How many rounds compete for the best model. They lie in the later half, and include the last.
        validation_searches: How many searches a validation has. With few scenes, other egos and mirrors add more.
        validation_budget: The most episodes of each of them.
        validation_episodes: How many episodes a validation plays without attack, and again under `cat`.
        most_loss: How far a model's success rate and route completion may lie below those of the starting model.
        most_crash_rise: How far its rates of crashes and of leaving the road may lie above the starting model's.
    """

    steps_per_search: int = 30_000
    search_budget: int = 160
    findings_per_kind: int = 4
    bank_size: int = 4000
    half_life: float = 4.0
    finding_share: float = 0.45
    most_attacked: float = 0.8
    variation: float = 1.0
    careless_penalty: float = 2.0
    crash_penalty: float = 400.0
    correction: float = 0.06
    learning_rate_share: float = 1.0
    validations: int = 4
    validation_searches: int = 80
    validation_budget: int = 512
    validation_episodes: int = 400
    most_loss: float = 0.03
    most_crash_rise: float = 0.015

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if field.type is int:
                check_number(field.name, getattr(self, field.name), 1, 1_000_000, integer=True)
        for name in ("finding_share", "most_attacked", "most_loss", "most_crash_rise"):
            check_number(name, getattr(self, name), 0, 1)
        for name in ("variation", "correction", "learning_rate_share"):
            check_number(name, getattr(self, name), 0, 10)
        for name in ("careless_penalty", "crash_penalty"):
            check_number(name, getattr(self, name), 0)
        check_number("half_life", self.half_life, 0.1)

    def penalties(self, env_kwargs: Mapping[str, Any]) -> dict[str, float]:
        """Return the penalties that replace those among a run's arguments. None is lowered.

        A crash alone comes too rarely and too late to teach a driver when to brake, so each careless step costs.
        Crashes of all kinds must then cost more, or the driver would rather be hit from behind.
        """
        least = {"careless_penalty": self.careless_penalty}
        least |= dict.fromkeys(("crash_penalty", "off_road_penalty"), self.crash_penalty)
        return {name: value for name, value in least.items() if value > (env_kwargs.get(name) or 0)}

    @classmethod
    def of(cls, given: Mapping[str, Any] | None) -> Self:
        """Return the settings for what a user gave, or refuse it."""
        check_keywords("settings", given or {}, [field.name for field in dataclasses.fields(cls)])
        return cls(**given or {})
