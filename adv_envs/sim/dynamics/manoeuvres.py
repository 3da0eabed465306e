"""Evasive manoeuvres of the ego: an acceleration and a shift to the side, within a limit on both together."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.sim.dynamics import vehicle
from adv_envs.sim.dynamics.steering import curvature_to_offset, steer_for, throttle_for
from adv_envs.sim.geometry import clip, norm
from adv_envs.sim.state import DT

MANOEUVRE = np.dtype([("acceleration", "f4"), ("shift", "f4"), ("steps", "i4")])  # m/s^2, m to the right, its length
_PREVIEW = 0.7  # s
_ATTEMPTS = 6


def manoeuvre_grid(accelerations: Sequence[float], shifts: Sequence[float], lengths: Sequence[int]) -> Records:
    """Return a MANOEUVRE for each combination, with each shift to both sides."""
    sides = dict.fromkeys(sign * shift + 0.0 for shift in shifts for sign in (1, -1))
    return np.array([(a, shift, n) for n, shift, a in itertools.product(lengths, sides, accelerations)], MANOEUVRE)


@kernel
def manoeuvre_controls(
    route: Records, car: Record, model: Record, acceleration: float, offset: float, limit: float
) -> tuple[float, float]:
    """Return (steer, throttle) toward an offset from the route [m]. Steering has the first claim on the limit."""
    squared_speed = max(car.vx**2 + car.vy**2, 1.0)
    most = 0.75 * limit / squared_speed
    curvature = clip(curvature_to_offset(route, car, model, offset, _PREVIEW), -most, most)
    left = math.sqrt(max((0.98 * limit) ** 2 - (curvature * squared_speed) ** 2, 0.0))
    return steer_for(model, curvature), throttle_for(model, clip(acceleration, -left, left))


@kernel
def within_limit(
    cars: Records, me: int, model: Record, spare: Records, steer: float, throttle: float, limit: float
) -> tuple[float, float, bool]:
    """Return the controls in float32, eased until the next step keeps within the limit [m/s^2], and whether it does."""
    for _ in range(_ATTEMPTS):
        steer, throttle, spare[0] = float(np.float32(steer)), float(np.float32(throttle)), cars[me]
        vehicle.drive(spare[0], model, steer, throttle)
        if norm(spare[0].vx - cars[me].vx, spare[0].vy - cars[me].vy) <= limit * DT:
            return steer, throttle, True
        steer, throttle = 0.85 * steer, 0.85 * throttle
    return steer, throttle, False
