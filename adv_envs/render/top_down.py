"""A top-down picture of one world, centred on its ego, north up."""

import functools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from adv_envs.arrays import FloatArray, Record, Records
from adv_envs.scenes import AreaKind, LaneKind, LineKind, Polylines, Scene
from adv_envs.scenes.inference import lanes_or_paths
from adv_envs.scenes.polylines import resample
from adv_envs.sim.engine import Engine
from adv_envs.sim.state import EGO, OPPONENT

SIZE = 480  # pixels
_VIEW = 80.0  # m across
_OVERSAMPLING = 2  # Pillow does not smooth lines, so draw larger and shrink.
_COLORS = {
    "ground": (233, 236, 229),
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
    "banner": (24, 26, 30),
}
_OUTLINED = ("synthetic", "argoverse2")  # Their edges are whole rings around the road.
_OUTCOME_COLORS = {"arrived": (110, 220, 130), "out of time": (240, 200, 60)}


class _Canvas:
    """Draws in metres relative to the scene's origin."""

    def __init__(self, centre: FloatArray, side: float) -> None:
        self._pixels = SIZE * _OVERSAMPLING
        self._scale = self._pixels / _VIEW
        self._centre, self._flip = centre, np.array([1.0, -side])
        self.image = Image.new("RGB", (self._pixels, self._pixels), _COLORS["ground"])
        self._draw = ImageDraw.Draw(self.image)

    def _place(self, points: FloatArray) -> list[float]:
        return ((points[:, :2] - self._centre) * self._flip * self._scale + self._pixels / 2).ravel().tolist()

    def visible(self, lines: Polylines, origin: FloatArray) -> Iterator[tuple[int, FloatArray]]:
        """Yield the kind and the points of each line whose bounding box is in view."""
        if len(lines):
            points = lines.points[:, :2] - origin
            low, high = (bound.reduceat(points - self._centre, lines.starts[:-1]) for bound in (np.minimum, np.maximum))
            for i in np.flatnonzero(((low < 0.55 * _VIEW) & (high > -0.55 * _VIEW)).all(axis=1)):
                yield int(lines.kinds[i]), points[lines.starts[i] : lines.starts[i + 1]]

    def line(self, points: FloatArray, color: str, width: float) -> None:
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
        if len(points) > 2:
            self._draw.polygon(self._place(points), _COLORS[color])
            if outline:
                self.line(np.vstack([points, points[:1]]), outline, 0.15)

    def actor(self, actor: Record, color: str) -> None:
        rotation = np.array([[actor["cos"], actor["sin"]], [-actor["sin"], actor["cos"]]])
        size = np.maximum([actor["half_length"], actor["half_width"]], 0.35)
        centre = np.array([actor["x"], actor["y"]])
        self.polygon(centre + (np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) * size) @ rotation, color, "edge")
        if actor["is_vehicle"]:  # The windscreen shows which way it faces.
            self.polygon(
                centre + (np.array([(0.55, 0.75), (0.25, 0.65), (0.25, -0.65), (0.55, -0.75)]) * size) @ rotation,
                "edge",
            )


def draw_world(engine: Engine, world: int, outcome: str = "") -> NDArray[np.uint8]:
    """Return the picture, shape (SIZE, SIZE, 3): the ego and its route in blue, the opponent and its plan in red."""
    scene, state = engine.scene(world), engine.worlds.state[world]
    ego, opponent = engine.worlds.actors[world, [EGO, OPPONENT]]
    canvas = _Canvas(np.array([ego["x"], ego["y"]]), state["side"])
    _draw_map(canvas, scene)
    canvas.line(_points(engine.route(world)), "route", 0.45)
    if opponent["valid"]:
        plan = engine.worlds.scripts[world, state["step"] : scene.n_steps]
        canvas.line(_points(plan[plan["valid"]]), "script", 0.3)
    roles = {ego["track"]: "ego", opponent["track"]: "opponent"}
    for actor in engine.actors(world)[::-1]:
        canvas.actor(actor, roles.get(actor["track"], "vehicle" if actor["is_vehicle"] else "other"))

    image = canvas.image.reduce(_OVERSAMPLING)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, SIZE, 21), _COLORS["banner"])
    name = " ".join(scene.id.encode("ascii", "replace").decode().split())
    status = f"{state['step'] * scene.dt:.1f} s  {3.6 * math.hypot(ego['vx'], ego['vy']):.0f} km/h"
    draw.text((6, 5), name if len(name) <= 42 else name[:39] + "...", _COLORS["white"], _font())
    draw.text((280, 5), status, _COLORS["white"], _font())
    draw.text(
        (SIZE - 6 - 6 * len(outcome), 5), outcome.upper(), _OUTCOME_COLORS.get(outcome, _COLORS["script"]), _font()
    )
    return np.array(image)


def _draw_map(canvas: _Canvas, scene: Scene) -> None:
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


def _points(poses: Records) -> FloatArray:
    return np.column_stack([poses["x"], poses["y"]])


@functools.cache
def _font() -> ImageFont.ImageFont:
    """Return a bitmap font, 6 pixels a letter. Pillow's FreeType clashes with the one that MetaDrive loads."""
    return ImageFont.load_default_imagefont()
