"""Streets and the arms that they form around (0, 0). Traffic keeps right."""

import dataclasses
from typing import Self

import numpy as np
from numpy.random import Generator

from adv_envs._support.arrays import FloatArray
from adv_envs.scenes.polylines import unit_vectors
from adv_envs.scenes.procedural.roads import SPACING, curve

PAVEMENT = 3.0  # m wide
CROSSWALK = (0.6, 4.0)  # m from an arm's mouth to the crosswalk's borders
STOP_POINT = 3  # The index of the stop line among an arm's points.
_ARM_POINTS = 65
_STRAIGHT_POINTS = 6
_GUTTER = 0.5  # m between the outermost strip and the kerb
_CIRCLE_HANDLE = 0.55  # A Bezier curve with handles of this share of the way to the corner is nearly a circle's arc.
_SHARES = np.linspace(0.0, 1.0, 25)[:, None]
_BEZIER = np.hstack([(1 - _SHARES) ** 3, 3 * _SHARES * (1 - _SHARES) ** 2, 3 * _SHARES**2 * (1 - _SHARES), _SHARES**3])


@dataclasses.dataclass(frozen=True)
class Street:
    """The cross-section of a two-way street. Each half has, from the middle on: lanes, a bike lane and parking.

    Attributes:
        n_lanes: The number of lanes each way.
        lane_width: The width of a lane [m].
        median: The width of the painted strip between the two directions [m].
        bike_lane: The width of the bike lane, or 0 [m].
        parking: The width of the parking strip, or 0 [m].
        speed_limit: The speed limit [m/s].
    """

    n_lanes: int
    lane_width: float
    median: float
    bike_lane: float
    parking: float
    speed_limit: float

    @classmethod
    def draw(cls, rng: Generator, max_lanes: int, bike_lane_prob: float) -> Self:
        """Return a random street."""
        n_lanes = int(rng.integers(1, max_lanes + 1))
        return cls(
            n_lanes,
            lane_width=rng.uniform(3.3, 3.8),
            median=rng.uniform(0.4, 1.0),
            bike_lane=1.8 if rng.random() < bike_lane_prob else 0.0,
            parking=2.3 if rng.random() < 0.7 else 0.0,
            speed_limit=(20 + 10 * n_lanes + 10 * int(rng.integers(3))) / 3.6 if max_lanes > 1 else 30 / 3.6,
        )

    def border(self, lane: float) -> float:
        """Return the distance from the street's middle to a lane's left border [m]. Lane 0 is the innermost."""
        return self.median / 2 + lane * self.lane_width

    @property
    def kerb(self) -> float:
        """The distance from the street's middle to the kerb [m]."""
        return self.border(self.n_lanes) + self.bike_lane + self.parking + _GUTTER


@dataclasses.dataclass(frozen=True, eq=False)
class Arm:
    """A street from its mouth at the junction outward.

    Attributes:
        place: Its quarter of the junction, 0 to 3 anticlockwise. Opposite arms are one street.
        street: Its cross-section.
        axis: Its middle, as points `SPACING` apart [m], shape (n, 2).
        lefts: The unit vector to the left of each point, shape (n, 2).
        has_crosswalk: Whether a crosswalk lies at its mouth.
    """

    place: int
    street: Street
    axis: FloatArray
    lefts: FloatArray
    has_crosswalk: bool

    @classmethod
    def draw(
        cls, rng: Generator, place: int, street: Street, angle: float, mouth: float, bend: float, has_crosswalk: bool
    ) -> Self:
        """Return an arm that starts `mouth` metres from (0, 0), and winds with a curvature of up to `bend` [1/m]."""
        points = np.arange(_ARM_POINTS)
        waves = np.sin(2 * np.pi * SPACING * (points - _STRAIGHT_POINTS).clip(0) / rng.uniform(130, 260))
        curvatures = rng.uniform(-bend, bend) * waves
        headings = angle + SPACING * np.append(0.0, curvatures.cumsum())
        axis = curve(mouth * unit_vectors(angle), angle, curvatures)
        return cls(place, street, axis, unit_vectors(headings + np.pi / 2), has_crosswalk)

    def outbound(self, offset: float) -> FloatArray:
        """Return the line that leaves the junction `offset` metres right of the middle, shape (n, 2)."""
        return self.axis - offset * self.lefts

    def inbound(self, offset: float) -> FloatArray:
        """Return the line that comes to the junction `offset` metres right of the middle, shape (n, 2)."""
        return (self.axis + offset * self.lefts)[::-1]

    def at(self, outward: float | FloatArray, left: float | FloatArray) -> FloatArray:
        """Return the places that lie so many metres outward from the mouth and left of the middle, shape (n, 2)."""
        direction = (self.axis[1] - self.axis[0]) / SPACING
        return self.axis[0] + np.reshape(outward, (-1, 1)) * direction + np.reshape(left, (-1, 1)) * self.lefts[0]


def joined(before: FloatArray, after: FloatArray) -> FloatArray:
    """Return two lines with a smooth curve from the end of the first to the start of the second, shape (n, 2)."""
    (x0, y0), (x1, y1) = leaving, entering = before[-1] - before[-2], after[1] - after[0]
    x, y = after[0] - before[-1]
    turn, lengths = x0 * y1 - y0 * x1, np.hypot([x0, x1], [y0, y1])
    if abs(turn) > 0.5 * lengths[0] * lengths[1]:
        handles = _CIRCLE_HANDLE * np.array([x * y1 - y * x1, x0 * y - y0 * x]) / turn
    else:
        handles = np.hypot(x, y) / 3 / lengths
    controls = np.array([before[-1], before[-1] + handles[0] * leaving, after[0] - handles[1] * entering, after[0]])
    return np.concatenate([before[:-1], _BEZIER @ controls, after[1:]])
