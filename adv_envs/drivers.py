"""A user's policy inside an environment, such as the ego under test. Its faults are reported under its name."""

import inspect
import os
import pkgutil
import sys
from typing import Any

import numpy as np

from adv_envs.arrays import BoolArray, FloatArray
from adv_envs.errors import InputError


def import_named(what: str, name: str) -> Any:
    """Return the object that "module:name" stands for, also from the current folder."""
    sys.path.insert(0, os.getcwd())  # A console script does not look there by itself.
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{what} {name!r} cannot be imported ({error}). Check the module and the name.") from error
    finally:
        sys.path.remove(os.getcwd())


def checked_controls(source: Any, actions: Any, count: int) -> FloatArray:
    """Return what a pilot or a shield gave as rows of (steer, throttle) in float32, or refuse it."""
    controls = np.array(actions, np.float32, order="C")
    if controls.shape != (count, 2) or not np.isfinite(controls).all():
        raise InputError(f"{type(source).__name__} returned shape {controls.shape}, or NaN. Give {count} finite pairs.")
    return controls


class Driver:
    """Calls a policy on a batch, and checks what comes back.

    Args:
        argument: The environment's argument that it came in, for messages.
        policy: An object with SB3's `predict`, a callable from observations to actions, or "module:name" of either.
        action_size: The numbers in one action.
    """

    def __init__(self, argument: str, policy: Any, action_size: int) -> None:
        name = policy if isinstance(policy, str) else getattr(policy, "name", getattr(policy, "__name__", None))
        self.name = f"The {argument} {name or type(policy).__name__!r}"
        self._policy = import_named(f"The {argument}", policy) if isinstance(policy, str) else policy
        self._action_size = action_size
        self._options = {}
        if hasattr(self._policy, "predict"):
            if "deterministic" in inspect.signature(self._policy.predict).parameters:
                self._options["deterministic"] = True
        elif not callable(self._policy):
            raise InputError(f"{self.name} is not callable and has no predict method. Give a function or a model.")

    def __call__(self, observations: FloatArray, state: Any, episode_start: BoolArray) -> tuple[FloatArray, Any]:
        """Return the actions, shape (n, action_size), and the policy's new state. The first state is None."""
        policy, shape = self._policy, (len(observations), self._action_size)
        try:
            if normalizer := getattr(policy, "get_vec_normalize_env", lambda: None)():
                observations = normalizer.normalize_obs(observations)
            if hasattr(policy, "predict"):
                result, state = policy.predict(observations, state, episode_start, **self._options)
            else:
                result = policy(observations)
            actions = np.array(result, np.float32, order="C")
        except Exception as error:
            raise InputError(
                f"{self.name} raised {type(error).__name__} on observations of shape {observations.shape}: {error}. "
                f"It must return numbers of shape {shape}."
            ) from error
        if actions.shape != shape and not (shape[1] == 1 and actions.shape == shape[:1]):
            raise InputError(f"{self.name} returned shape {actions.shape}. It must return shape {shape}.")
        actions = actions.reshape(shape)
        if not np.isfinite(actions).all():
            seen = np.array2string(observations[np.isfinite(actions).all(axis=1).argmin()], precision=3, threshold=8)
            raise InputError(f"{self.name} returned NaN or infinity for the observation {seen}. Make it finite.")
        return actions, state
