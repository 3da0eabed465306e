"""Each road user's recorded path by arc length. Unlike the engine's routes, it keeps every state and its heading."""

import threading
import weakref
from typing import Any, NamedTuple

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import kernel, view_kernel
from adv_envs.scenes import Scene, SceneSet, TrackKind
from adv_envs.sim.geometry import clip, norm
from adv_envs.sim.state import DT
from adv_envs.sim.store import SceneStore

# A track has a POINT for each step from its first to its last. One in a gap is interpolated, and is not `seen`.
POINT = np.dtype(
    [*((name, "f4") for name in ("along", "x", "y", "z", "cos", "sin", "speed", "curvature")), ("seen", "?")],
    align=True,
)
TRACK = np.dtype(
    [
        *((name, "i4") for name in ("points", "first", "count")),
        ("half_length", "f4"),
        ("half_width", "f4"),
        ("is_vehicle", "?"),
    ],
    align=True,
)
MAX_ACCELERATION = 10.0  # m/s^2 at an action of 1
N_BINS = 80  # of accelerations, on +-MAX_ACCELERATION
STANDING = 0.5  # m/s; whoever is slower counts as standing
_LEAST_SIZE = 0.5  # m; a pedestrian may have none
_SPARE_STEPS = 100  # that an ego may take longer than its recorded driver

_shared: "weakref.WeakValueDictionary[str, PathBank]" = weakref.WeakValueDictionary()


class Paths(NamedTuple):
    """The tables of all loaded scenes, as `SceneStore` lays them out."""

    scenes: Records
    tracks: Records
    points: Records


class PathPose(NamedTuple):
    """A position on a path [m], with the cosine and sine of the heading there."""

    x: float
    y: float
    cos: float
    sin: float


class PathBank:
    """The paths of a scene set, each packed when it is first needed."""

    def __init__(self, scenes: SceneSet) -> None:
        fields: Any = [
            ("ego", "i4"),
            ("n_steps", "i4"),
            ("steps_after", "i4"),  # for which the traffic goes on after the scene's end
            ("length", "f4"),
            ("mean_speed", "f4"),
            ("histogram", "i4", N_BINS),
        ]
        self.scenes, self.store = scenes, SceneStore(len(scenes), {"tracks": TRACK, "points": POINT}, fields)
        self.paths, self.max_tracks = Paths(self.store.index, **self.store.tables), 1
        self._lock = threading.Lock()

    @classmethod
    def of(cls, scenes: SceneSet, loaded: IntArray | None = None) -> "PathBank":
        """Return the one bank that all environments of this process use for these scenes."""
        bank = _shared.get(scenes.key) or _shared.setdefault(scenes.key, cls(scenes))
        if loaded is not None:
            bank.load(loaded)
        return bank

    def __reduce__(self) -> tuple[Any, ...]:
        return PathBank.of, (self.scenes, np.flatnonzero(self.store.index["loaded"]))

    def load(self, scenes: IntArray) -> None:
        """Pack those of the scenes, given by index, that are not packed yet."""
        with self._lock:
            for index in self.store.missing(scenes):
                scene = self.scenes[index]
                self.store.add(index, **_pack(scene))
                self.paths = Paths(self.store.index, **self.store.tables)
                self.max_tracks = max(self.max_tracks, scene.n_tracks)


def _pack(scene: Scene) -> dict[str, Any]:
    steps_after = max(_SPARE_STEPS - int(scene.valid[scene.ego, ::-1].argmax()), 0)
    goes_on = scene.valid[:, -1] & (np.arange(scene.n_tracks) != scene.ego)
    paths = [_path(scene, track, steps_after if goes_on[track] else 0) for track in range(scene.n_tracks)]
    ego_path = paths[scene.ego]
    tracks = np.zeros(scene.n_tracks, TRACK)
    tracks["count"] = [len(path) for path in paths]
    tracks["first"] = scene.valid.argmax(axis=1)
    tracks["points"] = tracks["count"].cumsum() - tracks["count"]
    tracks["is_vehicle"] = scene.kinds == TrackKind.VEHICLE
    tracks["half_length"], tracks["half_width"] = np.where(scene.sizes > 0, scene.sizes, _LEAST_SIZE)[:, :2].T / 2
    bins = [acceleration_bin(change / DT) for change in np.diff(ego_path["speed"]).tolist()]
    return {
        "tracks": tracks,
        "points": np.concatenate(paths, dtype=POINT),
        "ego": scene.ego,
        "n_steps": scene.n_steps,
        "steps_after": steps_after,
        "length": ego_path["along"][-1],
        "mean_speed": ego_path["speed"].mean(),
        "histogram": np.bincount(np.array(bins, int), minlength=N_BINS),
    }


def _path(scene: Scene, track: int, steps_after: int) -> Records:
    """Return a track's POINTs, followed by `steps_after` more at its last velocity."""
    seen = np.flatnonzero(scene.valid[track])
    if not len(seen):
        return np.zeros(0, POINT)
    steps = np.arange(seen[0], seen[-1] + 1 + steps_after)
    logged = (*(scene.positions[track, seen] - scene.origin).T, scene.elevations[track, seen])
    logged += (np.unwrap(scene.headings[track, seen]), np.hypot(*scene.velocities[track, seen].T))
    x, y, z, headings, speeds = (np.interp(steps, seen, values) for values in logged)
    is_seen = scene.valid[track, np.minimum(steps, seen[-1])]
    if steps_after:
        velocity = _onward_velocity(scene.velocities[track, seen[-1]])
        seconds = DT * np.arange(1, steps_after + 1)
        x[-steps_after:] += velocity[0] * seconds
        y[-steps_after:] += velocity[1] * seconds
        speeds[-steps_after:] = np.hypot(*velocity)
    along = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())
    behind, ahead = ((along + shift).clip(0, along[-1]) for shift in (-1.0, 1.0))
    turns = np.interp(ahead, along, headings) - np.interp(behind, along, headings)
    curvatures = turns / np.maximum(ahead - behind, 1.0)
    points = np.zeros(len(steps), POINT)
    columns = (along, x, y, z, np.cos(headings), np.sin(headings), speeds, curvatures, is_seen)
    for name, column in zip(POINT.names or (), columns, strict=True):
        points[name] = column
    return points


def _onward_velocity(last: FloatArray) -> FloatArray:
    """Return the velocity after the scene's end. The noise in a parked car's velocity must not move it."""
    return last if np.hypot(*last) >= STANDING else np.zeros(2)


@kernel
def acceleration_bin(acceleration: float) -> int:
    """Return an acceleration's bin. A small shift keeps rounding from moving a value on an edge, such as 0."""
    return int(clip((acceleration + MAX_ACCELERATION + 1e-3) * N_BINS / (2 * MAX_ACCELERATION), 0, N_BINS - 1))


@view_kernel
def path_of(paths: Paths, scene: Record, track: int) -> Records:
    """Return the POINTs of one of a scene's tracks."""
    row = paths.tracks[scene.tracks + track]
    start = scene.points + row.points
    return paths.points[start : start + row.count]


@kernel
def find(path: Records, cursor: int, along: float) -> tuple[int, int, float]:
    """Return the two points around an arc length, searching on from `cursor`, and the share of the way between."""
    while cursor + 2 < len(path) and path[cursor + 1].along <= along:
        cursor += 1
    after = min(cursor + 1, len(path) - 1)
    length = max(path[after].along - path[cursor].along, 1e-9)
    return cursor, after, clip((along - path[cursor].along) / length, 0.0, 1.0)


@kernel
def pose_between(a: Record, b: Record, share: float) -> PathPose:
    """Return the pose at a share of the way between two POINTs."""
    x, y = a.x + share * (b.x - a.x), a.y + share * (b.y - a.y)
    cos, sin = a.cos + share * (b.cos - a.cos), a.sin + share * (b.sin - a.sin)
    length = norm(cos, sin)
    cos, sin = (cos / length, sin / length) if length > 1e-6 else (float(a.cos), float(a.sin))
    return PathPose(x, y, cos, sin)


@kernel
def place(a: Record, b: Record, share: float, out: Record) -> None:
    """Write the x, y, cos and sin between two POINTs."""
    out.x, out.y, out.cos, out.sin = pose_between(a, b, share)
