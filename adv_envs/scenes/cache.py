"""The scene cache: the scenes of a group of source files, packed into one memory-mapped shard.

A shard is written under a temporary name and renamed, so readers and other writers never see half of one. It stays
mapped while its scenes are in use, so deleting the cache harms no running program.

Layout: arrays and a JSON description for each scene, a JSON index, then the index's offset and `_MAGIC`.
"""

import functools
import hashlib
import io
import json
import logging
import mmap
import os
import tempfile
import warnings
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import platformdirs

from adv_envs.errors import SceneError
from adv_envs.scenes import formats
from adv_envs.scenes.packing import pack, unpack
from adv_envs.scenes.scene import Scene
from adv_envs.scenes.scene_set import SceneEntry, describe

_MAGIC = b"advscn01"
_open_shards: "weakref.WeakValueDictionary[tuple[Path, str], Shard]" = weakref.WeakValueDictionary()


def cache_folder() -> Path:
    """Return the folder of the scene cache: `ADV_CACHE_DIR`, or else the user's cache folder."""
    return Path(os.environ.get("ADV_CACHE_DIR") or platformdirs.user_cache_path("adv-drive")) / "scenes"


class Shard:
    """The scenes of some source files. Get one from `open_shard`.

    Attributes:
        files: The source files.
        stamp: A digest of the files' sizes and times, and of the code that read them.
        errors: For each file, why it could not be read, or None.
    """

    def __init__(self, files: Sequence[Path], stamp: str, buffer: bytes | mmap.mmap) -> None:
        if buffer[-8:] != _MAGIC:
            raise ValueError("not a complete shard")
        index = json.loads(buffer[int.from_bytes(buffer[-16:-8], "little") : -16])
        if index["stamp"] != stamp:
            raise ValueError("a source file has changed")
        self.files, self.stamp = files, stamp
        self.errors: list[str | None] = index["errors"]
        self._scenes: list[list[dict[str, Any]]] = index["scenes"]
        self._buffer = buffer

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen_shard, (self.files, self.stamp)

    def entries(self, file: int, folder: str) -> list[SceneEntry]:
        """Return an entry for each scene in one of the files."""
        return [
            SceneEntry(
                functools.partial(self.read_scene, file, number),
                key=f"{self.stamp}/{file}/{number}",
                source=str(self.files[file]),
                folder=folder,
                **scene["entry"],
            )
            for number, scene in enumerate(self._scenes[file])
        ]

    def read_scene(self, file: int, number: int) -> Scene:
        """Return one scene of one file."""
        start, end = self._scenes[file][number]["span"]
        scene: Scene = unpack(json.loads(self._buffer[start:end]), self._buffer)
        return scene


def open_shard(files: Sequence[Path], on_read: Callable[[], Any] = lambda: None) -> Shard:
    """Return the files' shard, reading them only if the cache has no current one. `on_read` is called after each."""
    path = cache_folder() / f"{_digest([str(file) for file in files])}.shard"
    stamp = _stamp(files)
    shard = _open_shards.get((path, stamp))
    if shard is None:
        try:
            with path.open("rb") as cached:
                shard = Shard(files, stamp, _map(cached))
        except (OSError, ValueError) as error:
            logging.getLogger(__name__).debug("Rebuilding %s: %s", path, error)
            shard = Shard(files, stamp, _build(path, files, stamp, on_read))
        _open_shards[path, stamp] = shard
    return shard


def _reopen_shard(files: Sequence[Path], stamp: str) -> Shard:
    if _stamp(files) != stamp:
        raise SceneError(f"A file from {files[0]} to {files[-1]} changed after it was loaded. Load the scenes again.")
    return open_shard(files)


def _build(path: Path, files: Sequence[Path], stamp: str, on_read: Callable[[], Any]) -> bytes | mmap.mmap:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, temporary = tempfile.mkstemp(dir=path.parent, suffix=".part")
        try:
            with open(handle, "w+b") as out:
                _write(out, files, stamp, on_read)
                out.flush()
                os.replace(temporary, path)
                return _map(out)
        finally:
            Path(temporary).unlink(missing_ok=True)
    except OSError as error:
        warnings.warn(
            f"Cannot write the scene cache in {path.parent} ({error.strerror}), so scenes are held in memory and read "
            "again next time. Set ADV_CACHE_DIR to a writable folder.",
            stacklevel=2,
        )
        memory = io.BytesIO()
        _write(memory, files, stamp, on_read)
        return memory.getvalue()


def _write(out: BinaryIO, files: Sequence[Path], stamp: str, on_read: Callable[[], Any]) -> None:
    index: dict[str, Any] = {"stamp": stamp, "scenes": [], "errors": []}
    for file in files:
        try:
            scenes, error = [_write_scene(out, scene) for scene in formats.read_file(file)], None
        except SceneError as cause:
            scenes, error = [], str(cause)
        index["scenes"].append(scenes)
        index["errors"].append(error)
        on_read()
    offset = out.tell()
    out.write(json.dumps(index).encode() + offset.to_bytes(8, "little") + _MAGIC)


def _write_scene(out: BinaryIO, scene: Scene) -> dict[str, Any]:
    description = json.dumps(pack(scene, out)).encode()
    start = out.tell()
    out.write(description)
    return {"span": [start, out.tell()], "entry": describe(scene)}


def _map(file: BinaryIO) -> mmap.mmap:
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _stamp(files: Sequence[Path]) -> str:
    # ctime catches a changed permission, and an edit that keeps the size and restores mtime.
    stats = [(str(file), (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in files]
    return _digest([_reader_version(), stats])


@functools.cache
def _reader_version() -> str:
    package = Path(__file__).parent
    sources = sorted([*package.glob("*.py"), *package.glob("formats/*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]
