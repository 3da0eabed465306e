"""A driver is a policy at work: it plays the episodes that run in some worlds, and holds what it remembers of them."""

import abc
from collections.abc import Callable
from typing import Any

import numpy as np

from adv_envs._support.arrays import BoolArray, FloatArray, IntArray
from adv_envs.core.task import Observations, take_rows

Predict = Callable[[Observations, Any, BoolArray], tuple[Any, Any]]


class Driver(abc.ABC):
    """Chooses the actions in some worlds of a task, until their episodes end.

    Attributes:
        has_memory: Whether an action may depend on earlier steps. If not, a new driver can take over in mid-episode.
            It is known after the first action.
    """

    has_memory: bool = True

    @abc.abstractmethod
    def act(self, observations: Observations, running: IntArray) -> FloatArray:
        """Return an action for each of the `running` worlds.

        Args:
            observations: A row for each world of the task, or None if the policy does not read observations.
            running: Those of the driver's worlds whose episodes go on, in their order.
        """


class PredictingDriver(Driver):
    """Calls a `predict` like SB3's.

    Args:
        predict: The function. Its actions are already checked.
        worlds: The worlds to play.
        has_memory: Whether it may remember earlier steps although it returns no state.
    """

    def __init__(self, predict: Predict, worlds: IntArray, has_memory: bool) -> None:
        self.has_memory = has_memory
        self._predict, self._worlds = predict, worlds
        self._state: Any = None
        self._is_first = True

    def act(self, observations: Observations, running: IntArray) -> FloatArray:
        """Return the actions. A policy with memory gets a row for each of its worlds, so that rows keep their order."""
        if not self.has_memory:
            return self._call(take_rows(observations, running), len(running))
        is_running = np.isin(self._worlds, running)
        # An ended world can show what no policy has to handle, such as a gap below 0. Its action is ignored, so the
        # policy sees a running world in its place.
        rows = np.where(is_running, self._worlds, running[0])
        return self._call(take_rows(observations, rows), len(rows))[is_running]

    def _call(self, observations: Observations, count: int) -> FloatArray:
        actions: FloatArray
        actions, self._state = self._predict(observations, self._state, np.full(count, self._is_first))
        self._is_first = False
        self.has_memory |= self._state is not None
        return actions


class IdleDriver(Driver):
    """Gives placeholders, for an autopilot that drives from inside the environment."""

    has_memory = False

    def __init__(self, action_shape: tuple[int, ...]) -> None:
        self._action_shape = action_shape

    def act(self, observations: Observations, running: IntArray) -> FloatArray:
        """Return zeros."""
        return np.zeros((len(running), *self._action_shape), np.float32)
