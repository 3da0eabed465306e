"""The files of a finished suite."""

import csv
import io
import json
import os
from collections.abc import Mapping
from pathlib import Path

from adv_algos.campaign.encoding import decode, encode
from adv_algos.jobs.junit import Check, junit_xml
from adv_algos.jobs.work_folders import JobFiles
from adv_algos.suites.clips import FamilyClips
from adv_algos.suites.page import render_page
from adv_algos.suites.results import FORMAT_VERSION, CaseResult, FamilyResult, Outcome, SuiteResult
from adv_envs._support.files import write_atomically
from adv_envs.errors import InputError
from adv_envs.scenes.suites.family import as_text, describe

CSV_FILE, HTML_FILE, JUNIT_FILE, JSON_FILE = "cases.csv", "report.html", "junit.xml", "suite.json"
RESULT_NAMES = (CSV_FILE, HTML_FILE, JUNIT_FILE, JSON_FILE)  # The last one marks a result as complete.
MAX_BYTES = 1_000_000_000
_OUTCOME_COLUMNS = ("crash", "impact_speed", "outcome", "twin_outcome", "passed", "preventable")
RESERVED_COLUMNS = ("family", *_OUTCOME_COLUMNS)
_TWIN_WORDS = {Outcome.CRASH: "crashed", Outcome.OFF_ROAD: "left the road", Outcome.BRAKED: "braked for nothing"}


def write_result(folder: Path, result: SuiteResult, clips: Mapping[str, FamilyClips]) -> None:
    """Write a suite's files, given the clips of each family by its name."""
    write_atomically(folder / CSV_FILE, as_csv(result))
    write_atomically(folder / HTML_FILE, render_page(result, clips).encode("utf-8", "xmlcharrefreplace"))
    groups = {family.name: [_check(family, case) for case in family.cases] for family in result.families}
    write_atomically(folder / JUNIT_FILE, junit_xml(f"{result.settings.title}: {result.settings.policy}", groups))
    write_atomically(folder / JSON_FILE, json.dumps(encode(result), separators=(",", ":"), allow_nan=False).encode())


def as_csv(result: SuiteResult) -> bytes:
    """Return `cases.csv`. Its words are all letters, digits and "_", so no spreadsheet takes one for a formula."""
    parameters = dict.fromkeys(name for family in result.families for name in family.axes)
    references = dict.fromkeys(f"{name}_crash" for family in result.families for name in family.references)
    text = io.StringIO()
    writer = csv.DictWriter(text, ["family", *parameters, *_OUTCOME_COLUMNS, *references])
    writer.writeheader()
    for family in result.families:
        writer.writerows(row | {name: as_text(row[name]) for name in family.axes} for row in family.rows())
    return text.getvalue().encode()


def why_failed(family: FamilyResult, case: CaseResult) -> str | None:
    """Return a sentence that says why the policy did not pass a case, or None if it did."""
    if case.run.outcome == Outcome.CRASH:
        return f"It crashed at {3.6 * case.run.impact_speed:.1f} km/h, after {case.run.seconds:.1f} s."
    if case.run.outcome == Outcome.OFF_ROAD:
        return f"It left the road after {case.run.seconds:.1f} s."
    return None if case.passed else f"It {_TWIN_WORDS[family.twins[case.twin].run.outcome]} in the harmless twin."


def _check(family: FamilyResult, case: CaseResult) -> Check:
    name, reason = describe(case.parameters), why_failed(family, case)
    # R157's grids reach far into cases that nobody can avoid, and the regulation asks only for the others.
    if family.reference_stepping == "study" and case.run.outcome == Outcome.CRASH and not case.preventable:
        return Check(name, skipped=f"{reason} Every reference driver crashes too.")
    return Check(name, failure=reason)


def load_suite(path: str | os.PathLike[str]) -> SuiteResult:
    """Return the result of `adv suite`, given its folder or its `suite.json`, which may have up to 1 GB."""
    file = Path(path, JSON_FILE) if os.path.isdir(path) else Path(path)
    try:
        if file.stat().st_size > MAX_BYTES:
            raise ValueError(f"it has over {MAX_BYTES} bytes")
        values = json.loads(file.read_bytes())
        is_newer = values["format_version"] > FORMAT_VERSION
        result = None if is_newer else decode(SuiteResult, values)
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"{file}: this is not the result of adv suite ({cause}). Give the folder of one.") from error
    if result is None:
        raise InputError(f"{file}: a newer adv-drive wrote this result. Upgrade adv-drive.")
    return result


def _list_result(folder: Path) -> tuple[str, ...]:
    load_suite(folder / JSON_FILE)
    return RESULT_NAMES


FILES = JobFiles(RESULT_NAMES, "", _list_result)
