"""The layouts that MetaDrive used before ScenarioNet's current one. All of them hold Waymo scenes."""

from typing import Any

import numpy as np

from adv_envs.scenes.formats.building import waymo_track_kind
from adv_envs.scenes.formats.safe_pickle import Tagged
from adv_envs.scenes.kinds import EdgeKind, LineKind

_SIZES = ("length", "width", "height")


def upgraded(raw: dict[str, Any]) -> dict[str, Any]:
    """Return a scene's dict in the current layout. It is changed in place."""
    if "sdc_index" in raw:
        raw = _from_oldest(raw)
    if "metadata" not in raw and "sdc_track_index" in raw:  # Despite its name, that is a track's id.
        raw["metadata"] = {"sdc_id": raw["sdc_track_index"], "ts": raw["ts"], "dataset": "waymo"}
    for track in raw["tracks"].values():
        if "size" in track["state"]:
            track["state"].update(zip(_SIZES, np.asarray(track["state"]["size"]).T, strict=True))
    for light in (raw.get("dynamic_map_states") or {}).values():
        if "stop_point" not in light:  # It is given by step, and is 0 while the light is unseen.
            light["stop_point"] = light["state"]["stop_point"][np.argmax(np.asarray(light["state"]["lane"]) != 0)]
    return raw


def _from_oldest(raw: dict[str, Any]) -> dict[str, Any]:
    lights: dict[Any, Any] = {}
    for step, seen in enumerate(raw["dynamic_map_states"]):
        for lane, light in seen.items():
            states = lights.setdefault(lane, {"stop_point": light["stop_point"], "state": {"object_state": []}})[
                "state"
            ]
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
    if isinstance(kind, dict):  # A slip of that converter: a speed bump's type is the feature itself.
        return {"type": "SPEED_BUMP", "polygon": feature["polygon"]}
    if kind == "stop_sign":
        return {"type": "STOP_SIGN", "position": feature["pos"]}
    if kind == "center_lane":
        sides = {key: [link["id"] for link in feature[key]] for key in ("left_neighbor", "right_neighbor")}
        return (
            feature | sides | {"type": "LANE_UNKNOWN", "entry_lanes": feature["entry"], "exit_lanes": feature["exit"]}
        )
    return feature | {"type": "CROSSWALK" if feature.get("sign") == "cross_walk" else kind}
