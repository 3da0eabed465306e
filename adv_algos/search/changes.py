"""The parameters of an attack: a few changes to what a road user would have done.

They are an array of shape `SHAPE`, with a row for each change. A change whose amount is 0 does nothing.

| Rows | START | AMOUNT | PACE |
|---|---|---|---|
| `SPEED_ROWS` | when it begins [s] | by how much the speed changes [m/s] | how quickly [m/s^2] |
| `SHIFT_ROWS` | when it begins [s] | how far it moves to the right [m] | how long that takes [s] |
| `DELAY_ROW` | unused | how much later it drives its usual speeds [s] | unused |
"""

import math

import numpy as np

from adv_envs._support.arrays import FloatArray, Record
from adv_envs._support.jit import kernel
from adv_envs.adversaries.candidates import ATTACK_STEP
from adv_envs.sim.geometry import clip
from adv_envs.sim.state import DT, normal, uniform

START, AMOUNT, PACE = range(3)
SPEED_ROWS, SHIFT_ROWS, DELAY_ROW = (0, 1, 2), (3, 4), 5
SHAPE = (6, 3)
EARLIEST = (ATTACK_STEP - 1) * DT  # s

# The largest amounts, and the time from which on a change would come too late to matter [s].
BOUNDS = np.dtype([("speed", "f8"), ("shift", "f8"), ("delay", "f8"), ("latest", "f8")])
_SLOWEST_RATE, _FASTEST_RATE = 0.7, 7.0  # m/s^2
_SHORTEST_SHIFT, _LONGEST_SHIFT = 1.2, 5.0  # s
_STEP_SHARE = 0.2  # of the largest amount, as the deviation of a mutation
_TIME_STEP, _PACE_STEP = 0.6, 0.3  # The deviations of a start [s], and of the logarithm of a pace.
_REDRAW, _DROP, _MOVE_ALL, _AGAIN = 0.12, 0.06, 0.12, 0.4  # The chances of the kinds of mutation.


@kernel
def speed_change(changes: FloatArray, time: float) -> float:
    """Return what the changes add to the usual speed at a time [m/s]."""
    total = 0.0
    for row in SPEED_ROWS:
        reached = max(time - changes[row, START], 0.0) * changes[row, PACE]
        total += clip(changes[row, AMOUNT], -reached, reached)
    return total


@kernel
def shift(changes: FloatArray, time: float) -> float:
    """Return how far to the right of its path the changes put a road user at a time [m]."""
    total = 0.0
    for row in SHIFT_ROWS:
        if changes[row, AMOUNT] != 0:
            share = clip((time - changes[row, START]) / changes[row, PACE], 0.0, 1.0)
            total += changes[row, AMOUNT] * share * share * (3 - 2 * share)
    return total


@kernel
def draw(changes: FloatArray, bounds: Record, source: Record) -> None:
    """Draw all changes afresh. Each does something with a chance of one half. `source` has the random numbers."""
    for row in range(len(changes)):
        _draw_row(changes, row, bounds, source)
        if uniform(source) < 0.5:
            changes[row, AMOUNT] = 0.0


@kernel
def mutate(changes: FloatArray, bounds: Record, scale: float, source: Record) -> None:
    """Alter one change or a few. A `scale` of 1 gives steps of ordinary size."""
    while True:
        row, kind = int(uniform(source) * len(changes)), uniform(source)
        if kind < _MOVE_ALL:
            later = scale * _TIME_STEP * normal(source)
            for moved in range(len(changes)):
                changes[moved, START] = clip(changes[moved, START] + later, EARLIEST, bounds.latest)
        elif changes[row, AMOUNT] == 0:
            _draw_row(changes, row, bounds, source)
            changes[row, AMOUNT] *= min(scale, 1.0)
        elif kind < _MOVE_ALL + _REDRAW:
            _draw_row(changes, row, bounds, source)
        elif kind < _MOVE_ALL + _REDRAW + _DROP:
            changes[row, AMOUNT] = 0.0
        else:
            _nudge(changes, row, bounds, scale, source)
        if uniform(source) > _AGAIN:
            return


@kernel
def _largest_amount(row: int, bounds: Record) -> float:
    if row == DELAY_ROW:
        return float(bounds.delay)
    return float(bounds.shift if row >= SHIFT_ROWS[0] else bounds.speed)


@kernel
def _pace_range(row: int) -> tuple[float, float]:
    return (_SHORTEST_SHIFT, _LONGEST_SHIFT) if row >= SHIFT_ROWS[0] else (_SLOWEST_RATE, _FASTEST_RATE)


@kernel
def _draw_row(changes: FloatArray, row: int, bounds: Record, source: Record) -> None:
    low, high = _pace_range(row)
    changes[row, START] = EARLIEST + (bounds.latest - EARLIEST) * uniform(source) ** 1.5  # Early ones do more.
    changes[row, AMOUNT] = _largest_amount(row, bounds) * (2 * uniform(source) - 1)
    changes[row, PACE] = low + (high - low) * uniform(source)


@kernel
def _nudge(changes: FloatArray, row: int, bounds: Record, scale: float, source: Record) -> None:
    (low, high), largest = _pace_range(row), _largest_amount(row, bounds)
    changes[row, START] = clip(changes[row, START] + scale * _TIME_STEP * normal(source), EARLIEST, bounds.latest)
    changes[row, AMOUNT] = clip(
        changes[row, AMOUNT] + scale * _STEP_SHARE * largest * normal(source), -largest, largest
    )
    changes[row, PACE] = clip(changes[row, PACE] * math.exp(scale * _PACE_STEP * normal(source)), low, high)
