"""What our ScenarioNet exports hold beyond the layout, and how it is read back."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from adv_envs._support.arrays import BoolArray
from adv_envs.errors import SceneError
from adv_envs.scenes.formats.building import as_name, check_counts
from adv_envs.scenes.formats.scenarionet import old_failures
from adv_envs.scenes.formats.scenarionet.crash_records import (
    checked_array,
    checked_states,
    crash_from_record,
    crash_to_record,
)
from adv_envs.scenes.kinds import LightState
from adv_envs.scenes.scene import STATE_FIELDS, Lights, Scene

EXPORT_KEY = "adv_drive"  # The key in `metadata` for what our exports hold beyond the layout.
EXPORT_VERSION = 3  # Version 2 added "opponents", and version 3 "crash", "log", "held_steps" and "signs".
_SIGN_FIELDS = ("stop_lanes", "yield_lanes")


def export_record(scene: Scene, keys: list[str], written: BoolArray, with_log: bool) -> dict[str, Any]:
    """Return what `restore_exported_scene` needs to restore a scene.

    Args:
        scene: The scene.
        keys: The key of each track in the file.
        written: Whether each track is among the file's tracks, shape (n_tracks,).
        with_log: Whether to include the log, because the file's tracks hold the crash in its place.
    """
    record: dict[str, Any] = {
        "version": EXPORT_VERSION,
        "dt": float(scene.dt),
        "recording": scene.recording,
        "held_steps": scene.held_steps,
        # The layout has no yield signs, nor stop signs without a position.
        "signs": {name: scene.lanes.indices_of(getattr(scene, name)).tolist() for name in _SIGN_FIELDS},
        "opponents": [keys[track] for track in scene.opponents],
        "unseen_tracks": [
            [track, keys[track], int(scene.kinds[track]), scene.sizes[track].tolist()]
            for track in np.flatnonzero(~written).tolist()
        ],
    }
    if scene.crash:
        record["crash"] = crash_to_record(scene)
    if with_log:
        record["log"] = {name: np.array(getattr(scene, name)) for name in (*STATE_FIELDS, "sizes")}
        record["log"]["lights"] = np.array(scene.lights.states)
    return record


def restore_exported_scene(scene: Scene, record: dict[str, Any], labels: list[str], path: Path) -> Scene:
    """Return the scene that was exported, given what the layout alone holds of it.

    Args:
        scene: What the layout holds.
        record: The value of `EXPORT_KEY`.
        labels: The keys of the objects of interest.
        path: The file.
    """
    if record["version"] > EXPORT_VERSION:
        raise SceneError("a newer adv-drive exported this scene. Upgrade adv-drive.")
    scene = _with_all_tracks(scene, record, labels)
    if "log" in record:
        scene = _with_log(scene, record["log"])
    if "held_steps" in record:
        scene = dataclasses.replace(scene, held_steps=record["held_steps"])
    if "signs" in record:
        stops, yields = (tuple(scene.lanes.ids[lane] for lane in record["signs"][name]) for name in _SIGN_FIELDS)
        scene = dataclasses.replace(scene, stop_lanes=stops, yield_lanes=yields)
    if "crash" in record:
        return dataclasses.replace(scene, crash=crash_from_record(record["crash"], scene))
    if old_failures.is_failure(scene, record["version"], path):
        return old_failures.with_crash(scene, path)
    return scene


def _with_log(scene: Scene, log: dict[str, Any]) -> Scene:
    """Return the scene with its log in place of the crash that the file's tracks hold."""
    states: dict[str, Any] = checked_states(log, scene.n_tracks)
    shape = (len(scene.lights.lane_ids), states["valid"].shape[1])
    lights = checked_array(log, "lights", np.int8, shape)
    if not np.isin(lights, list(LightState)).all():
        raise ValueError("the log's lights hold an unknown state")
    return dataclasses.replace(
        scene,
        sizes=checked_array(log, "sizes", np.float32, (scene.n_tracks, 3)),
        lights=Lights(scene.lights.lane_ids, scene.lights.stop_points, lights),
        **states,
    )


def _with_all_tracks(scene: Scene, record: dict[str, Any], labels: list[str]) -> Scene:
    """Return the scene with its recording, its exact step, and its never-valid tracks back in their places."""
    unseen = record["unseen_tracks"]
    check_counts(scene.n_tracks + len(unseen), scene.n_steps)
    places = np.array([index - before for before, (index, *_) in enumerate(unseen)], int)
    ids = np.insert(np.array(scene.track_ids, object), places, [as_name(track[1]) for track in unseen]).tolist()
    arrays: dict[str, Any] = {name: np.insert(getattr(scene, name), places, 0, axis=0) for name in STATE_FIELDS}
    return dataclasses.replace(
        scene,
        dt=float(record["dt"]),
        recording=as_name(record["recording"]),
        track_ids=tuple(ids),
        ego=ids.index(scene.track_ids[scene.ego]),
        objects_of_interest=tuple(ids.index(label) for label in labels),
        opponents=tuple(ids.index(as_name(key)) for key in record.get("opponents", ())),
        kinds=np.insert(scene.kinds, places, [track[2] for track in unseen]),
        sizes=np.insert(scene.sizes, places, np.reshape([track[3] for track in unseen], (-1, 3)), axis=0),
        **arrays,
    )
