"""The cut-in, the cut-out and the braking lead of UN Regulation 157, on the grids of the JRC's study.

As in that study, the cars move sideways without turning, and each test begins with its first step.
"""

import math

import numpy as np

from adv_envs.scenes.scene import DT
from adv_envs.scenes.suites.cases import KMH, Body, Case, RoadUser, timeline
from adv_envs.scenes.suites.family import Family, Suite, steps
from adv_envs.scenes.suites.roads import LANE_WIDTH

CAR, STOPPED_CAR = Body(4.3, 1.9), Body(5.0, 1.9)
HEADWAY = 2.0  # s; the regulation's time gap
GRAVITY = 9.81  # m/s^2
_SECONDS = 34.8
_SIDEWAYS_GAIN = 0.15  # m/s that a car which cuts in gains in each step
_LONGER_RUN_UPS = (0.3, 0.6, 1.2)  # m/s; the study's rounding gives these sideways speeds one more step
_CUT_OUT_SHIFT = 4.0  # m
_TOP_OF_LOW_GRID = 60  # km/h
_LIMITS = {
    "ego_kmh": (1.0, 250.0),
    "other_kmh": (0.0, 250.0),
    "distance_m": (0.0, 1000.0),
    "lateral_mps": (0.0, 10.0),
    "decel_g": (0.0, 2.0),
    "headway_s": (0.1, 30.0),
}


def cut_in(ego_kmh: float, other_kmh: float, distance_m: float, lateral_mps: float) -> Case:
    """A slower car comes over from the left. It reaches its sideways speed in its lane's middle, that far ahead."""
    speed, other_speed = KMH * ego_kmh, KMH * other_kmh
    n_run_up = math.ceil(lateral_mps / _SIDEWAYS_GAIN - 1e-9) + (lateral_mps in _LONGER_RUN_UPS)
    seconds = _SECONDS + DT * (n_run_up + 1)
    times = timeline(seconds)
    x = distance_m + CAR.length + (speed - other_speed) * DT * n_run_up + other_speed * times
    y, sideways = np.full(len(times), LANE_WIDTH), np.zeros(len(times))
    if lateral_mps > 0:
        sideways[:n_run_up] = _SIDEWAYS_GAIN * np.arange(n_run_up)
        y[:n_run_up] += DT * sideways[:n_run_up][::-1].cumsum()[::-1]
        last = n_run_up + math.floor(LANE_WIDTH * 10 / lateral_mps) + 1
        sideways[n_run_up : last + 1] = lateral_mps
        y[n_run_up + 1 :] -= sideways[n_run_up:-1].cumsum() / 10
        y[last:] = y[min(last, len(y) - 1)]
    return Case(speed=speed, seconds=seconds, targets=[RoadUser(CAR, x, y, vx=other_speed, vy=-sideways)])


def stays_in_lane(ego_kmh: float, other_kmh: float, distance_m: float) -> Case:
    """The slower car stays in its lane."""
    return cut_in(ego_kmh, other_kmh, distance_m, 0.0)


def cut_out(ego_kmh: float, distance_m: float, lateral_mps: float, headway_s: float = HEADWAY) -> Case:
    """The lead leaves to the left, that far behind a stopped car. If it hits that car, it stops dead."""
    speed = KMH * ego_kmh
    x, y, vx, vy = states = _leaving_lead(speed, lateral_mps, headway_s)
    stopped_x = x[0] + distance_m + CAR.length - DT * speed
    hits = np.flatnonzero((np.abs(x - stopped_x) < (CAR.length + STOPPED_CAR.length) / 2) & (y < CAR.width))
    if len(hits):
        states[:2, hits[0] :], states[2:, hits[0] :] = states[:2, hits[0], None], 0.0
    targets = [RoadUser(CAR, x, y, vx=vx, vy=vy), RoadUser(STOPPED_CAR, stopped_x, vx=0.0, vy=0.0)]
    return Case(speed=speed, seconds=_SECONDS, targets=targets)


def leaves_empty_lane(ego_kmh: float, lateral_mps: float, headway_s: float = HEADWAY) -> Case:
    """The lead leaves to the left, and the lane is empty."""
    x, y, vx, vy = _leaving_lead(KMH * ego_kmh, lateral_mps, headway_s)
    return Case(speed=KMH * ego_kmh, seconds=_SECONDS, targets=[RoadUser(CAR, x, y, vx=vx, vy=vy)])


def _leaving_lead(speed: float, lateral_mps: float, headway_s: float) -> np.ndarray:
    """Return the rows x, y, vx and vy of a lead that leaves its lane, shape (4, n_steps)."""
    times = timeline(_SECONDS)
    n_moving = math.floor(_CUT_OUT_SHIFT * 10 / lateral_mps) + 1
    counts = np.arange(1, len(times) + 1)
    x, y = speed * (headway_s + times) + CAR.length, DT * lateral_mps * np.minimum(counts, n_moving)
    return np.array([x, y, np.full(len(times), speed), lateral_mps * (counts < n_moving)])


def deceleration(ego_kmh: float, decel_g: float, headway_s: float = HEADWAY) -> Case:
    """The lead brakes to a stop."""
    speed = KMH * ego_kmh
    speeds = np.maximum(speed - decel_g * GRAVITY * timeline(_SECONDS), 0.0)
    x = speed * headway_s + CAR.length + DT * (speeds.cumsum() - speed)
    return Case(speed=speed, seconds=_SECONDS, targets=[RoadUser(CAR, x, vx=speeds, vy=0.0)])


def steady_lead(ego_kmh: float, headway_s: float = HEADWAY) -> Case:
    """The lead keeps its speed."""
    return deceleration(ego_kmh, 0.0, headway_s)


def _other_speeds(ego_kmh: float) -> range:
    return range(10, math.ceil(ego_kmh), 10 if ego_kmh <= _TOP_OF_LOW_GRID else 30)


def _cut_in_distances(ego_kmh: float) -> range:
    return range(1, 60) if ego_kmh <= _TOP_OF_LOW_GRID else range(1, 120, 2)


CUT_IN = Family(
    name="cut_in",
    title="A slower car cuts in",
    axes={
        "ego_kmh": [*steps(20, 60, 10), *steps(70, 130, 20)],
        "other_kmh": _other_speeds,
        "distance_m": _cut_in_distances,
        "lateral_mps": steps(0, 1.7, 0.1),
    },
    case=cut_in,
    twin=stays_in_lane,
    limits=_LIMITS,
    longitudinal=True,
    refined="distance_m",
)
CUT_OUT = Family(
    name="cut_out",
    title="The lead cuts out and reveals a stopped car",
    axes={"ego_kmh": steps(10, 130, 10), "distance_m": steps(2, 147, 5), "lateral_mps": steps(0.1, 2.9, 0.2)},
    case=cut_out,
    twin=leaves_empty_lane,
    limits=_LIMITS | {"lateral_mps": (0.01, 10.0)},
    longitudinal=True,
    refined="distance_m",
)
DECELERATION = Family(
    name="deceleration",
    title="The lead brakes",
    axes={"ego_kmh": steps(12, 128, 2), "decel_g": steps(0.05, 0.95, 0.05)},
    case=deceleration,
    twin=steady_lead,
    limits=_LIMITS,
    longitudinal=True,
    refined="decel_g",
)
R157 = Suite(name="r157", title="UN R157", families=(CUT_IN, CUT_OUT, DECELERATION), car=CAR, wheelbase=2.6)
