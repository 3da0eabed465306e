"""`DrivingFeatures` as a kernel. On the CPU it is several times faster than the same formulas in torch."""

import math

import numpy as np

from adv_envs._support.arrays import FloatArray
from adv_envs._support.jit import kernel
from adv_envs.sim.dynamics.vehicle import TOP_SPEED
from adv_envs.sim.sensors.layout import (
    EGO_STATE,
    LIDAR,
    NEIGHBORS,
    OFFSET_RANGE,
    RANGE,
    SIDE_RAYS,
    WAYPOINT_RANGE,
    WAYPOINTS,
)

_N_RAYS, _N_WAYPOINTS, _N_NEIGHBORS = 30, 5, 3
# Where each block of features starts.
_EDGES, _OBSTACLES, _MOTION, _ROUTE, _OFFSETS, _NEIGHBORS, N_FEATURES = 0, 30, 60, 64, 74, 76, 106


def driving_features(observations: FloatArray) -> FloatArray:
    """Map observations of the default layout, shape (n, 112), to features, shape (n, 106)."""
    features = np.empty((len(observations), N_FEATURES), np.float32)
    _write_features(np.ascontiguousarray(observations), features)
    rays = features[:, :_MOTION]
    np.exp(rays, out=rays)  # NumPy takes many values at once, which Numba does not.
    return features


@kernel
def _write_features(observations: FloatArray, features: FloatArray) -> None:
    """Write the features, with the logarithms of those of the rays."""
    log_3 = np.float32(math.log(3.0))
    for row in range(len(observations)):
        raw, out = observations[row], features[row]
        for ray in range(_N_RAYS):
            out[_EDGES + ray] = log_3 - raw[SIDE_RAYS + ray] * np.float32(RANGE / 2)
            out[_OBSTACLES + ray] = log_3 - raw[LIDAR + ray] * np.float32(RANGE / 5)
        out[_MOTION] = 5 * raw[EGO_STATE + 1] - 1.5
        out[_MOTION + 1], out[_MOTION + 2] = _signed(raw[EGO_STATE + 3]), _signed(raw[EGO_STATE + 4])
        out[_MOTION + 3] = raw[EGO_STATE + 5]
        for point in range(_N_WAYPOINTS):
            slot = WAYPOINTS + 4 * point + 2  # Every second waypoint.
            ahead, left = WAYPOINT_RANGE * _signed(raw[slot]), WAYPOINT_RANGE * _signed(raw[slot + 1])
            out[_ROUTE + point] = 4 * left / (_length(ahead, left) + 1)
            out[_ROUTE + _N_WAYPOINTS + point] = ahead / 10 - 1
        out[_OFFSETS], out[_OFFSETS + 1] = OFFSET_RANGE * _signed(raw[NEIGHBORS - 2]), 12 * _signed(raw[NEIGHBORS - 1])
        for neighbor in range(_N_NEIGHBORS):
            _write_neighbor(raw, neighbor, out)


@kernel
def _write_neighbor(raw: FloatArray, neighbor: int, out: FloatArray) -> None:
    slot = NEIGHBORS + 4 * neighbor
    x, y = RANGE * _signed(raw[slot]), RANGE * _signed(raw[slot + 1])
    vx, vy = TOP_SPEED * _signed(raw[slot + 2]), TOP_SPEED * _signed(raw[slot + 3])
    speed, distance = TOP_SPEED * raw[EGO_STATE + 1], _length(x, y)
    time = min(max(-(x * vx + y * vy) / (vx * vx + vy * vy + 0.1), 0.0), 4.0)
    pass_x, pass_y = x + time * vx, y + time * vy
    miss = _length(pass_x, pass_y)
    near, passing, fade = 2 / (distance + 5), 2 / (miss + 3), min(max(1.25 - distance / 40, 0.0), 1.0)
    now = (x * near, y * near, vx / 5, vy / 5, (vx + speed) / 6, 3 * math.exp(distance / -8))
    nearest = (pass_x * passing, pass_y * passing, 3 * math.exp(miss / -4 - time / 3), time / 2)
    for index, value in enumerate(now + nearest):
        out[_NEIGHBORS + index * _N_NEIGHBORS + neighbor] = value * fade


@kernel
def _signed(slot_value: float) -> float:
    return 2.0 * slot_value - 1.0


@kernel
def _length(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)
