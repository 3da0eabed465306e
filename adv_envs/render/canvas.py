"""What every picture is drawn with: shapes in metres, a scene's map, and the banner."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont

from adv_envs._support.arrays import FloatArray, Record, Records
from adv_envs.scenes import AreaKind, LaneKind, LineKind, Polylines, Scene, TrackKind
from adv_envs.scenes.inference import lanes_or_paths
from adv_envs.scenes.polylines import resample

SIZE = 480  # pixels
_OVERSAMPLING = 2  # Pillow does not smooth lines, so draw larger and shrink.
_COLORS = {
    "ground": (233, 236, 229),
    "pavement": (208, 208, 202),
    "road": (96, 101, 110),
    "crosswalk": (128, 133, 142),
    "edge": (30, 32, 36),
    "white": (235, 235, 235),
    "yellow": (240, 200, 60),
    "route": (130, 195, 255),
    "script": (255, 150, 130),
    "ego": (20, 115, 230),
    "opponent": (225, 45, 35),
    "vehicle": (205, 208, 214),
    "other": (245, 160, 40),
    "cyclist": (175, 95, 235),
    "red light": (255, 60, 70),
    "amber light": (255, 185, 0),
    "green light": (40, 215, 95),
    "safe": (110, 220, 130),
    "banner": (24, 26, 30),
}
_KIND_COLORS = {TrackKind.VEHICLE: "vehicle", TrackKind.CYCLIST: "cyclist"}
_LEAST_RADIUS = 0.6  # m; a pedestrian drawn to scale is too small to see
_OUTLINED = ("synthetic", "argoverse2")  # Their edges are whole rings around the road.
_OUTCOME_COLORS = {"arrived": _COLORS["safe"], "goal met": _COLORS["safe"], "out of time": _COLORS["yellow"]}


class Canvas:
    """Draws in metres, north up. Colours are named; see `_COLORS`.

    Args:
        centre: The point in the middle of the picture.
        side: -1 to mirror it.
        view: Its width [m].
        height: Its height [pixels]. The width is `SIZE`.
    """

    def __init__(self, centre: ArrayLike, side: float = 1.0, view: float = 80.0, height: int = SIZE) -> None:
        self._pixels = _OVERSAMPLING * np.array([SIZE, height])
        self._view, self._scale = view, SIZE * _OVERSAMPLING / view
        self._centre, self._flip = np.asarray(centre), np.array([1.0, -side])
        self.image = Image.new("RGB", tuple(self._pixels.tolist()), _COLORS["ground"])
        self._draw = ImageDraw.Draw(self.image)

    def _place(self, points: FloatArray) -> list[float]:
        return ((points[:, :2] - self._centre) * self._flip * self._scale + self._pixels / 2).ravel().tolist()

    def visible(self, lines: Polylines, origin: FloatArray) -> Iterator[tuple[int, FloatArray]]:
        """Yield the kind and the points of each line whose bounding box is in view."""
        if len(lines):
            points = lines.points[:, :2] - origin
            low, high = (bound.reduceat(points - self._centre, lines.starts[:-1]) for bound in (np.minimum, np.maximum))
            for i in np.flatnonzero(((low < 0.55 * self._view) & (high > -0.55 * self._view)).all(axis=1)):
                yield int(lines.kinds[i]), points[lines.starts[i] : lines.starts[i + 1]]

    def line(self, points: FloatArray, color: str, width: float) -> None:
        """Draw a line of that width [m]."""
        if len(points) > 1:
            self._draw.line(self._place(points), _COLORS[color], max(1, round(width * self._scale)))

    def band(self, points: FloatArray, color: str, width: float) -> None:
        """Draw a wide line, with round joints and ends."""
        points = np.vstack([resample(points, 2.0), points[-1:]])
        self.line(points, color, width)
        placed = self._place(points)
        for x, y in zip(placed[::2], placed[1::2], strict=True):
            self._draw.circle((x, y), width * self._scale / 2 - 1, _COLORS[color])

    def polygon(self, points: FloatArray, color: str, outline: str | None = None) -> None:
        """Fill a polygon."""
        if len(points) > 2:
            self._draw.polygon(self._place(points), _COLORS[color])
            if outline:
                self.line(np.vstack([points, points[:1]]), outline, 0.15)

    def car(self, pose: Record, half_length: float, half_width: float, color: str, is_vehicle: bool = True) -> None:
        """Draw a box at anything with x, y, cos and sin."""
        rotation = np.array([[pose["cos"], pose["sin"]], [-pose["sin"], pose["cos"]]])
        size, centre = np.maximum([half_length, half_width], 0.35), np.array([pose["x"], pose["y"]])
        self.polygon(centre + (np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) * size) @ rotation, color, "edge")
        if is_vehicle:  # The windscreen shows which way it faces.
            screen = np.array([(0.55, 0.75), (0.25, 0.65), (0.25, -0.65), (0.55, -0.75)])
            self.polygon(centre + (screen * size) @ rotation, "edge")

    def road_user(self, pose: Record, user: Record, color: str | None = None) -> None:
        """Draw anything with a kind and half sizes at a pose, in the colour of its kind unless another is given."""
        kind, half_length, half_width = user["kind"], user["half_length"], user["half_width"]
        color = color or _KIND_COLORS.get(kind, "other")
        centre, forward = np.array([pose["x"], pose["y"]]), np.array([pose["cos"], pose["sin"]])
        if kind == TrackKind.PEDESTRIAN:
            radius = max(half_length, half_width, _LEAST_RADIUS)
            self.line(np.array([centre, centre + 1.8 * radius * forward]), "edge", 0.25)
            self.disc(centre, radius, color, "edge")
        elif kind == TrackKind.CYCLIST:
            self.car(pose, half_length, half_width, color, is_vehicle=False)
            self.disc(centre + 0.3 * half_length * forward, 0.25, "white")
        else:
            self.car(pose, half_length, half_width, color, kind == TrackKind.VEHICLE)

    def disc(self, centre: ArrayLike, radius: float, color: str | None, outline: str | None = None) -> None:
        """Draw a disc, a ring or both."""
        place = self._place(np.reshape(centre, (1, 2)))
        self._draw.circle(place, radius * self._scale, _COLORS.get(color or ""), _COLORS.get(outline or ""), 2)

    def finish(self, title: str, status: str, outcome: str = "", notes: Sequence[str] = ()) -> NDArray[np.uint8]:
        """Return the picture under a banner, with any notes at its foot."""
        image = self.image.reduce(_OVERSAMPLING)
        draw = ImageDraw.Draw(image)
        draw.rectangle((0, 0, SIZE, 21), _COLORS["banner"])
        name = " ".join(title.encode("ascii", "replace").decode().split())
        draw.text((6, 5), name if len(name) <= 42 else name[:39] + "...", _COLORS["white"], _font())
        draw.text((280, 5), status, _COLORS["white"], _font())
        color = _OUTCOME_COLORS.get(outcome, _COLORS["script"])
        draw.text((SIZE - 6 - 6 * len(outcome), 5), outcome.upper(), color, _font())
        top = image.height - 13 * len(notes) - 4
        if notes:
            draw.rectangle((0, top - 2, 6 * max(map(len, notes)) + 10, image.height), _COLORS["banner"])
        for row, note in enumerate(notes):
            draw.text((6, top + 13 * row), note, _COLORS["white"], _font())
        return np.array(image)


def draw_map(canvas: Canvas, scene: Scene) -> None:
    """Draw a scene's roads, relative to its origin."""
    for kind, area in canvas.visible(scene.areas, scene.origin):
        if kind == AreaKind.SIDEWALK:
            canvas.polygon(area, "pavement")
    rings = [edge[:, :2] - scene.origin for edge in scene.road_edges if np.array_equal(edge[0], edge[-1])]
    if scene.dataset in _OUTLINED and len(rings) == len(scene.road_edges):
        areas = [ring[:-1, 0] @ ring[1:, 1] - ring[:-1, 1] @ ring[1:, 0] for ring in rings]
        for index in np.argsort(-np.abs(areas)):  # The road lies to the left, so a clockwise ring is an island.
            canvas.polygon(rings[index], "road" if areas[index] > 0 else "ground")
    else:
        for kind, lane in canvas.visible(lanes_or_paths(scene), scene.origin):
            canvas.band(lane, "road", 2.0 if kind == LaneKind.BIKE_LANE else 4.8)
    for kind, area in canvas.visible(scene.areas, scene.origin):
        if kind == AreaKind.CROSSWALK:
            canvas.polygon(area, "crosswalk")
            canvas.line(area, "crosswalk", 0.3)  # Some maps give only its borders.
    for number, line in canvas.visible(scene.road_lines, scene.origin):
        kind = LineKind(number)
        pieces = [line]
        if kind.is_broken:
            knots = resample(line, 2.0)
            pieces = [knots[i : i + 2] for i in range(0, len(knots), 2)]
        for piece in pieces:
            canvas.line(piece, "yellow" if kind.is_yellow else "white", 0.2)
    for _, edge in canvas.visible(scene.road_edges, scene.origin):
        canvas.line(edge, "edge", 0.3)


def points_of(poses: Records) -> FloatArray:
    """Return the x and y of some records, shape (n, 2)."""
    return np.column_stack([poses["x"], poses["y"]])


@functools.cache
def _font() -> ImageFont.ImageFont:
    """Return a bitmap font, 6 pixels a letter. Pillow's FreeType clashes with the one that MetaDrive loads."""
    return ImageFont.load_default_imagefont()
