"""What the careful driver does before any danger: it keeps its distance and the speed limit, stops, and gives way.

It needs no reaction time for these, since they concern its own next move.
"""

import enum
import math

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.scenes.kinds import TrackKind
from adv_envs.sim.control.references import rss
from adv_envs.sim.control.references.careful import BRAKING, careful_acceleration
from adv_envs.sim.control.references.courses import Placement, moved_forward, place_ahead
from adv_envs.sim.control.references.watching import EVERYBODY, is_in_sight, is_watched
from adv_envs.sim.geometry import clip, norm, to_frame
from adv_envs.sim.map.lanes import HALF_LANE, SAME_WAY, LaneTables, has_lanes, reach_from_lane, signs_of
from adv_envs.sim.map.lights import gap_to_stop_line
from adv_envs.sim.map.routes import point_at, route_of
from adv_envs.sim.map.signs import NO_SIGN, on_same_road, sign_on_course, sign_on_route
from adv_envs.sim.state import DT, EGO, Packed

LANE_WANDER = 1.2  # m that the centre of a road user who keeps its lane may be off that lane's centre
RECENT_STEPS = 30
_TOWN_LIMIT = 50 / 3.6  # m/s
_LIMIT_TOLERANCE, _SLOWING = 1.05, 2.0  # times the speed limit; m/s^2
_STOPPING, _LATEST_STOPPING = 2.5, 6.0  # m/s^2 with which it plans a stop, and with which it still begins to give way
_STOPPING_SHORT = 0.5  # m
_SPEED_GAIN = 0.3  # m/s that a car may gain in a step
_FALLING_BACK, _LEAST_FALLING_BACK, _FALLING_BACK_GAIN = 3.0, 0.5, 2.0  # m/s^2, m/s^2, 1/s^2
_SETTLED_STEPS = 10  # for which a lead must have been there before closing in on it is the ego's doing
_SLOWS_DOWN, _SPEEDS_UP = -1.0, 0.5  # m/s^2
_ACCEPTED_GAP, _ACCEPTED_METRES = 3.0, 2.0  # s and m ahead of a road user with priority
_SIDE_MARGIN = 0.3  # m
_AT_LINE = 3.0  # m before a sign's line, from which that sign binds the ego's front
_MOVING, _STRAIGHT = 1.5, 0.02  # m/s, 1/m
_TURN, _TURN_REACH = math.cos(math.radians(30)), 10.0  # m before and after a place


class Duty(enum.IntEnum):
    """A bit for each duty."""

    SPEED_LIMIT = 1
    DISTANCE = 2
    RED_LIGHT = 4
    GIVING_WAY = 8


ALL_DUTIES = sum(Duty)


@kernel
def dutiful_acceleration(
    packed: Packed,
    lanes: LaneTables,
    world: Record,
    actors: Records,
    driver: Record,
    watches: Records,
    focus: int,
    duties: int | np.int64,
) -> float:
    """Do as `careful_acceleration` does in a world, for a driver that also has the `duties`: a sum of `Duty`."""
    ego = actors[EGO]
    route = route_of(packed, packed.index[world.scene], ego.row)
    most, speed = careful_acceleration(route, actors, driver, watches, focus), float(driver.speed)
    if duties & Duty.SPEED_LIMIT.value:
        most = min(most, max((_LIMIT_TOLERANCE * speed_limit(packed, world, ego) - speed) / DT, -_SLOWING))
    if duties & Duty.DISTANCE.value:
        most = min(most, keep_distance(driver, watches[driver.lead]))
    if duties & Duty.RED_LIGHT.value:
        most = min(most, _stop_within(gap_to_stop_line(packed, world, ego, route[-1].along), speed))
    if duties & Duty.GIVING_WAY.value:
        first, end = (EGO + 1, len(actors)) if focus == EVERYBODY else (focus, min(focus + 1, len(actors)))
        for slot in range(first, end):
            watch = watches[slot]
            if is_watched(driver, watch):
                distance = _distance_to_give_way(route, lanes, world.scene, actors, driver, watch, slot)
                stopping = _stop_within(distance, speed)
                watch.has_priority, watch.distance_to_path = stopping < math.inf, distance
                most = min(most, stopping)
    return most


@kernel
def speed_limit(packed: Packed, world: Record, ego: Record) -> float:
    """Return the limit where the ego is [m/s]. If the map has none, it is the recorded top speed or a town's limit."""
    scene = packed.index[world.scene]
    limit = float(route_of(packed, scene, ego.row)[ego.cursor].limit)
    return limit if limit > 0 else max(float(packed.tracks[scene.tracks + ego.row].top_speed), _TOWN_LIMIT)


@kernel
def _stop_within(distance: float, speed: float) -> float:
    """Return the most acceleration that still stops within a distance [m]; infinity while there is time."""
    room = distance - _STOPPING_SHORT
    if (speed + _SPEED_GAIN) ** 2 < 2 * _STOPPING * room:
        return math.inf
    return -min(speed**2 / (2 * max(room, 0.01)), BRAKING)


@kernel
def keep_distance(driver: Record, lead: Record) -> float:
    """Fall back to RSS's distance, if the ego has closed in by itself or has stayed too close for three seconds."""
    missing = 0.0
    if driver.lead != EGO:
        missing = rss.safe_gap(float(driver.speed), max(float(lead.forward_speed), 0.0)) - lead.gap
    if missing <= 0 or driver.lead_steps == 0:
        driver.close_steps, driver.tailgates = 0, False
    if missing <= 0:
        return math.inf
    has_closed_in = driver.close_steps == 0 and lead.acceleration > _SLOWS_DOWN
    presses_on = (
        driver.acceleration > _SPEEDS_UP and driver.speed > lead.forward_speed and lead.acceleration > _SLOWS_DOWN
    )
    is_own_doing = driver.lead_steps >= _SETTLED_STEPS and (has_closed_in or presses_on)
    driver.close_steps += 1
    driver.tailgates |= is_own_doing or driver.close_steps > RECENT_STEPS
    return -min(_LEAST_FALLING_BACK + _FALLING_BACK_GAIN * missing, _FALLING_BACK) if driver.tailgates else math.inf


@kernel
def _distance_to_give_way(
    route: Records, lanes: LaneTables, scene: int, actors: Records, driver: Record, watch: Record, slot: int
) -> float:
    """Return how far the ego may go before it enters the path of a road user with priority [m], or infinity.

    A road user has priority if it is in sight and follows its lane, the gap in front of it is short, and the signs say
    so. Where they say nothing, it must go straight, and the ego must turn, pull out or change lane into its path.
    """
    ego, other, speed, signs = actors[EGO], actors[slot], float(driver.speed), signs_of(lanes, scene)
    goes_straight = abs(watch.curvature) < _STRAIGHT
    may_have_priority = other.kind != TrackKind.PEDESTRIAN and watch.speed > _MOVING and watch.side_gap < math.inf
    if not (may_have_priority and (goes_straight or len(signs) > 0)):
        return math.inf
    distance, reach = 0.0, (speed + _SPEED_GAIN) ** 2 / (2 * _STOPPING) + _STOPPING_SHORT
    while True:
        place = place_ahead(route, ego, distance)
        crossing, ahead, left = _nearest_on_path(other, 0.0 if goes_straight else float(watch.curvature), place)
        cos, sin = to_frame(crossing, place.cos, place.sin)
        clearance = abs(left) - other.half_width - ego.half_length * abs(sin) - ego.half_width * abs(cos)
        if distance > reach or (distance == 0 and clearance < 0):
            return math.inf
        if clearance < _SIDE_MARGIN:
            break
        distance += max((clearance - _SIDE_MARGIN) * 0.8, 0.25, distance / 20)

    lengths = other.half_length + ego.half_length * abs(cos) + ego.half_width * abs(sin)
    ahead_at_entry = ahead - watch.speed * distance / max(speed, _MOVING)
    closing_speed = max(watch.speed - speed * cos, 0.0)
    is_short = -lengths < ahead_at_entry < lengths + _ACCEPTED_METRES + _ACCEPTED_GAP * closing_speed
    can_stop = watch.has_priority or speed**2 <= 2 * _LATEST_STOPPING * (distance + _SIDE_MARGIN)
    if not (is_short and can_stop):
        return math.inf
    if has_lanes(lanes, scene) and reach_from_lane(lanes, scene, crossing, 0.0, 0.0, SAME_WAY)[0] >= LANE_WANDER:
        return math.inf
    own_sign = sign_on_route(signs, route, ego.along + distance, ego.half_length + _AT_LINE)
    other_sign, to_line = sign_on_course(signs, other, ahead)
    if (own_sign == NO_SIGN and other_sign == NO_SIGN) or on_same_road(signs, own_sign, other_sign):
        gives_way = goes_straight and _is_manoeuvring(route, lanes, scene, ego, driver, distance)
    else:
        gives_way = own_sign != NO_SIGN and (other_sign == NO_SIGN or to_line < other.half_length)
    return distance if gives_way and is_in_sight(actors, slot) else math.inf


@kernel
def _nearest_on_path(other: Record, curvature: float, place: Placement) -> tuple[Placement, float, float]:
    """Return where a road user at a curvature [1/m] passes a place, its way there, and the place's offset [m]."""
    ahead, left = to_frame(other, place.x - other.x, place.y - other.y)
    if curvature == 0:
        return moved_forward(other, ahead), ahead, left
    turn = math.atan2(curvature * ahead, 1 - curvature * left)
    offset = (1 - norm(curvature * ahead, 1 - curvature * left)) / curvature
    cos = other.cos * math.cos(turn) - other.sin * math.sin(turn)
    sin = other.sin * math.cos(turn) + other.cos * math.sin(turn)
    return Placement(place.x + offset * sin, place.y - offset * cos, cos, sin), turn / curvature, offset


@kernel
def _is_manoeuvring(
    route: Records, lanes: LaneTables, scene: int, ego: Record, driver: Record, distance: float
) -> bool:
    """Return whether the ego pulls out from a stop, turns or leaves its lane, a distance ahead [m]."""
    before = route[point_at(route, ego.cursor, ego.along + distance - _TURN_REACH)[2]]
    after = route[point_at(route, ego.cursor, ego.along + distance + _TURN_REACH)[2]]
    if 0 <= driver.moving_steps < RECENT_STEPS or before.cos * after.cos + before.sin * after.sin < _TURN:
        return True
    place = place_ahead(route, ego, distance + clip(0.3 * driver.speed, 1.0, 5.0))
    reach = reach_from_lane(lanes, scene, place, np.float64(ego.half_length), np.float64(ego.half_width), SAME_WAY)[0]
    return has_lanes(lanes, scene) and reach > HALF_LANE
