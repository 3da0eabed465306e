"""What a reference driver knows: how those around it move, where they are beside its route, and whom it can see.

It learns all of that from the present step and from its own memory, which starts as zeros.
"""

import math

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.scenes.kinds import TrackKind
from adv_envs.sim.geometry import clip, norm, on_same_level, to_frame, turn_between
from adv_envs.sim.map.routes import project
from adv_envs.sim.state import DT, EGO, is_vehicle

STANDING = 0.5  # m/s; a slower road user counts as standing, since recorded speeds are noisy
EVERYBODY = -1  # A `focus` that leaves nobody out.
SAME_WAY = 0.7  # The cosine between two headings.
SIGHT_RANGE = 150.0  # m
_SMOOTHING = 0.5  # The weight of the newest step in an acceleration or a curvature.
_WATCHED_SECONDS, _WATCHED_METRES = 4.0, 20.0  # Whoever is this far from meeting the ego is not watched.
_STOPPING = 6.0  # m/s^2; the way to a stop at this rate is watched as well
_SEARCH = 4  # segments of the route on each side of a road user's last place
_MOST_CURVATURE, _MOST_SIDEWAYS = 0.2, 6.0  # 1/m, m/s^2
_DRIFT_FADE = 0.1  # m/s at which an earlier, wider gap to the side is forgotten

# The memory of the ego's driver.
DRIVER = np.dtype(
    [
        ("step", "i4"),  # How often it has looked around.
        ("speed", "f4"),
        ("acceleration", "f4"),
        ("moving_steps", "i4"),  # Since it last stood, or -1 if it has not stood yet.
        ("lead", "i4"),  # The slot of the nearest road user that stands or drives along on its way, or 0.
        ("lead_steps", "i4"),  # For how long that has been the lead.
        ("close_steps", "i4"),  # For how long the lead has been within RSS's distance.
        ("tailgates", "?"),  # Whether that is the ego's doing.
    ],
    align=True,
)

# Its memory of one other road user, in the same slot as the ACTOR.
WATCH = np.dtype(
    [
        ("track", "i4"),
        ("step", "i4"),  # The driver's `step` when it last watched this road user.
        ("cursor", "i4"),  # The nearest segment of the ego's route.
        ("cos", "f4"),
        ("sin", "f4"),
        ("speed", "f4"),
        ("acceleration", "f4"),
        ("curvature", "f4"),
        ("ahead", "f4"),  # m along the route, between the centres
        ("gap", "f4"),  # m along the route, between the bumpers
        ("side_gap", "f4"),  # m across the route
        ("widest_side_gap", "f4"),
        ("alignment", "f4"),  # The cosine between its heading and the route.
        ("forward_speed", "f4"),  # Along the route.
        ("sideways_speed", "f4"),  # Toward the ego's path.
        ("braking", "f4"),  # m/s^2 that FSM or RSS asks for
        ("danger_steps", "i4"),  # Since the danger began, or 0.
        ("alarm_steps", "i4"),  # Since the trigger, or 0.
        ("calm_steps", "i4"),  # Since the danger ended, while the alarm lasts.
        ("is_urgent", "?"),  # Whether the ego's own braking has been too little at some time in this danger.
        ("has_priority", "?"),  # Whether the driver is giving way to it.
        ("distance_to_path", "f4"),  # m that the ego may then go before it is in that road user's path
    ],
    align=True,
)


@kernel
def forget(driver: Record, watches: Records) -> None:
    """Clear a DRIVER and its WATCHes, for a new episode."""
    driver.step = driver.lead = driver.lead_steps = driver.close_steps = 0
    driver.acceleration, driver.tailgates = 0.0, False
    for watch in watches:
        watch.step = 0


@kernel
def look_around(route: Records, actors: Records, driver: Record, watches: Records) -> None:
    """Update the DRIVER and the WATCHes, once in each step. The ego is the first ACTOR, and is located on its route."""
    ego = actors[EGO]
    speed = norm(ego.vx, ego.vy)
    if driver.step == 0:
        driver.speed, driver.moving_steps = speed, -1
    driver.acceleration += _SMOOTHING * ((speed - driver.speed) / DT - driver.acceleration)
    driver.step, driver.speed = driver.step + 1, speed
    driver.moving_steps = 0 if speed < STANDING else driver.moving_steps + (driver.moving_steps >= 0)

    own_reach = _WATCHED_METRES + speed * (_WATCHED_SECONDS + speed / (2 * _STOPPING))
    lead, lead_gap = EGO, math.inf
    for slot in range(EGO + 1, len(actors)):
        other, watch = actors[slot], watches[slot]
        x, y = other.x - ego.x, other.y - ego.y
        other_speed = norm(other.vx, other.vy)
        reach = min(own_reach + _WATCHED_SECONDS * other_speed, SIGHT_RANGE)
        is_left_behind = other_speed < STANDING and x * ego.cos + y * ego.sin < -ego.half_length - other.half_length
        if not other.valid or x * x + y * y > reach * reach or is_left_behind:
            continue
        _follow(route, ego, other, watch, driver.step)
        may_lead = other_speed < STANDING or (other.kind != TrackKind.PEDESTRIAN and watch.alignment > SAME_WAY)
        if may_lead and watch.side_gap < 0 < watch.ahead and watch.gap < lead_gap:
            lead, lead_gap = slot, watch.gap
    driver.lead, driver.lead_steps = lead, driver.lead_steps + 1 if lead == driver.lead else 0


@kernel
def is_watched(driver: Record, watch: Record) -> bool:
    """Return whether a WATCH is of the present step."""
    return bool(watch.step == driver.step)


@kernel
def _follow(route: Records, ego: Record, other: Record, watch: Record, step: int) -> None:
    speed, search = norm(other.vx, other.vy), _SEARCH
    is_new = watch.step == 0 or watch.step != step - 1 or watch.track != other.track
    if is_new:
        watch.track, watch.cursor, search = other.track, 0, len(route)
        watch.acceleration = watch.curvature = watch.widest_side_gap = watch.braking = 0.0
        watch.danger_steps = watch.alarm_steps = watch.calm_steps = 0
        watch.has_priority = watch.is_urgent = False
    elif other.kind != TrackKind.PEDESTRIAN and speed >= STANDING:
        sharpest = min(_MOST_CURVATURE, _MOST_SIDEWAYS / speed**2)
        curvature = clip(turn_between(watch, other) / (speed * DT), -sharpest, sharpest)
        watch.acceleration += _SMOOTHING * ((speed - watch.speed) / DT - watch.acceleration)
        watch.curvature += _SMOOTHING * (curvature - watch.curvature)
    else:
        watch.acceleration = watch.curvature = 0.0
    watch.step, watch.cos, watch.sin, watch.speed = step, other.cos, other.sin, speed

    watch.cursor, along, offset = project(route, watch.cursor - search, watch.cursor + search, other.x, other.y)
    point, right = route[watch.cursor], offset - ego.lateral
    cos, sin = to_frame(point, other.cos, other.sin)
    watch.ahead, watch.alignment = along - ego.along, cos
    watch.gap = abs(watch.ahead) - ego.half_length - other.half_length * abs(cos) - other.half_width * abs(sin)
    watch.side_gap = abs(right) - ego.half_width - other.half_length * abs(sin) - other.half_width * abs(cos)
    if not on_same_level(other.z - point.z, offset * offset):
        watch.side_gap = math.inf
    else:
        watch.widest_side_gap = max(watch.widest_side_gap - _DRIFT_FADE * DT, watch.side_gap)
    watch.forward_speed, leftward = to_frame(point, other.vx, other.vy)
    watch.sideways_speed = leftward if right > 0 else -leftward


@kernel
def is_in_sight(actors: Records, slot: int) -> bool:
    """Return whether no vehicle hides two or more of an actor's centre and four corners from the ego's centre."""
    ego, target = actors[EGO], actors[slot]
    x, y = float(target.x - ego.x), float(target.y - ego.y)
    reach = norm(x, y)
    if not target.valid or reach > SIGHT_RANGE:
        return False
    hidden = 0  # A bit for each of the five points.
    for index in range(EGO + 1, len(actors)):
        box = actors[index]
        box_x, box_y = box.x - ego.x, box.y - ego.y
        size = box.half_length + box.half_width + target.half_length + target.half_width
        is_near_line = abs(box_x * y - box_y * x) < size * reach
        if not (is_near_line and box.valid and is_vehicle(box) and index != slot):
            continue
        if not on_same_level(box.z - ego.z, box_x * box_x + box_y * box_y):
            continue
        for point, (forward, left) in enumerate(((0, 0), (1, 1), (1, -1), (-1, 1), (-1, -1))):
            along, across = forward * target.half_length, left * target.half_width
            end_x, end_y = x + along * target.cos - across * target.sin, y + along * target.sin + across * target.cos
            hidden |= _blocks_line(box, -box_x, -box_y, end_x - box_x, end_y - box_y) << point
    clear = ~hidden & 0b11111
    return clear & (clear - 1) != 0


@kernel
def _blocks_line(box: Record, start_x: float, start_y: float, end_x: float, end_y: float) -> bool:
    """Return whether a line touches an ACTOR's box, given its ends relative to the box's centre."""
    (ax, ay), (bx, by) = to_frame(box, start_x, start_y), to_frame(box, end_x, end_y)
    is_apart = max(min(ax, bx), -max(ax, bx)) > box.half_length or max(min(ay, by), -max(ay, by)) > box.half_width
    return not is_apart and abs(ax * by - ay * bx) <= box.half_length * abs(by - ay) + box.half_width * abs(bx - ax)
