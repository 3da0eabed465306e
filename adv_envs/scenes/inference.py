"""Infers what a source leaves out: the links between lanes, the lanes of a stop sign, or the lanes themselves."""

import math

import numpy as np
import shapely

from adv_envs._support.arrays import FloatArray, IntArray
from adv_envs.errors import SceneError
from adv_envs.scenes.kinds import LaneKind, TrackKind
from adv_envs.scenes.polylines import Polylines, lengths, overlaps_exceed, unit_vectors
from adv_envs.scenes.scene import Scene

_JOINT_GAP = 1.2  # m; sampled lanes may stop a point short of each other
_JOINT_HEIGHT = 2.0  # m
_JOINT_ANGLE = math.radians(45)
_MAX_JOINT_PAIRS = 1_000_000
_SIGN_REACH = 10.0  # m from a lane's start
_SIGN_PLACE = np.array([-1.0, -4.5])  # m ahead of a lane's start and to its left, where a sign typically stands
_SIGN_TOLERANCE = np.array([7.0, 3.0])  # m
_SAME_LINE, _PARALLEL = 3.0, math.cos(math.radians(20))  # m along a lane; the cosine between two lanes
_MIN_PATH_POINTS = 5
_PATH_EXTENSION = 60.0  # m


def link_lanes(lanes: Polylines) -> IntArray:
    """Return rows of (lane, successor) where one lane starts at the end of another and runs on in its direction."""
    usable = np.flatnonzero(np.diff(lanes.starts) > 1)
    first, last = lanes.starts[usable], lanes.starts[usable + 1] - 1
    starts, ends = lanes.points[first], lanes.points[last]
    tree = shapely.STRtree(shapely.points(starts[:, :2]))
    reach = shapely.box(*(ends[:, :2] - _JOINT_GAP).T, *(ends[:, :2] + _JOINT_GAP).T)
    if overlaps_exceed(tree, reach, _MAX_JOINT_PAIRS):
        raise SceneError("hundreds of its lanes start and end at one place. Remove the repeated lanes from the map.")
    source, target = tree.query(shapely.points(ends[:, :2]), predicate="dwithin", distance=_JOINT_GAP)
    leaving, entering = (ends - lanes.points[last - 1])[source, :2], (lanes.points[first + 1] - starts)[target, :2]
    joined = (leaving * entering).sum(axis=1) > lengths(leaving) * lengths(entering) * math.cos(_JOINT_ANGLE)
    joined &= (source != target) & (np.abs(ends[source, 2] - starts[target, 2]) < _JOINT_HEIGHT)
    return np.unique(np.column_stack([usable[source], usable[target]])[joined], axis=0)


def lanes_at_signs(lanes: Polylines, signs: FloatArray) -> IntArray:
    """Return the indices of the lanes that begin at stop signs, given the signs' x and y [m], shape (n, 2).

    A sign stands to the right of its line. It binds the lane whose start fits that best, and those that start abreast.
    """
    usable = np.flatnonzero(np.diff(lanes.starts) > 1)
    starts = lanes.points[lanes.starts[usable], :2]
    facing = unit_vectors(np.arctan2(*(lanes.points[lanes.starts[usable] + 1, :2] - starts).T[::-1]))
    tree, places = shapely.STRtree(shapely.points(starts)), shapely.points(signs)
    if overlaps_exceed(tree, shapely.buffer(places, _SIGN_REACH, quad_segs=1), _MAX_JOINT_PAIRS):
        raise SceneError(
            "hundreds of its stop signs and lanes are at one place. Remove the repeated ones from the map."
        )
    is_bound = np.zeros(len(usable), bool)
    for sign, place in zip(signs, places, strict=True):
        near = np.sort(tree.query(place, "dwithin", _SIGN_REACH))
        (x, y), (cos, sin) = (sign - starts[near]).T, facing[near].T
        misfits = (np.column_stack([x * cos + y * sin, y * cos - x * sin]) - _SIGN_PLACE) / _SIGN_TOLERANCE
        fits = np.abs(misfits).max(axis=1) <= 1
        if fits.any():
            best = near[fits][lengths(misfits[fits]).argmin()]
            is_abreast = np.abs((starts[near] - starts[best]) @ facing[best]) < _SAME_LINE
            is_bound[near[is_abreast & (facing[near] @ facing[best] > _PARALLEL)]] = True
    return usable[is_bound]


def driven_path(scene: Scene, track: int, step: int = 0) -> FloatArray:
    """Return a track's path from a step on, extended straight by 60 m, as x, y, z [m], shape (n, 3)."""
    seen = step + np.flatnonzero(scene.valid[track, step:])
    points = np.column_stack([scene.positions[track, seen], scene.elevations[track, seen]])
    directions = unit_vectors(scene.headings[track, seen])
    kept = [0]
    for i in range(1, len(points)):  # Forward progress only: a standing or reversing vehicle draws a scribble.
        if (points[i, :2] - points[kept[-1], :2]) @ directions[i] > 1.0:
            kept.append(i)
    return np.vstack([points[kept], points[kept[-1]] + np.append(_PATH_EXTENSION * directions[kept[-1]], 0.0)])


def lanes_or_paths(scene: Scene) -> Polylines:
    """Return the scene's lanes or, if it has no map, the paths that its vehicles drove."""
    if len(scene.lanes):
        return scene.lanes
    vehicles = np.flatnonzero((scene.kinds == TrackKind.VEHICLE) & scene.valid.any(axis=1))
    paths = ((scene.track_ids[track], LaneKind.UNKNOWN, driven_path(scene, track)) for track in vehicles.tolist())
    return Polylines.of(path for path in paths if len(path[2]) > _MIN_PATH_POINTS)
