"""The intelligent driver model along a route: reactive traffic, and a baseline driver for the ego."""

import math

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.sim.dynamics.steering import curvature_to_offset, steer_for, throttle_for
from adv_envs.sim.geometry import LEVEL_GAP, clip, norm, to_frame, wrap_angle
from adv_envs.sim.map.lights import gap_to_stop_line
from adv_envs.sim.map.routes import height_at, point_at, route_of
from adv_envs.sim.state import DT, EGO, Packed

_ACCELERATION, _COMFORTABLE_BRAKING, _HARDEST_BRAKING = 2.0, 3.0, 8.0  # m/s^2
_STANDING_GAP = 2.0  # m
_STOP_LINE_GAP = 0.5  # m
_HEADWAY = 1.5  # s
_LOOKAHEAD = 50.0  # m along the route
_SIDE_MARGIN = 0.2  # m
_SIDEWAYS_ACCELERATION = 3.0  # m/s^2 that the ego's driver takes in bends


@kernel
def idm_acceleration(speed: float, wanted_speed: float, gap: float, closing_speed: float) -> float:
    """Return the acceleration [m/s^2] for a bumper gap [m], which is infinite on a free road."""
    braking_term = speed * closing_speed / (2 * math.sqrt(_ACCELERATION * _COMFORTABLE_BRAKING))
    wanted_gap = _STANDING_GAP + max(0.0, _HEADWAY * speed + braking_term)
    crowding = (wanted_gap / max(gap, 0.01)) ** 2
    return max(_ACCELERATION * (1 - (speed / wanted_speed) ** 4 - crowding), -_HARDEST_BRAKING)


@kernel
def follow(route: Records, actors: Records, me: int, wanted_speed: float) -> float:
    """Return the IDM acceleration of one of the actors behind the nearest other that stands on its route."""
    car = actors[me]
    gap, leader_speed = math.inf, 0.0
    for index in range(len(actors)):
        other = actors[index]
        if index == me or not other.valid or (other.x - car.x) ** 2 + (other.y - car.y) ** 2 > _LOOKAHEAD**2:
            continue
        reach = other.half_length + other.half_width + car.half_width + _SIDE_MARGIN
        for i in range(car.cursor, len(route) - 1):
            point = route[i]
            if point.along - car.along > min(_LOOKAHEAD, gap + reach + car.half_length):
                break
            forward, left = to_frame(point, other.x - point.x, other.y - point.y)
            if abs(left) > reach or not -1.0 <= forward <= point.length + 1.0 or abs(other.z - point.z) > LEVEL_GAP:
                continue
            cos, sin = to_frame(point, other.cos, other.sin)
            half_across = other.half_length * abs(sin) + other.half_width * abs(cos)
            ahead = point.along + forward - car.along
            if ahead > 0 and abs(left) < half_across + car.half_width + _SIDE_MARGIN:
                clear = ahead - car.half_length - other.half_length * abs(cos) - other.half_width * abs(sin)
                if clear < gap:
                    gap, leader_speed = clear, other.vx * point.cos + other.vy * point.sin
                break
    speed = norm(car.vx, car.vy)
    return idm_acceleration(speed, wanted_speed, gap, speed - leader_speed)


@kernel
def slide(route: Records, car: Record) -> None:
    """Move an actor along its route for one step at its `acceleration`."""
    speed = norm(car.vx, car.vy)
    new_speed = max(speed + DT * car.acceleration, 0.0)
    car.along += DT * (speed + new_speed) / 2
    car.x, car.y, car.cursor = point_at(route, car.cursor, car.along)
    car.z = height_at(route, car.cursor, car.along)
    # The chord between the axles turns smoothly, where the route's own heading jumps at each point.
    front_x, front_y, _ = point_at(route, car.cursor, car.along + 1.5)
    rear_x, rear_y, _ = point_at(route, car.cursor, car.along - 1.5)
    chord = norm(front_x - rear_x, front_y - rear_y)
    if chord > 0.1:
        cos, sin = (front_x - rear_x) / chord, (front_y - rear_y) / chord
        car.turn = math.asin(clip(car.cos * sin - car.sin * cos, -1.0, 1.0))
        car.cos, car.sin = cos, sin
    car.vx, car.vy = new_speed * car.cos, new_speed * car.sin


@kernel
def ego_idm_action(packed: Packed, world: Record, actors: Records, pace: float) -> tuple[float, float]:
    """Return the ego's (steer, throttle), for a wanted speed of `pace` times its log's top speed. It obeys lights."""
    scene, ego = packed.index[world.scene], actors[EGO]
    route, top_speed = route_of(packed, scene, ego.row), pace * packed.tracks[scene.tracks + ego.row].top_speed
    stop_gap = math.inf if scene.published else gap_to_stop_line(packed, world, ego, route[-1].along)
    return idm_action(route, actors, EGO, world.vehicle, top_speed, stop_gap)


@kernel
def idm_action(
    route: Records, actors: Records, me: int, model: Record, top_speed: float, stop_gap: float
) -> tuple[float, float]:
    """Return (steer, throttle) that follow the route by pure pursuit, at IDM's pace and slowly enough for bends.

    `stop_gap` is the distance to a line that the car must stop at [m], or infinity.
    """
    car = actors[me]
    wanted_speed = top_speed
    for i in range(car.cursor, len(route) - 4):
        ahead = route[i].along - car.along
        if ahead > _LOOKAHEAD:
            break
        curvature = abs(wrap_angle(route[i + 3].heading - route[i].heading)) / (route[i + 3].along - route[i].along)
        allowed = _SIDEWAYS_ACCELERATION / max(curvature, 1e-4) + _COMFORTABLE_BRAKING * max(ahead, 0.0)
        wanted_speed = min(wanted_speed, math.sqrt(allowed))
    acceleration = follow(route, actors, me, wanted_speed)
    if stop_gap < math.inf:
        speed, gap = norm(car.vx, car.vy), stop_gap + _STANDING_GAP - _STOP_LINE_GAP
        acceleration = min(acceleration, idm_acceleration(speed, wanted_speed, gap, speed))
    return steer_for(model, curvature_to_offset(route, car, model, 0.0, 0.5)), throttle_for(model, acceleration)
