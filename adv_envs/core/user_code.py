"""Importing and calling a user's code. Whatever goes wrong inside a policy becomes a `PolicyError` with its name."""

import contextlib
import contextvars
import os
import pkgutil
import sys
import traceback
from collections.abc import Iterator
from types import TracebackType
from typing import Any

from adv_envs._support.code_origins import is_project_file, is_user_file
from adv_envs._support.watchdog import Call, active_watchdog, describe_place, hang_message
from adv_envs.errors import InputError, PolicyError

_GENERATED_INIT = ("<string>", "__init__")  # The file and the name of a dataclass's frame, which is nobody's code.

policy_is_running = contextvars.ContextVar("policy_is_running", default=False)


class PolicyCall:
    """A block that runs a policy's code, under the time limit of any enclosing `limiting_calls`.

    Args:
        name: The words for the policy at the start of a sentence, such as "The policy 'mine'".
        occasion: The end of the clause "NAME raised ERROR", such as " on import".
    """

    def __init__(self, name: str, occasion: str = "") -> None:
        self._call, self._occasion = Call(name), occasion
        watchdog = active_watchdog.get()
        self._watchdog = watchdog if watchdog and watchdog.call is None else None  # An outer call keeps its limit.

    def __enter__(self) -> None:
        self._token = policy_is_running.set(True)
        if self._watchdog:
            self._watchdog.call = self._call

    def __exit__(self, _: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if self._watchdog:
            self._watchdog.call = None
        policy_is_running.reset(self._token)
        # A policy's `sys.exit(0)` must not pass for success, so it counts as an error too.
        has_failed = self._call.overdue or isinstance(error, Exception | SystemExit)
        if not has_failed or isinstance(error, PolicyError):
            return
        frames = _foreign_frames(trace)
        if self._call.overdue:
            message = hang_message(self._call, _innermost_of_user(frames))
        elif isinstance(error, InputError) and not any(is_user_file(frame.filename) for frame in frames):
            return  # One of our own checks refused its input.
        else:
            message = f"{self._call.name} raised {type(error).__name__}{self._occasion}: {_cause(error, frames)}."
        failure = PolicyError(message)
        if frames:  # As a note, the traceback also arrives from another process.
            failure.add_note("".join(["Traceback of the policy:\n", *traceback.format_list(frames)]).rstrip())
        raise failure from error


def _foreign_frames(trace: TracebackType | None) -> list[traceback.FrameSummary]:
    frames = [frame for frame in traceback.extract_tb(trace) if (frame.filename, frame.name) != _GENERATED_INIT]
    return [frame for frame in frames if not is_project_file(frame.filename) and "<frozen" not in frame.filename]


def _innermost_of_user(frames: list[traceback.FrameSummary]) -> traceback.FrameSummary | None:
    candidates = [frame for frame in frames if is_user_file(frame.filename)] or frames
    return candidates[-1] if candidates else None


def _cause(error: BaseException | None, frames: list[traceback.FrameSummary]) -> str:
    # The message of a SyntaxError already names its place.
    place = "" if isinstance(error, SyntaxError) else describe_place(_innermost_of_user(frames))
    return " ".join(str(error).split()).rstrip(".") + place


def import_named(what: str, name: str) -> Any:
    """Return the object that "module:name" stands for, also from the current folder."""
    with _importing_from_current_folder():
        try:
            return pkgutil.resolve_name(name)
        except Exception as error:
            frames = _foreign_frames(error.__traceback__)
            raise InputError(
                f"{what} {name!r} cannot be imported ({_cause(error, _without_importer(frames))}). "
                "Check the module and the name."
            ) from error


def import_policy(what: str, name: str) -> Any:
    """Return the policy that "module:name" stands for. A wrong name is bad input, and an error in the module is not."""
    with _importing_from_current_folder(), PolicyCall(f"{what} {name!r}", " on import"):
        try:
            return pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            if _without_importer(_foreign_frames(error.__traceback__)):
                raise
            raise InputError(f"{what} {name!r} cannot be imported ({error}). Check the module and the name.") from error


def _without_importer(frames: list[traceback.FrameSummary]) -> list[traceback.FrameSummary]:
    return [frame for frame in frames if frame.name not in ("resolve_name", "import_module")]


@contextlib.contextmanager
def _importing_from_current_folder() -> Iterator[None]:
    folder = os.getcwd()
    sys.path.insert(0, folder)  # A console script does not look there by itself.
    try:
        yield
    finally:
        sys.path.remove(folder)
