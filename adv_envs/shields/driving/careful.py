"""`shield="careful"`: the careful driver's braking, laid over any policy."""

import dataclasses

from adv_envs._support.arrays import FloatArray, IntArray, Records
from adv_envs._support.jit import kernel
from adv_envs.shields.driving.outlook import DrivingShield
from adv_envs.sim.control.references.duties import ALL_DUTIES, dutiful_acceleration
from adv_envs.sim.control.references.watching import DRIVER, EVERYBODY, WATCH, forget
from adv_envs.sim.dynamics.steering import throttle_for
from adv_envs.sim.engine import Engine
from adv_envs.sim.map.lanes import LaneTables, lane_tables
from adv_envs.sim.state import Packed, Worlds

_RESERVE = 0.05  # m/s^2 of further braking, since the pedal gives only about what it asks for
_STEERING_RESERVE = 0.3  # The further share at full lock, where the front wheels brake at an angle to the car's course.


@dataclasses.dataclass(frozen=True)
class CarefulShield(DrivingShield):
    """Brakes whenever the careful driver of the verdict on a crash would, with the same reaction time.

    It also keeps that driver's duties: the speed limit, the distance to a lead, red lights and giving way. It never
    steers.
    """

    def __call__(self, engine: Engine, worlds: IntArray, actions: FloatArray) -> FloatArray:
        """Return the actions to execute."""
        drivers = engine.attachment("careful_driver", DRIVER)
        watches = engine.attachment("careful_watches", WATCH, engine.worlds.actors.shape[1])
        lanes, safe = lane_tables(engine.bank, engine.worlds.state["scene"][worlds]), actions.copy()
        engine.run(_brake, len(worlds), lanes, worlds, drivers, watches, safe)
        return safe


@kernel
def _brake(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    lanes: LaneTables,
    chosen: IntArray,
    drivers: Records,
    watches: Records,
    actions: FloatArray,
) -> None:
    for i in range(begin, end):
        w = chosen[i]
        world, driver = worlds.state[w], drivers[w, 0]
        if world.step == 0:
            forget(driver, watches[w])
        actors = worlds.actors[w, : world.n_actors]
        most = dutiful_acceleration(packed, lanes, world, actors, driver, watches[w], EVERYBODY, ALL_DUTIES)
        if most < 0:
            most *= 1 + _STEERING_RESERVE * actions[i, 0] ** 2
        actions[i, 1] = min(actions[i, 1], throttle_for(world.vehicle, most - _RESERVE))
