"""`load_scenes`: from paths to a `SceneSet`."""

import functools
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from adv_envs.errors import MissingPathError, SceneError
from adv_envs.scenes import formats, splits
from adv_envs.scenes.cache_filling import open_shards
from adv_envs.scenes.formats.finding import find_files
from adv_envs.scenes.procedural import DEFAULT_COUNT, KINDS, synthetic_scenes
from adv_envs.scenes.scene import Scene
from adv_envs.scenes.scene_set import SceneEntry, SceneSet

Source = str | os.PathLike[str] | Scene | SceneSet
Data = Source | Sequence[Source] | None
_SYNTHETIC = re.compile(f"synthetic(-({'|'.join(KINDS)}))?")


def load_scenes(path: Data = None, *, skip_bad: bool = False) -> SceneSet:
    """Read scenes, telling the format from the content.

    Args:
        path: A file, a folder (searched recursively), a `Scene`, a `SceneSet`, or a list of them. None gives the
            synthetic scenes, and "synthetic:COUNT" or "synthetic:COUNT:SEED" gives other synthetic ones. With a kind
            of `synthetic_scenes` it is "synthetic-KIND:COUNT:SEED".
        skip_bad: Leave out files that cannot be read and scenes that cannot be driven, and list them in
            `SceneSet.skipped`. By default an unreadable file is an error.

    Raises:
        SceneError: A file cannot be read, or there is no scene.
        FileNotFoundError: A path does not exist.
    """
    if path is None:
        return synthetic_scenes()
    if isinstance(path, SceneSet) and not skip_bad:
        return path
    sources = list(path) if isinstance(path, list | tuple) else [path]
    entries: list[SceneEntry] = []
    errors: list[str] = []
    seen: set[Path] = set()
    for source in sources:
        if isinstance(source, Scene | SceneSet):
            entries += (source if isinstance(source, SceneSet) else SceneSet([source])).entries
        elif isinstance(source, str) and _SYNTHETIC.fullmatch(source.partition(":")[0]) and not os.path.exists(source):
            entries += _synthetic(source).entries
        elif isinstance(source, str | os.PathLike) and os.fspath(source):
            entries += _read_path(Path(source), seen, errors, name_is_split=len(sources) > 1)
        else:
            raise SceneError(f"data={source!r} is not a path, a Scene or a SceneSet. Give one of those, or a list.")
    if errors and not (skip_bad and entries):
        more = f" {len(errors) - 1} more files are bad too." if len(errors) > 1 else ""
        remedy = " To go on without bad files, pass skip_bad=True (--skip-bad)." if entries else ""
        raise SceneError(errors[0] + more + remedy)
    if skip_bad:
        errors += [f"{entry.source or entry.id}: {entry.problem}." for entry in entries if entry.problem]
        entries = [entry for entry in entries if not entry.problem]
    if not entries:
        raise SceneError(errors[0] if errors else "data holds no scene. Give at least one file, folder or scene.")
    if errors:
        warnings.warn(f"Skipped {len(errors)} bad files or scenes. The first: {errors[0]}", stacklevel=2)
    return SceneSet(entries, errors)


def filled_split(everything: SceneSet, split: str) -> SceneSet:
    """Return a split, or refuse it if it is empty."""
    scenes = everything.split(split)
    if not len(scenes):
        raise SceneError(
            f"split={split!r} holds none of the {len(everything)} scenes. Use split='all', or more scenes."
        )
    return scenes


def drivable_split(data: Data, split: str, skip_bad: bool) -> SceneSet:
    """Return the scenes that an environment runs on, or say why it cannot."""
    scenes = filled_split(load_scenes(data, skip_bad=skip_bad), split)
    bad = [entry for entry in scenes.entries if entry.problem]
    if bad:
        raise SceneError(
            f"{len(bad)} of {len(scenes)} scenes cannot be driven, such as {bad[0].source or repr(bad[0].id)}: "
            f"{bad[0].problem}. Remove them, or pass skip_bad=True (--skip-bad)."
        )
    return scenes


def _synthetic(name: str) -> SceneSet:
    prefix, *numbers = name.split(":")
    if len(numbers) > 2 or not all(number.isdecimal() for number in numbers):
        raise SceneError(f"data={name!r} is malformed. Write 'synthetic:COUNT' or 'synthetic:COUNT:SEED'.")
    count, seed = (*map(int, numbers), *(DEFAULT_COUNT, 0)[len(numbers) :])
    return synthetic_scenes(count, seed, prefix.partition("-")[2] or "mixed")


def _read_path(path: Path, seen: set[Path], errors: list[str], name_is_split: bool) -> list[SceneEntry]:
    """Return the entries under a path. Adds the files to `seen`, and what is wrong with any to `errors`."""
    root = Path(os.path.abspath(path.expanduser()))
    if not root.exists():
        raise MissingPathError(f"{path}: no such file or folder. Check the path, or give none for synthetic scenes.")
    if not (root.is_dir() or root.is_file()):
        raise SceneError(f"{path}: this is a pipe or a device. Save its content to a file.")
    found = find_files(root, errors) if root.is_dir() else [root]
    if not found and not errors:
        raise SceneError(f"{path}: this folder holds no scene files. Expected {formats.DESCRIPTION}.")
    files = []
    for file in found:
        if (real := file.resolve()) not in seen:
            seen.add(real)
            files.append(file)

    base = root.parent if name_is_split else root
    entries = []
    for shard in open_shards(files):
        errors += filter(None, shard.errors)
        for number, file in enumerate(shard.files):
            entries += shard.entries(number, _split_folder(file.parent, base))
    return entries


@functools.lru_cache(maxsize=256)
def _split_folder(folder: Path, base: Path) -> str:
    """Return the split named by the innermost folder below `base` that names one, or ""."""
    parts = folder.relative_to(base).parts if folder.is_relative_to(base) else ()
    names = [splits.FOLDER_NAMES.get(part.lower()) for part in reversed(parts)]
    return next(filter(None, names), "")
