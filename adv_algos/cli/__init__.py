"""The `adv` command: a thin layer over the Python API and RL Zoo. Each module is one subcommand."""

import argparse
import io
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import adv_envs
from adv_algos.cli import (
    acc,
    attack,
    bench,
    data,
    enjoy,
    evaluate,
    harden,
    listing,
    options,
    render,
    retest,
    seal,
    suite,
    train,
)
from adv_algos.evaluation.terminal import printable, printable_output
from adv_envs._support.watchdog import limiting_calls
from adv_envs.errors import InputError, PolicyError

# A failed gate gives 1, which is also Python's status for an uncaught error. So no error stays uncaught.
_BAD_INPUT, _FAILED_POLICY, _UNEXPECTED_ERROR = 2, 3, 70


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return the exit status."""
    parser = _Parser("adv", description="Find how a driving policy crashes, and train it not to.")
    parser.add_argument("--version", action="version", version=f"adv-drive {adv_envs.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (listing, train, enjoy, evaluate, attack, retest, harden, suite, render, data, seal, acc, bench):
        module.register(commands)
    arguments, rest = parser.parse_known_args(argv)
    if "unparsed" in arguments:  # That command parses its flags by itself.
        arguments.unparsed = rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A scene's id may not fit the terminal's encoding.
    with printable_output():
        return _run(arguments)


def _run(arguments: argparse.Namespace) -> int:
    try:
        with warnings.catch_warnings(), limiting_calls(options.policy_timeout(arguments), _exit_from_stuck_policy):
            warnings.showwarning = _show_warning
            status = arguments.run(arguments)
    except InputError as error:
        print(*getattr(error, "__notes__", ()), f"adv: error: {error}", sep="\n", file=sys.stderr)
        return _FAILED_POLICY if isinstance(error, PolicyError) else _BAD_INPUT
    except KeyboardInterrupt:
        print("adv: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # As in `adv list | head`. Python would complain again when it flushes stdout.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception:
        traceback.print_exc()
        return _UNEXPECTED_ERROR
    return status or 0


def _exit_from_stuck_policy(message: str) -> None:
    print(f"adv: error: {message}", file=sys.stderr, flush=True)
    os._exit(_FAILED_POLICY)  # The main thread cannot be unwound. Finished parts are on disk.


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"adv: warning: {message}", file=sys.stderr)
