"""SB3's PPO with less overhead for small networks on the CPU."""

import collections
import functools
import math
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.distributions import DiagGaussianDistribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import MlpExtractor
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv

from adv_algos.common.torch_threads import default_thread_count, torch_threads
from adv_envs._support.arguments import check_number
from adv_envs._support.threads import run_beside

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
# A policy that overrides one of these computes something that `FastPPO` does not know.
_STOCK_METHODS = ("forward", "evaluate_actions", "predict_values", "extract_features", "_get_action_dist_from_latent")


class _Minibatch(NamedTuple):
    features: torch.Tensor
    actions: torch.Tensor
    log_probs: torch.Tensor
    advantages: torch.Tensor
    values: torch.Tensor
    returns: torch.Tensor


class FastPPO(PPO):
    """SB3's PPO, with the same samples and updates up to rounding. `stable_baselines3.PPO.load` opens its files.

    On the CPU, for a Gaussian policy whose feature extractor learns nothing, it extracts a rollout's features once for
    all epochs, bypasses `torch.distributions`, and runs the critic beside the actor and the environment. Any other
    policy or device takes SB3's own code.

    Args:
        n_threads: The threads that `learn` uses. With two, the second runs the critic, and a seed gives the same model
            as with one. More go to torch, which pays only for large networks on idle cores. The default is
            `OMP_NUM_THREADS`, or else two if there are two cores. A saved model does not keep this.
    """

    policy: ActorCriticPolicy

    def __init__(self, *args: Any, n_threads: int | None = None, **kwargs: Any) -> None:
        if n_threads is not None:
            check_number("n_threads", n_threads, 1, 1024, integer=True)
        self.n_threads = n_threads
        super().__init__(*args, **kwargs)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "n_threads"]

    def learn(self, *args: Any, **kwargs: Any) -> Self:
        """Train as SB3's `learn` does."""
        with torch_threads(1 if self._has_critic_thread() else self.n_threads):
            return super().learn(*args, **kwargs)

    def _has_critic_thread(self) -> bool:
        return (self.n_threads or default_thread_count()) == 2 and self._has_fast_path()

    def _has_fast_path(self) -> bool:
        policy = self.policy
        return (
            self.device.type == "cpu"
            and type(self.rollout_buffer) is RolloutBuffer
            and all(getattr(type(policy), name, None) is getattr(ActorCriticPolicy, name) for name in _STOCK_METHODS)
            and type(policy.action_dist) is DiagGaussianDistribution
            and type(policy.mlp_extractor) is MlpExtractor
            and policy.share_features_extractor
            and not policy.features_extractor.state_dict()
            and all(parameter.requires_grad for parameter in policy.parameters())
            # These draw random numbers, or act otherwise in training.
            and not any(isinstance(part, torch.nn.modules.dropout._DropoutNd) for part in policy.modules())
        )

    @torch.no_grad()
    def _features(self, observations: Any) -> torch.Tensor:
        features: torch.Tensor = self.policy.extract_features(torch.as_tensor(observations))  # type: ignore[assignment]
        return features

    def _means(self, features: torch.Tensor) -> torch.Tensor:
        means: torch.Tensor = self.policy.action_net(self.policy.mlp_extractor.forward_actor(features))
        return means

    def _values(self, features: torch.Tensor) -> torch.Tensor:
        values: torch.Tensor = self.policy.value_net(self.policy.mlp_extractor.forward_critic(features))
        return values

    def _log_probs(self, noise: torch.Tensor) -> torch.Tensor:
        """Return the log densities of actions that lie `noise` standard deviations from their means."""
        return -0.5 * (noise * noise).sum(1) - (self.policy.log_std + _LOG_SQRT_2PI).sum()

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: RolloutBuffer, n_rollout_steps: int
    ) -> bool:
        """Fill the buffer. The local variables have SB3's names, since callbacks read them."""
        if not self._has_fast_path():
            return super().collect_rollouts(env, callback, rollout_buffer, n_rollout_steps)
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        callback.on_rollout_start()
        threaded, space, predict_values = self._has_critic_thread(), self.action_space, torch.no_grad()(self._values)
        for n_steps in range(n_rollout_steps):  # noqa: B007
            obs_tensor = torch.as_tensor(self._last_obs)
            features = self._features(obs_tensor)
            with torch.no_grad():
                means = self._means(features)
                noise = torch.randn_like(means)
                actions = (means + noise * self.policy.log_std.exp()).numpy().reshape(-1, *space.shape)
                log_probs = self._log_probs(noise)
            clipped_actions = actions.clip(space.low, space.high)
            (new_obs, rewards, dones, infos), values = run_beside(
                functools.partial(env.step, clipped_actions), functools.partial(predict_values, features), threaded
            )
            self.num_timesteps += env.num_envs
            callback.update_locals(locals())
            if not callback.on_step():
                return False
            self._update_info_buffer(infos, dones)
            self._bootstrap_timeouts(rewards, dones, infos)
            rollout_buffer.add(self._last_obs, actions, rewards, self._last_episode_starts, values, log_probs)
            self._last_obs, self._last_episode_starts = new_obs, dones
        n_steps, values = n_rollout_steps, predict_values(self._features(new_obs))
        rollout_buffer.compute_returns_and_advantage(values, dones)
        callback.update_locals(locals())
        callback.on_rollout_end()
        return True

    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: np.ndarray | None = None) -> None:
        """Give SB3 only the few infos that it would not pass over."""
        worlds = [world for world, info in enumerate(infos) if "episode" in info or "is_success" in info]
        super()._update_info_buffer([infos[world] for world in worlds], None if dones is None else dones[worlds])

    @torch.no_grad()
    def _bootstrap_timeouts(self, rewards: np.ndarray, dones: np.ndarray, infos: list[dict[str, Any]]) -> None:
        """Add the value of what would have followed to the reward of each episode that a time limit cut."""
        cut = [
            world
            for world in dones.nonzero()[0].tolist()
            if infos[world].get("TimeLimit.truncated") and infos[world].get("terminal_observation") is not None
        ]
        if cut:
            last = self.policy.obs_to_tensor(np.stack([infos[world]["terminal_observation"] for world in cut]))[0]
            rewards[cut] += self.gamma * self._values(self._features(last)).numpy()[:, 0]

    def train(self) -> None:
        """Update the policy from the buffer, and log what SB3 logs."""
        if not self._has_fast_path() or self.rollout_buffer.generator_ready:  # Its `get` has reordered the samples.
            return super().train()
        policy, buffer = self.policy, self.rollout_buffer
        policy.set_training_mode(True)
        self._update_learning_rate(policy.optimizer)
        clip_range = self.clip_range(self._current_progress_remaining)
        clip_range_vf = self.clip_range_vf and self.clip_range_vf(self._current_progress_remaining)
        history = self._run_epochs(clip_range, clip_range_vf)
        figures = {name: np.mean(values) for name, values in history.items()} | {
            "loss": history["policy_gradient_loss"][-1]
            + self.ent_coef * history["entropy_loss"][-1]
            + self.vf_coef * history["value_loss"][-1],
            "explained_variance": explained_variance(buffer.values.flatten(), buffer.returns.flatten()),
            "std": policy.log_std.exp().mean().item(),
            "clip_range": clip_range,
            **({} if clip_range_vf is None else {"clip_range_vf": clip_range_vf}),
        }
        for name, value in figures.items():
            self.logger.record(f"train/{name}", value)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        return None

    def _run_epochs(self, clip_range: float, clip_range_vf: float | None) -> dict[str, list[float]]:
        """Take the gradient steps, and return each figure of the log for each minibatch."""
        buffer, parameters, threaded = self.rollout_buffer, list(self.policy.parameters()), self._has_critic_thread()
        columns = (buffer.actions, buffer.log_probs, buffer.advantages, buffer.values, buffer.returns)
        samples = [self._features(buffer.observations.reshape(-1, *buffer.obs_shape))]
        samples += [torch.as_tensor(column, dtype=torch.float32).flatten(0, 1) for column in columns]
        # SB3 numbers the samples world by world, and the buffer holds them step by step.
        rows = np.arange(len(samples[0])).reshape(buffer.buffer_size, buffer.n_envs).T.flatten()
        history: dict[str, list[float]] = collections.defaultdict(list)
        for epoch in range(self.n_epochs):
            self._n_updates += 1
            history["approx_kl"].clear()  # SB3 logs that of the last epoch.
            order = np.random.permutation(rows)  # noqa: NPY002  # SB3 seeds the global generator.
            for chosen in torch.as_tensor(order).split(self.batch_size):
                batch = _Minibatch(*(column.index_select(0, chosen) for column in samples))
                for parameter in parameters:
                    parameter.grad = None
                figures, value_loss = run_beside(
                    functools.partial(self._actor_gradients, batch, clip_range),
                    functools.partial(self._critic_gradients, batch, clip_range_vf),
                    threaded,
                )
                for name, value in (*figures.items(), ("value_loss", value_loss)):
                    history[name].append(value)
                if self.target_kl is not None and figures["approx_kl"] > 1.5 * self.target_kl:
                    if self.verbose:
                        print(f"Early stopping at step {epoch} due to reaching max kl: {figures['approx_kl']:.2f}")
                    return history
                self._step_optimizer(parameters)
        return history

    def _actor_gradients(self, batch: _Minibatch, clip_range: float) -> dict[str, float]:
        """Backpropagate the clipped objective and the entropy, and return the figures for the log."""
        log_std, advantages = self.policy.log_std, batch.advantages
        if self.normalize_advantage and len(advantages) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        log_ratio = self._log_probs((batch.actions - self._means(batch.features)) / log_std.exp()) - batch.log_probs
        ratio = log_ratio.exp()
        policy_loss = -torch.min(advantages * ratio, advantages * ratio.clamp(1 - clip_range, 1 + clip_range)).mean()
        entropy_loss = -(log_std + (0.5 + _LOG_SQRT_2PI)).sum()
        (policy_loss + self.ent_coef * entropy_loss).backward()
        change = ratio.detach().numpy() - 1
        return {
            "policy_gradient_loss": policy_loss.item(),
            "entropy_loss": entropy_loss.item(),
            "clip_fraction": float((abs(change) > clip_range).mean()),
            "approx_kl": float((change - log_ratio.detach().numpy()).mean()),
        }

    def _critic_gradients(self, batch: _Minibatch, clip_range: float | None) -> float:
        """Backpropagate the value loss, and return it."""
        values = self._values(batch.features).flatten()
        if clip_range is not None:
            values = batch.values + (values - batch.values).clamp(-clip_range, clip_range)
        loss = torch.nn.functional.mse_loss(values, batch.returns)
        (self.vf_coef * loss).backward()
        return loss.item()

    def _step_optimizer(self, parameters: list[torch.nn.Parameter]) -> None:
        norm = torch.nn.utils.clip_grad_norm_(parameters, self.max_grad_norm, foreach=True)
        if norm.isnan():  # SB3 raises a ValueError too, from `torch.distributions`.
            raise ValueError("The gradients hold NaN, so the training has diverged. Lower learning_rate.")
        optimizer = self.policy.optimizer
        is_adam = type(optimizer) in (torch.optim.Adam, torch.optim.AdamW)
        groups = [group for group in optimizer.param_groups if is_adam and group["fused"] is group["foreach"] is None]
        for group in groups:
            group["fused"] = True
        optimizer.step()
        for group in groups:  # A model's file keeps this setting, and may be loaded on a device that lacks it.
            group["fused"] = None
