"""One step of an attacker that keeps the limits of `feasibility`, jerk included.

A POSE's velocity is its last move over `DT`, so the limits hold for plain differences of the positions.
"""

import math

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries.feasibility import VEHICLE_LIMITS, attack_limits
from adv_envs.sim.dynamics.kinematic import Limits, limits_of
from adv_envs.sim.geometry import clip, norm, to_frame, turned
from adv_envs.sim.state import DT

_JERK = 0.9 * VEHICLE_LIMITS.jerk  # The rest is for rounding, and for the turn within a step.
_EASING = 7.0  # m/s^3 at which braking fades before a stop. The rest of the jerk is for steering.
_BRAKING_IN_TURN = 2.0  # m/s^3, braking times yaw rate. Slowing down in a bend is a jerk too.
_SHARED_GRIP = 0.1  # Each axis gives up this share of the other's acceleration.
_MOST_SLIP = 0.35  # A recorded velocity that points further off the heading is noise.
_ALIGNING = 0.3  # 1/m; the share of its slip that the heading makes up in each metre


@kernel
def smooth_limits(road_user: Record) -> Limits:
    """Return the limits of a kind's motion, cut to those of a feasible attack."""
    own, most = limits_of(road_user), attack_limits(road_user.kind)
    return Limits(
        min(own.acceleration, most.acceleration),
        min(own.braking, most.braking),
        min(own.sideways, most.sideways),
        own.curvature,
        min(own.speed, most.speed),
    )


@kernel
def travel(pose: Record) -> tuple[float, float, float]:
    """Return the direction in which a POSE moves, as a cosine and a sine that face forward, and its signed speed."""
    forward, left = to_frame(pose, float(pose.vx), float(pose.vy))
    if abs(left) >= _MOST_SLIP * abs(forward) or abs(forward) < 1e-3:
        return float(pose.cos), float(pose.sin), forward
    speed = math.copysign(norm(forward, left), forward)
    return pose.vx / speed, pose.vy / speed, speed


@kernel
def accelerations_at(poses: Records, step: int, span: int) -> tuple[float, float]:
    """Return the forward and the leftward acceleration over the `span` steps up to one [m/s^2], or 0 if unknown."""
    before, pose = poses[max(step - span, 0)], poses[step]
    if step < span or not before.valid:
        return 0.0, 0.0
    (old_cos, old_sin, old_speed), (cos, sin, speed) = travel(before), travel(pose)
    turn = old_cos * sin - old_sin * cos
    return (speed - old_speed) / (span * DT), turn * (speed + old_speed) / (2 * span * DT)


@kernel
def advance(
    pose: Record, present: tuple[float, float], acceleration: float, curvature: float, limits: Limits, out: Record
) -> tuple[float, float]:
    """Write the POSE one step later, as near to an acceleration [m/s^2] and a curvature [1/m] as the limits allow.

    Nobody starts to reverse; one that is reversing stops first.

    Args:
        present: The forward and the leftward acceleration of the step before [m/s^2].

    Returns:
        Those of this step.
    """
    cos, sin, speed = travel(pose)
    if speed == 0 and acceleration <= 0:
        out.x, out.y, out.cos, out.sin = pose.x, pose.y, pose.cos, pose.sin
        out.vx, out.vy, out.valid = 0.0, 0.0, True
        return 0.0, 0.0
    way = -1.0 if speed < 0 else 1.0
    wanted = -limits.acceleration if speed < 0 else acceleration
    gain, sideways = _within_jerk(abs(speed), way * present[0], present[1], wanted, curvature, limits)
    new_speed = way * (abs(speed) + DT * gain)
    new_speed = new_speed if abs(new_speed) > 1e-4 else 0.0
    mean_speed = (speed + new_speed) / 2
    turn = DT * sideways / mean_speed if mean_speed else 0.0
    slip = pose.cos * sin - pose.sin * cos
    cos, sin = turned(cos, sin, turn)
    out.x, out.y, out.valid = pose.x + DT * new_speed * cos, pose.y + DT * new_speed * sin, True
    out.vx, out.vy = new_speed * cos, new_speed * sin
    distance = DT * abs(new_speed)
    most = min(limits.curvature * distance, DT * limits.sideways / max(abs(new_speed), 1e-6))
    out.cos, out.sin = turned(pose.cos, pose.sin, clip(turn + slip * min(_ALIGNING * distance, 0.2), -most, most))
    return way * gain, sideways


@kernel
def _within_jerk(
    speed: float, gain: float, sideways: float, wanted_gain: float, curvature: float, limits: Limits
) -> tuple[float, float]:
    """Return the accelerations along and across the motion that lie as far toward those wanted as the jerk allows."""
    least = -min(limits.braking, _fading(speed))
    most = limits.acceleration if limits.speed == math.inf else min(limits.acceleration, _fading(limits.speed - speed))
    gain, sideways = clip(gain, -limits.braking, limits.acceleration), clip(sideways, -limits.sideways, limits.sideways)
    # What it must change anyway, since it is about to stop or would turn too tightly.
    next_gain = clip(gain, least, most)
    slowest = max(speed + DT * min(next_gain - DT * _JERK, 0.0), 0.0)
    tightest = limits.curvature * slowest * slowest
    next_sideways = clip(sideways, -tightest, tightest)

    inverse_speed = 1 / max(speed, 1e-3)
    widest = min(tightest, limits.sideways - _SHARED_GRIP * abs(clip(wanted_gain, least, most)))
    wanted_sideways = clip(curvature * speed * speed, -widest, widest)
    turning = max(abs(wanted_sideways), abs(sideways))
    least = max(least, -_BRAKING_IN_TURN / max(turning * inverse_speed, 1e-6))
    wanted_gain = clip(wanted_gain, least, min(most, limits.acceleration - _SHARED_GRIP * turning))

    # The change of the acceleration as a vector, which also turns with the road user, is fixed + share * free.
    turn = DT * sideways * inverse_speed
    fixed_x, fixed_y = next_gain - gain - turn * sideways, next_sideways - sideways + turn * gain
    free_x, free_y = wanted_gain - next_gain, wanted_sideways - next_sideways
    share = 1.0
    if (fixed_x + free_x) ** 2 + (fixed_y + free_y) ** 2 > (DT * _JERK) ** 2:
        squared, along = free_x**2 + free_y**2 + 1e-12, fixed_x * free_x + fixed_y * free_y
        room = (DT * _JERK) ** 2 - fixed_x**2 - fixed_y**2
        share = clip((math.sqrt(max(along**2 + squared * room, 0.0)) - along) / squared, 0.0, 1.0)
    return next_gain + share * free_x, next_sideways + share * free_y


@kernel
def _fading(speed: float) -> float:
    """Return the highest acceleration that can fade to 0 before it has changed the speed by this much [m/s]."""
    step = DT * _EASING
    return min(math.sqrt(step * step / 4 + 2 * _EASING * max(speed, 0.0)) - step / 2, max(speed, 0.0) / DT)
