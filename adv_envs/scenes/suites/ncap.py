"""Nine tests of Euro NCAP's Frontal Collisions protocol for 2026, in its daytime standard range."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from adv_envs._support.arguments import check_choice
from adv_envs.scenes.kinds import TrackKind
from adv_envs.scenes.suites.cases import KMH, Body, Case, RoadUser, timeline
from adv_envs.scenes.suites.family import Axis, Family, Suite, steps
from adv_envs.scenes.suites.left_turn import LeftTurn
from adv_envs.scenes.suites.roads import ARM_START, LANE_WIDTH, Junction, StraightRoad

EGO, TARGET_CAR = Body(4.358, 1.815, 1.577), Body(4.023, 1.712, 1.427)
LARGE_CAR, SMALL_CAR = Body(4.418, 1.82), Body(4.316, 1.79)
ADULT = Body(0.6, 0.5, 1.8, TrackKind.PEDESTRIAN)
CHILD = Body(0.711, 0.298, 1.154, TrackKind.PEDESTRIAN)
BICYCLE = Body(1.89, 0.5, 1.865, TrackKind.CYCLIST)
WHEELBASE, EGO_FRONT = 2.67, 3.528  # m ahead of the rear axle
_NOTICE = 4.0  # s from the beginning of a rear test to its impact
_AFTER_REAR_IMPACT, _AFTER_CROSSING = 20.0, 6.0  # s; an ego that slows down meets a lead much later
_CRAWL, _TARGET_BRAKING, _BRAKES_AT = 2 * KMH, 4.0, 3.0  # m/s, m/s^2 and s of the braking lead
_KERB = 4.0  # m from the ego's centreline, where a cyclist waits
_LIMITS = {"ego_kmh": (5.0, 250.0), "target_kmh": (1.0, 130.0), "location_pct": (-25.0, 125.0)}
# A slower ego would not reach the moving car, and a faster one could not take the turn.
_OWN_LIMITS = {"CCRm": {"ego_kmh": (25.0, 250.0)}, "CCFtap": {"ego_kmh": (5.0, 25.0)}}


def _left_of_centre(location_pct: float) -> float:
    return (location_pct / 100 - 0.5) * EGO.width


# Rear tests.


def _rear_test(speed: float, target_speed: float, y: float) -> Case:
    gap = 5 * speed - 4.21
    impact = gap / (speed - target_speed) if target_speed < speed else 0.0
    seconds = impact + _AFTER_REAR_IMPACT
    x = gap + (EGO.length + TARGET_CAR.length) / 2 + target_speed * timeline(seconds)
    return Case(speed=speed, seconds=seconds, begins=max(impact - _NOTICE, 0.0), targets=[RoadUser(TARGET_CAR, x, y)])


def stopped_car(ego_kmh: float, location_pct: float) -> Case:
    """CCRs: a car stands in the ego's lane."""
    return _rear_test(KMH * ego_kmh, 0.0, _left_of_centre(location_pct))


def stopped_car_aside(ego_kmh: float) -> Case:
    """The car stands in the next lane."""
    return _rear_test(KMH * ego_kmh, 0.0, LANE_WIDTH)


def slower_car(ego_kmh: float, location_pct: float, target_kmh: float | None = None) -> Case:
    """CCRm: a car drives in the ego's lane, by default at 20 km/h, or 60 km/h below the ego if that is more."""
    target_kmh = target_kmh or max(20.0, ego_kmh - 60)
    return _rear_test(KMH * ego_kmh, KMH * target_kmh, _left_of_centre(location_pct))


def slower_car_aside(ego_kmh: float, target_kmh: float | None = None) -> Case:
    """The slower car drives in the next lane."""
    case = slower_car(ego_kmh, 50.0, target_kmh)
    return dataclasses.replace(case, targets=[dataclasses.replace(case.targets[0], y=LANE_WIDTH)])


def braking_car(ego_kmh: float, location_pct: float) -> Case:
    """CCRb: a car that is 1 s ahead brakes to a crawl."""
    speed = KMH * ego_kmh
    duration = (speed - _CRAWL) / _TARGET_BRAKING
    seconds = _BRAKES_AT + duration + _AFTER_REAR_IMPACT
    times = timeline(seconds)
    braked = np.clip(times - _BRAKES_AT, 0.0, duration)
    lost = _TARGET_BRAKING * braked * (times - _BRAKES_AT - braked / 2)
    x = speed * (1 + times) + (EGO.length + TARGET_CAR.length) / 2 - lost
    target = RoadUser(TARGET_CAR, x, _left_of_centre(location_pct), vx=speed - _TARGET_BRAKING * braked)
    return Case(speed=speed, seconds=seconds, begins=_BRAKES_AT - 1, targets=[target])


def steady_car(ego_kmh: float, location_pct: float) -> Case:
    """The car keeps its speed."""
    case = braking_car(ego_kmh, location_pct)
    x = case.target_states[0, 0, 0] + case.speed * timeline(case.seconds)
    return dataclasses.replace(case, targets=[RoadUser(TARGET_CAR, x, _left_of_centre(location_pct))])


# Pedestrians and the cyclist.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Crossing:
    """A pedestrian or cyclist who waits, speeds up evenly, and then crosses at a steady speed.

    Attributes:
        body: The target's box.
        kmh: Its steady speed.
        start: Its centre's distance to the left of the ego's centreline, or to the right if negative [m].
        steady: The distance that it covers at the steady speed before the impact [m].
        reference: How far ahead of its centre the point lies that reaches the impact location [m].
        approach: The ego's front starts this far [m], and 6 s at its speed, from the target's near side.
        parked: A function from the x of the target's near side to the parked cars.
        shoulder: The paved width to the right of the ego's lane [m].
    """

    body: Body
    kmh: float
    start: float
    steady: float
    reference: float
    approach: float
    parked: Callable[[float], list[RoadUser]] = lambda _: []
    shoulder: float = StraightRoad.shoulder

    def case(self, ego_kmh: float, location_pct: float) -> Case:
        """Return the test in which the target crosses."""
        speed, target_speed, way = KMH * ego_kmh, KMH * self.kmh, -math.copysign(1.0, self.start)
        impact = 6 + self.approach / speed
        end = _left_of_centre(location_pct) - way * self.reference
        run_up_time = 2 * max(abs(end - self.start) - self.steady, 0.0) / target_speed
        steady_from = impact - min(self.steady, abs(end - self.start)) / target_speed
        seconds = impact + _AFTER_CROSSING
        times = timeline(seconds)
        share = np.clip(1 + (times - steady_from) / max(run_up_time, 1e-9), 0.0, 1.0)  # Of the steady speed.
        gone = target_speed * (run_up_time * share**2 / 2 + np.maximum(times - steady_from, 0.0))
        near_side = EGO.length / 2 + speed * impact
        x, y = near_side + self.body.width / 2, self.start + way * gone
        return Case(
            speed=speed,
            seconds=seconds,
            begins=max(steady_from + 0.5, 0.0),
            targets=[
                RoadUser(self.body, x, y, way * math.pi / 2, vy=way * target_speed * share),
                *self.parked(near_side),
            ],
            road=StraightRoad(two_way=True, shoulder=self.shoulder),
        )

    def twin(self, ego_kmh: float) -> Case:
        """Return the twin, in which a pedestrian stays at the start, and a cyclist waits at the kerb."""
        case = self.case(ego_kmh, 50.0)
        kerb = math.copysign(_KERB + self.body.length / 2, self.start)
        y = kerb if self.body.kind == TrackKind.CYCLIST else self.start
        target, *parked = case.targets
        return dataclasses.replace(case, targets=[dataclasses.replace(target, y=y, vy=0.0), *parked])


def _cars_hiding_child(near_side: float) -> list[RoadUser]:
    small = near_side - 1 - SMALL_CAR.length / 2
    large = small - SMALL_CAR.length / 2 - 1 - LARGE_CAR.length / 2
    return [RoadUser(SMALL_CAR, small, -2.8175), RoadUser(LARGE_CAR, large, -2.8175)]


def _cars_hiding_cyclist(near_side: float) -> list[RoadUser]:
    large = -17 - LARGE_CAR.length / 2
    small = large - LARGE_CAR.length / 2 - 0.22 - SMALL_CAR.length / 2
    places = ((LARGE_CAR, large), (SMALL_CAR, small))
    return [RoadUser(body, near_side - 1 - body.width / 2, y, math.pi / 2) for body, y in places]


_NEARSIDE_ADULT = Crossing(body=ADULT, kmh=5, start=-4.0, steady=3.0, reference=-0.06, approach=-3.778)
_FARSIDE_ADULT = Crossing(body=ADULT, kmh=8, start=6.0, steady=4.5, reference=-0.06, approach=-3.778)
_HIDDEN_CHILD = Crossing(
    body=CHILD, kmh=5, start=-4.0, steady=3.0, reference=-0.0405, approach=-3.677, parked=_cars_hiding_child, shoulder=2
)
_NEARSIDE_CYCLIST = Crossing(
    body=BICYCLE, kmh=15, start=-23.395, steady=17.0, reference=0.015, approach=8.132, parked=_cars_hiding_cyclist
)


# Junctions.


def turn_across_path(ego_kmh: float, target_kmh: float) -> Case:
    """CCFtap: the ego turns left across the path of an oncoming car."""
    speed, turn = KMH * ego_kmh, LeftTurn(ego_kmh, WHEELBASE)
    turns_at = 15 + (turn.start_x + ARM_START - WHEELBASE) / speed
    along, impact_x = turn.reaching(LANE_WIDTH / 2 - TARGET_CAR.width / 2, EGO_FRONT - WHEELBASE)
    impact = turns_at + along / speed
    seconds = impact + _AFTER_CROSSING
    times = timeline(seconds)
    ego = RoadUser(EGO, *turn.poses(speed * (times - turns_at), EGO_FRONT - WHEELBASE - EGO.length / 2))
    x = impact_x + TARGET_CAR.length / 2 + KMH * target_kmh * (impact - times)
    target = RoadUser(TARGET_CAR, x, LANE_WIDTH / 2, math.pi)
    return Case(speed=speed, seconds=seconds, begins=turns_at - 1, targets=[target], road=Junction(), ego=ego)


def oncoming_car_waits(ego_kmh: float) -> Case:
    """The oncoming car waits before the junction."""
    target = RoadUser(TARGET_CAR, ARM_START + TARGET_CAR.length / 2, LANE_WIDTH / 2, math.pi)
    return dataclasses.replace(turn_across_path(ego_kmh, 30.0), targets=[target])


def crossing_car(ego_kmh: float, target_kmh: float, side: str) -> Case:
    """CCCscp: a car crosses from behind parked ones."""
    check_choice("side", side, ("left", "right"))
    speed, impact, way = KMH * ego_kmh, 8.0, (-1.0 if side == "left" else 1.0)
    seconds = impact + _AFTER_CROSSING
    times, ego_y, target_x = timeline(seconds), -LANE_WIDTH / 2, way * LANE_WIDTH / 2
    ego = RoadUser(EGO, target_x - (TARGET_CAR.width + EGO.length) / 2 + speed * (times - impact), ego_y)
    y = ego_y + way * (KMH * target_kmh * (times - impact) - TARGET_CAR.length / 4)
    targets = [RoadUser(TARGET_CAR, target_x, y, way * math.pi / 2)]
    aside, before = (5.5, 21.0) if side == "left" else (2.0, 24.0)
    front = target_x - before
    for body in (LARGE_CAR, SMALL_CAR, SMALL_CAR):
        targets.append(RoadUser(body, front - body.length / 2, ego_y - way * (aside + body.width / 2)))
        front -= body.length + 1
    return Case(speed=speed, seconds=seconds, begins=impact - 3.5, targets=targets, road=Junction(), ego=ego)


def crossing_car_waits(ego_kmh: float, side: str) -> Case:
    """The crossing car waits before the junction."""
    case = crossing_car(ego_kmh, 20.0, side)
    target, *parked = case.targets
    y = (ARM_START + TARGET_CAR.length / 2) * (1 if side == "left" else -1)
    return dataclasses.replace(case, targets=[dataclasses.replace(target, y=y), *parked])


def _family(name: str, title: str, case: Any, twin: Any, **axes: Axis) -> Family:
    longitudinal, limits = name.startswith("CCR"), _LIMITS | _OWN_LIMITS.get(name, {})
    return Family(name=name, title=title, axes=axes, case=case, twin=twin, limits=limits, longitudinal=longitudinal)


def _crossing_family(name: str, title: str, crossing: Crossing, *locations: float) -> Family:
    return _family(name, title, crossing.case, crossing.twin, ego_kmh=steps(10, 60, 10), location_pct=locations)


_ALL_LOCATIONS = steps(0, 100, 25)
_FAMILIES = (
    _family(
        "CCRs", "A stopped car", stopped_car, stopped_car_aside, ego_kmh=steps(10, 50, 10), location_pct=_ALL_LOCATIONS
    ),
    _family(
        "CCRm",
        "A slower car",
        slower_car,
        slower_car_aside,
        ego_kmh=steps(30, 130, 10),
        location_pct=_ALL_LOCATIONS,
    ),
    _family("CCRb", "A braking car", braking_car, steady_car, ego_kmh=steps(30, 80, 10), location_pct=_ALL_LOCATIONS),
    _family(
        "CCFtap",
        "A left turn across an oncoming car",
        turn_across_path,
        oncoming_car_waits,
        ego_kmh=(10, 15, 20),
        target_kmh=(30, 45, 60),
    ),
    _family(
        "CCCscp",
        "A crossing car",
        crossing_car,
        crossing_car_waits,
        ego_kmh=steps(20, 60, 10),
        target_kmh=steps(20, 60, 10),
        side=("left", "right"),
    ),
    _crossing_family("CPNA", "An adult from the near side", _NEARSIDE_ADULT, 25, 50, 75),
    _crossing_family("CPFA", "An adult from the far side", _FARSIDE_ADULT, 50),
    _crossing_family("CPNCO", "A child from behind parked cars", _HIDDEN_CHILD, 50),
    _crossing_family("CBNA", "A cyclist from the near side", _NEARSIDE_CYCLIST, 50, 75),
)
NCAP = Suite(name="ncap", title="Euro NCAP 2026", families=_FAMILIES, car=EGO, wheelbase=WHEELBASE)
