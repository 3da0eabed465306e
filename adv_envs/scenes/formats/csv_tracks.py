"""From the rows of a CSV to tracks at 10 Hz, with whatever the file leaves out derived from the positions."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from adv_envs.arrays import BoolArray, FloatArray, IntArray
from adv_envs.errors import SceneError
from adv_envs.scenes.formats.building import default_size, headings_look_like_degrees
from adv_envs.scenes.formats.csv_columns import Rows
from adv_envs.scenes.formats.names import natural_key
from adv_envs.scenes.kinds import TrackKind
from adv_envs.scenes.scene import DT

_STATE = ("x", "y", "z", "vx", "vy", "heading")
_SAME_TIME = 1e-4  # s
_MAX_INTERVAL = 2.0  # s between rows; more suggests milliseconds
_ROWS_FOR_OWN_RATE = 4
_MAX_DURATION = 6 * 3600.0  # s
_STANDING = 0.1  # m/s; below it a derived heading is held


@dataclasses.dataclass(frozen=True)
class Track:
    """One road user.

    Attributes:
        first: The step of its first state, counted from the start of the recording.
        states: x, y, z, vx, vy, heading, shape (n, 6).
        valid: False in its gaps, shape (n,).
    """

    name: str
    kind: TrackKind
    size: FloatArray
    is_ego: bool
    first: int
    states: FloatArray
    valid: BoolArray

    @property
    def end(self) -> int:
        """The step after its last."""
        return self.first + len(self.valid)

    def path_length(self) -> float:
        """Return how far it goes [m]."""
        return float(np.hypot(*np.diff(self.states[self.valid, :2], axis=0).T).sum())


def gather_tracks(rows: Rows, chosen: Sequence[int], start: float) -> list[Track]:
    """Return the tracks in some rows, in natural order of their names. Step 0 is at the time `start` [s]."""
    by_name: dict[str, list[int]] = {}
    for row in chosen:
        if not np.isnan(rows.numbers["x"][row]):  # A row with no position is a gap.
            by_name.setdefault(rows.names["track_id"][row], []).append(row)
    ordered = {name: _in_time_order(rows, by_name[name]) for name in sorted(by_name, key=natural_key)}
    times = rows.numbers["time"]
    gaps = np.concatenate([np.zeros(0), *(np.diff(times[own]) for own in ordered.values())])
    interval = float(np.median(gaps)) if len(gaps) else DT
    if interval > _MAX_INTERVAL or times[list(chosen)].max() - start > _MAX_DURATION:
        raise SceneError(
            f"rows are {interval:g} s apart and span {times[list(chosen)].max() - start:g} s; the limits are "
            f"{_MAX_INTERVAL:g} s and {_MAX_DURATION / 3600:g} hours. Name any other unit, as in time_ms."
        )
    tracks = [_track(rows, name, own, start, interval) for name, own in ordered.items()]
    return [track for track in tracks if track.valid.any()]


def check_heading_unit(rows: Rows, tracks: Sequence[Track]) -> None:
    """Refuse headings that claim to be radians but are degrees."""
    if "heading" not in rows.places or not tracks or rows.is_interaction:
        return
    title, states = rows.table.header[rows.places["heading"]], np.vstack([t.states[t.valid] for t in tracks])
    if "rad" not in title.lower() and headings_look_like_degrees(states[:, 5], states[:, 3:5], 0.05, 2 * np.pi + 0.01):
        raise SceneError(f"column {title!r} fits the motion only as degrees. Name it heading_deg or heading_rad.")


def _in_time_order(rows: Rows, own: list[int]) -> IntArray:
    """Return a track's rows by time, without exact repeats."""
    times = rows.numbers["time"]
    ordered = np.array(own)[np.argsort(times[own], kind="stable")]
    repeats = np.flatnonzero(np.diff(times[ordered]) < _SAME_TIME)
    for a, b in zip(ordered[repeats], ordered[repeats + 1], strict=True):
        if not all(np.array_equal(values[a], values[b], equal_nan=True) for values in rows.numbers.values()):
            raise SceneError(
                f"lines {rows.table.lines[a]} and {rows.table.lines[b]} give track {rows.names['track_id'][a]!r} two "
                "states at one time. Remove one, or add a scene_id column if they are of different scenes."
            )
    return np.delete(ordered, repeats + 1)


def _track(rows: Rows, name: str, own: IntArray, start: float, interval: float) -> Track:
    def column(key: str) -> FloatArray:
        return rows.numbers[key][own] if key in rows.numbers else np.full(len(own), np.nan)

    kind, times = rows.kinds[own[0]], rows.numbers["time"][own] - start
    states = _completed(np.column_stack([column(key) for key in _STATE]), times)
    sizes = (column(key)[np.nan_to_num(column(key)) != 0] for key in ("length", "width", "height"))  # 0 is unknown.
    size = [
        np.median(given) if len(given) else default for given, default in zip(sizes, default_size(kind), strict=True)
    ]

    steps = times / DT
    steps = np.where(np.abs(steps - steps.round()) * DT < _SAME_TIME, steps.round(), steps)
    if len(times) >= _ROWS_FOR_OWN_RATE:  # Each sensor has its own rate.
        interval = min(float(np.median(np.diff(times))), _MAX_INTERVAL)
    slack = min(interval, DT) / DT / 2  # Clocks jitter, so a step this near a row is seen.
    grid = np.arange(np.ceil(steps[0] - slack), np.floor(steps[-1] + slack - 1e-9) + 1)
    before = steps[np.clip(np.searchsorted(steps, grid, "right") - 1, 0, None)]
    after = steps[np.clip(np.searchsorted(steps, grid), None, len(steps) - 1)]
    valid = (np.minimum(np.abs(grid - before), np.abs(after - grid)) <= slack) | (
        after - before <= 1.5 * max(interval, DT) / DT
    )
    on_grid = np.column_stack([np.interp(grid, steps, values) for values in states.T])
    turned = np.interp(grid, steps, np.unwrap(states[:, 5]))
    on_grid[:, 5] = np.where(before == after, on_grid[:, 5], turned)  # Between rows, turn the short way round.
    return Track(
        name,
        kind,
        np.array(size),
        any(rows.is_ego[row] for row in own),
        int(grid[0]) if len(grid) else 0,
        on_grid,
        valid,
    )


def _completed(states: FloatArray, times: FloatArray) -> FloatArray:
    """Fill the empty cells of a track's states, shape (n, 6)."""
    known = ~np.isnan(states[:, 2])
    states[:, 2] = np.interp(times, times[known], states[known, 2]) if known.any() else 0.0
    moved = np.gradient(states[:, :2], times, axis=0) if len(times) > 1 else np.zeros((1, 2))
    states[:, 3:5] = np.where(np.isnan(states[:, 3:5]), moved, states[:, 3:5])
    derivable = np.isnan(states[:, 5]) & (np.hypot(states[:, 3], states[:, 4]) >= _STANDING)
    states[derivable, 5] = np.arctan2(states[derivable, 4], states[derivable, 3])
    known = ~np.isnan(states[:, 5])
    latest = np.maximum.accumulate(np.where(known, np.arange(len(times)), known.argmax()))
    states[:, 5] = np.nan_to_num(states[latest, 5])
    return states
