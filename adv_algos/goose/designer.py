"""A trained designer, frozen: from a model, or from the weights that ship with the package."""

import dataclasses
import functools
import io
import json
import os
from collections.abc import Callable
from importlib import resources
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.sac.policies import Actor

from adv_algos.goose.features import ScenarioGRU
from adv_algos.models.pretrained import located
from adv_algos.models.runs import SavedModel
from adv_envs._support.array_files import save_arrays
from adv_envs._support.arrays import FloatArray
from adv_envs.core.policy import ModelPolicy
from adv_envs.errors import InputError
from adv_envs.goose import GooseConfig
from adv_envs.goose.goals import GOAL_RANGE
from adv_envs.goose.observation import DesignerSpace


@dataclasses.dataclass(frozen=True, eq=False)
class Designer:
    """A policy for `AdvGoose-v0`, and the arguments of the environment that it learned in.

    Attributes:
        arrays: The actor's weights by name, if it is the shipped designer, which can run as a kernel.
    """

    policy: ModelPolicy
    env_kwargs: dict[str, Any]
    arrays: dict[str, FloatArray] | None = None

    def act(self, observations: dict[str, FloatArray]) -> FloatArray:
        """Return the likeliest action for each of a batch of observations."""
        if isinstance(actor := self.policy.model, Actor):  # The batches are small, so SB3's checks would cost much.
            with torch.inference_mode():
                tensors = {key: torch.as_tensor(part) for key, part in observations.items()}
                return actor.unscale_action(actor(tensors, deterministic=True).numpy())
        return self.policy.predict(observations, None, np.zeros(len(observations["observation"]), bool))[0]


def load_designer(source: Any = None) -> Designer:
    """Return the designer of a run folder, a `.zip` or a model. None gives the shipped one."""
    if source is None:
        return _shipped_designer()
    if isinstance(source, str | os.PathLike):
        policy = SavedModel.find(located(source)).policy()
    else:
        normalizer: Callable[[], Any] = getattr(source, "get_vec_normalize_env", lambda: None)
        policy = ModelPolicy(type(source).__name__, source, normalizer())
    space = getattr(policy.model, "observation_space", None)
    if not isinstance(space, DesignerSpace):
        raise InputError(f"designer={policy.name!r} was not trained on AdvGoose-v0. Give a model that was.")
    return Designer(policy, space.env_kwargs)


def export_weights(model: Any, path: str | os.PathLike[str]) -> None:
    """Write the actor of a SAC or DroQ designer in the form that ships: half-precision arrays, and no pickle."""
    actor = model.actor
    settings = {"net_arch": actor.net_arch, "env_kwargs": model.observation_space.env_kwargs}
    if isinstance(actor.features_extractor, ScenarioGRU):
        settings["hidden_size"] = actor.features_extractor.gru.hidden_size
    arrays = {name: value.cpu().numpy().astype(np.float16) for name, value in actor.state_dict().items()}
    save_arrays(path, settings=json.dumps(settings), **arrays)


@functools.cache
def _shipped_designer() -> Designer:
    with np.load(io.BytesIO((resources.files("adv_algos") / "pretrained" / "goose.npz").read_bytes())) as file:
        arrays = dict(file)
    settings = json.loads(arrays.pop("settings").item())
    config = GooseConfig(**settings["env_kwargs"])
    space = DesignerSpace.create(config.design(), len(config.goal.slots), GOAL_RANGE)
    with torch.random.fork_rng(devices=[]):  # Loading must not shift the random numbers of a seeded learner.
        extractor, actions = ScenarioGRU(space, settings["hidden_size"]), spaces.Box(-1, 1, arrays["mu.bias"].shape)
        actor = Actor(space, actions, settings["net_arch"], extractor, extractor.features_dim)
    actor.load_state_dict({name: torch.as_tensor(value).float() for name, value in arrays.items()})
    return Designer(ModelPolicy("goose", actor, None), config.design(), arrays)
