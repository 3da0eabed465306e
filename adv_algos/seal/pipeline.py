"""Runs all stages of SEAL's learning. Each is saved as it ends, so an interruption loses only the current one."""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from adv_algos.common.fitting import seeded_torch
from adv_algos.common.torch_threads import torch_threads
from adv_algos.jobs.work_folders import JobFiles, open_work_folder
from adv_algos.seal.candidate_prior import collect_choices, fit_prior
from adv_algos.seal.demonstrations import collect_demonstrations
from adv_algos.seal.objective import collect_outcomes, fit_objective
from adv_algos.seal.skills import fit_skills
from adv_algos.seal.weights import FILE_NAME, FORMAT_VERSION, SHAPES, SealWeights, load_weights
from adv_envs._support.arguments import check_choice, check_number
from adv_envs._support.array_files import reading_arrays, save_arrays
from adv_envs._support.files import write_atomically
from adv_envs.adversaries.prior import save_prior
from adv_envs.scenes import Data, SceneSet
from adv_envs.scenes.loading import drivable_split
from adv_envs.sim.bank import shared_bank
from adv_envs.sim.sensors.layout import LAYOUTS

PRIOR_FILE, FIGURES_FILE = "prior.npz", "figures.json"
_RESULTS = (PRIOR_FILE, FIGURES_FILE, FILE_NAME)
# These counts hold at an effort of 1.
_SCENES, _EGOS, _EPISODES = 1000, 2048, 4096
_PRIOR_STEPS, _OBJECTIVE_STEPS, _SKILL_STEPS = 3000, 6000, 8000


@torch_threads()
def train_seal(
    out: str | os.PathLike[str],
    data: Data = None,
    split: str = "train",
    *,
    skip_bad: bool = False,
    layout: str = "default",
    effort: float = 1.0,
    seed: int = 0,
    overwrite: bool = False,
) -> dict[str, float]:
    """Write `seal.npz` and `prior.npz` into a folder, and return the held-out figures.

    Args:
        out: The folder to write into. An unfinished run in it resumes if it had the same arguments.
        data: The scenes to learn from. None means synthetic ones.
        split: The split of those scenes to use.
        skip_bad: Whether to leave out scenes that cannot be used.
        layout: The layout of the observations that the skills read, "default" or "metadrive".
        effort: A factor on the number of scenes drawn (1000), of episodes and of gradient steps.
        seed: The seed of all random draws.
        overwrite: Whether to start afresh in a folder that holds other work.
    """
    check_choice("layout", layout, LAYOUTS)
    check_number("effort", effort, 0.001, 100)
    check_number("seed", seed, 0, 2**32, integer=True)
    everything = drivable_split(data, split, skip_bad)
    drawn = np.sort(np.random.default_rng(seed).permutation(len(everything))[: max(round(effort * _SCENES), 10)])
    scenes = SceneSet(everything.entries[index] for index in drawn)
    settings = {
        "data": [(entry.fingerprint, entry.digest) for entry in scenes.entries],
        "layout": layout,
        "effort": effort,
        "seed": seed,
    }
    sources = (entry.source for entry in scenes.entries)
    with open_work_folder(out, settings, _FILES, sources, overwrite) as folder:
        learned = _learn(scenes, folder.progress, layout, effort, seed)
        figures = {name: value.item() for name, value in learned.items() if value.ndim == 0 and name != "version"}
        with folder.new_result() as new:
            save_prior(new / PRIOR_FILE, learned["hidden"], learned["output"])
            write_atomically(new / FIGURES_FILE, json.dumps(figures, indent=2).encode())
            SealWeights(str(folder.path), layout, {name: learned[name] for name in SHAPES}).save(new / FILE_NAME)
    return figures


def _list_result(folder: Path) -> tuple[str, ...]:
    load_weights(folder)
    return _RESULTS


_FILES = JobFiles(_RESULTS, r"(choices|prior|outcomes|objective|demonstrations|skills)\.npz", _list_result)


def _learn(scenes: SceneSet, progress: Path, layout: str, effort: float, seed: int) -> dict[str, Any]:
    """Return the arrays and the figures of the prior, the objective and the skills."""
    bank = shared_bank(scenes)  # While this reference lives, the stages share the packed scenes.

    def scaled(count: int) -> int:
        return max(round(effort * count), 8)

    def stage(name: str, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        return _stage(progress / f"{name}.npz", work, seed)

    choices = stage("choices", lambda: collect_choices(bank.scenes, seed))
    prior = stage("prior", lambda: fit_prior(choices, scaled(_PRIOR_STEPS)))
    outcomes = stage("outcomes", lambda: collect_outcomes(scenes, scaled(_EGOS), seed))
    objective = stage("objective", lambda: fit_objective(outcomes, scaled(_OBJECTIVE_STEPS)))
    demonstrations = stage("demonstrations", lambda: collect_demonstrations(scenes, scaled(_EPISODES), layout, seed))
    return prior | objective | stage("skills", lambda: fit_skills(demonstrations, scaled(_SKILL_STEPS)))


def _stage(path: Path, work: Callable[[], dict[str, Any]], seed: int) -> dict[str, Any]:
    if path.exists():
        print(f"{path.stem}: kept from before", file=sys.stderr)
    else:
        start = time.perf_counter()
        with seeded_torch(seed):
            save_arrays(path, version=FORMAT_VERSION, **work())
        print(f"{path.stem}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
    with reading_arrays(path, "finished stage", "--overwrite to start afresh", FORMAT_VERSION, 2**40) as arrays:
        return arrays
