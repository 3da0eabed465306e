"""One training run, from RL Zoo's flags to its run folder."""

import argparse
import importlib
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3
from stable_baselines3.common.utils import set_random_seed

from adv_algos.common.torch_threads import torch_threads
from adv_algos.models.algorithms import algorithm_names
from adv_algos.models.tasks import plain_id
from adv_algos.zoo.base_manager import BaseManager
from adv_algos.zoo.flags import DEFERRED_DEFAULTS, changed, parse_flags
from adv_algos.zoo.hyperparameters import blaming
from adv_algos.zoo.manager import BatchedExperimentManager
from adv_algos.zoo.resuming import Resumed
from adv_envs import ENVIRONMENTS
from adv_envs._support.arguments import check_choice, check_number
from adv_envs.errors import InputError

MAX_SEED = 2**32 - 1


def train(algo: str | None = None, env_id: str | None = None, zoo_flags: Sequence[Any] = (), **env_kwargs: Any) -> Path:
    """Train from the shipped YAML, as `adv train` does, and return the run folder.

    Args:
        algo: The name of one of our algorithms or of RL Zoo's. The default is that of the model to resume, or "ppo".
        env_id: The environment. The default is that of the model to resume, or "AdvWaymo-v0". An environment from
            another package is trained as in the plain zoo.
        zoo_flags: Any of RL Zoo's command-line flags, such as `["-n", "100000"]`.
        **env_kwargs: Arguments of the environment, which outrank those of the YAML and of `--env-kwargs`.
    """
    return Path(run_training(read_flags(algo, env_id, zoo_flags), env_kwargs).save_path)


def read_flags(algo: str | None, env_id: str | None, zoo_flags: Sequence[Any]) -> argparse.Namespace:
    """Return the flags that the arguments of `train` stand for."""
    flags = parse_flags(zoo_flags)
    return changed(flags, algo=flags.algo or algo, env=flags.env or env_id)


def with_algo_and_env(flags: argparse.Namespace) -> argparse.Namespace:
    """Return a copy of the flags that names a known algorithm and environment, which suit any model to resume."""
    resumed = Resumed.find(flags.trained_agent) if flags.trained_agent else None
    algo = flags.algo or (resumed.model.algo() if resumed else "ppo")
    env_id = plain_id(flags.env or (resumed.model.arguments.get("env") if resumed else None) or "AdvWaymo-v0")
    check_choice("algo", algo, algorithm_names())
    for module in flags.gym_packages:
        with blaming(f"--gym-packages {module}"):
            importlib.import_module(module)
    if env_id not in gymnasium.registry:
        check_choice("env", env_id, gymnasium.registry if flags.gym_packages else ENVIRONMENTS)
    if resumed:
        resumed.check(algo)
    return changed(flags, algo=algo, env=env_id)


def run_training(flags: argparse.Namespace, env_kwargs: Mapping[str, Any]) -> BaseManager:
    """Train or search as the flags say, and return the manager that did it."""
    given = {name for name in DEFERRED_DEFAULTS if getattr(flags, name) is not None}
    defaults = {name: value for name, value in DEFERRED_DEFAULTS.items() if name not in given}
    flags = changed(with_algo_and_env(flags), **defaults)
    resumed = Resumed.find(flags.trained_agent) if flags.trained_agent else None
    if resumed:
        flags.trained_agent = str(resumed.model.path)  # The zoo's manager takes only a file.
    if flags.seed < 0:
        flags.seed = int(np.random.default_rng().integers(MAX_SEED))
    check_number("--seed", flags.seed, 0, MAX_SEED, integer=True)
    set_random_seed(flags.seed)
    print(f"Training {flags.algo} on {flags.env} with seed {flags.seed}")
    tracked_run = _start_tracking(flags) if flags.track else None

    manager: BaseManager
    if flags.env in ENVIRONMENTS:
        manager = BatchedExperimentManager(flags, env_kwargs, given, resumed)
    else:
        manager = BaseManager(changed(flags, env_kwargs={**(flags.env_kwargs or {}), **env_kwargs} or None))
    with torch_threads(flags.num_threads if flags.num_threads > 0 else None):
        experiment = manager.setup_experiment()
        if experiment is None:
            manager.hyperparameters_optimization()
            return manager
        model, saved_settings = experiment
        if tracked_run:
            tracked_run.config.setdefaults(vars(flags) | {"saved_hyperparams": saved_settings})
        manager.learn(model)
    manager.save_trained_model(model)
    return manager


def _start_tracking(flags: argparse.Namespace) -> Any:
    """Start a run at Weights & Biases, and point the flags' TensorBoard log to where that run reads it."""
    try:
        wandb = importlib.import_module("wandb")
    except ImportError as error:
        raise InputError("--track needs Weights & Biases. Run: pip install wandb") from error
    name = f"{flags.env}__{flags.algo}__{flags.seed}__{int(time.time())}"
    flags.tensorboard_log = f"runs/{name}"
    return wandb.init(
        name=name,
        project=flags.wandb_project_name,
        entity=flags.wandb_entity,
        group=flags.wandb_group,
        tags=[*flags.wandb_tags, f"v{stable_baselines3.__version__}"],
        config=vars(flags) | {"command": " ".join(sys.orig_argv)},
        sync_tensorboard=True,
        monitor_gym=True,
        save_code=True,
    )
