"""Who is about in a city scene: parked cars, pedestrians, cyclists and vehicles, planned in that order."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from adv_envs._support.arrays import IntArray, Records
from adv_envs.scenes.kinds import LightState, TrackKind
from adv_envs.scenes.procedural.city.junctions import Junction, Movement
from adv_envs.scenes.procedural.city.motion import BLOCK, STATE, TRIP, plan_trip
from adv_envs.scenes.procedural.city.paths import Path, along_pavement, over_crosswalk, with_lane_change
from adv_envs.scenes.procedural.city.signals import Signals
from adv_envs.scenes.procedural.roads import SPACING

_CAPACITY = 80
_MAX_PARKED = 20
_BAY = 3  # An arm's points between parked cars.
_LEAST_BAY = 5.7  # m
_JUST_PAST = 35.0  # m past a stop line, within which a road user has only just crossed it


class Build(NamedTuple):
    """A type of road user: its kind, the least and greatest length, width and height [m], and its habits in a TRIP."""

    kind: TrackKind
    smallest: tuple[float, float, float]
    largest: tuple[float, float, float]
    clearance: float
    standing_gap: float
    acceleration: float


CAR = Build(TrackKind.VEHICLE, (4.1, 1.8, 1.4), (5.1, 2.05, 1.9), clearance=0.4, standing_gap=2.2, acceleration=1.7)
TRUCK = Build(TrackKind.VEHICLE, (6.6, 2.2, 2.6), (10.0, 2.4, 3.3), clearance=0.4, standing_gap=2.5, acceleration=1.1)
BICYCLE = Build(TrackKind.CYCLIST, (1.6, 0.6, 1.6), (1.9, 0.8, 1.9), clearance=0.7, standing_gap=1.2, acceleration=1.0)
PERSON = Build(
    TrackKind.PEDESTRIAN, (0.5, 0.5, 1.5), (0.8, 0.7, 1.9), clearance=1.2, standing_gap=0.6, acceleration=1.2
)


class RoadUsers:
    """The road users of a junction, and their motion for as many steps as its signals have.

    At first there are only parked cars and pedestrians.

    Attributes:
        movements: The way that each cyclist and each vehicle that is not parked takes, by its index.
    """

    def __init__(self, junction: Junction, signals: Signals, rng: Generator) -> None:
        self._junction, self._signals, self._rng = junction, signals, rng
        shape = (_CAPACITY, signals.traffic.shape[1])
        self._trips, self._states, self._blocks = (
            np.zeros(_CAPACITY, TRIP),
            np.zeros(shape, STATE),
            np.empty(shape, BLOCK),
        )
        self._count = 0
        self._paths: dict[Movement, Path] = {}
        self.movements: dict[int, Movement] = {}
        self._park_cars()
        for _ in range(rng.integers(3, 11)):
            self._plan_pedestrian()
        self._n_without_traffic = self._count

    @property
    def trips(self) -> Records:
        """The TRIP of each road user, shape (n,)."""
        return self._trips[: self._count]

    @property
    def states(self) -> Records:
        """Their STATEs, shape (n, n_steps)."""
        return self._states[: self._count]

    def light_of(self, movement: Movement) -> IntArray:
        """Return the `LightState` at a movement's stop line, shape (n_steps,)."""
        return self._signals.traffic[movement.source.place % 2]

    def scene_fields(self, n_steps: int) -> dict[str, Any]:
        """Return the first steps of the tracks as arguments of `Scene`."""
        trips, states = self.trips, self.states[:, :n_steps]
        return {
            "kinds": trips["kind"].copy(),
            "sizes": np.column_stack([2 * trips["half_length"], 2 * trips["half_width"], trips["height"]]),
            "valid": states["valid"].copy(),
            "positions": np.stack([states["x"], states["y"]], axis=2),
            "headings": np.arctan2(states["sin"], states["cos"]),
            "velocities": states["speed"][..., None] * np.stack([states["cos"], states["sin"]], axis=2),
        }

    def plan_traffic(self, favoured: Sequence[Movement]) -> None:
        """Plan cyclists and vehicles, in place of any earlier ones. A car heads for each of the favoured movements."""
        self._count, self.movements = self._n_without_traffic, {}
        rng, movements = self._rng, self._junction.movements
        for_cars = [way for way in movements if not way.is_for_bikes]
        for_cars += [way for way in for_cars if way.is_straight]
        for_bikes = [way for way in movements if _suits_cyclists(way)]
        # Each is a build, a movement and a start [m past the stop line].
        wanted = [(CAR, way, rng.uniform(-45.0, -4.0)) for way in favoured]
        for index in rng.integers(len(for_bikes), size=rng.integers(4)):
            wanted.append((BICYCLE, for_bikes[index], rng.uniform(-40.0, 25.0)))
        for index in rng.integers(len(for_cars), size=rng.integers(2, 6) * len(self._junction.arms)):
            build = TRUCK if for_cars[index].is_straight and rng.random() < 0.1 else CAR
            wanted.append((build, for_cars[index], rng.triangular(-95.0, -10.0, 60.0)))
        # Each yields to those before it: so the foremost come first, and those who turn left fall back.
        wanted.sort(key=lambda item: 15.0 * item[1].turns_left - 20.0 * (item[0] is BICYCLE) - item[2])
        for drive in wanted:
            self._plan_drive(*drive)

    def _next_trip(
        self, build: Build, start: float = 0.0, speed: float = 0.0, top: float = 0.0, stop: float = 0.0
    ) -> None:
        """Write the TRIP of the next road user, with a random size and random habits."""
        size, headway, eagerness = self._rng.random(3).tolist()
        length, width, height = (
            low + size * (high - low) for low, high in zip(build.smallest, build.largest, strict=True)
        )
        habits = (
            build.clearance,
            build.standing_gap,
            1.0 + 0.6 * headway,
            build.acceleration * (0.8 + 0.4 * eagerness),
        )
        self._trips[self._count] = (length / 2, width / 2, height, *habits, start, speed, stop, top, build.kind)

    def _add(self, build: Build, points: Records, stop_line: float, light: IntArray, start: float, pace: float) -> bool:
        """Plan a road user that starts at a share of its wanted speed. Return False if it does not fit in."""
        speeds = points["speed"]
        self._next_trip(build, start, pace * speeds[int(start)], speeds.max(), stop_line)
        end = self._count + 1
        fits = plan_trip(points, light, self._trips[:end], self._states[:end], self._blocks)
        self._count += fits
        return fits

    def _park_cars(self) -> None:
        rng = self._rng
        sides = [(arm, side) for arm in self._junction.arms if arm.street.parking for side in (1, -1)]
        bays = [(arm, side, point) for arm, side in sides for point in range(7, 40, _BAY)]
        places: list[tuple[float, float]] = []
        for bay in rng.permutation(len(bays))[: rng.integers(4, _MAX_PARKED + 1)].tolist():
            arm, side, point = bays[bay]
            (x, y), (left_x, left_y) = arm.axis[point].tolist(), arm.lefts[point].tolist()
            left, outward = side * (arm.street.kerb - rng.uniform(1.2, 1.4)), rng.uniform(-0.05, 0.05) * SPACING
            place = (x + left * left_x + outward * left_y, y + left * left_y - outward * left_x)
            if any(math.dist(place, other) < _LEAST_BAY for other in places):  # Bays are shorter inside a bend.
                continue
            places.append(place)
            self._next_trip(CAR)
            self._states[self._count] = (0.0, *place, -side * left_y, side * left_x, 0.0, True)
            self._count += 1

    def _plan_pedestrian(self) -> None:
        rng, junction = self._rng, self._junction
        index, direction = int(rng.integers(len(junction.arms))), rng.random() < 0.5
        arm = junction.arms[index]
        light = self._signals.walking[arm.place % 2]
        if arm.has_crosswalk and rng.random() < 0.5:
            path = over_crosswalk(arm, direction, rng)
            start = path.stop_line + rng.uniform(-8.0, arm.street.kerb if light[0] == LightState.GO else -0.8)
        else:
            path = along_pavement(junction, index, direction)
            start = len(path.points) / 2 + rng.uniform(-55.0, 45.0)
        pace = np.clip((path.stop_line - start) / 4, 0.0, 1.0) if light[0] == LightState.STOP else 1.0
        self._add(PERSON, path.followed(rng.uniform(1.0, 1.6), 0.0), path.stop_line, light, start, pace)

    def _plan_drive(self, build: Build, movement: Movement, start: float) -> None:
        rng, street = self._rng, movement.source.street
        if movement not in self._paths:
            self._paths[movement] = Path.of(movement)
        path = self._paths[movement]
        light = self.light_of(movement)
        waits = light[0] != LightState.GO
        if waits and -6.0 < start < _JUST_PAST:
            start = -build.largest[0] / 2 - rng.uniform(0.8, 2.0)
        if build is BICYCLE:
            speed, left = rng.uniform(3.5, 6.5), -0.1 if movement.is_for_bikes else 0.8 - street.lane_width / 2
        else:
            limit = min(street.speed_limit, movement.target.street.speed_limit)
            speed, left = limit * rng.uniform(0.78, 0.98), rng.uniform(-0.15, 0.15)
            if street.n_lanes > 1 and movement.is_straight and build is CAR and rng.random() < 0.2:
                path = with_lane_change(path, movement, rng)
        points = path.followed(speed, left)
        pace = rng.uniform(0.85, 1.0)
        if waits and start < 0:
            pace *= min(1.0, max(-start - 6.0, 0.0) ** 0.5 / speed)
        for share in (1.0, 0.5, 0.0):  # Behind a queue it may fit in at a lower speed.
            if self._add(build, points, path.stop_line, light, path.stop_line + start, share * pace):
                self.movements[self._count - 1] = movement
                return


def _suits_cyclists(movement: Movement) -> bool:
    """Return whether a movement goes straight on in a bike lane or, on a street without one, in the outermost lane."""
    street = movement.source.street
    return movement.is_straight and movement.source_lane == street.n_lanes - (not street.bike_lane)
