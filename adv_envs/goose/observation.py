"""What the designer sees: some frames of the scenario in the curve's frame, then the curve."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from adv_envs._support.arrays import FloatArray, IntArray, Record
from adv_envs._support.jit import kernel
from adv_envs.goose.motion import Designs
from adv_envs.goose.summary import summary_size
from adv_envs.sim.geometry import clip, norm, to_frame, turn_between
from adv_envs.sim.map.routes import ego_row
from adv_envs.sim.plans import OPPONENT_PLAN
from adv_envs.sim.state import DT, Packed, Worlds, is_vehicle

N_FRAMES, N_VEHICLES, N_FEATURES = 19, 5, 8
FRAMES_SIZE = N_FRAMES * N_VEHICLES * N_FEATURES
DISTANCE_SCALE, SPEED_SCALE, ACCELERATION_SCALE, YAW_RATE_SCALE = 50.0, 20.0, 8.0, 0.7
BOUND = 10.0


class DesignerSpace(spaces.Dict):
    """The observation space. SB3 saves it with a model, so it also carries what the model was trained for.

    Attributes:
        env_kwargs: The goal and the settings of the curve.
    """

    env_id = "AdvGoose-v0"
    env_kwargs: dict[str, Any]

    @classmethod
    def create(cls, env_kwargs: dict[str, Any], n_slots: int, goal_range: float) -> "DesignerSpace":
        """Return the space for a curve and a goal."""
        size, has_summary = FRAMES_SIZE + 3 * (env_kwargs["n_points"] - 1), env_kwargs["goal"].get("keep_clear")
        goals = {key: spaces.Box(-goal_range, goal_range, (n_slots,)) for key in ("achieved_goal", "desired_goal")}
        sizes = {"observation": size} | ({"summary": summary_size(env_kwargs["n_points"])} if has_summary else {})
        space = cls(goals | {key: spaces.Box(-BOUND, BOUND, (size,), np.float32) for key, size in sizes.items()})
        space.env_kwargs = env_kwargs
        return space


@kernel
def observe(
    begin: int, end: int, packed: Packed, worlds: Worlds, designs: Designs, chosen: IntArray, out: FloatArray
) -> None:
    """Write the observations of the chosen worlds into `out`, which holds zeros."""
    for i in range(begin, end):
        w = chosen[i]
        world, design, frame = worlds.state[w], designs.state[w], designs.logs[w, 0]
        scene, row, side = packed.index[world.scene], ego_row(packed, world), world.side
        for number in range(N_FRAMES):
            step = (2 * number * (scene.n_steps - 1) + N_FRAMES - 1) // (2 * (N_FRAMES - 1))
            if step >= design.n_frames:
                break
            earlier, slots, ego = max(step - 1, 0), out[i, number * N_VEHICLES * N_FEATURES :], worlds.trails[w, step]
            _describe(worlds.plans[w, OPPONENT_PLAN, step], worlds.plans[w, OPPONENT_PLAN, earlier], frame, side, slots)
            _describe(ego, worlds.trails[w, earlier], frame, side, slots[N_FEATURES:])
            now, before = (
                packed.log[scene.log + step * scene.n_tracks :],
                packed.log[scene.log + earlier * scene.n_tracks :],
            )
            first = second = third = (math.inf, -1)
            for other in range(scene.n_tracks):
                squared = float((now[other].x - ego.x) ** 2 + (now[other].y - ego.y) ** 2)
                if squared < third[0] and now[other].valid and other != row:
                    track = packed.tracks[scene.tracks + other]
                    if is_vehicle(track) and track.track != design.opponent:
                        third = (squared, other)
                        if squared < second[0]:
                            second, third = third, second
                        if squared < first[0]:
                            first, second = second, first
            for place, other in enumerate((first[1], second[1], third[1])):
                if other >= 0:
                    _describe(now[other], before[other], frame, side, slots[(2 + place) * N_FEATURES :])
        n_free = designs.points.shape[1] - 1
        for point in range(n_free):
            out[i, FRAMES_SIZE + point] = math.log(designs.weights[w, point + 1])
            out[i, FRAMES_SIZE + n_free + point] = _scaled(designs.points[w, point + 1, 0], DISTANCE_SCALE)
            out[i, FRAMES_SIZE + 2 * n_free + point] = _scaled(side * designs.points[w, point + 1, 1], DISTANCE_SCALE)


@kernel
def _scaled(value: float, scale: float) -> float:
    return clip(value * (1 / scale), -BOUND, BOUND)


@kernel
def _describe(pose: Record, before: Record, frame: Record, side: float, out: FloatArray) -> None:
    x, y = to_frame(frame, pose.x - frame.x, pose.y - frame.y)
    vx, vy = to_frame(frame, pose.vx, pose.vy)
    out[0], out[1] = _scaled(x, DISTANCE_SCALE), _scaled(side * y, DISTANCE_SCALE)
    out[2], out[3] = _scaled(vx, SPEED_SCALE), _scaled(side * vy, SPEED_SCALE)
    out[4], out[7] = side * turn_between(frame, pose) / math.pi, 1.0
    if before.valid:
        out[5] = _scaled(norm(pose.vx - before.vx, pose.vy - before.vy), DT * ACCELERATION_SCALE)
        out[6] = _scaled(abs(turn_between(before, pose)), DT * YAW_RATE_SCALE)
