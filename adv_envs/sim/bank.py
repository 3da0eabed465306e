"""Scenes packed for kernels. Each is packed when a world first needs it."""

import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from adv_envs._support.arrays import IntArray, Records
from adv_envs.errors import SceneError
from adv_envs.scenes import Scene, SceneSet
from adv_envs.sim.map.blocks import BLOCK, BOUNDS
from adv_envs.sim.packing import pack_scene
from adv_envs.sim.state import LIGHT, POSE, ROUTE_POINT, STOP, TRACK, Packed
from adv_envs.sim.store import SceneStore

Table = TypeVar("Table")
_shared: "weakref.WeakValueDictionary[tuple[str, bool, bool], SceneBank]" = weakref.WeakValueDictionary()


class SceneBank:
    """The packed form of a scene set. `shared_bank` gives one that other environments use too.

    Attributes:
        scenes: The set.
        keep_static: Whether static vehicles stay in the scenes.
        published: Whether the scenes play as under `protocol="cat"`.
        store: The arrays.
        packed: The same, as kernels take them. Loading a scene replaces it.
        max_tracks: The most tracks that a loaded scene has.
        max_steps: The most steps that a loaded scene has.
        derived: What `derive` has built.
        lock: Held while the bank or anything derived from it is filled.
    """

    def __init__(self, scenes: SceneSet, keep_static: bool = True, published: bool = False) -> None:
        self.scenes, self.keep_static, self.published = scenes, keep_static, published
        tables: dict[str, Any] = {
            "tracks": TRACK,
            "egos": np.int32,
            "log": POSE,
            "routes": ROUTE_POINT,
            "solid_bounds": BOUNDS,
            "solid_blocks": BLOCK,
            "broken_bounds": BOUNDS,
            "broken_blocks": BLOCK,
            "lights": LIGHT,
            "light_states": np.int8,
            "stops": STOP,
        }
        self.store = SceneStore(len(scenes), tables, [("n_steps", "i4"), ("held_steps", "i4"), ("published", "?")])
        self.packed = Packed(self.store.index, **self.store.tables)
        self.max_tracks = self.max_steps = 1
        self.derived: list[Any] = []
        self._by_key: list[tuple[Any, Any]] = []  # Keys need not be hashable.
        self.lock = threading.RLock()
        self._latest: tuple[int, Scene] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.scenes, self.keep_static, self.published, np.flatnonzero(self.store.index["loaded"]))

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
                values = pack_scene(scene, self.keep_static, self.published)
                self.max_tracks = max(self.max_tracks, len(values["tracks"]))
                self.max_steps = max(self.max_steps, scene.n_steps)
                self.store.add(index, **values)
                self.packed = Packed(self.store.index, **self.store.tables)

    def derive(self, key: Any, build: Callable[[], Table]) -> Table:
        """Return what was built for an equal key, such as an adversary's candidates, or build it now.

        It must have a `store`, which is pruned along with the bank's.
        """
        with self.lock:
            if not any(known == key for known, _ in self._by_key):
                self.derived.append(build())
                self._by_key.append((key, self.derived[-1]))
            return cast(Table, next(table for known, table in self._by_key if known == key))

    def keep(self, scenes: IntArray) -> None:
        """Drop all other scenes. Only for a bank that is not shared."""
        for owner in (self, *self.derived):
            owner.store.keep(scenes)

    def log(self, scene: int) -> Records:
        """Return a packed scene's POSEs, shape (n_steps, n_tracks). Its columns are the rows of its `tracks`."""
        return self.store.rows("log", scene).reshape(self.store.index[scene]["n_steps"], -1)


def shared_bank(scenes: SceneSet, keep_static: bool = True, published: bool = False) -> SceneBank:
    """Return the one bank that all environments of this process use for these scenes."""
    bank = _shared.get((scenes.key, keep_static, published))
    if bank is None:
        bank = _shared[scenes.key, keep_static, published] = SceneBank(scenes, keep_static, published)
    return bank


def _rebuilt(scenes: SceneSet, keep_static: bool, published: bool, loaded: IntArray) -> SceneBank:
    bank = SceneBank(scenes, keep_static, published)
    bank.load(loaded)
    return bank
