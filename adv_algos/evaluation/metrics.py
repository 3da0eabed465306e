"""Rates and means over episodes, with 95% confidence intervals."""

import math
from typing import Any

import numpy as np

from adv_envs.batch import Columns

_Z = 1.959964
# The key in a report -> the column of the episodes.
_RATES = {
    "success_rate": "is_success",
    "crash_rate": "crash",
    "off_road_rate": "off_road",
    "attacked_rate": "adversarial",
}
_SHARES = ("route_completion", "route_completion_at_log_end")
_MEANS = {**{name: name for name in _SHARES}, "mean_return": "return", "mean_cost": "cost"}


def wilson_interval(rate: float, count: int) -> tuple[float, float]:
    """Return Wilson's interval for a rate among `count` trials. It is sound also at 0 and 1."""
    weight = _Z**2 / count
    half = _Z * math.sqrt((rate * (1 - rate) + weight / 4) / count)
    return max((rate + weight / 2 - half) / (1 + weight), 0.0), min((rate + weight / 2 + half) / (1 + weight), 1.0)


def summarize(episodes: Columns) -> dict[str, Any]:
    """Return the rates and means of some episodes, and their `intervals`.

    Episodes on one scene are not independent, so the intervals count scenes. A mean of one scene has no interval.
    """
    _, scene_of, counts = np.unique(episodes["scene"], return_inverse=True, return_counts=True)
    summary: dict[str, Any] = {"episodes": len(scene_of), "scenes": len(counts)}
    intervals: dict[str, tuple[float, float] | None] = {}
    for name, column in (_RATES | _MEANS).items():
        mean = summary[name] = float(np.mean(episodes[column], dtype=np.float64))
        if name in _RATES:
            intervals[name] = wilson_interval(mean, len(counts))
        elif len(counts) > 1:
            half = _Z * float(np.std(np.bincount(scene_of, episodes[column]) / counts, ddof=1)) / math.sqrt(len(counts))
            intervals[name] = (
                (max(mean - half, 0.0), min(mean + half, 1.0)) if name in _SHARES else (mean - half, mean + half)
            )
        else:
            intervals[name] = None
    return summary | {"intervals": intervals}
