"""Whether an attack can still succeed. An episode that is hopeless is not played to its end."""

import math

from adv_envs._support.arrays import BoolArray, FloatArray, IntArray, Records
from adv_envs._support.jit import kernel
from adv_envs.sim.geometry import norm
from adv_envs.sim.map.routes import ego_route, project
from adv_envs.sim.state import DT, EGO, Packed, Worlds

STRIDE = 3  # steps between two of an attacker's places
_CORRIDOR = 6.0  # m to each side of the ego's route, in which an attacker could be hit
_BEHIND, _AHEAD = 3.0, 5.0  # m along the route from the ego's centre, beyond the attacker's half length
_LAST_PLACE_HOLDS = 3.0  # s after the plan's end


@kernel
def place_on_route(begin: int, end: int, packed: Packed, worlds: Worlds, places: FloatArray) -> None:
    """Write where along the ego's route each world's opponent is at every `STRIDE`th step, or NaN if it is far off."""
    for w in range(begin, end):
        world = worlds.state[w]
        route, last = ego_route(packed, world), packed.index[world.scene].n_steps - 1
        for number in range(places.shape[1]):
            pose = worlds.plans[w, 0, min(number * STRIDE, last)]
            _, along, right = project(route, 0, len(route), float(pose.x), float(pose.y))
            places[w, number] = along if abs(right) < _CORRIDOR else math.nan


@kernel
def find_hopeless(worlds: Worlds, running: IntArray, places: FloatArray, last_steps: Records, out: BoolArray) -> None:
    """Write for each running world whether its ego cannot meet the opponent any more by its step of `last_steps`."""
    for i, w in enumerate(running):
        world, ego, half_length = worlds.state[w], worlds.actors[w, EGO], worlds.planned[w, 0].half_length
        speed, out[i] = norm(ego.vx, ego.vy), True
        final = places.shape[1] - 1
        for number in range(min(world.step // STRIDE, final), min(last_steps[w] // STRIDE + 1, final) + 1):
            seconds = max((number + 1) * STRIDE - world.step, 0) * DT + (_LAST_PLACE_HOLDS if number == final else 0.0)
            farthest = seconds * (speed + seconds * world.vehicle.max_acceleration / 2)
            if -_BEHIND - half_length < places[w, number] - ego.along < farthest + _AHEAD + half_length:
                out[i] = world.step > last_steps[w]
                break
