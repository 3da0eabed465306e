"""SB3's Gaussian actor and its critic, run without autograd and `torch.distributions`."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.distributions import DiagGaussianDistribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor, MlpExtractor

from adv_algos.common.perceptron import Perceptron
from adv_algos.sb3.ppo_losses import LOG_SQRT_2PI, RolloutSamples, add_noise, clipped_objective, value_error
from adv_envs._support.arrays import FloatArray

# A policy that overrides one of these computes something else.
_STOCK_METHODS = ("forward", "evaluate_actions", "predict_values", "extract_features", "_get_action_dist_from_latent")


def _networks(policy: ActorCriticPolicy) -> tuple[list[torch.nn.Module], list[torch.nn.Module]]:
    hidden = policy.mlp_extractor
    return [*hidden.policy_net, policy.action_net], [*hidden.value_net, policy.value_net]


class ActorCritic:
    """A view of a policy for which `supports` holds. Its actor and its critic can run on two threads at once."""

    def __init__(self, policy: ActorCriticPolicy) -> None:
        self._policy, self._log_std = policy, policy.log_std.data.numpy()
        self._actor, self._critic = map(Perceptron, _networks(policy))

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
            parameter.is_cpu
            and parameter.dtype == torch.float32
            and parameter.requires_grad
            and not parameter._backward_hooks
            for parameter in parameters
        )

    def features(self, observations: Any) -> torch.Tensor:
        """Return the features of a batch of observations."""
        features: Any = self._policy.extract_features(torch.as_tensor(observations))
        return features.contiguous()

    def room_for_features(self, observations: np.ndarray) -> FloatArray:
        """Return an array for the features of a rollout's observations. If those are the features, it is a view."""
        shape = (*observations.shape[:2], self._policy.features_dim)
        if type(self._policy.features_extractor) is FlattenExtractor and observations.dtype == np.float32:
            return observations.reshape(shape)
        return np.empty(shape, np.float32)

    def sample(self, features: torch.Tensor) -> tuple[FloatArray, torch.Tensor]:
        """Return actions and their log densities. This draws the random numbers that SB3 would."""
        means, log_probs = self._actor.forward(features), np.empty(len(features), np.float32)
        actions = means.numpy()
        add_noise(actions, torch.randn_like(means).numpy(), self._log_std, log_probs)
        return actions, torch.from_numpy(log_probs)

    def values(self, features: torch.Tensor) -> torch.Tensor:
        """Return the values, shape (n, 1)."""
        return self._critic.forward(features)

    def actor_gradients(self, batch: RolloutSamples, clip_range: float, ent_coef: float) -> dict[str, float]:
        """Overwrite the actor's gradients with those of the clipped objective and the entropy. Return SB3's figures."""
        assert self._policy.log_std.grad is not None
        by_log_std = self._policy.log_std.grad.fill_(-ent_coef).numpy()
        outputs = self._actor.forward(torch.from_numpy(batch.features))
        figures = clipped_objective(batch, outputs.numpy(), np.exp(self._log_std), float(clip_range), by_log_std)
        self._actor.backward(outputs)
        entropy = sum(log_std + 0.5 + LOG_SQRT_2PI for log_std in self._log_std.tolist())
        names = ("entropy_loss", "policy_gradient_loss", "clip_fraction", "approx_kl")
        return dict(zip(names, (-entropy, *figures), strict=True))

    def critic_gradients(self, batch: RolloutSamples, clip_range: float | None, vf_coef: float) -> dict[str, float]:
        """Overwrite the critic's gradients with those of the value loss. Return SB3's figure."""
        outputs = self._critic.forward(torch.from_numpy(batch.features))
        loss = value_error(batch, outputs.numpy(), np.inf if clip_range is None else float(clip_range), float(vf_coef))
        self._critic.backward(outputs)
        return {"value_loss": loss}
