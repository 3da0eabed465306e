"""`Scene`: one stretch of traffic and its map, whatever file it came from."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from adv_envs._support.arrays import BoolArray, FloatArray, IntArray
from adv_envs.errors import SceneError
from adv_envs.scenes.kinds import TrackKind
from adv_envs.scenes.polylines import Polylines, wrapped
from adv_envs.scenes.stored_crash import StoredCrash

DT = 0.1  # s, the step of every task on scenes
MAX_TRACKS = 4096
MAX_STEPS = 4096
MAX_EXTENT = 50_000.0  # m; beyond it float32 around a local origin is coarser than 4 mm
STATE_FIELDS = ("positions", "elevations", "headings", "velocities", "valid")  # These have a value for each step.
MAP_FIELDS = ("lanes", "road_edges", "road_lines", "areas")  # These are `Polylines`.


@dataclasses.dataclass(frozen=True, eq=False)
class Lights:
    """Traffic lights.

    Attributes:
        lane_ids: The lane that each light governs.
        stop_points: Where traffic stops for each light [m], shape (n_lights, 3).
        states: The `LightState` of each light at each step, shape (n_lights, n_steps).
    """

    lane_ids: tuple[str, ...] = ()
    stop_points: FloatArray = dataclasses.field(default_factory=lambda: np.zeros((0, 3)))
    states: IntArray = dataclasses.field(default_factory=lambda: np.zeros((0, 0), np.int8))


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Scene:
    """Tracks and a map, in the source's frame: right-handed, z up, SI units.

    States that are not valid hold zeros, whatever the source put there. Headings are wrapped to [-pi, pi].

    Attributes:
        id: The source's name for the scene.
        ego: The index of the recording vehicle's track.
        positions: Box centres [m], shape (n_tracks, n_steps, 2).
        headings: The headings, anticlockwise from +x [rad], shape (n_tracks, n_steps).
        velocities: The velocities in the world frame [m/s], shape (n_tracks, n_steps, 2).
        sizes: Length, width and height [m], shape (n_tracks, 3).
        valid: Whether the track was seen, shape (n_tracks, n_steps).
        dt: Time between steps [s].
        elevations: Height of the box centres [m], shape (n_tracks, n_steps). They default to 0.
        kinds: The `TrackKind` of each track, shape (n_tracks,). The default is a vehicle.
        track_ids: The source's name for each track. It defaults to the index.
        objects_of_interest: Indices of the tracks that the source labels as interacting.
        opponents: Indices of the tracks that hold a stored attack instead of a recording. They are never dropped,
            delayed or given to IDM.
        lanes: Centre lines, in the driving direction.
        speed_limits: The limit of each lane [m/s], 0 where unknown, shape (n_lanes,).
        lane_successors: Rows of (lane, a lane that continues it), as indices, shape (n, 2).
        lane_neighbors: Rows of (lane, a lane beside it, 1 if on its left or -1 on its right), shape (n, 3).
        stop_lanes: The ids of the lanes that begin at a stop sign's line. Ids that are not in `lanes` are dropped.
        yield_lanes: The same for yield signs. A lane with both signs is only among the `stop_lanes`.
        road_edges: The outline of the road.
        road_lines: Painted lines.
        areas: Crosswalks, stop signs and the like.
        lights: Traffic lights.
        held_steps: For this many steps the ego follows its log, whatever its driver does. A test that prescribes the
            approach uses that.
        dataset: Where the scene comes from, such as "waymo" or "synthetic".
        recording: Scenes cut from one recording share this name, and stay in one split. It defaults to the id.
        crash: The crash that a campaign found here, if the scene is one of its failures.
        notices: What the reader corrected or passed over, in whole sentences. They do not count toward equality.
    """

    id: str
    ego: int
    positions: FloatArray
    headings: FloatArray
    velocities: FloatArray
    sizes: FloatArray
    valid: BoolArray
    dt: float = DT
    elevations: FloatArray = dataclasses.field(default_factory=lambda: np.zeros(0))
    kinds: IntArray = dataclasses.field(default_factory=lambda: np.zeros(0, np.int8))
    track_ids: tuple[str, ...] = ()
    objects_of_interest: tuple[int, ...] = ()
    opponents: tuple[int, ...] = ()
    lanes: Polylines = dataclasses.field(default_factory=Polylines)
    speed_limits: FloatArray = dataclasses.field(default_factory=lambda: np.zeros(0))
    lane_successors: IntArray = dataclasses.field(default_factory=lambda: np.zeros((0, 2), np.int32))
    lane_neighbors: IntArray = dataclasses.field(default_factory=lambda: np.zeros((0, 3), np.int32))
    stop_lanes: tuple[str, ...] = ()
    yield_lanes: tuple[str, ...] = ()
    road_edges: Polylines = dataclasses.field(default_factory=Polylines)
    road_lines: Polylines = dataclasses.field(default_factory=Polylines)
    areas: Polylines = dataclasses.field(default_factory=Polylines)
    lights: Lights = dataclasses.field(default_factory=Lights)
    held_steps: int = 0
    dataset: str = "unknown"
    recording: str = ""
    crash: StoredCrash | None = None
    notices: tuple[str, ...] = dataclasses.field(default=(), compare=False)

    def __post_init__(self) -> None:
        # Kernels do not check bounds, so nothing inconsistent may get past here.
        self._set("valid", np.asarray(self.valid, bool))
        if self.valid.ndim != 2 or not (0 < self.n_tracks <= MAX_TRACKS and 0 < self.n_steps <= MAX_STEPS):
            raise self._error(
                f"valid has shape {self.valid.shape}. Give (tracks, steps), with 1 to {MAX_TRACKS} tracks and 1 to "
                f"{MAX_STEPS} steps; cut a longer recording into scenes"
            )
        self._set("recording", self.recording or self.id)
        self._set("notices", tuple(self.notices))
        self._set("track_ids", tuple(self.track_ids) or tuple(map(str, range(self.n_tracks))))
        if len(self.track_ids) != self.n_tracks:
            raise self._error(f"it has {len(self.track_ids)} track_ids for {self.n_tracks} tracks")
        self._conform("kinds", np.int8, (self.n_tracks,), default=TrackKind.VEHICLE)
        self._conform("sizes", np.float32, (self.n_tracks, 3))
        self._conform("speed_limits", np.float32, (len(self.lanes),), default=0)
        self._conform("lane_successors", np.int32, (len(self.lane_successors), 2), default=0)
        self._conform("lane_neighbors", np.int32, (len(self.lane_neighbors), 3), default=0)
        self._sort_rows("lane_successors")
        self._sort_rows("lane_neighbors")
        stops, yields = set(self.stop_lanes), set(self.yield_lanes) - set(self.stop_lanes)
        self._set("stop_lanes", tuple(name for name in self.lanes.ids if name in stops))
        self._set("yield_lanes", tuple(name for name in self.lanes.ids if name in yields))
        self._conform_states()
        if self.lights.states.shape != (len(self.lights.lane_ids), self.n_steps):
            if self.lights.lane_ids:
                raise self._error(f"lights.states has shape {self.lights.states.shape}, not (lights, steps)")
            self._set("lights", Lights(states=np.zeros((0, self.n_steps), np.int8)))
        if not np.isin(self.kinds, list(TrackKind)).all():
            raise self._error("kinds must hold values of TrackKind")
        self._check_indices("ego", [self.ego], self.n_tracks)
        self._check_indices("objects_of_interest", self.objects_of_interest, self.n_tracks)
        self._check_indices("lane_successors", self.lane_successors, len(self.lanes))
        self._check_indices("lane_neighbors", self.lane_neighbors[:, :2], len(self.lanes))
        self._set("ego", int(self.ego))
        self._check_indices("held_steps", [self.held_steps], self.n_steps)
        self._set("held_steps", int(self.held_steps))
        self._check_indices("opponents", self.opponents, self.n_tracks)
        self._set("opponents", tuple(map(int, self.opponents)))
        self._set("objects_of_interest", tuple(map(int, self.objects_of_interest)))
        if not (np.isfinite(self.sizes) & (self.sizes >= 0)).all():
            raise self._error("a size is negative, NaN or infinite")
        points = [
            self.positions[self.valid],
            *(m.points[:, :2] for m in (self.lanes, self.road_edges, self.road_lines)),
        ]
        if max(np.abs(part - self.origin).max(initial=0.0) for part in points) > MAX_EXTENT:
            raise self._error(f"it reaches over {MAX_EXTENT / 1000:.0f} km from the ego. Give coordinates in metres")

    def _conform_states(self) -> None:
        self._conform("positions", np.float64, (*self.valid.shape, 2))
        self._conform("velocities", np.float32, (*self.valid.shape, 2))
        self._conform("headings", np.float32, self.valid.shape)
        self._conform("elevations", np.float32, self.valid.shape, default=0)
        for name in ("positions", "velocities", "headings", "elevations"):
            values = getattr(self, name)
            if values[~self.valid].any():
                values = values.copy()
                values[~self.valid] = 0
                self._set(name, values)
            if not np.isfinite(values).all():
                track, step = np.argwhere(~np.isfinite(values))[0][:2]
                raise self._error(
                    f"{name} of track {self.track_ids[track]!r} at step {step} is NaN or infinite. "
                    "Correct that state or mark it as not valid"
                )
        outside = np.abs(self.headings) > np.float32(np.pi)
        if outside.any():
            self._set("headings", np.where(outside, wrapped(self.headings), self.headings))

    def _conform(self, name: str, dtype: type, shape: tuple[int, ...], default: int | None = None) -> None:
        values: np.ndarray = np.asarray(getattr(self, name), dtype)
        if values.size == 0 and default is not None:
            values = np.full(shape, default, dtype)
        if values.shape != shape:
            raise self._error(f"{name} has shape {values.shape}, not {shape}")
        self._set(name, values)

    def _sort_rows(self, name: str) -> None:
        """Put links in one order, so that equal maps compare equal."""
        rows = getattr(self, name)
        order = np.lexsort(rows.T[::-1])
        if (np.diff(order) != 1).any():
            self._set(name, rows[order])

    def _check_indices(self, name: str, indices: Any, count: int) -> None:
        indices = np.asarray(indices)
        if indices.size and not (indices.dtype.kind in "iu" and indices.min() >= 0 and indices.max() < count):
            raise self._error(f"{name} must hold indices from 0 to {count - 1}")

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _error(self, cause: str) -> SceneError:
        return SceneError(f"scene {self.id!r}: {cause}.")

    def __repr__(self) -> str:
        return f"Scene({self.id!r}, {self.dataset}, {self.n_tracks} tracks, {self.n_steps} steps)"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scene) and _equal(self, other)

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def n_tracks(self) -> int:
        """The number of tracks."""
        return self.valid.shape[0]

    @property
    def n_steps(self) -> int:
        """The number of logged states of each track."""
        return self.valid.shape[1]

    @property
    def origin(self) -> FloatArray:
        """The ego's first valid position [m], shape (2,). Kernels work relative to it."""
        return self.positions[self.ego, self.valid[self.ego].argmax()]

    def why_undrivable(self) -> str | None:
        """Return the reason why no episode can run on this scene, or None if one can."""
        if abs(self.dt - DT) > 1e-6:
            return f"its step is {self.dt:g} s, not {DT} s"
        if self.n_steps < 2:
            return "it has only one step"
        if not self.valid[self.ego, 0]:
            return "its ego is not valid at step 0"
        return None

    def fingerprint(self) -> str:
        """Return a digest of the traffic and the road to the centimetre, which finds a copy under another name."""
        lengths = (self.positions, self.sizes, self.lanes.points[:, :2], self.road_edges.points[:, :2])
        centimetres = [np.rint(values * 100).astype("<i8") for values in lengths]
        return _digest([self.ego, self.valid, self.kinds, self.lights.states.astype(np.int8), *centimetres])[:16]

    def digest(self) -> str:
        """Return a digest of all that the scene holds, apart from its notices. Any edit changes it."""
        return _digest(_leaves(self))[:24]


def _leaves(value: Any) -> Iterator[Any]:
    """Yield the arrays and plain values that count toward the equality of a scene, or of a part of one."""
    if dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            if field.compare:
                yield from _leaves(getattr(value, field.name))
    else:
        yield value


def _digest(values: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for value in values:
        if isinstance(value, np.ndarray):
            digest.update(json.dumps([value.dtype.str, value.shape]).encode())
            digest.update(value.tobytes())
        else:
            plain = value.item() if isinstance(value, np.generic) else value
            digest.update(json.dumps([plain], default=str).encode())
    return digest.hexdigest()


def _equal(a: Any, b: Any) -> bool:
    if dataclasses.is_dataclass(a):
        names = [field.name for field in dataclasses.fields(a) if field.compare]
        return type(a) is type(b) and all(_equal(getattr(a, name), getattr(b, name)) for name in names)
    return np.array_equal(a, b) if isinstance(a, np.ndarray) else bool(a == b)
