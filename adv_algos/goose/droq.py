"""DroQ (Hiraoka et al., ICLR 2022): SAC whose critics have dropout and layer normalisation."""

from typing import Any, ClassVar

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy, ContinuousCritic
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, CombinedExtractor, FlattenExtractor
from stable_baselines3.sac.policies import SACPolicy
from torch import nn

from adv_algos.common.soft_updates import SoftUpdates
from adv_algos.goose.features import ScenarioGRU, ScenarioSummary
from adv_envs._support.arguments import check_number
from adv_envs.goose.observation import DesignerSpace


class DropoutCritic(ContinuousCritic):
    """Q networks whose hidden layers are linear, dropout, layer norm and activation."""

    def __init__(self, *args: Any, dropout_rate: float, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for index, plain in enumerate(self.q_networks):
            layers: list[nn.Module] = []
            for layer in plain.children():
                if not isinstance(layer, nn.Linear):  # An activation.
                    layers += [_Dropout(dropout_rate), nn.LayerNorm(layers[-1].out_features)]  # type: ignore[arg-type]
                layers.append(layer)
            self.q_networks[index] = nn.Sequential(*layers)
            self.add_module(f"qf{index}", self.q_networks[index])


class _Dropout(nn.Dropout):
    """Dropout that is always on: DroQ needs it in the targets too, which SB3 keeps in evaluation mode."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        # On a CPU this is several times faster than torch's dropout, which draws its mask in double precision.
        return input * ((torch.rand_like(input) >= self.p) * (1 / (1 - self.p))) if self.p else input


class DroQPolicy(SACPolicy):
    """SAC's policy with `DropoutCritic`. On `AdvGoose-v0` its default extractor is `ScenarioGRU`.

    Args:
        dropout_rate: The dropout rate of the critics' hidden layers. Results are sensitive to it.
    """

    def __init__(self, observation_space: spaces.Space, *args: Any, dropout_rate: float = 0.01, **kwargs: Any) -> None:
        check_number("dropout_rate", dropout_rate, 0, 0.99)
        self.dropout_rate = dropout_rate
        extractor: type[BaseFeaturesExtractor] = FlattenExtractor
        if isinstance(observation_space, spaces.Dict):
            extractor = ScenarioGRU if isinstance(observation_space, DesignerSpace) else CombinedExtractor
        super().__init__(observation_space, *args, **{"features_extractor_class": extractor, **kwargs})

    def make_critic(self, features_extractor: BaseFeaturesExtractor | None = None) -> ContinuousCritic:
        """Return new critics."""
        kwargs = self._update_features_extractor(self.critic_kwargs, features_extractor)
        return DropoutCritic(**kwargs, dropout_rate=self.dropout_rate).to(self.device)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"dropout_rate": self.dropout_rate}


class DroQSummaryPolicy(DroQPolicy):
    """`DroQPolicy` on `ScenarioSummary`. A goal without `keep_clear` has no summary, and gets `ScenarioGRU`."""

    def __init__(self, observation_space: spaces.Space, *args: Any, **kwargs: Any) -> None:
        if isinstance(observation_space, DesignerSpace) and "summary" in observation_space.spaces:
            kwargs.setdefault("features_extractor_class", ScenarioSummary)
        super().__init__(observation_space, *args, **kwargs)


class DroQ(SoftUpdates):
    """SAC with dropout critics. The targets take their minimum, and the actor their mean.

    It takes SAC's arguments. The variant `droq_paper` has the paper's settings.

    Args:
        policy_delay: The number of critic updates for each update of the actor.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MlpPolicy": DroQPolicy, "MultiInputPolicy": DroQPolicy}

    def __init__(self, policy: Any, env: Any, *args: Any, policy_delay: int = 2, **kwargs: Any) -> None:
        check_number("policy_delay", policy_delay, 1, integer=True)
        # The policy is passed as a class, because SB3 refuses the name "MlpPolicy" for Dict observations.
        super().__init__(DroQPolicy if policy in self.policy_aliases else policy, env, *args, **kwargs)
        self.policy_delay, self.algo_name = policy_delay, "droq"

    def _excluded_save_params(self) -> list[str]:
        """Leave out the last observations, which for many designers outweigh the networks. Loading resets anyway."""
        return [*super()._excluded_save_params(), "_last_obs", "_last_original_obs"]

    def _actor_value(self, values: torch.Tensor) -> torch.Tensor:
        return values.mean(dim=1, keepdim=True)
