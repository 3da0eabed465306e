"""Writing scenes in standard formats."""

import contextlib
import functools
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from tqdm import tqdm

from adv_envs._support.arguments import check_choice
from adv_envs.errors import InputError
from adv_envs.scenes.formats.openscenario.versions import ScenarioRunner, Standard
from adv_envs.scenes.formats.openscenario.writer import write_openscenario
from adv_envs.scenes.formats.scenarionet.writer import write_scenarionet
from adv_envs.scenes.loading import Data, load_scenes
from adv_envs.scenes.scene import Scene
from adv_envs.scenes.staging import check_unused, staged
from adv_envs.scenes.suites import suite_of

# A writer takes each scene with its split, an existing folder, and whether the ego is free.
WRITERS: dict[str, Callable[[Iterable[tuple[Scene, str]], Path, bool], None]] = {
    "scenarionet": write_scenarionet,
    "openscenario": functools.partial(write_openscenario, version=Standard()),
    "openscenario-1.0": functools.partial(write_openscenario, version=ScenarioRunner()),
}
EGOS = ("recorded", "free")
_MAX_NAMED = 10


def export_scenes(data: Data, out: str | os.PathLike[str], to: str = "scenarionet", *, ego: str = "recorded") -> Path:
    """Write scenes into a new or empty folder, and return it. The folder is filled whole or not at all.

    Args:
        data: Whatever `load_scenes` takes. Scenes from train, val and test folders stay in such folders.
        out: The folder.
        to: "scenarionet", "openscenario" for version 1.2, or "openscenario-1.0" for CARLA's ScenarioRunner.
        ego: With "recorded", the ego of a failure drives as it did in the crash, and any other follows its log. With
            "free", the ego has a start and a route, and is left to your own controller.
    """
    check_choice("to", to, WRITERS)
    check_choice("ego", ego, EGOS)
    folder = check_destination(out)
    without_path: list[str] = []

    def loaded() -> Iterator[tuple[Scene, str]]:
        for entry in tqdm(scenes.entries, desc="Writing", unit="scene", delay=1.0, leave=False, disable=None):
            scene = entry.load()
            if ego == "recorded" and scene.crash and scene.crash.paths is None:
                without_path.append(scene.id)
            # A suite's cases have splits without having been in folders.
            yield scene, "" if suite_of(entry) and not entry.source else entry.folder

    scenes = load_scenes(data)
    with _reporting_write_errors(out), staged(folder) as staging:
        WRITERS[to](loaded(), staging, ego == "free")
    if without_path:
        names = ", ".join(map(repr, without_path[:_MAX_NAMED])) + (", ..." if len(without_path) > _MAX_NAMED else "")
        warnings.warn(
            f"The exports of {len(without_path)} failures may hold no collision: {names}. Version 0.2.0 did not store "
            "how the ego drove, so it follows the log. Run `adv attack` again and export the new failures, or leave "
            "the ego to your own controller with ego='free' (--ego free).",
            stacklevel=2,
        )
    return folder


def check_destination(out: str | os.PathLike[str]) -> Path:
    """Return the absolute path of a folder to export into, and refuse one that is neither new nor empty."""
    folder = Path(out).expanduser().resolve()
    with _reporting_write_errors(out):
        check_unused(folder)
    return folder


@contextlib.contextmanager
def _reporting_write_errors(out: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{out}: cannot be written ({error.strerror}). Choose another place.") from error
