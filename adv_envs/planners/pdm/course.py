"""The course: the route as `pdm` drives it, with its speeds and the room on each side. It is made once a briefing."""

import math

import numpy as np
from scipy.ndimage import gaussian_filter1d

from adv_envs._support.arrays import BoolArray, FloatArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.core.planning.inputs import Briefing
from adv_envs.scenes import LineKind, Polylines
from adv_envs.scenes.polylines import directions, unit_vectors
from adv_envs.sim.map.blocks import build_blocks, touches_forbidden
from adv_envs.sim.state import POSE

SPACING = 0.5  # m between the points of a course
LEAD_IN, RUN_OUT = 30.0, 220.0  # m that it runs straight on before and after the route
_SMOOTHING = 0.75  # m
_BEND_SMOOTHING = 2.0  # m
_SIDEWAYS_ACCELERATION = 3.0  # m/s^2 in bends
_YAW_RATE = 0.7  # rad/s in bends
_SLOWING = 1.5  # m/s^2 before a bend or a lower limit
_MOST_ROOM, _ROOM_STEP = 2.0, 0.125  # m

# A point of a course. The positions are relative to the route's start.
COURSE_POINT = np.dtype(
    [
        ("x", "f8"),
        ("y", "f8"),
        ("cos", "f8"),  # Of the direction in which the car's centre moves.
        ("sin", "f8"),
        ("heading", "f8"),  # Of the car's body, which lags in a bend. It has no jumps of 2 pi.
        ("limit", "f8"),  # m/s, or 0 if the whole route has none.
        ("top_speed", "f8"),  # m/s that the bends and limits from here on allow.
        ("room_left", "f8"),  # m that the car can move aside before it touches a road edge or solid yellow line.
        ("room_right", "f8"),
    ]
)


def build_course(briefing: Briefing, rear_axle: float) -> Records:
    """Return the COURSE_POINTs for a briefing, given how far the car's rear axle is behind its centre [m]."""
    route, length = briefing.route - briefing.route[0], briefing.route_along[-1]
    along = np.arange(-LEAD_IN, length + RUN_OUT, SPACING)
    points = np.stack([np.interp(along, briefing.route_along, column) for column in route.T], axis=1)
    first, last = unit_vectors(directions(route)[[0, -1]])
    points += np.minimum(along, 0.0)[:, None] * first + np.maximum(along - length, 0.0)[:, None] * last
    points = gaussian_filter1d(points, _SMOOTHING / SPACING, axis=0, mode="nearest")
    bearings = directions(points)

    course = np.zeros(len(along), COURSE_POINT)
    course["x"], course["y"] = points.T
    course["cos"], course["sin"] = np.cos(bearings), np.sin(bearings)
    _trail_behind(course, bearings, rear_axle)
    if (is_known := briefing.route_speed_limits > 0).any():  # Where a limit is missing, the last one holds.
        latest = np.searchsorted(briefing.route_along[is_known], along, "right") - 1
        course["limit"] = briefing.route_speed_limits[is_known][latest.clip(0)]
    course["top_speed"] = _top_speeds(along, bearings, course["limit"], min(_SLOWING, briefing.vehicle.max_braking / 2))

    course["room_left"] = course["room_right"] = np.inf
    if len(segments := _forbidden_segments(briefing)):
        on_route = course[int(LEAD_IN / SPACING) : int((LEAD_IN + length) / SPACING) + 1]
        half_sizes = briefing.vehicle.length / 2, briefing.vehicle.width / 2
        _measure_room(on_route, *build_blocks(segments), *half_sizes, np.zeros(1, POSE))
    return course


@kernel
def index_at(course: Records, along: float) -> int:
    """Return the last point of a course before a distance from the route's start. Another point follows it."""
    return min(max(int((along + LEAD_IN) / SPACING), 0), len(course) - 2)


@kernel
def along_of(index: int) -> float:
    """Return the distance of a course's point from the route's start [m]."""
    return index * SPACING - LEAD_IN


@kernel
def heading_at(course: Records, along: float) -> float:
    """Return the heading of a car on the course [rad]."""
    index = index_at(course, along)
    share = (along - along_of(index)) / SPACING
    return course[index].heading + share * (course[index + 1].heading - course[index].heading)


def _top_speeds(along: FloatArray, bearings: FloatArray, limits: FloatArray, braking: float) -> FloatArray:
    curvature = np.abs(gaussian_filter1d(np.gradient(bearings, SPACING), _BEND_SMOOTHING / SPACING)).clip(1e-4)
    in_bends = np.minimum(np.sqrt(_SIDEWAYS_ACCELERATION / curvature), _YAW_RATE / curvature)
    allowed = np.where(limits > 0, np.minimum(in_bends, limits), in_bends)
    # v^2 + 2 b s is constant while braking, so its least value from here on says how fast the car may be.
    least = np.minimum.accumulate((allowed**2 + 2 * braking * along)[::-1])[::-1]
    return np.sqrt(least - 2 * braking * along)


def _forbidden_segments(briefing: Briefing) -> FloatArray:
    """Return the road edges and solid yellow lines around the route, as `build_blocks` takes them."""
    solid_yellow = [kind for kind in LineKind if kind.is_yellow and not kind.is_broken]
    edges = _segments(briefing.road_edges, np.ones(len(briefing.road_edges), bool))
    ends = np.concatenate([edges, _segments(briefing.road_lines, np.isin(briefing.road_lines.kinds, solid_yellow))])
    reach = briefing.vehicle.length + _MOST_ROOM
    low, high = briefing.route.min(axis=0) - reach, briefing.route.max(axis=0) + reach
    ends = ends[((ends.max(axis=1) > low) & (ends.min(axis=1) < high)).all(axis=1)] - briefing.route[0]
    return np.column_stack([ends.reshape(-1, 4), np.zeros(len(ends)), np.ones(len(ends))])


def _segments(lines: Polylines, chosen: BoolArray) -> FloatArray:
    """Return both ends of each segment of the chosen lines, shape (n, 2, 2)."""
    owners = np.repeat(np.arange(len(lines)), np.diff(lines.starts))
    starts = np.flatnonzero((owners[:-1] == owners[1:]) & chosen[owners[:-1]])
    return np.stack([lines.points[starts, :2], lines.points[starts + 1, :2]], axis=1)


@kernel
def _trail_behind(course: Records, bearings: FloatArray, rear_axle: float) -> None:
    """Write the headings of a car whose centre follows the course, and whose rear wheels do not slip."""
    course[0].heading, kept = bearings[0], math.exp(-SPACING / rear_axle)
    for i in range(1, len(course)):
        course[i].heading = kept * course[i - 1].heading + (1 - kept) * (bearings[i - 1] + bearings[i]) / 2


@kernel
def _measure_room(
    course: Records, bounds: FloatArray, blocks: FloatArray, half_length: float, half_width: float, spare: Records
) -> None:
    for point in course:
        point.room_left = _room(point, 1.0, bounds, blocks, half_length, half_width, spare[0])
        point.room_right = _room(point, -1.0, bounds, blocks, half_length, half_width, spare[0])


@kernel
def _room(
    point: Record, side: float, bounds: FloatArray, blocks: FloatArray, length: float, width: float, car: Record
) -> float:
    car.cos, car.sin, room = math.cos(point.heading), math.sin(point.heading), 0.0
    while room < _MOST_ROOM:
        shift = side * (room + _ROOM_STEP)
        car.x, car.y = point.x - shift * point.sin, point.y + shift * point.cos
        if touches_forbidden(bounds, blocks, car, length, width):
            return room
        room += _ROOM_STEP
    return math.inf
