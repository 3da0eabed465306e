"""Flags and output that several commands share."""

import argparse
import contextlib
import json
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from rich.console import Console

from adv_algos.evaluation.terminal import PrintableConsole
from adv_envs._support.arguments import check_number
from adv_envs._support.keywords import StoreKeywords, parse_keyword
from adv_envs._support.watchdog import DEFAULT_TIMEOUT
from adv_envs.errors import InputError

POLICY_HELP = "a run folder, a model .zip, module:function or module:Planner, or a built-in name such as idm or pdm"


def add_data(parser: argparse.ArgumentParser) -> None:
    """Add the flags that choose scenes."""
    parser.add_argument(
        "--data",
        action="append",
        metavar="PATH",
        help="a scene file or folder; may be repeated (default: those of the policy's run, or else synthetic scenes)",
    )
    parser.add_argument("--split", help="all, train, val, test or a slice such as 0:400")
    add_skip_bad(parser)


def add_skip_bad(parser: argparse.ArgumentParser) -> None:
    """Add `--skip-bad`."""
    parser.add_argument(
        "--skip-bad", action="store_true", default=None, help="leave out files and scenes that cannot be used"
    )


def add_map_origin(parser: argparse.ArgumentParser) -> None:
    """Add `--map-origin`."""
    words = "of the tracks' point (0, 0), for a Lanelet2 map with real latitudes"
    parser.add_argument("--map-origin", nargs=2, type=float, metavar=("LATITUDE", "LONGITUDE"), help=words)


def add_env(parser: argparse.ArgumentParser) -> None:
    """Add the flags that choose an environment and its arguments."""
    parser.add_argument(
        "--env", metavar="ID", help="the environment (default: that of the policy, or else AdvWaymo-v0)"
    )
    add_data(parser)
    add_adversary(parser)
    add_keywords(parser)
    add_timeout(parser)


def add_adversary(parser: argparse.ArgumentParser) -> None:
    """Add `--adversary`."""
    parser.add_argument(
        "--adversary", metavar="NAME", help="cat (the default), rule, goose, seal, mix, none or a plugin's name"
    )


def add_timeout(parser: argparse.ArgumentParser) -> None:
    """Add `--policy-timeout`, which `main` applies."""
    parser.add_argument(
        "--policy-timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        metavar="S",
        help="exit with 3 if one call of a policy takes longer; 0 is no limit (default: %(default)g)",
    )


def policy_timeout(arguments: argparse.Namespace) -> float:
    """Return the limit [s] on one call of a policy, or refuse it."""
    timeout = getattr(arguments, "policy_timeout", DEFAULT_TIMEOUT)
    check_number("--policy-timeout, in seconds,", timeout, 0)
    return timeout


def add_keywords(parser: argparse.ArgumentParser) -> None:
    """Add `--env-kwargs`."""
    parser.add_argument(
        "--env-kwargs",
        nargs="+",
        type=parse_keyword,
        action=StoreKeywords,
        metavar="KEY:VALUE",
        help="further arguments of the environment",
    )


def env_kwargs(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the environment's arguments that the user gave."""
    given = {name: getattr(arguments, name, None) for name in ("data", "split", "skip_bad", "adversary")}
    if given["data"] and len(given["data"]) == 1:
        given["data"] = given["data"][0]
    keywords = getattr(arguments, "env_kwargs", None) or {}
    return keywords | {name: value for name, value in given.items() if value is not None}


def refuse_keywords(kwargs: dict[str, Any], taken: Iterable[str]) -> None:
    """Refuse `--env-kwargs` with a name that the command itself passes on."""
    if clashes := kwargs.keys() & set(taken):
        raise InputError(f"--env-kwargs cannot set {min(clashes)} here. Use the command's argument for it.")


def announce_synthetic(kwargs: dict[str, Any], env_id: str = "AdvWaymo-v0") -> None:
    """Say so if the scenes are synthetic ones."""
    from adv_algos.models.tasks import has_scenes
    from adv_envs.scenes.loading import is_synthetic

    if has_scenes(env_id) and (kwargs.get("data") is None or is_synthetic(kwargs["data"])):
        print("The scenes are synthetic. Give --data PATH for recorded ones.", file=sys.stderr)


def add_out(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    """Add the flags of a job that fills a folder and can resume there."""
    words = "a new folder, or that of an interrupted run to resume" + (" (default: %(default)s)" if default else "")
    parser.add_argument("--out", required=default is None, default=default, metavar="DIR", help=words)
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result in that folder")


def add_ray(parser: argparse.ArgumentParser) -> None:
    """Add the flag that spreads a job over local processes or a Ray cluster."""
    parser.add_argument(
        "--ray-address",
        metavar="ADDRESS",
        help="local or local:WORKERS for processes on this machine, or a Ray cluster's (default: this process)",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    """Add `--json`."""
    parser.add_argument("--json", action="store_true", help="print one JSON object")


@contextlib.contextmanager
def stdout_reserved() -> Iterator[None]:
    """Send whatever a policy or a library prints to stderr, so that stdout holds only the result."""
    with contextlib.redirect_stdout(sys.stderr):
        yield


def print_json(value: Any) -> None:
    """Print one JSON object."""
    print(json.dumps(value, indent=2, allow_nan=False))


def console() -> Console:
    """Return a console on which users' text stays text."""
    return PrintableConsole(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120)
