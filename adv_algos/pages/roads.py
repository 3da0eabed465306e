"""A road's surface and its lines, as `drawing.js` reads them."""

from collections.abc import Sequence

import numpy as np
import shapely

TOLERANCE = 0.1  # m that simplifying may move a line
_HALF_LANE, _HALF_BIKE_LANE = 2.25, 1.0  # m
_HALF_GAP = 2.0  # m; narrower gaps between lanes, or between a lane and an edge, are drawn as road
_LEAST_ISLAND = 25.0  # m^2; so are smaller holes

Lines = Sequence[shapely.LineString]


def surface_rings(lanes: Lines, edges: Lines, bike_lanes: Lines = ()) -> list[shapely.LinearRing]:
    """Return the rings around the road and around its islands, without slivers, given its lanes' centres [m]."""
    half_widths = np.repeat([_HALF_LANE, 0.0, _HALF_BIKE_LANE], [len(lanes), len(edges), len(bike_lanes)])
    widened = shapely.union_all(shapely.buffer([*lanes, *edges, *bike_lanes], half_widths + _HALF_GAP, quad_segs=3))
    road = widened.simplify(TOLERANCE).buffer(-_HALF_GAP, quad_segs=3).simplify(TOLERANCE)
    rings = shapely.get_rings(shapely.get_parts(road))
    return list(rings[shapely.area(shapely.polygons(rings)) >= _LEAST_ISLAND])


def in_decimetres(shape: shapely.Geometry) -> list[int]:
    """Return a line or a ring as x, y, x, y, ... [dm]."""
    return (10 * shapely.get_coordinates(shape)).round().astype(int).ravel().tolist()
