"""An audit of attacks by shapely and plain differences. It uses none of the code that it checks."""

import numpy as np
import shapely

from adv_envs.scenes import TrackKind

ATTACK_STEP = 11
_KERB = 0.3  # m; the engine resamples edges every 2 m, which cuts a tight kerb by up to this


def broken_limits(positions, headings):
    """Return the names of a car's limits that positions 0.1 s apart pass, with no smoothing at all."""
    moves = np.diff(positions, axis=0) / 0.1
    accelerations, jerks = np.diff(moves, axis=0) / 0.1, np.diff(moves, 2, axis=0) / 0.01
    middles, facing = (moves[1:] + moves[:-1]) / 2, np.column_stack([np.cos(headings), np.sin(headings)])[1:-1]
    speeds = np.linalg.norm(middles, axis=1, keepdims=True)
    ahead = np.where(speeds > 1e-3, middles / np.maximum(speeds, 1e-3), facing)
    forward = (accelerations * ahead).sum(axis=1)
    sideways = accelerations[:, 1] * ahead[:, 0] - accelerations[:, 0] * ahead[:, 1]
    values = {
        "acceleration": forward / 3,
        "braking": -forward / 7,
        "sideways": np.abs(sideways) / 4,
        "jerk": np.linalg.norm(jerks, axis=1) / 12.65,
    }
    return {name for name, shares in values.items() if shares.max(initial=0) > 1.01}


def leaves_road(scene, positions, heights):
    """Return whether a path, in the scene's frame, goes clearly beyond a road edge on its own level."""
    points = [edge for edge in scene.road_edges if len(edge) > 1]
    if not points or len(positions) < 2:
        return False
    ends = np.concatenate([np.stack([edge[:-1], edge[1:]], axis=1) for edge in points])
    edges = shapely.STRtree(shapely.linestrings(ends[..., :2]))
    moves, crossed = edges.query(shapely.linestrings(np.stack([positions[:-1], positions[1:]], axis=1)), "intersects")
    level = (np.abs(ends[crossed, 0, 2] - heights[moves]) < 4) | ~ends[..., 2].any()
    beyond = np.bincount(moves[level], minlength=len(positions) - 1).cumsum() % 2 == 1
    _, distances = edges.query_nearest(shapely.points(positions[1:][beyond]), return_distance=True)
    return distances.max(initial=0) > _KERB


def boxes(actors):
    corners = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
    ahead, left = corners[:, 0] * actors["half_length"][:, None], corners[:, 1] * actors["half_width"][:, None]
    x, y, cos, sin = (actors[name][:, None] for name in ("x", "y", "cos", "sin"))
    return shapely.polygons(np.stack([x + ahead * cos - left * sin, y + ahead * sin + left * cos], axis=2))


def touched_tracks(actors):
    """Return the tracks that the opponent overlaps, given a world's ACTORs: the ego, the opponent and the rest."""
    car, others = actors[1:2], actors[2:]
    near = (np.hypot(others["x"] - car["x"], others["y"] - car["y"]) < 20) & (np.abs(others["z"] - car["z"]) < 3)
    others = others[others["valid"] & near]
    return set(others["track"][shapely.intersects(boxes(car), boxes(others))].tolist())


def audit_episodes(task):
    """Play scene i in world i. Return the last infos, and what each attacked world's opponent did wrong.

    Only the steps of the log count. Third parties count where they really were, unless the recording had the overlap.
    """
    engine = task.engine
    task.reset(task.all_worlds, [{"scene": scene} for scene in range(task.n_worlds)])
    faults = {world: set() for world in task.all_worlds.tolist() if engine.plans(world)}
    recorded = {world: set() for world in faults}
    while len(running := task.running()):
        task.advance(np.zeros((task.n_worlds, 2)))
        for world in faults.keys() & set(running.tolist()):
            state = engine.worlds.state[world]
            if ATTACK_STEP - 1 <= state["step"] < engine.bank.store.index["n_steps"][state["scene"]]:
                touched = touched_tracks(engine.worlds.actors[world, : state["n_actors"]])
                if state["step"] < ATTACK_STEP:
                    recorded[world] = touched
                elif touched - recorded[world]:
                    faults[world].add("third party")
    for world, found in faults.items():
        scene, ((track, plan),) = engine.scene(world), engine.plans(world).items()
        assert scene.kinds[track] == TrackKind.VEHICLE
        driven = plan[ATTACK_STEP - 1 : engine.worlds.state["step"][world] + 1]
        positions = np.column_stack([driven["x"], driven["y"]]).astype(float)
        found |= broken_limits(positions, np.arctan2(driven["sin"], driven["cos"]))
        if leaves_road(scene, positions + scene.origin, driven["z"]):
            found.add("off road")
    return task.end_info(task.all_worlds), faults
