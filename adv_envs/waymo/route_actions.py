"""The kernels of `action="route"`: an acceleration, and an offset from the route to which pure pursuit steers.

Both numbers act gently near 0 and strongly near their ends. So a learner's noise is small where it drives normally.
"""

import math

from adv_envs._support.arrays import FloatArray, IntArray, Record
from adv_envs._support.jit import kernel
from adv_envs.sim.dynamics.steering import command_of, controls_for
from adv_envs.sim.geometry import clip, norm, to_frame
from adv_envs.sim.map.routes import ego_route, point_at
from adv_envs.sim.state import EGO, Packed, Worlds

MAX_OFFSET, _OFFSET_SLOPE = 2.5, 0.8  # m
_LOOK_AHEAD_TIME, _LEAST_LOOK_AHEAD = 0.6, 3.0  # s, m


@kernel
def find_pursuits(packed: Packed, worlds: Worlds, chosen: IntArray, out: FloatArray) -> None:
    """Write for each world the curvature that follows the route, and what a metre to the left adds [1/m]."""
    for i, w in enumerate(chosen):
        world = worlds.state[w]
        was_reset = world.n_actors > 0
        out[i, 0], out[i, 1] = _pursuit(packed, world, worlds.actors[w, EGO]) if was_reset else (0.0, 1.0)


@kernel
def controls_along_route(
    worlds: Worlds, chosen: IntArray, pursuits: FloatArray, actions: FloatArray, out: FloatArray
) -> None:
    """Write the (steer, throttle) that each action asks for."""
    for i, w in enumerate(chosen):
        model, share = worlds.state[w].vehicle, clip(actions[i, 0], -1.0, 1.0)
        acceleration = _stretched(share, model.max_acceleration, _strongest(model, share))
        offset = _stretched(clip(actions[i, 1], -1.0, 1.0), _OFFSET_SLOPE, MAX_OFFSET)
        curvature = pursuits[i, 0] + pursuits[i, 1] * offset
        out[i, 0], out[i, 1] = controls_for(worlds.actors[w, EGO], model, acceleration, curvature)


@kernel
def actions_along_route(
    worlds: Worlds, chosen: IntArray, pursuits: FloatArray, controls: FloatArray, out: FloatArray
) -> None:
    """Undo `controls_along_route`, as far as the actions reach."""
    for i, w in enumerate(chosen):
        model = worlds.state[w].vehicle
        acceleration, curvature = command_of(worlds.actors[w, EGO], model, controls[i, 0], controls[i, 1])
        out[i, 0] = _share(acceleration, model.max_acceleration, _strongest(model, acceleration))
        out[i, 1] = _share((curvature - pursuits[i, 0]) / pursuits[i, 1], _OFFSET_SLOPE, MAX_OFFSET)


@kernel
def _strongest(model: Record, sign: float) -> float:
    return float(model.max_acceleration if sign > 0 else model.max_braking)


@kernel
def _stretched(share: float, slope: float, end: float) -> float:
    """Return the value on the parabola that leaves 0 with `slope`, or `end` if that is less, and reaches `end` at 1."""
    slope = min(slope, end)
    return share * (slope + (end - slope) * abs(share))


@kernel
def _share(value: float, slope: float, end: float) -> float:
    """Undo `_stretched`, and clip."""
    slope = min(slope, end)
    return clip(2 * value / (slope + math.sqrt(slope * slope + 4 * (end - slope) * abs(value))), -1.0, 1.0)


@kernel
def _pursuit(packed: Packed, world: Record, ego: Record) -> tuple[float, float]:
    look_ahead, to_rear_axle = max(_LEAST_LOOK_AHEAD, _LOOK_AHEAD_TIME * norm(ego.vx, ego.vy)), -world.vehicle.rear_axle
    x, y, _ = point_at(ego_route(packed, world), ego.cursor, ego.along + look_ahead)
    forward, left = to_frame(ego, x - ego.x, y - ego.y)
    # The car turns about a point beside its rear axle.
    squared_reach = max(forward * (forward + 2 * to_rear_axle) + left * left, look_ahead**2)
    at_rear_axle = 2 * world.side * left / squared_reach
    return at_rear_axle / norm(1.0, at_rear_axle * to_rear_axle), 2 / squared_reach
