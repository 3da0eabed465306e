"""The observation's `summary`: the moments that decide a scenario, the road, and which actions would change them.

The curve is linear in its control points, so the action that moves it by some vector at one step is known in closed
form. A hint is that action: the x and then the y of each free point. Vectors are in the frame of the opponent's first
pose, and everything is squashed to a few units.
"""

import math
from typing import NamedTuple

from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.goose.motion import SLOW, BendLimits, Designs
from adv_envs.goose.simulation import MEASURE_NAMES
from adv_envs.goose.surroundings import SIGHT, lines_around
from adv_envs.sim.contact import solid_lines
from adv_envs.sim.dynamics.vehicle import HALF_LENGTH, HALF_WIDTH
from adv_envs.sim.geometry import box_gap, norm, to_frame, turn_between
from adv_envs.sim.map.routes import ego_route, project
from adv_envs.sim.plans import OPPONENT_PLAN
from adv_envs.sim.state import DT, Packed, Worlds

_N_MEASURES = len(MEASURE_NAMES)
_OTHERS_GAP = MEASURE_NAMES.index("others_gap")
_N_SPREAD, _MOMENT_SIZE = 5, 14  # Moments at even times, and the values that describe a moment.
_N_ROAD_CHECKS = 18
_N_HINTS = 6
# Hints begin before a limit is reached, so that the designer sees it coming.
_ROAD_MARGIN, _OTHERS_MARGIN, _MILD_ACCELERATION, _MILD_YAW_RATE = 0.5, 1.5, 5.0, 0.3  # m, m, m/s^2, rad/s


def summary_size(n_points: int) -> int:
    """Return the number of values for a curve with this many control points."""
    return _N_MEASURES + (_N_SPREAD + 2) * _MOMENT_SIZE + 7 + (5 + 2 * _N_HINTS) * (n_points - 1)


class BentCurve(NamedTuple):
    """One world's curve, with what turns a vector of the scene into an action."""

    basis: FloatArray  # (n_steps, n_points)
    weights: FloatArray
    cos: float  # Of the opponent's first heading.
    sin: float
    side: float
    limits: BendLimits


@kernel
def summarize(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    designs: Designs,
    chosen: IntArray,
    basis: FloatArray,
    basis_starts: IntArray,
    limits: BendLimits,
    first_free_step: int,
    out: FloatArray,
) -> None:
    """Write the summaries of the chosen worlds into `out`, which holds zeros."""
    for i in range(begin, end):
        w, values = chosen[i], out[i]
        world, design, start = worlds.state[w], designs.state[w], designs.logs[w, 0]
        scene, n_free = packed.index[world.scene], designs.points.shape[1] - 1
        plan, trail = worlds.plans[w, OPPONENT_PLAN, : scene.n_steps], worlds.trails[w, : design.n_frames]
        rows, side = basis[basis_starts[scene.n_steps] :][: scene.n_steps], float(world.side)
        curve = BentCurve(rows, designs.weights[w], float(start.cos), float(start.sin), side, limits)
        (bounds, blocks), route = solid_lines(packed, scene), ego_route(packed, world)
        for measure in range(_N_MEASURES):
            values[measure] = designs.measures[w, measure]
        at = _N_MEASURES + _describe_curve(curve, designs.points[w], designs.fitted[w], values[_N_MEASURES:])

        closest, easiest = _meetings(design, plan, trail)
        for number in range(_N_SPREAD + 2):
            step = (number + 1) * (len(plan) - 1) // _N_SPREAD
            step = step if number < _N_SPREAD else closest if number == _N_SPREAD else easiest
            if step < len(trail):
                _describe_moment(curve, bounds, blocks, route, plan[step], trail[step], values[at:])
            at += _MOMENT_SIZE

        hints = values[len(values) - 2 * _N_HINTS * n_free :]
        for number, step in enumerate((closest, easiest)):
            values[at + number] = 3 * step / len(plan)
            _hint_move(curve, step, trail[step].x - plan[step].x, trail[step].y - plan[step].y, hints)
            hints = hints[2 * n_free :]
        values[at + 2], values[at + 3] = _hint_road(curve, bounds, blocks, design, plan[: len(trail)], hints)
        if design.other_row >= 0:
            pose, other = plan[design.other_step], packed.log[scene.log + design.other_step * scene.n_tracks :]
            x, y = pose.x - other[design.other_row].x, pose.y - other[design.other_row].y
            push = max(_OTHERS_MARGIN - designs.measures[w, _OTHERS_GAP], 0.0) / (norm(x, y) + 1e-6)
            _hint_move(curve, design.other_step, push * x, push * y, hints[2 * n_free :])
            values[at + 4], values[at + 5] = _turned(curve, 10 * x / (x * x + y * y + 4), 10 * y / (x * x + y * y + 4))
            values[at + 6] = 3 * design.other_step / len(plan)
        _hint_limits(curve, plan, first_free_step, hints[4 * n_free :], hints[6 * n_free :])
        for place in range(len(values)):
            values[place] = math.copysign(math.log(1 + min(abs(values[place]), 100.0)), values[place])


@kernel
def _turned(curve: BentCurve, x: float, y: float) -> tuple[float, float]:
    """Return a vector of the scene in the designer's frame."""
    return x * curve.cos + y * curve.sin, curve.side * (y * curve.cos - x * curve.sin)


@kernel
def _describe_curve(curve: BentCurve, points: FloatArray, fitted: FloatArray, out: FloatArray) -> int:
    """Write each free point's weight, its shift from the fit and the leg that leads to it. Return how many values."""
    for point in range(1, len(points)):
        values = out[5 * (point - 1) :]
        values[0] = 2 * math.log(curve.weights[point])
        values[1] = (points[point, 0] - fitted[point, 0]) / 8
        values[2] = curve.side * (points[point, 1] - fitted[point, 1]) / 3
        values[3] = (points[point, 0] - points[point - 1, 0]) / 5
        values[4] = curve.side * (points[point, 1] - points[point - 1, 1]) / 2
    return 5 * (len(points) - 1)


@kernel
def _meetings(design: Record, plan: Records, trail: Records) -> tuple[int, int]:
    """Return the step of the least gap to the ego, and the one at which the opponent could most easily reach it."""
    closest = easiest = (math.inf, 0)
    for step in range(len(trail)):
        pose, ego = plan[step], trail[step]
        gap = float(box_gap(ego, HALF_LENGTH, HALF_WIDTH, pose, design.half_length, design.half_width))
        ahead, aside = to_frame(pose, ego.x - pose.x, ego.y - pose.y)
        effort = norm(ahead / 3, float(aside)) / (0.1 + min(step * DT, 5.0))
        closest = (gap, step) if gap < closest[0] else closest
        easiest = (effort, step) if effort < easiest[0] else easiest
    return closest[1], easiest[1]


@kernel
def _describe_moment(
    curve: BentCurve, bounds: FloatArray, blocks: FloatArray, route: Records, pose: Record, ego: Record, out: FloatArray
) -> None:
    """Write where the ego is, how both move, how much room the road leaves, and how far away the ego's path is."""
    out[0], out[1] = _turned(curve, (ego.x - pose.x) / 4, (ego.y - pose.y) / 4)
    out[2], out[3] = _turned(curve, (ego.vx - pose.vx) / 3, (ego.vy - pose.vy) / 3)
    out[4], out[5] = _turned(curve, 2.0 * pose.cos, 2.0 * pose.sin)
    out[6], out[7] = _turned(curve, 2.0 * ego.cos, 2.0 * ego.sin)
    out[8] = (pose.vx * pose.cos + pose.vy * pose.sin) / 3
    lines = lines_around(bounds, blocks, pose, pose)
    left, right = (lines.left, lines.right) if curve.side > 0 else (lines.right, lines.left)
    out[9], out[10] = SIGHT / (left + 0.5) - 1, SIGHT / (right + 0.5) - 1
    out[11] = curve.side * project(route, 0, len(route), pose.x, pose.y)[2] / 2
    ahead, aside = to_frame(pose, ego.x - pose.x, ego.y - pose.y)
    out[12], out[13] = ahead / 4, curve.side * aside / 2


@kernel
def _add_effect(curve: BentCurve, step: int, x: float, y: float, out: FloatArray) -> None:
    """Add how much each value of an action moves the curve along a vector of the scene, at one step."""
    basis, total, n_free = curve.basis[step], 0.0, len(curve.weights) - 1
    for point in range(n_free + 1):
        total += basis[point] * curve.weights[point]
    forward, left = _turned(curve, x / total, y / total)
    for point in range(n_free):
        share = basis[point + 1] * curve.weights[point + 1]
        out[point] += share * forward * curve.limits.step_x
        out[n_free + point] += share * left * curve.limits.step_y


@kernel
def _solve(curve: BentCurve, change: float, effects: FloatArray) -> None:
    """Replace an action's effects on some quantity by the least action that changes it by this much."""
    size, squared = 2 * (len(curve.weights) - 1), 0.01
    for i in range(size):
        squared += effects[i] ** 2
    for i in range(size):
        effects[i] *= 2 * change / squared


@kernel
def _hint_move(curve: BentCurve, step: int, x: float, y: float, out: FloatArray) -> None:
    length = norm(x, y) + 1e-6
    _add_effect(curve, step, x / length, y / length, out)
    _solve(curve, length, out)


@kernel
def _hint_road(
    curve: BentCurve, bounds: FloatArray, blocks: FloatArray, design: Record, plan: Records, out: FloatArray
) -> tuple[float, float]:
    """Write the hint away from the road's edge where the opponent has least room. Return that room, and when."""
    least, worst, x, y, beyond, earlier = SIGHT, 0, 0.0, 0.0, False, 0
    for number in range(1, _N_ROAD_CHECKS + 1):
        step = number * (len(plan) - 1) // _N_ROAD_CHECKS
        lines = lines_around(bounds, blocks, plan[earlier], plan[step])
        beyond, earlier = beyond ^ lines.crossed, step
        ahead, aside = to_frame(plan[step], lines.x, lines.y)
        way = -1.0 if beyond else 1.0
        room = way * lines.distance - abs(ahead) * design.half_length - abs(aside) * design.half_width
        if room < least and lines.distance < SIGHT:
            least, worst, x, y = room, step, -way * lines.x, -way * lines.y
    push = 2 * max(_ROAD_MARGIN - least, 0.0)
    _hint_move(curve, worst, push * x, push * y, out)
    return 2 * least, 3 * worst / len(curve.basis)


@kernel
def _hint_limits(curve: BentCurve, plan: Records, first: int, softer: FloatArray, straighter: FloatArray) -> None:
    """Write the hints that lower the opponent's peak acceleration and its peak yaw rate."""
    hardest = sharpest = (0.0, 1)
    for step in range(first + 1, len(plan) - 1):
        pose, before = plan[step], plan[step - 1]
        acceleration, turn = norm(pose.vx - before.vx, pose.vy - before.vy) / DT, abs(turn_between(before, pose)) / DT
        hardest = (acceleration, step) if acceleration > hardest[0] else hardest
        sharpest = (turn, step) if turn > sharpest[0] else sharpest

    acceleration, step = hardest
    if acceleration > _MILD_ACCELERATION:
        scale = 1 / (acceleration * DT**3)
        x, y = scale * (plan[step].vx - plan[step - 1].vx), scale * (plan[step].vy - plan[step - 1].vy)
        for offset, factor in enumerate((1.0, -2.0, 1.0)):  # The acceleration is a second difference.
            _add_effect(curve, step - 1 + offset, factor * x, factor * y, softer)
        _solve(curve, _MILD_ACCELERATION - acceleration, softer)

    yaw_rate, step = sharpest
    if yaw_rate > _MILD_YAW_RATE:
        way = math.copysign(1.0, turn_between(plan[step - 1], plan[step]))
        for at, factor in ((step + 0, way), (step - 1, -way)):
            pose = plan[at]
            squared = pose.vx**2 + pose.vy**2
            if at == step or (at > 0 and squared >= SLOW**2):  # Else that heading does not follow the tangent.
                scale = factor / (max(squared, 1.0) * DT**2)
                _add_effect(curve, at + 1, -scale * pose.vy, scale * pose.vx, straighter)
                _add_effect(curve, at, scale * pose.vy, -scale * pose.vx, straighter)
        _solve(curve, 2 * (_MILD_YAW_RATE - yaw_rate), straighter)
