"""IDM's actions for the egos, for those who want to see or change them before they run."""

from adv_envs._support.arrays import FloatArray
from adv_envs._support.jit import kernel
from adv_envs.sim.control.idm import ego_idm_action
from adv_envs.sim.state import Packed, Worlds


@kernel
def idm_actions(begin: int, end: int, packed: Packed, worlds: Worlds, paces: FloatArray, out: FloatArray) -> None:
    """Write each world's action, for a wanted speed of its pace times the log's top speed. A pace of 0 skips it."""
    for w in range(begin, end):
        if paces[w] > 0:
            world = worlds.state[w]
            steer, throttle = ego_idm_action(packed, world, worlds.actors[w, : world.n_actors], paces[w])
            out[w, 0], out[w, 1] = world.side * steer, throttle
