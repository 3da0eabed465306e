"""The reader of Waymo Open Motion TFRecords, which hold `Scenario` protos or `tf.Example`s."""

import operator
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from adv_envs.errors import SceneError
from adv_envs.scenes.formats.building import (
    MPH,
    WAYMO_FEATURES,
    MapBuilder,
    check_counts,
    expecting,
    gather_lights,
    typical_sizes,
    waymo_track_kind,
)
from adv_envs.scenes.formats.completion import completed
from adv_envs.scenes.formats.expansion import check_states
from adv_envs.scenes.formats.resampling import time_step
from adv_envs.scenes.formats.waymo import tfrecord
from adv_envs.scenes.formats.waymo.protos import parse_message
from adv_envs.scenes.kinds import AreaKind, EdgeKind, LaneKind, LineKind
from adv_envs.scenes.scene import Scene

_STATE = operator.attrgetter("x", "y", "z", "length", "width", "height", "heading", "vx", "vy", "valid")
_EXAMPLE_STATE = ("x", "y", "z", "length", "width", "height", "bbox_yaw", "velocity_x", "velocity_y", "valid")
_POINT = operator.attrgetter("x", "y", "z")
_PERIODS = ("past", "current", "future")
_EGO_SIZE = (5.286, 2.332)  # m


def read_waymo(path: Path) -> Iterator[Scene]:
    """Yield the scene of each record."""
    for number, record in enumerate(tfrecord.records(path)):
        try:
            with expecting("Waymo Open Motion record"):
                scenario = parse_message("Scenario", record)
                if scenario.HasField("scenario_id"):
                    dt = time_step(parse_message("Timestamps", record).seconds)
                    scene = _from_scenario(scenario, dt, len(record))
                else:
                    scene = _from_example(parse_message("Example", record), len(record))
        except SceneError as error:
            raise SceneError(f"record {number}: {error}") from error
        yield scene


def is_waymo_ego_size(length: float, width: float) -> bool:
    """Return whether a box has the size that Waymo gives its own car in every scene."""
    return bool(np.allclose((length, width), _EGO_SIZE, rtol=0, atol=0.002))


def _scene(states: Any, ids: list[int], types: Iterable[float], n_bytes: int, **fields: Any) -> Scene:
    """Return the scene with states of shape (n_tracks, n_steps, 10), in the order of `_STATE`."""
    valid = states[..., 9] > 0
    scene = Scene(
        dataset="waymo",
        track_ids=tuple(map(str, ids)),
        kinds=np.array([waymo_track_kind(code) for code in types]),
        valid=valid,
        positions=states[..., :2],
        elevations=states[..., 2],
        sizes=typical_sizes(states[..., 3:6], valid),
        headings=states[..., 6],
        velocities=states[..., 7:9],
        **fields,
    )
    return completed(scene, n_bytes, source_headings=states[..., 6])


def _from_scenario(scenario: Any, dt: float, n_bytes: int) -> Scene:
    n_steps = max((len(track.states) for track in scenario.tracks), default=0)
    check_counts(len(scenario.tracks), n_steps)
    check_states(len(scenario.tracks), n_steps, n_bytes)
    states = np.zeros((len(scenario.tracks), n_steps, 10))
    for row, track in zip(states, scenario.tracks, strict=True):
        row[: len(track.states)] = np.reshape(list(map(_STATE, track.states)), (-1, 10))
    ids = [track.id for track in scenario.tracks]
    sightings = (
        (light.lane, step, light.state, _POINT(light.stop_point))
        for step, lights in enumerate(scenario.dynamic_map_states)
        for light in lights.lane_states
    )
    return _scene(
        states,
        ids,
        (track.object_type for track in scenario.tracks),
        n_bytes,
        id=scenario.scenario_id.decode(errors="replace"),
        dt=dt,
        ego=scenario.sdc_track_index,
        objects_of_interest=tuple(ids.index(label) for label in scenario.objects_of_interest if label in ids),
        lights=gather_lights(sightings, n_steps),
        **_scenario_map(scenario.map_features).fields(),
    )


def _scenario_map(features: Iterable[Any]) -> MapBuilder:
    builder = MapBuilder()
    for feature in features:
        for field, part in feature.ListFields():
            if field.name == "id":
                continue
            points = list(map(_POINT, [part.position] if field.name == "stop_sign" else part.points))
            kinds: Any = {"lane": LaneKind, "road_line": LineKind, "road_edge": EdgeKind}.get(field.name)
            if kinds is None:
                builder.add(feature.id, AreaKind[field.name.upper()], points)
            else:
                builder.add(feature.id, kinds(part.type if 0 <= part.type < len(kinds) else 0), points)
            if field.name == "stop_sign":
                builder.describe_stop_sign(feature.id, part.lanes)
            if kinds is LaneKind:
                left, right = ([neighbor.feature_id for neighbor in side] for side in (part.left, part.right))
                builder.describe_lane(
                    feature.id, part.speed_limit_mph * MPH, part.entry_lanes, part.exit_lanes, left, right
                )
    return builder


def _from_example(example: Any, n_bytes: int) -> Scene:
    features = {entry.name.decode(errors="replace"): entry.feature for entry in example.features.entries}

    def numbers(name: str) -> Any:
        return np.array(features[name].floats.values or features[name].integers.values, np.float64)

    ids = numbers("state/id").astype(np.int64)
    n_steps = sum(len(numbers(f"state/{period}/valid")) for period in _PERIODS) // max(len(ids), 1)
    check_counts(len(ids), n_steps)
    states = np.stack(
        [
            np.hstack([numbers(f"state/{period}/{name}").reshape(len(ids), -1) for period in _PERIODS])
            for name in _EXAMPLE_STATE
        ],
        axis=2,
    )
    used = (states[..., 9] > 0).any(axis=1)  # The other slots are padding.
    is_ego = numbers("state/is_sdc")[used] == 1
    if not is_ego.any():
        raise SceneError("no valid track is marked as the ego in state/is_sdc. Mark one.")

    lane, state, valid, x, y, z = (
        np.concatenate([numbers(f"traffic_light_state/{period}/{name}") for period in _PERIODS]).reshape(n_steps, -1)
        for name in ("id", "state", "valid", "x", "y", "z")
    )
    seen = zip(*np.nonzero(valid > 0), strict=True)
    sightings = ((int(lane[at]), at[0], int(state[at]), (x[at], y[at], z[at])) for at in seen)

    builder, kept = MapBuilder(), numbers("roadgraph_samples/valid") > 0
    names, codes = (numbers(f"roadgraph_samples/{name}")[kept].astype(np.int64) for name in ("id", "type"))
    points = numbers("roadgraph_samples/xyz").reshape(-1, 3)[kept]
    for run in np.split(np.arange(len(names)), np.flatnonzero(np.diff(names)) + 1):
        if len(run) and codes[run[0]] in WAYMO_FEATURES:
            builder.add(names[run[0]], WAYMO_FEATURES[codes[run[0]]], points[run])
    return _scene(
        states[used],
        ids[used].tolist(),
        numbers("state/type")[used],
        n_bytes,
        id=features["scenario/id"].texts.values[0].decode(errors="replace"),
        ego=int(is_ego.argmax()),
        objects_of_interest=tuple(np.flatnonzero(numbers("state/objects_of_interest")[used] == 1)),
        lights=gather_lights(sightings, n_steps),
        **builder.fields(),
    )
