"""The files of a finished campaign."""

import functools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from adv_algos.campaign.clips import MapLines
from adv_algos.campaign.page import render_page
from adv_algos.campaign.records import COMPARED_FOLDER, FAILURES_FOLDER, INCIDENTS_FOLDER, Event
from adv_algos.campaign.report import (
    CSV_FILE,
    HTML_FILE,
    JSON_FILE,
    Report,
    as_csv,
    as_json,
    load_report,
    scene_file_name,
)
from adv_envs._support.files import write_atomically
from adv_envs.scenes import Scene, SceneSet, export_scenes
from adv_envs.scenes.formats.scenarionet.index import MAPPING, SUMMARY
from adv_envs.scenes.scene_set import SceneEntry

_SCENE_FOLDERS = (FAILURES_FOLDER, INCIDENTS_FOLDER, COMPARED_FOLDER)
RESULT_NAMES = (*_SCENE_FOLDERS, CSV_FILE, HTML_FILE, JSON_FILE)  # The last one marks a result as complete.


def write_result(
    folder: Path, report: Report, maps: Mapping[int, MapLines], failure_scene: Callable[[Event], Scene]
) -> None:
    """Write a campaign's files, given the maps for its page and a function that builds the scene of an event."""
    for name in _SCENE_FOLDERS:
        events = [event for event in (*report.crashes, *report.incidents) if event.stored and event.folder == name]
        if events or name == FAILURES_FOLDER:
            # With a free ego, the tracks hold the ego's log, which is its route, and the metadata holds the crash.
            export_scenes(_lazy_failures(events, failure_scene), folder / name, ego="free")
    write_atomically(folder / CSV_FILE, as_csv(report))
    write_atomically(folder / HTML_FILE, render_page(report, maps).encode("utf-8", "xmlcharrefreplace"))
    write_atomically(folder / JSON_FILE, as_json(report))


def _lazy_failures(events: Iterable[Event], failure_scene: Callable[[Event], Scene]) -> SceneSet:
    """Return the failure scenes. Each is built when it is read, so that only one is in memory at a time."""
    entries = []
    for event in events:
        # The export reads all else from the built scene, so an entry only has to differ from the others.
        load, name = functools.partial(failure_scene, event), event.stored_scene_id
        entries.append(SceneEntry(load, id=name, recording=name, dataset=name, fingerprint=name, key=name))
    return SceneSet(entries)


def list_result(folder: Path) -> list[str]:
    """Return the relative paths of the files that belong to the `report.json` in a folder."""
    report = load_report(folder)
    ids = [crash["failure_scene"] for crash in report["crashes"] if crash["failure_scene"]]
    files = {f"{FAILURES_FOLDER}/{scene_file_name(number, scene_id)}" for number, scene_id in enumerate(ids)}
    names = {FAILURES_FOLDER}
    for event in (*report["crashes"], *report.get("incidents", ())):
        name, _, file = str(event.get("file")).partition("/")
        if name in _SCENE_FOLDERS and Path(file).name == file:  # A report must not name files outside these folders.
            names.add(name)
            files.add(f"{name}/{file}")
    return [
        CSV_FILE,
        HTML_FILE,
        JSON_FILE,
        *sorted(files),
        *(f"{n}/{file}" for n in names for file in (SUMMARY, MAPPING)),
    ]
