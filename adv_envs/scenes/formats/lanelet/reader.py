"""The reader of Lanelet2 maps, as INTERACTION, SinD and Autoware have them."""

import dataclasses
import itertools
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from adv_envs._support.arrays import FloatArray
from adv_envs.errors import SceneError
from adv_envs.scenes.formats.building import MapBuilder, expecting
from adv_envs.scenes.formats.lanelet.lanes import (
    SPACING,
    Borders,
    Nodes,
    centre_line,
    joined,
    links,
    oriented,
    points_of,
)
from adv_envs.scenes.formats.lanelet.osm import Osm, Relation, read_osm
from adv_envs.scenes.formats.lanelet.projection import project
from adv_envs.scenes.formats.lanelet.signs import signed_lanes
from adv_envs.scenes.formats.lanelet.tags import is_two_way, lane_kind, rule_limits, speed_limit, way_kind
from adv_envs.scenes.polylines import Polylines, arc_lengths, thinned
from adv_envs.scenes.road_surface import edges_from_lanes
from adv_envs.scenes.scene import MAX_EXTENT

MAX_POINTS = 2_000_000  # of all lanelets' borders and centre lines
_OPPOSITE = "-opposite"  # This ends the id of a two-way lanelet's second lane
_NEAR_EDGE = 15.0  # m from a centre line
_NEAR_LANE = 3.0  # m
_SAME_LEVEL = 1.0  # m from the height of a car's centre
_CENTRE_HEIGHT = 0.75  # m above the road
_SAMPLES = 200


@dataclasses.dataclass
class _Lanes:
    """The borders [node ids] and the speed limit [m/s] of each lane, and the number of points that they took."""

    borders: dict[str, Borders] = dataclasses.field(default_factory=dict)
    limits: dict[str, float | None] = dataclasses.field(default_factory=dict)
    n_points: float = 0

    def count(self, n_points: float) -> None:
        """Add to the points before they are made. Many lanelets may share one long way."""
        self.n_points += n_points
        if self.n_points > MAX_POINTS:
            raise SceneError(
                f"its lanes take more than the limit of {MAX_POINTS:,} points, at one each "
                f"{SPACING} m. Cut out the part that the tracks use."
            )


def read_map(
    path: Path, origin: tuple[float, float] | None = None, positions: FloatArray | None = None
) -> dict[str, Any]:
    """Return the map as arguments of `Scene`, with `notices` among them if there are any.

    Args:
        path: The OSM file.
        origin: The latitude and longitude of the tracks' point (0, 0) [degrees].
        positions: The positions of the road users [m], shape (n, 2) or (n, 3). They can show that the map needs no
            origin, and whether its heights count from the same level as theirs.
    """
    try:
        with expecting("Lanelet2 map"):
            osm = read_osm(path)
            nodes, notices = _place_nodes(osm, path, origin, positions)
            fields, lanes = _build(osm, nodes, notices)
            if _lacks_edges(fields["lanes"], fields["road_edges"]):
                fields["road_edges"] = _with_drawn_edges(fields, lanes, nodes)
                notices.append("The map has few or no road edges, so they were drawn around its lanes.")
            if positions is not None and (rise := _rise_to_tracks(fields["lanes"], positions)):
                fields = {name: _raised(value, rise) for name, value in fields.items()}
                notices.append(f"The map's heights do not fit the tracks' z, so they were moved by {rise:+.1f} m.")
    except SceneError as error:
        raise SceneError(f"its map {path}: {error}") from error
    return fields | ({"notices": tuple(notices)} if notices else {})


def _place_nodes(
    osm: Osm, path: Path, origin: tuple[float, float] | None, positions: FloatArray | None
) -> tuple[Nodes, list[str]]:
    if not osm.nodes:
        raise ValueError("it has no nodes")
    points = np.full((len(osm.nodes), 3), np.nan)
    in_degrees = np.array(["local_x" not in node.tags for node in osm.nodes.values()])
    for point, (name, node) in zip(points, osm.nodes.items(), strict=True):
        tags = node.tags
        place = (tags["local_x"], tags.get("local_y", "")) if "local_x" in tags else (node.longitude, node.latitude)
        try:
            point[:] = (*map(float, place), float(tags.get("ele") or "nan"))
        except ValueError as error:
            raise SceneError(
                f"node {name} has no usable position ({error}). Give numbers for local_x and local_y, or for lat and "
                "lon, and for ele if it has one."
            ) from error
    notices: list[str] = []
    if in_degrees.any():
        tracks = None if positions is None else positions[:, :2]
        points[in_degrees, :2], notices = project(points[in_degrees, :2], path, origin, tracks)
    if not (np.isfinite(points[:, :2]).all() and np.ptp(points[:, :2], axis=0).max() <= MAX_EXTENT):
        raise ValueError(f"its nodes must lie within {MAX_EXTENT / 1000:.0f} km of each other")
    _fill_heights(points)
    return dict(zip(osm.nodes, points, strict=True)), notices


def _fill_heights(points: FloatArray) -> None:
    """Give a node without `ele` the height 0, or that of the nearest node with one if most have one."""
    known = np.isfinite(points[:, 2])
    if known.mean() <= 0.5:
        points[~known, 2] = 0.0
    elif not known.all():
        given = points[known]
        nearest = shapely.STRtree(shapely.points(given[:, :2])).nearest(shapely.points(points[~known, :2]))
        points[~known, 2] = given[nearest, 2]


def _build(osm: Osm, nodes: Nodes, notices: list[str]) -> tuple[dict[str, Any], _Lanes]:
    builder, lanes = MapBuilder(), _Lanes()
    gaps = _add_lines(osm, nodes, builder)
    broken_ways = {name: node for name, way in osm.ways.items() for node in way.nodes if node not in nodes}
    limits_by_rule = rule_limits(osm)
    left_out = []
    for name, relation in osm.relations.items():
        if (kind := lane_kind(relation.tags)) is None:
            continue
        if missing := _missing_part(relation, osm, broken_ways):
            left_out.append(f"lanelet {name}, whose {missing} is missing")
            continue
        limit = speed_limit(relation, limits_by_rule)
        borders, centre = _borders_and_centre(relation, osm, nodes, lanes)
        directions = {name: (borders, centre)}
        if is_two_way(relation.tags):
            directions[name + _OPPOSITE] = (borders.reversed(), centre[::-1])
        for lane, (lane_borders, points) in directions.items():
            builder.add(lane, kind, points)
            lanes.borders[lane], lanes.limits[lane] = lane_borders, limit
    for name, exits, left, right in links(lanes.borders):
        builder.describe_lane(name, lanes.limits[name] or 0.0, (), exits, left, right)

    if left_out and not lanes.borders:
        raise SceneError(f"no lanelet is whole, such as {left_out[0]}. Export the map again with all that it names.")
    if left_out:
        notices.append(f"The map is cropped. Lanelets left out: {len(left_out)}, such as {left_out[0]}.")
    if gaps:
        notices.append(f"The map is cropped. Lines cut short: {len(gaps)}, such as way {gaps[0]}, which lacks nodes.")
    if unread := [name for name, limit in lanes.limits.items() if limit is None]:
        notices.append(f"Lanes whose speed_limit is not a speed have none: {len(unread)}, such as lanelet {unread[0]}.")
    fields = builder.fields(infer_links=False)
    return fields | signed_lanes(osm, nodes, fields["lanes"], fields["lane_successors"]), lanes


def _add_lines(osm: Osm, nodes: Nodes, builder: MapBuilder) -> list[str]:
    """Add the edges, painted lines and crosswalks, and return the ids of those that lack nodes."""
    gaps = []
    for name, way in osm.ways.items():
        if (kind := way_kind(way.tags)) is None:
            continue
        runs = [list(run) for is_present, run in itertools.groupby(way.nodes, nodes.__contains__) if is_present]
        if sum(map(len, runs)) < len(way.nodes):
            gaps.append(name)
            runs = [run for run in runs if len(run) > 1]
        for number, run in enumerate(runs):
            builder.add(f"way{name}-{number}" if number else f"way{name}", kind, points_of(run, nodes))
    return gaps


def _missing_part(lanelet: Relation, osm: Osm, broken_ways: dict[str, str]) -> str | None:
    for side in ("left", "right"):
        if not lanelet.having_role(side):
            return f"{side} border"
        for way in lanelet.having_role(side):
            if way not in osm.ways:
                return f"way {way}"
            if way in broken_ways:
                return f"node {broken_ways[way]!r}"
    return None


def _borders_and_centre(lanelet: Relation, osm: Osm, nodes: Nodes, lanes: _Lanes) -> tuple[Borders, FloatArray]:
    ways = [[osm.ways[name].nodes for name in lanelet.having_role(side)] for side in ("left", "right")]
    lanes.count(sum(len(way) for side in ways for way in side))
    borders = oriented(joined(ways[0]), joined(ways[1]), nodes)
    left, right = points_of(borders.left, nodes), points_of(borders.right, nodes)
    length = (arc_lengths(left)[-1] + arc_lengths(right)[-1]) / 2
    lanes.count(length / SPACING * (2 if is_two_way(lanelet.tags) else 1))
    return borders, centre_line(left, right)


def _lacks_edges(lanes: Polylines, edges: Polylines) -> bool:
    """Return whether most of the road has no edge near it. One fence does not outline a map."""
    if not len(lanes):
        return False
    lines = [shapely.LineString(edge[:, :2]) for edge in edges if len(edge) > 1]
    samples = shapely.points(thinned(lanes.points, _SAMPLES)[:, :2])
    near = shapely.STRtree(lines).query_nearest(samples, max_distance=_NEAR_EDGE, all_matches=False)
    return bool(near.shape[1] < len(samples) / 2)


def _with_drawn_edges(fields: dict[str, Any], lanes: _Lanes, nodes: Nodes) -> Polylines:
    outlines = {name: points_of(lane.right + lane.left[::-1], nodes) for name, lane in lanes.borders.items()}
    parts = (fields["road_edges"], edges_from_lanes(fields["lanes"], outlines))
    return Polylines.of(line for part in parts for line in zip(part.ids, part.kinds.tolist(), part, strict=True))


def _rise_to_tracks(lanes: Polylines, positions: FloatArray) -> float:
    """Return how far the map must rise to carry the tracks [m], or 0 if it carries them or either has no heights.

    An edge counts only on a road user's own level, so a map at another height would let everybody leave the road.
    """
    if positions.shape[1] < 3 or not (positions[:, 2].any() and lanes.points[:, 2].any()):
        return 0.0
    samples = thinned(positions, _SAMPLES)
    tree = shapely.STRtree(shapely.points(lanes.points[:, :2]))
    sample, point = tree.query(shapely.points(samples[:, :2]), "dwithin", _NEAR_LANE)
    misfits = samples[sample, 2] - _CENTRE_HEIGHT - lanes.points[point, 2]
    carried = np.unique(sample[np.abs(misfits) <= _SAME_LEVEL])
    return 0.0 if 2 * len(carried) >= len(np.unique(sample)) else float(np.median(misfits))


def _raised(value: Any, rise: float) -> Any:
    if not isinstance(value, Polylines):
        return value
    return dataclasses.replace(value, points=value.points + np.array([0.0, 0.0, rise]))
