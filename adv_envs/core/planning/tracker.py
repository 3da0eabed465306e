"""The tracker: the acceleration and the curvature with which the ego follows a trajectory.

It keeps no state. The acceleration is the constant one that best fits the trajectory's next moments, and the curvature
is pure pursuit's. So a trajectory of constant acceleration and curvature from the ego's state gives back just those.
"""

import math

from adv_envs._support.arrays import FloatArray, IntArray, Record
from adv_envs._support.jit import kernel
from adv_envs.sim.geometry import norm, to_frame
from adv_envs.sim.state import EGO, Worlds

_HORIZON = 0.8  # s over which the acceleration is fitted
_MOST_SAMPLES = 10
_LOOK_AHEAD_TIME, _LEAST_LOOK_AHEAD = 0.5, 2.5  # s, m
_LEAST_SQUARED_REACH = 2.0  # m^2; a nearer target would turn its noise into full steering
_STANDING = 0.1  # m/s
_LEAST_STOPPING = 0.5  # m/s^2; a stop that needs less is left to the fit, so that the car rolls right up to it
_SAME_PLACE = 1e-3  # m


@kernel
def follow_trajectories(
    worlds: Worlds, chosen: IntArray, positions: FloatArray, starts: IntArray, dts: FloatArray, commands: FloatArray
) -> None:
    """Write the acceleration [m/s^2] and the curvature [1/m] for the ego of each of some worlds.

    Args:
        worlds: All worlds.
        chosen: Those that have a trajectory, shape (n,).
        positions: All trajectories, one after another, from each scene's origin [m], shape (n_points, 2).
        starts: Trajectory i is `positions[starts[i]:starts[i + 1]]`, shape (n + 1,).
        dts: The time between the positions of each [s], shape (n,).
        commands: The result, shape (n, 2).
    """
    for i, w in enumerate(chosen):
        ego, first, end = worlds.actors[w, EGO], starts[i], starts[i + 1]
        is_own_place = norm(positions[first, 0] - ego.x, positions[first, 1] - ego.y) < _SAME_PLACE
        if is_own_place and end - first > 1 and norm(ego.vx, ego.vy) > _STANDING:
            first += 1
        to_rear_axle = -worlds.state[w].vehicle.rear_axle
        commands[i, 1] = _curvature(ego, to_rear_axle, positions[first:end], dts[i])
        commands[i, 0] = _acceleration(ego, to_rear_axle, commands[i, 1], positions[first:end], dts[i])


@kernel
def _place(ego: Record, positions: FloatArray, index: int) -> tuple[float, float]:
    """Return a position as (forward, left) of the ego. Index -1 is the ego, and after the end the velocity stays."""
    if index < 0:
        return 0.0, 0.0
    last = min(index, len(positions) - 1)
    x, y = positions[last, 0] - ego.x, positions[last, 1] - ego.y
    step_x, step_y = x, y
    if last > 0:
        step_x, step_y = positions[last, 0] - positions[last - 1, 0], positions[last, 1] - positions[last - 1, 1]
    return to_frame(ego, x + (index - last) * step_x, y + (index - last) * step_y)


@kernel
def _curvature(ego: Record, to_rear_axle: float, positions: FloatArray, dt: float) -> float:
    """Return the curvature that takes the ego's centre through the point of the trajectory one look-ahead away."""
    look_ahead = max(_LEAST_LOOK_AHEAD, _LOOK_AHEAD_TIME * norm(ego.vx, ego.vy))
    forward, left = 0.0, 0.0
    for index in range(max(len(positions), round(_HORIZON / dt))):
        next_forward, next_left = _place(ego, positions, index)
        before, after = norm(forward, left), norm(next_forward, next_left)
        if next_forward > 0 and after >= look_ahead:
            share = (look_ahead - before) / (after - before) if index > 0 and before < look_ahead else 1.0
            forward, left = forward + share * (next_forward - forward), left + share * (next_left - left)
            break
        forward, left = next_forward, next_left
    if forward <= 0:
        return 0.0
    # The car turns about a point beside its rear axle.
    at_rear_axle = 2 * left / max(forward * (forward + 2 * to_rear_axle) + left * left, _LEAST_SQUARED_REACH)
    return at_rear_axle / norm(1.0, at_rear_axle * to_rear_axle)


@kernel
def _acceleration(ego: Record, to_rear_axle: float, curvature: float, positions: FloatArray, dt: float) -> float:
    """Return the least-squares acceleration, or the harder braking that stops the ego where the trajectory stops."""
    speed = norm(ego.vx, ego.vy)
    count = max(round(_HORIZON / dt), 1)
    moment = weight = 0.0
    for index in range(count - 1, -1, -math.ceil(count / _MOST_SAMPLES)):
        time = (index + 1) * dt
        moment += time**2 * (_arc_length(_place(ego, positions, index), curvature, to_rear_axle) - speed * time)
        weight += time**4
    acceleration = 2 * moment / weight

    end, after = _place(ego, positions, count - 1), _place(ego, positions, count)
    if norm(after[0] - end[0], after[1] - end[1]) < _STANDING * dt:
        braking = speed * speed / (2 * max(_arc_length(end, curvature, to_rear_axle), _SAME_PLACE))
        if braking > _LEAST_STOPPING:
            return min(acceleration, -braking)
    return acceleration


@kernel
def _arc_length(place: tuple[float, float], curvature: float, to_rear_axle: float) -> float:
    """Return how far the ego drives at a curvature until it is abreast of a place [m]."""
    forward, left = place
    if abs(curvature) < 1e-6:
        return forward
    sin_slip = curvature * to_rear_axle  # The centre moves at this angle to the heading.
    cos_slip = math.sqrt(1 - sin_slip * sin_slip)
    forward, left = forward * cos_slip + left * sin_slip, left * cos_slip - forward * sin_slip
    return math.atan2(curvature * forward, 1 - curvature * left) / curvature
