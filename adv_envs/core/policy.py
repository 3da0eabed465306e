"""What a policy is, and the one adapter that turns whatever a user gives into one.

All other code works with `Policy`. Only this module looks at a foreign object to find out how to call it.
"""

import abc
import contextlib
import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from adv_envs._support.arrays import BoolArray, FloatArray, IntArray
from adv_envs.core.driver import Driver, IdleDriver, Predict, PredictingDriver
from adv_envs.core.planning import BatchPlanner, Planner
from adv_envs.core.task import BatchedTask, Observations
from adv_envs.core.user_code import PolicyCall, import_policy
from adv_envs.errors import InputError, PolicyError


class Policy(abc.ABC):
    """Maps a batch of observations to a batch of actions, as SB3's `predict` does.

    Attributes:
        name: The name that reports and error messages use.
        has_memory: Whether it may remember earlier steps in another way than by the state that `predict` returns.
        reads_observations: False if its driver looks into the task instead, so that observing can be skipped.
    """

    name: str
    has_memory = True
    reads_observations = True

    @abc.abstractmethod
    def predict(self, observations: Observations, state: Any, episode_start: BoolArray) -> tuple[Any, Any]:
        """Return the actions, and the state for the next call.

        Args:
            observations: A row for each world.
            state: The state that the last call returned, or None at the first call.
            episode_start: True for each world whose episode starts with this observation, shape (n,).
        """

    def on(self, task: BatchedTask) -> "Policy":
        """Return this policy prepared to play a task, or refuse a task that it cannot play."""
        return self

    def checked_predict(self, task: BatchedTask) -> Predict:
        """Return a `predict` whose actions `task.step` accepts, and that raises `PolicyError` for any others."""
        return CheckedPolicy(self.on(task), task.action_space).predict

    def driver(self, task: BatchedTask, worlds: IntArray) -> Driver:
        """Return a driver for some worlds whose episodes have just started. Call this on the result of `on`."""
        return PredictingDriver(self.checked_predict(task), worlds, self.has_memory)


@dataclasses.dataclass(frozen=True, eq=False)
class FunctionPolicy(Policy):
    """A function from observations to actions. It keeps no state."""

    name: str
    function: Callable[[Observations], Any]
    has_memory = False

    def predict(self, observations: Observations, state: Any, episode_start: BoolArray) -> tuple[Any, None]:
        """Return the function's actions."""
        return self.function(observations), None


@dataclasses.dataclass(frozen=True, eq=False)
class ObjectPolicy(Policy):
    """A user's object that has SB3's `predict`. `options` holds the keywords to call that method with."""

    name: str
    source: Any
    options: dict[str, Any]

    def predict(self, observations: Observations, state: Any, episode_start: BoolArray) -> Any:
        """Return the object's answer."""
        return self.source.predict(observations, state, episode_start, **self.options)


@dataclasses.dataclass(frozen=True, eq=False)
class ModelPolicy(Policy):
    """An SB3 model, behind the normalisation and the frame stack that RL Zoo trains it with.

    Attributes:
        model: The SB3 model.
        normalizer: The `VecNormalize` that scales its observations, or None.
        deterministic: Whether the model gives its likeliest action.
        system: The robot whose hazards the model's safety layer must avoid. None means those of its training.
    """

    name: str
    model: Any
    normalizer: Any
    deterministic: bool = True
    system: Any = None
    has_memory = False

    @property
    def env_id(self) -> str | None:
        """The environment that the model was trained on, if its observation space names it."""
        return getattr(self.model.observation_space, "env_id", None)

    @property
    def env_kwargs(self) -> dict[str, Any]:
        """The arguments that the model's spaces hold, because they give its observations and actions their meaning."""
        holders = (self.model.observation_space, self.model.action_space)
        return {key: value for space in holders for key, value in getattr(space, "env_kwargs", {}).items()}

    def on(self, task: BatchedTask) -> Self:
        """Refuse a task with another observation layout, and point a safety layer at the task's hazards."""
        if hasattr(self.model, "check_layout") and hasattr(task, "layout"):
            self.model.check_layout(task.layout)
        if hasattr(self.model, "guarding") and hasattr(task, "system"):
            return dataclasses.replace(self, system=task.system)
        return self

    def predict(self, observations: Observations, state: Any, episode_start: BoolArray) -> tuple[Any, Any]:
        """Return the actions, and a state that holds the stacked frames and the model's memory."""
        stacks_frames = self._check_shape(observations)
        options = {}
        if self._takes_masks:  # The mask ends the observation, where MaskablePPO does not look for it.
            options["action_masks"] = observations[:, -self.model.action_space.n :] > 0.5
        if self.normalizer is not None:
            observations = self.normalizer.normalize_obs(observations)
        frames, memory = state or (None, None)
        if stacks_frames:
            if frames is None:
                frames = np.zeros((len(observations), *self.model.observation_space.shape), np.float32)
            earlier = frames[:, observations.shape[1] :] * ~episode_start[:, None]
            observations = frames = np.hstack([earlier, observations])
        with contextlib.nullcontext() if self.system is None else self.model.guarding(self.system):
            actions, memory = self.model.predict(observations, memory, episode_start, self.deterministic, **options)
        return actions, None if frames is None and memory is None else (frames, memory)

    @functools.cached_property
    def _takes_masks(self) -> bool:
        return "action_masks" in inspect.signature(self.model.predict).parameters

    def _check_shape(self, observations: Observations) -> bool:
        """Refuse observations that do not fit the model. Return whether it takes several of them in a stack."""
        space = self.model.observation_space
        if isinstance(observations, dict):
            given: Any = {key: part.shape[1:] for key, part in observations.items()}
            wanted = {key: part.shape for key, part in space.items()} if space.shape is None else space.shape
            fits = given == wanted
        else:
            given, wanted = observations.shape[1:], space.shape or list(space)
            fits = len(space.shape or ()) == 1 and wanted[0] % given[0] == 0
        if not fits:
            raise InputError(
                f"The model takes observations of shape {wanted}, not {given}. Give one trained on this env."
            )
        return bool(given != wanted)


@dataclasses.dataclass(frozen=True, eq=False)
class RandomPolicy(Policy):
    """Uniformly drawn actions. Until `on` gives it a task, it draws (steer, throttle)."""

    rng: np.random.Generator
    task: BatchedTask | None = None
    name: str = "random"

    def on(self, task: BatchedTask) -> Self:
        """Return a policy that draws the task's actions from the same generator."""
        return dataclasses.replace(self, task=task)

    def predict(self, observations: Observations, state: Any, episode_start: BoolArray) -> tuple[Any, None]:
        """Return random actions."""
        if self.task is None:
            return self.rng.uniform(-1, 1, (len(observations), 2)), None
        return self.task.random_actions(self.rng, len(episode_start)), None


@dataclasses.dataclass(frozen=True, eq=False)
class Autopilot(Policy):
    """A controller that is built into the environment, such as "idm".

    It reads the simulator's state instead of observations, so it plays only in an environment that was made with
    `autopilot=name`. Such an environment ignores the actions that it is given.
    """

    name: str
    has_memory = False
    reads_observations = False

    def on(self, task: BatchedTask) -> Self:
        """Refuse a task in which this autopilot does not drive."""
        if getattr(task.config, "autopilot", None) != self.name:
            raise self._refusal()
        return self

    def predict(self, observations: Observations, state: Any, episode_start: BoolArray) -> tuple[Any, Any]:
        """Refuse the call, because observations are not enough for an autopilot."""
        raise self._refusal()

    def driver(self, task: BatchedTask, worlds: IntArray) -> Driver:
        """Return a driver that gives placeholders, since `task.step` needs an array even if it ignores it."""
        return IdleDriver(task.action_space.shape)

    def _refusal(self) -> InputError:
        return InputError(
            f"The policy {self.name!r} is an autopilot, which drives the ego from inside the environment and cannot "
            f"act on observations. Make the environment with autopilot={self.name!r}."
        )


class CheckedPolicy(Policy):
    """Calls a policy under the time limit, and raises `PolicyError` unless it returns valid actions.

    Args:
        policy: The policy to call.
        action_space: The action space of one world. Actions outside a box's bounds are valid: tasks clip them.
        role: What messages call the policy, such as "follower" for one that drives inside an environment.
    """

    def __init__(self, policy: Policy, action_space: Any, role: str = "policy") -> None:
        self.name = policy.name
        self._policy, self._action_space = policy, action_space
        self._subject = f"The {role} {policy.name!r}"
        # A policy inside an environment gets observations that the user never sees, so its errors describe them.
        self._describes_observations = role != "policy"

    def predict(self, observations: Observations, state: Any, episode_start: BoolArray) -> tuple[FloatArray, Any]:
        """Return finite actions in float32, shape (n, *action_space.shape), and the policy's new state."""
        subject, space = self._subject, self._action_space
        occasion = f" on observations of shape {observations.shape}" if self._describes_observations else ""
        with PolicyCall(subject, occasion):
            answer: Any = self._policy.predict(observations, state, episode_start)
        if not (isinstance(answer, tuple | list) and len(answer) == 2):
            raise PolicyError(
                f"{subject} returned a {type(answer).__name__}. Its predict must return (actions, state)."
            )
        actions = _checked_actions(subject, answer[0], (len(episode_start), *space.shape))
        if isinstance(space, spaces.Discrete) and not np.isin(actions, np.arange(space.n)).all():
            raise PolicyError(f"{subject} returned an unknown action. It must return integers from 0 to {space.n - 1}.")
        return actions, answer[1]


def as_policy(source: Any, *, name: str | None = None, role: str = "policy", deterministic: bool = True) -> Policy:
    """Return the `Policy` for whatever a user gives as one.

    Args:
        source: A `Policy`, a planner, an SB3 model, an object with SB3's `predict`, or a function from a batch of
            observations to a batch of actions. It may also be a class of these without arguments, or "module:name".
        name: The name for reports. By default it is the text of `source`, or the name of its function or class.
        role: What messages call the policy, such as "follower".
        deterministic: Whether a model gives its likeliest action.
    """
    if isinstance(source, str):
        name = name or source
        source = import_policy(f"The {role}", source)
    name = name or getattr(source, "__name__", type(source).__name__)
    subject = f"The {role} {name!r}"
    if issubclass(source if inspect.isclass(source) else type(source), Planner | BatchPlanner):
        from adv_envs.core.planning.policy import PlannerPolicy  # That module builds on this one.

        return PlannerPolicy.of(source, name)
    if hasattr(source, "plan") and not hasattr(source, "predict") and not _acts_when_called(source):
        raise InputError(f"{subject} has a plan method, but is no planner. Derive it from adv_envs.Planner.")
    if _is_policy_class(source):
        with PolicyCall(subject, " on construction"):
            source = source()
    if isinstance(source, Policy):
        return source
    if hasattr(source, "get_vec_normalize_env"):
        return ModelPolicy(name, source, source.get_vec_normalize_env(), deterministic)
    if hasattr(source, "predict"):
        takes_flag = "deterministic" in inspect.signature(source.predict).parameters
        return ObjectPolicy(name, source, {"deterministic": deterministic} if takes_flag else {})
    if callable(source):
        return FunctionPolicy(name, source)
    raise InputError(f"{subject} is not callable and has no predict method. Give a function or a model.")


def policy_in_env(role: str, source: Any, action_size: int) -> CheckedPolicy:
    """Return the policy that an environment's argument names, for a vehicle that the environment drives itself."""
    policy = as_policy(source, role=role)
    check_drives_others(role, getattr(policy, "env_kwargs", {}))
    return CheckedPolicy(policy, _unit_box(action_size), role)


def check_drives_others(role: str, env_kwargs: Mapping[str, Any]) -> None:
    """Refuse a policy with these arguments for a car that an environment drives itself, by a vector and by pedals."""
    for name, usual, *others in (("layout", "default", "metadrive"), ("action", "pedals")):
        if (value := env_kwargs.get(name, usual)) not in (usual, *others):
            raise InputError(
                f"The {role} has {name}={value!r}, with which it can only be the agent of AdvWaymo-v0. For a car that "
                f"the environment drives, give a policy with {name}={usual!r}, or 'idm'. "
                "`adv train --conf-file ppo_rays` trains one."
            )


@functools.cache
def _unit_box(size: int) -> spaces.Box:
    return spaces.Box(-1.0, 1.0, (size,), np.float32)


def _is_policy_class(source: Any) -> bool:
    """Return whether `source` is a class whose instances act. One with a static `predict` acts by itself."""
    if not inspect.isclass(source):
        return False
    method = "predict" if hasattr(source, "predict") else "__call__"
    return inspect.isfunction(inspect.getattr_static(source, method, None))


def _acts_when_called(source: Any) -> bool:
    return _is_policy_class(source) if inspect.isclass(source) else callable(source)


def _checked_actions(subject: str, actions: Any, shape: tuple[int, ...]) -> FloatArray:
    """Return a policy's actions as float32 of a shape, or refuse them. A last axis of length 1 may be left out."""
    try:
        array = np.array(actions, np.float32, order="C")
    except (TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise PolicyError(
            f"{subject} returned a {type(actions).__name__} ({error}). It must return numbers of shape {shape}."
        ) from error
    if shape not in (array.shape, (*array.shape, 1)):
        given = "None" if actions is None else f"shape {array.shape}"
        raise PolicyError(f"{subject} returned {given}. It must return shape {shape}.")
    array = array.reshape(shape)
    if not np.isfinite(array).all():
        row = int(np.argwhere(~np.isfinite(array))[0, 0])
        raise PolicyError(
            f"{subject} returned NaN or infinity: {array[row].tolist()} for observation {row} of {len(array)}. "
            "Make it finite; a model that gives NaN has usually diverged."
        )
    return array


def checked_controls(source: Any, actions: Any, count: int) -> FloatArray:
    """Return what a pilot or a shield gave as rows of (steer, throttle) in float32, or refuse it."""
    controls = np.array(actions, np.float32, order="C")
    if controls.shape != (count, 2) or not np.isfinite(controls).all():
        name = type(source).__name__
        raise PolicyError(f"{name} returned shape {controls.shape}, or NaN. Give {count} finite pairs.")
    return controls
