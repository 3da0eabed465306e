"""From control points to the opponent's poses."""

import math
from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries.candidates import ATTACK_STEP
from adv_envs.goose.nurbs import curve_point
from adv_envs.sim.dynamics.kinematic import PREVIEW, chase, signed_speed
from adv_envs.sim.geometry import clip, norm, to_frame, turned
from adv_envs.sim.plans import OPPONENT_PLAN
from adv_envs.sim.state import DT, Packed, Worlds

DESIGN = np.dtype(
    [
        ("opponent", "i4"),
        ("blocker", "i4"),
        ("half_length", "f4"),
        ("half_width", "f4"),
        ("top_speed", "f4"),  # What an IDM ego wants.
        ("n_frames", "i4"),  # Simulated before the stop.
        ("other_row", "i4"),  # The third party that came nearest to the opponent, or -1,
        ("other_step", "i4"),  # and when.
    ]
)
SLOW = 2.0  # m/s; below it the tangent is too noisy to follow freely
_SLOW_CURVATURE = 0.3  # rad/m


class Designs(NamedTuple):
    """The opponent of each world. Points are in the frame of its first pose, x forward."""

    state: Records  # DESIGN, (n_worlds,)
    fitted: FloatArray  # (n_worlds, n_points, 2)
    points: FloatArray  # (n_worlds, n_points, 2)
    weights: FloatArray  # (n_worlds, n_points)
    measures: FloatArray  # Of the last simulation, (n_worlds, n_measures).
    logs: Records  # POSE without holes, (n_worlds, max_steps)
    egos: Records  # An ACTOR that stands for the ego during a simulation, (n_worlds,)


class BendLimits(NamedTuple):
    """How much a full action changes a point [m] or a weight's logarithm, and how far each may be from the fit."""

    step_x: float
    step_y: float
    range_x: float
    range_y: float
    weight_step: float
    weight_range: float


@kernel
def bend_curves(worlds: Worlds, designs: Designs, chosen: IntArray, moves: FloatArray, limits: BendLimits) -> None:
    """Bend the curve of each chosen world by its row of `moves`."""
    for i, w in enumerate(chosen):
        bend_curve(designs.points[w], designs.weights[w], designs.fitted[w], moves[i], worlds.state[w].side, limits)


@kernel
def bend_curve(
    points: FloatArray, weights: FloatArray, fitted: FloatArray, move: FloatArray, side: float, limits: BendLimits
) -> None:
    """Move a curve's free weights, x and y by that many full actions."""
    n_free, heaviest = len(weights) - 1, math.exp(limits.weight_range)
    for i in range(1, len(weights)):
        weights[i] = clip(weights[i] * math.exp(limits.weight_step * move[i - 1]), 1 / heaviest, heaviest)
        x = points[i, 0] + move[n_free + i - 1] * limits.step_x
        y = points[i, 1] + move[2 * n_free + i - 1] * side * limits.step_y
        points[i, 0] = clip(x, fitted[i, 0] - limits.range_x, fitted[i, 0] + limits.range_x)
        points[i, 1] = clip(y, fitted[i, 1] - limits.range_y, fitted[i, 1] + limits.range_y)


@kernel
def trace_curves(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    designs: Designs,
    chosen: IntArray,
    basis: FloatArray,
    basis_starts: IntArray,
    tracked: bool,
) -> None:
    """Write the opponent's plan in the chosen worlds. A scene of n steps has its basis at `basis_starts[n]`."""
    for w in chosen[begin:end]:
        n_steps = packed.index[worlds.state[w].scene].n_steps
        plan, log, rows = (
            worlds.plans[w, OPPONENT_PLAN, :n_steps],
            designs.logs[w],
            basis[basis_starts[n_steps] :][:n_steps],
        )
        if tracked:
            _track(rows, designs.points[w], designs.weights[w], log, plan)
        else:
            _follow(rows, designs.points[w], designs.weights[w], log, plan)


@kernel
def _scene_point(basis: FloatArray, points: FloatArray, weights: FloatArray, frame: Record) -> tuple[float, float]:
    forward, left = curve_point(basis, points, weights)
    return frame.x + forward * frame.cos - left * frame.sin, frame.y + forward * frame.sin + left * frame.cos


@kernel
def _follow(basis: FloatArray, points: FloatArray, weights: FloatArray, log: Records, plan: Records) -> None:
    x, y = _scene_point(basis[0], points, weights, log[0])
    vx = vy = 0.0
    for step in range(len(plan)):
        pose = plan[step]
        pose.x, pose.y, pose.z, pose.valid = x, y, log[step].z, True
        if step + 1 < len(plan):
            next_x, next_y = _scene_point(basis[step + 1], points, weights, log[0])
            vx, vy, x, y = (next_x - x) / DT, (next_y - y) / DT, next_x, next_y
        pose.vx, pose.vy = vx, vy
        if step == 0:
            pose.cos, pose.sin = log[0].cos, log[0].sin
        else:
            pose.cos, pose.sin = _heading(plan[step - 1], vx, vy)


@kernel
def _heading(before: Record, vx: float, vy: float) -> tuple[float, float]:
    """Return the direction along a velocity, or against it if that is nearer: a car reverses, and does not flip."""
    speed = norm(vx, vy)
    if speed < 1e-6:
        return float(before.cos), float(before.sin)
    forward, left = to_frame(before, vx / speed, vy / speed)
    way, most = math.copysign(1.0, forward), _SLOW_CURVATURE * speed * DT
    if speed < SLOW and abs(left) > most - most**3 / 6:
        return turned(before.cos, before.sin, math.copysign(most, way * left))
    return way * vx / speed, way * vy / speed


@kernel
def _track(basis: FloatArray, points: FloatArray, weights: FloatArray, log: Records, plan: Records) -> None:
    last = len(plan) - 1
    for step in range(ATTACK_STEP):
        plan[step] = log[step]
    end_x, end_y = _scene_point(basis[last], points, weights, log[0])
    before_x, before_y = _scene_point(basis[last - 1], points, weights, log[0])
    speed = signed_speed(plan[ATTACK_STEP - 1])
    for step in range(ATTACK_STEP, len(plan)):
        beyond = step + PREVIEW - 1 - last
        if beyond > 0:
            x, y = end_x + beyond * (end_x - before_x), end_y + beyond * (end_y - before_y)
        else:
            x, y = _scene_point(basis[last + beyond], points, weights, log[0])
        speed = chase(plan[step - 1], speed, x, y, plan[step])
        plan[step].z = log[step].z
