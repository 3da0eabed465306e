"""Traffic lights, drawn as a bar across the lane at each stop line."""

import numpy as np

from adv_envs._support.arrays import IntArray, Records
from adv_envs.render.canvas import Canvas, points_of
from adv_envs.scenes import LightState
from adv_envs.sim.bank import SceneBank

_COLORS = {
    "green light": (LightState.GO, LightState.ARROW_GO),
    "amber light": (LightState.CAUTION, LightState.ARROW_CAUTION, LightState.FLASHING_CAUTION),
    "red light": (LightState.STOP, LightState.ARROW_STOP, LightState.FLASHING_STOP),
}
_HALF_BAR, _THICKNESS = 1.5, 0.7  # m
_SAME_PLACE = 1.0  # m between the stop points of one lane's turns


def draw_lights(canvas: Canvas, bank: SceneBank, scene: int, step: int) -> None:
    """Draw what a packed scene's lights show at a step. A light whose state is unknown is not drawn."""
    lights = bank.store.rows("lights", scene)
    n_steps = bank.store.index["n_steps"][scene]
    states = bank.store.rows("light_states", scene).reshape(n_steps, len(lights))[min(step, n_steps - 1)]
    _draw_bars(canvas, lights, states)


def _draw_bars(canvas: Canvas, lights: Records, states: IntArray) -> None:
    """Draw LIGHTs. Where the lights for a lane's turns differ, their colours share its bar."""
    places = points_of(lights)
    together = np.linalg.norm(places[:, None] - places, axis=2) < _SAME_PLACE
    shows = {color: np.isin(states, members) for color, members in _COLORS.items()}
    for light, place, group in zip(lights, places, together, strict=True):
        colors = [color for color, showing in shows.items() if showing[group].any()]
        across = _HALF_BAR * np.array([-light["sin"], light["cos"]])
        ends = place + np.linspace(-1, 1, len(colors) + 1)[:, None] * across
        for index, color in enumerate(colors):
            if across.any():
                canvas.line(ends[index : index + 2], color, _THICKNESS)
            else:  # Its lane is not on the map, so it has no direction.
                canvas.disc(place, _THICKNESS, color)
