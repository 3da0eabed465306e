"""The map of a city scene: arms that meet at (0, 0), with their lanes, paint, kerbs and pavements."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from adv_envs._support.arrays import FloatArray, IntArray
from adv_envs.scenes.kinds import AreaKind, EdgeKind, LaneKind, LineKind
from adv_envs.scenes.polylines import Polylines
from adv_envs.scenes.procedural.city.streets import CROSSWALK, PAVEMENT, STOP_POINT, Arm, Street, joined
from adv_envs.scenes.scene import Lights

_SKEW = 0.12  # rad that an arm of a junction may be off the right angle
_RIGHT, _STRAIGHT, _LEFT = 1, 2, 3  # How many places anticlockwise the arm lies that a turn leads to.


class Layout(NamedTuple):
    """A kind of place.

    Attributes:
        share: Its share of the scenes.
        places: The quarters that have an arm.
        has_lights: Whether traffic lights govern it.
        max_lanes: The most lanes each way.
        bend: The greatest curvature of its arms [1/m].
    """

    share: float
    places: tuple[int, ...]
    has_lights: bool
    max_lanes: int
    bend: float


LAYOUTS = (
    Layout(0.45, (0, 1, 2, 3), has_lights=True, max_lanes=2, bend=0.006),
    Layout(0.2, (0, 1, 2), has_lights=True, max_lanes=2, bend=0.008),
    Layout(0.08, (0, 1, 2, 3), has_lights=False, max_lanes=1, bend=0.008),
    Layout(0.07, (0, 1, 2), has_lights=False, max_lanes=1, bend=0.008),
    Layout(0.08, (0, 2), has_lights=True, max_lanes=2, bend=0.02),
    Layout(0.12, (0, 2), has_lights=False, max_lanes=2, bend=0.02),
)


@dataclasses.dataclass(frozen=True, eq=False)
class Movement:
    """A way through the junction. Lanes count from the street's middle, and the bike lane comes last."""

    source: Arm
    source_lane: int
    target: Arm
    target_lane: int

    @property
    def is_for_bikes(self) -> bool:
        """Whether it runs on bike lanes."""
        return self.source_lane == self.source.street.n_lanes

    @property
    def is_straight(self) -> bool:
        """Whether it stays on its street."""
        return (self.target.place - self.source.place) % 4 == _STRAIGHT

    @property
    def turns_left(self) -> bool:
        """Whether it crosses the oncoming traffic."""
        return (self.target.place - self.source.place) % 4 == _LEFT

    def line(self) -> FloatArray:
        """Return its centre line from one end of the map to the other [m], shape (n, 2)."""
        before = self.source.inbound(lane_offset(self.source.street, self.source_lane))
        return joined(before, self.target.outbound(lane_offset(self.target.street, self.target_lane)))


def lane_offset(street: Street, lane: int) -> float:
    """Return the distance from a street's middle to that of a lane, or of the bike lane after them [m]."""
    return street.border(lane) + (street.lane_width if lane < street.n_lanes else street.bike_lane) / 2


class Junction:
    """A random place where streets meet. With two arms it is one street with a crosswalk."""

    def __init__(self, rng: Generator) -> None:
        layout = LAYOUTS[rng.choice(len(LAYOUTS), p=[layout.share for layout in LAYOUTS])]
        n_arms = len(layout.places)
        streets = [Street.draw(rng, layout.max_lanes, prob) for prob in (0.4, 0.25 if n_arms == 4 else 0.0)]
        corner, heading = rng.uniform(5.0, 8.0), rng.uniform(0, 2 * np.pi)
        self.has_lights = layout.has_lights
        self.arms: list[Arm] = []
        for place in layout.places:
            street, angle, mouth = streets[place % 2], heading + place * np.pi / 2, 0.5
            if n_arms > 2:
                angle += rng.uniform(-_SKEW, _SKEW)
                mouth = streets[1 - place % 2].kerb + corner + _SKEW * street.kerb
            has_crosswalk = n_arms > 2 or place == 0
            self.arms.append(Arm.draw(rng, place, street, angle, mouth, layout.bend, has_crosswalk))
        self.movements = [way for pair in itertools.permutations(self.arms, 2) for way in _movements(*pair)]

    def along_kerb(self, block: int, beyond: float) -> FloatArray:
        """Return the line `beyond` metres off the road, in along one arm and out along the next; shape (n, 2)."""
        arm, following = self.arms[block], self.arms[(block + 1) % len(self.arms)]
        return joined(arm.inbound(arm.street.kerb + beyond), following.outbound(following.street.kerb + beyond))

    def scene_fields(self, light_states: IntArray) -> dict[str, Any]:
        """Return the map as arguments of `Scene`, given each street's `LightState`, shape (2, n_steps)."""
        kerbs = [self.along_kerb(block, 0.0) for block in range(len(self.arms))]
        ring = np.concatenate([*kerbs, kerbs[0][:1]])
        lines = (line for arm in self.arms for line in _painted_lines(arm))
        areas = [(AreaKind.CROSSWALK, _crosswalk(arm)) for arm in self.arms if arm.has_crosswalk]
        areas += [
            (AreaKind.SIDEWALK, np.concatenate([kerb, self.along_kerb(block, PAVEMENT)[::-1]]))
            for block, kerb in enumerate(kerbs)
        ]
        return {
            "road_edges": Polylines.of([("edge0", EdgeKind.BOUNDARY, ring)]),
            "road_lines": Polylines.of((f"line{i}", *line) for i, line in enumerate(lines)),
            "areas": Polylines.of((f"area{i}", *area) for i, area in enumerate(areas)),
            **self._lane_fields(light_states),
        }

    def _lane_fields(self, light_states: IntArray) -> dict[str, Any]:
        lanes: list[tuple[LaneKind, FloatArray]] = []
        limits: list[float] = []
        neighbors, successors = [], []
        first_lanes = {}  # An arm's inbound lane i has the index first + 2 i, and the outbound one comes next.
        for arm in self.arms:
            street, first_lanes[arm.place] = arm.street, len(lanes)
            for lane in range(street.n_lanes + bool(street.bike_lane)):
                kind = LaneKind.SURFACE_STREET if lane < street.n_lanes else LaneKind.BIKE_LANE
                offset = lane_offset(street, lane)
                for points in (arm.inbound(offset)[:-STOP_POINT], arm.outbound(offset)[STOP_POINT:]):
                    if 0 < lane < street.n_lanes:
                        neighbors += [(len(lanes), len(lanes) - 2, 1), (len(lanes) - 2, len(lanes), -1)]
                    lanes.append((kind, points))
                    limits.append(street.speed_limit)
        first_connector = len(lanes)
        for way in self.movements:
            source = first_lanes[way.source.place] + 2 * way.source_lane
            target = first_lanes[way.target.place] + 2 * way.target_lane + 1
            successors += [(source, len(lanes)), (len(lanes), target)]
            outside = len(lanes[source][1]) - 1
            lanes.append((lanes[source][0], way.line()[outside:-outside]))
            limits.append(max(limits[source], limits[target]))
        polylines = Polylines.of((f"lane{i}", *lane) for i, lane in enumerate(lanes))
        lights = Lights()
        if self.has_lights:  # As in Waymo's maps, a light governs the lane that starts at its stop line.
            states = light_states[[way.source.place % 2 for way in self.movements]]
            stop_points = polylines.points[polylines.starts[first_connector:-1]]
            lights = Lights(polylines.ids[first_connector:], stop_points, states)
        return {
            "lanes": polylines,
            "speed_limits": limits,
            "lane_successors": successors,
            "lane_neighbors": neighbors,
            "lights": lights,
        }


def _movements(source: Arm, target: Arm) -> list[Movement]:
    turn = (target.place - source.place) % 4
    if turn == _RIGHT:
        return [Movement(source, source.street.n_lanes - 1, target, target.street.n_lanes - 1)]
    n_lanes = 1 if turn == _LEFT else source.street.n_lanes + bool(source.street.bike_lane)
    return [Movement(source, lane, target, lane) for lane in range(n_lanes)]


def _painted_lines(arm: Arm) -> Iterator[tuple[LineKind, FloatArray]]:
    street = arm.street
    yield LineKind.SOLID_DOUBLE_YELLOW, arm.axis[STOP_POINT:]
    for lane in range(1, street.n_lanes + bool(street.bike_lane)):
        kind = LineKind.BROKEN_SINGLE_WHITE if lane < street.n_lanes else LineKind.SOLID_SINGLE_WHITE
        yield kind, arm.inbound(street.border(lane))[:-STOP_POINT]
        yield kind, arm.outbound(street.border(lane))[STOP_POINT:]


def _crosswalk(arm: Arm) -> FloatArray:
    return arm.at(np.repeat(CROSSWALK, 2), arm.street.kerb * np.array([1, -1, -1, 1]))
