"""SB3's Gaussian actor and its critic, with PPO's losses and their gradients written out."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.distributions import DiagGaussianDistribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import MlpExtractor

from adv_algos.common.perceptron import Perceptron
from adv_envs._support.arrays import FloatArray

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
# A policy that overrides one of these computes something else.
_STOCK_METHODS = ("forward", "evaluate_actions", "predict_values", "extract_features", "_get_action_dist_from_latent")


class Samples(NamedTuple):
    """Steps of a rollout, a row for each. `log_probs` and `values` are those of the policy that played them."""

    features: FloatArray
    actions: FloatArray
    log_probs: FloatArray
    advantages: FloatArray
    values: FloatArray
    returns: FloatArray


def _networks(policy: ActorCriticPolicy) -> tuple[list[torch.nn.Module], list[torch.nn.Module]]:
    hidden = policy.mlp_extractor
    return [*hidden.policy_net, policy.action_net], [*hidden.value_net, policy.value_net]


class ActorCritic:
    """A view of a policy for which `supports` holds. Its actor and its critic can run on two threads at once."""

    def __init__(self, policy: ActorCriticPolicy) -> None:
        self._policy = policy
        self._actor, self._critic = map(Perceptron, _networks(policy))

    @property
    def _log_std(self) -> FloatArray:
        return self._policy.log_std.data.numpy()

    @staticmethod
    def supports(policy: ActorCriticPolicy) -> bool:
        """Return whether a policy is on the CPU, and is two perceptrons and a Gaussian on features that are fixed."""
        if not (
            all(getattr(type(policy), name, None) is getattr(ActorCriticPolicy, name) for name in _STOCK_METHODS)
            and type(policy.action_dist) is DiagGaussianDistribution
            and type(policy.mlp_extractor) is MlpExtractor
            and all(Perceptron.supports(modules) for modules in _networks(policy))
            and policy.share_features_extractor
            and not policy.features_extractor.state_dict()
            and not any("Dropout" in type(part).__name__ for part in policy.features_extractor.modules())
        ):
            return False
        known = [parameter for modules in _networks(policy) for part in modules for parameter in part.parameters()]
        parameters = list(policy.parameters())
        return len(parameters) == len(known) + 1 and all(  # The one is `log_std`. A shared layer would count once.
            parameter.is_cpu and parameter.requires_grad and parameter.dtype == torch.float32
            for parameter in parameters
        )

    @torch.no_grad()
    def features(self, observations: Any) -> torch.Tensor:
        """Return the features of a batch of observations."""
        features: Any = self._policy.extract_features(torch.as_tensor(observations))
        return torch.as_tensor(features)

    def sample(self, features: torch.Tensor) -> tuple[FloatArray, FloatArray]:
        """Return actions and their log densities. This draws the random numbers that SB3 would."""
        means = self._actor.forward(features)
        noise = torch.randn_like(means).numpy()
        return means.numpy() + noise * np.exp(self._log_std), self._log_densities(noise)

    def values(self, features: torch.Tensor) -> torch.Tensor:
        """Return the values, shape (n, 1)."""
        return self._critic.forward(features)

    def actor_gradients(self, batch: Samples, clip_range: float, ent_coef: float) -> dict[str, float]:
        """Overwrite the actor's gradients with those of the clipped objective and the entropy. Return SB3's figures."""
        std = np.exp(self._log_std)
        noise = (batch.actions - self._actor.forward(torch.from_numpy(batch.features)).numpy()) / std
        log_ratio = self._log_densities(noise) - batch.log_probs
        ratio = np.exp(log_ratio)
        gain, clipped_gain = batch.advantages * ratio, batch.advantages * ratio.clip(1 - clip_range, 1 + clip_range)
        by_log_density = np.where(gain <= clipped_gain, gain, 0) / -len(gain)  # The derivative of the loss.
        self._actor.backward(torch.from_numpy(by_log_density[:, None] * noise / std).float())
        by_log_std = np.einsum("i,ij->j", by_log_density, noise * noise - 1) - ent_coef
        assert self._policy.log_std.grad is not None
        self._policy.log_std.grad.copy_(torch.from_numpy(by_log_std))
        return {
            "policy_gradient_loss": -float(np.minimum(gain, clipped_gain).mean()),
            "entropy_loss": -float((self._log_std + (0.5 + _LOG_SQRT_2PI)).sum()),
            "clip_fraction": np.count_nonzero(abs(ratio - 1) > clip_range) / len(ratio),
            "approx_kl": float((ratio - 1 - log_ratio).mean()),
        }

    def critic_gradients(self, batch: Samples, clip_range: float | None, vf_coef: float) -> dict[str, float]:
        """Overwrite the critic's gradients with those of the value loss. Return SB3's figure."""
        values = self.values(torch.from_numpy(batch.features)).numpy()[:, 0]
        by_error: Any = 2 * vf_coef / len(values)
        if clip_range is not None:
            change = values - batch.values
            values = batch.values + change.clip(-clip_range, clip_range)
            by_error = np.where(abs(change) <= clip_range, by_error, 0)
        errors = values - batch.returns
        self._critic.backward(torch.from_numpy(by_error * errors).float()[:, None])
        return {"value_loss": float((errors * errors).mean())}

    def _log_densities(self, noise: FloatArray) -> FloatArray:
        """Return the log densities of actions that lie `noise` standard deviations from their means."""
        densities: FloatArray = -0.5 * np.einsum("ij,ij->i", noise, noise) - (self._log_std + _LOG_SQRT_2PI).sum()
        return densities
