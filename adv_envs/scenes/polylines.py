"""Many polylines in one array, and arithmetic on a single one."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
import shapely
from numpy.typing import ArrayLike

from adv_envs._support.arrays import FloatArray, IntArray
from adv_envs.errors import SceneError

_PAIRS_AT_ONCE = 1_000_000
_MAX_NEARBY_SEGMENTS = 1_000_000  # pairs, beyond an allowance for each segment
_MAX_CROSSINGS = 20_000  # pairs, beyond an allowance for each segment


@dataclasses.dataclass(frozen=True, eq=False)
class Polylines:
    """A sequence of polylines. `lines[i]` is the points of one, shape (n, 3).

    Attributes:
        points: x, y, z of all lines, one after another [m], shape (n_points, 3).
        starts: Line i is `points[starts[i]:starts[i + 1]]`, shape (n_lines + 1,).
        kinds: A value of `LaneKind`, `EdgeKind`, `LineKind` or `AreaKind`, shape (n_lines,).
        ids: The source's name for each line.
    """

    points: FloatArray = dataclasses.field(default_factory=lambda: np.zeros((0, 3)))
    starts: IntArray = dataclasses.field(default_factory=lambda: np.zeros(1, np.int64))
    kinds: IntArray = dataclasses.field(default_factory=lambda: np.zeros(0, np.int8))
    ids: tuple[str, ...] = ()

    @classmethod
    def of(cls, lines: Iterable[tuple[str, int, ArrayLike]]) -> Self:
        """Build from (id, kind, points) triples. Points have shape (n, 3), or (n, 2) for z = 0."""
        ids, kinds, parts = [], [], []
        for name, kind, line in lines:
            points = np.asarray(line, np.float64)
            if points.size == 0:
                continue
            if points.ndim != 2 or points.shape[1] not in (2, 3):
                raise SceneError(f"map feature {name!r} has points of shape {points.shape}, not (n, 2) or (n, 3).")
            if not np.isfinite(points).all():
                raise SceneError(f"map feature {name!r} has a point that is NaN or infinite.")
            ids.append(name)
            kinds.append(kind)
            parts.append(points if points.shape[1] == 3 else np.column_stack([points, np.zeros(len(points))]))
        if not parts:
            return cls()
        return cls(np.concatenate(parts), np.cumsum([0, *map(len, parts)]), np.array(kinds, np.int8), tuple(ids))

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, index: int) -> FloatArray:
        index = range(len(self))[index]
        return self.points[self.starts[index] : self.starts[index + 1]]

    def __iter__(self) -> Iterator[FloatArray]:
        return (self[index] for index in range(len(self)))

    def indices_of(self, ids: Iterable[str]) -> IntArray:
        """Return the indices of the lines that have one of these ids, in order."""
        wanted = set(ids)
        return np.flatnonzero([name in wanted for name in self.ids])


def arc_lengths(points: FloatArray) -> FloatArray:
    """Return the distance on the ground from the first point to each [m], shape (n,)."""
    steps = points[1:] - points[:-1]
    return np.concatenate([[0.0], np.hypot(steps[:, 0], steps[:, 1]).cumsum()])


def resample(points: FloatArray, spacing: float) -> FloatArray:
    """Return points `spacing` metres apart along the line, from its first point."""
    along = arc_lengths(points)
    wanted = np.arange(0.0, along[-1] + 1e-9, spacing)
    return np.stack([np.interp(wanted, along, column) for column in points.T], axis=1)


def directions(points: FloatArray) -> FloatArray:
    """Return the line's heading at each point, without jumps of 2 pi [rad], shape (n,)."""
    tangents = np.gradient(points[:, :2], axis=0)
    return np.unwrap(np.arctan2(tangents[:, 1], tangents[:, 0]))


def unit_vectors(headings: ArrayLike) -> FloatArray:
    """Return (cos, sin) of each heading, shape (..., 2)."""
    return np.stack([np.cos(headings), np.sin(headings)], axis=-1)


def lengths(vectors: FloatArray) -> FloatArray:
    """Return the length of each vector of shape (n, 2)."""
    return np.hypot(vectors[:, 0], vectors[:, 1])


def wrapped(angles: FloatArray) -> FloatArray:
    """Return the same angles between -pi and pi [rad]."""
    return (angles + np.pi) % (2 * np.pi) - np.pi


def thinned(points: FloatArray, count: int) -> FloatArray:
    """Return at most `count` of the points, at even intervals."""
    return points[:: len(points) // count + 1]


def outline(surface: Any) -> list[FloatArray]:
    """Return the rings of a shapely surface, each with the surface on its left, as road edges have the road."""
    parts = [shapely.geometry.polygon.orient(part) for part in shapely.get_parts(surface) if part.area > 0]
    return [shapely.get_coordinates(ring) for part in parts for ring in (part.exterior, *part.interiors)]


def overlaps_exceed(tree: shapely.STRtree, shapes: Any, limit: int, predicate: Any = None) -> bool:
    """Return whether more than `limit` pairs of a shape and a member of the tree meet, without listing them all."""
    count, at_once = 0, max(1, _PAIRS_AT_ONCE // max(len(tree), 1))
    for first in range(0, len(shapes), at_once):
        count += tree.query(shapes[first : first + at_once], predicate).shape[1]
        if count > limit:
            return True
    return False


def check_untangled(shapes: Any) -> None:
    """Refuse shapely lines or polygons that cross so often that joining them would take minutes and gigabytes."""
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    segments = shapely.linestrings(np.stack([points[:-1], points[1:]], axis=1)[owners[:-1] == owners[1:]])
    tree = shapely.STRtree(segments)
    crowded = overlaps_exceed(tree, segments, _MAX_NEARBY_SEGMENTS + 30 * len(segments))
    if crowded or overlaps_exceed(tree, segments, _MAX_CROSSINGS + 2 * len(segments), "crosses"):
        raise SceneError(
            "the lines of its map cross one another far more often than roads do. Put each line's points in order."
        )
