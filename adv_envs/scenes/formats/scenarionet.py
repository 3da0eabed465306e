"""The reader of ScenarioNet pickles, in the layout of MetaDrive 0.3 and later."""

from pathlib import Path
from typing import Any

import numpy as np

from adv_envs.arrays import FloatArray
from adv_envs.errors import SceneError
from adv_envs.scenes.formats import safe_pickle
from adv_envs.scenes.kinds import AreaKind, EdgeKind, LaneKind, LightState, LineKind, TrackKind
from adv_envs.scenes.polylines import Polylines
from adv_envs.scenes.scene import DT, MAX_STEPS, MAX_TRACKS, Lights, Scene

# ScenarioNet's type name -> the field of `Scene` and the kind.
FEATURE_TYPES: dict[str, tuple[str, int]] = {
    **{f"LANE_{kind.name}": ("lanes", kind) for kind in LaneKind},
    **{f"ROAD_EDGE_{kind.name}": ("road_edges", kind) for kind in EdgeKind},
    **{f"ROAD_LINE_{kind.name}": ("road_lines", kind) for kind in LineKind},
    **{kind.name: ("areas", kind) for kind in AreaKind},
    "ROAD_EDGE_SIDEWALK": ("areas", AreaKind.SIDEWALK),
    "UNKNOWN_LINE": ("road_lines", LineKind.UNKNOWN),
}
_LIGHT_STATES = {
    **{f"LANE_STATE_{state.name}": state for state in LightState},
    "TRAFFIC_LIGHT_RED": LightState.STOP,
    "TRAFFIC_LIGHT_YELLOW": LightState.CAUTION,
    "TRAFFIC_LIGHT_GREEN": LightState.GO,
}
OWN_METADATA = "adv_drive"  # The key in `metadata` for what our exports hold beyond the layout.
_MPH = 0.44704  # m/s


def recognises(head: bytes) -> bool:
    """Return whether a file that starts with these bytes is a pickle."""
    return head[:1] == b"\x80"


def read(path: Path) -> Scene:
    """Return the scene in a file, or raise `SceneError`."""
    raw = safe_pickle.load(path)
    if not isinstance(raw, dict) or "tracks" not in raw:
        raise SceneError("this pickle is not a ScenarioNet scene, which is a dict with 'tracks'. Move it elsewhere.")
    try:
        return _scene(raw, path.stem)
    except SceneError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else str(error)
        raise SceneError(
            f"the scene is not in the current ScenarioNet layout ({cause}). Convert it with a recent ScenarioNet."
        ) from error


def _scene(raw: dict[str, Any], file_stem: str) -> Scene:
    metadata = raw["metadata"]
    dataset = _name(metadata.get("dataset", "unknown"))
    # nuScenes stores headings in the lanes' third column, and its tracks' z is unreliable.
    is_nuscenes = dataset == "nuscenes"
    track_ids = tuple(map(_name, raw["tracks"]))
    ego_id = _name(metadata["sdc_id"])
    if ego_id not in track_ids:
        raise SceneError(f"its sdc_id {ego_id!r} is not among its tracks. Set it to the ego's key in 'tracks'.")
    ego = track_ids.index(ego_id)
    tracks = _tracks(raw["tracks"], int(raw["length"]), flat=is_nuscenes)
    if is_nuscenes:  # Its converter swaps the ego's length and width.
        tracks["sizes"][ego, :2] = sorted(tracks["sizes"][ego, :2], reverse=True)
    labels = map(_name, metadata.get("objects_of_interest", ()))
    return Scene(
        id=_name(metadata.get("scenario_id") or raw.get("id") or file_stem),
        dataset=dataset,
        dt=_time_step(metadata.get("ts", ())),
        ego=ego,
        track_ids=track_ids,
        objects_of_interest=tuple(track_ids.index(label) for label in labels if label in track_ids),
        lights=_lights(raw.get("dynamic_map_states") or {}, int(raw["length"])),
        **tracks,
        **_map(raw.get("map_features") or {}, flat=is_nuscenes),
    )


def _name(value: Any) -> str:
    if not isinstance(value, str | int):
        raise TypeError(f"an id is a {type(value).__name__}, not a string or an integer")
    return str(value)


def _time_step(timestamps: Any) -> float:
    """Return 0.1 s unless the timestamps clearly say otherwise: real ones jitter and skip."""
    gaps = np.diff(np.asarray(timestamps, np.float64).ravel())
    typical = float(np.median(gaps)) if gaps.size else DT
    return round(typical, 3) if 0.01 <= typical <= 1.0 and abs(typical - DT) > 0.01 else DT


def _tracks(tracks: dict[Any, Any], n_steps: int, flat: bool) -> dict[str, Any]:
    if len(tracks) > MAX_TRACKS or not 0 < n_steps <= MAX_STEPS:
        raise SceneError(
            f"it has {len(tracks)} tracks and {n_steps} steps; the limits are {MAX_TRACKS} and 1 to {MAX_STEPS}. "
            "Cut it into smaller scenes."
        )

    def column(key: str, width: int = 1) -> FloatArray:
        """Return one state of all tracks, shape (n_tracks, n_steps, width). A missing z is 0."""
        out = np.zeros((len(tracks), n_steps, width))
        for row, (name, track) in zip(out, tracks.items(), strict=True):
            values = np.asarray(track["state"][key], np.float64)
            if values.shape[:1] != (n_steps,) or values.size < n_steps * min(width, 2):
                raise ValueError(f"{key} of track {name!r} has shape {values.shape}, for {n_steps} steps")
            values = values.reshape(n_steps, -1)[:, :width]
            row[:, : values.shape[1]] = values
        return out

    valid = column("valid")[..., 0] > 0
    positions = column("position", 3)
    sizes = np.concatenate([column(key) for key in ("length", "width", "height")], axis=2)
    kinds = [TrackKind.__members__.get(track["type"], TrackKind.OTHER) for track in tracks.values()]
    return {
        "valid": valid,
        "positions": positions[..., :2],
        "elevations": np.zeros(valid.shape) if flat else positions[..., 2],
        "headings": column("heading")[..., 0],
        "velocities": column("velocity", 2),
        # Sizes vary by step; the median ignores the odd bad box.
        "sizes": np.ma.median(np.ma.array(sizes, mask=np.repeat(~valid[..., None], 3, 2)), axis=1).filled(0.0),
        "kinds": np.array(kinds),
    }


def _map(features: dict[Any, Any], flat: bool) -> dict[str, Any]:
    groups: dict[str, list[Any]] = {"lanes": [], "road_edges": [], "road_lines": [], "areas": []}
    by_name = {_name(key): feature for key, feature in features.items()}
    for name, feature in by_name.items():
        if feature.get("type") not in FEATURE_TYPES:
            continue
        group, kind = FEATURE_TYPES[feature["type"]]
        if flat and name.startswith("boundary_"):  # nuScenes draws the road's outline as white lines.
            group, kind = "road_edges", EdgeKind.BOUNDARY
        key = next((key for key in ("polyline", "polygon", "position") if key in feature), "polyline")
        points = np.atleast_2d(np.asarray(feature[key], np.float64))
        groups[group].append((name, kind, points[:, :2] if flat else points))

    fields: dict[str, Any] = {group: Polylines.of(lines) for group, lines in groups.items()}
    index = {name: number for number, name in enumerate(fields["lanes"].ids)}

    def linked(lane: dict[str, Any], key: str) -> list[int]:
        names = (_name(link["feature_id"] if isinstance(link, dict) else link) for link in lane.get(key, ()))
        return [index[name] for name in names if name in index]  # Links may name lanes outside the map.

    successors, neighbors, limits = set(), set(), []
    for name, number in index.items():
        lane = by_name[name]
        successors |= {(number, other) for other in linked(lane, "exit_lanes")}
        successors |= {(other, number) for other in linked(lane, "entry_lanes")}
        neighbors |= {(number, other, 1) for other in linked(lane, "left_neighbor")}
        neighbors |= {(number, other, -1) for other in linked(lane, "right_neighbor")}
        limits.append((lane.get("speed_limit_kmh") or 0.0) / 3.6 or (lane.get("speed_limit_mph") or 0.0) * _MPH)
    return fields | {"lane_successors": sorted(successors), "lane_neighbors": sorted(neighbors), "speed_limits": limits}


def _lights(lights: dict[Any, Any], n_steps: int) -> Lights:
    if len(lights) > MAX_TRACKS:
        raise SceneError(f"it has {len(lights)} traffic lights; the limit is {MAX_TRACKS}. Cut it into smaller scenes.")
    stop_points = np.zeros((len(lights), 3))
    states = np.zeros((len(lights), n_steps), np.int8)
    for row, light in enumerate(lights.values()):
        point = np.asarray(light["stop_point"], np.float64)
        stop_points[row, : len(point)] = point
        shown = [_LIGHT_STATES.get(state, LightState.UNKNOWN) for state in light["state"]["object_state"][:n_steps]]
        states[row, : len(shown)] = shown
    return Lights(tuple(_name(light.get("lane", key)) for key, light in lights.items()), stop_points, states)
