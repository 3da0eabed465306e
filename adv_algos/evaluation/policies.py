"""Anything that drives, behind SB3's `predict`."""

import dataclasses
import functools
import inspect
import os
import pkgutil
import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from adv_envs.arguments import check_number, suggest
from adv_envs.arrays import BoolArray, FloatArray
from adv_envs.errors import InputError

BUILT_IN_POLICIES = {
    "replay": "follows the log exactly",
    "idm": "follows the route by pure pursuit, at IDM's pace",
    "random": "uniform random actions",
}
Predict = Callable[[FloatArray, Any, BoolArray], tuple[FloatArray, Any]]


@dataclasses.dataclass(frozen=True)
class Policy:
    """A driver.

    Attributes:
        name: For reports.
        predict: `(observations, state, episode_start) -> (actions, state)`, on a batch. The first state is None.
        env_kwargs: Arguments that the environment needs for this driver.
    """

    name: str
    predict: Predict
    env_kwargs: dict[str, Any] = dataclasses.field(default_factory=dict)


def load_policy(policy: Any, *, seed: int = 0, deterministic: bool = True, device: str = "cpu") -> Policy:
    """Return a driver.

    Args:
        policy: A built-in name, a run folder, a model's `.zip`, "module:callable", an SB3 model, or a callable that
            maps observations, shape (n, 112), to actions, shape (n, 2).
        seed: For the random policy.
        deterministic: Whether a model gives its likeliest action.
        device: Where a saved model runs.
    """
    check_number("seed", seed, 0, integer=True)
    if isinstance(policy, Policy):
        return policy
    if not isinstance(policy, str | os.PathLike):
        return _from_object(policy, getattr(policy, "__name__", type(policy).__name__), deterministic)
    name = os.fspath(policy)
    if policy == "random":
        rng = np.random.default_rng(seed)
        return Policy(name, lambda observations, *_: (rng.uniform(-1, 1, (len(observations), 2)), None))
    if policy in BUILT_IN_POLICIES:
        return Policy(name, lambda observations, *_: (np.zeros((len(observations), 2)), None), {"autopilot": name})
    if os.path.exists(name):
        return _from_file(name, deterministic, device)
    if re.fullmatch(r"[\w.]+:[\w.]+", name):
        return _from_object(_import(name), name, deterministic)
    raise InputError(
        f"The policy {name!r} is not a run folder, a .zip, module:callable or a built-in name. "
        f"{suggest(name, BUILT_IN_POLICIES)}"
    )


def _import(name: str) -> Any:
    sys.path.insert(0, os.getcwd())  # A console script does not look there by itself.
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"The policy {name!r} cannot be imported ({error}). Check the module and the name.") from error
    finally:
        sys.path.remove(os.getcwd())


def _from_object(policy: Any, name: str, deterministic: bool) -> Policy:
    if hasattr(policy, "get_vec_normalize_env"):
        normalizer = policy.get_vec_normalize_env()
        return Policy(name, _model_predictor(policy, normalizer, deterministic))
    if hasattr(policy, "predict"):
        options = (
            {"deterministic": deterministic} if "deterministic" in inspect.signature(policy.predict).parameters else {}
        )
        return Policy(name, functools.partial(policy.predict, **options))
    if callable(policy):
        return Policy(name, lambda observations, *_: (policy(observations), None))
    raise InputError(f"The policy {name!r} is not callable and has no predict method. Give a function or a model.")


def _from_file(name: str, deterministic: bool, device: str) -> Policy:
    from adv_algos.common.runs import SavedModel  # Imports torch, which the other policies do not need.

    saved = SavedModel.find(name)
    for key in ("env_wrapper", "vec_env_wrapper"):
        if saved.config.get(key):
            raise InputError(f"{name} was trained behind {key}, which is not applied here. Wrap it in a callable.")
    predict = _model_predictor(saved.load(device), saved.normalizer(), deterministic)
    return Policy(str(saved.path), predict, {key: value for key, value in saved.env_kwargs.items() if key == "layout"})


def _model_predictor(model: Any, normalizer: Any, deterministic: bool) -> Predict:
    """Return a model's `predict`, with the normalisation and the frame stack that RL Zoo puts in front of it."""
    shape = model.observation_space.shape

    def predict(observations: FloatArray, state: Any, episode_start: BoolArray) -> tuple[FloatArray, Any]:
        size = observations.shape[1]
        if shape is None or len(shape) != 1 or shape[0] % size:
            raise InputError(
                f"The model takes observations of shape {shape}, not ({size},). Give one trained on this env."
            )
        stack, inner = state or (np.zeros((len(observations), shape[0]), np.float32), None)
        if normalizer is not None:
            observations = normalizer.normalize_obs(observations)
        stack = np.hstack([stack[:, size:] * ~episode_start[:, None], observations])
        actions, inner = model.predict(stack, inner, episode_start, deterministic)
        return actions, (stack, inner)

    return predict
