"""How a car moves along its path: by an acceleration, by tracking its recording, or by IDM."""

import math
from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.intersim.paths import MAX_ACCELERATION, Paths, find, path_of, place, pose_between
from adv_envs.sim.geometry import LEVEL_GAP, box_gap, clip, norm
from adv_envs.sim.state import DT

CAR = np.dtype(
    [
        ("along", "f8"),
        ("speed", "f8"),
        ("acceleration", "f8"),
        *((name, "f4") for name in ("x", "y", "z", "cos", "sin", "curvature", "half_length", "half_width")),
        ("cursor", "i4"),
        ("mode", "u1"),
        ("leads", "?"),  # Whether reactive cars respond to it.
        ("valid", "?"),
    ],
    align=True,
)
REPLAYING, TRACKING, ON_IDM, GONE = range(4)
_LOOKAHEAD, _SPACING, _NEAR = 20.0, 0.1, 2.0  # m
_ALIGNED = math.cos(math.radians(30))
# A road user appears only once one of these steady accelerations [m/s^2] would keep the ego clear of it.
_ESCAPES = (0.0, -MAX_ACCELERATION, 3.0)
_ESCAPE_STEPS = 20
_CLEARANCE = 0.25  # m


class IdmChoice(NamedTuple):
    """The acceleration [m/s^2] that IDM chooses, and whether the car has a leader."""

    acceleration: float
    has_leader: bool


@kernel
def replay(path: Records, step: int, car: Record) -> None:
    """Put a car where its recording has it, `step` steps after its first."""
    car.valid = 0 <= step < len(path) and path[step].seen
    if car.valid:
        point = path[step]
        car.x, car.y, car.z, car.cos, car.sin = point.x, point.y, point.z, point.cos, point.sin
        car.along, car.speed, car.curvature, car.cursor = point.along, point.speed, point.curvature, step


@kernel
def integrate(speed: float, along: float, acceleration: float) -> tuple[float, float]:
    """Return the speed and the arc length one step later. A car never reverses."""
    new_speed = max(speed + DT * acceleration, 0.0)
    return new_speed, along + DT * (speed + new_speed) / 2


@kernel
def drive(path: Records, car: Record) -> None:
    """Move a car for one step at its `acceleration`."""
    car.speed, car.along = integrate(car.speed, car.along, clip(car.acceleration, -MAX_ACCELERATION, MAX_ACCELERATION))
    car.cursor, after, share = find(path, car.cursor, car.along)
    a, b = path[car.cursor], path[after]
    place(a, b, share, car)
    car.z, car.curvature = a.z + share * (b.z - a.z), a.curvature + share * (b.curvature - a.curvature)


@kernel
def tracking_acceleration(path: Records, step: int, car: Record) -> float:
    """Return the acceleration that reaches the recorded speed and closes any lag. Closing it at once would chatter."""
    now, later = path[min(step, len(path) - 1)], path[min(step + 1, len(path) - 1)]
    return (later.speed - car.speed) / DT + 2 * (now.along - car.along)


@kernel
def idm_acceleration(path: Records, cars: Records, car_index: int, any_leader: bool) -> IdmChoice:
    """Return IDM's choice for one car. Its leader may be any car, or else only one whose `leads` is set."""
    car = cars[car_index]
    nearest, leader = min(_LOOKAHEAD, path[-1].along - car.along), -1
    for index in range(len(cars)):
        other = cars[index]
        if index == car_index or not (other.valid and (any_leader or other.leads)) or abs(other.z - car.z) > LEVEL_GAP:
            continue
        cursor, count, distance = car.cursor, 0, norm(other.x - car.x, other.y - car.y)
        while True:
            count += max(1, int((distance - _NEAR) / _SPACING))  # The points in between are too far from it.
            if count * _SPACING > nearest:
                break
            cursor, after, share = find(path, cursor, car.along + count * _SPACING)
            a, b = path[cursor], path[after]
            distance = norm(other.x - a.x - share * (b.x - a.x), other.y - a.y - share * (b.y - a.y))
            if distance < _NEAR and a.cos * other.cos + a.sin * other.sin > _ALIGNED:
                nearest, leader = count * _SPACING, index
                break
    free = 3 * (1 - (car.speed / 8.94) ** 4)
    if leader < 0:
        return IdmChoice(free, False)
    wanted = max(3.0, 3 + 0.5 * car.speed + car.speed * (car.speed - cars[leader].speed) / (2 * math.sqrt(3 * 2.5)))
    return IdmChoice(free - 3 * (wanted / nearest) ** 2, True)


@kernel
def react(paths: Paths, scene: Record, cars: Records, step: int) -> None:
    """Have the other vehicles choose their modes and accelerations. All decide before anyone moves."""
    for index in range(len(cars)):
        car, track = cars[index], paths.tracks[scene.tracks + index]
        if index == scene.ego or not (car.valid and track.is_vehicle):
            continue
        path = path_of(paths, scene, index)
        by_idm, has_leader = idm_acceleration(path, cars, index, False)
        tracking = clip(tracking_acceleration(path, step - track.first, car), -MAX_ACCELERATION, MAX_ACCELERATION)
        if has_leader and (by_idm <= tracking or by_idm < -MAX_ACCELERATION):
            car.mode = ON_IDM
        elif car.mode == ON_IDM and abs(by_idm) <= MAX_ACCELERATION:
            car.mode = TRACKING
        car.acceleration = by_idm if car.mode == ON_IDM else tracking
    for index in range(len(cars)):
        cars[index].leads = index == scene.ego or cars[index].mode == ON_IDM


@kernel
def move_others(paths: Paths, scene: Record, cars: Records, step: int, keep_clear: bool) -> None:
    """Move all actors but the ego on to a step. With `keep_clear`, nobody appears where the ego cannot avoid them."""
    for index in range(len(cars)):
        car, path = cars[index], path_of(paths, scene, index)
        track_step = step - paths.tracks[scene.tracks + index].first
        if index == scene.ego or car.mode == GONE:
            continue
        if car.mode == REPLAYING:
            was_absent = not car.valid
            replay(path, track_step, car)
            if keep_clear and was_absent and car.valid:
                car.valid = _can_avoid(path_of(paths, scene, scene.ego), cars[scene.ego], path[track_step:], car)
            continue
        drive(path, car)
        if track_step >= len(path) and car.along >= path[-1].along - 0.5:
            car.mode, car.valid = GONE, False


@kernel
def _can_avoid(ego_path: Records, ego: Record, future: Records, car: Record) -> bool:
    """Return whether the ego has an escape from a car that follows its `future` POINTs."""
    for acceleration in _ESCAPES:
        speed, along, cursor, clear = ego.speed, ego.along, ego.cursor, True
        for point in future[: _ESCAPE_STEPS + 1]:
            cursor, after, share = find(ego_path, cursor, along)
            pose = pose_between(ego_path[cursor], ego_path[after], share)
            if box_gap(pose, ego.half_length, ego.half_width, point, car.half_length, car.half_width) <= _CLEARANCE:
                clear = False
                break
            speed, along = integrate(speed, along, acceleration)
        if clear:
            return True
    return False
