"""`shield="options"`: the driver goes on while its course is clear, and else the nearest safe option runs."""

import dataclasses
from typing import Any

import numpy as np

from adv_envs._support.arguments import check_number
from adv_envs._support.arrays import BoolArray, FloatArray, IntArray, Records
from adv_envs._support.jit import kernel
from adv_envs.errors import InputError
from adv_envs.shields.driving.outlook import DrivingShield, forecast_others, put_box
from adv_envs.shields.options import BOX, CollisionPredictor, Forecast, GeometricPredictor
from adv_envs.sim.contact import is_off_road
from adv_envs.sim.dynamics import vehicle
from adv_envs.sim.dynamics.manoeuvres import MANOEUVRE, manoeuvre_controls, manoeuvre_grid
from adv_envs.sim.dynamics.steering import acceleration_of
from adv_envs.sim.engine import Engine
from adv_envs.sim.map.routes import ego_row, locate, route_of
from adv_envs.sim.state import ACTOR, DT, EGO, Packed, Worlds

_LIMIT = 8.0  # m/s^2
_SHIFT_COST = 2.0  # m/s^2 of change that a metre to the side counts as
_EDGE_MARGIN, _TOUCHING = 0.15, 0.05  # m
_OPTIONS = manoeuvre_grid((-8.0, -5.0, -2.5, -1.0, 0.0, 1.5, 3.0), (0, 0.6, 1.4, 2.6), (0,))


@dataclasses.dataclass(frozen=True)
class OptionShield(DrivingShield):
    """Masks options, each an acceleration and a shift across the route, by a `CollisionPredictor`.

    The driver's own course is its acceleration, at its present offset from the route. If that touches somebody
    within the horizon, the option nearest to it that touches nobody and stays on the road runs for one step. If there
    is none, the one that touches latest does.

    Attributes:
        horizon: [s].
        margin: Boxes within this distance count as touching [m].
        predictor: One of your own, in place of boxes with that margin.
    """

    horizon: float = 2.2
    margin: float = 0.6
    predictor: Any = None

    def __post_init__(self) -> None:
        check_number("horizon", self.horizon, 0.2, 10)
        check_number("margin", self.margin, 0)
        if not isinstance(self.predictor, CollisionPredictor | None):
            raise InputError(f"predictor={self.predictor!r} is no CollisionPredictor. Give an instance, or None.")

    def __call__(self, engine: Engine, worlds: IntArray, actions: FloatArray) -> FloatArray:
        """Return the actions to execute."""
        end, safe = round(self.horizon / DT) + 1, actions.copy()
        others, counts = forecast_others(engine, worlds, end - 1)
        predictor, intended = (
            self.predictor or GeometricPredictor(margin=self.margin),
            np.zeros((len(worlds), 1), MANOEUVRE),
        )
        _set_accelerations(engine.worlds, worlds, actions, intended)
        rows = np.flatnonzero(counts)
        forecast = _forecast(engine, worlds[rows], intended[rows], others[rows], counts[rows])[0]
        rows = rows[predictor.checked_contacts(forecast)[:, 0] > 0]
        if not len(rows):
            return safe
        options = np.tile(_OPTIONS, (len(rows), 1))
        forecast, leaves_road, controls = _forecast(engine, worlds[rows], options, others[rows], counts[rows])
        # Where every option comes within the margin, true contact decides.
        judges = [(1, predictor)] + ([] if self.predictor else [(3, GeometricPredictor(margin=_TOUCHING))])
        clear_steps = sum(weight * ((judge.checked_contacts(forecast) - 1) % end) for weight, judge in judges)
        effort = np.abs(options["acceleration"] - intended["acceleration"][rows]) + _SHIFT_COST * np.abs(
            options["shift"]
        )
        best = np.where(leaves_road, -np.inf, 100 * clear_steps - effort).argmax(axis=1)
        chosen, swerves = controls[np.arange(len(rows)), best], _OPTIONS["shift"][best] != 0
        safe[rows, 1], safe[rows[swerves], 0] = chosen[:, 1], chosen[swerves, 0]  # Else the driver steers.
        return safe


def _forecast(
    engine: Engine, worlds: IntArray, options: Records, others: Records, counts: IntArray
) -> tuple[Forecast, BoolArray, FloatArray]:
    """Return the forecast of some options in each world, which shifts leave the road, and the first actions."""
    shape, end = options.shape, others.shape[2]
    plans, exits, controls = np.empty((*shape, end), BOX), np.zeros(shape, bool), np.empty((*shape, 2), np.float32)
    engine.run(_drive_options, len(worlds), worlds, options, np.empty(len(worlds), ACTOR), plans, exits, controls)
    return Forecast(plans, np.full(shape, end - 1), others, counts), exits, controls


@kernel
def _set_accelerations(worlds: Worlds, chosen: IntArray, actions: FloatArray, intended: Records) -> None:
    for i, w in enumerate(chosen):
        intended[i, 0].acceleration = acceleration_of(worlds.state[w].vehicle, float(actions[i, 1]))


@kernel
def _drive_options(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    chosen: IntArray,
    options: Records,
    spare: Records,
    plans: Records,
    exits: BoolArray,
    controls: FloatArray,
) -> None:
    for i in range(begin, end):
        world = worlds.state[chosen[i]]
        scene = packed.index[world.scene]
        route = route_of(packed, scene, ego_row(packed, world))
        for number in range(options.shape[1]):
            spare[i] = worlds.actors[chosen[i], EGO]
            car, option, plan = spare[i], options[i, number], plans[i, number]
            offset = car.lateral + option.shift * world.side
            put_box(car, plan[0])
            for step in range(1, len(plan)):
                steer, throttle = manoeuvre_controls(route, car, world.vehicle, option.acceleration, offset, _LIMIT)
                if step == 1:
                    controls[i, number, 0], controls[i, number, 1] = steer * world.side, throttle
                vehicle.drive(car, world.vehicle, steer, throttle)
                locate(route, car)
                put_box(car, plan[step])
                if option.shift != 0 and not exits[i, number]:
                    exits[i, number] = is_off_road(packed, scene, route, car, np.float32(_EDGE_MARGIN))
