"""The fields of the observation layout "objects": a table for each sort of thing, with values in [-1, 1].

Positions, directions and velocities are in the observer's frame, with x forward and y to the left. A row whose `valid`
is 0 is padding, and holds only zeros.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from adv_envs._support.jit import kernel

OBJECT_LAYOUT = "objects"

OBJECT_RANGE = 80.0  # m
MAP_RADIUS = 24.0  # m to a segment's nearest point
MAP_RANGE = MAP_RADIUS + 16.0  # m to its ends, since no segment is longer than that
ROUTE_RANGE = 80.0  # m
OFFSET_RANGE = 10.0  # m
SPEED_RANGE = 50.0  # m/s
ACCELERATION_RANGE = 15.0  # m/s^2
YAW_RATE_RANGE = 2.0  # rad/s
SIZE_RANGE = 25.0  # m

N_OBJECTS, N_SOLID, N_DASHES, N_LIGHTS = 16, 24, 8, 2
ROUTE_DISTANCES = (2.0, 4.0, 7.0, 10.0, 14.0, 20.0, 28.0, 38.0, 50.0, 65.0)  # m ahead, along the route


def _flags(*names: str) -> dict[str, float]:
    return dict.fromkeys(names, 1.0)


# For each key of an observation, its columns in order, each with the value that a 1 stands for.
SCALES = {
    "ego": {
        "vx": SPEED_RANGE,
        "vy": SPEED_RANGE,
        "acceleration": ACCELERATION_RANGE,
        "yaw_rate": YAW_RATE_RANGE,
        "steer": 1.0,
        "throttle": 1.0,
        "route_offset": OFFSET_RANGE,
        "heading_error": math.pi,
        "length": SIZE_RANGE,
        "width": SIZE_RANGE,
    },
    "objects": {
        "valid": 1.0,
        "x": OBJECT_RANGE,
        "y": OBJECT_RANGE,
        "cos": 1.0,
        "sin": 1.0,
        "vx": SPEED_RANGE,
        "vy": SPEED_RANGE,
        "length": SIZE_RANGE,
        "width": SIZE_RANGE,
        **_flags("is_vehicle", "is_pedestrian", "is_cyclist"),
    },
    "route": {"valid": 1.0, "x": ROUTE_RANGE, "y": ROUTE_RANGE, "speed_limit": SPEED_RANGE},
    "map": {
        "valid": 1.0,
        **dict.fromkeys(("start_x", "start_y", "end_x", "end_y"), MAP_RANGE),
        **_flags("is_boundary", "is_dash"),
    },
    "lights": {"valid": 1.0, "distance": ROUTE_RANGE, **_flags("is_red", "is_amber", "is_green")},
}
_ROWS = {
    "ego": (),
    "objects": (N_OBJECTS,),
    "route": (len(ROUTE_DISTANCES),),
    "map": (N_SOLID + N_DASHES,),
    "lights": (N_LIGHTS,),
}
SHAPES = {key: (*_ROWS[key], len(columns)) for key, columns in SCALES.items()}
# A row of each table as a record, so that kernels write its columns by name.
ROW_TYPES = {key: np.dtype([(name, "f4") for name in columns]) for key, columns in SCALES.items()}


class Column(NamedTuple):
    """One column of one table of an observation. A value of 1 stands for `scale`, and -1 for `-scale`."""

    key: str
    position: int
    scale: float

    def normalised(self, observations: Any) -> Any:
        """Return the column in [-1, 1], from one observation or a batch, as arrays or as tensors."""
        return observations[self.key][..., self.position]

    def measured(self, observations: Any) -> Any:
        """Return the column in SI units."""
        return self.scale * self.normalised(observations)


COLUMNS = {
    f"{key}.{name}": Column(key, position, scale)
    for key, columns in SCALES.items()
    for position, (name, scale) in enumerate(columns.items())
}


@kernel
def scaled(value: float, scale: float) -> np.float32:
    """Undo `Column.measured`, and clip."""
    return min(max(np.float32(value) * np.float32(1 / scale), np.float32(-1)), np.float32(1))
