"""The records that kernels work on. Units are SI; positions are float32, relative to the scene's origin."""

import enum
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.scenes.kinds import TrackKind

DT = 0.1  # s

_POSE_FIELDS = [(name, "f4") for name in ("x", "y", "z", "cos", "sin", "vx", "vy")]
POSE = np.dtype([*_POSE_FIELDS, ("valid", "?")], align=True)


class Control(enum.IntEnum):
    """What moves an actor."""

    ACTION = 0  # Steer and throttle, through the car's dynamics.
    PLAN = 1  # It replays one of the world's plans.
    LOG = 2  # It replays its recording.
    PATH = 3  # It has left its recording to brake, and drives along its path.
    COAST = 4  # Its recording or plan has ended, and it keeps its course.
    GONE = 5  # It has left the world for good.


EGO = 0  # A world's actors are the ego, then those with plans, then the other tracks that have begun.

ACTOR = np.dtype(
    [
        ("track", "i4"),  # Its index in the `Scene`. First, or Numba would take an ACTOR for a subtype of POSE.
        *_POSE_FIELDS,
        ("valid", "?"),  # Whether it is in the world now.
        ("control", "u1"),  # A `Control`.
        ("kind", "u1"),  # A `TrackKind`. It also gives the limits of its motion; see `dynamics.kinematic`.
        ("can_react", "?"),  # Whether it may leave its log to brake.
        ("row", "i2"),  # Its row among the scene's packed tracks, or -1 if it has a plan.
        ("plan", "i2"),  # The index of its plan in the world, or -1.
        ("cursor", "i2"),  # The nearest segment of its route.
        ("leader", "i2"),  # Under `Control.PATH`, the slot of the actor that limited its speed last, or -1.
        ("half_length", "f4"),
        ("half_width", "f4"),
        ("heading", "f4"),
        ("turn", "f4"),  # The heading's change over the last step.
        ("yaw_rate", "f4"),
        ("acceleration", "f4"),  # Forward.
        ("steer", "f4"),
        ("throttle", "f4"),
        ("key", "u4"),  # It names the road user for random draws, and stays the same in a cropped or stored scene.
        ("along", "f4"),
        ("lateral", "f4"),  # To the right of the route.
    ],
    align=True,
)


class CarModel(NamedTuple):
    """The ego's car as its dynamics need it. `model_of` derives one from a `Vehicle`."""

    half_length: float  # m
    half_width: float  # m
    wheelbase: float  # m
    front_axle: float  # m ahead of the centre
    rear_axle: float  # m ahead of the centre, and so negative
    yaw_inertia: float  # m^2
    max_acceleration: float  # m/s^2
    max_braking: float  # m/s^2
    max_grip: float  # m/s^2 on both axes together, or 0 for all that the tyres give
    top_speed: float  # m/s


WORLD = np.dtype(
    [
        ("random", "u8"),
        ("noise_seed", "u8"),  # It is fixed for an episode. Sensors draw from it, and so leave `random` alone.
        ("scene", "i4"),  # Index in the scene set.
        ("ego_choice", "i4"),  # Which of the scene's possible egos drives; 0 is the recorded one.
        ("side", "f4"),  # -1 if the agent sees the scene mirrored, or else 1.
        ("step", "i4"),
        ("n_actors", "i4"),
        ("n_plans", "i4"),
        ("n_begun", "i4"),  # How many of the scene's packed tracks have begun.
        ("has_followers", "?"),  # Whether any actor has come under `Control.PATH` in the default traffic.
        ("has_logged_size", "?"),  # Whether each episode's car takes the size of the recorded ego.
        ("vehicle", [(name, "f8") for name in CarModel._fields]),
    ],
    align=True,
)

# The road user that follows a plan. `track` is its index in the `Scene`, or a higher number for one that was added.
PLANNED = np.dtype([("track", "i4"), ("half_length", "f4"), ("half_width", "f4"), ("kind", "u1")], align=True)

TRACK = np.dtype(
    [
        ("track", "i4"),
        ("half_length", "f4"),
        ("half_width", "f4"),
        ("top_speed", "f4"),
        ("route", "i4"),  # Offset among the scene's route points.
        ("n_route", "i4"),
        ("path", "i4"),  # Likewise, of what it follows if it leaves its log. That may reach beyond the route.
        ("n_path", "i4"),
        ("stops", "i4"),  # Offset among the scene's STOPs.
        ("n_stops", "i4"),
        ("key", "u4"),  # A hash of its id.
        ("first_step", "i4"),  # At which it joins a world's actors. The rows of a scene are in this order.
        ("kind", "u1"),
        ("can_react", "?"),
        ("attacks", "?"),  # It is one of `Scene.opponents`.
        ("outlasts_log", "?"),  # It is there at the log's last step.
    ],
    align=True,
)

# A point of a route, with the segment that starts there. The last point repeats the last direction. `step` is when the
# log was there, and on a path `speed` is the most that a follower drives there. On the route of a possible ego,
# `limit` is the speed limit, or 0 where that is unknown.
_POINT_FIELDS = ("x", "y", "z", "cos", "sin", "heading", "along", "length", "speed", "limit")
ROUTE_POINT = np.dtype([*((name, "f4") for name in _POINT_FIELDS), ("step", "i4")], align=True)

# A traffic light's stop point, and the direction of its lane there. `cos` and `sin` are both 0 if that is unknown.
LIGHT = np.dtype([(name, "f4") for name in ("x", "y", "z", "cos", "sin")])
# A stop line on a track's path: the light's index in the scene, and the arc length [m].
STOP = np.dtype([("light", "i4"), ("along", "f4")])


class Packed(NamedTuple):
    """All loaded scenes.

    `index[scene]` has, for each other field, an offset of that name and a count `n_<name>`. It also has `n_steps`,
    `held_steps`, and `published`, which tells whether the scene plays as under `protocol="cat"`.
    """

    index: Records
    tracks: Records  # TRACK
    egos: IntArray  # The rows of the scene's tracks that can be the ego.
    log: Records  # POSE, (n_steps, n_tracks) for each scene
    routes: Records  # ROUTE_POINT
    solid_bounds: FloatArray  # Road edges and solid lines; see `blocks`.
    solid_blocks: FloatArray
    broken_bounds: FloatArray  # The dashes of broken lines.
    broken_blocks: FloatArray
    lights: Records  # LIGHT
    light_states: IntArray  # `LightState`s, (n_steps, n_lights) for each scene
    stops: Records  # STOP


class Worlds(NamedTuple):
    """All that changes while worlds run."""

    state: Records  # WORLD, (n_worlds,)
    actors: Records  # ACTOR, (n_worlds, max_actors)
    planned: Records  # PLANNED, (n_worlds, max_plans)
    plans: Records  # POSE, (n_worlds, max_plans, max_steps)
    trails: Records  # POSE of the ego so far, (n_worlds, max_steps and those past the log)


def world_bytes(n_tracks: int, n_steps: int) -> int:
    """Return the size of one world that has room for a scene."""
    return n_tracks * ACTOR.itemsize + 2 * n_steps * POSE.itemsize


def make_poses(
    positions: ArrayLike, elevations: ArrayLike, headings: ArrayLike, velocities: ArrayLike, valid: ArrayLike = True
) -> Records:
    """Return POSE records of the shape of `headings`. Positions and velocities have one more axis, of length 2."""
    poses = np.zeros(np.shape(headings), POSE)
    poses["x"], poses["y"] = np.moveaxis(np.asarray(positions), -1, 0)
    poses["vx"], poses["vy"] = np.moveaxis(np.asarray(velocities), -1, 0)
    poses["z"], poses["cos"], poses["sin"], poses["valid"] = elevations, np.cos(headings), np.sin(headings), valid
    return poses


@kernel
def is_vehicle(road_user: Record) -> bool:
    """Return whether an ACTOR, a TRACK or a PLANNED is a vehicle."""
    return road_user.kind == TrackKind.VEHICLE


@kernel
def copy_pose(source: Record, target: Record) -> None:
    """Copy the pose fields between POSE and ACTOR records."""
    target.x, target.y, target.z, target.cos, target.sin = source.x, source.y, source.z, source.cos, source.sin
    target.vx, target.vy, target.valid = source.vx, source.vy, source.valid


def random_state(seed: int) -> np.uint64:
    """Return the `random` field of a world with this seed."""
    return np.uint64(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])


@kernel
def uniform(world: Record) -> float:
    """Return the world's next random number in [0, 1), by SplitMix64."""
    world.random += np.uint64(0x9E3779B97F4A7C15)
    bits = world.random
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel
def normal(world: Record) -> float:
    """Return the world's next standard normal number, by Box and Muller."""
    return math.sqrt(-2 * math.log(1 - uniform(world))) * math.cos(2 * math.pi * uniform(world))
