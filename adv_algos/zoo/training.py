"""Runs RL Zoo's `train` with our manager."""

import importlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from adv_algos.common.tasks import plain_id
from adv_algos.zoo.manager import BatchedExperimentManager
from adv_envs import ENVIRONMENTS


def train(algo: str = "ppo", env_id: str = "AdvWaymo-v0", zoo_flags: Sequence[str] = (), **env_kwargs: Any) -> Path:
    """Train from the shipped YAML, as `adv train` does, and return the run folder.

    Args:
        algo: A name from RL Zoo.
        env_id: The environment. One that is not ours gets the plain zoo.
        zoo_flags: Any of RL Zoo's command-line flags, such as `["-n", "100000"]`.
        **env_kwargs: Arguments of the environment, over those of the YAML and of `--env-kwargs`.
    """
    zoo = importlib.import_module("rl_zoo3.train")
    env_id, plain_manager = plain_id(env_id), zoo.ExperimentManager
    managers = []

    def create_manager(arguments: Any, *args: Any, **kwargs: Any) -> Any:
        if env_id in ENVIRONMENTS:
            given = _given_flags(zoo_flags)
            managers.append(BatchedExperimentManager(arguments, *args, overrides=env_kwargs, given=given, **kwargs))
        else:
            managers.append(plain_manager(arguments, *args, **kwargs))
        return managers[-1]

    # The zoo's entry point reads `sys.argv` and takes no manager.
    argv = ["adv train", "--algo", algo, "--env", env_id, *map(str, zoo_flags)]
    with mock.patch.object(sys, "argv", argv), mock.patch.object(zoo, "ExperimentManager", create_manager):
        zoo.train()
    return Path(managers[0].save_path)


def _given_flags(flags: Sequence[str]) -> Mapping[str, bool]:
    """Return which of the flags, whose defaults we replace, the user gave. Argparse takes any unique prefix."""
    words = [word.partition("=")[0] for word in map(str, flags) if word.startswith("--") and len(word) > 3]
    return {
        name: any(f"--{name}".startswith(word) for word in words)
        for name in ("eval-freq", "eval-episodes", "save-freq")
    }
