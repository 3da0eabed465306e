"""Scenes packed for kernels. Each is packed when a world first needs it."""

import dataclasses
import threading
import weakref
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import numpy as np

from adv_envs.arrays import BoolArray, FloatArray, IntArray, Records
from adv_envs.errors import SceneError
from adv_envs.jit import kernel
from adv_envs.scenes import Scene, SceneSet, TrackKind
from adv_envs.sim import vehicle
from adv_envs.sim.blocks import BLOCK, BOUNDS, build_blocks, touches_forbidden
from adv_envs.sim.geometry import boxes_overlap
from adv_envs.sim.routes import build_route
from adv_envs.sim.segments import edge_segments, line_segments
from adv_envs.sim.state import POSE, ROUTE_POINT, TRACK, Packed, make_poses
from adv_envs.sim.store import SceneStore

_STATIC_SPREAD = 3.0  # m; a vehicle whose positions have no larger standard deviation is static
_REACTIVE_TRAVEL = 5.0  # m between a track's ends
# What another vehicle needs in order to be the ego.
_SEAT_STEPS = 50
_SEAT_ROUTE = 10.0  # m
_SEAT_MAX_LENGTH = 6.5  # m

Table = TypeVar("Table")
_shared: "weakref.WeakValueDictionary[tuple[str, bool], SceneBank]" = weakref.WeakValueDictionary()


class SceneBank:
    """The packed form of a scene set. `shared_bank` gives one that other environments use too.

    Attributes:
        scenes: The set.
        keep_static: Whether static vehicles stay in the scenes.
        store: The arrays.
        packed: The same, as kernels take them. Loading a scene replaces it.
        max_tracks: The most tracks that a loaded scene has.
        max_steps: The most steps that a loaded scene has.
        derived: What `derive` has built.
        lock: Held while the bank or anything derived from it is filled.
    """

    def __init__(self, scenes: SceneSet, keep_static: bool) -> None:
        self.scenes, self.keep_static = scenes, keep_static
        tables: dict[str, Any] = {
            "tracks": TRACK,
            "seats": np.int32,
            "log": POSE,
            "routes": ROUTE_POINT,
            "solid_bounds": BOUNDS,
            "solid_blocks": BLOCK,
            "broken_bounds": BOUNDS,
            "broken_blocks": BLOCK,
        }
        self.store = SceneStore(len(scenes), tables, [("n_steps", "i4")])
        self.packed = Packed(self.store.index, **self.store.tables)
        self.max_tracks = self.max_steps = 1
        self.derived: list[Any] = []
        self._by_key: list[tuple[Any, Any]] = []  # Keys need not be hashable.
        self.lock = threading.RLock()
        self._latest: tuple[int, Scene] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.scenes, self.keep_static, np.flatnonzero(self.store.index["loaded"]))

    def scene(self, index: int) -> Scene:
        """Return a scene of the set. The latest is kept, since packing, attacking and drawing ask in turn."""
        latest = self._latest
        if latest is None or latest[0] != index:
            latest = self._latest = (index, self.scenes[int(index)])
        return latest[1]

    def load(self, scenes: IntArray) -> None:
        """Pack those of the scenes, given by index, that are not packed yet."""
        with self.lock:
            for index in self.store.missing(scenes):
                scene = self.scene(index)
                if problem := scene.why_undrivable():
                    raise SceneError(f"Scene {scene.id!r} cannot be driven: {problem}. Leave it out.")
                values = _pack(scene, self.keep_static)
                self.max_tracks = max(self.max_tracks, len(values["tracks"]))
                self.max_steps = max(self.max_steps, scene.n_steps)
                self.store.add(index, **values)
                self.packed = Packed(self.store.index, **self.store.tables)

    def derive(self, key: Any, build: Callable[[], Table]) -> Table:
        """Return what was built for an equal key, such as an adversary's candidates, or build it now.

        It must have a `store`, which is pruned along with the bank's.
        """
        with self.lock:
            if not any(own == key for own, _ in self._by_key):
                self.derived.append(build())
                self._by_key.append((key, self.derived[-1]))
            return cast(Table, next(table for own, table in self._by_key if own == key))

    def keep(self, scenes: IntArray) -> None:
        """Drop all other scenes. Only for a bank that is not shared."""
        for owner in (self, *self.derived):
            owner.store.keep(scenes)

    def log(self, scene: int) -> Records:
        """Return a packed scene's POSEs, shape (n_steps, n_tracks). Its columns are the rows of its `tracks`."""
        return self.store.rows("log", scene).reshape(self.store.index[scene]["n_steps"], -1)


def shared_bank(scenes: SceneSet, keep_static: bool = False) -> SceneBank:
    """Return the one bank that all environments of this process use for these scenes."""
    bank = _shared.get((scenes.key, keep_static))
    if bank is None:
        bank = _shared[scenes.key, keep_static] = SceneBank(scenes, keep_static)
    return bank


def _rebuilt(scenes: SceneSet, keep_static: bool, loaded: IntArray) -> SceneBank:
    bank = SceneBank(scenes, keep_static)
    bank.load(loaded)
    return bank


def track_poses(scene: Scene, tracks: Any) -> Records:
    """Return the logged POSEs of one track, shape (n_steps,), or of several, shape (n, n_steps)."""
    positions = scene.positions[tracks] - scene.origin
    return make_poses(
        positions, scene.elevations[tracks], scene.headings[tracks], scene.velocities[tracks], scene.valid[tracks]
    )


def with_poses(scene: Scene, replaced: Mapping[int, Records]) -> Scene:
    """Undo `track_poses`: return the scene with other POSEs for some tracks. A track vanishes after its last."""
    names = ("positions", "elevations", "headings", "velocities", "valid")
    fields = {name: getattr(scene, name).copy() for name in names}
    for track, poses in replaced.items():
        there = (track, slice(len(poses)))
        fields["valid"][track], fields["valid"][there] = False, poses["valid"]
        fields["positions"][there] = np.column_stack([poses["x"], poses["y"]]) + scene.origin
        fields["velocities"][there] = np.column_stack([poses["vx"], poses["vy"]])
        fields["headings"][there], fields["elevations"][there] = np.arctan2(poses["sin"], poses["cos"]), poses["z"]
    return dataclasses.replace(scene, **fields)


def static_tracks(scene: Scene) -> BoolArray:
    """Return which tracks hardly move, shape (n_tracks,)."""
    valid = scene.valid[..., None]
    counts = np.maximum(valid.sum(axis=1), 1)
    offsets = (scene.positions - (scene.positions.sum(axis=1) / counts)[:, None]) * valid
    return np.asarray(((offsets**2).sum(axis=1) / counts <= _STATIC_SPREAD**2).all(axis=1))


def _pack(scene: Scene, keep_static: bool) -> dict[str, Any]:
    is_vehicle, static = scene.kinds == TrackKind.VEHICLE, static_tracks(scene)
    kept = keep_static | ~(is_vehicle & static)
    kept[[scene.ego, *scene.objects_of_interest]] = True
    attacks = np.isin(np.arange(scene.n_tracks), scene.opponents)
    indices = np.flatnonzero((kept | attacks) & scene.valid.any(axis=1))
    poses = track_poses(scene, indices)
    ego = int(np.searchsorted(indices, scene.ego))
    _fill_gaps(poses[ego])

    routes = np.zeros((len(indices), scene.n_steps + 1), ROUTE_POINT)
    counts = np.array([build_route(track, route) for track, route in zip(poses, routes, strict=True)])
    first, last = routes[:, 0], routes[np.arange(len(indices)), counts - 1]
    travel = np.hypot(last["x"] - first["x"], last["y"] - first["y"])
    tracks = np.zeros(len(indices), TRACK)
    tracks["track"], tracks["is_vehicle"] = indices, is_vehicle[indices]
    tracks["half_length"], tracks["half_width"] = scene.sizes[indices, :2].T / 2
    tracks["top_speed"] = np.maximum(np.hypot(poses["vx"], poses["vy"]).max(axis=1), 1.0)
    tracks["route"], tracks["n_route"] = counts.cumsum() - counts, counts
    tracks["can_react"] = (is_vehicle & ~static & ~attacks)[indices] & (travel > _REACTIVE_TRAVEL)
    tracks["attacks"] = attacks[indices]

    lines, dashes = line_segments(scene)
    bounds, blocks = build_blocks(np.concatenate([edge_segments(scene), lines]))
    broken_bounds, broken_blocks = build_blocks(dashes)
    eligible = tracks["can_react"] & poses["valid"][:, :_SEAT_STEPS].all(axis=1) & (last["along"] > _SEAT_ROUTE)
    eligible &= 2 * tracks["half_length"] <= _SEAT_MAX_LENGTH
    eligible &= poses["cos"][:, 0] * first["cos"] + poses["sin"][:, 0] * first["sin"] > 0.8  # It sets off forward.
    eligible[ego] = False
    others = [row for row in np.flatnonzero(eligible).tolist() if _drives_cleanly(bounds, blocks, tracks, poses, row)]
    return {
        "solid_bounds": bounds,
        "solid_blocks": blocks,
        "broken_bounds": broken_bounds,
        "broken_blocks": broken_blocks,
        "n_steps": scene.n_steps,
        "tracks": tracks,
        "seats": np.array([ego, *others]),
        "log": poses.T,
        "routes": routes[np.arange(scene.n_steps + 1) < counts[:, None]],
    }


def _fill_gaps(poses: Records) -> None:
    """Bridge the holes in a track, so that a replayed ego does not stop dead in traffic."""
    seen = np.flatnonzero(poses["valid"])
    holes = np.flatnonzero(~poses["valid"][: seen[-1]])
    if len(holes):
        for name in ("x", "y", "z", "vx", "vy"):
            poses[name][holes] = np.interp(holes, seen, poses[name][seen])
        headings = np.interp(holes, seen, np.unwrap(np.arctan2(poses["sin"][seen], poses["cos"][seen])))
        poses["cos"][holes], poses["sin"][holes], poses["valid"][holes] = np.cos(headings), np.sin(headings), True


@kernel
def _drives_cleanly(bounds: FloatArray, blocks: FloatArray, tracks: Records, poses: Records, row: int) -> bool:
    """Return whether the ego's box could follow a track's log without a crash and without leaving the road."""
    for step in range(poses.shape[1]):
        pose = poses[row, step]
        if not pose.valid:
            continue
        if touches_forbidden(bounds, blocks, pose, vehicle.HALF_LENGTH, vehicle.HALF_WIDTH):
            return False
        for i in range(len(tracks)):
            other, track = poses[i, step], tracks[i]
            if (
                i != row
                and other.valid
                and boxes_overlap(
                    pose, vehicle.HALF_LENGTH, vehicle.HALF_WIDTH, other, track.half_length, track.half_width
                )
            ):
                return False
    return True
