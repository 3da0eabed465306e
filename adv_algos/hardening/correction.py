"""Moves an on-policy driver's mean action toward the careful driver's, wherever that one would brake harder."""

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from adv_envs._support.arrays import BoolArray, FloatArray
from adv_envs.waymo import WaymoTask
from adv_envs.waymo.actions import ACTIONS
from adv_envs.waymo.carelessness import allowed_accelerations

_EXCESS_UNIT, _MOST_EXCESS = 0.25, 2.0  # The excess over a bound counts in this share of the action, up to this many.


class BrakingCorrection(BaseCallback):
    """Raises the advantage of a sample that braked more than the mean action, where the mean brakes too little.

    A penalty cannot do that: far from the careful driver's action, all samples get the whole penalty. Through the
    advantages, the algorithm's own update makes the correction, and the value function never sees it.

    Args:
        task: The task under the model's environment. Its `careless_penalty` must be on, which runs the careful driver.
        weight: The size of the correction, in standard deviations of the advantages.
    """

    model: OnPolicyAlgorithm

    def __init__(self, task: WaymoTask, weight: float) -> None:
        super().__init__()
        self._task, self._weight, self._slot = task, weight, ACTIONS[task.config.action].speed_slot
        # For each observation of the rollout, the highest careful action of each world. It is infinite in calm.
        self._bounds = [np.full(task.n_worlds, np.inf)]

    @staticmethod
    def suits(model: BaseAlgorithm, task: WaymoTask) -> bool:
        """Return whether a model has advantages and the task's own actions, and the careful driver runs."""
        return (
            isinstance(model, OnPolicyAlgorithm)
            and type(model.rollout_buffer) is RolloutBuffer
            and model.action_space == task.action_space
            and bool(task.config.careless_penalty)
        )

    def _on_step(self) -> bool:
        self._bounds.append(self._next_bounds(self.locals["dones"]))
        return True

    def _next_bounds(self, has_restarted: BoolArray) -> FloatArray:
        allowed = allowed_accelerations(self._task.engine)
        worlds = np.flatnonzero(np.isfinite(allowed) & ~has_restarted)
        commands = np.column_stack([allowed[worlds], np.zeros(len(worlds))])
        bounds = np.full(len(allowed), np.inf)
        bounds[worlds] = self._task.actions_for(worlds, commands)[:, self._slot]
        return bounds

    def _on_rollout_end(self) -> None:
        buffer, bounds, self._bounds = self.model.rollout_buffer, np.stack(self._bounds[:-1]), self._bounds[-1:]
        bounded = bounds < 1
        if not bounded.any():
            return
        with torch.no_grad():
            normal = self.model.policy.get_distribution(buffer.to_torch(buffer.observations[bounded])).distribution
        assert isinstance(normal, torch.distributions.Normal)
        mean, deviation = (values[:, self._slot].cpu().numpy() for values in (normal.mean, normal.stddev))
        excess = np.clip((mean - bounds[bounded]) / _EXCESS_UNIT, 0, _MOST_EXCESS)
        noise = (buffer.actions[bounded][:, self._slot] - mean) / deviation
        buffer.advantages[bounded] -= self._weight * buffer.advantages.std() * excess * noise
