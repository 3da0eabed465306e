"""The `adv` command: a thin layer over the Python API and RL Zoo. Each module is one subcommand."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import adv_envs
from adv_algos.cli import acc, attack, bench, data, enjoy, evaluate, listing, render, seal, train
from adv_envs.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return the exit status."""
    parser = argparse.ArgumentParser("adv", description="Find how a driving policy crashes, and train it not to.")
    parser.add_argument("--version", action="version", version=f"adv-drive {adv_envs.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (listing, train, enjoy, evaluate, attack, render, data, seal, acc, bench):
        module.register(commands)
    arguments, rest = parser.parse_known_args(argv)
    if "zoo_flags" in arguments:
        arguments.zoo_flags = rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A scene's id may not fit the terminal's encoding.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status = arguments.run(arguments)
    except InputError as error:
        print(f"adv: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("adv: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # As in `adv list | head`. Python would complain again when it flushes stdout.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status or 0


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"adv: warning: {message}", file=sys.stderr)
