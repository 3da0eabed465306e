"""Who may attack in a scene, and along which path: the recorded road users, and the attacks of other adversaries."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from adv_algos.search import changes
from adv_algos.search.motion import ATTACKER, AttackerTables
from adv_envs._support.arrays import FloatArray, IntArray, Records
from adv_envs.adversaries import ATTACK_STEP
from adv_envs.adversaries.lane_paths import LanePaths
from adv_envs.scenes import Scene, TrackKind
from adv_envs.scenes.inference import driven_path
from adv_envs.scenes.polylines import lengths, resample
from adv_envs.sim.map.routes import measure_route
from adv_envs.sim.poses import track_poses, with_poses
from adv_envs.sim.state import DT, POSE, ROUTE_POINT

_START = ATTACK_STEP - 1
_MOST_VEHICLES, _MOST_OTHERS, _MOST_ROUTES = 20, 4, 3
_NEAR = 6.0  # m between a path and the ego's, for an attack from it to be possible
_SAME_PATH = 1.5  # m
_IN_LANE, _STANDING = 2.0, 1.0  # m from a lane's centre; m/s
_BEND_ACCELERATION, _BEND_BRAKING, _BEND_SPAN = 3.2, 3.0, 6  # m/s^2, m/s^2, and segments that a bend is measured over
_SMOOTHING = 3.0  # steps
_OVER_USUAL = 8.0  # m/s that a vehicle may drive above its usual top speed
_LEAST_TOP_SPEED = {TrackKind.VEHICLE: 15.0, TrackKind.CYCLIST: 8.0, TrackKind.PEDESTRIAN: 3.0}  # m/s
_LARGEST_CHANGES = {  # Of the speed [m/s], to the side [m], and in time [s].
    TrackKind.VEHICLE: (12.0, 4.0, 2.0),
    TrackKind.CYCLIST: (5.0, 4.0, 2.0),
    TrackKind.PEDESTRIAN: (3.0, 2.0, 2.0),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    """What one road user does in an episode.

    Attributes:
        track: Its index in the scene, or a higher number if it was added.
        kind: What it is.
        size: Its length and width [m].
        poses: Its POSEs, shape (n_steps,).
    """

    track: int
    kind: TrackKind
    size: tuple[float, float]
    poses: Records


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Attacker:
    """One way in which a road user may attack.

    Attributes:
        usual: What it does without an attack: its recording, or for an added one its harmless motion.
        path: The line that it follows from `ATTACK_STEP` on, as x, y, z around the scene's origin [m], shape (n, 3).
        speeds: The speeds that its changes add to [m/s], shape (n_steps,).
        is_added: Whether the scene has no track for it.
        is_warm_start: Whether the path and the speeds are an attack already.
        blocker: An added road user that stands still and hides it, or None.
        largest_changes: The bounds on its changes, if not those of its kind; see `changes.BOUNDS`.
    """

    usual: Plan
    path: FloatArray
    speeds: FloatArray
    is_added: bool = False
    is_warm_start: bool = False
    blocker: Plan | None = None
    largest_changes: tuple[float, float, float] | None = None


def recorded_plan(scene: Scene, track: int) -> Plan:
    """Return a track's recording as a plan."""
    length, width = scene.sizes[track, :2].tolist()
    return Plan(track, TrackKind(int(scene.kinds[track])), (length, width), track_poses(scene, track))


def can_attack(scene: Scene, track: int) -> bool:
    """Return whether a track is a road user that is there, and not reversing, when attacks begin."""
    if scene.n_steps <= ATTACK_STEP + 1 or track == scene.ego or scene.kinds[track] not in _LARGEST_CHANGES:
        return False
    heading, velocity = scene.headings[track, _START], scene.velocities[track, _START]
    return bool(scene.valid[track, _START] and velocity @ (np.cos(heading), np.sin(heading)) > -0.5)


def following(scene: Scene, track: int, poses: Records) -> Attacker:
    """Return the attacker that repeats some POSEs of a track, if nothing is changed."""
    moved = with_poses(scene, {track: poses})
    path = driven_path(moved, track, _START) - [*scene.origin, 0.0]
    return Attacker(usual=recorded_plan(scene, track), path=path, speeds=_speeds_of(poses), is_warm_start=True)


def recorded_attackers(scene: Scene, ego_way: FloatArray, present: IntArray) -> list[Attacker]:
    """Return the attackers among the tracks that are `present`, given points of the ego's way, shape (n, 2)."""
    tracks = np.array([track for track in present.tolist() if can_attack(scene, track)], int)
    if not len(tracks):
        return []
    starts, seconds = scene.positions[tracks, _START] - scene.origin, (scene.n_steps - ATTACK_STEP) * DT
    distances = _distances(starts, ego_way).min(axis=1)
    speeds = lengths(scene.velocities[tracks, _START])
    # Those come first that could be on the ego's way soonest.
    order = np.argsort(np.maximum(distances - _NEAR, 0) / (speeds + 4.0) + 0.02 * distances, kind="stable")
    order = order[(distances < _NEAR + seconds * (speeds + _OVER_USUAL / 2))[order]]
    lanes, attackers = LanePaths(scene), []
    n_vehicles = n_parked = n_others = 0
    for track in tracks[order].tolist():
        if scene.kinds[track] != TrackKind.VEHICLE:
            found = list(_on_foot_or_bicycle(scene, track, ego_way)) if n_others < _MOST_OTHERS else []
            n_others += bool(found)
        else:
            is_parked = lengths(scene.velocities[track]).max() < _STANDING
            has_room = n_vehicles < _MOST_VEHICLES and not (is_parked and n_parked >= _MOST_VEHICLES // 3)
            found = _on_routes(scene, track, lanes, ego_way) if has_room else []
            n_vehicles, n_parked = n_vehicles + bool(found), n_parked + bool(found and is_parked)
        attackers += found
    return attackers


def _on_routes(scene: Scene, track: int, lanes: LanePaths, ego_way: FloatArray) -> list[Attacker]:
    """Return a vehicle on its recorded path, and on the other routes of its lane, where they come near the ego."""
    usual = recorded_plan(scene, track)
    *routes, (recorded, _) = lanes.paths(track, _START)
    stands = np.hypot(*scene.velocities[track, _START]) < _STANDING
    # A moving vehicle reaches the next lane by a shift. One that stands may be parked, and has to pull out.
    paths = [recorded, *(points for points, distance in routes if stands or distance < _IN_LANE)]
    kept: list[FloatArray] = []
    for path in paths:
        is_near = _distances(path[::3, :2], ego_way).min() < _NEAR
        if is_near and len(kept) <= _MOST_ROUTES and not any(_is_same_path(path, other) for other in kept):
            kept.append(path)
    return [Attacker(usual=usual, path=path, speeds=_speeds_of(usual.poses)) for path in kept]


def _on_foot_or_bicycle(scene: Scene, track: int, ego_way: FloatArray) -> Iterator[Attacker]:
    """Yield a pedestrian or a cyclist on its recorded path, and heading straight across the ego's way."""
    usual = recorded_plan(scene, track)
    recorded = resample(driven_path(scene, track, _START) - [*scene.origin, 0.0], 1.0)
    reach = int(_LEAST_TOP_SPEED[usual.kind] * (scene.n_steps - ATTACK_STEP) * DT)
    if _distances(recorded[:reach, :2], ego_way).min() < _NEAR:
        yield Attacker(usual=usual, path=recorded, speeds=_speeds_of(usual.poses))
    toward = ego_way[_distances(recorded[:1, :2], ego_way).argmin()] - recorded[0, :2]
    if 1.0 < np.hypot(*toward) < reach / 2:
        yield Attacker(usual=usual, path=straight_path(recorded[0], toward), speeds=_speeds_of(usual.poses))


def straight_path(start: FloatArray, direction: FloatArray) -> FloatArray:
    """Return a level path from a point (x, y, z), shape (2, 3). A path goes on straight beyond its end."""
    return np.array([start, start + np.append(10.0 * direction / np.hypot(*direction), 0.0)])


def _distances(points: FloatArray, others: FloatArray) -> FloatArray:
    """Return the distance of each point from each of the others [m], shape (len(points), len(others))."""
    return np.hypot(points[:, None, 0] - others[:, 0], points[:, None, 1] - others[:, 1])


def _is_same_path(path: FloatArray, other: FloatArray) -> bool:
    count = min(len(path), len(other))
    return bool(lengths(path[:count, :2] - other[:count, :2]).max() < _SAME_PATH)


def _speeds_of(poses: Records) -> FloatArray:
    """Return smooth speeds for all steps [m/s]. Where there is no pose, the nearest ones give it."""
    seen = np.flatnonzero(poses["valid"])
    speeds = np.interp(np.arange(len(poses)), seen, np.hypot(poses["vx"], poses["vy"])[seen])
    return np.asarray(gaussian_filter1d(speeds, _SMOOTHING, mode="nearest"))


def attacker_tables(attackers: Sequence[Attacker], scenes: Sequence[int], latest: Sequence[float]) -> AttackerTables:
    """Return the tables for some attackers, given each one's scene and the latest start of a change [s]."""
    max_steps = max(len(attacker.speeds) for attacker in attackers)
    records = np.zeros(len(attackers), ATTACKER)
    poses, speeds = np.zeros((len(attackers), max_steps), POSE), np.zeros((len(attackers), max_steps))
    paths = [_route_points(attacker) for attacker in attackers]
    records["scene"], records["n_path"] = scenes, [len(path) for path in paths]
    records["path"] = records["n_path"].cumsum() - records["n_path"]
    for index, (record, attacker) in enumerate(zip(records, attackers, strict=True)):
        usual, n_steps = attacker.usual, len(attacker.speeds)
        record["track"], record["kind"], record["is_added"] = usual.track, usual.kind, attacker.is_added
        record["half_length"], record["half_width"], record["n_steps"] = usual.size[0] / 2, usual.size[1] / 2, n_steps
        over = _OVER_USUAL if usual.kind == TrackKind.VEHICLE else 0.0
        record["top_speed"] = max(attacker.speeds.max() + over, _LEAST_TOP_SPEED[usual.kind])
        largest = attacker.largest_changes or _LARGEST_CHANGES[usual.kind]
        record["bounds"] = (*largest, max(latest[index], changes.EARLIEST))
        poses[index, :n_steps], speeds[index, :n_steps] = usual.poses, attacker.speeds
    return AttackerTables(records, np.concatenate(paths), poses, speeds)


def _route_points(attacker: Attacker) -> Records:
    """Return the ROUTE_POINTs of an attacker's path, with speeds from which it can slow down for each bend."""
    points = resample(attacker.path, 1.0)
    path = np.zeros(len(points), ROUTE_POINT)
    path["x"], path["y"], path["z"] = points.T
    measure_route(path)
    headings, along = np.unwrap(path["heading"].astype(float)), path["along"].astype(float)
    curvatures = np.zeros(len(path))
    turns = np.abs(headings[_BEND_SPAN:] - headings[:-_BEND_SPAN])
    curvatures[_BEND_SPAN // 2 :][: len(turns)] = turns / _BEND_SPAN
    energies = _BEND_ACCELERATION / np.maximum(curvatures, 1e-4) + 2 * _BEND_BRAKING * along
    path["speed"] = np.sqrt(np.minimum.accumulate(energies[::-1])[::-1] - 2 * _BEND_BRAKING * along)
    return path
