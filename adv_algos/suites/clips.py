"""Every run in a form that is small enough for one page to play any of 40,000. It is for display only.

The ego's run is thinned. Targets keep every step, but cases share their motions and their roads.
"""

import dataclasses
import hashlib
from typing import NamedTuple

import numpy as np
import shapely

from adv_envs._support.arrays import FloatArray, IntArray, Records
from adv_envs.scenes import Polylines, Scene

EGO_STRIDE = 4  # steps between the poses of the ego; between them a straight line is off by 0.2 m at most
_SCALE = 100  # A pose is x [cm], y [cm] and heading [0.01 rad], in the scene's frame.

# Poses as three lists: x, y and heading. Each starts with a value, and goes on with the differences from one to the
# next. It leaves out trailing zeros, so the last value holds.
Deltas = tuple[list[int], list[int], list[int]]
# The lines of the styles "road" (lane centres), "edge" and "broken". A line is x, y, x, y, ... [dm].
RoadLines = dict[str, list[list[int]]]


class TargetMotion(NamedTuple):
    """A target's length [m], width [m] and `TrackKind`, and its pose at each step from a start at x = y = 0."""

    length: float
    width: float
    kind: int
    poses: Deltas


class Clip(NamedTuple):
    """One run.

    Attributes:
        road: A key of `Clips.roads`.
        begins: The step until which the ego was held.
        last: The last step. In a crash, it is the first after the contact.
        ego: Its poses at the steps 0, `EGO_STRIDE`, 2 `EGO_STRIDE`, ... below `last`, and then at `last`.
        targets: For each, a key of `Clips.motions`, and x and y at its start [cm].
    """

    road: str
    begins: int
    last: int
    ego: Deltas
    targets: list[tuple[str, int, int]]


@dataclasses.dataclass
class Clips:
    """Some runs, and what they share. The keys are digests of the values."""

    runs: list[Clip] = dataclasses.field(default_factory=list)
    motions: dict[str, TargetMotion] = dataclasses.field(default_factory=dict)
    roads: dict[str, RoadLines] = dataclasses.field(default_factory=dict)

    def add(self, scene: Scene, trail: Records) -> None:
        """Add a run on a case's scene, given the ego's POSEs up to its last step."""
        last = len(trail) - 1
        kept = trail[np.append(np.arange(0, last, EGO_STRIDE), last)]
        headings = np.arctan2(kept["sin"], kept["cos"])
        ego = _rounded(np.array([kept["x"] + scene.origin[0], kept["y"] + scene.origin[1], headings]))
        targets = [self._target(scene, track) for track in range(scene.n_tracks) if track != scene.ego]
        self.runs.append(Clip(self._road(scene), scene.held_steps, last, _deltas(ego), targets))

    def extend(self, other: "Clips") -> None:
        """Add the runs of another collection."""
        self.runs += other.runs
        self.motions |= other.motions
        self.roads |= other.roads

    def poses(self, run: int) -> FloatArray:
        """Return x [m], y [m] and the heading [rad] of the ego and then each target, shape (n, 3, last + 1)."""
        clip = self.runs[run]
        steps, kept = np.arange(clip.last + 1), np.append(np.arange(0, clip.last, EGO_STRIDE), clip.last)
        rows = [np.array([np.interp(steps, kept, row) for row in _summed(clip.ego, len(kept))])]
        rows += [_summed(self.motions[key].poses, len(steps)) + np.array([[x], [y], [0]]) for key, x, y in clip.targets]
        return np.array(rows) / _SCALE

    def _target(self, scene: Scene, track: int) -> tuple[str, int, int]:
        positions = scene.positions[track]
        poses = _rounded(np.vstack([(positions - positions[0]).T, scene.headings[track]]))
        key = _digest(poses, scene.sizes[track], scene.kinds[track])
        if key not in self.motions:
            length, width = (round(size, 3) for size in scene.sizes[track, :2].tolist())
            self.motions[key] = TargetMotion(length, width, int(scene.kinds[track]), _deltas(poses))
        x, y = _rounded(positions[0]).tolist()
        return key, x, y

    def _road(self, scene: Scene) -> str:
        key = _digest(scene.road_edges.points, scene.lanes.points[[0, -1]])
        if key not in self.roads:
            styles = {"road": scene.lanes, "edge": scene.road_edges, "broken": scene.road_lines}
            self.roads[key] = {style: _simplified(lines) for style, lines in styles.items()}
        return key


@dataclasses.dataclass(frozen=True)
class FamilyClips:
    """The runs of a `FamilyResult`, in the order of its `cases` and of its `twins`."""

    cases: Clips
    twins: Clips


def _rounded(values: FloatArray) -> IntArray:
    return np.rint(_SCALE * values).astype(np.int64)


def _deltas(poses: IntArray) -> Deltas:
    differences = poses.copy()
    differences[:, 1:] -= poses[:, :-1]
    x, y, heading = (row[: row.nonzero()[0].max(initial=0) + 1].tolist() for row in differences)
    return x, y, heading


def _summed(deltas: Deltas, count: int) -> IntArray:
    return np.array([np.cumsum([*row, *[0] * count])[:count] for row in deltas])


def _digest(*arrays: np.ndarray) -> str:
    return hashlib.blake2b(b"".join(array.tobytes() for array in arrays), digest_size=6).hexdigest()


def _simplified(lines: Polylines) -> list[list[int]]:
    simple = (shapely.simplify(shapely.linestrings(points[:, :2]), 0.05) for points in lines)
    return [(10 * shapely.get_coordinates(line)).round().astype(int).ravel().tolist() for line in simple]
