"""Finding and building the batched task behind an environment's id."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium

from adv_algos.models.pretrained import located
from adv_envs import ENVIRONMENTS
from adv_envs._support.arguments import check_choice
from adv_envs.core.config import SceneConfig
from adv_envs.core.policy import check_drives_others
from adv_envs.core.task import BatchedTask
from adv_envs.core.user_code import import_named


def plain_id(env_id: str) -> str:
    """Return an id without its module prefix, as in "adv_envs:AdvWaymo-v0", after importing that module."""
    module, _, name = env_id.rpartition(":")
    if module:
        import_named("The environment's module", module)
    return name


def task_class(env_id: str) -> type[BatchedTask]:
    """Return the class of the task behind an id."""
    found: type[BatchedTask] = _entry_point(env_id).task_class
    return found


def has_scenes(env_id: str) -> bool:
    """Return whether an environment takes `data` and `split`."""
    return issubclass(task_class(env_id).config_class, SceneConfig)


def make_task(env_id: str, n_worlds: int, **kwargs: Any) -> BatchedTask:
    """Return the task behind an id, with `n_worlds` worlds."""
    entry_point = _entry_point(env_id)
    keywords = with_loaded_policies(env_id, gymnasium.spec(plain_id(env_id)).kwargs | kwargs)
    task: BatchedTask = entry_point.create_task(n_worlds, keywords)
    return task


def with_loaded_policies(env_id: str, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Return an environment's arguments, with the model in place of each policy that is a run folder or a `.zip`."""
    loaded = dict(kwargs)
    for name in task_class(env_id).policy_arguments:
        path = located(kwargs.get(name))
        if path is not None and is_saved_model(path):
            from adv_algos.models.runs import SavedModel  # This imports torch.

            saved = SavedModel.find(path)
            check_drives_others(name, saved.env_kwargs)
            loaded[name] = saved.policy()
            if "layout" in saved.env_kwargs:  # The policy must see what it was trained on.
                loaded.setdefault("layout", saved.env_kwargs["layout"])
    return loaded


def is_saved_model(path: Any) -> bool:
    """Return whether something names a `.zip`, or a folder that holds one."""
    return isinstance(path, str | os.PathLike) and (Path(path).suffix == ".zip" or any(Path(path).glob("*.zip")))


def _entry_point(env_id: str) -> Any:
    check_choice("env", plain_id(env_id), ENVIRONMENTS)
    return gymnasium.envs.registration.load_env_creator(str(gymnasium.spec(plain_id(env_id)).vector_entry_point))
