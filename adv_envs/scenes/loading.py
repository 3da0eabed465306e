"""`load_scenes`: from paths to a `SceneSet`."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from adv_envs.errors import SceneError
from adv_envs.scenes import notices
from adv_envs.scenes.formats.lanelet.projection import checked_origin
from adv_envs.scenes.procedural import DEFAULT_COUNT, KINDS, MAX_COUNT, synthetic_scenes
from adv_envs.scenes.reading import PathReader
from adv_envs.scenes.scene import Scene
from adv_envs.scenes.scene_set import SceneEntry, SceneSet
from adv_envs.scenes.suites import DATA_NAME, suite_scenes

Source = str | os.PathLike[str] | Scene | SceneSet
Data = Source | Sequence[Source] | None
DEFAULT_DATA = "synthetic-city:1000"
DEFAULT_DATA_OF_0_2 = "synthetic:1000"  # What a run or a report of that version means if it names no data.
_SYNTHETIC = re.compile(f"synthetic(-({'|'.join(KINDS)}))?")
_MAX_DIGITS = 100


def load_scenes(path: Data = None, *, skip_bad: bool = False, map_origin: Sequence[float] | None = None) -> SceneSet:
    """Read scenes, detecting the format from the content. Warnings say what was corrected or passed over.

    Args:
        path: A file, a folder (searched recursively), a `Scene`, a `SceneSet`, or a list of them. None gives
            "synthetic-city:1000". Synthetic scenes are named "synthetic-KIND:COUNT:SEED", with a kind of
            `synthetic_scenes`. The kind, the seed, or the count and the seed may be left out. "ncap" and "r157" give
            the cases of a standard suite, "ncap-twins" their harmless twins, and "ncap:CPNA,CPFA" some families.
        skip_bad: Leave out files that cannot be read and scenes that cannot be driven, and list them in
            `SceneSet.skipped`. By default an unreadable file is an error.
        map_origin: The latitude and longitude [degrees] of the tracks' point (0, 0), for Lanelet2 maps that have real
            latitudes. It replaces the origin in a file beside the map.

    Raises:
        SceneError: A file cannot be read, or there is no scene.
        FileNotFoundError: A path does not exist.
    """
    origin = None if map_origin is None else checked_origin(map_origin, "map_origin")
    if path is None:
        return _synthetic(DEFAULT_DATA)
    if isinstance(path, SceneSet) and not skip_bad:
        return path
    sources = [_set_or_path(source) for source in (path if isinstance(path, list | tuple) else [path])]
    paths = [source for source in sources if isinstance(source, Path)]
    reader = PathReader(paths, origin, path_names_count=len(sources) > 1)
    from_paths, errors = reader.entries(), reader.errors
    remaining = iter(from_paths)
    entries: list[SceneEntry] = []
    for source in sources:
        entries += next(remaining) if isinstance(source, Path) else source.entries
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
        notices.warn(f"Skipped {len(errors)} bad files or scenes. The first: {errors[0]}")
    passed_over, unknown_folders = reader.passed_over(), reader.unknown_folders()
    gathered = notices.gather((entry.source, entry.notices) for group in from_paths for entry in group)
    notices.announce(gathered, passed_over, unknown_folders)
    return SceneSet(entries, errors, passed_over=map(str, passed_over), unknown_folders=unknown_folders)


def filled_split(everything: SceneSet, split: str) -> SceneSet:
    """Return a split, or refuse it if it is empty."""
    scenes = everything.split(split)
    if not len(scenes):
        is_one_drive = split in ("val", "test") and len(everything) > 1 and len(set(everything.drives())) == 1
        cause = ", which all show one drive" if is_one_drive else ""
        raise SceneError(
            f"split={split!r} holds none of the {len(everything)} scenes{cause}. Use split='all', or more scenes."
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


def is_synthetic(data: object) -> bool:
    """Return whether `data` is a name of synthetic scenes. A file or folder of that name comes first."""
    if not isinstance(data, str) or os.path.exists(data):
        return False
    return bool(_SYNTHETIC.fullmatch(data.partition(":")[0]) or DATA_NAME.fullmatch(data))


def _set_or_path(source: object) -> SceneSet | Path:
    if isinstance(source, Scene | SceneSet):
        return source if isinstance(source, SceneSet) else SceneSet([source])
    if is_synthetic(source):
        return _synthetic(str(source))
    if isinstance(source, str | os.PathLike) and os.fspath(source):
        return Path(source)
    raise SceneError(f"data={source!r} is not a path, a Scene or a SceneSet. Give one of those, or a list.")


def _synthetic(name: str) -> SceneSet:
    if DATA_NAME.fullmatch(name):
        return suite_scenes(name)
    prefix, *numbers = name.split(":")
    if len(numbers) > 2 or not all(number.isdecimal() and len(number) <= _MAX_DIGITS for number in numbers):
        raise SceneError(f"data={name!r} is malformed. Write '{prefix}:COUNT' or '{prefix}:COUNT:SEED'.")
    count = int(numbers[0]) if numbers else DEFAULT_COUNT
    seed = int(numbers[1]) if len(numbers) == 2 else 0
    if not 1 <= count <= MAX_COUNT:
        raise SceneError(f"data={name!r} asks for {count:,} scenes. Give a count from 1 to {MAX_COUNT:,}.")
    return synthetic_scenes(count, seed, prefix.partition("-")[2] or "mixed")
