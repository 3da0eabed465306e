"""Which vehicles of a scene suit a goal, and their logs without holes."""

from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import BoolArray, FloatArray, Records
from adv_envs._support.jit import kernel
from adv_envs.scenes import Scene, TrackKind
from adv_envs.sim.bank import SceneBank
from adv_envs.sim.contact import solid_lines
from adv_envs.sim.geometry import LEVEL_GAP, to_frame
from adv_envs.sim.map.blocks import touches_forbidden
from adv_envs.sim.map.routes import project
from adv_envs.sim.state import DT, Packed, make_poses

WHO_SUITS = {
    "nearest": "comes within 20 m of the ego",
    "ahead": "drives 5 to 50 m ahead of a moving ego, in its lane",
    "beside": "drives in the lane next to a moving ego, from 10 m behind it to 30 m ahead",
    "blocked": "drives 5 to 50 m ahead of a moving ego, with a slow vehicle further on in the lane",
}


class Roles(NamedTuple):
    """Who does what in a scenario. The opponent and the blocker are tracks of the scene; -1 is no blocker."""

    scene: int
    ego_choice: int
    opponent: int
    blocker: int = -1


def find_roles(bank: SceneBank, scene: int, ego_choice: int, role: str, on_road: bool = False) -> list[Roles]:
    """Return the roles for each vehicle of a packed scene that suits as the opponent, the first choice first.

    With `on_road`, a vehicle that starts on a road edge does not suit: no curve could keep it on the road.
    """
    tracks, log = bank.store.rows("tracks", scene), bank.log(scene)
    ego = bank.store.rows("egos", scene)[ego_choice]
    present = (tracks["kind"] == TrackKind.VEHICLE) & log["valid"][0] & (np.arange(len(tracks)) != ego)
    able = present & (2 * log["valid"].sum(axis=0) >= len(log))
    if on_road:
        off_road = np.empty(len(tracks), bool)
        _start_off_road(bank.packed, scene, off_road)
        able &= ~off_road
    blockers = np.full(len(tracks), -1)
    if role == "nearest":
        ego_log = log[:, ego, None]
        distances = np.hypot(log["x"] - ego_log["x"], log["y"] - ego_log["y"])
        rank = np.where(
            log["valid"] & ego_log["valid"] & (abs(log["z"] - ego_log["z"]) < LEVEL_GAP), distances, np.inf
        ).min(0)
        labels = bank.scene(scene).objects_of_interest
        rank[np.isin(tracks["track"], labels if tracks["track"][ego] in labels else ())] = -1.0
        able &= rank <= 20.0
    else:
        places = np.empty((len(tracks), 4))
        route = bank.store.rows("routes", scene)[tracks["route"][ego] :][: tracks["n_route"][ego]]
        _place_on_route(route, log[0], places)
        along, aside, cosine, speed = places.T
        present &= np.isfinite(along)
        able &= present & (speed[ego] >= 3.0) & (speed >= 2.0) & (cosine >= np.cos(0.5))
        if role == "beside":
            able &= (aside >= 2.5) & (aside <= 5.5) & (along >= -10.0) & (along <= 30.0)
        else:
            able &= (aside <= 1.0) & (along >= 5.0) & (along <= 50.0)
        if role == "blocked":
            slow = present & (aside <= 1.0) & (along <= 100.0) & (speed <= speed[ego] - 3.0)
            beyond = np.where(slow & (along >= along[:, None] + 10.0), along, np.inf)
            able &= np.isfinite(beyond).any(axis=1)
            blockers = tracks["track"][beyond.argmin(axis=1)]
        rank = abs(along)
    rows = np.flatnonzero(able)[np.argsort(rank[able], kind="stable")]
    # A parked car is a poor second choice: streets are lined with them.
    rows = np.append(rows[:1], rows[1:][tracks["can_react"][rows[1:]]])
    return [Roles(scene, ego_choice, int(tracks["track"][row]), int(blockers[row])) for row in rows]


def unbroken_log(scene: Scene, track: int) -> Records:
    """Return a track's POSEs with its holes bridged, and its ends extended at their velocities."""
    steps, seen = np.arange(scene.n_steps), np.flatnonzero(scene.valid[track])

    def filled(values: FloatArray) -> FloatArray:
        return np.stack([np.interp(steps, seen, column) for column in values.reshape(len(seen), -1).T], axis=1)

    velocities = filled(scene.velocities[track, seen])
    overhang = DT * (steps - steps.clip(seen[0], seen[-1]))  # s
    positions = filled(scene.positions[track, seen] - scene.origin) + overhang[:, None] * velocities
    headings = filled(np.unwrap(scene.headings[track, seen]))
    return make_poses(positions, filled(scene.elevations[track, seen])[:, 0], headings[:, 0], velocities)


@kernel
def _place_on_route(route: Records, poses: Records, out: FloatArray) -> None:
    """Write each pose's arc length (infinite on another level), offset, cosine to the route, and speed."""
    for i in range(len(poses)):
        pose = poses[i]
        cursor, along, lateral = project(route, 0, len(route), pose.x, pose.y)
        out[i, 0] = along if abs(pose.z - route[cursor].z) <= LEVEL_GAP else np.inf
        out[i, 1], out[i, 2] = abs(lateral), to_frame(route[cursor], pose.cos, pose.sin)[0]
        out[i, 3] = np.hypot(pose.vx, pose.vy)


@kernel
def _start_off_road(packed: Packed, index: int, out: BoolArray) -> None:
    """Write for each of a scene's tracks whether it touches a road edge or a solid yellow line at the first step."""
    scene = packed.index[index]
    bounds, blocks = solid_lines(packed, scene)
    for row in range(len(out)):
        track, pose = packed.tracks[scene.tracks + row], packed.log[scene.log + row]
        out[row] = touches_forbidden(bounds, blocks, pose, track.half_length, track.half_width)
