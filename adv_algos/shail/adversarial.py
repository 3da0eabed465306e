"""Adversarial imitation on top of an on-policy algorithm."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import TRPO
from stable_baselines3 import PPO
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy

from adv_algos.shail.discriminator import Discriminator
from adv_algos.shail.expert import expert_steps
from adv_algos.shail.policy import OptionPolicy, SectorPolicy, physical_rows
from adv_envs._support.arguments import check_keywords, check_number
from adv_envs._support.arrays import BoolArray, FloatArray, IntArray
from adv_envs.errors import InputError
from adv_envs.intersim import Demonstrations
from adv_envs.intersim.paths import STANDING


def option_advantages(
    rewards: FloatArray,
    lengths: IntArray,
    values: FloatArray,
    next_values: FloatArray,
    crashed: BoolArray,
    dones: BoolArray,
    gamma: float,
    gae_lambda: float,
) -> FloatArray:
    """Return generalised advantages, discounted by each option's real length.

    `rewards` has the low-level steps, shape (n_steps, n_envs, longest), padded with zeros. The rest has shape
    (n_steps, n_envs). Only a crash stops the bootstrap: rewards are positive, so an arrival that did would pay a car
    to dawdle.
    """
    discounts = gamma**lengths
    advantages = rewards @ gamma ** np.arange(rewards.shape[2]) + discounts * ~crashed * next_values - values
    for step in reversed(range(len(advantages) - 1)):
        advantages[step] += discounts[step] * gae_lambda * ~dones[step] * advantages[step + 1]
    return advantages


class AdversarialImitation(OnPolicyAlgorithm):
    """After each rollout, trains the discriminator and replaces the rewards with the discriminator's.

    It takes the arguments of the algorithm that it is mixed into, and those below.

    Args:
        demonstrations: The steps to imitate, by default from the environment's scenes. A saved model omits them.
        discriminator_kwargs: The arguments of `Discriminator`.
        gamma: The discount factor of a low-level step.
        reward_scale: A factor on the discriminator's rewards, which keeps values at a size near 1.
        speed_bonus: The reward that a low-level step gains for each m/s. Without it a policy tends to lag behind the
            drivers.
        standing_penalty: The reward that a low-level step loses while the ego stands. A policy matches the drivers'
            waits by staying with a high probability at each step, and its likeliest action is then to stay for ever.
        failure_penalty: The scaled reward that an episode loses if it ends in a crash or a time-out.

    Attributes:
        discriminator: The discriminator, which is saved with the model along with its optimiser.
    """

    _name: ClassVar[str]

    def __init__(
        self,
        policy: Any,
        env: Any,
        *,
        demonstrations: Demonstrations | None = None,
        discriminator_kwargs: Mapping[str, Any] | None = None,
        gamma: float = 0.998,
        gae_lambda: float = 0.9,
        reward_scale: float = 0.02,
        speed_bonus: float = 0.0,
        standing_penalty: float = 0.0,
        failure_penalty: float = 0.0,
        **kwargs: Any,
    ) -> None:
        check_keywords("discriminator_kwargs", discriminator_kwargs or {}, inspect.signature(Discriminator).parameters)
        check_number("reward_scale", reward_scale, 1e-9)
        check_number("speed_bonus", speed_bonus, 0)
        check_number("standing_penalty", standing_penalty, 0)
        check_number("failure_penalty", failure_penalty, 0)
        self.standing_penalty, self.failure_penalty = standing_penalty, failure_penalty
        self.algo_name, self.reward_scale, self.speed_bonus = self._name, reward_scale, speed_bonus
        self.demonstrations, self.discriminator_kwargs = demonstrations, dict(discriminator_kwargs or {})
        super().__init__(policy, env, gamma=gamma, gae_lambda=gae_lambda, **kwargs)

    def _setup_model(self) -> None:
        super()._setup_model()
        self.discriminator = Discriminator(**self.discriminator_kwargs).to(self.device)
        self._infos: list[list[dict[str, Any]]] = []

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        modules, tensors = super()._get_torch_save_params()
        return [*modules, "discriminator", "discriminator.optimizer"], tensors

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "demonstrations", "_expert", "_infos"]

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        self._expert = expert_steps(self, self.demonstrations)
        return super()._setup_learn(*args, **kwargs)

    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: np.ndarray | None = None) -> None:
        self._infos.append(infos)
        super()._update_info_buffer(infos, dones)

    def collect_rollouts(self, *args: Any, **kwargs: Any) -> bool:
        """Collect a rollout as the base algorithm does, and then replace its rewards."""
        self._infos = []
        finished = super().collect_rollouts(*args, **kwargs)
        if finished:
            self._relabel([info for infos in self._infos for info in infos])
        return finished

    def _low_level_steps(self, infos: list[dict[str, Any]]) -> tuple[FloatArray, IntArray]:
        """Return rows of an observation and its action, shape (n, longest, size), and how many of each are real."""
        if isinstance(self.action_space, spaces.Discrete):
            observations, actions, lengths = (
                np.array([info[key] for info in infos]) for key in ("low_observations", "low_actions", "tau")
            )
            return np.concatenate([observations, actions[..., None]], axis=2), lengths
        steps = np.concatenate([self.rollout_buffer.observations, self.rollout_buffer.actions.clip(-1, 1)], axis=2)
        return steps.reshape(len(infos), 1, -1), np.ones(len(infos), int)

    def _relabel(self, infos: list[dict[str, Any]]) -> None:
        buffer, shape = self.rollout_buffer, self.rollout_buffer.values.shape
        steps, lengths = self._low_level_steps(infos)
        real = np.arange(steps.shape[1]) < lengths[:, None]
        policy_steps = torch.as_tensor(steps[real], device=self.device)
        self.logger.record("imitation/discriminator_loss", self.discriminator.fit(policy_steps, self._expert))
        rewards = np.zeros(real.shape)
        speeds = physical_rows(policy_steps).ego[2]
        shaping = self.speed_bonus * speeds - self.standing_penalty * (speeds < STANDING)
        rewards[real] = (self.discriminator.rewards(policy_steps) + shaping).cpu().numpy()

        endings = [info for info in infos if "terminal_observation" in info]
        crashed = np.reshape([info.get("crash", False) for info in infos], shape)
        dones = np.reshape(["terminal_observation" in info for info in infos], shape)
        last = np.vstack([self._last_obs, *(info["terminal_observation"] for info in endings)])  # type: ignore[list-item]
        with torch.no_grad():
            last_values = self.policy.predict_values(torch.as_tensor(last, device=self.device))[:, 0].cpu().numpy()
        next_values = np.vstack([buffer.values[1:], last_values[: self.n_envs]])
        next_values[dones] = last_values[self.n_envs :]
        scaled = self.reward_scale * rewards.reshape(*shape, -1)
        scaled[dones, 0] -= self.failure_penalty * np.array([not info.get("is_success") for info in endings])
        arguments = (scaled, lengths.reshape(shape), buffer.values, next_values, crashed, dones)
        buffer.advantages = option_advantages(*arguments, self.gamma, self.gae_lambda).astype(np.float32)
        buffer.rewards, buffer.returns = scaled.sum(axis=2, dtype=np.float32), buffer.advantages + buffer.values

        self.logger.record("imitation/reward", rewards[real].mean())
        if endings:
            self.logger.record("rollout/crash_rate", crashed[dones].mean())
        if isinstance(self.policy, OptionPolicy):
            observations = torch.as_tensor(buffer.observations.reshape(len(infos), -1), device=self.device)
            self.logger.record("imitation/masked_probability", self.policy.masked_share(observations))


class SHAIL(AdversarialImitation, PPO):
    """Adversarial imitation over the masked options of `SafeIntersim-v0`, by PPO."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MlpPolicy": OptionPolicy}
    _name = "shail"


class SHAILTRPO(AdversarialImitation, TRPO):
    """Adversarial imitation over the masked options of `SafeIntersim-v0`, by TRPO."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MlpPolicy": OptionPolicy}
    _name = "shail_trpo"


class GAIL(AdversarialImitation, PPO):
    """Adversarial imitation of the accelerations of `Intersim-v0`, by PPO."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MlpPolicy": SectorPolicy}
    _name = "gail"

    def _setup_model(self) -> None:
        if not isinstance(self.action_space, spaces.Box):
            raise InputError("gail chooses accelerations. Use Intersim-v0, or shail for SafeIntersim-v0.")
        super()._setup_model()
