"""The ego's path in Euro NCAP's turn across an oncoming car: a clothoid, an arc and a reversed clothoid."""

import math

import numpy as np

from adv_envs._support.arrays import FloatArray
from adv_envs.scenes.polylines import unit_vectors
from adv_envs.scenes.suites.roads import LANE_WIDTH

_SPEEDS = (10.0, 15.0, 20.0)  # km/h; between and beyond them, the shape is interpolated or kept
_RADII = (9.0, 11.75, 14.75)  # m, of the arc
_CLOTHOID_TURNS = np.radians([20.62, 20.93, 21.79])
_OUTER_RADIUS = 1500.0  # m
_SPACING = 0.02  # m
_SETTLING = 40.0  # m after the turn, in which the rear axle has lined up


class LeftTurn:
    """A car whose front axle turns from y = -1.75 onto x = 1.75, and whose rear axle trails without slip.

    Attributes:
        start_x: Where the front axle begins to turn [m].
    """

    def __init__(self, ego_kmh: float, wheelbase: float) -> None:
        sharpest, gentlest = 1 / np.interp(ego_kmh, _SPEEDS, _RADII), 1 / _OUTER_RADIUS
        turn = np.interp(ego_kmh, _SPEEDS, _CLOTHOID_TURNS)
        clothoid, arc = 2 * turn / (sharpest + gentlest), (math.pi / 2 - 2 * turn) / sharpest
        knots = np.cumsum([0.0, clothoid, arc, clothoid])
        self._along = np.arange(0.0, knots[-1] + _SETTLING, _SPACING)
        middles = self._along[:-1] + _SPACING / 2
        turned = np.interp(middles, knots, [gentlest, sharpest, sharpest, gentlest], right=0.0).cumsum()
        directions = np.concatenate([[0.0], turned * (math.pi / 2 / turned[-1])])
        moves = _SPACING * unit_vectors((directions[1:] + directions[:-1]) / 2)
        offsets = np.vstack([np.zeros(2), moves.cumsum(axis=0)])
        self.start_x = float(LANE_WIDTH / 2 - offsets[-1, 0])
        self._axle = offsets + np.array([self.start_x, -LANE_WIDTH / 2])
        headings = [0.0]
        for direction in directions[1:].tolist():
            headings.append(headings[-1] + _SPACING * math.sin(direction - headings[-1]) / wheelbase)
        self._headings = np.array(headings)

    def poses(self, along: FloatArray, ahead: float) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return x, y and the heading of the point `ahead` [m] of the front axle, after it has gone `along` [m]."""
        headings = np.interp(along, self._along, self._headings)
        x = np.interp(along, self._along, self._axle[:, 0]) + np.minimum(along, 0.0)
        y = np.interp(along, self._along, self._axle[:, 1]) + np.maximum(along - self._along[-1], 0.0)
        return x + ahead * np.cos(headings), y + ahead * np.sin(headings), headings

    def reaching(self, y: float, ahead: float) -> tuple[float, float]:
        """Return how far the front axle has gone [m] when the point `ahead` of it reaches `y`, and that point's x."""
        xs, ys, _ = self.poses(self._along, ahead)
        return float(np.interp(y, ys, self._along)), float(np.interp(y, ys, xs))
