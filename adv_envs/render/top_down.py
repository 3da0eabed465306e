"""A top-down picture of one world, centred on its ego, north up."""

import math

import numpy as np
from numpy.typing import NDArray

from adv_envs.render.canvas import SIZE, Canvas, draw_map, points_of
from adv_envs.render.lights import draw_lights
from adv_envs.sim.engine import Engine
from adv_envs.sim.state import EGO

__all__ = ["SIZE", "draw_world"]


def draw_world(engine: Engine, world: int, outcome: str = "") -> NDArray[np.uint8]:
    """Return the picture, shape (SIZE, SIZE, 3): the ego and its route in blue, attackers and their plans in red."""
    scene, state = engine.scene(world), engine.worlds.state[world]
    actors, plans = engine.actors(world), engine.plans(world)
    ego = actors[EGO]
    canvas = Canvas([ego["x"], ego["y"]], state["side"])
    draw_map(canvas, scene)
    canvas.line(points_of(engine.route(world)), "route", 0.45)
    draw_lights(canvas, engine.bank, state["scene"], state["step"])
    for track in np.intersect1d(list(plans), actors["track"]).tolist():
        future = plans[track][state["step"] :]
        canvas.line(points_of(future[future["valid"]]), "script", 0.3)
    roles = dict.fromkeys((*scene.opponents, *plans), "opponent") | {ego["track"]: "ego"}
    for actor in actors[::-1]:
        canvas.road_user(actor, actor, roles.get(actor["track"]))
    status = f"{state['step'] * scene.dt:.1f} s  {3.6 * math.hypot(ego['vx'], ego['vy']):.0f} km/h"
    return canvas.finish(scene.id, status, outcome)
