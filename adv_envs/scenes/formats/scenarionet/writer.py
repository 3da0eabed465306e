"""Writes scenes as a ScenarioNet dataset that stock MetaDrive runs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from adv_envs.scenes.crash_playback import as_simulated, attacker_of
from adv_envs.scenes.formats.building import FIELD_OF_KIND
from adv_envs.scenes.formats.names import file_stem, unique_names
from adv_envs.scenes.formats.pickles.portable import portable_pickle
from adv_envs.scenes.formats.scenarionet.index import MAPPING, SUMMARY
from adv_envs.scenes.formats.scenarionet.map_features import FEATURE_TYPES
from adv_envs.scenes.formats.scenarionet.metadata import EXPORT_KEY, export_record
from adv_envs.scenes.formats.scenarionet.summaries import summaries
from adv_envs.scenes.kinds import AreaKind, LightState, TrackKind
from adv_envs.scenes.scene import MAP_FIELDS, Scene

# The first name of each kind wins.
_TYPE_NAMES = {(FIELD_OF_KIND[type(kind)], int(kind)): name for name, kind in reversed(FEATURE_TYPES.items())}


def write_scenarionet(scenes: Iterable[tuple[Scene, str]], folder: Path, free_ego: bool = False) -> None:
    """Write each scene, with the split it belongs to or "", and the two index files into an existing folder."""
    summary, mapping = {}, {}
    for number, (scene, split) in enumerate(scenes):
        name, description = f"sd_{file_stem(number, scene.id)}.pkl", to_description(scene, free_ego)
        description["metadata"] |= summaries(description)
        if scene.crash:  # A campaign stores several failures for each scene.
            _shrink_positions(description)
        (folder / split).mkdir(exist_ok=True)
        (folder / split / name).write_bytes(portable_pickle(description))
        # Other programs load the summary whole, so it does not repeat the paths and the log of each failure.
        summary[name] = {key: value for key, value in description["metadata"].items() if key != EXPORT_KEY}
        mapping[name] = split
    (folder / SUMMARY).write_bytes(portable_pickle(summary))
    (folder / MAPPING).write_bytes(portable_pickle(mapping))


def _shrink_positions(description: dict[str, Any]) -> None:
    """Turn the arrays of positions into float32 where that loses nothing, as when the source had no more."""
    holders = [*description["map_features"].values(), *(track["state"] for track in description["tracks"].values())]
    for holder in holders:
        for key in holder.keys() & {"polyline", "position"}:
            if np.array_equal(single := holder[key].astype(np.float32), holder[key]):
                holder[key] = single


def to_description(scene: Scene, free_ego: bool = True) -> dict[str, Any]:
    """Return the scene as ScenarioNet's dict: plain values and fresh arrays, which MetaDrive shifts in place.

    Args:
        scene: The scene.
        free_ego: Whether the tracks of a failure hold its log, from which MetaDrive takes the ego's start and route.
            Otherwise they hold the crash, and the log is stored in the metadata.
    """
    original, scene = scene, scene if free_ego else as_simulated(scene)
    keys = unique_names(scene.track_ids)
    # MetaDrive's strict check refuses a track that is never valid, so those are stored in the metadata.
    seen = scene.valid.any(axis=1) | (np.arange(scene.n_tracks) == scene.ego)
    start_time = original.crash.start_time if original.crash else 0.0
    return {
        "id": scene.id,
        "version": "adv-drive",
        "length": scene.n_steps,
        "metadata": {
            "scenario_id": scene.id,
            "dataset": scene.dataset,
            "coordinate": "metadrive",
            "metadrive_processed": False,
            "ts": start_time + np.arange(scene.n_steps) * scene.dt,
            "track_length": scene.n_steps,
            "sdc_id": keys[scene.ego],
            "objects_of_interest": [keys[track] for track in scene.objects_of_interest],
            **_crash_labels(original, keys, free_ego),
            EXPORT_KEY: export_record(original, keys, seen, with_log=scene is not original),
        },
        "tracks": {keys[track]: _track(scene, track, keys[track]) for track in np.flatnonzero(seen).tolist()},
        "dynamic_map_states": _lights(scene),
        "map_features": _features(scene),
    }


def _crash_labels(scene: Scene, keys: list[str], free_ego: bool) -> dict[str, Any]:
    """Return who attacked and whom the ego touched, and the step of the contact if the file's tracks hold it."""
    crash = scene.crash
    labels: dict[str, Any] = {}
    if (attacker := attacker_of(scene)) >= 0:
        labels["attacker_id"] = keys[attacker]
    if crash and crash.other >= 0:
        labels["crash_with_id"] = keys[crash.other]
    if crash and crash.paths and not free_ego:
        labels["crash_step"] = crash.paths.n_steps - 1
    return labels


def _metadata(scene: Scene, kind: str, key: str) -> dict[str, Any]:
    return {"type": kind, "object_id": key, "track_length": scene.n_steps, "dataset": scene.dataset}


def _track(scene: Scene, track: int, key: str) -> dict[str, Any]:
    kind, valid = TrackKind(scene.kinds[track]).name, np.array(scene.valid[track])
    state = {
        "position": np.column_stack([scene.positions[track], scene.elevations[track]]),
        "heading": np.array(scene.headings[track]),
        "velocity": np.array(scene.velocities[track]),
        "valid": valid,
        **{name: size * valid for name, size in zip(("length", "width", "height"), scene.sizes[track], strict=True)},
    }
    return {"type": kind, "state": state, "metadata": _metadata(scene, kind, key)}


def _lights(scene: Scene) -> dict[str, Any]:
    lights = scene.lights
    return {
        key: {
            "type": "TRAFFIC_LIGHT",
            "lane": lane,
            "stop_point": np.array(point),
            "state": {"object_state": [f"LANE_STATE_{LightState(state).name}" for state in states]},
            "metadata": _metadata(scene, "TRAFFIC_LIGHT", key),
        }
        for key, lane, point, states in zip(
            unique_names(lights.lane_ids), lights.lane_ids, lights.stop_points, lights.states, strict=True
        )
    }


def _features(scene: Scene) -> dict[str, Any]:
    keys = unique_names([name for group in MAP_FIELDS for name in getattr(scene, group).ids])  # Lanes keep their ids.
    features: list[dict[str, Any]] = []
    for group in MAP_FIELDS:
        lines = getattr(scene, group)
        for kind, points in zip(lines.kinds.tolist(), lines, strict=True):
            shape = {"polyline": np.array(points)}
            if group == "areas":
                shape = (
                    {"position": np.array(points[0])} if kind == AreaKind.STOP_SIGN else {"polygon": np.array(points)}
                )
            features.append({"type": _TYPE_NAMES[group, kind], **shape})
    for lane, limit in zip(features, scene.speed_limits.tolist(), strict=False):
        lane.update(entry_lanes=[], exit_lanes=[], left_neighbor=[], right_neighbor=[])
        if limit:
            lane["speed_limit_kmh"] = 3.6 * limit
    for source, target in scene.lane_successors.tolist():
        features[source]["exit_lanes"].append(keys[target])
        features[target]["entry_lanes"].append(keys[source])
    for source, target, side in scene.lane_neighbors.tolist():
        features[source]["left_neighbor" if side > 0 else "right_neighbor"].append({"feature_id": keys[target]})
    _link_stop_signs(scene, [feature for feature in features if feature["type"] == "STOP_SIGN"], keys)
    return dict(zip(keys, features, strict=True))


def _link_stop_signs(scene: Scene, signs: list[dict[str, Any]], keys: list[str]) -> None:
    """List each lane that begins at a stop line under the nearest sign, as Waymo's scenes do."""
    for sign in signs:
        sign["lane"] = []
    lanes = scene.lanes.indices_of(scene.stop_lanes)
    tree = shapely.STRtree([shapely.Point(sign["position"][:2]) for sign in signs])
    starts = shapely.points(scene.lanes.points[scene.lanes.starts[lanes], :2])
    for lane, sign in tree.query_nearest(starts, all_matches=False).T.tolist():
        signs[sign]["lane"].append(keys[lanes[lane]])
