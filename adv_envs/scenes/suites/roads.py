"""The roads of the suites' cases. Traffic keeps right, and cases of similar length share one map."""

import dataclasses
import functools
import itertools
import math
from typing import Any

import numpy as np

from adv_envs._support.arrays import FloatArray
from adv_envs.scenes.kinds import EdgeKind, LineKind
from adv_envs.scenes.polylines import Polylines, unit_vectors
from adv_envs.scenes.procedural.roads import Roads

LANE_WIDTH = 3.5  # m
ARM_START = 11.5  # m from a junction's centre
_MARGIN = 60.0  # m of road beyond the tracks, which is further than the default sensors see
_LENGTH_STEP = 100.0  # m
_POINT_SPACING = 10.0  # m
_JUNCTION_SHOULDER = 0.25  # m

MapFields = dict[str, Any]  # The map's arguments of `Scene`.


@dataclasses.dataclass(frozen=True)
class StraightRoad:
    """Two lanes along +x: the ego's on y = 0, and one to its left.

    Attributes:
        two_way: Whether the left lane is for oncoming traffic.
        shoulder: The paved width to the right of the ego's lane [m].
    """

    two_way: bool = False
    shoulder: float = 0.5

    def map_fields(self, reach: float) -> MapFields:
        """Return the map for tracks that stay within `reach` [m] of the origin."""
        return _straight_map(self, _length_for(reach))


@dataclasses.dataclass(frozen=True)
class Junction:
    """Two roads with one lane each way, which cross at the origin along the axes. The ego comes on y = -1.75."""

    def map_fields(self, reach: float) -> MapFields:
        """Return the map for tracks that stay within `reach` [m] of the origin."""
        return _junction_map(_length_for(reach))


def _length_for(reach: float) -> float:
    return _LENGTH_STEP * math.ceil((reach + _MARGIN) / _LENGTH_STEP)


@functools.lru_cache(maxsize=64)
def _straight_map(road: StraightRoad, length: float) -> MapFields:
    roads = Roads(LANE_WIDTH, 0.0, 0.0)
    start, right, left = -_MARGIN, -LANE_WIDTH / 2, 1.5 * LANE_WIDTH
    if road.two_way:
        _add_two_way(roads, _line((start, LANE_WIDTH / 2), (length, LANE_WIDTH / 2)))
    else:
        roads.add_carriageway(_line((start, left), (length, left)), 2)
    right, left = right - road.shoulder, left + StraightRoad.shoulder
    ring = [(start, right), (length, right), (length, left), (start, left), (start, right)]
    return roads.scene_fields() | {"road_edges": Polylines.of([("edge0", EdgeKind.BOUNDARY, ring)])}


@functools.lru_cache(maxsize=16)
def _junction_map(length: float) -> MapFields:
    roads = Roads(LANE_WIDTH, 0.0, _JUNCTION_SHOULDER)
    outward = unit_vectors(np.arange(4) * np.pi / 2).round()
    arms = [_add_two_way(roads, _line(ARM_START * direction, length * direction)) for direction in outward]
    for (_, inbound), (outbound, _) in itertools.permutations(arms, 2):
        roads.connect(inbound, outbound)
    return roads.scene_fields()


def _add_two_way(roads: Roads, centre: FloatArray) -> tuple[int, int]:
    """Add a lane each way, and return the one along the line first. The line is broken, so the ego may cross it."""
    roads.lines.append((LineKind.BROKEN_SINGLE_WHITE, centre))
    return roads.add_carriageway(centre, 1)[0], roads.add_carriageway(centre[::-1], 1)[0]


def _line(start: Any, end: Any) -> FloatArray:
    return np.linspace(start, end, math.ceil(math.dist(start, end) / _POINT_SPACING) + 1)
