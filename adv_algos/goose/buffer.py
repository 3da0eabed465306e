"""Hindsight experience replay for a task that ends when its goal is met."""

from typing import Any

import numpy as np
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.type_aliases import DictReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize


class GoalHerReplayBuffer(HerReplayBuffer):
    """Relabels termination along with the reward, through the environment's `compute_terminated`.

    The stock buffer keeps the stored flag, so a relabelled success would still bootstrap.
    """

    def _get_virtual_samples(
        self, batch_indices: np.ndarray, env_indices: np.ndarray, env: VecNormalize | None = None
    ) -> DictReplayBufferSamples:
        samples = super()._get_virtual_samples(batch_indices, env_indices, env)
        assert self.env is not None
        infos: Any = self.infos[batch_indices, env_indices] if self.copy_info_dict else [{} for _ in batch_indices]
        achieved = self.next_observations["achieved_goal"][batch_indices, env_indices]
        dones = self.env.env_method("compute_terminated", achieved, self._goals, infos, indices=[0])[0]
        return samples._replace(dones=self.to_torch(np.asarray(dones, np.float32)).reshape(-1, 1))

    def _sample_goals(self, batch_indices: np.ndarray, env_indices: np.ndarray) -> np.ndarray:
        self._goals = super()._sample_goals(batch_indices, env_indices)  # A sample holds them only normalised.
        return self._goals
