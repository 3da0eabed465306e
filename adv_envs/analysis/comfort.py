"""Comfort by nuPlan's bounds, for a batch of trails."""

import enum
import functools
from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray, Records
from adv_envs.sim.state import DT

MAX_BRAKING, MAX_ACCELERATION, MAX_SIDEWAYS = 4.05, 2.40, 4.89  # m/s^2
MAX_JERK = 4.13  # m/s^3, forward
MAX_YAW_RATE = 0.95  # rad/s


class Discomfort(enum.IntFlag):
    """The bounds that a ride broke. A comfortable ride broke none."""

    BRAKING = 1
    ACCELERATION = 2
    SIDEWAYS = 4
    JERK = 8
    YAW_RATE = 16

    def names(self) -> list[str]:
        """Return the names of these bounds, in lower case."""
        return [str(bound.name).lower() for bound in self]


class Ride(NamedTuple):
    """What the passengers felt at each step, shape (n_trails, n_steps). It is 0 outside the steps that count."""

    acceleration: FloatArray  # Forward [m/s^2].
    sideways: FloatArray  # m/s^2
    jerk: FloatArray  # Forward [m/s^3].
    yaw_rate: FloatArray  # rad/s

    def discomfort(self) -> IntArray:
        """Return the `Discomfort` of each trail, shape (n_trails,)."""
        broken = {
            Discomfort.BRAKING: self.acceleration < -MAX_BRAKING,
            Discomfort.ACCELERATION: self.acceleration > MAX_ACCELERATION,
            Discomfort.SIDEWAYS: np.abs(self.sideways) > MAX_SIDEWAYS,
            Discomfort.JERK: np.abs(self.jerk) > MAX_JERK,
            Discomfort.YAW_RATE: np.abs(self.yaw_rate) > MAX_YAW_RATE,
        }
        return np.sum([steps.any(axis=1) * bound.value for bound, steps in broken.items()], axis=0)


def measure_rides(trails: Records, first_steps: IntArray, last_steps: IntArray) -> Ride:
    """Return the smoothed motion of POSEs, shape (n_trails, n_steps), between each trail's first and last step."""
    cos, sin = trails["cos"].astype(float), trails["sin"].astype(float)
    speed, heading = trails["vx"] * cos + trails["vy"] * sin, np.unwrap(np.arctan2(sin, cos), axis=1)
    derive = functools.partial(_savitzky_golay, first_steps=first_steps, last_steps=last_steps)
    yaw_rate = derive(heading, window=9, order=2, derivative=1)
    acceleration = derive(speed, window=9, order=2, derivative=1)
    return Ride(acceleration, speed * yaw_rate, derive(speed, window=15, order=3, derivative=2), yaw_rate)


def _savitzky_golay(
    values: FloatArray, first_steps: IntArray, last_steps: IntArray, window: int, order: int, derivative: int
) -> FloatArray:
    """Return a derivative of each row between two steps, as `scipy.signal.savgol_filter` would.

    That takes only rows of one length, and needs longer for one row than an episode takes to play.
    """
    result, steps = np.zeros(values.shape), np.arange(values.shape[1])
    windows = np.minimum(last_steps - first_steps + 1, window)
    for size in np.unique(windows[windows > derivative]).tolist():
        counts = (windows == size)[:, None] & (steps >= first_steps[:, None]) & (steps <= last_steps[:, None])
        rows, centres = np.nonzero(counts)
        starts = np.clip(centres - size // 2, first_steps[rows], last_steps[rows] - size + 1)
        neighbors = np.lib.stride_tricks.sliding_window_view(values, size, axis=1)[rows, starts]
        weights = _weights(size, min(order, size - 1), derivative)[centres - starts]
        result[rows, centres] = np.einsum("ij,ij->i", neighbors, weights)
    return result


@functools.cache
def _weights(window: int, order: int, derivative: int) -> FloatArray:
    """Return the matrix that turns a window's values into their fitted polynomial's derivative at each of its steps."""
    polynomial, times = np.polynomial.polynomial, DT * np.arange(window)
    coefficients = polynomial.polyfit(times, np.eye(window), order)
    return np.asarray(polynomial.polyval(times, polynomial.polyder(coefficients, derivative)).T)
