"""`harden`, which takes a hardening from its arguments to its folder."""

import dataclasses
import hashlib
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from adv_algos.campaign.driving.campaign import DEFAULT_BUDGET, DrivingCampaign
from adv_algos.campaign.encoding import encode
from adv_algos.campaign.report import JSON_FILE, load_report
from adv_algos.campaign.run import attack
from adv_algos.common.torch_threads import torch_threads
from adv_algos.evaluation.policies import DEFAULT_ENV, load_policy
from adv_algos.hardening.learner import Learner
from adv_algos.hardening.report import Comparison, HardeningReport, compare, write_report
from adv_algos.hardening.rounds import Rounds
from adv_algos.hardening.run_files import (
    AFTER,
    BEFORE,
    FILES,
    ROUNDS_FILE,
    START_MODEL,
    TEST_SCENES,
    Training,
    read_training,
    write_run,
)
from adv_algos.hardening.settings import DEFAULT_ROUNDS, DEFAULT_STEPS, HardeningSettings
from adv_algos.hardening.validation import best_round
from adv_algos.jobs.work_folders import RESTART, open_work_folder
from adv_algos.models.pretrained import located
from adv_algos.models.runs import BEST_MODEL, SavedModel
from adv_algos.models.stored_arguments import storable
from adv_algos.models.tasks import is_saved_model
from adv_algos.zoo.resuming import Resumed
from adv_algos.zoo.training import MAX_SEED
from adv_envs._support.arguments import check_flag, check_number
from adv_envs._support.files import write_atomically
from adv_envs.errors import InputError, SceneError
from adv_envs.scenes import load_scenes
from adv_envs.scenes.stored_crash import POLICY_ARGUMENTS, WORLD_ARGUMENTS

_MAX_ROUNDS = 10_000
ADVERSARIES = ("search", "cat", "rule", "goose", "seal")
_CAMPAIGN_ARGUMENTS = ("data", "skip_bad", *WORLD_ARGUMENTS, *POLICY_ARGUMENTS)


def harden(
    run: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    steps: int = DEFAULT_STEPS,
    rounds: int = DEFAULT_ROUNDS,
    budget: int = DEFAULT_BUDGET,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    hyperparams: Mapping[str, Any] | None = None,
    n_threads: int | None = None,
    overwrite: bool = False,
    **env_kwargs: Any,
) -> dict[str, Any]:
    """Train a driver out of its at-fault crashes, write a new run with a report, and return `hardening.json` as a dict.

    Args:
        run: A run folder, a model's `.zip` or a pretrained name, for AdvWaymo-v0. It is not changed.
        out: The folder. If it holds a hardening with the same arguments, that resumes.
        steps: The training steps of all rounds together.
        rounds: How many times to search and then to train.
        budget: The most episodes on each test scene in the two final campaigns. With 0 there are none.
        seed: The seed of everything.
        settings: Fields of `HardeningSettings`.
        hyperparams: Settings of the algorithm over those of the run, as in its YAML.
        n_threads: The threads that train. The default is that of `adv train`.
        overwrite: Start afresh in a folder that holds other work.
        **env_kwargs: Arguments of the environment over those of the run, such as `data`.
    """
    check_number("steps", steps, 1, integer=True)
    check_number("rounds", rounds, 1, min(steps, _MAX_ROUNDS), integer=True)
    check_number("seed", seed, 0, MAX_SEED, integer=True)
    check_number("budget", budget, 0, integer=True)
    check_flag("overwrite", overwrite)
    if budget:
        campaign = DrivingCampaign()
        campaign.choose_budget(budget, campaign.choose_adversaries(ADVERSARIES, []))
    if n_threads is not None:
        check_number("n_threads", n_threads, 1, 1024, integer=True)
    chosen, folder, start = HardeningSettings.of(settings), Path(out).expanduser(), _find_start(run)
    if folder.resolve() == start.model.path.resolve().parent:
        raise InputError(f"{folder}: it holds the model to harden, which must stay as it is. Give another --out.")

    with torch_threads():
        learner = Learner(start, chosen, env_kwargs, hyperparams or {}, n_threads)
        test_scenes = _digest_of_test_scenes(learner, env_kwargs) if budget else ""
        identity = _identity(start.model, learner) | {"steps": steps, "rounds": rounds, "seed": seed}
        identity = json.loads(json.dumps(identity | {"settings": dataclasses.asdict(chosen)}))
        if overwrite or not _has_finished_rounds(folder, identity):
            sources = (entry.source for entry in (*learner.train_scenes.entries, *learner.val_scenes.entries))
            with open_work_folder(folder, identity, FILES, sources, overwrite) as work:
                player = Rounds(learner, start.model.path, work.progress, chosen, steps, rounds, seed)
                training = _train(player, run if start.is_pretrained else start.model.path, identity)
                with work.new_result() as result_folder:
                    write_run(result_folder, player, training)

    training = read_training(folder)
    given = {name: value for name, value in env_kwargs.items() if name in _CAMPAIGN_ARGUMENTS}
    test = None
    if budget:
        _keep_test_scenes(folder, test_scenes)
        test = _test(folder, training, budget, seed, overwrite, given)
    report = HardeningReport(training=training, test=test)
    # A report of campaigns is never replaced by one without them.
    if test or not (folder / BEFORE / JSON_FILE).exists():
        write_report(folder, report)
    return encode(report)


def _find_start(run: str | os.PathLike[str]) -> Resumed:
    """Return the model that `adv attack` would test, or refuse what is no saved driver."""
    path = located(run)
    if not (isinstance(path, str | os.PathLike) and (os.path.isdir(path) or is_saved_model(path))):
        raise InputError(
            f"{run!r} is no run folder, model .zip or pretrained name, and only such a model can learn. "
            "Give one from `adv train`, or ppo_driver. To test a planner, use `adv attack`."
        )
    policy = load_policy(run)
    assert policy.run is not None
    env_id = policy.env_id or policy.run.arguments.get("env") or DEFAULT_ENV
    if env_id.rpartition(":")[2] != DEFAULT_ENV:
        remedy = "For a follower, use `adv train --algo harden`" if "ACC" in env_id else "Give one of those"
        raise InputError(
            f"{run}: it is a model for {env_id}, and only drivers for {DEFAULT_ENV} are hardened. {remedy}."
        )
    return Resumed(policy.run, path is not run)


def _digest_of_test_scenes(learner: Learner, env_kwargs: Mapping[str, Any]) -> str:
    """Return a digest of the scenes that the final campaigns will play, or refuse now the data that has none."""
    source, seen = {**learner.record.config["env_kwargs"], **env_kwargs}, learner.record.seen_scenes
    scenes = load_scenes(source["data"], skip_bad=source.get("skip_bad", False))
    assert seen is not None
    unseen = [(entry.fingerprint, entry.digest) for entry in scenes.entries if not seen.contains(entry)]
    if not unseen:
        raise SceneError(
            f"All {len(scenes)} scenes serve for training or validation, so none is left for the final report. Give "
            "--data with test scenes, or --budget 0 to do without that report."
        )
    return hashlib.sha256(json.dumps(unseen).encode()).hexdigest()


def _keep_test_scenes(folder: Path, digest: str) -> None:
    """Note which scenes the campaigns play, and refuse to go on with campaigns that played others."""
    path, has_campaign = folder / TEST_SCENES, any((folder / name / JSON_FILE).exists() for name in (BEFORE, AFTER))
    if has_campaign and path.exists() and path.read_text() != digest:
        raise InputError(
            f"{folder}: its campaigns played other test scenes than the data has now. Remove the folders {BEFORE} and "
            f"{AFTER} there to attack again."
        )
    write_atomically(path, digest.encode())


def _identity(start: SavedModel, learner: Learner) -> dict[str, Any]:
    """Return digests of the model and the scenes, and the run's settings without the place of its data."""
    config = storable(dict(learner.record.config))
    env_kwargs = {key: value for key, value in config.pop("env_kwargs").items() if key != "data"}
    parts = [[(e.fingerprint, e.digest) for e in part.entries] for part in (learner.train_scenes, learner.val_scenes)]
    return {
        "model": hashlib.sha256(start.path.read_bytes()).hexdigest(),
        "data": hashlib.sha256(json.dumps(parts).encode()).hexdigest(),
        "env_kwargs": env_kwargs,
        "hyperparams": config,
    }


def _has_finished_rounds(folder: Path, identity: Mapping[str, Any]) -> bool:
    """Return whether a folder holds the finished rounds of this hardening. Refuse one with those of another."""
    if not (folder / ROUNDS_FILE).is_file():
        return False
    before = read_training(folder).settings
    changed = [key for key in identity if before.get(key) != identity[key]]
    if changed and not (folder / "progress").exists():
        raise InputError(f"{folder}: it holds a hardening that differs in its {changed[0]}. {RESTART}.")
    return not changed


def _train(rounds: Rounds, start: str | os.PathLike[str], identity: dict[str, Any]) -> Training:
    train, val = rounds.learner.train_scenes, rounds.learner.val_scenes
    kind = " and ".join(train.datasets)
    print(f"Hardening on {len(train)} {kind} scenes and selecting on {len(val)}.", file=sys.stderr)
    done = rounds.finish()
    return Training(
        start=os.fspath(start),
        settings=identity,
        training_scenes=len(train),
        validation_scenes=len(val),
        rounds=done,
        best_round=best_round({each.number: each.score for each in done if each.score}, rounds.settings),
    )


def _test(
    folder: Path, training: Training, budget: int, seed: int, overwrite: bool, env_kwargs: Mapping[str, Any]
) -> Comparison:
    """Attack both models. They carry the same record of seen scenes, so both campaigns play the same unseen ones."""
    reports = []
    for name, model in ((BEFORE, START_MODEL), (AFTER, BEST_MODEL))[: 2 if training.best_round else 1]:
        if not (folder / name / JSON_FILE).is_file():
            print(f"Attacking the model from {name} the hardening, on unseen scenes.", file=sys.stderr)
            options: dict[str, Any] = {
                "adversaries": ADVERSARIES,
                "budget": budget,
                "seed": seed,
                "overwrite": overwrite,
            }
            attack(folder / model, folder / name, **options, **env_kwargs)
        reports.append(load_report(folder / name))
        if (earlier := reports[-1]["settings"]["budget"]) != budget:
            raise InputError(
                f"{folder / name}: this campaign had a budget of {earlier}. Give that, or remove the folders "
                f"{BEFORE} and {AFTER} there to attack again."
            )
    return compare(reports[0], reports[-1])
