"""The rounded motions and maps that the report's page draws. They are for display only."""

import dataclasses
from typing import Literal, Self

import numpy as np
import shapely

from adv_algos.pages.packing import pack
from adv_algos.pages.roads import TOLERANCE, in_decimetres, surface_rings
from adv_envs._support.arrays import FloatArray, IntArray
from adv_envs.scenes import AreaKind, LaneKind, LineKind, Scene
from adv_envs.scenes.inference import lanes_or_paths

_MAP_MARGIN = 90.0  # m around the ego's log
_TRAFFIC_STRIDE = 5  # frames between the poses of those who have no part in the event
_TRAFFIC_GRAIN = np.array([[10], [10], [3]])  # Their poses are multiples of these, since noise does not compress.

# The shapes of each drawing style. A shape is x, y, x, y, ... [dm] from the scene's origin. "surface" and "crosswalk"
# have rings, and "edge", "white", "broken" and "yellow" have lines.
MapLines = dict[str, list[list[int]]]
Role = Literal["ego", "other", "attacker", "traffic"]  # The other is whom the ego touched.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Motion:
    """One road user over some frames in a row.

    Attributes:
        role: Its part in the event.
        kind: Its `TrackKind`.
        length: Its length [m].
        width: Its width [m].
        first: The first of those frames.
        last: The last one.
        stride: The poses are those of the frames `first`, `first + stride`, ... below `last`, and of `last`.
        poses: x [cm], y [cm] and the heading [0.01 rad], and for the ego and the other also the speed [cm/s]. Each
            list starts with a value, and goes on with the differences. It leaves out trailing zeros.
    """

    role: Role
    kind: int
    length: float
    width: float
    first: int
    last: int
    stride: int
    poses: list[list[int]]

    @classmethod
    def of(cls, role: Role, kind: int, size: tuple[float, float], first: int, states: FloatArray) -> Self:
        """Return a motion, given x [m], y [m], the heading [rad] and the speed [m/s], shape (4, n_frames)."""
        n_frames, stride = states.shape[1], _TRAFFIC_STRIDE if role == "traffic" else 1
        kept = states[: 4 if role in ("ego", "other") else 3, [*range(0, n_frames - 1, stride), n_frames - 1]]
        grain = _TRAFFIC_GRAIN if role == "traffic" else 1
        rounded = grain * np.rint(100 * kept / grain).astype(np.int64)
        rounded[:, 1:] -= rounded[:, :-1].copy()
        length, width = round(size[0], 2), round(size[1], 2)
        poses, last = [_without_trailing_zeros(row) for row in rounded], first + n_frames - 1
        return cls(role=role, kind=kind, length=length, width=width, first=first, last=last, stride=stride, poses=poses)


@dataclasses.dataclass(frozen=True)
class Light:
    """A stop line at x and y [m], across a lane with a heading [rad] or None, and each frame at which it changes."""

    x: float
    y: float
    heading: float | None
    changes: list[tuple[int, Literal["red", "amber", "green"] | None]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Runs:
    """An event, and what could have happened instead. Each run has the ego first, and starts at frame 0.

    Attributes:
        start: The episode's time at frame 0 [s].
        dt: The time between two frames [s].
        policy: What happened. For a crash, the last frame is the contact.
        careful: The careful driver's run, or None if it never took over.
        escape: The last escape, or None.
        lights: The traffic lights nearby.
    """

    start: float
    dt: float
    policy: list[Motion]
    careful: list[Motion] | None = None
    escape: list[Motion] | None = None
    lights: list[Light] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class Clip:
    """What the page plays of an event: the track that the ego touched or -1, and the packed `Runs`."""

    other: int
    packed: str

    @classmethod
    def of(cls, other: int, runs: Runs) -> Self:
        """Pack the runs at once, since a campaign holds thousands."""
        return cls(other, pack(runs))


def map_lines(scene: Scene) -> MapLines:
    """Return the road's surface, its edges and its paint near the ego's log."""
    path = scene.positions[scene.ego, scene.valid[scene.ego]] - scene.origin
    box = (*(path.min(axis=0) - _MAP_MARGIN), *(path.max(axis=0) + _MAP_MARGIN))

    def shapes(points: FloatArray) -> list[shapely.LineString]:
        if len(points) < 2:
            return []
        line = shapely.simplify(shapely.linestrings(points[:, :2] - scene.origin), TOLERANCE)
        return list(shapely.get_parts(shapely.clip_by_rect(line, *box)))

    drawn: dict[str, list[shapely.Geometry]] = {style: [] for style in ("crosswalk", "white", "broken", "yellow")}
    drawn["edge"] = [shape for points in scene.road_edges for shape in shapes(points)]
    for kind, points in zip(map(LineKind, scene.road_lines.kinds), scene.road_lines, strict=True):
        drawn["yellow" if kind.is_yellow else "broken" if kind.is_broken else "white"] += shapes(points)
    for kind, points in zip(scene.areas.kinds, scene.areas, strict=True):
        if kind == AreaKind.CROSSWALK:
            drawn["crosswalk"] += shapes(points)
    lanes = lanes_or_paths(scene)
    centres: dict[bool, list[shapely.LineString]] = {False: [], True: []}
    for kind, points in zip(lanes.kinds.tolist(), lanes, strict=True):
        centres[kind == LaneKind.BIKE_LANE] += shapes(points)
    drawn["surface"] = surface_rings(centres[False], drawn["edge"], bike_lanes=centres[True])
    return {style: [in_decimetres(shape) for shape in found] for style, found in drawn.items()}


def _without_trailing_zeros(row: IntArray) -> list[int]:
    values: list[int] = row.tolist()
    while len(values) > 1 and values[-1] == 0:
        values.pop()
    return values
