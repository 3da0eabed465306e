"""The default candidate generator: speed profiles along the paths of the lane graph."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from adv_envs._support.arguments import check_number
from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import allocating_kernel, kernel
from adv_envs.adversaries.candidates import ATTACK_STEP, Candidates
from adv_envs.adversaries.lane_paths import LanePaths
from adv_envs.adversaries.road_edges import first_crossing
from adv_envs.scenes import Scene
from adv_envs.sim.dynamics.kinematic import pursue, signed_speed
from adv_envs.sim.geometry import norm
from adv_envs.sim.map.blocks import build_blocks
from adv_envs.sim.map.segments import edge_segments
from adv_envs.sim.poses import track_poses
from adv_envs.sim.state import DT, POSE

# (acceleration [m/s^2], its delay [s]). The first holds the speed.
_PROFILES = np.array([(0, 0), *((a, delay) for a in (-6, -3, -1.5, -0.5, 0.5, 1, 2, 3) for delay in (0, 1.5, 3))])
_BEND_ACCELERATION = 4.0  # m/s^2 sideways
_PLANNED_BRAKING = 3.0  # m/s^2 before bends and the path's end
_BEND_LOOKAHEAD = 40  # m
_PRIOR_SCALE = 4.0


@dataclasses.dataclass(frozen=True)
class LaneGraphSampler:
    """Proposes futures that follow lanes, stay inside the road edges and keep within a car's limits.

    Outside `protocol="cat"` the adversaries restrain these further, once they know who the ego is.

    Attributes:
        n_candidates: The most futures to keep for a vehicle. They are chosen to lie far apart.
    """

    n_candidates: int = 32

    def __post_init__(self) -> None:
        check_number("n_candidates", self.n_candidates, 1, integer=True)

    def __call__(self, scene: Scene, tracks: Sequence[int]) -> list[Candidates]:
        """Return the futures of each of the tracks."""
        lanes, road = LanePaths(scene), build_blocks(edge_segments(scene))
        return [self._sample(scene, track, lanes, road) for track in tracks]

    def _sample(self, scene: Scene, track: int, lanes: LanePaths, road: tuple[FloatArray, FloatArray]) -> Candidates:
        paths = lanes.paths(track, ATTACK_STEP - 1)
        futures: Records = np.zeros((len(paths), len(_PROFILES), scene.n_steps - ATTACK_STEP + 1), POSE)
        start = track_poses(scene, track)[ATTACK_STEP - 1]
        costs = np.concatenate(
            [
                _drive_path(*road, path, start, out) + distance
                for (path, distance), out in zip(paths, futures, strict=True)
            ]
        )
        futures = futures.reshape(len(costs), -1)
        kept = _spread_out(futures, costs, self.n_candidates)
        priors = np.exp(-costs[kept] / _PRIOR_SCALE)
        poses = futures[kept, 1:]
        return Candidates(
            positions=np.stack([poses["x"], poses["y"]], axis=-1) + scene.origin,
            priors=priors / priors.sum(),
            headings=np.arctan2(poses["sin"], poses["cos"]),
            elevations=poses["z"],
        )


@allocating_kernel
def _drive_path(bounds: FloatArray, edges: FloatArray, path: FloatArray, start: Record, futures: Records) -> FloatArray:
    """Write a future for each profile, from `start` on. Return their mean squared accelerations; inf if off road."""
    limits = np.empty(len(path))
    _speed_limits(path, max(signed_speed(start) + 5.0, 15.0), limits)
    costs = np.empty(len(futures))
    for profile in range(len(futures)):
        future = futures[profile]
        future[0] = start
        costs[profile] = _drive(path, limits, _PROFILES[profile, 0], _PROFILES[profile, 1], future)
        if first_crossing(bounds, edges, future, 1, len(future) - 1) >= 0:
            costs[profile] = np.inf
    return costs


@kernel
def _speed_limits(path: FloatArray, top_speed: float, out: FloatArray) -> None:
    """Write the highest speed at each point that allows for the bends ahead and the path's end."""
    last = len(path) - 1
    for i in range(last + 1):
        out[i] = math.inf
        if 2 <= i <= last - 2:
            ax, ay = path[i, 0] - path[i - 2, 0], path[i, 1] - path[i - 2, 1]
            bx, by = path[i + 2, 0] - path[i, 0], path[i + 2, 1] - path[i, 1]
            out[i] = _BEND_ACCELERATION / (abs(math.atan2(ax * by - ay * bx, ax * bx + ay * by)) / 2 + 1e-9)
    for i in range(last + 1):
        squared = 2 * _PLANNED_BRAKING * (last - i)
        for ahead in range(min(_BEND_LOOKAHEAD, last - i)):
            squared = min(squared, out[i + ahead] + 2 * _PLANNED_BRAKING * ahead)
        out[i] = min(top_speed, math.sqrt(squared))


@kernel
def _drive(path: FloatArray, limits: FloatArray, acceleration: float, delay: float, future: Records) -> float:
    speed, effort = signed_speed(future[0]), 0.0
    nearest, last = 0, len(path) - 1
    for step in range(1, len(future)):
        pose = future[step - 1]
        past = 0.0  # m beyond the point `nearest`
        while nearest < last:
            dx, dy = path[nearest + 1, 0] - path[nearest, 0], path[nearest + 1, 1] - path[nearest, 1]
            past = (pose.x - path[nearest, 0]) * dx + (pose.y - path[nearest, 1]) * dy
            if past < dx * dx + dy * dy:
                break
            nearest += 1
        wanted = min(acceleration if (step - 0.5) * DT > delay else 0.0, (limits[nearest] - speed) / 0.3)
        target = nearest + max(past, 0.0) + max(5.0, 1.2 * speed)
        i = min(int(target), last - 1)
        x = path[i, 0] + (target - i) * (path[i + 1, 0] - path[i, 0])
        y = path[i, 1] + (target - i) * (path[i + 1, 1] - path[i, 1])
        speed, squared = pursue(pose, speed, wanted, x, y, future[step])
        future[step].z = path[nearest, 2]
        effort += squared
    return effort / (len(future) - 1)


@allocating_kernel
def _spread_out(futures: Records, costs: FloatArray, count: int) -> IntArray:
    """Return the likeliest future, then again and again the one farthest from those before it, at whole seconds."""
    apart = np.empty(len(costs))
    pick = 0
    for i in range(len(costs)):
        apart[i] = np.inf if costs[i] < np.inf else 0.0
        if costs[i] < costs[pick]:
            pick = i
    kept, n_kept = np.empty(count, np.int64), 0
    while n_kept < count and apart[pick] > 0:
        latest = kept[n_kept] = pick
        n_kept += 1
        apart[latest] = 0.0
        for i in range(len(costs)):
            if apart[i] > 0:
                distance = 0.0
                for step in range(futures.shape[1] - 1, 0, -10):
                    a, b = futures[i, step], futures[latest, step]
                    distance += norm(a.x - b.x, a.y - b.y)
                apart[i] = min(apart[i], distance)
                if apart[i] > apart[pick]:
                    pick = i
    return kept[:n_kept]
