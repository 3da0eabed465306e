"""From an environment id to its batched task."""

import importlib
from typing import Any

import gymnasium

from adv_envs import ENVIRONMENTS
from adv_envs.arguments import check_choice
from adv_envs.batch import BatchedTask


def plain_id(env_id: str) -> str:
    """Return an id without its module prefix, as in "adv_envs:AdvWaymo-v0", after importing that module."""
    module, _, name = env_id.rpartition(":")
    if module:
        importlib.import_module(module)
    return name


def make_task(env_id: str, n_worlds: int, **kwargs: Any) -> BatchedTask:
    """Return the task behind an id, with `n_worlds` worlds."""
    env_id = plain_id(env_id)
    check_choice("env", env_id, ENVIRONMENTS)
    spec = gymnasium.spec(env_id)
    create = gymnasium.envs.registration.load_env_creator(str(spec.vector_entry_point))
    task: BatchedTask = create(num_envs=n_worlds, **spec.kwargs | kwargs).task  # type: ignore[union-attr]
    return task
