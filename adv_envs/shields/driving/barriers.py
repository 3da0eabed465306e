"""`shield="cbf"`: the least change of the driver's accelerations that keeps a predicted gap to everybody."""

import dataclasses
import math

import numpy as np

from adv_envs._support.arguments import check_number
from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.shields import qp
from adv_envs.shields.driving.outlook import DrivingShield, forecast_others
from adv_envs.sim.contact import is_off_road
from adv_envs.sim.dynamics.steering import acceleration_of, curvature_of, curvature_to_offset, steer_for, throttle_for
from adv_envs.sim.engine import Engine
from adv_envs.sim.geometry import clip, norm, to_frame
from adv_envs.sim.map.routes import ego_row, point_at, route_of
from adv_envs.sim.state import ACTOR, DT, EGO, Packed, Worlds

# The inputs: acceleration along the route, and to the left beyond what following it takes [m/s^2].
_BRAKING, _SPEEDING, _SWERVING = 8.0, 2.9, 4.0
_CENTRE = np.array([(_SPEEDING - _BRAKING) / 2, 0.0])
_LIMITS = np.array([(_SPEEDING + _BRAKING) / 2, _SWERVING])
_WEIGHTS = np.array([1.0, 2.0, 1e3])  # Of both corrections, and of the slack.
_DIRECTIONS = np.array([(-1.0, 0.0), (1.0, 0.0), (0.0, 1.0), (0.0, -1.0)])  # Behind, ahead, left, right.
_SWERVE_COST = 4.0  # Swerving is the last resort: the driver steers against it.
_NO_BOUND = -100.0
_LEAST_SWERVING_SPEED = 3.0  # m/s


@dataclasses.dataclass(frozen=True)
class BarrierShield(DrivingShield):
    """Keeps control barriers on predicted gaps, by the exact QP of `SafetyFilter`.

    A barrier h is the gap to one road user at an instant t seconds ahead, if the ego holds its speed along the route,
    less the margin. An input u changes it at dh/dt = t u, so the condition dh/dt >= -2 h / t is linear in u. Each road
    user is passed on one side: behind, ahead, left or right, whichever takes the least share of the ego's means and
    has room on the road. The prediction may be wrong, so nothing is guaranteed.

    Attributes:
        horizon: The latest of those instants [s].
        margin: [m].
    """

    horizon: float = 2.5
    margin: float = 0.4

    def __post_init__(self) -> None:
        check_number("horizon", self.horizon, 0.2, 10)
        check_number("margin", self.margin, 0)

    def __call__(self, engine: Engine, worlds: IntArray, actions: FloatArray) -> FloatArray:
        """Return the actions to execute."""
        others, counts = forecast_others(engine, worlds, round(self.horizon / DT))
        nominal, bounds = np.zeros((len(worlds), 2)), np.full((len(worlds), len(_DIRECTIONS)), _NO_BOUND)
        scratch = np.empty(len(worlds), ACTOR), np.empty((len(worlds), 2, len(_DIRECTIONS)))
        margin = float(self.margin)
        engine.run(_bound_inputs, len(worlds), worlds, actions, others, counts, margin, scratch, nominal, bounds)
        rows, safe = np.flatnonzero((nominal @ _DIRECTIONS.T < bounds).any(axis=1)), actions.copy()
        if len(rows):
            directions = np.broadcast_to(_DIRECTIONS, (len(rows), *_DIRECTIONS.shape))
            programs = qp.Programs.of(directions, _DIRECTIONS @ _CENTRE - bounds[rows], 1.0, _LIMITS, _WEIGHTS)
            _correct(engine.worlds, worlds, rows, nominal, qp.solve(programs, nominal[rows] - _CENTRE)[0], safe)
        return safe


@kernel
def _bound_inputs(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    chosen: IntArray,
    actions: FloatArray,
    others: Records,
    counts: IntArray,
    margin: float,
    scratch: tuple[Records, FloatArray],
    nominal: FloatArray,
    bounds: FloatArray,
) -> None:
    """Write the driver's inputs, and the least input in each of the `_DIRECTIONS`."""
    for i in range(begin, end):
        world, ego = worlds.state[chosen[i]], worlds.actors[chosen[i], EGO]
        scene, model, speed = packed.index[world.scene], world.vehicle, norm(ego.vx, ego.vy)
        route, needs, shifts = route_of(packed, scene, ego_row(packed, world)), scratch[1][i, 0], scratch[1][i, 1]
        keeping = curvature_to_offset(route, ego, model, ego.lateral, 0.7)
        turning = curvature_of(model, world.side * actions[i, 0]) - keeping
        nominal[i, 0] = clip(acceleration_of(model, actions[i, 1]), -_BRAKING, _SPEEDING)
        nominal[i, 1] = clip(turning * speed * speed, -_SWERVING, _SWERVING)
        for boxes in others[i, : counts[i]]:
            if not _needs(route, ego, nominal[i, 0], boxes, margin, needs, shifts):
                continue
            best, least = 0, (needs[0] + nominal[i, 0]) / _BRAKING if needs[0] < _BRAKING else needs[0] / _BRAKING
            for side in range(1, 4):
                share = needs[side] / _SPEEDING if side == 1 else _SWERVE_COST * needs[side] / _SWERVING
                if share >= least or (side > 1 and speed < _LEAST_SWERVING_SPEED):
                    continue
                if side == 1 or _has_room(packed, scene, route, ego, shifts[side] * (5 - 2 * side), scratch[0][i:]):
                    best, least = side, share
            if least < math.inf:
                bounds[i, best] = max(bounds[i, best], min(needs[best], _BRAKING))


@kernel
def _needs(
    route: Records,
    ego: Record,
    acceleration: float,
    boxes: Records,
    margin: float,
    needs: FloatArray,
    shifts: FloatArray,
) -> bool:
    """Write the input and the displacement that passing on each side takes. Return whether any is needed."""
    speed, cursor, conflict = norm(ego.vx, ego.vy), ego.cursor, False
    needs[:], shifts[:] = _NO_BOUND, 0.0
    for step in range(1, len(boxes)):
        box, seconds = boxes[step], step * DT
        x, y, cursor = point_at(route, cursor, ego.along + speed * seconds)
        frame = route[cursor]
        ahead, left = to_frame(frame, box.x - x, box.y - y)
        cos, sin = to_frame(frame, box.cos, box.sin)
        left += ego.lateral
        length = ego.half_length + box.half_length * abs(cos) + box.half_width * abs(sin) + margin
        width = ego.half_width + box.half_length * abs(sin) + box.half_width * abs(cos) + margin
        gain, lead = 2 / seconds**2, max(acceleration * seconds**2 / 2, -speed * seconds / 2)
        if abs(left) < width:
            room = speed * seconds + ahead - length  # m that the ego may still drive
            stops = room < speed * seconds / 2  # Then it must stand before that instant, and cannot reverse.
            if room <= -length:
                needs[0] = math.inf
            needs[0] = max(needs[0], speed * speed / (2 * max(room, 0.01)) if stops else gain * (length - ahead))
            needs[1] = max(needs[1], gain * (length + ahead))
        if abs(ahead - lead) < length:
            conflict |= abs(left) < width
            shifts[2], shifts[3] = max(shifts[2], width + left), max(shifts[3], width - left)
            needs[2], needs[3] = max(needs[2], gain * (width + left)), max(needs[3], gain * (width - left))
    return conflict


@kernel
def _has_room(packed: Packed, scene: Record, route: Records, ego: Record, shift: float, spare: Records) -> bool:
    """Return whether the ego could drive its next second and a half that far to the left [m]."""
    spare[0] = ego
    car, cursor, speed = spare[0], ego.cursor, norm(ego.vx, ego.vy)
    for step in range(1, 7):
        x, y, cursor = point_at(route, cursor, ego.along + speed * step / 4)
        offset = ego.lateral - shift * min(step / 3, 1.0)
        car.cos, car.sin = route[cursor].cos, route[cursor].sin
        car.x, car.y = x + offset * car.sin, y - offset * car.cos
        if is_off_road(packed, scene, route, car, np.float32(0.3)):
            return False
    return True


@kernel
def _correct(
    worlds: Worlds, chosen: IntArray, rows: IntArray, nominal: FloatArray, corrections: FloatArray, actions: FloatArray
) -> None:
    for number, i in enumerate(rows):
        side, ego = worlds.state[chosen[i]].side, worlds.actors[chosen[i], EGO]
        model = worlds.state[chosen[i]].vehicle
        if abs(corrections[number, 0]) > 1e-6:
            actions[i, 1] = throttle_for(model, nominal[i, 0] + corrections[number, 0])
        if abs(corrections[number, 1]) > 1e-6:
            turn = side * corrections[number, 1] / max(ego.vx**2 + ego.vy**2, _LEAST_SWERVING_SPEED**2)
            actions[i, 0] = steer_for(model, curvature_of(model, actions[i, 0]) + turn)
