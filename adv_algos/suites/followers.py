"""An ACC follower as the driver of a longitudinal case."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from adv_algos.models.tasks import make_task
from adv_envs._support.arrays import BoolArray, FloatArray, IntArray, Records
from adv_envs.acc import stepping, vehicle
from adv_envs.core.driver import Driver
from adv_envs.core.policy import Policy
from adv_envs.core.task import BatchedTask, Observations
from adv_envs.errors import InputError
from adv_envs.scenes.suites.roads import LANE_WIDTH
from adv_envs.sim.state import DT, EGO

FOLLOWER_ENV = "ACCFollower-v0"
_CRUISE_GAIN = 1.0  # m/s^2 for each m/s below the set speed
_STEADY_HEADWAY = 2.0  # s; without a lead, the follower is shown one that asks nothing of it


@dataclasses.dataclass(frozen=True, eq=False)
class CruiseControl(Policy):
    """Drives straight on at the test's speed, and slower where a follower asks for that behind its lead.

    Attributes:
        follower: A policy of `ACCFollower-v0`.
        env_kwargs: That environment's arguments for it.
    """

    name: str
    follower: Policy
    env_kwargs: Mapping[str, Any]
    reads_observations = False

    def predict(self, observations: Observations, state: Any, episode_start: BoolArray) -> tuple[Any, Any]:
        """Refuse the call, because the follower does not read a driver's observations."""
        raise InputError(f"The follower {self.name!r} cannot act on the observations of a driver.")

    def driver(self, task: BatchedTask, worlds: IntArray) -> Driver:
        """Return the driver for all worlds of a task."""
        return _FollowerDriver(self, task)


class _FollowerDriver(Driver):
    """Runs the follower in its own environment, so that it keeps its 25 Hz, its brakes' lag and its cages.

    Before each of the engine's steps, that environment is given the gap and both speeds.
    """

    def __init__(self, policy: CruiseControl, task: Any) -> None:
        self._task, self._step = task, 0
        self._set_speeds = task.engine.worlds.actors["vx"][:, EGO].astype(float)
        self._lane = lane = make_task(FOLLOWER_ENV, task.n_worlds, **policy.env_kwargs)
        lane.seed([0] * lane.n_worlds)
        lane.reset(lane.all_worlds)
        cars = lane.episodes
        cars["lead"], cars["lead_slowest"], cars["lead_fastest"], cars["friction"] = stepping.GIVEN, 0.0, np.inf, 1.0
        self._follower = policy.follower.on(lane).driver(lane, lane.all_worlds)

    def act(self, observations: Observations, running: IntArray) -> FloatArray:
        """Return the actions that give the follower's mean acceleration over this step."""
        worlds, cars = self._task.engine.worlds, self._lane.episodes
        speeds = np.hypot(worlds.actors["vx"][:, EGO], worlds.actors["vy"][:, EGO]).astype(float)
        gaps, lead_speeds = _leads(worlds.actors, worlds.state["n_actors"])
        has_lead = np.isfinite(gaps)
        cars["gap"] = np.where(has_lead, gaps, _STEADY_HEADWAY * np.maximum(speeds, 1.0))
        cars["speed"], cars["lead_speed"] = speeds, np.where(has_lead, lead_speeds, speeds)
        first, last = (int(step * DT / vehicle.DT + 1e-6) for step in (self._step, self._step + 1))
        for _ in range(first, last):
            cars["gap"] = np.maximum(cars["gap"], 0.01)  # Only the engine decides what is a crash.
            cars["terminated"] = cars["truncated"] = False
            self._lane.step(self._follower.act(self._lane.observe(self._lane.all_worlds), self._lane.all_worlds))
        self._step += 1
        cruising = _CRUISE_GAIN * (self._set_speeds - speeds)
        following = np.where(has_lead, (cars["speed"] - speeds) / ((last - first) * vehicle.DT), np.inf)
        cars["acceleration"] = np.where(has_lead, np.minimum(cars["acceleration"], cruising), 0.0)
        commands = np.column_stack([np.minimum(following, cruising), np.zeros(len(speeds))])
        actions: FloatArray = self._task.actions_for(running, commands[running])
        return actions


def _leads(actors: Records, counts: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the gap to the nearest road user ahead that reaches into the ego's lane, or infinity, and its speed."""
    ego = actors[:, EGO, None]
    gaps = actors["x"] - ego["x"] - actors["half_length"] - ego["half_length"]
    in_lane = np.abs(actors["y"]) - actors["half_width"] < LANE_WIDTH / 2
    present = actors["valid"] & (np.arange(actors.shape[1]) < counts[:, None])
    gaps = np.where(present & in_lane & (gaps > 0), gaps, np.inf)
    nearest = (np.arange(len(actors)), gaps.argmin(axis=1))
    return gaps[nearest], actors["vx"][nearest]
