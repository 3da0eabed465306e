"""Road users that a search adds to a scene: pedestrians at the kerb, cyclists, and parked vans that hide them.

Each is there from step 0, where such a road user could be. Nobody is added beside a fast road.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np
import shapely

from adv_algos.search.attackers import Attacker, Plan, straight_path
from adv_envs._support.arrays import FloatArray, IntArray, Records
from adv_envs.adversaries import ATTACK_STEP
from adv_envs.scenes import Scene, TrackKind
from adv_envs.scenes.polylines import lengths, resample
from adv_envs.sim.map.routes import project
from adv_envs.sim.state import DT, make_poses

SIZES = {TrackKind.PEDESTRIAN: (0.6, 0.6), TrackKind.CYCLIST: (1.8, 0.6), TrackKind.VEHICLE: (5.2, 2.0)}  # m
_FAST_ROAD = 22.0  # m/s, as a limit or as the ego's speed
_FIRST_MEETING, _MEETING_STRIDE = 28, 9  # steps of the ego's unattacked episode, at whose places attackers wait
_LEAST_SPEED, _LEAST_SPACING = 1.5, 6.0  # The ego's speed at such a place [m/s], and the distance between two [m].
_MOST_PLACES, _MOST_PARKED = 5, 3
_FARTHEST_KERB, _KERB_WITHOUT_MAP = 10.0, 4.0  # m from the route
_ON_PAVEMENT, _BICYCLE_RUN_UP = 0.7, 3.0  # m beyond the kerb
_BEHIND_CAR = 0.9  # m from a parked car's end
_VAN_CLEARANCE, _VAN_FROM_KERB = 1.7, 0.2  # m from the route to a van's side, and from its other side to the kerb
_CYCLING_SPEED, _CYCLIST_FROM_KERB, _CYCLIST_CLEARANCE = 4.5, 0.7, 1.8  # m/s, m, and m from the route
_NEAREST_PARKED, _FARTHEST_PARKED = 1.8, 6.0  # m from the route to a parked car's centre


@dataclasses.dataclass(frozen=True)
class _Place:
    """A point of the ego's route, seen toward one side."""

    point: FloatArray  # x, y, z [m]
    forward: FloatArray  # (2,)
    outward: FloatArray  # (2,)
    is_right: bool

    def at(self, ahead: float, aside: float) -> FloatArray:
        return self.point + np.append(ahead * self.forward + aside * self.outward, 0.0)


def added_attackers(scene: Scene, route: Records, trail: Records, present: IntArray) -> list[Attacker]:
    """Return the attackers to add, given the ego's ROUTE_POINTs, its unattacked POSEs and the tracks that play."""
    speeds = np.hypot(trail["vx"], trail["vy"])
    recorded_speed = lengths(scene.velocities[scene.ego]).max()
    if scene.n_steps <= ATTACK_STEP + 1 or max(recorded_speed, route["limit"].max()) > _FAST_ROAD:
        return []
    edges = [points[:, :2] - scene.origin for points in scene.road_edges if len(points) > 1]
    kerbs = shapely.MultiLineString(edges) if edges else None
    attackers: list[Attacker] = []
    last_along, n_places = 0.0, 0
    for step in range(_FIRST_MEETING, min(len(trail), scene.n_steps - 1), _MEETING_STRIDE):
        cursor, along, _ = project(route, 0, len(route), float(trail["x"][step]), float(trail["y"][step]))
        if speeds[step] < _LEAST_SPEED or along < last_along + _LEAST_SPACING or n_places == _MOST_PLACES:
            continue
        last_along, n_places = along, n_places + 1
        for side in (1.0, -1.0):
            place = _place_at(route[cursor], side)
            if (kerb := _distance_to_kerb(place, kerbs)) is not None:
                attackers += _at_kerb(scene, place, kerb)
                if place.is_right and kerb - _CYCLIST_FROM_KERB > _CYCLIST_CLEARANCE:
                    attackers += _riding_ahead(scene, route, along - _CYCLING_SPEED * step * DT, kerb)
    return attackers + list(_behind_parked_cars(scene, route, present, last_along))


def _place_at(point: Records, side: float) -> _Place:
    """Return the place of a ROUTE_POINT, toward the right for a `side` of 1 and toward the left for -1."""
    x, y, z, cos, sin = (float(point[name]) for name in ("x", "y", "z", "cos", "sin"))
    return _Place(np.array([x, y, z]), np.array([cos, sin]), side * np.array([sin, -cos]), side > 0)


def _distance_to_kerb(place: _Place, kerbs: shapely.MultiLineString | None) -> float | None:
    if kerbs is None:
        return _KERB_WITHOUT_MAP
    crossings = shapely.intersection(shapely.LineString([place.point[:2], place.at(0, _FARTHEST_KERB)[:2]]), kerbs)
    return None if crossings.is_empty else float(lengths(shapely.get_coordinates(crossings) - place.point[:2]).min())


def _at_kerb(scene: Scene, place: _Place, kerb: float) -> Iterator[Attacker]:
    """Yield a pedestrian and a cyclist who wait to cross, and a pedestrian behind a van if there is room to park."""
    yield _waiting(scene, TrackKind.PEDESTRIAN, place.at(0, kerb + _ON_PAVEMENT), place)
    yield _waiting(scene, TrackKind.CYCLIST, place.at(0, kerb + _BICYCLE_RUN_UP), place)
    length, width = SIZES[TrackKind.VEHICLE]
    if kerb - _VAN_FROM_KERB - width > _VAN_CLEARANCE and place.is_right:
        centre = place.at(-length / 2 - _BEHIND_CAR, kerb - _VAN_FROM_KERB - width / 2)
        van = _standing(scene, scene.n_tracks + 1, TrackKind.VEHICLE, centre, place.forward)
        hidden = _waiting(scene, TrackKind.PEDESTRIAN, place.at(0, kerb + _ON_PAVEMENT), place)
        yield dataclasses.replace(hidden, blocker=van)


def _behind_parked_cars(scene: Scene, route: Records, present: IntArray, reach: float) -> Iterator[Attacker]:
    """Yield pedestrians who wait just beyond a recorded car that is parked beside the route, up to `reach` [m]."""
    count = 0
    for track in present[scene.kinds[present] == TrackKind.VEHICLE].tolist():
        if not scene.valid[track].all() or lengths(scene.velocities[track]).max() > 0.5 or count == _MOST_PARKED:
            continue
        x, y = (scene.positions[track, 0] - scene.origin).tolist()
        cursor, along, right = project(route, 0, len(route), x, y)
        if _NEAREST_PARKED < abs(right) < _FARTHEST_PARKED and 2 * _LEAST_SPACING < along < reach:
            place = _place_at(route[cursor], np.sign(right))
            ahead = along - route["along"][cursor] + scene.sizes[track, 0] / 2 + _BEHIND_CAR
            count += 1
            yield _waiting(scene, TrackKind.PEDESTRIAN, place.at(ahead, abs(right) + _ON_PAVEMENT), place)


def _waiting(scene: Scene, kind: TrackKind, position: FloatArray, place: _Place) -> Attacker:
    usual = _standing(scene, scene.n_tracks, kind, position, -place.outward)
    path = straight_path(position, -place.outward)
    return Attacker(usual=usual, path=path, speeds=np.zeros(scene.n_steps), is_added=True)


def _standing(scene: Scene, track: int, kind: TrackKind, position: FloatArray, direction: FloatArray) -> Plan:
    pose = make_poses(position[:2], position[2], np.arctan2(direction[1], direction[0]), (0.0, 0.0))
    return Plan(track, kind, SIZES[kind], np.repeat(pose, scene.n_steps))


def _riding_ahead(scene: Scene, route: Records, start: float, kerb: float) -> Iterator[Attacker]:
    """Yield a cyclist who rides on the ego's right from an arc length on, if that lies ahead of the ego."""
    offset = min(kerb - _CYCLIST_FROM_KERB, 2 * _CYCLIST_CLEARANCE)
    beside = np.column_stack([route["x"] + offset * route["sin"], route["y"] - offset * route["cos"], route["z"]])
    beyond = beside[-1] + _CYCLING_SPEED * scene.n_steps * DT * np.array([route["cos"][-1], route["sin"][-1], 0.0])
    ahead = np.vstack([beside[route["along"] >= start], beyond]).astype(float)
    if start < _LEAST_SPACING or len(ahead) < 3:
        return
    # Points at every eighth step, resampled, give a smoother line than the route's own.
    points = resample(resample(ahead, 8 * _CYCLING_SPEED * DT), _CYCLING_SPEED * DT)
    if len(points) < scene.n_steps:
        return
    velocities = np.gradient(points[:, :2], DT, axis=0)[: scene.n_steps]
    headings = np.arctan2(velocities[:, 1], velocities[:, 0])
    poses = make_poses(points[: scene.n_steps, :2], points[: scene.n_steps, 2], headings, velocities)
    usual = Plan(scene.n_tracks, TrackKind.CYCLIST, SIZES[TrackKind.CYCLIST], poses)
    speeds = np.full(scene.n_steps, _CYCLING_SPEED)
    yield Attacker(usual=usual, path=points[ATTACK_STEP - 1 :], speeds=speeds, is_added=True)
