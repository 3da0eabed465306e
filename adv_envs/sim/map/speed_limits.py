"""The speed limit along a route, from the lanes that it follows."""

import numpy as np

from adv_envs._support.arrays import FloatArray, Records
from adv_envs._support.jit import kernel
from adv_envs.scenes import Scene
from adv_envs.sim.geometry import clip

_NEAR = 3.0  # m from a route, for a lane to set its limit
_SAME_WAY = 0.7  # The cosine between the two.
_CHUNK = 16  # Points of a route that look through the lanes together.


def limited_segments(scene: Scene) -> FloatArray:
    """Return rows of (ax, ay, bx, by, limit) for the segments of the lanes that have a limit, around the origin."""
    lane_of = np.repeat(np.arange(len(scene.lanes)), np.diff(scene.lanes.starts))
    points, limits = scene.lanes.points[:, :2] - scene.origin, scene.speed_limits[lane_of[1:]]
    return np.column_stack([points[:-1], points[1:], limits])[(lane_of[1:] == lane_of[:-1]) & (limits > 0)]


def set_limits(route: Records, segments: FloatArray) -> None:
    """Give each ROUTE_POINT the limit of the nearest lane that runs its way, or else that of the point before it."""
    if len(segments):
        _set_limits(route, segments, np.empty(len(route)))


@kernel
def _set_limits(route: Records, segments: FloatArray, least: FloatArray) -> None:
    least[:] = _NEAR**2
    for first in range(0, len(route), _CHUNK):
        end = min(first + _CHUNK, len(route))
        start, reach = route[first], route[end - 1].along - route[first].along + _NEAR
        for ax, ay, bx, by, limit in segments:
            dx, dy = bx - ax, by - ay
            if max(abs(ax - start.x), abs(ay - start.y)) > reach + abs(dx) + abs(dy):
                continue
            squared_length = max(dx * dx + dy * dy, 1e-9)
            for i in range(first, end):
                point = route[i]
                share = clip(((point.x - ax) * dx + (point.y - ay) * dy) / squared_length, 0.0, 1.0)
                squared = (ax + share * dx - point.x) ** 2 + (ay + share * dy - point.y) ** 2
                if squared < least[i] and dx * point.cos + dy * point.sin > _SAME_WAY * squared_length**0.5:
                    least[i], point.limit = squared, limit
    for i in range(1, len(route)):
        if route[i].limit == 0:
            route[i].limit = route[i - 1].limit
