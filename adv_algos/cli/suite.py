"""The command `adv suite`."""

import argparse
import dataclasses
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adv_algos.cli import options
from adv_envs._support.arguments import check_number
from adv_envs.errors import InputError

if TYPE_CHECKING:
    from adv_algos.suites.results import Counts, SuiteResult

_COLUMNS = {
    "cases": "Cases",
    "passed": "Passed",
    "crashes": "Crash",
    "off_road": "Off road",
    "failed_by_twin": "Failed its twin",
    "preventable": "Preventable",
}


def register(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser("suite", help="run simulated tests of Euro NCAP or UN R157 against a policy")
    parser.add_argument("suite", type=str.lower, choices=("ncap", "r157"))
    parser.add_argument("policy", metavar="POLICY", help=options.POLICY_HELP)
    parser.add_argument("--out", required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result in that folder")
    parser.add_argument("--env", metavar="ID", help="AdvWaymo-v0, or ACCFollower-v0 (default: the policy's)")
    parser.add_argument(
        "--family",
        dest="families",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="such as CPNA or cut_in, or module:name of your own (default: all of the suite's)",
    )
    parser.add_argument(
        "--range",
        dest="ranges",
        nargs="+",
        action="extend",
        metavar="NAME=VALUES",
        help="other values for a parameter, as in ego_kmh=30,50 or distance_m=5:40:2.5 (first:last:step)",
    )
    parser.add_argument("--no-refine", dest="refine", action="store_false", help="do not search between grid points")
    parser.add_argument("--fail-above", type=float, metavar="RATE", help="exit with 1 if a larger share of cases fails")
    parser.add_argument(
        "--max-preventable",
        type=float,
        metavar="RATE",
        help="exit with 1 if a larger share of cases fails although a reference driver avoids them",
    )
    parser.add_argument("--seed", type=int, default=0)
    options.add_keywords(parser)
    options.add_timeout(parser)
    options.add_ray(parser)
    options.add_json(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    """Run the suite, print its counts, and return the gate's status."""
    from adv_algos.suites.run import suite

    for flag, rate in (("--fail-above", arguments.fail_above), ("--max-preventable", arguments.max_preventable)):
        if rate is not None:
            check_number(f"{flag}, a fraction,", rate, 0, 1)
    keywords = {name: getattr(arguments, name) for name in ("families", "refine", "seed", "overwrite", "ray_address")}
    keywords["ranges"] = _ranges(arguments.ranges or [])
    env_kwargs = options.env_kwargs(arguments)
    options.refuse_keywords(env_kwargs, (*keywords, "name", "policy", "out", "env_id", "policy_timeout"))
    with options.stdout_reserved():
        result = suite(arguments.suite, arguments.policy, arguments.out, arguments.env, **keywords, **env_kwargs)
    failed = _failed_gates(result.counts, arguments.fail_above, arguments.max_preventable)
    if arguments.json:
        options.print_json(_summary(result) | {"passed": not failed})
    else:
        _print_summary(result, Path(arguments.out))
    for line in failed:
        print(f"adv: gate failed: {line}", file=sys.stderr)
    return 1 if failed else 0


def _ranges(words: list[str]) -> dict[str, list[float | str]]:
    """Read each NAME=VALUES. The values are numbers, words or first:last:step, with commas between them."""
    ranges: dict[str, list[float | str]] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not (equals and text.strip()):
            raise InputError(f"--range {word!r} is not NAME=VALUES. Write ego_kmh=30,50 or ego_kmh=10:60:5.")
        for part in text.split(","):
            ranges.setdefault(name.strip(), []).extend(_values(word, part.strip()))
    return ranges


def _values(word: str, text: str) -> list[Any]:
    from adv_envs.scenes.suites.family import MAX_CASES, steps

    try:
        numbers = [float(number) for number in text.split(":")]
    except ValueError:
        return [text]  # The family says whether it takes such a word.
    if len(numbers) == 1:
        return numbers
    first, last, step = numbers if len(numbers) == 3 else (math.nan,) * 3
    if not (0 < step < math.inf and 0 <= (last - first) / step < MAX_CASES):
        raise InputError(
            f"--range {word!r}: {text!r} is not first:last:step. Give a positive step that leads from the first "
            f"number up to the last in at most {MAX_CASES:,} steps."
        )
    return steps(first, last, step)


def _failed_gates(counts: "Counts", fail_above: float | None, max_preventable: float | None) -> list[str]:
    """Return a sentence for each condition that the policy missed."""
    failed = []
    if fail_above is not None and counts.failure_rate > fail_above:
        failed.append(
            f"{counts.cases - counts.passed:,} of {counts.cases:,} cases fail, and at most {fail_above:.1%} may"
        )
    if max_preventable is not None and counts.preventable_rate > max_preventable:
        failed.append(
            f"{counts.preventable:,} of {counts.cases:,} cases fail although a reference driver avoids them, and at "
            f"most {max_preventable:.1%} may"
        )
    return failed


def _summary(result: "SuiteResult") -> dict[str, Any]:
    return {
        "format_version": result.format_version,
        "settings": dataclasses.asdict(result.settings),
        "counts": dataclasses.asdict(result.counts),
        "failure_rate": result.counts.failure_rate,
        "preventable_rate": result.counts.preventable_rate,
        "families": {family.name: dataclasses.asdict(family.counts) for family in result.families},
    }


def _print_summary(result: "SuiteResult", folder: Path) -> None:
    from rich import box
    from rich.table import Column, Table

    from adv_algos.suites.result_files import RESULT_NAMES

    console, settings, car = options.console(), result.settings, result.settings.vehicle
    console.print(f"{settings.policy} on synthetic cases after {settings.title}. This is no rating or approval.")
    console.print(f"Car: {car['length']:.2f} x {car['width']:.2f} m, brakes {car['max_braking']:.1f} m/s².")
    table = Table("Family", *(Column(title, justify="right") for title in _COLUMNS.values()), box=box.SIMPLE_HEAD)
    for name, counts in (*((family.name, family.counts) for family in result.families), ("All", result.counts)):
        table.add_row(name, *(f"{getattr(counts, column):,}" for column in _COLUMNS))
    console.print(table)
    console.print("A case is passed if the policy avoids it, and does not brake for nothing in its harmless twin.")
    console.print("A failure is preventable if a reference driver avoids the same case.")
    if settings.left_out:
        console.print(f"Left out {', '.join(settings.left_out)}, which an ACC follower cannot play.")
    if settings.seen:
        console.print(f"The policy's run trained or was selected on {settings.seen:,} of these cases.")
    console.print(f"Wrote {', '.join(RESULT_NAMES)} in {folder}", soft_wrap=True)
