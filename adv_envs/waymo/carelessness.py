"""How far the ego departs, at each step, from the careful driver of the verdict, who brakes and keeps to the route."""

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray, Records
from adv_envs._support.jit import kernel
from adv_envs.sim.control.references.duties import Duty, dutiful_acceleration
from adv_envs.sim.control.references.watching import DRIVER, EVERYBODY, WATCH, forget
from adv_envs.sim.engine import Engine
from adv_envs.sim.geometry import clip, norm
from adv_envs.sim.map.lanes import LaneTables, lane_tables
from adv_envs.sim.state import DT, EGO, Packed, Worlds

_WHOLE_EXCESS = 4.0  # m/s^2 more than the careful driver would allow
_FREE_OFFSET, _WHOLE_OFFSET = 0.4, 1.5  # m beside the route
_DUTIES = int(Duty.SPEED_LIMIT + Duty.DISTANCE + Duty.GIVING_WAY)  # A red light has a penalty of its own.


def allowed_accelerations(engine: Engine) -> FloatArray:
    """Return the most that the careful driver would accelerate in each world's next step [m/s^2], or infinity.

    It is the array that `carelessness` keeps, so it holds only for worlds that have taken a step since their reset.
    """
    return engine.attachment("teacher_allows", np.float32)[:, 0]


def carelessness(engine: Engine, worlds: IntArray) -> FloatArray:
    """Return a number from 0 to 1 for the step that each of some worlds has just taken. Call it after every step."""
    drivers, allowed = engine.attachment("teacher", DRIVER), allowed_accelerations(engine)
    watches = engine.attachment("teacher_watches", WATCH, engine.worlds.actors.shape[1])
    lanes, out = lane_tables(engine.bank, engine.worlds.state["scene"][worlds]), np.zeros(len(worlds), np.float32)
    engine.run(_compare, len(worlds), lanes, worlds, drivers, watches, allowed, out)
    return out


@kernel
def _compare(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    lanes: LaneTables,
    chosen: IntArray,
    drivers: Records,
    watches: Records,
    allowed: FloatArray,
    out: FloatArray,
) -> None:
    for i in range(begin, end):
        w = chosen[i]
        world, driver, ego = worlds.state[w], drivers[w, 0], worlds.actors[w, EGO]
        if world.step == 1:
            forget(driver, watches[w])
        elif driver.step > 0 and world.step > packed.index[world.scene].held_steps:
            speed = norm(ego.vx, ego.vy)
            braking = ((speed - driver.speed) / DT - allowed[w]) / _WHOLE_EXCESS
            # Standing beside the route is free, or the ego would push on past whatever has stopped it there.
            swerving = min(speed, 1.0) * min((abs(ego.lateral) - _FREE_OFFSET) / (_WHOLE_OFFSET - _FREE_OFFSET), 1.0)
            out[i] = clip(max(braking, swerving), 0.0, 1.0)
        actors = worlds.actors[w, : world.n_actors]
        most = dutiful_acceleration(packed, lanes, world, actors, driver, watches[w], EVERYBODY, _DUTIES)
        allowed[w] = max(most, -driver.speed / DT)  # A car that stands cannot brake.
