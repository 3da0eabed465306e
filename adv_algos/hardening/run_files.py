"""The files that make a hardening's folder a run, and the record of its rounds."""

import contextlib
import dataclasses
import json
from pathlib import Path
from typing import Any

import yaml

from adv_algos.campaign.encoding import decode, encode
from adv_algos.campaign.result_files import list_result
from adv_algos.evaluation.policies import DEFAULT_ENV
from adv_algos.hardening.rounds import PROGRESS_FILES, Round, Rounds
from adv_algos.jobs.work_folders import JobFiles
from adv_algos.models.model_files import SEEN_SCENES, STATISTICS, statistics_beside, write_model
from adv_algos.models.runs import BEST_MODEL, SavedModel
from adv_envs._support.files import write_atomically
from adv_envs.errors import InputError

FORMAT_VERSION = 1
START_MODEL, LAST_MODEL, ROUNDS_FILE = "start_model.zip", f"{DEFAULT_ENV}.zip", "rounds.json"
BEFORE, AFTER, HTML_FILE, JSON_FILE = "before", "after", "hardening.html", "hardening.json"
_MODELS = (START_MODEL, BEST_MODEL, LAST_MODEL)
TEST_SCENES = "test_scenes.sha256"
_STATISTICS_FILES = [statistics_beside(Path(name)).name for name in _MODELS[:2]]
_PLAIN_FILES = (*_MODELS, *_STATISTICS_FILES, HTML_FILE, JSON_FILE, TEST_SCENES)
_SETTINGS_FILES = ("config.yml", "args.yml", SEEN_SCENES, STATISTICS)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Training:
    """The content of `rounds.json`.

    Attributes:
        start: The name or the file of the starting model.
        settings: All that shaped the models, as plain values.
        training_scenes: How many scenes it searched and learned on.
        validation_scenes: How many it selected on.
        rounds: Round 0, which is the starting model, and each round that followed.
        best_round: The round whose model is `best_model.zip`.
    """

    format_version: int = FORMAT_VERSION
    start: str
    settings: dict[str, Any]
    training_scenes: int
    validation_scenes: int
    rounds: list[Round]
    best_round: int


def read_training(folder: Path) -> Training:
    """Return the record of a folder's finished rounds, or refuse the folder."""
    path = folder / ROUNDS_FILE
    try:
        training = decode(Training, json.loads(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: no record of a hardening was read ({error}). Give another --out.") from error
    if training.format_version > FORMAT_VERSION:
        raise InputError(f"{path}: a later version of adv-drive wrote it. Upgrade adv-drive.")
    return training


def write_run(folder: Path, rounds: Rounds, training: Training) -> None:
    """Write the models and the settings in RL Zoo's layout. Every model carries all the scenes that were seen."""
    record, settings_folder = rounds.learner.record, folder / DEFAULT_ENV
    for name, number in zip(_MODELS, (0, training.best_round, rounds.count), strict=True):
        saved = SavedModel.find(rounds.model_path(number))
        statistics_path = settings_folder / STATISTICS if name == LAST_MODEL else None
        write_model(saved.path, folder / name, record, saved.statistics(), statistics_path)
    write_atomically(settings_folder / "config.yml", yaml.dump(dict(record.config)).encode())
    write_atomically(settings_folder / "args.yml", yaml.dump(record.arguments).encode())
    assert record.seen_scenes is not None
    write_atomically(settings_folder / SEEN_SCENES, record.seen_scenes.to_bytes())
    write_atomically(folder / ROUNDS_FILE, json.dumps(encode(training), indent=2, allow_nan=False).encode())


def _list_files(folder: Path) -> list[str]:
    """Return the files of a finished hardening. Its reports count, since they would not describe another model."""
    read_training(folder)
    files = [*_PLAIN_FILES, *(f"{DEFAULT_ENV}/{name}" for name in _SETTINGS_FILES), ROUNDS_FILE]
    # While a result is replaced, its `rounds.json` lies two folders below the others.
    top = folder if (folder / DEFAULT_ENV).exists() else folder.parent.parent
    for name in (BEFORE, AFTER):
        with contextlib.suppress(InputError):
            files += [f"{name}/{file}" for file in list_result(top / name)]
    return files


_CAMPAIGN_FOLDERS = [f"{name}/{part}" for name in (BEFORE, AFTER) for part in ("failures", "incidents")]
FILES = JobFiles(
    (*_CAMPAIGN_FOLDERS, BEFORE, AFTER, DEFAULT_ENV, *_PLAIN_FILES, ROUNDS_FILE), PROGRESS_FILES, _list_files
)
