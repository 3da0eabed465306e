"""Plays a follower's crash again, with a reference driver's braking laid over the follower's own pedal.

The references are those that judge a crash in `AdvWaymo-v0`. They look around every 0.1 s, and brake through the
follower's own dynamics, on the same road. The lead moves as it did.
"""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import FloatArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.acc import stepping, vehicle
from adv_envs.acc.task import ACCTask
from adv_envs.acc.vehicle import CAR_LENGTH, CAR_WIDTH, DT
from adv_envs.scenes.kinds import TrackKind
from adv_envs.sim.control.references.careful import careful_acceleration
from adv_envs.sim.control.references.duties import Duty, keep_distance
from adv_envs.sim.control.references.models import SafetyModel, model_acceleration
from adv_envs.sim.control.references.watching import DRIVER, WATCH
from adv_envs.sim.state import ACTOR, EGO, ROUTE_POINT
from adv_envs.sim.state import DT as STEP

LEAD = EGO + 1  # Its slot.
_TICKS_PAST_CONTACT = 500  # after which a run ends at the latest
_ROAD_LENGTH = 1000.0  # m

# One tick of a run. The last three fields are the careful driver's memory after its latest look.
RUN_TICK = np.dtype(
    [
        *((name, "f8") for name in ("gap", "speed", "lead_speed", "acceleration", "pedal")),
        ("danger_steps", "i4"),
        ("alarm_steps", "i4"),
        ("tailgates", "?"),
    ],
    align=True,
)


@dataclasses.dataclass(frozen=True)
class Recording:
    """An episode that ended in a crash.

    Attributes:
        trace: As `ACCTask.trace` returns it. Its last tick is the contact.
        friction: The road's.
        lead_slowest: The speed down to which a lead that brakes at the contact goes on braking [m/s].
        speed_limit: The lead's greatest speed, since the road has no limit of its own [m/s].
    """

    trace: dict[str, FloatArray]
    friction: float
    lead_slowest: float
    speed_limit: float

    @classmethod
    def of(cls, task: ACCTask, world: int) -> "Recording":
        """Return the episode of a world. The task must have `record=True`."""
        return cls(task.trace(world), *task.episodes[["friction", "lead_slowest", "lead_fastest"]][world].item())

    @property
    def contact_tick(self) -> int:
        """The last tick."""
        return len(self.trace["gap"]) - 1


@dataclasses.dataclass(frozen=True)
class ReferenceRun:
    """What a reference driver made of a crash.

    Attributes:
        takeover_tick: The tick up to which the run is the episode itself.
        ticks: A RUN_TICK for each tick from 0 on, until the reference crashes too or the danger is over.
    """

    takeover_tick: int
    ticks: Records

    @property
    def margin(self) -> float:
        """The least gap since the takeover [m], or minus the impact speed [m/s]."""
        last = self.ticks[-1]
        if last["gap"] <= 0:
            return -abs(float(last["speed"] - last["lead_speed"]))
        return float(self.ticks["gap"][self.takeover_tick :].min())

    @property
    def positions(self) -> FloatArray:
        """How far the follower has come since tick 0 [m], shape (n_ticks,)."""
        return DT * (np.cumsum(self.ticks["speed"]) - self.ticks["speed"][0])


class _Lane(NamedTuple):
    """The two cars in the form that a reference driver reads, and its memory."""

    world: Records  # One WORLD.
    route: Records
    actors: Records
    driver: Records  # One DRIVER.
    watches: Records


def drive_reference(
    recording: Recording, takeover_tick: int, model: SafetyModel = SafetyModel.CAREFUL, duties: int = 0
) -> ReferenceRun:
    """Return the run of a reference driver. With a takeover at the contact, it is a passenger throughout.

    Args:
        recording: The crash.
        takeover_tick: From which it is in control. The careful driver has watched the road before that.
        model: Which reference drives.
        duties: The careful driver's: a sum of `Duty.DISTANCE` and `Duty.SPEED_LIMIT`. With the latter it arrives at the
            takeover at that limit.
    """
    trace, last = recording.trace, recording.contact_tick
    ticks = np.zeros(last + 1 + _TICKS_PAST_CONTACT, RUN_TICK)
    for name in ("gap", "speed", "lead_speed", "acceleration", "pedal"):
        ticks[name][: last + 1] = trace[name]
    changes = DT * min(float(trace["lead_acceleration"][last]), 0.0) * np.arange(_TICKS_PAST_CONTACT + 1)
    ticks["lead_speed"][last:] = np.maximum(trace["lead_speed"][last] + changes, recording.lead_slowest)
    top_speed = recording.speed_limit if duties & Duty.SPEED_LIMIT else math.inf
    keeps_distance = bool(duties & Duty.DISTANCE)
    end = _drive(_empty_lane(recording.friction), ticks, last, takeover_tick, int(model), keeps_distance, top_speed)
    return ReferenceRun(takeover_tick, ticks[: end + 1])


def _empty_lane(friction: float) -> _Lane:
    world, route, actors = np.zeros(1, stepping.WORLD), np.zeros(2, ROUTE_POINT), np.zeros(2, ACTOR)
    world["friction"], world["lead_fastest"] = friction, math.inf
    route["x"] = route["along"] = 0.0, _ROAD_LENGTH
    route["cos"], route["length"] = 1.0, _ROAD_LENGTH
    actors["track"], actors["kind"], actors["valid"], actors["cos"] = (EGO, LEAD), TrackKind.VEHICLE, True, 1.0
    actors["half_length"], actors["half_width"] = CAR_LENGTH / 2, CAR_WIDTH / 2
    return _Lane(world, route, actors, np.zeros(1, DRIVER), np.zeros(2, WATCH))


@kernel
def _drive(
    lane: _Lane, ticks: Records, last: int, takeover: int, model: int, keeps_distance: bool, top_speed: float
) -> int:
    """Overwrite the recorded RUN_TICKs after the takeover, and return the run's last tick."""
    world, driver, watch = lane.world[0], lane.driver[0], lane.watches[LEAD]
    most, step = math.inf, 0
    for tick in range(len(ticks) - 1):
        now, then = ticks[tick], ticks[tick + 1]
        has_settled = now.speed <= now.lead_speed <= then.lead_speed
        if now.gap <= 0 or (tick > last and has_settled):
            return tick
        since_step = tick * DT - step * STEP
        if since_step > -1e-9:
            step += 1
            _place_cars(lane.actors, now, ticks[max(tick - 1, 0)], since_step / DT)
            if model == SafetyModel.CAREFUL:
                most = careful_acceleration(lane.route, lane.actors, driver, lane.watches, LEAD)
                falling_back = keep_distance(driver, lane.watches[driver.lead])
                most = min(most, falling_back) if keeps_distance else most
            elif tick >= takeover:
                most = model_acceleration(model, lane.route, lane.actors, driver, lane.watches, LEAD)
        now.danger_steps, now.alarm_steps, now.tailgates = watch.danger_steps, watch.alarm_steps, driver.tailgates
        if tick == takeover and now.speed > top_speed:
            now.speed, now.acceleration, driver.speed, driver.acceleration = top_speed, 0.0, top_speed, 0.0
        if tick >= takeover:
            own_pedal = then.pedal if tick < last else 1.0
            if tick >= last or now.speed >= top_speed:
                own_pedal = min(own_pedal, vehicle.pedal_for(0.0, now.speed))
            then.pedal = min(own_pedal, vehicle.pedal_for(most, now.speed))
            world.gap, world.speed, world.lead_speed = now.gap, now.speed, now.lead_speed
            world.acceleration = now.acceleration
            vehicle.move(world, (then.lead_speed - now.lead_speed) / DT, then.pedal)
            then.gap, then.speed, then.acceleration = world.gap, world.speed, world.acceleration
    return len(ticks) - 1


@kernel
def _place_cars(actors: Records, now: Record, before: Record, share: float) -> None:
    """Place the cars as they were a share of the way back to the tick before. The follower is always at 0."""
    actors[EGO].vx = now.speed + share * (before.speed - now.speed)
    actors[LEAD].vx = now.lead_speed + share * (before.lead_speed - now.lead_speed)
    actors[LEAD].x = CAR_LENGTH + now.gap + share * (before.gap - now.gap)
