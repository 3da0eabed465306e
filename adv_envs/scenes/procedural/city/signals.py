"""The traffic lights of a junction: its two streets take turns."""

import dataclasses
from typing import Self

import numpy as np
from numpy.random import Generator

from adv_envs._support.arrays import IntArray
from adv_envs.scenes.kinds import LightState

_GREEN = (90, 180)  # steps, the shortest and the longest
_AMBER, _ALL_RED = 40, 20  # steps
_CLEARING = 40  # steps before the amber in which no pedestrian sets off


@dataclasses.dataclass(frozen=True)
class Signals:
    """What the lights show.

    Attributes:
        traffic: The `LightState` for each of the two streets, shape (2, n_steps).
        walking: The `LightState` for those who walk across each street, likewise.
    """

    traffic: IntArray
    walking: IntArray

    @classmethod
    def draw(cls, rng: Generator, n_steps: int) -> Self:
        """Return a random stretch of a random cycle."""
        greens = rng.integers(*_GREEN, size=(2, 1))
        turns = greens[:, 0] + _AMBER + _ALL_RED
        since_green = (rng.integers(turns.sum()) + np.arange(n_steps) - np.array([[0], [turns[0]]])) % turns.sum()
        traffic = np.full((2, n_steps), LightState.STOP, np.int8)
        walking = traffic.copy()
        traffic[since_green < greens + _AMBER] = LightState.CAUTION
        traffic[since_green < greens] = LightState.GO
        walking[(since_green < greens - _CLEARING)[::-1]] = LightState.GO
        return cls(traffic, walking)

    @classmethod
    def absent(cls, n_steps: int) -> Self:
        """Return the signals of a place without lights, where nobody has to wait for one."""
        free = np.full((2, n_steps), LightState.GO, np.int8)
        return cls(free, free)
