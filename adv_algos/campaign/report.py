"""A campaign's report, and its JSON and CSV files."""

import collections
import csv
import dataclasses
import io
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import adv_envs
from adv_algos.campaign.encoding import encode
from adv_algos.campaign.records import (
    FAILURES_FOLDER,
    Crash,
    DrivingEpisode,
    Event,
    FollowingEpisode,
    Incident,
    Part,
    SearchRecord,
)
from adv_algos.campaign.report_values import ReportValues
from adv_algos.campaign.settings import Settings
from adv_algos.campaign.summary import Summary, summarize
from adv_envs.errors import InputError
from adv_envs.scenes.formats.names import file_stem

FORMAT_VERSION = 2
CSV_FILE, HTML_FILE, JSON_FILE = "report.csv", "report.html", "report.json"
CSV_COLUMNS = (
    "id",
    "scene",
    "scene_id",
    "policy",
    "aimed_at",
    "adversary",
    "kind",
    "striker",
    "other",
    "other_kind",
    "with_opponent",
    "impact_speed",
    "ego_speed",
    "other_speed",
    "time",
    "course_time",
    "verdict",
    "last_escape_time",
    "failure_scene",
    "at_fault",
    "could_happen",
    "ego_blamed",
    "careful_avoids",
    "situation",
    "cause",
    "delta_v",
    "injury_risk",
    "careful_margin",
    "robustness",
    "file",
)
MAX_BYTES = 2_000_000_000
_EventT = TypeVar("_EventT", bound=Event)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Report:
    """The result of a campaign. Its fields are the keys of `report.json`."""

    format_version: int
    adv_drive_version: str
    settings: Settings
    summary: Summary
    crashes: list[Crash]
    incidents: list[Incident]
    episodes: list[DrivingEpisode | FollowingEpisode]
    searches: list[SearchRecord]


def assemble_report(settings: Settings, parts: Sequence[Part]) -> Report:
    """Join the finished parts. The crashes and then the incidents get new ids, in the order of their scenes."""
    episodes: list[DrivingEpisode | FollowingEpisode] = []
    crashes: list[Crash] = []
    n_files: collections.Counter[str] = collections.Counter()
    for part in parts:
        new_ids: dict[int | None, int] = {}
        for crash in sorted(part.crashes, key=lambda crash: crash.scene):
            new_ids[crash.id] = len(crashes)
            crashes.append(_numbered(crash, len(crashes), n_files))
        episodes += [dataclasses.replace(episode, crash_id=new_ids.get(episode.crash_id)) for episode in part.episodes]
    unnumbered = [incident for part in parts for incident in sorted(part.incidents, key=lambda each: each.scene)]
    incidents = [_numbered(incident, number, n_files) for number, incident in enumerate(unnumbered, len(crashes))]
    searches = [record for part in parts for record in part.searches]
    return Report(
        format_version=FORMAT_VERSION,
        adv_drive_version=adv_envs.__version__,
        settings=settings,
        summary=summarize(settings, episodes, crashes, incidents, searches),
        crashes=crashes,
        incidents=incidents,
        episodes=episodes,
        searches=searches,
    )


def _numbered(event: _EventT, number: int, n_files: collections.Counter[str]) -> _EventT:
    """Return an event with its id in the report, and with its scene's file, which counts toward those of its folder."""
    event = dataclasses.replace(event, id=number)
    if not event.stored:
        return event
    file = f"{event.folder}/{scene_file_name(n_files[event.folder], event.stored_scene_id)}"
    n_files[event.folder] += 1
    failure_scene = event.stored_scene_id if event.folder == FAILURES_FOLDER else None
    return dataclasses.replace(event, file=file, failure_scene=failure_scene)


def scene_file_name(number: int, scene_id: str) -> str:
    """Return the name that an export gives the file of its scene with that number."""
    return f"sd_{file_stem(number, scene_id)}.pkl"


def as_json(report: Report) -> bytes:
    """Return the content of `report.json`."""
    values = encode(report, exclude={"crashes": {"__all__": {"clip", "approach"}}, "incidents": {"__all__": {"clip"}}})
    return json.dumps(values, allow_nan=False, separators=(",", ":")).encode()


def as_csv(report: Report) -> bytes:
    """Return the content of `report.csv`, which has a row for each crash."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # In quotes, a ";" starts no cell in any locale.
    writer.writerow(("format_version", *CSV_COLUMNS))
    names = [policy.name for policy in report.settings.policies]
    for crash in report.crashes:
        cells = {column: getattr(crash, column) for column in CSV_COLUMNS}
        cells |= {"policy": names[crash.policy], "aimed_at": names[crash.aimed_at]}
        writer.writerow([FORMAT_VERSION, *map(_escape_formula, cells.values())])
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _escape_formula(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run."""
    if isinstance(cell, str) and re.match(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n']", cell):
        return f"'{cell}"
    return cell


def load_report(path: str | os.PathLike[str]) -> ReportValues:
    """Return the report that `attack` wrote, given its folder or its `report.json`, which may have up to 2 GB."""
    file = Path(path, JSON_FILE) if os.path.isdir(path) else Path(path)
    try:
        if file.stat().st_size > MAX_BYTES:
            raise ValueError(f"it has over {MAX_BYTES} bytes")
        report = ReportValues(json.loads(file.read_bytes()))
        if report["format_version"] > FORMAT_VERSION:
            raise ValueError("a later version of adv-drive wrote it")
        if missing := {"settings", "summary", "crashes", "episodes"} - report.keys():
            raise KeyError(min(missing))
    except (OSError, ValueError, TypeError, KeyError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else getattr(error, "strerror", None) or error
        raise InputError(
            f"{file}: no report was read ({cause}). Give the folder of a finished `adv attack`."
        ) from error
    return report
