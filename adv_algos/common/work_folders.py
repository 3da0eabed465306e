"""The output folder of a long job, which resumes there and never overwrites another's work unasked."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from adv_envs.errors import InputError
from adv_envs.files import write_atomically

PROGRESS = "progress"  # The subfolder of a job's settings and finished parts.
_SETTINGS = "settings.json"


def open_work_folder(
    out: str | os.PathLike[str], settings: Mapping[str, Any], results: Sequence[str], overwrite: bool
) -> Path:
    """Return a folder to work in: a new or empty one, or that of an unfinished job with the same settings.

    Args:
        out: The folder.
        settings: All that shapes the result, as plain values.
        results: The names of what the job writes there. The last is written last, and marks it as finished.
        overwrite: Start afresh in a folder that holds anything else. Only this kind of job's own files are removed.
    """
    folder, settings = Path(out).expanduser(), json.loads(json.dumps(settings))
    try:
        if folder.exists() and any(folder.iterdir()):
            if not overwrite:
                _check_resumable(folder, settings, results[-1])
                return folder
            for path in (folder / name for name in (*reversed(results), PROGRESS)):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{out}: cannot serve as a folder ({error.strerror}). Choose another place.") from error
    write_atomically(folder / PROGRESS / _SETTINGS, json.dumps(settings, indent=2).encode())
    return folder


def _check_resumable(folder: Path, settings: dict[str, Any], last_result: str) -> None:
    remedy = "Give another --out, or --overwrite"
    if (folder / last_result).exists():
        raise InputError(f"{folder}: it holds a finished result. {remedy}.")
    try:
        before = dict(json.loads((folder / PROGRESS / _SETTINGS).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, TypeError, ValueError) as error:
        raise InputError(f"{folder}: it is not empty, and holds no work to resume. {remedy}.") from error
    if changed := [key for key in settings if before.get(key) != settings[key]]:
        raise InputError(
            f"{folder}: its unfinished work has another {changed[0]}. Repeat that command to resume. {remedy}."
        )
