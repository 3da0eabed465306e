"""Writes a scene's map as OpenDRIVE 1.7."""

import collections
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray
from adv_envs.scenes.formats.names import unique_names
from adv_envs.scenes.formats.opendrive.curves import Curve, simplified_profile
from adv_envs.scenes.formats.opendrive.network import Road, build_roads
from adv_envs.scenes.formats.opendrive.sides import NO_LINE, Sides, measure_sides
from adv_envs.scenes.formats.opendrive.signals import LIGHT_HEIGHT, Light, Place, RoadFinder, place_lights
from adv_envs.scenes.formats.xml_writing import add
from adv_envs.scenes.kinds import AreaKind, LaneKind, LineKind
from adv_envs.scenes.scene import Scene

_LANE = -1  # The id of the one lane of each road.
_SHOULDER_TOLERANCE = 0.1  # m
_ROAD_TYPES = {LaneKind.FREEWAY: "motorway", LaneKind.BIKE_LANE: "bicycle", LaneKind.UNKNOWN: "unknown"}
_MARKS = {
    NO_LINE: ("none", "standard"),
    LineKind.UNKNOWN: ("none", "standard"),
    LineKind.BROKEN_SINGLE_WHITE: ("broken", "white"),
    LineKind.SOLID_SINGLE_WHITE: ("solid", "white"),
    LineKind.SOLID_DOUBLE_WHITE: ("solid solid", "white"),
    LineKind.BROKEN_SINGLE_YELLOW: ("broken", "yellow"),
    LineKind.BROKEN_DOUBLE_YELLOW: ("broken broken", "yellow"),
    LineKind.SOLID_SINGLE_YELLOW: ("solid", "yellow"),
    LineKind.SOLID_DOUBLE_YELLOW: ("solid solid", "yellow"),
    LineKind.PASSING_DOUBLE_YELLOW: ("solid broken", "yellow"),
}
_TRAFFIC_LIGHT = {"dynamic": "yes", "country": "OpenDRIVE", "type": "1000001", "subtype": "-1"}
_STOP_SIGN = {"dynamic": "no", "country": "DE", "type": "206", "subtype": "-1"}
_YIELD_SIGN = _STOP_SIGN | {"type": "205"}
_SIGN_HEIGHT = 2.0  # m


def to_opendrive(scene: Scene, name_light: Callable[[int, Light], str]) -> tuple[Element, list[str]]:
    """Return the document, and the id of each of the scene's lights in it.

    Args:
        scene: The scene.
        name_light: A function that gives the id of a light, from its index and its place.
    """
    roads = build_roads(scene)
    sides = measure_sides(scene, roads)
    root = Element("OpenDRIVE")
    add(root, "header", revMajor=1, revMinor=7, name=f"Scene {scene.id}", vendor="adv-drive")
    elements = [_add_road(root, index, roads, sides) for index in range(len(roads))]
    _add_junctions(root, roads)

    finder = RoadFinder(roads)
    lights = place_lights(scene, roads, finder)
    light_ids = unique_names(name_light(index, light) for index, light in enumerate(lights))
    for light, light_id, lane in zip(lights, light_ids, scene.lights.lane_ids, strict=True):
        signal = _add_signal(elements, light.stop, LIGHT_HEIGHT, id=light_id, name=f"Light {lane}", **_TRAFFIC_LIGHT)
        (x, y), (_, _, z, heading) = light.position, light.stop.pose
        add(signal, "positionInertial", x=x, y=y, z=z + LIGHT_HEIGHT, hdg=heading)
    for number, (kind, points) in enumerate(zip(scene.areas.kinds, scene.areas, strict=True), len(lights)):
        if kind == AreaKind.STOP_SIGN:
            _add_signal(elements, finder.place(points[0]), _SIGN_HEIGHT, id=number, name="Stop", **_STOP_SIGN)
        elif kind == AreaKind.CROSSWALK and len(points) > 2:
            _add_crosswalk(elements, finder.place(points.mean(axis=0)), points, number)
    for number, (name, point, sign) in enumerate(_signs_without_position(scene), len(lights) + len(scene.areas)):
        _add_signal(elements, finder.place(point), _SIGN_HEIGHT, id=number, name=name, **sign)
    return root, light_ids


def _signs_without_position(scene: Scene) -> Iterator[tuple[str, FloatArray, dict[str, str]]]:
    """Yield the name, a point and the attributes of each sign that the scene knows only by its lane."""
    stop_lanes = () if AreaKind.STOP_SIGN in scene.areas.kinds else scene.stop_lanes
    for name, lanes, sign in (("Stop", stop_lanes, _STOP_SIGN), ("Yield", scene.yield_lanes, _YIELD_SIGN)):
        for point in np.unique(scene.lanes.points[scene.lanes.starts[scene.lanes.indices_of(lanes)]], axis=0):
            yield name, point, sign


def _add_road(root: Element, index: int, roads: list[Road], sides: list[Sides]) -> Element:
    road, curve = roads[index], roads[index].curve
    junction = -1 if road.junction is None else _junction_id(road.junction, roads)
    element = add(root, "road", name=road.name, length=curve.length, id=index, junction=junction)
    link = add(element, "link")
    for tag, other, other_junction, contact in (
        ("predecessor", road.predecessor, road.junction_before, "end"),
        ("successor", road.successor, road.junction_after, "start"),
    ):
        if other is not None:
            add(link, tag, elementType="road", elementId=other, contactPoint=contact)
        elif other_junction is not None:
            add(link, tag, elementType="junction", elementId=_junction_id(other_junction, roads))
    road_type = add(element, "type", s=0, type=_ROAD_TYPES.get(road.kind, "town"))
    if road.speed_limit > 0:
        add(road_type, "speed", max=round(road.speed_limit, 3), unit="m/s")
    _add_plan_view(add(element, "planView"), curve)
    _add_profile(add(element, "elevationProfile"), "elevation", "s", curve.heights)
    # Linked lanes must meet with one width, so each changes to that of the next.
    first = road.predecessor if road.junction is not None and road.predecessor is not None else index
    last = index if road.successor is None else road.successor
    widths = np.array([(0.0, sides[first].lane_width), (curve.length, sides[last].lane_width)])
    _add_lanes(add(element, "lanes"), road, sides[index], widths)
    add(element, "objects")
    add(element, "signals")
    return element


def _junction_id(junction: int, roads: list[Road]) -> int:
    """Return an id that no road has, since CARLA tells a link to a junction from one to a road by the id alone."""
    return len(roads) + junction


def _add_plan_view(view: Element, curve: Curve) -> None:
    for piece, (x, y) in enumerate(curve.starts):
        station, end = curve.stations[piece : piece + 2]
        geometry = add(view, "geometry", s=station, x=x, y=y, hdg=curve.headings[piece], length=end - station)
        if curve.curvatures[piece]:
            add(geometry, "arc", curvature=curve.curvatures[piece])
        else:
            add(geometry, "line")


def _add_profile(parent: Element, tag: str, station_name: str, rows: FloatArray) -> None:
    """Add a function that is linear between rows of station and value, shape (n, 2)."""
    slopes = np.diff(rows[:, 1]) / np.diff(rows[:, 0])
    for (station, value), slope in zip(rows[:-1], slopes, strict=True):
        add(parent, tag, **{station_name: station}, a=value, b=slope, c=0, d=0)


def _add_lanes(lanes: Element, road: Road, sides: Sides, widths: FloatArray) -> None:
    _add_profile(lanes, "laneOffset", "s", widths * [1, 0.5])  # The lane's centre lies on the reference line.
    section = add(lanes, "laneSection", s=0)
    if sides.shoulders[0].max() > _SHOULDER_TOLERANCE:
        _add_shoulder(add(section, "left"), 1, road, sides.stations, sides.shoulders[0])
    _add_marks(add(section, "center/lane", id=0, type="none"), sides.stations, sides.lines[0])
    right = add(section, "right")
    lane = add(right, "lane", id=_LANE, type="biking" if road.kind == LaneKind.BIKE_LANE else "driving")
    link = add(lane, "link")
    for tag, other in (("predecessor", road.predecessor), ("successor", road.successor)):
        if other is not None:
            add(link, tag, id=_LANE)
    _add_profile(lane, "width", "sOffset", widths)
    _add_marks(lane, sides.stations, sides.lines[1])
    if sides.shoulders[1].max() > _SHOULDER_TOLERANCE:
        _add_shoulder(right, _LANE - 1, road, sides.stations, sides.shoulders[1])


def _add_shoulder(side: Element, lane_id: int, road: Road, stations: FloatArray, widths: FloatArray) -> None:
    whole = np.concatenate([[0.0], stations, [road.curve.length]])
    rows = simplified_profile(whole, np.pad(widths, 1, "edge"), _SHOULDER_TOLERANCE)
    _add_profile(add(side, "lane", id=lane_id, type="shoulder"), "width", "sOffset", rows)


def _add_marks(lane: Element, stations: FloatArray, kinds: IntArray) -> None:
    starts = np.append(0.0, (stations[:-1] + stations[1:]) / 2)
    for first in np.flatnonzero(np.append(True, np.diff(kinds) != 0)):
        pattern, colour = _MARKS[kinds[first]]
        add(lane, "roadMark", sOffset=starts[first], type=pattern, color=colour, width=0.15)


def _add_junctions(root: Element, roads: list[Road]) -> None:
    members = collections.defaultdict(list)
    for index, road in enumerate(roads):
        if road.junction is not None:
            members[road.junction].append(index)
    for junction, indices in sorted(members.items()):
        element = add(root, "junction", id=_junction_id(junction, roads), name=f"Junction {junction}")
        for number, index in enumerate(indices):
            ends = {"incomingRoad": roads[index].predecessor, "connectingRoad": index, "contactPoint": "start"}
            add(add(element, "connection", id=number, **ends), "laneLink", **{"from": _LANE, "to": _LANE})


def _add_signal(roads: list[Element], place: Place, height: float, **attributes: object) -> Element:
    (signals,) = roads[place.road].findall("signals")
    signal = add(signals, "signal", s=place.station, t=place.left, zOffset=height, orientation="+", **attributes)
    add(signal, "validity", fromLane=_LANE, toLane=_LANE)
    return signal


def _add_crosswalk(roads: list[Element], place: Place, corners: FloatArray, number: int) -> None:
    (objects,) = roads[place.road].findall("objects")
    where = {"s": place.station, "t": place.left, "zOffset": 0, "hdg": 0, "orientation": "none"}
    outline = add(add(objects, "object", id=number, type="crosswalk", **where), "outline")
    x, y, _, heading = place.pose
    ring = corners if np.array_equal(corners[0], corners[-1]) else np.vstack([corners, corners[0]])
    for corner in (ring[:, 0] - x + 1j * (ring[:, 1] - y)) * np.exp(-1j * heading):
        add(outline, "cornerLocal", u=round(corner.real, 3), v=round(corner.imag, 3), z=0, height=0)
