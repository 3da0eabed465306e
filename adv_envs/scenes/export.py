"""Writing scenes in standard formats."""

import os
import shutil
import uuid
from pathlib import Path

from tqdm import tqdm

from adv_envs.arguments import check_choice
from adv_envs.errors import InputError
from adv_envs.scenes.formats import openscenario, scenarionet_writer
from adv_envs.scenes.loading import Data, load_scenes

WRITERS = {"scenarionet": scenarionet_writer.write, "openscenario": openscenario.write}


def export_scenes(data: Data, out: str | os.PathLike[str], to: str = "scenarionet") -> Path:
    """Write scenes into a new or empty folder, and return it. The folder is filled whole or not at all.

    Args:
        data: Whatever `load_scenes` takes. Scenes from train, val and test folders stay in such folders.
        out: The folder.
        to: "scenarionet" or "openscenario".
    """
    check_choice("to", to, WRITERS)
    folder = Path(out).expanduser().resolve()
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{out}: exists and is not an empty folder. Nothing is overwritten: give a new one.")
    scenes = load_scenes(data)
    # Hidden, and inside an existing folder: that may be a mount point or the current one, and cannot be replaced.
    staging = (folder if folder.exists() else folder.parent) / f".{uuid.uuid4().hex}.part"
    try:
        staging.mkdir(parents=True)
        entries = tqdm(scenes.entries, desc="Writing", unit="scene", delay=1.0, leave=False, disable=None)
        WRITERS[to](((entry.load(), entry.folder) for entry in entries), staging)
        if staging.parent == folder:
            for item in staging.iterdir():
                item.rename(folder / item.name)
        else:
            staging.rename(folder)
    except OSError as error:
        raise InputError(f"{out}: cannot be written ({error.strerror}). Choose another place.") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return folder
