"""The reference drivers as planners. They brake by the same kernels that judge a crash.

The models say only when and how hard to brake. Otherwise all three follow the route at the speed limit, slow down for
bends, and stop at lights.
"""

import math
from typing import ClassVar

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray, Record, Records, grown
from adv_envs._support.jit import kernel
from adv_envs.core.planning.answers import Command
from adv_envs.core.planning.inputs import Briefing, View
from adv_envs.core.planning.planner import Planner
from adv_envs.sim.control.references.careful import careful_acceleration
from adv_envs.sim.control.references.models import SafetyModel, model_acceleration
from adv_envs.sim.control.references.watching import DRIVER, EVERYBODY, WATCH
from adv_envs.sim.dynamics.specification import model_of
from adv_envs.sim.dynamics.steering import curvature_to_offset
from adv_envs.sim.map.routes import measure_route, point_at
from adv_envs.sim.state import ACTOR, EGO, ROUTE_POINT

_TOWN_LIMIT = 50 / 3.6  # m/s; where the map has no limit, the ego drives at this or at its first speed
_SPEEDING_UP, _SLOWING, _SIDEWAYS = 1.5, 2.0, 3.0  # m/s^2
_STOPPING, _AMBER_BRAKING = 2.5, 3.0  # m/s^2 at which it begins a stop at a light, and the most for an amber one
_STOPPING_SHORT = 1.0  # m
_SPEED_GAIN = 2.0  # 1/s
_WARY_SECONDS = 2.0  # after a danger, in which it does not speed up
_LOOK_AHEAD = 0.5  # s
_BEND_SPAN = 3  # segments of the route; the heading of a single one is noisy


class ReferencePlanner(Planner):
    """Drives along the route, and brakes as a `SafetyModel` demands."""

    model: ClassVar[SafetyModel]

    def reset(self, briefing: Briefing) -> None:
        """Lay out the route, and forget everybody."""
        self._briefing, self._origin = briefing, briefing.route[0]
        self._car = model_of(briefing.vehicle)
        self._route: Records | None = None  # Its speeds may depend on the ego's first.
        self._actors, self._watches, self._driver = np.zeros(1, ACTOR), np.zeros(1, WATCH), np.zeros(1, DRIVER)
        self._actors["half_length"], self._actors["half_width"] = self._car.half_length, self._car.half_width
        self._wary_until = -math.inf

    def plan(self, view: View) -> Command:
        """Return the lesser of the model's acceleration and that of free driving."""
        ego, objects = view.ego, view.objects
        if self._route is None:
            self._route = _route_of(self._briefing, max(ego.speed, _TOWN_LIMIT))
        n_slots = EGO + 2 + max(objects.ids.tolist(), default=-1)
        if n_slots > len(self._actors):
            self._actors, self._watches = grown(self._actors, n_slots), grown(self._watches, n_slots)
        state = ego.position - self._origin, ego.velocity, ego.heading, ego.along, ego.offset
        wanted_speed, curvature = _follow_route(self._route, self._actors, self._car, *state)
        others = objects.positions - self._origin, objects.velocities, objects.headings, objects.sizes
        _place_others(self._actors, objects.ids, objects.kinds, *others)
        if self.model == SafetyModel.CAREFUL:
            most = _ask_careful(self._route, self._actors, self._driver, self._watches)
        else:
            most = _ask_model(int(self.model), self._route, self._actors, self._driver, self._watches)
        if most < math.inf:
            self._wary_until = view.time + _WARY_SECONDS
        free = min(_SPEED_GAIN * (wanted_speed - ego.speed), _SPEEDING_UP if view.time > self._wary_until else 0.0)
        return Command(min(most, max(free, -_AMBER_BRAKING), self._stop_at_lights(view)), curvature)

    def _stop_at_lights(self, view: View) -> float:
        """Return the most acceleration that still stops at the next light [m/s^2], or infinity while there is time."""
        ego, lights = view.ego, view.lights
        if not len(lights):
            return math.inf
        for light in np.flatnonzero(lights.on_route & (lights.is_red | lights.is_amber)):
            room = lights.along[light] - ego.along - self._car.half_length
            if room < 0:
                continue
            braking = ego.speed**2 / (2 * max(room - _STOPPING_SHORT, room / 2, 0.01))
            if lights.is_red[light] or braking < _AMBER_BRAKING or ego.acceleration < -_SLOWING:
                is_time = braking > _STOPPING or room < 2 * _STOPPING_SHORT
                return -max(braking, _SLOWING) if is_time else math.inf
        return math.inf


class Careful(ReferencePlanner):
    """The careful and competent driver of UN Regulation 157, who also reacts to any collision course in sight."""

    model = SafetyModel.CAREFUL


class FSM(ReferencePlanner):
    """The Fuzzy Safety Model of UN Regulation 157. It reacts only to road users that stand or drive along."""

    model = SafetyModel.FSM


class RSS(ReferencePlanner):
    """Responsibility-Sensitive Safety. It reacts only to road users that stand or drive along."""

    model = SafetyModel.RSS


def _route_of(briefing: Briefing, default_limit: float) -> Records:
    """Return every second point of the route as ROUTE_POINTs, with the speed at which to drive there."""
    kept = np.append(np.arange(0, len(briefing.route) - 1, 2), -1)
    route = np.zeros(len(kept), ROUTE_POINT)
    route["x"], route["y"] = (briefing.route[kept] - briefing.route[0]).T
    measure_route(route)
    limits, along = briefing.route_speed_limits[kept], route["along"].astype(float)
    squared = np.where(limits > 0, limits, default_limit) ** 2
    headings = np.unwrap(route["heading"].astype(float))
    bends = np.abs(headings[_BEND_SPAN:] - headings[:-_BEND_SPAN]) / (along[_BEND_SPAN:] - along[:-_BEND_SPAN])
    squared[: len(bends)] = np.minimum(squared[: len(bends)], _SIDEWAYS / np.maximum(bends, 1e-6))
    reachable = np.minimum.accumulate((squared + 2 * _SLOWING * along)[::-1])[::-1] - 2 * _SLOWING * along
    route["speed"] = np.sqrt(reachable)
    return route


@kernel
def _place(actor: Record, position: FloatArray, velocity: FloatArray, heading: float) -> None:
    actor.x, actor.y, actor.vx, actor.vy = position[0], position[1], velocity[0], velocity[1]
    actor.cos, actor.sin, actor.valid = math.cos(heading), math.sin(heading), True


@kernel
def _follow_route(
    route: Records,
    actors: Records,
    car: Record,
    position: FloatArray,
    velocity: FloatArray,
    heading: float,
    along: float,
    offset: float,
) -> tuple[float, float]:
    """Put the ego into its slot, and return the route's speed [m/s] and the curvature that keeps to it [1/m]."""
    ego = actors[EGO]
    _place(ego, position, velocity, heading)
    ego.along, ego.lateral, ego.cursor = along, -offset, point_at(route, ego.cursor, along)[2]
    return route[ego.cursor + 1].speed, curvature_to_offset(route, ego, car, 0.0, _LOOK_AHEAD)


@kernel
def _place_others(
    actors: Records,
    ids: IntArray,
    kinds: IntArray,
    positions: FloatArray,
    velocities: FloatArray,
    headings: FloatArray,
    sizes: FloatArray,
) -> None:
    """Put each road user of a view into the slot of its id, and take all others out of the world."""
    for actor in actors[EGO + 1 :]:
        actor.valid = False
    for index in range(len(ids)):
        actor = actors[EGO + 1 + ids[index]]
        _place(actor, positions[index], velocities[index], headings[index])
        actor.track, actor.kind = ids[index], kinds[index]
        actor.half_length, actor.half_width = sizes[index, 0] / 2, sizes[index, 1] / 2


@kernel
def _ask_careful(route: Records, actors: Records, driver: Records, watches: Records) -> float:
    return careful_acceleration(route, actors, driver[0], watches, EVERYBODY)


@kernel
def _ask_model(model: int, route: Records, actors: Records, driver: Records, watches: Records) -> float:
    return model_acceleration(model, route, actors, driver[0], watches, EVERYBODY)
