"""The demonstrations that an imitation learner uses."""

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from adv_envs.errors import InputError
from adv_envs.intersim import Demonstrations, extract_demonstrations
from adv_envs.intersim.sensors import OBSERVATION_SIZE
from adv_envs.intersim.task import IntersimTask


def expert_steps(model: BaseAlgorithm, given: Demonstrations | None) -> torch.Tensor:
    """Return rows of an observation and its action: those given, or those of the scenes that the model trains on."""
    env, normalizer = model.get_env(), model.get_vec_normalize_env()
    task = env.get_attr("task", [0])[0] if env is not None and env.has_attr("task") else None
    if not isinstance(task, IntersimTask) or model.observation_space != task.observation_space:
        raise InputError(f"{type(model).__name__} learns on Intersim-v0 or SafeIntersim-v0, with its own observations.")
    if normalizer is not None and normalizer.norm_obs:
        raise InputError("The demonstrations and the mask are not normalised. Turn norm_obs off.")
    observations, actions = (given or extract_demonstrations(task.scenes))[:2]
    steps = np.column_stack([observations, actions]) if len(observations) == len(actions) else np.zeros(0)
    if steps.shape[1:] != (OBSERVATION_SIZE + 1,) or not (len(steps) and np.isfinite(steps).all()):
        raise InputError(
            f"The demonstrations have shapes {np.shape(observations)} and {np.shape(actions)}. Give finite "
            f"observations (n, {OBSERVATION_SIZE}) and actions (n, 1), as extract_demonstrations does."
        )
    return torch.as_tensor(steps, dtype=torch.float32, device=model.device)
