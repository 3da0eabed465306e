"""Checking planners' answers, and turning them into accelerations and curvatures."""

import math
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray
from adv_envs.core.planning.answers import Command, Trajectory
from adv_envs.core.planning.tracker import follow_trajectories
from adv_envs.core.planning.views import VIEW_RANGE
from adv_envs.sim.state import EGO, Worlds

_SHORTEST_DT, _LONGEST_DT = 0.001, 2.0  # s
_FASTEST = 200.0  # m/s between two positions of a trajectory


class AnswerError(Exception):
    """An answer cannot be used.

    Attributes:
        row: Its place among the answers.
        given: What it is, to follow the word "returned".
        remedy: What to do, as a sentence.
    """

    def __init__(self, row: int, given: str, remedy: str) -> None:
        self.row, self.given, self.remedy = row, given, remedy


def commands_for(answers: Sequence[Any], worlds: Worlds, chosen: IntArray, origins: FloatArray) -> FloatArray:
    """Return the acceleration [m/s^2] and the curvature [1/m] for each answer, shape (n, 2), or raise `AnswerError`.

    Args:
        answers: What the planners returned.
        worlds: All worlds.
        chosen: The world of each answer, shape (n,).
        origins: The origin of each of their scenes [m], shape (n, 2).
    """
    commands = np.empty((len(answers), 2))
    rows, trajectories = [], []
    for row, answer in enumerate(answers):
        if isinstance(answer, Command):
            commands[row] = _checked_command(row, answer)
        elif isinstance(answer, Trajectory):
            rows.append(row)
            trajectories.append(_checked_trajectory(row, answer))
        else:
            given = "None" if answer is None else f"a {type(answer).__name__}"
            raise AnswerError(row, given, "It must return an adv_envs.Command or an adv_envs.Trajectory.")
    if rows:
        commands[rows] = _followed(rows, trajectories, worlds, chosen[rows], origins[rows])
    return commands


def _is_finite_number(value: Any) -> bool:
    try:
        return math.isfinite(value)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return False


def _checked_command(row: int, command: Command) -> tuple[float, float]:
    if not (_is_finite_number(command.acceleration) and _is_finite_number(command.curvature)):
        given = f"Command({reprlib.repr(command.acceleration)}, {reprlib.repr(command.curvature)})"
        raise AnswerError(row, given, "Each must be one number, and neither NaN nor infinite.")
    return float(command.acceleration), float(command.curvature)


def _checked_trajectory(row: int, trajectory: Trajectory) -> tuple[FloatArray, float]:
    """Return the positions and dt, if their types and shapes are right."""
    if not (_is_finite_number(trajectory.dt) and _SHORTEST_DT <= trajectory.dt <= _LONGEST_DT):
        given = f"a Trajectory with dt={reprlib.repr(trajectory.dt)}"
        raise AnswerError(row, given, f"Give the time between positions, from {_SHORTEST_DT} to {_LONGEST_DT:g} s.")
    remedy = "Give at least one x and y, as numbers of shape (n, 2)."
    try:
        positions = np.asarray(trajectory.positions, float)
    except (TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise AnswerError(row, f"a Trajectory whose positions are no numbers ({error})", remedy) from error
    if positions.shape[1:] != (2,) or not len(positions):
        raise AnswerError(row, f"a Trajectory with positions of shape {positions.shape}", remedy)
    return positions, float(trajectory.dt)


def _followed(
    rows: list[int], trajectories: list[tuple[FloatArray, float]], worlds: Worlds, chosen: IntArray, origins: FloatArray
) -> FloatArray:
    """Return the tracker's commands, unless a trajectory is impossible."""
    parts, dts = [positions for positions, _ in trajectories], np.array([dt for _, dt in trajectories])
    counts = list(map(len, parts))
    starts, owners = np.cumsum([0, *counts]), np.repeat(np.arange(len(rows)), counts)
    positions = np.ascontiguousarray(np.concatenate(parts) - origins[owners])
    if not np.isfinite(positions).all():
        point = int(np.argwhere(~np.isfinite(positions))[0, 0])
        given = f"a Trajectory with NaN or infinity in position {point - starts[owners[point]]}"
        raise AnswerError(rows[owners[point]], given, "Make it finite.")

    before, farthest = np.roll(positions, 1, axis=0), _FASTEST * dts[owners]
    before[starts[:-1], 0], before[starts[:-1], 1] = (worlds.actors[axis][chosen, EGO] for axis in "xy")
    farthest[starts[:-1]] = VIEW_RANGE  # The ego may have fallen behind a trajectory that was planned long ago.
    distances = np.hypot(*(positions - before).T)
    if (distances > farthest).any():
        point = int((distances > farthest).argmax())
        index = point - starts[owners[point]]
        start = f"the one {dts[owners[point]]:g} s before it" if index else "the ego"
        given = f"a Trajectory whose position {index} is {distances[point]:.4g} m from {start}"
        raise AnswerError(rows[owners[point]], given, "Give positions in metres and in the scene's frame, as a view's.")

    commands = np.empty((len(rows), 2))
    follow_trajectories(worlds, chosen, positions, starts, dts, commands)
    return commands
