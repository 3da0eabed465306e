"""The output folder of a long job, which resumes there and never overwrites another's work unasked."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from adv_envs.arguments import check_flag
from adv_envs.errors import InputError
from adv_envs.files import write_atomically

PROGRESS = "progress"  # The subfolder of a job's settings and finished parts. It is removed when the job ends.
_SETTINGS = "settings.json"


def open_work_folder(
    out: str | os.PathLike[str],
    settings: Mapping[str, Any],
    results: Sequence[str],
    read_result: Callable[[Path], Any],
    inputs: Iterable[str],
    overwrite: bool,
) -> Path:
    """Return a folder to work in: a new or empty one, or that of an unfinished job with the same settings.

    Args:
        out: The folder.
        settings: All that shapes the result, as plain values.
        results: The names of what the job writes there at its end. Until then an earlier result stays.
        read_result: Raises `InputError` unless a folder holds a finished result of this kind of job.
        inputs: The files that the job reads.
        overwrite: Start afresh in a folder that holds anything else. Only this kind of job's own files are replaced.
    """
    check_flag("overwrite", overwrite)
    folder, settings = Path(out).expanduser(), json.loads(json.dumps(settings))
    own, remedy = [folder / name for name in (*results, PROGRESS)], "Give another --out"
    places = {path.resolve() for path in own}
    if any(source and places & set(Path(source).resolve().parents) for source in inputs):
        raise InputError(f"{folder}: the scenes lie where the result would be written. {remedy}.")
    try:
        if folder.exists() and any(folder.iterdir()):
            before, finished = _unfinished_settings(folder), _holds(read_result, folder)
            if before is not None and not overwrite:
                if changed := [key for key in settings if before.get(key) != settings[key]]:
                    raise InputError(
                        f"{folder}: its unfinished work differs in its {changed[0]}. Repeat that command to resume. "
                        f"{remedy}, or --overwrite, to start afresh."
                    )
                return folder
            if not overwrite:
                cause = "it holds a finished result" if finished else "it is not empty, and holds no work to resume"
                raise InputError(f"{folder}: {cause}. {remedy}, or --overwrite.")
            if before is not None:
                shutil.rmtree(folder / PROGRESS)
            elif foreign := [path.name for path in (own[-1:] if finished else own) if path.exists()]:
                raise InputError(f"{folder}: its {foreign[0]} is not from this command, and is kept. {remedy}.")
    except OSError as error:
        raise InputError(f"{out}: cannot serve as a folder ({error.strerror}). {remedy}.") from error
    write_atomically(folder / PROGRESS / _SETTINGS, json.dumps({"adv_drive": settings}, indent=2).encode())
    return folder


def _unfinished_settings(folder: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads((folder / PROGRESS / _SETTINGS).read_bytes())["adv_drive"])
    except (FileNotFoundError, NotADirectoryError, KeyError, TypeError, ValueError):
        return None


def _holds(read_result: Callable[[Path], Any], folder: Path) -> bool:
    try:
        read_result(folder)
    except InputError:
        return False
    return True
