"""Preparing a road user other than the ego to observe. Unlike the ego, it is not kept located on a route."""

import math

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel, view_kernel
from adv_envs.sim.dynamics.steering import controls_between
from adv_envs.sim.geometry import to_frame, wrap_angle
from adv_envs.sim.map.lights import stops_of
from adv_envs.sim.map.routes import build_route, cursor_at_step, locate, path_of, project, route_of
from adv_envs.sim.plans import plan_of, replayed_pose, replays
from adv_envs.sim.state import DT, Control, Packed, Worlds

_HALF_LANE = 2.0  # m


@view_kernel
def locate_other(packed: Packed, worlds: Worlds, w: int, car: Record, spare_route: Records) -> Records:
    """Complete `car`, a copy of an ACTOR, and return its route: its logged path, or its plan if it has one.

    `spare_route` is room for n_steps + 1 ROUTE_POINTs.
    """
    world = worlds.state[w]
    scene = packed.index[world.scene]
    if car.plan >= 0:
        route = spare_route[: build_route(plan_of(packed, worlds, w, car.plan), spare_route)]
    elif car.control == Control.PATH:
        route = path_of(packed, scene, car.row)
    else:
        route = route_of(packed, scene, car.row)
    car.heading = math.atan2(car.sin, car.cos)
    if car.control != Control.PATH:
        car.cursor = cursor_at_step(route, world.step)
        locate(route, car)
    if replays(car):
        before = replayed_pose(packed, worlds, w, car, max(world.step - 1, 0))
        car.turn = wrap_angle(car.heading - math.atan2(before.sin, before.cos)) if before.valid else 0.0
        car.acceleration = acceleration_since(before, car) if before.valid else 0.0
        if before.valid and world.step > 0:
            car.steer, car.throttle = controls_between(before, car, world.vehicle)
    return route


@kernel
def acceleration_since(before: Record, car: Record) -> float:
    """Return a car's forward acceleration over the last step [m/s^2], given its POSE a step ago."""
    return (to_frame(car, car.vx, car.vy)[0] - to_frame(before, before.vx, before.vy)[0]) / DT


@kernel
def copy_stops(packed: Packed, scene: Record, car: Record, route: Records, out: Records) -> int:
    """Write the STOPs on a car's route, and return their number. A plan keeps those of its log that it passes."""
    count = 0
    for row in range(scene.n_tracks):
        if packed.tracks[scene.tracks + row].track != car.track:
            continue
        for stop in stops_of(packed, scene, row):
            along, offset = float(stop.along), 0.0
            if car.plan >= 0:
                light = packed.lights[scene.lights + stop.light]
                _, along, offset = project(route, 0, len(route), light.x, light.y)
            if abs(offset) <= _HALF_LANE:
                out[count].light, out[count].along = stop.light, along
                count += 1
    return count
