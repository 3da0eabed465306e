"""The output folder of a long job, in which the job resumes. Other files there are never overwritten unasked."""

import contextlib
import dataclasses
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock

import adv_envs
from adv_envs._support.arguments import check_flag
from adv_envs._support.files import holding_lock, remove_abandoned_writes, write_atomically
from adv_envs.errors import InputError

PROGRESS = "progress"  # The subfolder of a job's settings and finished parts. It is removed when the job ends.
RESTART = "Give another --out, or --overwrite to start afresh"
_SETTINGS, _VERSION, _LOCK = "settings.json", "version of adv-drive", ".adv.lock"
# These subfolders of PROGRESS hold a result while it is written, that result once it is whole, and the old marker.
_NEW, _COMPLETE, _REPLACED = "new", "complete", "replaced"


@dataclasses.dataclass(frozen=True)
class JobFiles:
    """What a kind of job writes.

    Attributes:
        results: The names of its result's files and folders. The last is the marker: a file that says it is whole.
        parts: A regular expression for the names of the files that it keeps in `PROGRESS`.
        list_result: Reads the marker in a folder, and returns the relative path of each file of that result. It raises
            `InputError` if there is no marker of this kind of job.
    """

    results: Sequence[str]
    parts: str
    list_result: Callable[[Path], Iterable[str]]


@dataclasses.dataclass(frozen=True)
class WorkFolder:
    """A folder that this process holds for one job."""

    path: Path
    files: JobFiles

    @property
    def progress(self) -> Path:
        """The folder for finished parts."""
        return self.path / PROGRESS

    @contextlib.contextmanager
    def new_result(self) -> Iterator[Path]:
        """Yield an empty folder for the result. If the block succeeds, it replaces the old one and ends the job."""
        new = self.progress / _NEW
        with _reporting_errors(self.path):
            shutil.rmtree(new, ignore_errors=True)
            new.mkdir()
        yield new
        with _reporting_errors(self.path):
            self._refuse_foreign(set(_files_under(new)) - set(map(Path, self._earlier_result(self.path))))
            new.rename(self.progress / _COMPLETE)
            self._move_result_into_place()
            self._remove_progress()

    def prepare(self, settings: Mapping[str, Any], overwrite: bool) -> None:
        """Tidy up after a killed job, and then accept its unfinished work, start afresh or refuse."""
        for folder in filter(Path.is_dir, (self.path, self.progress)):
            remove_abandoned_writes(folder)
        unfinished = self._unfinished_settings()
        if unfinished is None:
            with contextlib.suppress(OSError):
                self.progress.rmdir()  # A job that is killed at its start or end leaves this folder empty.
        else:
            self._move_result_into_place()
        finished = bool(self._earlier_result(self.path))
        if not overwrite and unfinished is not None:
            self._check_same(unfinished, settings)
        elif not overwrite and any(path.name != _LOCK for path in self.path.iterdir()):
            cause = "it holds a finished result" if finished else "it is not empty, and holds no work to resume"
            raise InputError(f"{self.path}: {cause}. Give another --out, or --overwrite.")
        self._refuse_foreign(() if finished else self.files.results)
        if unfinished is None:
            self._refuse_foreign([PROGRESS])
        elif overwrite:
            self._remove_progress()
        write_atomically(self.progress / _SETTINGS, json.dumps({"adv_drive": settings}, indent=2).encode())

    def _check_same(self, before: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        if before.get(_VERSION) != settings[_VERSION]:
            raise InputError(
                f"{self.path}: its unfinished work was begun by adv-drive {before.get(_VERSION, '0.2.0 or earlier')}, "
                f"and only that version can finish it. {RESTART}."
            )
        if changed := [key for key in settings if before.get(key) != settings[key]]:
            raise InputError(
                f"{self.path}: its unfinished work differs in its {changed[0]}. To resume, repeat that command on "
                f"the same files. {RESTART}."
            )

    def _refuse_foreign(self, names: Iterable[str | Path]) -> None:
        if foreign := sorted(name for name in map(str, names) if os.path.lexists(self.path / name)):
            raise InputError(
                f"{self.path}: its {foreign[0]} is not from this command, and is kept. Move it, or give another --out."
            )

    def _move_result_into_place(self) -> None:
        """Replace the earlier result by a complete one, if there is one. A later call finishes an interrupted move."""
        complete, replaced, marker = self.progress / _COMPLETE, self.progress / _REPLACED, self.files.results[-1]
        if (complete / marker).exists():
            # The marker is removed first and added last, so a mixture of two results never looks whole.
            if (self.path / marker).exists():
                replaced.mkdir(exist_ok=True)
                (self.path / marker).replace(replaced / marker)
            for name in self._earlier_result(replaced):
                (self.path / name).unlink(missing_ok=True)
            for name in self.files.results:
                with contextlib.suppress(OSError):
                    (self.path / name).rmdir()  # The new result may not need a folder that the earlier one had.
            (replaced / marker).unlink(missing_ok=True)
            for file in sorted(_files_under(complete), key=lambda file: file == Path(marker)):
                (self.path / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(complete / file, self.path / file)
        shutil.rmtree(complete, ignore_errors=True)

    def _remove_progress(self) -> None:
        for name in (_NEW, _REPLACED):
            shutil.rmtree(self.progress / name, ignore_errors=True)
        for path in self.progress.iterdir():
            if re.fullmatch(self.files.parts, path.name):
                path.unlink()
        (self.progress / _SETTINGS).unlink()  # Until here, the next run knows the folder as ours.
        with contextlib.suppress(OSError):  # The folder stays if the user has put files into it.
            self.progress.rmdir()

    def _earlier_result(self, folder: Path) -> list[str]:
        try:
            return list(self.files.list_result(folder))
        except InputError:
            return []

    def _unfinished_settings(self) -> dict[str, Any] | None:
        try:
            return dict(json.loads((self.progress / _SETTINGS).read_bytes())["adv_drive"])
        except (FileNotFoundError, NotADirectoryError, KeyError, TypeError, ValueError):
            return None


@contextlib.contextmanager
def open_work_folder(
    out: str | os.PathLike[str], settings: Mapping[str, Any], files: JobFiles, inputs: Iterable[str], overwrite: bool
) -> Iterator[WorkFolder]:
    """Hold a folder to work in: a new or empty one, or that of an unfinished job with the same settings.

    Args:
        out: The folder.
        settings: All that shapes the result, as plain values.
        files: What the job writes.
        inputs: The files that the job reads.
        overwrite: Start afresh in a folder that holds anything else. An earlier result stays until the new one is
            whole, and only that result's files are removed.
    """
    check_flag("overwrite", overwrite)
    folder = WorkFolder(Path(out).expanduser(), files)
    places = {(folder.path / name).resolve() for name in (*files.results, PROGRESS)}
    if any(source and places & set(Path(source).resolve().parents) for source in inputs):
        raise InputError(f"{folder.path}: the scenes lie where the result would be written. Give another --out.")
    with contextlib.ExitStack() as held:
        with _reporting_errors(folder.path):
            folder.path.mkdir(parents=True, exist_ok=True)
            held.enter_context(holding_lock(folder.path / _LOCK))
            folder.prepare(json.loads(json.dumps({_VERSION: adv_envs.__version__, **settings})), overwrite)
        yield folder


@contextlib.contextmanager
def _reporting_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except filelock.Timeout as error:
        raise InputError(f"{folder}: another command is working here. Wait for it, or give another --out.") from error
    except OSError as error:
        raise InputError(f"{folder}: cannot serve as a folder ({error.strerror}). Give another --out.") from error


def _files_under(folder: Path) -> list[Path]:
    return [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
