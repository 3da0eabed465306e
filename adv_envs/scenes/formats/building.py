"""What every reader needs to put a `Scene` together."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adv_envs._support.arrays import BoolArray, FloatArray
from adv_envs.errors import SceneError
from adv_envs.scenes.inference import lanes_at_signs, link_lanes
from adv_envs.scenes.kinds import AreaKind, EdgeKind, LaneKind, LineKind, TrackKind
from adv_envs.scenes.polylines import Polylines
from adv_envs.scenes.scene import MAX_STEPS, MAX_TRACKS, Lights

FOOT = 0.3048  # m
MPH = 0.44704  # m/s
MapKind = LaneKind | EdgeKind | LineKind | AreaKind
FIELD_OF_KIND = {LaneKind: "lanes", EdgeKind: "road_edges", LineKind: "road_lines", AreaKind: "areas"}

# Waymo's one number for each type of map feature, in tf.Example and in GPUDrive's JSON.
WAYMO_FEATURES: dict[int, MapKind] = {
    **{code: LaneKind(code) for code in range(4)},
    **{5 + kind: kind for kind in LineKind},
    **{14 + kind: kind for kind in EdgeKind},
    **dict(enumerate((AreaKind.STOP_SIGN, AreaKind.CROSSWALK, AreaKind.SPEED_BUMP, AreaKind.DRIVEWAY), 17)),
}
_DEFAULT_SIZES = {
    TrackKind.VEHICLE: (4.5, 1.9, 1.6),
    TrackKind.CYCLIST: (2.0, 0.7, 1.7),
    TrackKind.TRAFFIC_CONE: (0.4, 0.4, 0.7),
    TrackKind.TRAFFIC_BARRIER: (0.4, 2.0, 1.0),  # Its heading is the way it faces, so its long side is its width.
}


def waymo_track_kind(code: float) -> TrackKind:
    """Return the kind for Waymo's number of an object type."""
    return TrackKind(int(code)) if code in (1, 2, 3) else TrackKind.OTHER


def check_file_size(path: Path, limit: int, remedy: str) -> None:
    """Refuse a file of more than `limit` bytes."""
    if path.stat().st_size > limit:
        raise SceneError(f"the file is larger than the limit of {limit >> 20} MiB. {remedy}")


def check_counts(n_tracks: int, n_steps: int) -> None:
    """Refuse a scene past the limits, before its arrays are made."""
    if not (0 < n_tracks <= MAX_TRACKS and 0 < n_steps <= MAX_STEPS):
        raise SceneError(
            f"a scene has {n_tracks} tracks and {n_steps} steps; the limits are 1 to {MAX_TRACKS} and 1 to "
            f"{MAX_STEPS}. Cut a longer recording into scenes."
        )


@contextlib.contextmanager
def expecting(layout: str) -> Iterator[None]:
    """Turn the errors that a missing key or a wrong type or shape raises into a `SceneError`."""
    try:
        yield
    except SceneError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else str(error)[:200]
        raise SceneError(f"this is not a well-formed {layout} ({cause}). Export or download it again.") from error


def as_name(value: Any) -> str:
    """Return an id as a string. Sources mix strings and integers."""
    if not isinstance(value, str | int | np.integer):
        raise TypeError(f"an id is a {type(value).__name__}, not a string or an integer")
    return str(value)


def typical_sizes(sizes: FloatArray, valid: BoolArray) -> FloatArray:
    """Return one size for each track, from sizes of shape (n_tracks, n_steps, 3). The median ignores a bad box."""
    ordered = np.sort(np.where(valid[..., None], sizes, np.inf), axis=1)
    counts = valid.sum(axis=1)
    return np.where(counts[:, None] > 0, ordered[np.arange(len(counts)), counts // 2], 0.0)


def default_size(kind: TrackKind) -> tuple[float, float, float]:
    """Return a typical length, width and height [m], for a source that gives none."""
    return _DEFAULT_SIZES.get(kind, (0.5, 0.5, 1.7))


def headings_look_like_degrees(
    headings: FloatArray, velocities: FloatArray, margin: float = 1e-3, largest: float = 3.2
) -> bool:
    """Return whether the headings of valid states fit their velocities better as degrees than as radians.

    The mean cosine of the error must be better by `margin`. If nothing moves, a heading beyond `largest` decides.
    """
    moving = np.hypot(velocities[:, 0], velocities[:, 1]) > 1.0
    if not moving.any():
        return bool(np.abs(headings).max(initial=0.0) > largest)
    travel = np.arctan2(velocities[moving, 1], velocities[moving, 0])
    as_radians, as_degrees = (
        np.cos(angles - travel).mean() for angles in (headings[moving], np.radians(headings[moving]))
    )
    return bool(as_degrees > as_radians + margin)


class MapBuilder:
    """Collects map features, and links by lane name. A link to an absent lane is dropped."""

    def __init__(self) -> None:
        self._features: dict[str, list[tuple[str, int, ArrayLike]]] = {field: [] for field in FIELD_OF_KIND.values()}
        self._limits: dict[str, float] = {}
        self._successors: set[tuple[str, str]] = set()
        self._neighbors: set[tuple[str, str, int]] = set()
        self._sign_lanes: dict[str, list[str]] = {}

    def add(self, name: Any, kind: MapKind, points: ArrayLike) -> None:
        """Add a feature. The class of its kind says what it is."""
        self._features[FIELD_OF_KIND[type(kind)]].append((as_name(name), kind, points))

    def describe_lane(
        self,
        name: Any,
        speed_limit: float = 0.0,
        entries: Iterable[Any] = (),
        exits: Iterable[Any] = (),
        left: Iterable[Any] = (),
        right: Iterable[Any] = (),
    ) -> None:
        """Give a lane its speed limit [m/s] and the names of the lanes before, after and beside it."""
        name = as_name(name)
        self._limits[name] = speed_limit
        self._successors |= {(as_name(other), name) for other in entries} | {(name, as_name(other)) for other in exits}
        self._neighbors |= {
            (name, as_name(other), side) for side, others in ((1, left), (-1, right)) for other in others
        }

    def describe_stop_sign(self, name: Any, lanes: Iterable[Any]) -> None:
        """Give a stop sign the names of the lanes that begin at its line."""
        self._sign_lanes[as_name(name)] = list(map(as_name, lanes))

    def fields(self, infer_links: bool = True) -> dict[str, Any]:
        """Return the map as arguments of `Scene`.

        If the source has no links at all, they are inferred. So are the lanes of a stop sign that was not described.
        """
        fields: dict[str, Any] = {field: Polylines.of(features) for field, features in self._features.items()}
        index = {name: number for number, name in enumerate(fields["lanes"].ids)}
        successors = sorted((index[a], index[b]) for a, b in self._successors if a in index and b in index)
        return fields | {
            "speed_limits": [self._limits.get(name, 0.0) for name in fields["lanes"].ids],
            "lane_successors": link_lanes(fields["lanes"]) if infer_links and not successors else successors,
            "lane_neighbors": sorted(
                (index[a], index[b], side) for a, b, side in self._neighbors if a in index and b in index
            ),
            "stop_lanes": self._stop_lanes(fields["lanes"], fields["areas"]),
        }

    def _stop_lanes(self, lanes: Polylines, areas: Polylines) -> tuple[str, ...]:
        signs = np.flatnonzero(areas.kinds == AreaKind.STOP_SIGN)
        undescribed = [sign for sign in signs if areas.ids[sign] not in self._sign_lanes]
        inferred = lanes_at_signs(lanes, areas.points[areas.starts[undescribed], :2]) if undescribed else ()
        return (*itertools.chain(*self._sign_lanes.values()), *(lanes.ids[lane] for lane in inferred))


def gather_lights(sightings: Iterable[tuple[Any, int, int, ArrayLike]], n_steps: int) -> Lights:
    """Return the lights from sightings of (lane, step, state, stop point). Where one is unseen it is unknown."""
    points: dict[str, FloatArray] = {}
    states: dict[str, Any] = {}
    for lane, step, state, point in sightings:
        name = as_name(lane)
        if name not in points:
            check_counts(len(points) + 1, n_steps)
            points[name], states[name] = np.append(np.asarray(point, float), 0.0)[:3], np.zeros(n_steps, np.int8)
        if 0 <= step < n_steps and 0 <= state <= 8:
            states[name][step] = state
    return Lights(
        tuple(points),
        np.reshape(list(points.values()), (-1, 3)),
        np.array(list(states.values()), np.int8).reshape(-1, n_steps),
    )
