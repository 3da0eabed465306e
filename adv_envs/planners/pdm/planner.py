"""`PDM`: the planner around the kernels."""

import math
import weakref

import numpy as np

from adv_envs._support.arrays import Records
from adv_envs.core.planning.answers import Command
from adv_envs.core.planning.inputs import Briefing, View
from adv_envs.core.planning.planner import Planner
from adv_envs.planners.pdm.choice import choose
from adv_envs.planners.pdm.course import build_course
from adv_envs.planners.pdm.forecasts import FORECAST, N_STEPS, Forecasts
from adv_envs.planners.pdm.pace import Manner
from adv_envs.planners.pdm.proposals import EGO_STATE, PROPOSAL

MANNERS = tuple(Manner(share) for share in (1.0, 0.8, 0.6, 0.4, 0.2))
EMERGENCY_MANNERS = (
    Manner(0.0, urgency=3.0),
    Manner(1.08, max_acceleration=2.9, max_jerk=8.0, headway=0.2, urgency=4.0),  # It hurries out of the way.
    Manner(0.0, max_braking=6.0, max_jerk=8.0, urgency=2.8),
    Manner(0.0, max_braking=math.inf, max_jerk=1000.0, urgency=2.0),
)
OFFSETS = (0.0, 1.0, -1.0)  # m to the left
DEFAULT_LIMIT = 50 / 3.6  # m/s
_REAR_AXLE = 0.574  # of the wheelbase, behind the centre
_AMBER_BRAKING = 3.0  # m/s^2

_courses: weakref.WeakKeyDictionary[Briefing, Records] = weakref.WeakKeyDictionary()


class PDM(Planner):
    """Rolls out IDM at five speeds on three offsets for 4 s, and takes the first step of the best.

    Others are forecast at constant velocity. A proposal's score has factors for collision and for leaving the road,
    and adds up progress, time to collision and comfort as 5:5:2. If even the best soon collides, it also tries to stop
    and to hurry out of the way, and takes the gentlest of those that helps.
    """

    has_memory = False

    def reset(self, briefing: Briefing) -> None:
        """Lay out the course."""
        car = briefing.vehicle
        self._ego = np.zeros(1, EGO_STATE)
        self._ego["half_length"], self._ego["half_width"] = car.length / 2, car.width / 2
        self._ego["rear_axle"], self._ego["top_speed"] = _REAR_AXLE * car.wheelbase, car.top_speed
        self._ego["max_acceleration"], self._ego["max_braking"] = car.max_acceleration, car.max_braking
        if briefing not in _courses:
            _courses[briefing] = build_course(briefing, _REAR_AXLE * car.wheelbase)
        self._car, self._course, self._origin = car, _courses[briefing], briefing.route[0]
        self._has_limit = briefing.route_speed_limits.any()
        self._proposals = _proposals(MANNERS), _proposals(EMERGENCY_MANNERS)

    def plan(self, view: View) -> Command:
        """Return the first command of the best proposal."""
        ego, objects, state = view.ego, view.objects, self._ego[0]
        state["along"], state["speed"] = ego.along, ego.speed
        # In a bend, part of the pull toward its centre points backward along the body, without slowing the car.
        state["acceleration"] = ego.acceleration + state["rear_axle"] * ego.yaw_rate**2
        state["stop_line"] = self._stop_line(view)
        if not self._has_limit:
            state["default_limit"] = _default_limit(view)
        x, y = (ego.position - self._origin).tolist()
        others = objects.positions - self._origin, objects.headings, objects.velocities, objects.sizes
        forecasts = Forecasts(np.empty((N_STEPS, len(objects)), FORECAST), np.zeros(N_STEPS, np.int64))
        pose, spare = (x, y, ego.heading), np.zeros(1, FORECAST)
        return Command(*choose(*self._proposals, self._course, self._ego, pose, *others, forecasts, spare))

    def _stop_line(self, view: View) -> float:
        """Return where the next light is at which the ego must and can stop [m along the route], or infinity."""
        ego, lights = view.ego, view.lights
        if not len(lights):
            return math.inf
        is_red = lights.is_red
        for light in np.flatnonzero(lights.on_route & (is_red | lights.is_amber)):
            # Once it has begun to brake for amber, it must not change its mind.
            is_decided = is_red[light] or ego.acceleration < -1.0
            braking = self._car.max_braking if is_decided else min(_AMBER_BRAKING, self._car.max_braking)
            if ego.speed**2 < 2 * braking * (lights.along[light] - ego.along):
                return float(lights.along[light])
        return math.inf


def _proposals(manners: tuple[Manner, ...]) -> Records:
    """Return a PROPOSAL for each manner on each offset."""
    proposals = np.zeros(len(manners) * len(OFFSETS), PROPOSAL)
    proposals[[*Manner._fields, "offset"]] = [(*manner, offset) for manner in manners for offset in OFFSETS]
    return proposals


def _default_limit(view: View) -> float:
    """Return the speed limit on a route that has none: 50 km/h, or the pace of the ego or its traffic if higher."""
    speeds = view.objects.velocities @ (math.cos(view.ego.heading), math.sin(view.ego.heading))
    faster = speeds[speeds > DEFAULT_LIMIT]
    return max(DEFAULT_LIMIT, view.ego.speed, float(faster.mean()) if len(faster) else 0.0)
