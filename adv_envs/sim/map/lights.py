"""Traffic lights in a running world: what they show, and which stop lines lie on a road user's way."""

import math

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel, view_kernel
from adv_envs.scenes.kinds import LightState
from adv_envs.sim.geometry import norm
from adv_envs.sim.map.routes import route_of
from adv_envs.sim.state import Packed

# A driver stops for a light if this braking is enough, and otherwise drives on [m/s^2].
_BRAKING_FOR_AMBER, _BRAKING_FOR_RED = 3.5, 7.0


@kernel
def light_state(packed: Packed, scene: Record, light: int, step: int) -> int:
    """Return the `LightState` of one of a scene's lights. After the log's end, the last state holds."""
    return int(packed.light_states[scene.light_states + min(step, scene.n_steps - 1) * scene.n_lights + light])


@kernel
def is_red(state: int) -> bool:
    """Return whether a `LightState` forbids entering. A flashing red only asks for a stop, as a sign does."""
    return (state == LightState.STOP) | (state == LightState.ARROW_STOP)


@kernel
def is_amber(state: int) -> bool:
    """Return whether a `LightState` announces red."""
    return (state == LightState.CAUTION) | (state == LightState.ARROW_CAUTION)


@view_kernel
def stops_of(packed: Packed, scene: Record, row: int) -> Records:
    """Return the STOPs on a track's path, in order. Those past the end of its route do not concern an ego."""
    track = packed.tracks[scene.tracks + row]
    return packed.stops[scene.stops + track.stops : scene.stops + track.stops + track.n_stops]


@kernel
def gap_to_stop_line(packed: Packed, world: Record, car: Record, reach: float) -> float:
    """Return the distance from a located car's front to the next line that it must stop at [m], or infinity.

    Only lines before the arc length `reach` count. The distance is negative once the front has passed the line.
    """
    scene, squared_speed = packed.index[world.scene], norm(car.vx, car.vy) ** 2
    for stop in stops_of(packed, scene, car.row):
        if car.along < stop.along < reach:
            state, ahead = light_state(packed, scene, stop.light, world.step), stop.along - car.along
            stops_for_red = is_red(state) and squared_speed <= 2 * _BRAKING_FOR_RED * ahead
            if stops_for_red or (is_amber(state) and squared_speed <= 2 * _BRAKING_FOR_AMBER * ahead):
                return float(ahead - car.half_length)
    return math.inf


@kernel
def enters_on_red(packed: Packed, world: Record, ego: Record, along_before: float) -> bool:
    """Return whether the ego's centre has just passed a red light's stop line, given its arc length a step ago."""
    scene = packed.index[world.scene]
    reach = route_of(packed, scene, ego.row)[-1].along
    for stop in stops_of(packed, scene, ego.row):
        passes = along_before < stop.along <= ego.along and stop.along < reach
        if passes and is_red(light_state(packed, scene, stop.light, world.step)):
            return True
    return False
