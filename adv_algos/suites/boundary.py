"""The search between grid points for the place where a policy's outcome changes."""

import itertools
from collections.abc import Callable, Sequence

from adv_algos.suites.results import BoundaryPoint
from adv_envs.scenes.suites.family import Parameters, Value

HALVINGS = 4  # They leave a sixteenth of the grid's step.


def neighbours_that_differ(grid: Sequence[Parameters], avoided: Sequence[bool], axis: str) -> list[BoundaryPoint]:
    """Return the first and the last pair of cells with different outcomes on each line of cells along an axis.

    A learned policy can change its outcome at every cell, and the two outermost changes bound the search's cost.
    """
    lines: dict[tuple[tuple[str, Value], ...], list[tuple[float, bool]]] = {}
    for parameters, is_avoided in zip(grid, avoided, strict=True):
        if not isinstance(value := parameters[axis], str):
            others = tuple(item for item in parameters.items() if item[0] != axis)
            lines.setdefault(others, []).append((value, is_avoided))
    points = []
    for others, cells in lines.items():
        changes = [(a, b) if a[1] else (b, a) for a, b in itertools.pairwise(sorted(cells)) if a[1] != b[1]]
        points += [BoundaryPoint(dict(others), good[0], bad[0]) for good, bad in changes[:1] + changes[1:][-1:]]
    return points


def refined(
    points: Sequence[BoundaryPoint], axis: str, avoids: Callable[[list[Parameters]], Sequence[bool]]
) -> list[BoundaryPoint]:
    """Return the points after bisection, given a function that plays some cases."""
    points = list(points)
    for _ in range(HALVINGS if points else 0):
        middles = [round((point.avoided_at + point.failed_at) / 2, 9) for point in points]
        outcomes = avoids([point.parameters | {axis: middle} for point, middle in zip(points, middles, strict=True)])
        points = [
            BoundaryPoint(point.parameters, *((middle, point.failed_at) if avoided else (point.avoided_at, middle)))
            for point, middle, avoided in zip(points, middles, outcomes, strict=True)
        ]
    return points
