"""The ego's car: a dynamic bicycle fitted to MetaDrive's default vehicle. Forces are per unit mass."""

import math

from adv_envs._support.arrays import Record
from adv_envs._support.jit import kernel
from adv_envs.sim.geometry import clip, norm, turned, wrap_angle
from adv_envs.sim.state import DT, CarModel

HALF_LENGTH, HALF_WIDTH = 4.515 / 2, 1.852 / 2  # m
_FRONT_AXLE, _REAR_AXLE = 1.052, -1.417  # m ahead of the centre
TOP_SPEED = 80 / 3.6  # m/s
MAX_WHEEL_ANGLE = math.radians(40.0)
BRAKE = 11.82  # m/s^2 that a full brake asks of each axle, in every car
METADRIVE_BRAKING, ONE_G = 14.3, 9.81  # m/s^2 that a full brake gives with no limit, and the limit of a road car
_LEAST_HALF_LENGTH, _LEAST_HALF_WIDTH = 0.5, 0.2  # m, of a car that takes a recorded size
_ROLLING = 0.182  # m/s^2 for each axle, at a throttle of exactly 0
_FRONT_DAMPING, _REAR_DAMPING = 10.91, 9.20  # 1/s
_FRONT_GRIP, _REAR_GRIP = 4.70, 3.67  # m/s^2
_LOAD_SHIFT = 0.17  # grip that moves to the rear for each m/s^2 of acceleration
_YAW_INERTIA = 2.91  # m^2
_SUBSTEPS = 5
_SUBSTEP = DT / _SUBSTEPS


STANDARD_CAR = CarModel(
    half_length=HALF_LENGTH,
    half_width=HALF_WIDTH,
    wheelbase=_FRONT_AXLE - _REAR_AXLE,
    front_axle=_FRONT_AXLE,
    rear_axle=_REAR_AXLE,
    yaw_inertia=_YAW_INERTIA,
    max_acceleration=2.909,
    max_braking=ONE_G,
    max_grip=ONE_G,
    top_speed=TOP_SPEED,
)
PUBLISHED_CAR = STANDARD_CAR._replace(max_braking=METADRIVE_BRAKING, max_grip=0.0)


@kernel
def resize(model: Record, half_length: float, half_width: float) -> None:
    """Give a world's model a recorded size [m], and the standard car's axles in proportion to its length."""
    model.half_length, model.half_width = max(half_length, _LEAST_HALF_LENGTH), max(half_width, _LEAST_HALF_WIDTH)
    scale = model.half_length / HALF_LENGTH
    model.front_axle, model.rear_axle = scale * _FRONT_AXLE, scale * _REAR_AXLE
    model.wheelbase, model.yaw_inertia = model.front_axle - model.rear_axle, scale**2 * _YAW_INERTIA


@kernel
def drive(car: Record, model: Record, steer: float, throttle: float) -> None:
    """Advance an ACTOR with a `CarModel` by one step. Both controls are in [-1, 1]; positive steer turns left."""
    front_axle, rear_axle, max_grip = model.front_axle, model.rear_axle, model.max_grip
    x, y, vx, vy = float(car.x), float(car.y), float(car.vx), float(car.vy)
    heading, yaw_rate, acceleration = float(car.heading), float(car.yaw_rate), float(car.acceleration)
    wheel_cos, wheel_sin = math.cos(MAX_WHEEL_ANGLE * steer), math.sin(MAX_WHEEL_ANGLE * steer)
    cos, sin = math.cos(heading), math.sin(heading)
    for _ in range(_SUBSTEPS):
        x, y, heading = x + _SUBSTEP * vx, y + _SUBSTEP * vy, heading + _SUBSTEP * yaw_rate
        cos, sin = turned(cos, sin, _SUBSTEP * yaw_rate)
        forward, left = vx * cos + vy * sin, vy * cos - vx * sin
        engine = model.max_acceleration / 2 * throttle if vx * vx + vy * vy <= model.top_speed**2 else 0.0

        slip = left + front_axle * yaw_rate
        rolling, sliding = forward * wheel_cos + slip * wheel_sin, slip * wheel_cos - forward * wheel_sin
        grip = _FRONT_GRIP - _LOAD_SHIFT * acceleration
        push, side = _axle_force(rolling, -_FRONT_DAMPING * sliding, throttle, engine, grip)
        front_x, front_y = push * wheel_cos - side * wheel_sin, push * wheel_sin + side * wheel_cos
        grip = _REAR_GRIP + _LOAD_SHIFT * acceleration
        rear_x, rear_y = _axle_force(forward, -_REAR_DAMPING * (left + rear_axle * yaw_rate), throttle, engine, grip)

        acceleration, sideways = front_x + rear_x, front_y + rear_y
        if 0 < model.max_braking < max_grip:  # Its brakes are weaker than its tyres.
            acceleration = clip(acceleration, -model.max_braking, max(model.max_braking, model.max_acceleration))
        if 0 < max_grip**2 < acceleration * acceleration + sideways * sideways:
            share = max_grip / norm(acceleration, sideways)
            acceleration, sideways = acceleration * share, sideways * share
            front_y, rear_y = front_y * share, rear_y * share
        yaw_rate += (_SUBSTEP / model.yaw_inertia) * (front_axle * front_y + rear_axle * rear_y)
        vx += _SUBSTEP * (acceleration * cos - sideways * sin)
        vy += _SUBSTEP * (acceleration * sin + sideways * cos)
    car.turn = heading - car.heading
    car.x, car.y, car.vx, car.vy, car.cos, car.sin = x, y, _settled(vx), _settled(vy), cos, sin
    car.heading, car.yaw_rate, car.acceleration = wrap_angle(heading), _settled(yaw_rate), _settled(acceleration)
    car.steer, car.throttle = steer, throttle


@kernel
def braking_asked_for(braking: float) -> float:
    """Return what the pedal must ask of both axles [m/s^2] for some braking. The rear one runs out of grip first."""
    return max(braking, 2 * (braking - 2 * (_REAR_GRIP - _LOAD_SHIFT * braking)))


@kernel
def braking_given_by(asked: float) -> float:
    """Undo `braking_asked_for`."""
    return min(asked, (asked / 2 + 2 * _REAR_GRIP) / (1 + 2 * _LOAD_SHIFT))


@kernel
def _axle_force(rolling: float, side: float, throttle: float, engine: float, grip: float) -> tuple[float, float]:
    """Return the forces along and across a wheel, cut down to what its grip allows."""
    if throttle > 0:
        push = engine
    else:
        most = -BRAKE * throttle if throttle < 0 else _ROLLING
        push = clip(-rolling * (0.5 / _SUBSTEP), -most, most)
    grip = max(grip, 0.0)
    if push * push / 4 + side * side <= grip * grip:
        return push, side
    share = grip / norm(push / 2, side)
    return push * share, side * share


@kernel
def _settled(value: float) -> float:
    """Return 0 for a tiny value. A stopped car would otherwise decay into denormal numbers, which are slow."""
    return value if abs(value) > 1e-12 else 0.0
