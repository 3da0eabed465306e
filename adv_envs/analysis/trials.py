"""One attempt to escape, as kernels: when it may start, and whether a manoeuvre gets through to the episode's end."""

import dataclasses
import math

import numpy as np

from adv_envs._support.arguments import check_number
from adv_envs._support.arrays import BoolArray, FloatArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.sim.control.idm import ego_idm_action
from adv_envs.sim.dynamics.manoeuvres import MANOEUVRE, manoeuvre_controls, manoeuvre_grid, within_limit
from adv_envs.sim.dynamics.steering import acceleration_of
from adv_envs.sim.geometry import LEVEL_GAP, box_gap, boxes_overlap
from adv_envs.sim.map.routes import ego_row, route_of
from adv_envs.sim.outcome import TIME_LIMIT_FIELDS, outcome
from adv_envs.sim.sensors.sight import is_visible
from adv_envs.sim.state import DT, EGO, Packed, Worlds
from adv_envs.sim.world import EgoControl, step_world

COURSE_STEPS = 3  # in a row, for a collision course to hold
MARGIN = 0.02  # m that an escape keeps from everything, so that rounding cannot undo it
COURSE_BREAK = 2.0  # s off a collision course, after which a new one counts from its own start
_AT_HAND, _SOON = 1.0, 3.0  # s
_ROOMY = 1.0  # m; a wider gap makes no escape better
_RETURN_SPEED = 0.7  # m/s, back to the route after a manoeuvre
RUNNING, FAILED, OUT_OF_TIME, ARRIVED = range(4)

TRIAL = np.dtype(
    [
        *MANOEUVRE.descr,
        ("offset", "f4"),  # From the route, that it steers for.
        ("age", "i4"),
        ("least_gap", "f4"),
        ("status", "i4"),
        ("replays", "?"),  # It takes its actions as given.
    ],
    align=True,
)
SETTING = np.dtype([("limit", "f8"), *TIME_LIMIT_FIELDS, ("reactive", "?")], align=True)


@dataclasses.dataclass(frozen=True)
class EscapeLimits:
    """What a driver can be asked to do.

    Attributes:
        reaction_time: An escape starts no sooner than this after the other road user, in sight, first holds a
            collision course [s].
        max_acceleration: The ego's limit, on both axes together [m/s^2].
        course_horizon: A collision course is one on which the two would touch within this time, at their present
            velocities [s].
    """

    reaction_time: float = 0.5
    max_acceleration: float = 8.0
    course_horizon: float = 3.0

    def __post_init__(self) -> None:
        check_number("reaction_time", self.reaction_time, 0, 10)
        check_number("max_acceleration", self.max_acceleration, 0.5, 15)
        check_number("course_horizon", self.course_horizon, 0.1, 15)

    def reaction_steps(self, dt: float = DT) -> int:
        """Return the reaction time in steps, rounded up."""
        return math.ceil(self.reaction_time / dt - 1e-9)

    def manoeuvres(self) -> Records:
        """Return the MANOEUVREs to try. After each, IDM drives on along the route."""
        limit = self.max_acceleration
        return manoeuvre_grid((-limit, 3.0, -0.6 * limit, -0.25 * limit, 0.0), (0, 0.7, 1.6, 3.2), (30, 12, 10**6))


def onset_of(on_course: BoolArray, dt: float = DT) -> int | None:
    """Return the step from which the collision course that ends in a crash first holds, given each step's flag."""
    held = np.flatnonzero(np.convolve(on_course, np.ones(COURSE_STEPS), "full")[COURSE_STEPS - 1 :] == COURSE_STEPS)
    starts = held[np.diff(held, prepend=-np.inf) > COURSE_STEPS + COURSE_BREAK / dt]
    return int(starts[-1]) if len(starts) else None


@kernel
def on_collision_course(actors: Records, index: int, horizon: float, spare: Records) -> bool:
    """Return whether an actor is in sight and, at these velocities, would touch the ego within `horizon` [s]."""
    return (
        index < len(actors)
        and actors[index].valid
        and is_visible(actors, index)
        and _would_touch(actors[EGO], actors[index], 1.0, horizon, spare)
    )


@kernel
def _would_touch(ego: Record, other: Record, pace: float, horizon: float, spare: Records) -> bool:
    """Return whether they touch within `horizon` [s] at their velocities, of which the ego keeps the share `pace`."""
    spare[0] = other
    moved = spare[0]
    moved.z = ego.z
    for step in range(int(2 * horizon / DT) + 1):
        moved.x, moved.y = (
            other.x + (other.vx - pace * ego.vx) * step * DT / 2,
            other.y + (other.vy - pace * ego.vy) * step * DT / 2,
        )
        if boxes_overlap(ego, ego.half_length, ego.half_width, moved, other.half_length, other.half_width):
            return True
    return False


@kernel
def begin_trial(trial: Record, manoeuvre: Record, ego: Record) -> None:
    """Set a trial up, for an ego at its start."""
    trial.acceleration, trial.shift, trial.steps = manoeuvre.acceleration, manoeuvre.shift, manoeuvre.steps
    trial.offset, trial.age, trial.least_gap = ego.lateral + manoeuvre.shift, 0, _ROOMY
    trial.status, trial.replays = RUNNING, False


@kernel
def step_trial(
    packed: Packed, worlds: Worlds, w: int, trial: Record, setting: Record, actions: FloatArray, spare: Records
) -> None:
    """Advance world `w` by a step of its trial. `actions`, shape (steps, 2), keeps the controls unless empty."""
    world = worlds.state[w]
    scene, row, actors = packed.index[world.scene], ego_row(packed, world), worlds.actors[w, : world.n_actors]
    route, ego, allowed = route_of(packed, scene, row), actors[EGO], True
    if trial.replays:
        steer, throttle = float(actions[trial.age, 0]), float(actions[trial.age, 1])
    else:
        acceleration = float(trial.acceleration)
        if trial.age >= trial.steps:
            acceleration = acceleration_of(world.vehicle, ego_idm_action(packed, world, actors, 1.0)[1])
            trial.offset -= math.copysign(min(abs(trial.offset), _RETURN_SPEED * DT), trial.offset)
        steer, throttle = manoeuvre_controls(route, ego, world.vehicle, acceleration, trial.offset, setting.limit)
        steer, throttle, allowed = within_limit(actors, EGO, world.vehicle, spare, steer, throttle, setting.limit)
        steer *= world.side
        if len(actions):
            actions[trial.age, 0], actions[trial.age, 1] = steer, throttle
    step_world(packed, worlds, w, EgoControl.ACTION, setting.reactive, steer, throttle)
    trial.age += 1
    for other in actors[EGO + 1 :]:
        reach = ego.half_length + ego.half_width + other.half_length + other.half_width + _ROOMY
        if (
            other.valid
            and (other.x - ego.x) ** 2 + (other.y - ego.y) ** 2 < reach**2
            and abs(other.z - ego.z) <= LEVEL_GAP
        ):
            gap = box_gap(ego, ego.half_length, ego.half_width, other, other.half_length, other.half_width)
            trial.least_gap = min(trial.least_gap, gap)
    result = outcome(packed, worlds, w, setting, np.float32(MARGIN))
    if not allowed or trial.least_gap < MARGIN or result.contact >= 0 or result.off_road:
        trial.status = FAILED
    elif result.arrived:
        trial.status = ARRIVED
    elif result.out_of_time:
        trial.status = OUT_OF_TIME
    # A crash that is put off until the episode ends, or until the traffic vanishes, is no escape.
    if trial.status > FAILED or (scene.published and world.step == scene.n_steps - 1):
        for other in actors[EGO + 1 :]:
            if other.valid and abs(other.z - ego.z) <= LEVEL_GAP and _is_doomed(ego, other, spare):
                trial.status = FAILED


@kernel
def _is_doomed(ego: Record, other: Record, spare: Records) -> bool:
    """Return whether contact is at hand, or comes soon both if the ego goes on and if it stands."""
    return _would_touch(ego, other, 1.0, _AT_HAND, spare) or (
        _would_touch(ego, other, 1.0, _SOON, spare) and _would_touch(ego, other, 0.0, _SOON, spare)
    )
