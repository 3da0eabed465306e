"""A suite's page `report.html`, a single file that opens offline."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import shapely

from adv_algos.pages.packing import pack
from adv_algos.pages.rendering import render_template
from adv_algos.pages.roads import in_decimetres, surface_rings
from adv_algos.suites.clips import EGO_STRIDE, Clips, FamilyClips, RoadLines
from adv_algos.suites.followers import FOLLOWER_ENV
from adv_algos.suites.results import CaseResult, FamilyResult, Outcome, Run, SuiteResult, SuiteSettings
from adv_envs.scenes.scene import DT
from adv_envs.scenes.suites import SUITES
from adv_envs.waymo.protocols import suite_vehicle

_RUNS_PER_PACK = 512
_CAR_FIELDS = ("wheelbase", "max_acceleration", "max_braking")  # Those that a user can choose.


class _Axes(NamedTuple):
    """The parameters across and up a pass map, and those of which each value has a map of its own."""

    across: str
    up: str | None
    fixed: list[str]


def render_page(result: SuiteResult, clips: Mapping[str, FamilyClips]) -> str:
    """Return the page for a result, given the clips of each family by its name."""
    settings = result.settings
    data = {
        "dt": DT,
        "egoStride": EGO_STRIDE,
        "runsPerPack": _RUNS_PER_PACK,
        "car": [settings.vehicle["length"], settings.vehicle["width"]],
        "command": ["adv", "suite", settings.suite, settings.policy, *_options(settings)],
        "builtIn": [family.name for family in SUITES[settings.suite].families],
        "results": {family.name: pack(_family_data(family)) for family in result.families},
        "clips": {name: {"cases": _packed(runs.cases), "twins": _packed(runs.twins)} for name, runs in clips.items()},
    }
    failing = [family for family in result.families if family.counts.passed < family.counts.cases]
    worst = max(failing, key=lambda f: (f.counts.preventable_rate, f.counts.failure_rate), default=None)
    worst_case = None if worst is None else _worst_case(worst)
    return render_template(__package__, "suite.html", result=result, worst=worst, worst_case=worst_case, data=data)


def _options(settings: SuiteSettings) -> list[str]:
    """Return the options of `adv suite` that play a case as it was played."""
    usual = suite_vehicle(SUITES[settings.suite]).to_dict()
    car = {name: settings.vehicle[name] for name in _CAR_FIELDS if settings.vehicle[name] != usual[name]}
    is_follower = settings.env == FOLLOWER_ENV
    arguments = {name: value for name, value in settings.env_kwargs.items() if name != "autopilot"}  # POLICY sets it.
    if car and not is_follower:
        arguments["vehicle"] = car
    words = ["--env", settings.env] if is_follower else []
    if settings.seed:
        words += ["--seed", str(settings.seed)]
    if arguments:
        words += ["--env-kwargs", *(f"{name}:{value!r}" for name, value in arguments.items())]
    return words


def _worst_case(family: FamilyResult) -> int:
    """Return the index of the failure with the highest impact speed, among the preventable ones if there are any."""

    def badness(case: CaseResult) -> tuple[bool, bool, float]:
        return not case.passed, case.preventable, case.run.impact_speed

    return max(range(len(family.cases)), key=lambda index: badness(family.cases[index]))


def _axes(family: FamilyResult) -> _Axes:
    """Lay out a map along the refined parameter. One that the earlier parameters decide needs no place of its own."""
    free, n_points = [], 1
    for count, name in enumerate(family.axes, 1):
        names = list(family.axes)[:count]
        n_before, n_points = n_points, len({tuple(case.parameters[n] for n in names) for case in family.cases})
        if n_points > n_before and name != family.refined:
            free.append(name)
    numeric = [name for name in free if not isinstance(family.axes[name][0], str)]
    up = (numeric or free)[-1] if free else None
    return _Axes(family.refined, up, [name for name in free if name != up])


def _family_data(family: FamilyResult) -> dict[str, object]:
    """Return what `cases.js` reads. The cases are columns, which compress better than rows."""

    def columns(runs: list[Run]) -> dict[str, list[Outcome | float]]:
        return {
            "outcome": [run.outcome for run in runs],
            "seconds": [round(run.seconds, 1) for run in runs],
            "impact": [round(3.6 * run.impact_speed) for run in runs],
        }

    cases = family.cases
    return {
        "axes": _axes(family)._asdict(),
        "references": family.references,
        "parameters": {name: [case.parameters[name] for case in cases] for name in family.axes},
        "cases": {
            **columns([case.run for case in cases]),
            "twin": [case.twin for case in cases],
            "passed": [case.passed for case in cases],
            "preventable": [case.preventable for case in cases],
            "referenceCrashes": [case.reference_crashes for case in cases],
        },
        "twins": columns([twin.run for twin in family.twins]),
        "boundary": [(point.parameters, (point.avoided_at + point.failed_at) / 2) for point in family.boundary],
    }


def _packed(clips: Clips) -> dict[str, str | list[str]]:
    runs = [pack(clips.runs[start : start + _RUNS_PER_PACK]) for start in range(0, len(clips.runs), _RUNS_PER_PACK)]
    roads = {key: _paved(road) for key, road in clips.roads.items()}
    return {"runs": runs, "motions": pack(clips.motions), "roads": pack(roads)}


def _paved(road: RoadLines) -> RoadLines:
    """Return a road with its surface in place of its lanes' centres."""
    lanes, edges = ([shapely.linestrings(np.reshape(line, (-1, 2)) / 10) for line in road[s]] for s in ("road", "edge"))
    surface = [in_decimetres(ring) for ring in surface_rings(lanes, edges)]
    return {"surface": surface, "edge": road["edge"], "broken": road["broken"]}
