"""The forecast that safe options rest on: all actors keep to their paths, and all but the ego to their speeds."""

from typing import NamedTuple

from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.intersim.paths import STANDING, find, path_of, place
from adv_envs.intersim.stepping import TickInputs
from adv_envs.intersim.traffic import integrate
from adv_envs.shields.options import Forecast
from adv_envs.sim.geometry import norm, on_same_level
from adv_envs.sim.state import DT


class Plans(NamedTuple):
    """The ego's plans in some worlds. A plan holds an acceleration for its ramp, and then keeps its speed."""

    accelerations: FloatArray  # m/s^2, shape (n, n_plans)
    ramps: IntArray  # ticks, shape (n, n_plans)


@kernel
def forecast_worlds(
    begin: int, end: int, batch: TickInputs, chosen: IntArray, plans: Plans, reach: float, out: Forecast
) -> None:
    """Fill a row of `out` for each chosen world. The caller has already set `out.horizons`."""
    paths = batch.paths
    for i in range(begin, end):
        scene = paths.scenes[batch.episodes[chosen[i]].scene]
        cars = batch.cars[chosen[i], : scene.n_tracks]
        ego, farthest, horizon = cars[scene.ego], 0.0, 0
        for number in range(out.plans.shape[1]):
            plan = out.plans[i, number, : out.horizons[i, number] + 1]
            acceleration, ramp = plans.accelerations[i, number], plans.ramps[i, number]
            travel = _roll_out(path_of(paths, scene, scene.ego), ego, acceleration, ramp, False, plan)
            farthest, horizon = max(farthest, travel), max(horizon, out.horizons[i, number])
        count = 0
        for index in range(len(cars)):
            other = cars[index]
            if index == scene.ego or not other.valid:
                continue
            distance = norm(other.x - ego.x, other.y - ego.y)
            sizes = ego.half_length + ego.half_width + other.half_length + other.half_width
            near = distance <= farthest + other.speed * DT * horizon + sizes + reach
            if near and on_same_level(other.z - ego.z, distance * distance):
                path = path_of(paths, scene, index)
                parks = min(other.speed, path[-1].speed) < STANDING  # Its path does not lead out of the scene.
                _roll_out(path, other, 0.0, 0, parks, out.others[i, count, : horizon + 1])
                count += 1
        out.counts[i] = count


@kernel
def _roll_out(path: Records, car: Record, acceleration: float, ramp: int, stays: bool, out: Records) -> float:
    """Write a car's future boxes, and return how far it goes [m]. Unless it `stays`, it vanishes at its path's end."""
    speed, along, cursor = car.speed, car.along, car.cursor
    for step in range(len(out)):
        box = out[step]
        cursor, after, share = find(path, cursor, along)
        place(path[cursor], path[after], share, box)
        box.half_length, box.half_width, box.speed = car.half_length, car.half_width, speed
        # The step that passes the end still counts: an ego can crash as it arrives.
        box.valid = stays or step == 0 or along - DT * speed <= path[-1].along
        speed, along = integrate(speed, along, acceleration if step < ramp else 0.0)
    return along - car.along
