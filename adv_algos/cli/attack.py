"""The command `adv attack`."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from adv_algos.campaign.defaults import LEAST_SUCCESS
from adv_algos.cli import options
from adv_envs._support.arguments import check_number
from adv_envs.errors import InputError

if TYPE_CHECKING:
    from adv_algos.campaign.summary import Summary

_LEAST_SEARCH = 64  # episodes on each scene, for a gate to pass under a time limit
_LIMITS = {
    "reaction_time": ("S", "from a visible collision course to the first escape allowed (default: 0.5)"),
    "max_acceleration": ("M/S2", "of an escape (default: 8)"),
    "course_horizon": ("S", "within which a collision course leads to contact (default: 3, or 8 for a follower)"),
}


class _Gate(NamedTuple):
    """The limits on a campaign's rates. None means that the flag was not given."""

    max_at_fault: float | None
    fail_above: float | None
    min_success: float | None


def register(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser(
        "attack", help="find the crashes that are a policy's own fault, and write a report and tests"
    )
    parser.add_argument("policy", metavar="POLICY", help=options.POLICY_HELP)
    parser.add_argument("--env", metavar="ID", help="AdvWaymo-v0, or AdvACC-v0 for a follower (default: the policy's)")
    options.add_data(parser)
    parser.add_argument(
        "--adversary", dest="adversaries", nargs="+", action="extend", metavar="NAME", help="default: all"
    )
    parser.add_argument("--budget", type=int, metavar="N", help="the most episodes on each scene (default: 2048)")
    parser.add_argument("--time-limit", type=float, metavar="S", help="stop attacking after this many seconds")
    parser.add_argument("--avoidable-only", action="store_true", help="play and store only attacks with an escape")
    parser.add_argument(
        "--compare", nargs="+", action="extend", metavar="POLICY", help="further policies, for a leaderboard"
    )
    for name, (unit, words) in _LIMITS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=float, metavar=unit, help=words)
    parser.add_argument(
        "--max-at-fault",
        type=float,
        metavar="RATE",
        help="exit with 1 if a larger share of scenes has a crash that is the policy's fault",
    )
    parser.add_argument(
        "--fail-above",
        type=float,
        metavar="RATE",
        help="exit with 1 if a larger share of scenes has an avoidable crash",
    )
    parser.add_argument(
        "--min-success",
        type=float,
        metavar="RATE",
        help=f"exit with 1 if the success rate without attack is lower (default: {LEAST_SUCCESS} with either rate)",
    )
    parser.add_argument("--seed", type=int, default=0)
    options.add_out(parser, "attack")
    options.add_keywords(parser)
    options.add_timeout(parser)
    options.add_ray(parser)
    options.add_json(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    """Run the campaign, print its rates, and return the gate's status."""
    from adv_algos.campaign.encoding import decode
    from adv_algos.campaign.run import attack
    from adv_algos.campaign.settings import Settings
    from adv_algos.campaign.summary import Summary
    from adv_algos.cli.attack_summary import print_summary

    gate = _Gate(arguments.max_at_fault, arguments.fail_above, arguments.min_success)
    for name, rate in gate._asdict().items():
        if rate is not None:
            check_number(f"--{name.replace('_', '-')}, a fraction,", rate, 0, 1)
    kwargs = _attack_keywords(arguments)
    with options.stdout_reserved():
        report = attack(arguments.policy, arguments.out, arguments.env, **kwargs)
    settings, summary = decode(Settings, report["settings"]), decode(Summary, report["summary"])
    options.announce_synthetic(settings.scene_arguments, settings.env)
    failed = _failed_gates(summary, gate, any(adversary.is_search for adversary in settings.adversaries))
    if arguments.json:
        header = {"format_version": report["format_version"], "settings": report["settings"]}
        options.print_json(header | report["summary"] | {"passed": not failed})
    else:
        n_failures = sum(crash["failure_scene"] is not None for crash in report["crashes"])
        print_summary(settings, summary, Path(arguments.out), n_failures)
    for line in failed:
        print(f"adv: gate failed: {line}", file=sys.stderr)
    return 1 if failed else 0


def _attack_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `attack`, with those of the environment."""
    env_kwargs, adversaries = options.env_kwargs(arguments), arguments.adversaries
    if "adversary_kwargs" in env_kwargs:
        if len(adversaries or ()) != 1:
            raise InputError("adversary_kwargs fits one adversary. Name exactly one with --adversary.")
        adversaries = [(adversaries[0], env_kwargs.pop("adversary_kwargs"))]
    names = ("budget", "time_limit", "compare", "avoidable_only", "seed", "overwrite", "ray_address")
    keywords = {name: getattr(arguments, name) for name in names}
    keywords["adversaries"] = adversaries
    keywords["limits"] = {name: getattr(arguments, name) for name in _LIMITS if getattr(arguments, name) is not None}
    options.refuse_keywords(env_kwargs, (*keywords, "policy", "out", "env_id", "policy_timeout"))
    return env_kwargs | keywords


def _failed_gates(summary: "Summary", gate: _Gate, has_search: bool) -> list[str]:
    """Return a sentence for each condition that the campaign missed. Without any flag there are no conditions."""
    if all(limit is None for limit in gate):
        return []
    failed = []
    if not summary.attacked_rate:
        failed.append("no scene was attacked, since no adversary found an attack to play")
    if gate.max_at_fault is not None and has_search and not summary.search:
        failed.append("the budget left no episode for the search; give a larger --budget")
    fewest = summary.search.fewest_episodes if summary.search else None
    if fewest is not None and fewest < _LEAST_SEARCH:
        failed.append(f"the time limit left a scene {fewest} episodes of search, of {_LEAST_SEARCH} needed; raise it")
    for limit, rate, words in (
        (gate.max_at_fault, summary.at_fault_scene_rate, "an at-fault crash"),
        (gate.fail_above, summary.avoidable_scene_rate, "an avoidable crash"),
    ):
        if limit is not None and rate > limit:
            failed.append(f"{rate:.1%} of the scenes have {words}, and at most {limit:.1%} may")
    # A policy that leaves the road at once never crashes.
    success, least = summary.unattacked_success_rate, LEAST_SUCCESS if gate.min_success is None else gate.min_success
    if success < least:
        failed.append(f"the success rate without attack is {success:.1%}, and must be at least {least:.1%}")
    return failed
