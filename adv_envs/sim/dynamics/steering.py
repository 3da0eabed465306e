"""Between accelerations and the controls of a car, and steering along a route at an offset.

A `model` is a `CarModel`, or the record of one that a world holds.
"""

import math

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.sim.dynamics import vehicle
from adv_envs.sim.geometry import clip, norm, to_frame, turn_between
from adv_envs.sim.map.routes import point_at
from adv_envs.sim.state import DT

_UNDERSTEER = 0.0063  # s; at a steady turn, the tyres' slip acts as this much more wheelbase for each m/s
_LEAST_THROTTLE = 1e-6  # At a throttle of exactly 0 the car would roll out.
_CREEPING = 0.05  # m in a step, below which a recording's turn is mostly noise


@kernel
def throttle_for(model: Record, acceleration: float) -> float:
    """Return the throttle that asks for an acceleration [m/s^2]."""
    return clip(acceleration / (model.max_acceleration if acceleration > 0 else 2 * vehicle.BRAKE), -1.0, 1.0)


@kernel
def acceleration_of(model: Record, throttle: float) -> float:
    """Undo `throttle_for`."""
    return float(throttle * (model.max_acceleration if throttle > 0 else 2 * vehicle.BRAKE))


@kernel
def steer_for(model: Record, curvature: float) -> float:
    """Return the steer that gives the rear axle a curvature [1/m], if the tyres do not slip."""
    return clip(math.atan(curvature * model.wheelbase) / vehicle.MAX_WHEEL_ANGLE, -1.0, 1.0)


@kernel
def curvature_of(model: Record, steer: float) -> float:
    """Undo `steer_for`."""
    return float(math.tan(steer * vehicle.MAX_WHEEL_ANGLE) / model.wheelbase)


@kernel
def sharpest_curvature(model: Record) -> float:
    """Return the curvature of the centre's path at full lock and walking pace [1/m]."""
    return 1 / norm(1 / curvature_of(model, 1.0), model.rear_axle)


@kernel
def controls_for(car: Record, model: Record, acceleration: float, curvature: float) -> tuple[float, float]:
    """Return the (steer, throttle) under which a car's centre settles on an acceleration and a curvature."""
    sharpest = sharpest_curvature(model)
    curvature = clip(curvature, -sharpest, sharpest)
    at_rear_axle = curvature / math.sqrt(1 - (curvature * model.rear_axle) ** 2)
    asked = float(acceleration) if acceleration >= 0 else -vehicle.braking_asked_for(-float(acceleration))
    throttle = throttle_for(model, asked)
    return steer_for(model, at_rear_axle * _slip_factor(car, model)), throttle if throttle else _LEAST_THROTTLE


@kernel
def command_of(car: Record, model: Record, steer: float, throttle: float) -> tuple[float, float]:
    """Undo `controls_for`: return the acceleration [m/s^2] and the curvature [1/m]."""
    at_rear_axle = curvature_of(model, float(steer)) / _slip_factor(car, model)
    asked = acceleration_of(model, float(throttle))
    acceleration = asked if asked >= 0 else -vehicle.braking_given_by(-asked)
    return acceleration, at_rear_axle / norm(1.0, at_rear_axle * model.rear_axle)


@kernel
def controls_between(before: Record, after: Record, model: Record) -> tuple[float, float]:
    """Return the (steer, throttle) that come nearest to a recorded step from one pose to the next."""
    speed_before, speed = norm(before.vx, before.vy), norm(after.vx, after.vy)
    distance = DT * (speed_before + speed) / 2
    curvature = turn_between(before, after) * distance / (distance**2 + _CREEPING**2)
    return controls_for(after, model, (speed - speed_before) / DT, curvature)


@kernel
def _slip_factor(car: Record, model: Record) -> float:
    return float(1 + _UNDERSTEER * norm(car.vx, car.vy) / model.wheelbase)


@kernel
def curvature_to_offset(route: Records, car: Record, model: Record, offset: float, seconds: float) -> float:
    """Return pure pursuit's curvature for the point that far ahead on the route, `offset` [m] to its right."""
    x, y, cursor = point_at(route, car.cursor, car.along + max(3.0, seconds * norm(car.vx, car.vy)))
    forward, left = to_frame(car, x + offset * route[cursor].sin - car.x, y - offset * route[cursor].cos - car.y)
    forward -= model.rear_axle
    return 2 * left / max(forward * forward + left * left, 1e-6)
