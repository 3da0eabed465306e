"""The before-and-after report, from a campaign on each of the two models."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import adv_envs
from adv_algos.campaign.config import UNATTACKED
from adv_algos.campaign.encoding import decode, encode
from adv_algos.campaign.leaderboard import sign_test
from adv_algos.campaign.records import IncidentKind
from adv_algos.campaign.summary import Interval, PolicySummary
from adv_algos.evaluation.metrics import wilson_interval
from adv_algos.hardening.run_files import AFTER, BEFORE, FORMAT_VERSION, HTML_FILE, JSON_FILE, Training
from adv_algos.hardening.settings import HardeningSettings
from adv_algos.pages.rendering import counted, percent, render_template
from adv_envs._support.files import write_atomically

TITLES = {
    "at_fault_scene_rate": "Scenes with an at-fault crash",
    "vehicle_scene_rate": "with a vehicle",
    "pedestrian_scene_rate": "with a pedestrian",
    "cyclist_scene_rate": "with a cyclist",
    "off_road_scene_rate": "Scenes in which it left the road",
    "needless_braking_scene_rate": "Scenes in which it braked hard for nothing",
    "crash_rate_under_cat": "Crashes of all kinds under cat",
    "success_rate_under_cat": "Success under cat",
    "success_rate": "Success without attack",
    "route_completion": "Route completion",
    "route_completion_at_log_end": "Route completion at the log's end",
    "crash_rate": "Crashes of all kinds without attack",
    "off_road_rate": "Off road without attack",
    "comfort_rate": "Comfortable",
}
# A driver can get rid of a crash by swerving off the road, or by braking for everybody.
_INCIDENTS = {"off_road": IncidentKind.OFF_ROAD, "needless_braking": IncidentKind.BRAKING}
_SIGNIFICANT = 0.05


@dataclasses.dataclass(frozen=True)
class Figure:
    """A rate or a mean over the test scenes. A mean of one scene has no interval."""

    value: float
    interval: Interval | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Comparison:
    """The two campaigns.

    Attributes:
        scenes: The number of test scenes.
        datasets: The datasets that they come from.
        budget: The most episodes under attack on each.
        before: The starting model's figure for each key of `TITLES`.
        after: Those of the best model.
        only_before: The number of scenes in which only the starting model had an at-fault crash.
        only_after: The number in which only the best model had one.
        p_value: McNemar's exact two-sided test on those two numbers.
    """

    scenes: int
    datasets: list[str]
    budget: int
    before: dict[str, Figure]
    after: dict[str, Figure]
    only_before: int
    only_after: int
    p_value: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class HardeningReport:
    """The content of `hardening.json`. `test` is None after a budget of 0."""

    format_version: int = FORMAT_VERSION
    adv_drive_version: str = adv_envs.__version__
    training: Training
    test: Comparison | None

    def sentences(self) -> list[str]:
        """Return what a reader should take from it."""
        training, test = self.training, self.test
        if not training.best_round:
            lines = [f"Hardening did not help: best_model.zip is the starting model. {self._why_unchanged()}"]
        elif share := training.rounds[training.best_round].kept_share:
            lines = [
                "No round's model won on validation. "
                f"The winner is a blend that keeps {percent(share)} of the last one's change from the starting model."
            ]
        else:
            lines = [
                f"The model of round {training.best_round} of {training.settings['rounds']} did best on validation."
            ]
        if test and training.best_round:
            before, after = (percent(side["at_fault_scene_rate"].value) for side in (test.before, test.after))
            reading = "" if test.p_value < _SIGNIFICANT else ", which may be chance"
            lines.append(
                f"A fresh campaign finds an at-fault crash in {after} of {counted(test.scenes, 'unseen scene')}, "
                f"against {before} before. Hardening cleared {counted(test.only_before, 'scene')} and made "
                f"{test.only_after} fail (p = {test.p_value:.2g}{reading})."
            )
        return lines

    def shortfalls(self) -> dict[int, list[str]]:
        """Return for each validated round the words for the figures that ruled it out."""
        settings, start = HardeningSettings(**self.training.settings["settings"]), self.training.rounds[0].score
        assert start is not None
        words = {"success_rate": "less success", "route_completion": "less route", "crash_rate": "more crashes"}
        words["off_road_rate"] = "more road departures"
        return {
            each.number: [words[name] for name in each.score.shortfalls(start, settings)]
            for each in self.training.rounds
            if each.score
        }

    def _why_unchanged(self) -> str:
        reasons = sorted({reason for found in self.shortfalls().values() for reason in found})
        cause = f"was at fault as often, or had {' or '.join(reasons)}" if reasons else "was at fault at least as often"
        return f"On validation each round's model {cause}. Try more --steps."


def figures_of(report: Mapping[str, Any]) -> dict[str, Figure]:
    """Return the figure for each key of `TITLES`, given the content of a campaign's `report.json`."""
    summary = decode(PolicySummary, report["summary"])
    rates = {"at_fault": summary.at_fault_scene_rate, **summary.at_fault_scene_rates}
    rates |= {name: summary.incidents[kind] / summary.scenes for name, kind in _INCIDENTS.items()}
    figures = {f"{kind}_scene_rate": Figure(x, wilson_interval(x, summary.scenes)) for kind, x in rates.items()}
    attacked, unattacked = summary.adversaries["cat"].first_pass, summary.adversaries[UNATTACKED].first_pass
    for key in ("crash_rate", "success_rate"):
        figures[f"{key}_under_cat"] = Figure(attacked.figures[key], attacked.intervals[key])
    return {key: figures.get(key) or Figure(unattacked.figures[key], unattacked.intervals[key]) for key in TITLES}


def compare(before: Mapping[str, Any], after: Mapping[str, Any]) -> Comparison:
    """Return the comparison of two campaigns on the same scenes, given the content of each `report.json`."""
    first, second = ({e["scene"] for e in report["episodes"] if e["at_fault"]} for report in (before, after))
    return Comparison(
        scenes=after["summary"]["scenes"],
        datasets=after["settings"]["datasets"],
        budget=after["settings"]["budget"],
        before=figures_of(before),
        after=figures_of(after),
        only_before=len(first - second),
        only_after=len(second - first),
        p_value=sign_test(len(first - second), len(second - first)),
    )


def write_report(folder: Path, report: HardeningReport) -> None:
    """Write the page and the JSON file."""
    campaigns = {"before": BEFORE, "after": AFTER if report.training.best_round else BEFORE}
    page = render_template(__package__, "hardening.html", report=report, titles=TITLES, campaigns=campaigns)
    write_atomically(folder / HTML_FILE, page.encode("utf-8", "xmlcharrefreplace"))
    write_atomically(folder / JSON_FILE, json.dumps(encode(report), indent=2, allow_nan=False).encode())
