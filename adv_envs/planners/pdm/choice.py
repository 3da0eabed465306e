"""One step of `pdm`: forecast, roll out every proposal, and choose."""

import math

from adv_envs._support.arrays import FloatArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.planners.pdm.course import along_of, heading_at, index_at
from adv_envs.planners.pdm.forecasts import N_STEPS, STEP, Forecasts, add_forecast
from adv_envs.planners.pdm.proposals import simulate
from adv_envs.sim.geometry import clip, to_frame, wrap_angle

_PROGRESS_WEIGHT, _TIME_TO_COLLISION_WEIGHT, _COMFORT_WEIGHT = 5.0, 5.0, 2.0
_OFFSET_COST = 0.25  # for each metre, in the units of those weights
_LEAST_PROGRESS = 5.0  # m; where no proposal gets that far, a centimetre more must not decide
_GAIN = 1.02  # by which a harsher answer to an emergency must be safer


@kernel
def choose(
    proposals: Records,
    emergencies: Records,
    course: Records,
    egos: Records,
    ego_pose: tuple[float, float, float],
    positions: FloatArray,
    headings: FloatArray,
    velocities: FloatArray,
    sizes: FloatArray,
    forecasts: Forecasts,
    spare: Records,
) -> tuple[float, float]:
    """Return the acceleration [m/s^2] and the curvature [1/m] of the best proposal.

    Args:
        proposals: The PROPOSALs.
        emergencies: Further ones for when even the best of those soon collides, the gentlest first.
        course: The COURSE_POINTs.
        egos: One EGO_STATE. Its place on the course is written here, starting from its `along`.
        ego_pose: The ego's x, y and heading, in the course's frame.
        positions: Of the other road users, in that frame [m], shape (n, 2).
        headings: [rad], shape (n,).
        velocities: [m/s], shape (n, 2).
        sizes: Length and width [m], shape (n, 2).
        forecasts: Empty, with room for n road users.
        spare: One FORECAST to work in.
    """
    ego, user = egos[0], spare[0]
    _locate(ego, course, ego_pose[0], ego_pose[1], ego_pose[2])
    reach = 30.0 + (ego.speed + 4.0) * (N_STEPS * STEP + 1.0)
    for i in range(len(positions)):
        user.x, user.y, user.vx, user.vy = positions[i, 0], positions[i, 1], velocities[i, 0], velocities[i, 1]
        user.cos, user.sin = math.cos(headings[i]), math.sin(headings[i])
        user.half_length, user.half_width = sizes[i, 0] / 2, sizes[i, 1] / 2
        add_forecast(forecasts, course, ego, user, reach)

    most_progress = _LEAST_PROGRESS
    for proposal in proposals:
        simulate(proposal, course, forecasts, ego, user)
        most_progress = max(most_progress, proposal.progress * _safety(proposal))
    best, best_score = proposals[0], -math.inf
    for proposal in proposals:
        score = _safety(proposal) * _quality(proposal, most_progress)
        if score > best_score:
            best, best_score = proposal, score

    for proposal in emergencies:
        if min(best.strikes, best.is_struck, best.is_caught_up) < proposal.urgency:
            simulate(proposal, course, forecasts, ego, user)
            if _safety(proposal) > _GAIN * _safety(best):
                best = proposal
    return best.acceleration, best.curvature


@kernel
def _locate(ego: Record, course: Records, x: float, y: float, heading: float) -> None:
    index = index_at(course, ego.along)
    ahead, ego.offset = to_frame(course[index], x - course[index].x, y - course[index].y)
    ego.along = along_of(index) + ahead
    ego.skew = clip(wrap_angle(heading - heading_at(course, ego.along)), -1.0, 1.0)


@kernel
def _safety(proposal: Record) -> float:
    """Return the factors for collision and road. They stay above 0, so that of bad proposals the least bad wins."""
    return (
        (1e-6 if proposal.leaves_road else 1.0)
        * _collision_factor(proposal.strikes, 0.0018)
        * _collision_factor(proposal.is_struck, 0.09)
        * _collision_factor(proposal.is_caught_up, 0.45)
    )


@kernel
def _collision_factor(time: float, at_once: float) -> float:
    """Return the factor for a contact in `time` seconds. Before a late one, the forecast may well change."""
    return at_once * (1 + time / (N_STEPS * STEP)) if time < math.inf else 1.0


@kernel
def _quality(proposal: Record, most_progress: float) -> float:
    return (
        1.0
        + _PROGRESS_WEIGHT * min(proposal.progress / most_progress, 1.0)
        + _TIME_TO_COLLISION_WEIGHT * (not proposal.has_close_call)
        + _COMFORT_WEIGHT * proposal.is_comfortable
        - _OFFSET_COST * abs(proposal.offset)
    )
