"""SB3's PPO with less overhead for small networks on the CPU."""

import collections
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv

from adv_algos.common.joined_optimizer import JoinedOptimizer
from adv_algos.common.torch_threads import default_thread_count, torch_threads
from adv_algos.sb3.actor_critic import ActorCritic
from adv_algos.sb3.ppo_losses import RolloutSamples
from adv_envs._support.arguments import check_number
from adv_envs._support.threads import beside


class FastPPO(PPO):
    """SB3's PPO, with the same samples and updates up to rounding. `stable_baselines3.PPO.load` opens its files.

    It is faster on the CPU for a Gaussian policy of ReLU or tanh layers whose feature extractor learns nothing, such as
    `MlpPolicy` or `DriverPolicy`. It then bypasses autograd and `torch.distributions`, and runs the critic beside the
    actor and the environment. Any other policy or device takes SB3's own code.

    Args:
        n_threads: The threads that `learn` uses. With two, the second runs the critic, and a seed gives the same model
            as with one. More go to torch, which pays only for large networks on idle cores. The default is
            `OMP_NUM_THREADS`, or else two if there are two cores. A saved model does not keep this.
    """

    policy: ActorCriticPolicy
    clip_range: Any  # SB3 has made these two schedules by the time of `train`.
    clip_range_vf: Any
    _rollout_features: np.ndarray | None = None  # Those of the buffer's observations, until `train` takes them.

    def __init__(self, *args: Any, n_threads: int | None = None, **kwargs: Any) -> None:
        if n_threads is not None:
            check_number("n_threads", n_threads, 1, 1024, integer=True)
        self.n_threads = n_threads
        super().__init__(*args, **kwargs)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "n_threads", "_rollout_features"]

    def learn(self, *args: Any, **kwargs: Any) -> Self:
        """Train as SB3's `learn` does."""
        with torch_threads(1 if self._has_critic_thread() else self.n_threads):
            return super().learn(*args, **kwargs)

    def _has_critic_thread(self) -> bool:
        return (self.n_threads or default_thread_count()) == 2 and self._has_fast_path()

    def _has_fast_path(self) -> bool:
        return type(self.rollout_buffer) is RolloutBuffer and ActorCritic.supports(self.policy)

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: RolloutBuffer, n_rollout_steps: int
    ) -> bool:
        """Fill the buffer. The local variables have SB3's names, since callbacks read them."""
        self._rollout_features = None
        if not self._has_fast_path():
            return super().collect_rollouts(env, callback, rollout_buffer, n_rollout_steps)
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        callback.on_rollout_start()
        networks, threaded = ActorCritic(self.policy), self._has_critic_thread()
        space: Any = self.action_space
        cut: dict[tuple[int, int], np.ndarray] = {}  # The last observation of each cut episode, by step and world.
        kept = networks.room_for_features(rollout_buffer.observations)
        for n_steps in range(n_rollout_steps):
            obs_tensor = torch.as_tensor(self._last_obs)
            features = networks.features(obs_tensor)
            kept[n_steps] = features.numpy()
            with _critic_beside(threaded, networks.values, features) as critic:
                actions, log_probs = networks.sample(features)
                actions = actions.reshape(-1, *space.shape)
                clipped_actions = actions.clip(space.low, space.high)
                new_obs, rewards, dones, infos = env.step(clipped_actions)
                values = critic()
            self.num_timesteps += env.num_envs
            callback.update_locals(locals())
            if not callback.on_step():
                return False
            ended = dones.nonzero()[0].tolist()
            self._update_info_buffer([infos[world] for world in ended], np.ones(len(ended), bool))
            for world in ended:
                if infos[world].get("TimeLimit.truncated") and infos[world].get("terminal_observation") is not None:
                    cut[n_steps, world] = np.array(infos[world]["terminal_observation"])
            step = self._last_obs, actions, rewards, self._last_episode_starts, values.numpy(), log_probs.numpy()
            _add(rollout_buffer, step)
            self._last_obs, self._last_episode_starts = new_obs, dones  # type: ignore[assignment]
        self._bootstrap(networks, rollout_buffer, cut)
        self._rollout_features = kept
        n_steps, values = n_rollout_steps, networks.values(networks.features(new_obs))
        rollout_buffer.compute_returns_and_advantage(values, dones)
        callback.update_locals(locals())
        callback.on_rollout_end()
        return True

    def _bootstrap(self, networks: ActorCritic, buffer: RolloutBuffer, cut: dict[tuple[int, int], np.ndarray]) -> None:
        """Add the value of what would have followed to the last reward of each episode that a time limit cut."""
        if cut:
            values = networks.values(networks.features(np.stack(list(cut.values()))))
            buffer.rewards[tuple(zip(*cut, strict=True))] += self.gamma * values.numpy()[:, 0]

    def train(self) -> None:
        """Update the policy from the buffer, and log what SB3 logs."""
        policy, buffer = self.policy, self.rollout_buffer
        features, self._rollout_features = self._rollout_features, None
        # A callback may have changed the policy since, or have reordered the buffer by calling its `get`.
        if features is None or buffer.generator_ready or not self._has_fast_path():
            return super().train()
        policy.set_training_mode(True)
        self._update_learning_rate(policy.optimizer)
        clip_range = self.clip_range(self._current_progress_remaining)
        clip_range_vf = self.clip_range_vf and self.clip_range_vf(self._current_progress_remaining)
        history = self._run_epochs(features, clip_range, clip_range_vf)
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

    def _run_epochs(
        self, features: np.ndarray, clip_range: float, clip_range_vf: float | None
    ) -> dict[str, list[float]]:
        """Take the gradient steps, and return each figure of the log for each minibatch."""
        buffer, networks, threaded = self.rollout_buffer, ActorCritic(self.policy), self._has_critic_thread()
        columns = (features, buffer.actions, buffer.log_probs, buffer.advantages, buffer.values, buffer.returns)
        samples = RolloutSamples(*(np.asarray(part, np.float32).reshape(-1, *part.shape[2:]) for part in columns))
        # SB3 numbers the samples world by world, and the buffer holds them step by step.
        rows = np.arange(len(samples.actions)).reshape(buffer.buffer_size, buffer.n_envs).T.flatten()
        optimizer = JoinedOptimizer(self.policy.optimizer, list(self.policy.parameters()))
        history: dict[str, list[float]] = collections.defaultdict(list)
        for epoch in range(self.n_epochs):
            self._n_updates += 1
            history["approx_kl"].clear()  # SB3 logs that of the last epoch.
            order = np.random.permutation(rows)  # noqa: NPY002  # SB3 seeds the global generator.
            for start in range(0, len(order), self.batch_size):
                batch = self._minibatch(samples, order[start : start + self.batch_size])
                with _critic_beside(threaded, networks.critic_gradients, batch, clip_range_vf, self.vf_coef) as critic:
                    figures = networks.actor_gradients(batch, clip_range, self.ent_coef) | critic()
                for name, value in figures.items():
                    history[name].append(value)
                if self.target_kl is not None and figures["approx_kl"] > 1.5 * self.target_kl:
                    if self.verbose:
                        print(f"Early stopping at step {epoch} due to reaching max kl: {figures['approx_kl']:.2f}")
                    return history
                optimizer.step(self.max_grad_norm)
        return history

    def _minibatch(self, samples: RolloutSamples, rows: np.ndarray) -> RolloutSamples:
        batch = RolloutSamples(*(column.take(rows, axis=0) for column in samples))
        if not self.normalize_advantage or len(rows) == 1:
            return batch
        advantages = batch.advantages
        return batch._replace(advantages=(advantages - advantages.mean()) / (advantages.std(ddof=1) + 1e-8))


def _critic_beside(
    threaded: bool, function: Callable[..., Any], *arguments: Any
) -> AbstractContextManager[Callable[[], Any]]:
    """Offer a call to the second thread, where torch must start no threads of its own either."""

    def work() -> Any:
        if threaded and torch.get_num_threads() > 1:  # Each thread has a count of its own.
            torch.set_num_threads(1)
        return function(*arguments)

    return beside(work, threaded)


def _add(buffer: RolloutBuffer, step: tuple[Any, ...]) -> None:
    """Do what the buffer's `add` does, without first copying each entry."""
    names = ("observations", "actions", "rewards", "episode_starts", "values", "log_probs")
    for name, entry in zip(names, step, strict=True):
        column = getattr(buffer, name)
        column[buffer.pos] = entry.reshape(column.shape[1:])
    buffer.pos += 1
    buffer.full = buffer.pos == buffer.buffer_size
