"""The paths along which a city's road users drive, ride and walk."""

import dataclasses
from typing import Self

import numpy as np
from numpy.random import Generator

from adv_envs._support.arrays import FloatArray, Records
from adv_envs.scenes.polylines import arc_lengths, resample
from adv_envs.scenes.procedural.city.junctions import Junction, Movement
from adv_envs.scenes.procedural.city.motion import PATH_POINT
from adv_envs.scenes.procedural.city.streets import CROSSWALK, STOP_POINT, Arm, joined
from adv_envs.scenes.procedural.roads import smooth_step

_SIDEWAYS = 2.4  # m/s^2 in a bend
_SLOWING = 1.4  # m/s^2 before a bend
_WAITING = 0.4  # m behind the kerb, where pedestrians wait
_NEAR_KERB, _FAR_FROM_KERB = 1.1, 2.3  # m; pedestrians keep to one or the other by their direction


@dataclasses.dataclass(frozen=True)
class Path:
    """A line to follow.

    Attributes:
        points: Its PATH_POINTs, with the highest speeds that its bends allow.
        stop_line: Where it has to wait for its light [m along it], or infinity.
    """

    points: Records
    stop_line: float

    @classmethod
    def along(cls, line: FloatArray, stop_line: float = np.inf) -> Self:
        """Return the path along a line of shape (n, 2)."""
        places = resample(line, 1.0)
        steps = np.diff(places, axis=0)
        tangents = np.concatenate([steps[:1], steps[1:] + steps[:-1], steps[-1:]])
        points = np.empty(len(places), PATH_POINT)
        points["x"], points["y"] = places.T
        cos, sin = points["cos"], points["sin"] = tangents.T / np.hypot(*tangents.T)
        curvatures = np.append(np.abs(cos[:-1] * sin[1:] - sin[:-1] * cos[1:]), 0.0)
        slack = 2 * _SLOWING * np.arange(len(points))
        energies = _SIDEWAYS / (curvatures + 1e-4) + slack
        points["speed"] = np.sqrt(np.minimum.accumulate(energies[::-1])[::-1] - slack)
        return cls(points, stop_line)

    @classmethod
    def of(cls, movement: Movement) -> Self:
        """Return the path along the middle of a movement's lanes."""
        line = movement.line()
        return cls.along(line, arc_lengths(line[: len(movement.source.axis) - STOP_POINT])[-1])

    def shifted(self, left: float | FloatArray) -> FloatArray:
        """Return the line to its left by a distance [m], or by one distance for each point; shape (n, 2)."""
        points = self.points
        return np.column_stack([points["x"] - left * points["sin"], points["y"] + left * points["cos"]])

    def followed(self, speed: float, left: float) -> Records:
        """Return the PATH_POINTs for one who cruises at a speed [m/s], a little to the left of the line [m]."""
        points = self.points.copy()
        points["x"], points["y"] = self.shifted(left).T
        points["speed"] = np.minimum(points["speed"], speed)
        return points


def with_lane_change(path: Path, movement: Movement, rng: Generator) -> Path:
    """Return a straight movement's path that comes from the other lane, or leaves for it after the junction."""
    street, along = movement.source.street, np.arange(len(path.points))
    length = street.speed_limit * rng.uniform(3.5, 4.5)
    if rng.random() < 0.5:
        beyond = path.stop_line - rng.uniform(8.0, 25.0) - along
    else:
        beyond = along - (len(along) - path.stop_line)
    left = street.lane_width if movement.source_lane else -street.lane_width
    line = path.shifted(left * smooth_step(beyond / length))
    return Path.along(line, arc_lengths(line[: round(path.stop_line) + 1])[-1] + path.stop_line - round(path.stop_line))


def along_pavement(junction: Junction, block: int, backward: bool) -> Path:
    """Return a walk around one corner of the junction."""
    line = junction.along_kerb(block, _NEAR_KERB if backward else _FAR_FROM_KERB)
    return Path.along(line[::-1] if backward else line)


def over_crosswalk(arm: Arm, rightward: bool, rng: Generator) -> Path:
    """Return a walk along an arm's pavement, over its crosswalk, and back along the other pavement."""
    side, kerb = (1 if rightward else -1), arm.street.kerb
    outward = np.mean(CROSSWALK) + side * rng.uniform(0.45, 1.2)  # Those who meet pass each other.
    across = arm.at(outward, side * (kerb + _WAITING) * np.array([1.0, -1.0]))
    beside = side * (kerb + (_FAR_FROM_KERB if rightward else _NEAR_KERB))
    approach = joined(arm.inbound(beside)[:-STOP_POINT], across)
    line = joined(approach, arm.outbound(beside)[STOP_POINT:])
    return Path.along(line, arc_lengths(approach[:-1])[-1])
