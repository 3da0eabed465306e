"""What explains hard braking. The tests are generous, so that a charge of braking for nothing stands."""

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.analysis.time_to_contact import time_to_contact
from adv_envs.scenes import AreaKind, Scene
from adv_envs.sim.contact import solid_lines
from adv_envs.sim.geometry import norm, on_same_level, to_frame, wrap_angle
from adv_envs.sim.map.blocks import touches_forbidden
from adv_envs.sim.map.lights import is_amber, is_red, light_state, stops_of
from adv_envs.sim.map.routes import project, route_of
from adv_envs.sim.state import DT, EGO, Packed, Worlds, copy_pose, is_vehicle

_GENTLE = 2.0  # m/s^2; whatever is too near to stop for at this rate is a reason
_HEADWAY, _LEAST_REACH = 1.0, 10.0  # s and m on top of that distance
_FORESIGHT = 3.0  # s
_BESIDE_VEHICLE, _BESIDE_OTHER = 0.5, 2.0  # m between boxes that count as near
_SIGN_BESIDE = 8.0  # m from the ego's line


@kernel
def has_reason_to_brake(packed: Packed, worlds: Worlds, w: int, spare: Record) -> bool:
    """Return whether a road user, a light, a bend, the road's edge or the route's end lies ahead of a world's ego.

    `spare` is a POSE to work in.
    """
    world = worlds.state[w]
    scene, actors = packed.index[world.scene], worlds.actors[w, : world.n_actors]
    ego = actors[EGO]
    route, speed = route_of(packed, scene, ego.row), norm(ego.vx, ego.vy)
    reach = _reach(speed)
    if route[-1].along - ego.along < speed**2 / (2 * _GENTLE) + ego.half_length or _nears_bend(route, ego, speed):
        return True
    for stop in stops_of(packed, scene, ego.row):
        state = light_state(packed, scene, stop.light, world.step)
        if -ego.half_length < stop.along - ego.along < reach and (is_red(state) or is_amber(state)):
            return True
    for other in actors[EGO + 1 :]:
        if other.valid and _is_in_the_way(route, ego, other, reach):
            return True
    # The ego's box, drawn out over the next second.
    copy_pose(ego, spare)
    spare.x, spare.y = ego.x + ego.vx / 2, ego.y + ego.vy / 2
    bounds, blocks = solid_lines(packed, scene)
    return touches_forbidden(bounds, blocks, spare, ego.half_length + speed / 2, float(ego.half_width))


def nears_sign_or_bump(scene: Scene, poses: Records) -> bool:
    """Return whether a stop sign or a speed bump lies ahead of any of some POSEs. The engine's maps hold neither."""
    kinds = np.repeat(scene.areas.kinds, np.diff(scene.areas.starts))
    x, y = (scene.areas.points[np.isin(kinds, [AreaKind.STOP_SIGN, AreaKind.SPEED_BUMP]), :2] - scene.origin).T
    dx, dy = x[:, None] - poses["x"], y[:, None] - poses["y"]
    ahead, left = dx * poses["cos"] + dy * poses["sin"], dy * poses["cos"] - dx * poses["sin"]
    reach = _reach(float(np.hypot(poses["vx"], poses["vy"]).max()))
    return bool(((ahead > 0) & (ahead < reach) & (np.abs(left) < _SIGN_BESIDE)).any())


@kernel
def _reach(speed: float) -> float:
    """Return how far ahead a driver has to mind things [m]."""
    return _LEAST_REACH + _HEADWAY * speed + speed**2 / (2 * _GENTLE)


@kernel
def _nears_bend(route: Records, ego: Record, speed: float) -> bool:
    """Return whether the ego is too fast to take the bends ahead gently."""
    for i in range(ego.cursor, len(route) - 3):
        spare_speed = speed**2 - 2 * _GENTLE * max(route[i].along - ego.along - _HEADWAY * speed, 0.0)
        if spare_speed <= 0:
            return False
        turn = abs(wrap_angle(route[i + 3].heading - route[i].heading))
        if spare_speed * turn / (route[i + 3].along - route[i].along) > _GENTLE:
            return True
    return False


@kernel
def _is_in_the_way(route: Records, ego: Record, other: Record, reach: float) -> bool:
    """Return whether another actor is on a collision course, or is or soon will be near the route ahead."""
    dx, dy = other.x - ego.x, other.y - ego.y
    is_far = norm(dx, dy) > reach + other.half_length + _FORESIGHT * norm(other.vx, other.vy)
    if is_far or not on_same_level(other.z - ego.z, dx * dx + dy * dy):
        return False
    ahead, left = to_frame(ego, dx, dy)
    if ahead < -ego.half_length and abs(left) < ego.half_width + other.half_width:
        return False  # Braking is no answer to a follower.
    width = ego.half_width + (_BESIDE_VEHICLE if is_vehicle(other) else _BESIDE_OTHER)
    if time_to_contact(ego, ego.half_length, width, other, other.half_length, other.half_width) < _FORESIGHT:
        return True
    for step in range(0, round(_FORESIGHT / DT) + 1, 2):
        x, y = other.x + step * DT * other.vx, other.y + step * DT * other.vy
        # A route's points are at least a metre apart.
        cursor, along, right = project(route, ego.cursor, ego.cursor + int(reach), x, y)
        cos, sin = to_frame(route[cursor], other.cos, other.sin)
        across = other.half_length * abs(sin) + other.half_width * abs(cos)
        if 0 < along - ego.along < reach + other.half_length and abs(right) < width + across:
            return True
    return False
