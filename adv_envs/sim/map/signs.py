"""The lines of stop and yield signs, and which of them binds a road user. Only the verdict and its driver heed them."""

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.scenes import Scene
from adv_envs.scenes.kinds import LightState
from adv_envs.scenes.polylines import arc_lengths, lengths
from adv_envs.sim.geometry import to_frame
from adv_envs.sim.map.routes import project

NO_SIGN = -1
LATE_START = 8.0  # m past a line, within which a road user that first appears there has come through it
_NEAR = 2.05  # m to the side of a line's middle
_SAME_WAY, _SAME_ROAD = 0.7, 0.9  # The cosine between two directions.
_SAME_LINE = 1.0  # m between the starts of two lanes, or between one and a light's stop point
_LEAST_REACH = 15.0  # m
_NOT_WORKING = (LightState.UNKNOWN, LightState.FLASHING_STOP, LightState.FLASHING_CAUTION)

# The middle of a sign's line and the direction of its lane. It governs the junction up to `reach` m past the line.
SIGN = np.dtype([*((name, "f4") for name in ("x", "y", "cos", "sin", "reach")), ("is_stop", "?")], align=True)


def pack_signs(scene: Scene) -> Records:
    """Return a SIGN for each line, relative to the scene's origin.

    A light that works at any time in the scene outranks the sign at its line. One that only flashes red is a stop sign.
    """
    lights, lanes = scene.lights, scene.lanes
    works = ~np.isin(lights.states, _NOT_WORKING).all(axis=1)
    flashes = (lights.states == LightState.FLASHING_STOP).any(axis=1)
    light_lanes = np.array(lights.lane_ids, object)
    stop_lanes, lit_lanes = {*scene.stop_lanes, *light_lanes[flashes]}, set(light_lanes[works])
    found: dict[tuple[int, int], tuple[float, float, float, float, float, bool]] = {}
    for lane in lanes.indices_of({*stop_lanes, *scene.yield_lanes} - lit_lanes).tolist():
        points = lanes[lane][:, :2]
        along = arc_lengths(points)
        if along[-1] == 0 or (lengths(lights.stop_points[works, :2] - points[0]) < _SAME_LINE).any():
            continue
        (x, y), step = points[0] - scene.origin, points[np.argmax(along > 0)] - points[0]
        cos, sin = step / np.hypot(*step)
        # The lanes for different turns share a line, and the longest of them says how far it governs.
        line, reach = (round(x / _SAME_LINE), round(y / _SAME_LINE)), max(along[-1], _LEAST_REACH)
        if line not in found or reach > found[line][4]:
            found[line] = (x, y, cos, sin, reach, lanes.ids[lane] in stop_lanes)
    return np.array(list(found.values()), SIGN)


@kernel
def sign_on_route(signs: Records, route: Records, along: float, ahead: float) -> int:
    """Return the SIGN that governs an arc length of a route [m], or `NO_SIGN`. Its line may be `ahead` m further on."""
    found, latest = NO_SIGN, -LATE_START
    for index in range(len(signs)):
        sign = signs[index]
        cursor, line, offset = project(route, 0, len(route), sign.x, sign.y)
        is_on_route = abs(offset) < _NEAR and to_frame(route[cursor], sign.cos, sign.sin)[0] > _SAME_WAY
        if is_on_route and max(along - sign.reach, latest) < line < along + ahead:
            found, latest = index, line
    return found


@kernel
def sign_on_course(signs: Records, pose: Record, distance: float) -> tuple[int, float]:
    """Return the SIGN that governs the place a distance straight ahead of a pose [m], and how far ahead its line is."""
    for index in range(len(signs)):
        sign = signs[index]
        line, left = to_frame(pose, sign.x - pose.x, sign.y - pose.y)
        is_on_course = abs(left) < _NEAR and to_frame(pose, sign.cos, sign.sin)[0] > _SAME_WAY
        if is_on_course and distance - sign.reach < line < distance:
            return index, float(line)
    return NO_SIGN, 0.0


@kernel
def metres_past(sign: Record, pose: Record) -> float:
    """Return how far a pose is past a SIGN's line [m], or NaN if it is not on that lane and heading that way."""
    forward, left = to_frame(sign, pose.x - sign.x, pose.y - sign.y)
    return float(forward) if abs(left) < _NEAR and to_frame(sign, pose.cos, pose.sin)[0] > _SAME_WAY else np.nan


@kernel
def on_same_road(signs: Records, first: int, second: int) -> bool:
    """Return whether two road users' signs face the same way, and so do not say which of the two gives way."""
    if first == NO_SIGN or second == NO_SIGN:
        return False
    return bool(to_frame(signs[first], signs[second].cos, signs[second].sin)[0] > _SAME_ROAD)
