"""Playing an episode again from the ego's poses. The traffic reacts only to those, so it moves as it did."""

from adv_envs._support.arrays import Record
from adv_envs._support.jit import kernel
from adv_envs.sim.geometry import norm
from adv_envs.sim.state import DT, EGO, Packed, Worlds
from adv_envs.sim.world import EgoControl, advance_world, decide, place_ego, start_world


@kernel
def restart(packed: Packed, worlds: Worlds, w: int, reactive: bool) -> None:
    """Put world `w` back at step 0. It keeps its scene, its plans and its trail."""
    start_world(packed, worlds, w, EgoControl.EXTERNAL, reactive)


@kernel
def step_to(packed: Packed, worlds: Worlds, w: int, pose: Record, reactive: bool) -> None:
    """Advance world `w` by a step in which the ego moves to a POSE. That pose replaces the step's one in the trail."""
    ego = worlds.actors[w, EGO]
    decide(packed, worlds, w, reactive)
    ego.acceleration = (norm(pose.vx, pose.vy) - norm(ego.vx, ego.vy)) / DT
    place_ego(ego, pose)
    ego.turn = ego.yaw_rate * DT
    advance_world(packed, worlds, w, True, reactive)
