"""A design from above: the fitted and the bent curve with their control points, at the moment of least gap."""

import numpy as np
from numpy.typing import NDArray

from adv_envs._support.arrays import FloatArray
from adv_envs.goose.design_batch import DesignBatch
from adv_envs.goose.nurbs import evaluate_curves, time_basis
from adv_envs.goose.simulation import MEASURE_NAMES
from adv_envs.render.canvas import Canvas, draw_map, points_of
from adv_envs.render.lights import draw_lights
from adv_envs.sim.dynamics import vehicle
from adv_envs.sim.plans import OPPONENT_PLAN


def draw_design(batch: DesignBatch, world: int, desired: FloatArray, n_actions: int) -> NDArray[np.uint8]:
    """Return the picture: the fit in yellow, the bent curve in red, the ego in blue, and each constraint's state."""
    engine, designs, config = batch.engine, batch.designs, batch.config
    scene, state, design = engine.scene(world), engine.worlds.state[world], designs.state[world]
    start = designs.logs[world, 0]
    rotation = np.array([[start["cos"], start["sin"]], [-start["sin"], start["cos"]]])
    fitted, bent = (points[world] @ rotation + (start["x"], start["y"]) for points in (designs.fitted, designs.points))
    basis = time_basis(scene.n_steps, config.degree, config.n_points)
    plan, trail = (
        engine.worlds.plans[world, OPPONENT_PLAN, : scene.n_steps],
        engine.worlds.trails[world, : design["n_frames"]],
    )

    # The view rests on the fit and the ego's route, so that it holds still from step to step.
    shown = np.vstack([fitted, points_of(engine.route(world))])
    view = 1.1 * np.ptp(shown, axis=0).max() + 2 * config.point_range[0]
    canvas = Canvas((shown.min(axis=0) + shown.max(axis=0)) / 2, state["side"], view)
    pixel = view / 480  # m
    draw_map(canvas, scene)
    canvas.line(points_of(trail), "route", 2 * pixel)
    original = evaluate_curves(basis, fitted[None], np.ones((1, config.n_points)))[0]
    canvas.line(original, "yellow", 2 * pixel)
    canvas.line(bent, "opponent", 0.6 * pixel)
    canvas.line(points_of(plan), "script", 2 * pixel)
    for before, after, weight in zip(fitted, bent, designs.weights[world], strict=True):
        canvas.disc(before, 3.5 * pixel, "yellow", "edge")
        canvas.disc(after, 3.5 * pixel * np.sqrt(weight), "script", "opponent")

    step = int(np.linalg.norm(points_of(plan[: len(trail)]) - points_of(trail), axis=1).argmin())
    draw_lights(canvas, engine.bank, state["scene"], step)
    playing = (engine.ego_track(world), design["opponent"])
    for track, pose in zip(
        engine.bank.store.rows("tracks", state["scene"]), engine.bank.log(state["scene"])[step], strict=True
    ):
        if pose["valid"] and track["track"] not in playing:
            canvas.road_user(pose, track, "other" if track["track"] == design["blocker"] else None)
    canvas.car(trail[step], vehicle.HALF_LENGTH, vehicle.HALF_WIDTH, "ego")
    canvas.car(plan[step], design["half_length"], design["half_width"], "opponent")

    measures = dict(zip(MEASURE_NAMES, designs.measures[world], strict=True))
    excess = config.goal.excess(config.goal.achieved(designs.measures[world]), desired)
    notes = []
    for slot, bound, missed in zip(config.goal.slots, desired.tolist(), excess, strict=True):
        asked = slot._replace(bound=round(bound / slot.weight, 4))
        notes.append(f"{'no ' if missed else 'yes'} {asked}: {measures[slot.measure]:.2f}")
    return canvas.finish(
        scene.id, f"action {n_actions}, at {step * scene.dt:.1f} s", "" if excess.any() else "goal met", notes
    )
