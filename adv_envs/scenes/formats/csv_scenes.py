"""The reader of CSV files of tracks: INTERACTION's, and users' own logs."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from adv_envs.errors import SceneError
from adv_envs.scenes.formats import csv_table, lanelet
from adv_envs.scenes.formats.building import check_counts
from adv_envs.scenes.formats.csv_columns import NEEDED, Rows, header_score, interpret
from adv_envs.scenes.formats.csv_tracks import Track, check_heading_unit, gather_tracks
from adv_envs.scenes.formats.names import natural_key
from adv_envs.scenes.kinds import TrackKind
from adv_envs.scenes.scene import MAX_STEPS, Scene

_EGO_NAMES = ("ego", "av", "sdc")
# In a recording with no ego, each vehicle with this much of a track gets a scene.
_MIN_STEPS, _MIN_PATH = 20, 5.0
_STEPS_AFTER = 100  # that the scene runs on
_MAP_SEARCH_LEVELS = 4


def recognises(head: bytes) -> bool:
    """Return whether a file has a header of tracks near its start."""
    return csv_table.find_header(csv_table.decode(head), header_score) is not None


def _partner(path: Path, own: str, other: str) -> list[Path]:
    """Return INTERACTION's file of the other kind of road user for the same recording."""
    return [path.with_name(other + path.name.removeprefix(own))] if path.name.startswith(f"{own}_tracks_") else []


def is_companion(path: Path) -> bool:
    """Return whether a file of pedestrians is read along with a file of vehicles."""
    return any(file.is_file() for file in _partner(path, "pedestrian", "vehicle"))


def _map_places(path: Path) -> list[Path]:
    names = dict.fromkeys([path.stem, re.sub(r"_(train|val|test|obs)$", "", path.stem), path.parent.name])
    folders = [path.parent, *(folder / "maps" for folder in path.parents[:_MAP_SEARCH_LEVELS])]
    return [folder / f"{name}.osm" for folder in folders for name in names]


def companions(path: Path) -> list[Path]:
    """Return the places of the other files that a file's scenes depend on, whether or not they exist."""
    return _partner(path, "vehicle", "pedestrian") + _map_places(path)


def read(path: Path) -> Iterator[Scene]:
    """Yield a scene for each scene_id or case_id; with neither, the file is one recording."""
    rows = _read_rows(path)
    map_path = next((place for place in _map_places(path) if place.is_file()), None)
    common = {"dataset": "interaction" if rows.is_interaction else "csv"} | (
        lanelet.read_map(map_path) if map_path else {}
    )
    numbered = rows.is_interaction and path.stem.startswith("vehicle_tracks_")  # Such names repeat in each folder.
    recording = f"{path.parent.name.lstrip('.')}-{path.stem.rpartition('_')[2]}" if numbered else path.stem
    key = next((key for key in ("scene_id", "case_id") if key in rows.names), None)
    if key is None:
        yield from _cut_recording(_recording_tracks(path, rows), recording, common)
        return
    groups: dict[str, list[int]] = {}
    for row, name in enumerate(rows.names[key]):
        groups.setdefault(name, []).append(row)
    for name in sorted(groups, key=natural_key):
        try:
            tracks = gather_tracks(rows, groups[name], rows.numbers["time"][groups[name]].min())
            check_heading_unit(rows, tracks)
            ego = _marked_ego(tracks) or _likeliest_ego(tracks)
        except SceneError as error:
            raise SceneError(f"{key} {name!r}: {error}") from error
        scene_id = name if key == "scene_id" else f"{recording}-{name}"
        yield _scene(tracks, ego, ego.first, _scene_end(ego, max(track.end for track in tracks)), id=scene_id, **common)


def _read_rows(path: Path) -> Rows:
    table = csv_table.read_table(path, header_score)
    if table is None:
        raise SceneError(f"none of its first {csv_table.MAX_TITLE_LINES} lines is a header with {NEEDED}. Add one.")
    return interpret(table)


def _recording_tracks(path: Path, rows: Rows) -> list[Track]:
    start = rows.numbers["time"].min()
    tracks = gather_tracks(rows, range(len(rows.kinds)), start)
    check_heading_unit(rows, tracks)
    for file in filter(Path.is_file, _partner(path, "vehicle", "pedestrian")):
        try:
            more = _read_rows(file)
            tracks += gather_tracks(more, range(len(more.kinds)), start)
        except csv_table.NoRowsError:
            continue  # A recording with no pedestrians.
        except SceneError as error:
            raise SceneError(f"its pedestrians, {file.name}: {error}") from error
    return tracks


def _marked_ego(tracks: Sequence[Track]) -> Track | None:
    marked = [track for track in tracks if track.is_ego] or [t for t in tracks if t.name.lower() in _EGO_NAMES]
    if len(marked) > 1:
        raise SceneError(f"the tracks {marked[0].name!r} and {marked[1].name!r} are both marked as the ego. Mark one.")
    return marked[0] if marked else None


def _likeliest_ego(tracks: Sequence[Track]) -> Track:
    """Return the vehicle with the longest path among those present longest."""
    vehicles = [track for track in tracks if track.kind == TrackKind.VEHICLE]
    if not vehicles:
        raise SceneError("no track is a vehicle that could be the ego. Add one, or mark a track in a column is_ego.")
    return max(vehicles, key=lambda track: (track.valid.sum(), track.path_length()))


def _cut_recording(tracks: Sequence[Track], recording: str, common: dict[str, Any]) -> Iterator[Scene]:
    """Yield one scene if the recording has an ego, or else one for each vehicle that drives far enough."""
    end = max((track.end for track in tracks), default=0)
    egos = [
        t
        for t in tracks
        if t.kind == TrackKind.VEHICLE and t.valid.sum() >= _MIN_STEPS and t.path_length() >= _MIN_PATH
    ]
    marked = _marked_ego(tracks)
    if marked or not egos:
        ego = marked or _likeliest_ego(tracks)
        yield _scene(tracks, ego, ego.first, _scene_end(ego, end), id=recording, **common)
        return
    for ego in egos:
        stop = min(_scene_end(ego, end), ego.first + MAX_STEPS)
        yield _scene(tracks, ego, ego.first, stop, id=f"{recording}-{ego.name}", recording=recording, **common)


def _scene_end(ego: Track, recording_end: int) -> int:
    """Return the step after a scene's last. Only an ego that is itself too long takes it past the limit."""
    return min(ego.end + _STEPS_AFTER, recording_end, max(ego.first + MAX_STEPS, ego.end))


def _scene(tracks: Sequence[Track], ego: Track, first: int, end: int, **fields: Any) -> Scene:
    """Return the scene of the steps from `first` up to `end`."""
    present = [track for track in tracks if track.first < end and track.end > first]
    check_counts(len(present), end - first)
    states, valid = np.zeros((len(present), end - first, 6)), np.zeros((len(present), end - first), bool)
    for row, track in enumerate(present):
        a, b = max(track.first, first), min(track.end, end)
        there, here = slice(a - track.first, b - track.first), (row, slice(a - first, b - first))
        states[here], valid[here] = track.states[there], track.valid[there]
    return Scene(
        ego=next(row for row, track in enumerate(present) if track is ego),
        track_ids=tuple(track.name for track in present),
        kinds=np.array([track.kind for track in present]),
        sizes=np.array([track.size for track in present]),
        valid=valid,
        positions=states[..., :2],
        elevations=states[..., 2],
        velocities=states[..., 3:5],
        headings=states[..., 5],
        **fields,
    )
