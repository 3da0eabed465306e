"""The records that kernels work on. Units are SI; positions are float32, relative to the scene's origin."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adv_envs.arrays import FloatArray, IntArray, Record, Records
from adv_envs.jit import kernel

DT = 0.1  # s

_POSE_FIELDS = [(name, "f4") for name in ("x", "y", "z", "cos", "sin", "vx", "vy")]
POSE = np.dtype([*_POSE_FIELDS, ("valid", "?")], align=True)

# How an actor moves. One that is WAITING appears as soon as its state is valid and the ego is out of the way.
WAITING, REPLAYED, FOLLOWING, DRIVEN, GONE = range(5)
# A world's actors: the ego, the scripted opponent if there is one, then the scene's tracks.
EGO, OPPONENT, TRAFFIC = range(3)

ACTOR = np.dtype(
    [
        ("track", "i4"),  # Its index in the `Scene`. First, or Numba would take an ACTOR for a subtype of POSE.
        *_POSE_FIELDS,
        ("valid", "?"),  # Whether it is in the world now.
        ("mode", "u1"),
        ("is_vehicle", "?"),
        ("half_length", "f4"),
        ("half_width", "f4"),
        ("heading", "f4"),
        ("turn", "f4"),  # The heading's change over the last step.
        ("yaw_rate", "f4"),
        ("acceleration", "f4"),  # Forward.
        ("steer", "f4"),
        ("throttle", "f4"),
        ("cursor", "i4"),  # The nearest segment of its route.
        ("along", "f4"),
        ("lateral", "f4"),  # To the right of the route.
    ],
    align=True,
)

WORLD = np.dtype(
    [
        ("random", "u8"),
        ("scene", "i4"),  # Index in the scene set.
        ("seat", "i4"),  # Which of the scene's possible egos drives; 0 is the recorded one.
        ("side", "f4"),  # -1 if the agent sees the scene mirrored, or else 1.
        ("step", "i4"),
        ("n_actors", "i4"),
    ],
    align=True,
)

TRACK = np.dtype(
    [
        ("track", "i4"),
        ("half_length", "f4"),
        ("half_width", "f4"),
        ("top_speed", "f4"),
        ("route", "i4"),  # Offset among the scene's route points.
        ("n_route", "i4"),
        ("is_vehicle", "?"),
        ("can_react", "?"),
        ("attacks", "?"),  # It is one of `Scene.opponents`.
    ],
    align=True,
)

# A point of a route, with the segment that starts there. The last point repeats the last direction.
ROUTE_POINT = np.dtype(
    [*((name, "f4") for name in ("x", "y", "z", "cos", "sin", "heading", "along", "length")), ("step", "i4")],
    align=True,
)


class Packed(NamedTuple):
    """All loaded scenes. `index[scene]` has, for each other field, an offset of that name and a count `n_<name>`."""

    index: Records
    tracks: Records  # TRACK
    seats: IntArray  # The rows of the scene's tracks that can be the ego.
    log: Records  # POSE, (n_steps, n_tracks) for each scene
    routes: Records  # ROUTE_POINT
    solid_bounds: FloatArray  # Road edges and solid lines; see `blocks`.
    solid_blocks: FloatArray
    broken_bounds: FloatArray  # The dashes of broken lines.
    broken_blocks: FloatArray


class Worlds(NamedTuple):
    """All that changes while worlds run."""

    state: Records  # WORLD, (n_worlds,)
    actors: Records  # ACTOR, (n_worlds, max_actors)
    scripts: Records  # POSE of the opponent, (n_worlds, max_steps)
    trails: Records  # POSE of the ego so far, (n_worlds, max_steps)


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
