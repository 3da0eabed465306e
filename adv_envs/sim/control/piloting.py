"""Driving an actor that has a plan by steer and throttle. Each step overwrites the plan's next pose.

So the engine knows only plans, and a plan always holds what happened.
"""

import math

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.sim.dynamics.kinematic import limits_of, roll, signed_speed
from adv_envs.sim.dynamics.steering import acceleration_of, curvature_of, curvature_to_offset
from adv_envs.sim.dynamics.vehicle import STANDARD_CAR
from adv_envs.sim.geometry import turn_between
from adv_envs.sim.map.routes import cursor_at_step, height_at, locate
from adv_envs.sim.state import DT

HAND_OVER = np.dtype(
    [
        ("step", "i4"),  # The last one that follows the plan.
        ("age", "i4"),  # Steps that the pilot has driven.
        ("n_route", "i4"),  # Points of the route that the plan gave.
        ("top_speed", "f4"),  # The plan's [m/s].
        ("speed", "f8"),  # The actor's, negative if it reverses [m/s].
    ],
    align=True,
)


@kernel
def prepare_for_pilot(route: Records, plan: Records, step: int, hand_over: Record, actor: Record) -> None:
    """Locate an actor on its route, and fill in what its sensors report of its own motion."""
    if hand_over.age == 0:
        hand_over.speed, actor.cursor = signed_speed(actor), cursor_at_step(route, step)
    before = plan[max(step - 1, 0)]
    actor.heading = math.atan2(actor.sin, actor.cos)
    actor.turn = turn_between(before, actor) if before.valid else 0.0
    locate(route, actor)


@kernel
def apply_controls(
    route: Records, hand_over: Record, actor: Record, steer: float, throttle: float, out: Record
) -> None:
    """Write the POSE that an actor has one step later under these controls."""
    actor.steer, actor.throttle = steer, throttle
    _move(
        route,
        hand_over,
        actor,
        acceleration_of(STANDARD_CAR, actor.throttle),
        curvature_of(STANDARD_CAR, actor.steer),
        out,
    )


@kernel
def roll_to_end(route: Records, hand_over: Record, actor: Record, poses: Records) -> None:
    """Write POSEs that take a copy of an actor on along its route, at its present speed."""
    for pose in poses:
        locate(route, actor)
        _move(route, hand_over, actor, 0.0, curvature_to_offset(route, actor, STANDARD_CAR, 0.0, 1.5), pose)
        actor.x, actor.y, actor.cos, actor.sin = pose.x, pose.y, pose.cos, pose.sin
        actor.vx, actor.vy = pose.vx, pose.vy


@kernel
def _move(route: Records, hand_over: Record, actor: Record, acceleration: float, curvature: float, out: Record) -> None:
    hand_over.speed = roll(actor, hand_over.speed, acceleration, curvature, limits_of(actor), out)[0]
    hand_over.age += 1
    out.vx, out.vy = (out.x - actor.x) / DT, (out.y - actor.y) / DT  # As in the plan before it.
    out.z = height_at(route, actor.cursor, actor.along)
