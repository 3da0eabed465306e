"""The settings of a campaign as its report records them, with descriptions in place of live objects."""

import dataclasses
from collections.abc import Callable
from typing import Any

from pydantic import model_serializer, model_validator

from adv_algos.campaign.config import AdversarySpec, CampaignConfig, EnvKwargs
from adv_algos.evaluation.policies import DEFAULT_ENV
from adv_algos.evaluation.selection import SCENE_ARGUMENTS, LeftOut, Selection
from adv_algos.models.stored_arguments import as_paths, storable
from adv_envs.analysis.trials import EscapeLimits
from adv_envs.scenes import SceneSet
from adv_envs.scenes.loading import DEFAULT_DATA_OF_0_2


@dataclasses.dataclass(frozen=True)
class PolicySettings:
    """A policy under attack. The fields are those of `Target`."""

    name: str
    identity: str
    env_kwargs: EnvKwargs


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The `settings` of `report.json`. The fields up to `seed` are those of `CampaignConfig`.

    Attributes:
        scene_arguments: Those of `data`, `split` and `skip_bad` that chose the scenes.
        datasets: The datasets of the played scenes. A follower's campaign has none.
        world: The arguments that chose the world of `AdvWaymo-v0`. It is None for a follower and in reports of 0.2.0.
        time_limit: The seconds that the campaign was given, or None.
        left_out: The scenes of the split that were not played.
    """

    env: str
    policies: list[PolicySettings]
    adversaries: list[AdversarySpec]
    budget: int
    limits: EscapeLimits
    avoidable_only: bool
    seed: int
    scene_arguments: EnvKwargs
    datasets: list[str]
    world: EnvKwargs | None = None
    time_limit: float | None = None
    left_out: LeftOut = dataclasses.field(default_factory=LeftOut)

    @classmethod
    def of(cls, config: CampaignConfig, selection: Selection, played: SceneSet) -> "Settings":
        """Return the settings of a campaign that plays some scenes of a selection."""
        return cls(
            env=config.env_id,
            policies=[
                PolicySettings(target.name, target.identity, storable(target.env_kwargs)) for target in config.targets
            ],
            adversaries=[
                AdversarySpec(adversary.name, storable(adversary.source), storable(adversary.settings))
                for adversary in config.adversaries
            ],
            budget=config.budget,
            limits=config.limits,
            avoidable_only=config.avoidable_only,
            seed=config.seed,
            time_limit=config.time_limit,
            scene_arguments={
                name: storable(as_paths(value, any_folder=name == "data")) for name, value in selection.source.items()
            },
            datasets=list(played.datasets),
            world=selection.world,
            left_out=selection.left_out,
        )

    def adversary_named(self, name: str) -> AdversarySpec | None:
        """Return the adversary of an episode or a crash, or None for `UNATTACKED`."""
        return next((adversary for adversary in self.adversaries if adversary.name == name), None)

    @model_serializer(mode="wrap")
    def _to_file(self, encode_fields: Callable[["Settings"], dict[str, Any]]) -> dict[str, Any]:
        """A file has the scene arguments beside the other settings."""
        values = encode_fields(self)
        scene_arguments = values.pop("scene_arguments", {})
        return values | scene_arguments

    @model_validator(mode="before")
    @classmethod
    def _from_file(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values  # Validation then reports it.
        if values.get("env") == DEFAULT_ENV and values.get("data") is None:
            values = values | {"data": DEFAULT_DATA_OF_0_2}
        return values | {"scene_arguments": {name: values[name] for name in SCENE_ARGUMENTS if name in values}}
