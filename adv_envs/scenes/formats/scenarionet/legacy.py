"""The layouts that MetaDrive used before ScenarioNet's current one. All of them hold Waymo scenes."""

from typing import Any

import numpy as np

from adv_envs.errors import SceneError
from adv_envs.scenes.formats.building import as_name, check_counts, waymo_track_kind
from adv_envs.scenes.formats.expansion import check_states
from adv_envs.scenes.formats.pickles.safe_loading import Tagged
from adv_envs.scenes.formats.waymo.reader import is_waymo_ego_size
from adv_envs.scenes.kinds import EdgeKind, LineKind

_SIZES = ("length", "width", "height")


def upgraded(raw: dict[str, Any], n_bytes: int) -> dict[str, Any]:
    """Return a scene's dict in the current layout, given the size of its file. It is changed in place."""
    is_oldest = "sdc_index" in raw
    if is_oldest:
        raw = _from_oldest(raw, n_bytes)
    for track in raw["tracks"].values():
        if "size" in track["state"]:
            track["state"].update(zip(_SIZES, np.asarray(track["state"]["size"]).T, strict=True))
    if "metadata" not in raw and "sdc_track_index" in raw:
        ego = _ego_key(raw["tracks"], raw["sdc_track_index"], is_oldest)
        raw["metadata"] = {"sdc_id": ego, "ts": raw["ts"], "dataset": "waymo"}
    for light in (raw.get("dynamic_map_states") or {}).values():
        if "stop_point" not in light:  # It is given by step, and is 0 while the light is unseen.
            light["stop_point"] = light["state"]["stop_point"][np.argmax(np.asarray(light["state"]["lane"]) != 0)]
    return raw


def _ego_key(tracks: dict[Any, Any], index: Any, is_oldest: bool) -> Any:
    """Return the key of the ego. Some versions of the converter wrote its place among the tracks, and some its id."""
    by_place = list(tracks)[index : index + 1] if isinstance(index, int) and index >= 0 else []
    by_id = [key for key in tracks if as_name(key) == as_name(index)]
    candidates = by_place + by_id if is_oldest else by_id + by_place
    if not candidates:
        raise SceneError(f"the index of its ego, {index!r}, is neither a track's place nor its id. Correct the index.")

    def likeness(key: Any) -> tuple[bool, bool]:
        state = tracks[key]["state"]
        return is_waymo_ego_size(np.max(state["length"]), np.max(state["width"])), bool(np.all(state["valid"]))

    return max(candidates, key=likeness)


def _from_oldest(raw: dict[str, Any], n_bytes: int) -> dict[str, Any]:
    lights: dict[Any, Any] = {}
    check_counts(len(raw["tracks"]), len(raw["ts"]))
    for step, seen in enumerate(raw["dynamic_map_states"][: len(raw["ts"])]):
        for lane, light in seen.items():
            lights.setdefault(lane, {"stop_point": light["stop_point"], "state": {"object_state": []}})
            states = lights[lane]["state"]
            check_states(len(lights), step + 1, n_bytes)
            states["object_state"] += [None] * (step - len(states["object_state"])) + [light["state"]]
    return {
        "id": raw["id"],
        "length": len(raw["ts"]),
        "ts": raw["ts"],
        "sdc_track_index": raw["sdc_index"],
        "tracks": {key: _oldest_track(track) for key, track in raw["tracks"].items()},
        "dynamic_map_states": lights,
        "map_features": {key: _oldest_feature(feature) for key, feature in raw["map"].items()},
    }


def _oldest_track(track: dict[str, Any]) -> dict[str, Any]:
    state = np.asarray(track["state"])
    columns: dict[str, Any] = {
        "position": slice(0, 3),
        "size": slice(3, 6),
        "heading": 6,
        "velocity": slice(7, 9),
        "valid": 9,
    }
    return {"type": waymo_track_kind(track["type"].value).name, "state": {k: state[:, c] for k, c in columns.items()}}


def _oldest_feature(feature: dict[str, Any]) -> dict[str, Any]:
    kind = feature.get("type")
    if isinstance(kind, Tagged):
        line = kind.tag == "RoadLineType"
        return feature | {
            "type": f"ROAD_LINE_{LineKind(kind.value).name}" if line else f"ROAD_EDGE_{EdgeKind(kind.value).name}"
        }
    if isinstance(kind, dict):  # This is a bug of that converter: a speed bump's type is the feature itself.
        return {"type": "SPEED_BUMP", "polygon": feature["polygon"]}
    if kind == "stop_sign":
        return {"type": "STOP_SIGN", "position": feature["pos"], "lane": feature.get("lanes")}
    if kind == "center_lane":
        sides = {key: [link["id"] for link in feature[key]] for key in ("left_neighbor", "right_neighbor")}
        return (
            feature | sides | {"type": "LANE_UNKNOWN", "entry_lanes": feature["entry"], "exit_lanes": feature["exit"]}
        )
    return feature | {"type": "CROSSWALK" if feature.get("sign") == "cross_walk" else kind}
