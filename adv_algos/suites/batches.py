"""Cutting a suite into batches, running those here or on workers, and joining their results."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tqdm import tqdm

from adv_algos.jobs.cluster import run_jobs
from adv_algos.suites import boundary
from adv_algos.suites.clips import Clips, FamilyClips
from adv_algos.suites.grids import Grid, family_of
from adv_algos.suites.players import reference_player
from adv_algos.suites.playing import Played, Player, play
from adv_algos.suites.results import BoundaryPoint, CaseResult, Counts, FamilyResult, TwinResult
from adv_envs.scenes.suites import Family, Suite
from adv_envs.scenes.suites.family import Parameters

BATCH_SIZE = 512  # cases
_CASES, _TWINS = "cases", "twins"


class _Job(NamedTuple):
    key: Any
    n_runs: int
    work: Callable[[], Any]


def play_grids(
    player: Player, suite: Suite, grids: Sequence[Grid], ray_address: str | None
) -> tuple[list[FamilyResult], dict[str, FamilyClips]]:
    """Play the cases, the twins, and the reference drivers that the study does not cover.

    Returns:
        Each family's result without its boundary, and its clips by its name.
    """
    jobs = []
    for grid in grids:
        parts = [(_CASES, player, grid.cases), (_TWINS, player, grid.twins)]
        parts += [(name, reference_player(name, player), grid.cases) for name in grid.engine_references]
        for part, driver, points in parts:
            for batch in _batches(points):
                work = functools.partial(_play, driver, suite, grid.source, batch, part)
                jobs.append(_Job((grid.family.name, part), len(batch), work))
    played: dict[tuple[str, str], Played] = {}
    for job, answer in zip(jobs, _finish(jobs, "Driving", ray_address), strict=True):
        joined = played.setdefault(job.key, Played([], Clips()))
        joined.runs.extend(answer.runs)
        joined.clips.extend(answer.clips)
    names = [grid.family.name for grid in grids]
    clips = {name: FamilyClips(played[name, _CASES].clips, played[name, _TWINS].clips) for name in names}
    return [_family_result(grid, played) for grid in grids], clips


def with_boundaries(
    results: Sequence[FamilyResult], player: Player, suite: Suite, grids: Sequence[Grid], ray_address: str | None
) -> list[FamilyResult]:
    """Return the results with the policy's refined boundaries."""
    jobs = []
    for grid, result in zip(grids, results, strict=True):
        avoided = [case.run.avoided for case in result.cases]
        for batch in _batches(boundary.neighbours_that_differ(grid.cases, avoided, result.refined)):
            work = functools.partial(_refine, player, suite, grid.source, batch)
            jobs.append(_Job(result.name, boundary.HALVINGS * len(batch), work))
    found: dict[str, list[BoundaryPoint]] = {result.name: [] for result in results}
    for job, points in zip(jobs, _finish(jobs, "Refining", ray_address), strict=True):
        found[job.key] += points
    return [dataclasses.replace(result, boundary=found[result.name]) for result in results]


def _play(player: Player, suite: Suite, source: Family | str, batch: Sequence[Parameters], part: str) -> Played:
    return play(player, suite, family_of(source), batch, twins=part == _TWINS, record=part in (_CASES, _TWINS))


def _refine(player: Player, suite: Suite, source: Family | str, points: Sequence[BoundaryPoint]) -> list[BoundaryPoint]:
    family = family_of(source)

    def avoids(batch: Sequence[Parameters]) -> list[bool]:
        return [run.avoided for run in play(player, suite, family, batch).runs]

    return boundary.refined(points, family.refined, avoids)


def _family_result(grid: Grid, played: Mapping[tuple[str, str], Played]) -> FamilyResult:
    family = grid.family
    crashes = grid.study_crashes | {
        name: [not run.avoided for run in played[family.name, name].runs] for name in grid.engine_references
    }
    twins = list(map(TwinResult, grid.twins, played[family.name, _TWINS].runs))
    twin_indices = {tuple(parameters.values()): index for index, parameters in enumerate(grid.twins)}
    cases, runs = [], played[family.name, _CASES].runs
    for parameters, run, *references in zip(grid.cases, runs, *crashes.values(), strict=True):
        twin = twin_indices[tuple(family.twin_parameters(parameters).values())]
        cases.append(CaseResult(parameters, run, twin, run.avoided and twins[twin].run.avoided, tuple(references)))
    return FamilyResult(
        name=family.name,
        title=family.title,
        axes={name: sorted({parameters[name] for parameters in grid.cases}) for name in family.axes},
        refined=family.refined,
        longitudinal=family.longitudinal,
        references=list(crashes),
        reference_stepping="study" if grid.study_crashes else "engine",
        counts=Counts.of(cases, twins),
        cases=cases,
        twins=twins,
        boundary=[],
    )


def _batches(items: list[Any]) -> list[list[Any]]:
    return [items[first : first + BATCH_SIZE] for first in range(0, len(items), BATCH_SIZE)]


def _finish(jobs: Sequence[_Job], title: str, ray_address: str | None) -> list[Any]:
    """Return each job's answer, in the jobs' order."""
    if not jobs:
        return []
    answers: list[Any] = [None] * len(jobs)
    numbered = ((number, (job.work,)) for number, job in enumerate(jobs))
    total = sum(job.n_runs for job in jobs)
    with tqdm(total=total, desc=title, unit="case", delay=1, leave=False, disable=None) as bar:
        for number, answer in run_jobs(operator.call, numbered, ray_address):
            answers[number] = answer
            bar.update(jobs[number].n_runs)
    return answers
