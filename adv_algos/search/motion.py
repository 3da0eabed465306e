"""From an attacker and its changes to a plan: a driver follows them as well as a real road user could."""

import math
from typing import NamedTuple

import numpy as np

from adv_algos.search.changes import AMOUNT, BOUNDS, DELAY_ROW, shift, speed_change
from adv_envs._support.arrays import FloatArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries import obstacles
from adv_envs.adversaries.candidates import ATTACK_STEP
from adv_envs.adversaries.feasibility import attack_limits
from adv_envs.scenes.kinds import TrackKind
from adv_envs.sim.geometry import clip, norm, turned
from adv_envs.sim.map.routes import height_at, point_at
from adv_envs.sim.state import DT, copy_pose

# One way in which a road user may attack. It starts with the fields that the search for obstacles reads.
ATTACKER = np.dtype(
    [
        *((name, obstacles.ATTACKER[name]) for name in obstacles.ATTACKER.names or ()),
        ("n_steps", "i4"),  # Of its scene.
        ("path", "i4"),  # The offset of its ROUTE_POINTs.
        ("n_path", "i4"),
        ("top_speed", "f4"),  # m/s
        ("is_added", "?"),
        ("bounds", BOUNDS),
    ],
    align=True,
)
_MARGIN = 0.93  # of each limit, since finite differences over a turn mix the two axes
_JERK, _SIDEWAYS_JERK = 8.5, 6.0  # m/s^3; together they stay below the limit
_CAR_BEND, _CYCLIST_BEND, _PEDESTRIAN_BEND = 0.2, 0.4, 2.0  # The sharpest curvature of each kind [1/m].
_SPEED_LAG = 0.35  # s in which a speed error is made up
_PREVIEW, _SHORTEST_PREVIEW = 0.7, 3.0  # s, m
_JOINING = 15.0  # m in which it moves from where it starts onto its path
_ROLLING = 2.0  # m/s from which a recorded velocity gives a better course than the recorded heading
_SLIP_FADE = 0.8  # for each step, of the angle between the recorded heading and that course
_PAST_STEPS = 5  # over which its acceleration at the start is measured


class AttackerTables(NamedTuple):
    """The attackers of a search, as kernels read them."""

    attackers: Records  # ATTACKER
    paths: Records  # ROUTE_POINT, whose `speed` is the most that the bends allow
    usual_poses: Records  # The POSEs of each without an attack, (n_attackers, max_steps)
    usual_speeds: FloatArray  # The speeds that its changes add to [m/s], (n_attackers, max_steps)


@kernel
def drive_plan(tables: AttackerTables, index: int, changes: FloatArray, plan: Records, end: int) -> None:
    """Write an attacker's POSEs under some changes, for the steps before `end`. They start as its usual ones."""
    attacker, usual, speeds = tables.attackers[index], tables.usual_poses[index], tables.usual_speeds[index]
    path, limits = tables.paths[attacker.path :][: attacker.n_path], attack_limits(attacker.kind)
    for step in range(ATTACK_STEP):
        copy_pose(usual[step], plan[step])
    start = usual[ATTACK_STEP - 1]
    x, y = float(start.x), float(start.y)
    speed, cos, sin, slip, acceleration, sideways = _start_of(usual)
    first_offset = (x - path[0].x) * path[0].sin - (y - path[0].y) * path[0].cos
    sharpest, cursor, travelled = _sharpest_bend(attacker), 0, 0.0
    for step in range(ATTACK_STEP, end):
        time = step * DT
        cursor, along = _place_on(path, cursor, x, y)
        most = min(path[cursor + 1].speed, attacker.top_speed)
        wanted = _wanted_speed(speeds[: attacker.n_steps], changes, time + _SPEED_LAG, most)
        wish = (wanted - speed) / _SPEED_LAG if wanted > 0 else -limits.braking
        wish = clip(wish, -_MARGIN * limits.braking, _MARGIN * limits.acceleration)
        wish = max(wish, -math.sqrt(1.2 * _JERK * speed))  # The brake is eased in time to stop without a jolt.
        acceleration = clip(wish, acceleration - _JERK * DT, acceleration + _JERK * DT)
        new_speed = max(speed + DT * acceleration, 0.0)
        acceleration, mean_speed = (new_speed - speed) / DT, (speed + new_speed) / 2

        preview = max(_PREVIEW * speed, _SHORTEST_PREVIEW)
        offset = first_offset * max(1 - (travelled + preview) / _JOINING, 0.0) + shift(changes, time)
        aim_x, aim_y, aim = point_at(path, cursor, along + preview)
        aim_x, aim_y = aim_x + offset * path[aim].sin - x, aim_y - offset * path[aim].cos - y
        curvature = 2 * (aim_y * cos - aim_x * sin) / max(aim_x * aim_x + aim_y * aim_y, 1e-6)
        squared_speed = max(mean_speed * mean_speed, 1e-6)
        wish = clip(curvature * squared_speed, sideways - _SIDEWAYS_JERK * DT, sideways + _SIDEWAYS_JERK * DT)
        most = min(_MARGIN * limits.sideways, sharpest * squared_speed)
        sideways = clip(wish, -most, most)

        half_turn = sideways / squared_speed * mean_speed * DT / 2
        cos, sin = turned(cos, sin, half_turn)
        x, y = x + DT * mean_speed * cos, y + DT * mean_speed * sin
        cos, sin = turned(cos, sin, half_turn)
        speed, travelled, slip = new_speed, travelled + DT * mean_speed, slip * _SLIP_FADE
        pose = plan[step]
        pose.x, pose.y, pose.z, pose.valid = x, y, height_at(path, cursor, along), True
        pose.cos, pose.sin = turned(cos, sin, slip)
        pose.vx, pose.vy = speed * cos, speed * sin


@kernel
def _start_of(usual: Records) -> tuple[float, float, float, float, float, float]:
    """Return the speed, the course's cosine and sine, the heading's angle to it, and both accelerations."""
    start, before = usual[ATTACK_STEP - 1], usual[ATTACK_STEP - 1 - _PAST_STEPS]
    speed, cos, sin = norm(float(start.vx), float(start.vy)), float(start.cos), float(start.sin)
    if speed < _ROLLING:
        return max(start.vx * cos + start.vy * sin, 0.0), cos, sin, 0.0, 0.0, 0.0
    cos, sin = start.vx / speed, start.vy / speed
    slip = clip(start.sin * cos - start.cos * sin, -0.15, 0.15)
    if not before.valid:
        return speed, cos, sin, slip, 0.0, 0.0
    ax, ay = (start.vx - before.vx) / (_PAST_STEPS * DT), (start.vy - before.vy) / (_PAST_STEPS * DT)
    return speed, cos, sin, slip, clip(ax * cos + ay * sin, -4.0, 2.5), clip(ay * cos - ax * sin, -3.0, 3.0)


@kernel
def _sharpest_bend(attacker: Record) -> float:
    if attacker.kind == TrackKind.PEDESTRIAN:
        return _PEDESTRIAN_BEND
    return _CYCLIST_BEND if attacker.kind == TrackKind.CYCLIST else _CAR_BEND


@kernel
def _place_on(path: Records, cursor: int, x: float, y: float) -> tuple[int, float]:
    """Return the segment and the arc length of a point that has moved forward along a path."""
    while True:
        point = path[cursor]
        forward = (x - point.x) * point.cos + (y - point.y) * point.sin
        if forward <= point.length or cursor == len(path) - 2:
            return cursor, point.along + forward
        cursor += 1


@kernel
def _wanted_speed(usual: FloatArray, changes: FloatArray, time: float, most: float) -> float:
    place = clip((time - changes[DELAY_ROW, AMOUNT]) / DT, ATTACK_STEP - 1.0, len(usual) - 1.001)
    step = int(place)
    speed = usual[step] + (place - step) * (usual[step + 1] - usual[step])
    return clip(speed + speed_change(changes, time), 0.0, most)
