"""The command `adv retest`."""

import argparse
from pathlib import Path
from typing import Any

from adv_algos.campaign.defaults import RETEST_BUDGET
from adv_algos.cli import options

_MOST_LISTED = 20


def register(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser("retest", help="try a campaign's findings on a policy, as regression tests")
    parser.add_argument("policy", metavar="POLICY", help=options.POLICY_HELP)
    parser.add_argument("campaign", metavar="CAMPAIGN", help="the folder of a finished `adv attack`")
    parser.add_argument(
        "--out", default="retest", metavar="DIR", help="for retest.json and the JUnit file (default: %(default)s)"
    )
    parser.add_argument(
        "--budget",
        type=int,
        default=RETEST_BUDGET,
        metavar="N",
        help="episodes near each finding (default: %(default)s)",
    )
    parser.add_argument("--seed", type=int, default=0)
    options.add_keywords(parser)
    options.add_timeout(parser)
    options.add_json(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    """Retest the findings, print what became of them, and return 1 unless all are fixed."""
    from adv_algos.campaign.retest import XML_FILE, retest

    env_kwargs = options.env_kwargs(arguments)
    options.refuse_keywords(env_kwargs, ("policy", "campaign", "out", "budget", "seed", "policy_timeout"))
    with options.stdout_reserved():
        result = retest(
            arguments.policy,
            arguments.campaign,
            arguments.out,
            budget=arguments.budget,
            seed=arguments.seed,
            **env_kwargs,
        )
    if arguments.json:
        options.print_json(result)
    else:
        _print_result(result, Path(arguments.out, XML_FILE))
    return 0 if result["passed"] else 1


def _print_result(result: dict[str, Any], xml_file: Path) -> None:
    console = options.console()
    for status in ("fixed", "fails_otherwise", "still_failing"):
        findings = [finding for finding in result["findings"] if finding["status"] == status]
        if findings:
            console.print(f"{status.replace('_', ' ').capitalize()}:")
        for finding in findings[:_MOST_LISTED]:
            console.print(f"  {finding['id']} ({finding['title']}): it {finding['reason']}.", soft_wrap=True)
        if len(findings) > _MOST_LISTED:
            console.print(f"  and {len(findings) - _MOST_LISTED} more, which --json and the files list.")
    console.print(
        f"{result['policy']}, on {len(result['findings'])} findings: {len(result['fixed'])} fixed, "
        f"{len(result['still_failing'])} still failing, {len(result['fails_otherwise'])} failing otherwise."
    )
    console.print(f"Wrote {xml_file}")
