"""One scene as the rows of the tables in `Packed`."""

import zlib
from typing import Any

import numpy as np

from adv_envs._support.arrays import BoolArray, FloatArray, IntArray, Records
from adv_envs._support.jit import kernel
from adv_envs.scenes import Scene, TrackKind
from adv_envs.sim.control.following import STANDING
from adv_envs.sim.control.onward import OnwardPaths
from adv_envs.sim.dynamics import vehicle
from adv_envs.sim.geometry import boxes_overlap
from adv_envs.sim.map.blocks import build_blocks, touches_forbidden
from adv_envs.sim.map.excused_lines import excuse_touched
from adv_envs.sim.map.routes import build_route
from adv_envs.sim.map.segments import edge_segments, line_segments
from adv_envs.sim.map.speed_limits import limited_segments, set_limits
from adv_envs.sim.map.stop_lines import pack_lights
from adv_envs.sim.poses import static_tracks, track_poses
from adv_envs.sim.state import ROUTE_POINT, TRACK

_FAR_TRAVEL = 5.0  # m between a track's ends, for a vehicle to be the ego, or to react under `protocol="cat"`
_LEAST_TRAVEL = 0.3  # m between a track's ends, for it to react by default
# What else another vehicle needs in order to be the ego.
_EGO_STEPS = 50
_EGO_ROUTE = 10.0  # m
_EGO_MAX_LENGTH = 6.5  # m


def pack_scene(scene: Scene, keep_static: bool, published: bool) -> dict[str, Any]:
    """Return a scene's rows by the name of their table, and its fields of the index; see `SceneBank`."""
    is_vehicle, static = scene.kinds == TrackKind.VEHICLE, static_tracks(scene)
    attacks = np.isin(np.arange(scene.n_tracks), scene.opponents)
    indices = _kept_tracks(scene, keep_static)
    # A step skips the tracks that have not begun. The published order stays, since it decides ties between contacts.
    first_steps = np.zeros(scene.n_tracks, int) if published else scene.valid.argmax(axis=1)
    if not published:
        # Stored attackers come first, as planned ones do, so that the same one counts if the ego touches two at once.
        # Those that move come next, so that the processor can predict which ones may react.
        indices = indices[np.lexsort((~_moves(track_poses(scene, indices)), ~attacks[indices], first_steps[indices]))]
    poses = track_poses(scene, indices)
    ego = indices.tolist().index(scene.ego)
    fill_gaps(poses[ego])

    routes = np.zeros((len(indices), scene.n_steps + 1), ROUTE_POINT)
    counts = np.array([build_route(track, route) for track, route in zip(poses, routes, strict=True)])
    first, last = routes[:, 0], routes[np.arange(len(indices)), counts - 1]
    travel = np.hypot(last["x"] - first["x"], last["y"] - first["y"])
    tracks = np.zeros(len(indices), TRACK)
    tracks["track"], tracks["kind"], tracks["first_step"] = indices, scene.kinds[indices], first_steps[indices]
    tracks["half_length"], tracks["half_width"] = scene.sizes[indices, :2].T / 2
    tracks["top_speed"] = np.maximum(np.hypot(poses["vx"], poses["vy"]).max(axis=1), 1.0)
    tracks["route"], tracks["n_route"] = counts.cumsum() - counts, counts
    tracks["path"], tracks["n_path"] = tracks["route"], tracks["n_route"]
    tracks["attacks"], tracks["outlasts_log"] = attacks[indices], poses["valid"][:, -1]
    tracks["key"] = [zlib.crc32(scene.track_ids[index].encode(errors="backslashreplace")) for index in indices]
    drives_far = (is_vehicle & ~static & ~attacks)[indices] & (travel > _FAR_TRAVEL)
    points = routes[np.arange(scene.n_steps + 1) < counts[:, None]]
    lines, dashes = line_segments(scene)
    if published:
        tracks["can_react"] = drives_far
    else:
        tracks["can_react"] = ~tracks["attacks"] & _moves(poses)
        points = _with_paths(scene, tracks, poses, points)
        lines = excuse_touched(lines, poses[ego])

    bounds, blocks = build_blocks(np.concatenate([edge_segments(scene), lines]))
    broken_bounds, broken_blocks = build_blocks(dashes)
    eligible = drives_far & poses["valid"][:, :_EGO_STEPS].all(axis=1) & (last["along"] > _EGO_ROUTE)
    eligible &= 2 * tracks["half_length"] <= _EGO_MAX_LENGTH
    eligible &= poses["cos"][:, 0] * first["cos"] + poses["sin"][:, 0] * first["sin"] > 0.8  # It sets off forward.
    eligible[ego] = False
    others = [row for row in np.flatnonzero(eligible).tolist() if _drives_cleanly(bounds, blocks, tracks, poses, row)]
    lane_segments = limited_segments(scene)
    for track in tracks[[ego, *others]]:
        set_limits(points[track["route"] :][: track["n_route"]], lane_segments)
    return pack_lights(scene, tracks, points, poses, ego)._asdict() | {
        "solid_bounds": bounds,
        "solid_blocks": blocks,
        "broken_bounds": broken_bounds,
        "broken_blocks": broken_blocks,
        "n_steps": scene.n_steps,
        "held_steps": scene.held_steps,
        "published": published,
        "tracks": tracks,
        "egos": np.array([ego, *others]),
        "log": poses.T,
        "routes": points,
    }


def _kept_tracks(scene: Scene, keep_static: bool) -> IntArray:
    """Return the indices of the tracks that play."""
    kept = scene.valid.any(axis=1)
    if not keep_static:
        dropped = (scene.kinds == TrackKind.VEHICLE) & static_tracks(scene)
        dropped[[scene.ego, *scene.objects_of_interest, *scene.opponents]] = False
        kept &= ~dropped
    return np.flatnonzero(kept)


def _moves(poses: Records) -> BoolArray:
    """Return which tracks get anywhere, or are under way when the log ends, given POSEs of shape (n, n_steps)."""
    rows, valid = np.arange(len(poses)), poses["valid"]
    first, last = poses[rows, valid.argmax(axis=1)], poses[rows, -1 - valid[:, ::-1].argmax(axis=1)]
    travel = np.hypot(last["x"] - first["x"], last["y"] - first["y"])
    under_way = valid[:, -1] & (np.hypot(last["vx"], last["vy"]) >= STANDING)
    return np.asarray((travel > _LEAST_TRAVEL) | under_way)


def _with_paths(scene: Scene, tracks: Records, poses: Records, routes: Records) -> Records:
    """Return the ROUTE_POINTs of the routes, followed by a path for each track that can react. Sets their offsets."""
    onward, parts, offset = OnwardPaths(scene), [routes], len(routes)
    for row in np.flatnonzero(tracks["can_react"]).tolist():
        track = tracks[row]
        parts.append(onward.path(track["track"], poses[row], routes[track["route"] :][: track["n_route"]]))
        track["path"], track["n_path"] = offset, len(parts[-1])
        offset += len(parts[-1])
    return np.concatenate(parts)


def fill_gaps(poses: Records) -> None:
    """Bridge the holes in a track, so that a replayed ego does not stop dead in traffic."""
    seen = np.flatnonzero(poses["valid"])
    holes = np.flatnonzero(~poses["valid"][: seen[-1]])
    if len(holes):
        for name in ("x", "y", "z", "vx", "vy"):
            poses[name][holes] = np.interp(holes, seen, poses[name][seen])
        headings = np.interp(holes, seen, np.unwrap(np.arctan2(poses["sin"][seen], poses["cos"][seen])))
        poses["cos"][holes], poses["sin"][holes], poses["valid"][holes] = np.cos(headings), np.sin(headings), True


@kernel
def _drives_cleanly(bounds: FloatArray, blocks: FloatArray, tracks: Records, poses: Records, row: int) -> bool:
    """Return whether the ego's box could follow a track's log without a crash and without leaving the road."""
    for step in range(poses.shape[1]):
        pose = poses[row, step]
        if not pose.valid:
            continue
        if touches_forbidden(bounds, blocks, pose, vehicle.HALF_LENGTH, vehicle.HALF_WIDTH):
            return False
        for i in range(len(tracks)):
            other, track = poses[i, step], tracks[i]
            if (
                i != row
                and other.valid
                and boxes_overlap(
                    pose, vehicle.HALF_LENGTH, vehicle.HALF_WIDTH, other, track.half_length, track.half_width
                )
            ):
                return False
    return True
