"""Synthetic city scenes: a junction or a crosswalk, with lights, parked cars, pedestrians, cyclists and traffic."""

from typing import Any

import numpy as np
from numpy.random import Generator

from adv_envs.scenes.kinds import LightState, TrackKind
from adv_envs.scenes.procedural.city.junctions import Junction
from adv_envs.scenes.procedural.city.motion import DT
from adv_envs.scenes.procedural.city.road_users import CAR, RoadUsers
from adv_envs.scenes.procedural.city.signals import Signals

_N_STEPS = 91
_STEPS_AFTER = 20  # These are planned too, so that the log does not end on a collision course.
_EGO_LENGTHS = (4.3, CAR.largest[0])  # m, close to the simulated car
_LEAST_TRAVEL = 25.0  # m
_PAST_STOP_LINE, _NEAR_STOP_LINE = 20.0, -6.0  # m past its stop line that the ego gets at least
_CROSSING_SHARE = 0.6  # of the scenes, in which it must get past the line
_MAX_SIDEWAYS, _MAX_YAW_RATE = 3.8, 0.8  # m/s^2 and rad/s
_LEAST_OTHERS = 3  # vehicles that drive
_FAVOURED = 3  # cars that are placed so that they may suit as the ego
_TRIES = 3  # at the traffic, before the lights and the pedestrians are drawn again


def city_fields(rng: Generator) -> dict[str, Any]:
    """Return a scene's map and tracks as arguments of `Scene`."""
    junction, n_steps = Junction(rng), _N_STEPS + _STEPS_AFTER
    reach = _PAST_STOP_LINE if rng.random() < _CROSSING_SHARE else _NEAR_STOP_LINE
    while True:
        signals = Signals.draw(rng, n_steps) if junction.has_lights else Signals.absent(n_steps)
        ends_green = signals.traffic[:, _N_STEPS - 1] == LightState.GO
        open_ways = [way for way in junction.movements if ends_green[way.source.place % 2] or reach < 0]
        open_ways = [way for way in open_ways if not way.is_for_bikes]
        open_ways += [way for way in open_ways if way.turns_left]
        if not open_ways:
            continue
        road_users = RoadUsers(junction, signals, rng)
        for _ in range(_TRIES):  # Now and then no vehicle suits as the ego.
            road_users.plan_traffic([open_ways[index] for index in rng.integers(len(open_ways), size=_FAVOURED)])
            if (ego := _choose_ego(road_users, reach, rng)) is not None:
                map_fields = junction.scene_fields(signals.traffic[:, :_N_STEPS])
                return {"ego": ego, **road_users.scene_fields(_N_STEPS), **map_fields}


def _choose_ego(road_users: RoadUsers, reach: float, rng: Generator) -> int | None:
    vehicles = [track for track in road_users.movements if road_users.trips["kind"][track] == TrackKind.VEHICLE]
    egos = [track for track in vehicles if _suits_as_ego(road_users, track, reach)]
    egos += [track for track in egos if road_users.movements[track].turns_left] * 2  # Few get through in time.
    return egos[rng.integers(len(egos))] if egos and len(vehicles) > _LEAST_OTHERS else None


def _suits_as_ego(road_users: RoadUsers, track: int, reach: float) -> bool:
    """Return whether a vehicle is a car that drives gently from before its stop line to `reach` metres past it."""
    trip, states = road_users.trips[track], road_users.states[track, :_N_STEPS]
    if not (_EGO_LENGTHS[0] <= 2 * trip["half_length"] <= _EGO_LENGTHS[1] and states["valid"][-1]):
        return False
    first, last = states["along"][[0, -1]] + trip["half_length"] - trip["stop_line"]
    if first > 0 or last < reach or last - first < _LEAST_TRAVEL:
        return False
    # A light keeps its last state after the log, so a red one would hold up a slower driver for good.
    if last > 0 and road_users.light_of(road_users.movements[track])[_N_STEPS - 1] != LightState.GO:
        return False
    cos, sin = states["cos"], states["sin"]
    yaw_rates = np.abs(cos[:-1] * sin[1:] - sin[:-1] * cos[1:]) / DT
    return bool(yaw_rates.max() < _MAX_YAW_RATE and (yaw_rates * states["speed"][1:]).max() < _MAX_SIDEWAYS)
