"""The readers: the only code that knows a file format."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from adv_envs.errors import SceneError
from adv_envs.scenes.formats import scenarionet, scenarionet_index
from adv_envs.scenes.scene import Scene

DESCRIPTION = "ScenarioNet pickles (sd_*.pkl or 0.pkl, 1.pkl, ...)"
_SUFFIXES = (".pkl", ".pickle")


def read_file(path: Path) -> Iterator[Scene]:
    """Yield the scenes in a file, or raise a `SceneError` that names it."""
    try:
        with path.open("rb") as file:
            head = file.read(16)
        if not head:
            raise SceneError("the file is empty. Copy or download it again.")
        if not scenarionet.recognises(head):
            raise SceneError(f"this is not a scene file. Expected {DESCRIPTION}.")
        yield scenarionet.read(path)
    except SceneError as error:
        raise SceneError(f"{path}: {error}") from error
    except OSError as error:
        raise SceneError(f"{path}: cannot be read ({error.strerror}). Check the file and its permissions.") from error


def find_files(root: Path, errors: list[str]) -> list[Path]:
    """Return the scene files below a folder, each once: in a summary's order, or else in natural order.

    Args:
        root: The folder.
        errors: Receives a message for each unreadable folder, bad index file and missing file.
    """
    files: dict[Path, None] = {}
    visited: set[str] = set()

    def unreadable(error: OSError) -> None:
        errors.append(f"{error.filename}: cannot be listed ({error.strerror}). Check its permissions.")

    for folder, subfolders, names in os.walk(root, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(filter(_is_visible, subfolders), key=_natural_key)
        listed = None
        try:
            listed = scenarionet_index.listed_files(Path(folder))
        except SceneError as error:
            errors.append(str(error))
        if listed is None:
            names = sorted(filter(_is_scene_name, names), key=_natural_key)
            listed = [Path(folder, name) for name in names]
        else:
            subfolders.clear()  # A summary may choose a subset on purpose.
        files.update(dict.fromkeys(listed))

    present = [file for file in files if file.is_file()]
    errors += [
        f"{file}: a summary file or a link points here, but there is no such file. Restore it."
        for file in sorted(files.keys() - present)
    ]
    return present


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _is_scene_name(name: str) -> bool:
    return _is_visible(name) and name.lower().endswith(_SUFFIXES) and name not in scenarionet_index.FILE_NAMES


def _natural_key(name: str) -> tuple[list[int | str], str]:
    parts = re.split(r"([0-9]+)", name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
