"""`retest`, which uses a campaign's findings as regression tests for a policy."""

import json
import os
from pathlib import Path
from typing import Any

from adv_algos.campaign.defaults import RETEST_BUDGET
from adv_algos.campaign.encoding import encode
from adv_algos.campaign.kinds import campaign_for
from adv_algos.campaign.records import Crash, Event, Incident
from adv_algos.campaign.replay import read_event
from adv_algos.campaign.report import load_report
from adv_algos.campaign.retest_records import Retested, RetestRequest, Status
from adv_algos.campaign.verdicts import Verdict
from adv_algos.evaluation.evaluate import check_timeout
from adv_algos.evaluation.policies import load_policy
from adv_algos.jobs.cluster import one_torch_thread
from adv_algos.jobs.junit import Check, junit_xml
from adv_envs._support.arguments import check_number
from adv_envs._support.files import write_atomically
from adv_envs._support.watchdog import limiting_calls
from adv_envs.errors import InputError

FORMAT_VERSION = 1
JSON_FILE, XML_FILE = "retest.json", "retest.xml"
_MAX_BUDGET = 1_000_000


def retest(
    policy: Any,
    campaign: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    budget: int = RETEST_BUDGET,
    seed: int = 0,
    policy_timeout: float | None = None,
    **env_kwargs: Any,
) -> dict[str, Any]:
    """Check whether a policy still has the faults that `attack` found.

    Each at-fault crash and incident is played again, and a search then tries similar attacks. So a policy does not pass
    merely because it arrives at another time.

    Args:
        policy: Whatever `load_policy` takes.
        campaign: The folder of a finished `attack`.
        out: A folder for `retest.json` and the JUnit file `retest.xml`. They replace those of an earlier retest.
        budget: The most episodes of the search near one finding.
        seed: The seed of that search, and of the random policy.
        policy_timeout: The longest that one call of the policy may take [s]: 120 by default, and 0 for no limit.
        **env_kwargs: The environment's arguments that belong to the policy, such as `shield`.

    Returns:
        The content of `retest.json`. `fixed`, `still_failing` and `fails_otherwise` list the findings by their ids,
        `findings` gives a reason for each, and `passed` says whether all are fixed.
    """
    check_number("budget", budget, 1, _MAX_BUDGET, integer=True)
    check_timeout(policy_timeout)
    folder = Path(campaign) if os.path.isdir(campaign) else Path(campaign).parent
    report = load_report(campaign)
    if out is not None:
        _check_folder(Path(out).expanduser())
    read = [read_event(folder, report, record["id"]) for record in _finding_records(report)]
    findings, results = [finding for _, finding in read], []
    with limiting_calls(policy_timeout):
        loaded = load_policy(policy, seed=seed)
        if read:
            request = RetestRequest(
                folder=folder,
                settings=read[0][0],
                findings=findings,
                episodes=report["episodes"],
                policy=loaded,
                env_kwargs=env_kwargs,
                budget=budget,
                seed=seed,
            )
            with one_torch_thread():
                results = sorted(campaign_for(request.settings.env).retest(request), key=lambda each: each.id)
    values = {
        "format_version": FORMAT_VERSION,
        "policy": loaded.name,
        "budget": budget,
        "passed": all(result.status == Status.FIXED for result in results),
        **{str(status): [result.id for result in results if result.status == status] for status in Status},
        "findings": [encode(result) | {"title": title_of(of)} for result, of in zip(results, findings, strict=True)],
    }
    if out is not None:
        _write(Path(out).expanduser(), values, _junit(loaded.name, findings, results))
    return values


def _finding_records(report: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the crashes and the incidents that count against a report's policy under test, by their ids."""
    crashes = [crash for crash in report["crashes"] if crash.get("at_fault", crash["verdict"] == Verdict.AVOIDABLE)]
    return [event for event in (*crashes, *report.get("incidents", ())) if event["policy"] == event["aimed_at"] == 0]


def title_of(finding: Event) -> str:
    """Return a few words on what a finding is."""
    assert isinstance(finding, Crash | Incident)
    if isinstance(finding, Crash) and finding.situation:
        return f"{finding.situation}: {finding.cause}"
    return str(finding.kind)


def _junit(policy_name: str, findings: list[Event], results: list[Retested]) -> bytes:
    groups: dict[str, list[Check]] = {}
    for finding, result in zip(findings, results, strict=True):
        failure = None if result.status == Status.FIXED else f"{result.status.replace('_', ' ')}: it {result.reason}"
        groups.setdefault(title_of(finding), []).append(Check(finding.stored_scene_id, failure))
    return junit_xml(f"adv retest {policy_name}", groups)


def _check_folder(folder: Path) -> None:
    """Refuse a folder in which the two files would replace something that is not the result of a retest."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: it is a file. Give a folder as --out.")
    if (folder / JSON_FILE).exists() or (folder / XML_FILE).exists():
        try:
            json.loads((folder / JSON_FILE).read_bytes())[Status.STILL_FAILING]
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise InputError(
                f"{folder}: it has a {JSON_FILE} or a {XML_FILE} that no retest wrote. Give another --out."
            ) from error


def _write(folder: Path, values: dict[str, Any], xml: bytes) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / JSON_FILE, json.dumps(values, indent=1).encode())
        write_atomically(folder / XML_FILE, xml)
    except OSError as error:
        raise InputError(f"{folder}: the result cannot be written ({error.strerror}). Give another --out.") from error
