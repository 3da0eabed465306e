"""Penalties for a rough ride, speeding, running a red light and carelessness. Each is off by default."""

import math

import numpy as np

from adv_envs._support.arrays import BoolArray, FloatArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.analysis import comfort
from adv_envs.sim.engine import Engine
from adv_envs.sim.geometry import turn_between
from adv_envs.sim.map.lights import enters_on_red
from adv_envs.sim.map.routes import ego_route
from adv_envs.sim.state import DT, EGO, Packed, Worlds
from adv_envs.waymo.carelessness import carelessness
from adv_envs.waymo.config import CONDUCT_PENALTIES, WaymoConfig

_NAMES = ("comfort_penalty", "speeding_penalty", "red_light_penalty")
_BOUNDS = {
    "braking": comfort.MAX_BRAKING,
    "acceleration": comfort.MAX_ACCELERATION,
    "sideways": comfort.MAX_SIDEWAYS,
    "jerk": comfort.MAX_JERK,
    "yaw_rate": comfort.MAX_YAW_RATE,
}
_SETTING = np.dtype([(name, "f8") for name in (*_NAMES, *_BOUNDS)])
_FREE_SHARE = 0.6  # Of each bound of comfort, this much costs nothing, and the whole bound costs the whole penalty.
_RECENT, _EARLIER = 3, 7  # The steps over which the present acceleration is measured, and the one before it.
_JERK_TIME = 0.75  # s; smoothed as the measure of comfort does, a jump in acceleration seems to take this long
_SPEEDING_SHARE = 0.1  # So far above the limit costs the whole penalty.


class Penalties:
    """Takes the penalties off each step's reward."""

    def __init__(self, engine: Engine, config: WaymoConfig) -> None:
        self._engine, self._config = engine, config
        self.are_on = any(getattr(config, name) for name in CONDUCT_PENALTIES)
        self._setting = np.array([(*(getattr(config, name) for name in _NAMES), *_BOUNDS.values())], _SETTING)

    def charge(self, before: Records, rewards: FloatArray) -> None:
        """Lower the rewards of the step that has just been taken, given the EPISODEs as they were before it."""
        engine, ran = self._engine, before["started"] & ~(before["terminated"] | before["truncated"])
        engine.run(_charge, len(rewards), self._setting, ran, before["along"].copy(), rewards)
        if self._config.careless_penalty:
            rewards[ran] -= self._config.careless_penalty * carelessness(engine, ran.nonzero()[0])


@kernel
def _charge(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    settings: Records,
    ran: BoolArray,
    along_before: FloatArray,
    rewards: FloatArray,
) -> None:
    setting = settings[0]
    for w in range(begin, end):
        world, ego = worlds.state[w], worlds.actors[w, EGO]
        if not ran[w] or world.step <= packed.index[world.scene].held_steps:
            continue
        trail = worlds.trails[w, packed.index[world.scene].held_steps : world.step + 1]
        limit = ego_route(packed, world)[ego.cursor].limit
        speeding = min(max(_speed(trail[-1]) / limit - 1, 0.0) / _SPEEDING_SHARE, 1.0) if limit > 0 else 0.0
        rewards[w] -= setting.comfort_penalty * _roughness(trail, setting) + setting.speeding_penalty * speeding
        if enters_on_red(packed, world, ego, along_before[w]):
            rewards[w] -= setting.red_light_penalty


@kernel
def _speed(pose: Record) -> float:
    return float(pose.vx * pose.cos + pose.vy * pose.sin)


@kernel
def _roughness(trail: Records, bounds: Record) -> float:
    """Return how rough the last steps of two or more POSEs were: 1 at a bound of comfort, and under 2 beyond it."""
    last = len(trail) - 1
    middle = max(last - _RECENT, 0)
    first, seconds = max(middle - _EARLIER, 0), (last - middle) * DT
    acceleration = (_speed(trail[last]) - _speed(trail[middle])) / seconds
    yaw_rate = abs(turn_between(trail[middle], trail[last])) / seconds
    share = max(-acceleration / bounds.braking, acceleration / bounds.acceleration, yaw_rate / bounds.yaw_rate)
    share = max(share, _speed(trail[last]) * yaw_rate / bounds.sideways)
    if first < middle:
        earlier = (_speed(trail[middle]) - _speed(trail[first])) / ((middle - first) * DT)
        share = max(share, abs(acceleration - earlier) / _JERK_TIME / bounds.jerk)
    excess = max(share - _FREE_SHARE, 0.0) / (1 - _FREE_SHARE)
    # It levels off, or braking as hard as an emergency needs would cost more than the crash.
    return excess if excess <= 1 else 2 - math.exp(1 - excess)
