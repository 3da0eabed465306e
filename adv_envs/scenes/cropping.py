"""Cutting a scene down to what an episode on it can see, so that a stored failure is small."""

import dataclasses
import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely

from adv_envs._support.arguments import check_number
from adv_envs._support.arrays import BoolArray, FloatArray, IntArray
from adv_envs.scenes.polylines import Polylines, arc_lengths, lengths
from adv_envs.scenes.scene import STATE_FIELDS, Lights, Scene
from adv_envs.scenes.stored_crash import Paths, StoredCrash

_STRAYING = 10.0  # m that an ego may be from its route
_ROUTE_SPACING = 2.0  # m
_TIME_AFTER_LOG = 10.0  # s for which traffic may drive on
_ON_LANE = 3.0  # m from a road user, for a lane or a stop line to be on its way


def crop_scene(scene: Scene, keep_tracks: Iterable[int] = (), sensor_range: float = 50.0) -> tuple[Scene, IntArray]:
    """Return the part of a scene that its ego can see from its route, and the new index of each track.

    A track stays if it comes within range at any step, or may do so after the log's end. So do the ego, the opponents,
    the objects of interest and the parties to a stored crash. Map lines stay whole, since their segments are counted
    from their start. The lanes and lights that guide the kept traffic stay too. Nothing is moved or reordered.

    Args:
        scene: The scene.
        keep_tracks: The indices of further tracks to keep.
        sensor_range: How far the ego's driver sees [m].

    Returns:
        The cropped scene, and the index in it of each track of `scene`, or -1; shape (n_tracks,).
    """
    check_number("sensor_range", sensor_range, 0)
    named = [scene.ego, *scene.opponents, *scene.objects_of_interest]
    for track in keep_tracks:
        check_number("Each of keep_tracks", track, 0, scene.n_tracks - 1, integer=True)
        named.append(track)
    if scene.crash:
        named += [track for track in (scene.crash.attacker, scene.crash.other) if track >= 0]
    route, reach = _route(scene), sensor_range + _STRAYING
    courses = _shapes(_course(scene, track) for track in range(scene.n_tracks))
    tracks = shapely.dwithin(route, courses, reach + lengths(scene.sizes) / 2)
    tracks[named] = True
    new_tracks = _new_indices(tracks)

    traffic = shapely.GeometryCollection(courses[tracks].tolist())
    stop_points = shapely.points(scene.lights.stop_points[:, :2])
    lights = shapely.dwithin(route, stop_points, reach) | shapely.dwithin(traffic, stop_points, _ON_LANE)
    lane_lines = _shapes(scene.lanes)
    lanes = shapely.dwithin(route, lane_lines, reach) | _onward_lanes(scene, tracks, lane_lines)
    lanes |= np.isin(scene.lanes.ids, _chosen(scene.lights.lane_ids, lights))
    lights |= np.isin(scene.lights.lane_ids, _chosen(scene.lanes.ids, lanes))

    fields: dict[str, Any] = {name: getattr(scene, name)[tracks] for name in (*STATE_FIELDS, "sizes", "kinds")}
    for name in ("road_edges", "road_lines", "areas"):
        lines = getattr(scene, name)
        fields[name] = _chosen_lines(lines, shapely.dwithin(route, _shapes(lines), reach))
    for name in ("opponents", "objects_of_interest"):
        fields[name] = tuple(new_tracks[list(getattr(scene, name))].tolist())
    cropped = dataclasses.replace(
        scene,
        ego=int(new_tracks[scene.ego]),
        track_ids=_chosen(scene.track_ids, tracks),
        lanes=_chosen_lines(scene.lanes, lanes),
        speed_limits=scene.speed_limits[lanes],
        lane_successors=_chosen_links(scene.lane_successors, lanes),
        lane_neighbors=_chosen_links(scene.lane_neighbors, lanes),
        lights=Lights(
            _chosen(scene.lights.lane_ids, lights), scene.lights.stop_points[lights], scene.lights.states[lights]
        ),
        crash=scene.crash and _renumbered(scene.crash, new_tracks),
        **fields,
    )
    return cropped, new_tracks


def _route(scene: Scene) -> shapely.MultiPoint:
    """Return points close together where the ego was recorded, and where it drove in a stored crash."""
    lines = [scene.positions[scene.ego, scene.valid[scene.ego]]]
    if scene.crash and (paths := scene.crash.paths):
        lines += [paths.positions[row, paths.valid[row]] for row in np.flatnonzero(paths.tracks == scene.ego)]
    route = shapely.MultiPoint(shapely.get_coordinates(shapely.segmentize(_shapes(lines), _ROUTE_SPACING)))
    shapely.prepare(route)
    return route


def _course(scene: Scene, track: int) -> FloatArray:
    """Return a track's positions and, if it outlasts the log, where its last velocity takes it; shape (n, 2)."""
    positions = scene.positions[track, scene.valid[track]]
    if not scene.valid[track, -1]:
        return positions
    return np.vstack([positions, positions[-1] + _TIME_AFTER_LOG * scene.velocities[track, -1]])


def _shapes(lines: Iterable[FloatArray]) -> np.ndarray:
    """Return a shapely line for each array of points, or a point if they coincide: GEOS can miss a line of length 0."""
    flat = (line[:, :2] for line in lines)
    return np.array(
        [shapely.LineString(xy) if (xy != xy[:1]).any() else shapely.MultiPoint(xy[:1]) for xy in flat], object
    )


def _onward_lanes(scene: Scene, tracks: BoolArray, lane_lines: np.ndarray) -> BoolArray:
    """Return which lanes some tracks may drive on after the log's end, shape (n_lanes,)."""
    outlasting = tracks & scene.valid[:, -1]
    ends = shapely.points(scene.positions[outlasting, -1])
    drivers, lanes = shapely.STRtree(lane_lines).query(ends, "dwithin", _ON_LANE)
    # The way that is left to drive at the end of each lane [m].
    left = np.full(len(lane_lines), -np.inf)
    np.maximum.at(left, lanes, _TIME_AFTER_LOG * lengths(scene.velocities[outlasting, -1])[drivers])
    lane_lengths = np.array([arc_lengths(lane)[-1] for lane in scene.lanes])
    sources, targets = scene.lane_successors.T
    while True:
        further = left.copy()
        onward = left[sources] > 0
        np.maximum.at(further, targets[onward], (left[sources] - lane_lengths[targets])[onward])
        if np.array_equal(further, left):
            return left > -np.inf
        left = further


def _new_indices(kept: BoolArray) -> IntArray:
    return np.where(kept, kept.cumsum() - 1, -1)


def _chosen(names: tuple[str, ...], kept: BoolArray) -> tuple[str, ...]:
    return tuple(itertools.compress(names, kept))


def _chosen_lines(lines: Polylines, kept: BoolArray) -> Polylines:
    return Polylines.of((lines.ids[index], lines.kinds[index], lines[index]) for index in np.flatnonzero(kept).tolist())


def _chosen_links(links: IntArray, lanes: BoolArray) -> IntArray:
    """Return the rows whose first two columns are both kept lanes, with the new indices of those."""
    links = links[lanes[links[:, :2]].all(axis=1)]
    links[:, :2] = _new_indices(lanes)[links[:, :2]]
    return links


def _renumbered(crash: StoredCrash, new_tracks: IntArray) -> StoredCrash:
    paths = crash.paths
    if paths:
        rows = new_tracks[paths.tracks] >= 0
        arrays = {field.name: getattr(paths, field.name)[rows] for field in dataclasses.fields(paths)}
        paths = Paths(**arrays | {"tracks": new_tracks[arrays["tracks"]]})
    attacker, other = (int(new_tracks[track]) if track >= 0 else track for track in (crash.attacker, crash.other))
    return dataclasses.replace(crash, attacker=attacker, other=other, paths=paths)
