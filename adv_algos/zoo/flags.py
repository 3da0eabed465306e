"""The flags of RL Zoo's `train`.

The zoo builds its parser inside its entry point, where it cannot be reused. A test checks that these flags match it.
"""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

import rl_zoo3.utils

from adv_envs._support.keywords import StoreKeywords, parse_keyword, split_keyword
from adv_envs.errors import InputError

# The parser leaves these flags at None, because it matters whether the user gave them. These are the zoo's defaults.
DEFERRED_DEFAULTS = {"seed": -1, "num_threads": -1, "eval_freq": 25_000, "eval_episodes": 5, "save_freq": -1}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See adv train --help.")


def create_parser() -> argparse.ArgumentParser:
    """Return a parser of RL Zoo's flags. It raises `InputError` for a bad one."""
    parser = _Parser("adv train", description="Train from RL Zoo YAML. All of RL Zoo's flags work.")
    _add_training_flags(parser.add_argument_group("training"))
    _add_validation_flags(parser.add_argument_group("validation and saving"))
    _add_logging_flags(parser.add_argument_group("logging"))
    _add_search_flags(parser.add_argument_group("hyperparameter search"))
    return parser


def parse_flags(words: Sequence[Any]) -> argparse.Namespace:
    """Return the flags that a command line gives. Numbers and paths may stand for their text."""
    return create_parser().parse_args([str(word) for word in words])


def changed(flags: argparse.Namespace, **changes: Any) -> argparse.Namespace:
    """Return a copy of the flags with some other values."""
    return argparse.Namespace(**vars(flags) | changes)


def _parse_hyperparameter(word: str) -> tuple[str, Any]:
    """Return the key and the value of KEY:VALUE. The value is evaluated as in the zoo, or else it stays text."""
    key, text = split_keyword(word)
    try:
        return key, eval(text, dict(vars(rl_zoo3.utils)))
    except Exception:  # The checks of the hyperparameters refuse a text that should have been Python.
        return key, text


def _keywords(parse: Any) -> dict[str, Any]:
    return {"nargs": "+", "type": parse, "action": StoreKeywords, "metavar": "KEY:VALUE"}


def _add_training_flags(group: Any) -> None:
    add = group.add_argument
    add("--algo", help="the algorithm (default: that of the model to resume, or else ppo)")
    add("--env", metavar="ID", help="the environment (default: that of the model to resume, or else AdvWaymo-v0)")
    add("--env-kwargs", **_keywords(parse_keyword), help="arguments of the environment, over those of the YAML")
    add("--gym-packages", nargs="+", default=[], metavar="MODULE", help="modules that register further environments")
    add("-conf", "--conf-file", metavar="FILE", help="a YAML or Python file, a module, or a shipped variant's name")
    add("-params", "--hyperparams", **_keywords(_parse_hyperparameter), help="settings over those of the YAML")
    add("-n", "--n-timesteps", type=int, default=-1, metavar="N", help="the number of steps (default: the YAML's)")
    add(
        "-i", "--trained-agent", default="", metavar="MODEL", help="a .zip, a run folder or a pretrained name to resume"
    )
    add(
        "--truncate-last-trajectory",
        type=bool,
        default=True,
        metavar="TEXT",
        help="an empty TEXT keeps the unfinished episodes of a resumed hindsight buffer open",
    )
    add("--seed", type=int, help="the random seed (default: a random one)")
    add("--num-threads", type=int, metavar="N", help="the learner's threads (default: one, and for ppo two)")
    add("--device", default="auto", help="PyTorch's device, such as cpu or cuda (default: %(default)s)")
    add("--vec-env", default="dummy", choices=["dummy", "subproc"], help="subproc gives each env a process")


def _add_validation_flags(group: Any) -> None:
    add = group.add_argument
    add("--eval-freq", type=int, metavar="N", help="steps between validations; -1 for none (default: up to 25 a run)")
    add("--eval-episodes", type=int, metavar="N", help="episodes in a validation (default: one for each scene)")
    add("--eval-env-kwargs", **_keywords(parse_keyword), help="arguments of the environment for validation")
    add("--n-eval-envs", type=int, default=1, metavar="N", help="envs in the zoo's evaluation, which wrappers need")
    add("--save-freq", type=int, metavar="N", help="steps between checkpoints; -1 for none (default: 5 a run)")
    add("--save-replay-buffer", action="store_true", help="save the replay buffer with the final model")


def _add_logging_flags(group: Any) -> None:
    add = group.add_argument
    add("-f", "--log-folder", default="logs", metavar="DIR", help="where run folders go (default: %(default)s)")
    add("-uuid", "--uuid", action="store_true", help="end the run folder's name with a unique id")
    add("-tb", "--tensorboard-log", default="", metavar="DIR", help="for TensorBoard's logs (default: the run folder)")
    add("--log-interval", type=int, default=-1, metavar="N", help="SB3's log_interval; -2 turns its logging off")
    add("--verbose", type=int, default=1, metavar="LEVEL", help="0 is quiet, and 2 also prints SB3's tables")
    add("-P", "--progress", action="store_true", help="show a progress bar even without a terminal")
    add("--track", action="store_true", help="send the run to Weights & Biases")
    add("--wandb-project-name", default="sb3", metavar="NAME", help="its project there (default: %(default)s)")
    add("--wandb-entity", metavar="NAME", help="its team there")
    add("--wandb-group", metavar="NAME", help="its group there")
    add("-tags", "--wandb-tags", nargs="+", default=[], metavar="TAG", help="its tags there")


def _add_search_flags(group: Any) -> None:
    add = group.add_argument
    add("-optimize", "--optimize-hyperparameters", action="store_true", help="search with Optuna instead of training")
    add("--n-trials", type=int, default=500, metavar="N", help="trials in this process (default: %(default)s)")
    add("--max-total-trials", type=int, metavar="N", help="trials in the whole study; it outranks --n-trials")
    add("--n-jobs", type=int, default=1, metavar="N", help="trials that run at once")
    add("--sampler", default="tpe", choices=["random", "tpe", "auto"], help="default: %(default)s")
    add("--pruner", default="median", choices=["halving", "median", "none"], help="default: %(default)s")
    add("--n-startup-trials", type=int, default=10, metavar="N", help="random trials before the sampler takes over")
    add("--n-evaluations", type=int, metavar="N", help="validations in a trial (default: one for 100,000 steps)")
    add("--storage", metavar="FILE_OR_URL", help="a .log file or a database that keeps the study")
    add("--study-name", metavar="NAME", help="the study in that storage")
    add("--trial-id", type=int, metavar="N", help="train with that trial's settings (default: the best trial's)")
    add("--optimization-log-path", metavar="DIR", help="where the zoo's evaluation keeps each trial's best model")
    add("--no-optim-plots", action="store_true", help="show no plots after the search")
