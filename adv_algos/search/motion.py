"""From an attacker and its changes to a plan: a driver follows them as well as a real road user could."""

from typing import NamedTuple

import numpy as np

from adv_algos.search.changes import AMOUNT, BOUNDS, DELAY_ROW, shift, speed_change
from adv_envs._support.arrays import FloatArray, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries import obstacles
from adv_envs.adversaries.candidates import ATTACK_STEP
from adv_envs.adversaries.smooth_motion import accelerations_at, advance, smooth_limits, travel
from adv_envs.sim.geometry import clip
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
_SPEED_LAG = 0.35  # s in which a speed error is made up
_PREVIEW, _SHORTEST_PREVIEW = 0.7, 3.0  # s, m
_STANDING = 0.15  # m/s; a lower recorded speed is noise
_JOINING = 15.0  # m in which it moves from where it starts onto its path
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
    path, limits = tables.paths[attacker.path :][: attacker.n_path], smooth_limits(attacker)
    for step in range(ATTACK_STEP):
        copy_pose(usual[step], plan[step])
    start = usual[ATTACK_STEP - 1]
    first_offset = (start.x - path[0].x) * path[0].sin - (start.y - path[0].y) * path[0].cos
    present, cursor, travelled = accelerations_at(usual, ATTACK_STEP - 1, _PAST_STEPS), 0, 0.0
    for step in range(ATTACK_STEP, end):
        pose, time = plan[step - 1], step * DT
        cos, sin, speed = travel(pose)
        cursor, along = _place_on(path, cursor, pose.x, pose.y)
        most = min(path[cursor + 1].speed, attacker.top_speed)
        wanted = _wanted_speed(speeds[: attacker.n_steps], changes, time + _SPEED_LAG, most)
        acceleration = (wanted - speed) / _SPEED_LAG if wanted > _STANDING else -limits.braking

        preview = max(_PREVIEW * speed, _SHORTEST_PREVIEW)
        offset = first_offset * max(1 - (travelled + preview) / _JOINING, 0.0) + shift(changes, time)
        x, y, aim = point_at(path, cursor, along + preview)
        x, y = x + offset * path[aim].sin - pose.x, y - offset * path[aim].cos - pose.y
        curvature = 2 * (y * cos - x * sin) / max(x * x + y * y, 1e-6)

        present = advance(pose, present, acceleration, curvature, limits, plan[step])
        plan[step].z = height_at(path, cursor, along)
        travelled += DT * speed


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
