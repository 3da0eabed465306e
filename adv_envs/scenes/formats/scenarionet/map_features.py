"""The map of a ScenarioNet scene."""

from typing import Any

import numpy as np

from adv_envs._support.arrays import FloatArray
from adv_envs.scenes.formats.building import MPH, MapBuilder, MapKind, as_name
from adv_envs.scenes.formats.expansion import check_points
from adv_envs.scenes.formats.scenarionet.sources import Source
from adv_envs.scenes.kinds import AreaKind, EdgeKind, LaneKind, LineKind
from adv_envs.scenes.polylines import Polylines
from adv_envs.scenes.road_surface import outer_lines

FEATURE_TYPES: dict[str, MapKind] = {
    **{f"LANE_{kind.name}": kind for kind in LaneKind},
    **{f"ROAD_EDGE_{kind.name}": kind for kind in EdgeKind},
    "UNKNOWN_LINE": LineKind.UNKNOWN,
    **{f"ROAD_LINE_{kind.name}": kind for kind in LineKind},
    "ROAD_EDGE_SIDEWALK": AreaKind.SIDEWALK,
    **{kind.name: kind for kind in AreaKind},
    "CROSS_WALK": AreaKind.CROSSWALK,
    "GUARDRAIL": EdgeKind.BOUNDARY,
}
_LINKS = ("entry_lanes", "exit_lanes", "left_neighbor", "right_neighbor")


def read_map(features: dict[Any, Any], source: Source, n_bytes: int) -> tuple[MapBuilder, dict[str, FloatArray]]:
    """Return the map in a scene's `map_features`, and the polygon of each lane that has one."""
    found: list[tuple[str, MapKind, FloatArray]] = []
    outlines: dict[str, FloatArray] = {}
    builder, n_points = MapBuilder(), 0
    for key, feature in features.items():
        kind = FEATURE_TYPES.get(feature.get("type"))
        if kind is None:
            continue
        name = as_name(key)
        if source.names_outline and name.startswith("boundary_") and isinstance(kind, LineKind):
            kind = EdgeKind.BOUNDARY
        if source.unknown_lines_unpainted and kind is LineKind.UNKNOWN:
            continue
        shape = next((shape for shape in ("polyline", "polygon", "position") if shape in feature), "polyline")
        points: FloatArray = np.atleast_2d(np.asarray(feature[shape], np.float64))
        found.append((name, kind, points[:, :2] if source.is_flat else points))
        n_points += len(points)
        if kind is AreaKind.STOP_SIGN and feature.get("lane") is not None:
            n_points += len(feature["lane"])
            builder.describe_stop_sign(name, feature["lane"])
        if isinstance(kind, LaneKind):
            links = [
                [link["feature_id"] if isinstance(link, dict) else link for link in feature.get(side, ())]
                for side in _LINKS
            ]
            n_points += sum(map(len, links))
            builder.describe_lane(name, _speed_limit(feature, source), *links)
            if feature.get("polygon") is not None:
                outlines[name] = np.atleast_2d(np.asarray(feature["polygon"], np.float64))
                n_points += len(outlines[name])
        check_points(n_points, n_bytes)
    sides = _painted_sides(found, outlines) if source.paints_outline else set()
    for name, kind, points in found:
        builder.add(name, EdgeKind.BOUNDARY if name in sides else kind, points)
    return builder, outlines


def _speed_limit(lane: dict[str, Any], source: Source) -> float:
    """Return a lane's limit [m/s], or 0 if it is unknown."""
    kmh, mph, mps = (float(lane.get(f"speed_limit_{unit}") or 0.0) for unit in ("kmh", "mph", "mps"))
    return next((limit for limit in (kmh / 3.6, mph * MPH, mps) if 0 < limit < source.no_speed_limit), 0.0)


def _painted_sides(features: list[tuple[str, MapKind, FloatArray]], outlines: dict[str, FloatArray]) -> set[str]:
    """Return the names of the solid white lines that bound the road, on a map that has no road edges."""
    if any(isinstance(kind, EdgeKind) for _, kind, _ in features):
        return set()
    lanes = Polylines.of(feature for feature in features if isinstance(feature[1], LaneKind))
    lines = Polylines.of(feature for feature in features if feature[1] is LineKind.SOLID_SINGLE_WHITE)
    return {name for name, is_outer in zip(lines.ids, outer_lines(lines, lanes, outlines), strict=True) if is_outer}
