"""Packing a scene's traffic lights, and finding the stop lines on each track's path.

The labels of real lights are unreliable. So a light does not bind a track whose recording crosses it on red, and one
that the recorded ego crosses on red shows `LightState.UNKNOWN` throughout.
"""

from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray, Records
from adv_envs._support.jit import kernel
from adv_envs.scenes import Scene, TrackKind
from adv_envs.scenes.kinds import LightState
from adv_envs.scenes.polylines import arc_lengths, lengths
from adv_envs.sim.geometry import LEVEL_GAP
from adv_envs.sim.map.routes import project
from adv_envs.sim.state import LIGHT, STOP

_PROBES = np.array([0.0, 1.0, 6.0, 12.0, 18.0])  # m along a light's lane, from its stop point
_NEAR = 2.0  # m from a path, for a stop point to lie on it
_SAME_WAY = 0.7  # The cosine between a path and a light's lane.
_SAME_LINE = 3.0  # m along a path, within which lights are for different turns from one stop line
_DOUBT_STEPS = 3  # around a recorded crossing, in which a red light counts as crossed
_RED = (LightState.STOP, LightState.ARROW_STOP)


class PackedLights(NamedTuple):
    """A scene's rows of three tables of `Packed`."""

    lights: Records
    light_states: IntArray  # (n_steps, n_lights)
    stops: Records


def pack_lights(scene: Scene, tracks: Records, routes: Records, poses: Records, ego: int) -> PackedLights:
    """Return a scene's lights and STOPs, and set `stops` and `n_stops` of its TRACKs.

    Args:
        scene: The scene.
        tracks: Its TRACKs, with their routes and paths.
        routes: The ROUTE_POINTs that those refer to.
        poses: The POSEs of those tracks, shape (n_tracks, n_steps).
        ego: The row of the recorded ego.
    """
    states = scene.lights.states.astype(np.int8)
    lights = np.zeros(len(states), LIGHT)
    if not len(lights):
        return PackedLights(lights, states.T, np.zeros(0, STOP))
    probes = _lane_probes(scene)
    lights["x"], lights["y"], lights["z"] = *probes[:, 0].T, scene.lights.stop_points[:, 2]
    forward = probes[:, 1] - probes[:, 0]
    lights["cos"], lights["sin"] = forward.T / np.maximum(lengths(forward), 1e-6)
    was_red = np.isin(states, _RED)
    alongs, misfits = np.empty((2, len(lights)))
    stops: list[tuple[int, float]] = []
    for row in np.flatnonzero(np.isin(tracks["kind"], (TrackKind.VEHICLE, TrackKind.CYCLIST))).tolist():
        track = tracks[row]
        path = routes[track["path"] :][: track["n_path"]]
        track["stops"] = len(stops)
        if not _match(path, lights, probes, alongs, misfits):
            continue
        for light in _governing(alongs, misfits):
            step = _crossing_step(path[: track["n_route"]], poses[row], alongs[light])
            if step is None or not was_red[light, max(step - _DOUBT_STEPS, 0) : step + _DOUBT_STEPS + 1].any():
                stops.append((light, alongs[light]))
            elif row == ego:
                states[light] = LightState.UNKNOWN
        track["n_stops"] = len(stops) - track["stops"]
    return PackedLights(lights, states.T, np.array(stops, STOP))


def _lane_probes(scene: Scene) -> FloatArray:
    """Return each light's stop point and some points of its lane beyond it, shape (n_lights, len(_PROBES), 2)."""
    stop_points = scene.lights.stop_points[:, :2] - scene.origin
    probes = np.repeat(stop_points[:, None], len(_PROBES), axis=1)
    lane_index = {name: index for index, name in enumerate(scene.lanes.ids)}
    for light, name in enumerate(scene.lights.lane_ids):
        if name not in lane_index:
            continue
        lane = scene.lanes[lane_index[name]][:, :2] - scene.origin
        along = arc_lengths(lane)
        # A stop point at the end of its lane takes its direction from the metre before it.
        start = min(along[lengths(lane - stop_points[light]).argmin()], along[-1] - _PROBES[1])
        points = np.column_stack([np.interp(start + _PROBES, along, column) for column in lane.T])
        probes[light] += points - points[0]
    return probes


@kernel
def _match(path: Records, lights: Records, probes: FloatArray, alongs: FloatArray, misfits: FloatArray) -> bool:
    """Write where each light's stop point lies along a path, and how far its lane strays from that path [m].

    The misfit of a light that is not on the path is infinite. Return whether any light is on it.
    """
    found = False
    for i in range(len(lights)):
        light = lights[i]
        cursor, alongs[i], offset = project(path, 0, len(path), float(light.x), float(light.y))
        point, misfits[i] = path[cursor], np.inf
        has_direction = light.cos != 0 or light.sin != 0
        if abs(offset) > _NEAR or not 0 < alongs[i] < path[-1].along:
            continue
        if has_direction and light.cos * point.cos + light.sin * point.sin < _SAME_WAY:
            continue
        if light.z != 0 and point.z != 0 and abs(light.z - point.z) > LEVEL_GAP:
            continue
        found, misfits[i] = True, 0.0
        for probe in probes[i]:
            misfits[i] += abs(project(path, cursor, len(path), probe[0], probe[1])[2])
    return found


def _governing(alongs: FloatArray, misfits: FloatArray) -> list[int]:
    """Return the light that fits best at each stop line of a path, in the order of the path."""
    chosen: list[int] = []
    for light in np.argsort(misfits, kind="stable")[: np.isfinite(misfits).sum()].tolist():
        if all(abs(alongs[light] - alongs[other]) > _SAME_LINE for other in chosen):
            chosen.append(light)
    return sorted(chosen, key=lambda light: alongs[light])


def _crossing_step(route: Records, poses: Records, along: float) -> int | None:
    """Return the step at which a recording passes an arc length of its route, or None if it ends before that."""
    after = int(np.searchsorted(route["along"], along))
    if after == len(route):
        return None
    point, first = route[after - 1], int(route["step"][after - 1])
    between = poses[first : route["step"][after] + 1]
    forward = (between["x"] - point["x"]) * point["cos"] + (between["y"] - point["y"]) * point["sin"]
    passed = between["valid"] & (point["along"] + forward >= along)
    return first + int(passed.argmax()) if passed.any() else None
