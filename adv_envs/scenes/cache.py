"""The scene cache: the scenes of a group of source files, packed into one memory-mapped shard.

A shard is written under a temporary name and renamed, so readers and other writers never see half of one. It stays
mapped while its scenes are in use, so deleting the cache harms no running program.

Layout: arrays and a JSON description for each scene, a JSON index, then the index's offset and `_MAGIC`.
"""

import contextlib
import functools
import hashlib
import io
import json
import logging
import mmap
import os
import tempfile
import time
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
_ABANDONED_AFTER = 600  # s without a write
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
        self._companions: dict[str, list[int] | None] = index["companions"]
        self._key, self._buffer = _digest([stamp, self._companions]), buffer

    def companions_unchanged(self) -> bool:
        """Return whether the maps and other files that were read along with the sources are as they were."""
        return all(_state(Path(file)) == state for file, state in self._companions.items())

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen_shard, (self.files, self.stamp)

    def entries(self, file: int, folder: str) -> list[SceneEntry]:
        """Return an entry for each scene in one of the files."""
        return [
            SceneEntry(
                functools.partial(self.read_scene, file, number),
                key=f"{self._key}/{file}/{number}",
                source=str(self.files[file]),
                folder=folder,
                **scene["entry"],
            )
            for number, scene in enumerate(self._scenes[file])
        ]

    def read_scene(self, file: int, number: int) -> Scene:
        """Return one scene of one file."""
        start, end = self._scenes[file][number]["span"]
        try:
            scene: Scene = unpack(json.loads(self._buffer[start:end]), self._buffer)
        except (ValueError, LookupError, TypeError) as error:
            raise SceneError(f"The cached copy of {self.files[file]} is damaged. Delete {cache_folder()}.") from error
        return scene


def cached_shard(files: Sequence[Path]) -> Shard | None:
    """Return the files' shard if the cache has a current one."""
    path, stamp = _shard_path(files), _stamp(files)
    shard = _open_shards.get((path, stamp))
    if shard is None or not shard.companions_unchanged():
        try:
            with path.open("rb") as cached:
                shard = _open_shards[path, stamp] = Shard(files, stamp, _map(cached))
        except (OSError, ValueError) as error:
            logging.getLogger(__name__).debug("%s must be built: %s", path, error)
            return None
    return shard if shard.companions_unchanged() else None


def open_shard(files: Sequence[Path], on_read: Callable[[int], Any] = lambda size: None) -> Shard:
    """Return the files' shard, reading them only if need be. `on_read` is called with the size of each file read."""
    shard = cached_shard(files)
    if shard is None:
        path, stamp = _shard_path(files), _stamp(files)
        shard = _open_shards[path, stamp] = Shard(files, stamp, _build(path, files, stamp, on_read))
    return shard


def is_writable() -> bool:
    """Return whether shards can be written."""
    nearest = next(
        folder for folder in (cache_folder().absolute(), *cache_folder().absolute().parents) if folder.exists()
    )
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def _shard_path(files: Sequence[Path]) -> Path:
    return cache_folder() / f"{_digest([str(file) for file in files])}.shard"


def _remove_abandoned(folder: Path) -> None:
    """Delete what killed writers left behind."""
    for part in folder.glob("*.part"):
        with contextlib.suppress(FileNotFoundError):  # Its writer or another cleaner was faster.
            if time.time() - part.stat().st_mtime > _ABANDONED_AFTER:
                part.unlink()


def _reopen_shard(files: Sequence[Path], stamp: str) -> Shard:
    if _stamp(files) != stamp:
        raise SceneError(f"A file from {files[0]} to {files[-1]} changed after it was loaded. Load the scenes again.")
    return open_shard(files)


def _build(path: Path, files: Sequence[Path], stamp: str, on_read: Callable[[int], Any]) -> bytes | mmap.mmap:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(path.parent)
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


def _write(out: BinaryIO, files: Sequence[Path], stamp: str, on_read: Callable[[int], Any]) -> None:
    index: dict[str, Any] = {"stamp": stamp, "scenes": [], "errors": [], "companions": {}}

    def depend_on(companions: list[Path]) -> None:
        index["companions"].update({str(companion): _state(companion) for companion in companions})

    for file in files:
        try:
            scenes, error = [_write_scene(out, scene) for scene in formats.read_file(file, depend_on)], None
        except SceneError as cause:
            scenes, error = [], str(cause)
        index["scenes"].append(scenes)
        index["errors"].append(error)
        on_read(file.stat().st_size)
    offset = out.tell()
    out.write(json.dumps(index).encode() + offset.to_bytes(8, "little") + _MAGIC)


def _write_scene(out: BinaryIO, scene: Scene) -> dict[str, Any]:
    description = json.dumps(pack(scene, out)).encode()
    start = out.tell()
    out.write(description)
    return {"span": [start, out.tell()], "entry": describe(scene)}


def _map(file: BinaryIO) -> mmap.mmap:
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _state(file: Path) -> list[int] | None:
    """Return what changes when a file does, or None if there is no such file."""
    if not os.path.exists(file):
        return None
    stat = file.stat()
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]  # ctime catches an edit that restores mtime.


def _stamp(files: Sequence[Path]) -> str:
    return _digest([_reader_version(), [(str(file), _state(file)) for file in files]])


@functools.cache
def _reader_version() -> str:
    package = Path(__file__).parent
    sources = sorted([*package.glob("*.py"), *package.glob("formats/*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]
