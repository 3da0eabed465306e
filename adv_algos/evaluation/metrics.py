"""Rates and means over episodes, with 95% confidence intervals."""

import math
from typing import Any

import numpy as np

from adv_envs._support.arrays import FloatArray
from adv_envs.core.task import BatchedTask, Columns

_Z = 1.959964  # The 97.5% quantile of the normal distribution.
_SHARES = ("route_completion", "route_completion_at_log_end")  # These means lie between 0 and 1.


def wilson_interval(rate: float, count: int) -> tuple[float, float]:
    """Return Wilson's interval for a rate among `count` trials. It also holds for rates of 0 and 1."""
    weight = _Z**2 / count
    half = _Z * math.sqrt((rate * (1 - rate) + weight / 4) / count)
    return max((rate + weight / 2 - half) / (1 + weight), 0.0), min((rate + weight / 2 + half) / (1 + weight), 1.0)


def mean_interval(mean: float, values: FloatArray, bounds: tuple[float, float]) -> tuple[float, float] | None:
    """Return the normal interval for the mean of independent values, clipped to `bounds`, or None for one value."""
    if len(values) < 2:
        return None
    half = _Z * float(np.std(values, ddof=1)) / math.sqrt(len(values))
    return max(mean - half, bounds[0]), min(mean + half, bounds[1])


def summarize(episodes: Columns, task_type: type[BatchedTask]) -> dict[str, Any]:
    """Return the rates and means of some episodes, and their `intervals`.

    Episodes on one scene are not independent, so the intervals count scenes. A mean of one scene has no interval,
    and without any episode a figure is None. `task_type` is the task's class, which says what to report.
    """
    pooled = task_type.pooled_figures(episodes)
    counted = task_type.counted(episodes)
    episodes = {key: column[counted] for key, column in episodes.items()}
    _, scene_of, counts = np.unique(episodes["scene"], return_inverse=True, return_counts=True)
    summary: dict[str, Any] = {"episodes": len(scene_of), "scenes": len(counts)}
    intervals: dict[str, tuple[float, float] | None] = {}
    assessed = {name: column for name, column in task_type.assessed.items() if column in episodes}
    for name, column in {**task_type.reported, **assessed, "mean_return": "return", "mean_cost": "cost"}.items():
        if not len(counts):
            summary[name] = intervals[name] = None
            continue
        mean = summary[name] = float(np.mean(episodes[column], dtype=np.float64))
        if episodes[column].dtype == bool:
            intervals[name] = wilson_interval(mean, len(counts))
        else:
            by_scene = np.bincount(scene_of, episodes[column]) / counts
            intervals[name] = mean_interval(mean, by_scene, (0.0, 1.0) if name in _SHARES else (-math.inf, math.inf))
    return summary | pooled | {"intervals": intervals}
