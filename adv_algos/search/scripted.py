"""An adversary and a policy that repeat what they are handed, so that an episode of the search happens again."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from adv_algos.search.attackers import Plan
from adv_envs._support.arrays import BoolArray, FloatArray, IntArray
from adv_envs.adversaries import Adversary, RolloutMemory
from adv_envs.core.driver import Driver
from adv_envs.core.policy import Policy
from adv_envs.core.task import BatchedTask, Observations
from adv_envs.sim.engine import Engine


class ScriptedAdversary(Adversary):
    """Gives each world its `plans` at the next reset. The first of a world's plans is its opponent's.

    Unlike other adversaries it holds more than settings, so it serves only one task.
    """

    def __init__(self) -> None:
        self.plans: dict[int, Sequence[Plan]] = {}

    def attack(self, engine: Engine, worlds: IntArray, memory: RolloutMemory) -> None:
        """Set the plans, also those of added road users."""
        engine.reserve_plans(max(map(len, self.plans.values()), default=1))
        state, _, planned, poses, _ = engine.worlds
        for world in worlds.tolist():
            plans = self.plans.get(world, ())
            state["n_plans"][world] = len(plans)
            for index, plan in enumerate(plans):
                planned[world, index] = (plan.track, plan.size[0] / 2, plan.size[1] / 2, plan.kind)
                poses[world, index, : len(plan.poses)] = plan.poses


class ScriptedPolicy(Policy):
    """Repeats the actions that a policy once took in each world, since one that draws random numbers would not."""

    name = "scripted"
    reads_observations = False

    def __init__(self, actions: Mapping[int, FloatArray]) -> None:
        self._actions = actions

    def predict(self, observations: Observations, state: Any, episode_start: BoolArray) -> tuple[Any, Any]:
        """Refuse the call, because the actions belong to worlds and not to observations."""
        raise TypeError("A scripted policy acts only through its driver.")

    def driver(self, task: BatchedTask, worlds: IntArray) -> Driver:
        """Return a driver that starts at the first actions."""
        return _ScriptedDriver(self._actions)


class _ScriptedDriver(Driver):
    def __init__(self, actions: Mapping[int, FloatArray]) -> None:
        self._actions, self._step = actions, 0

    def act(self, observations: Observations, running: IntArray) -> FloatArray:
        """Return each world's next action. The last one is held."""
        step, self._step = self._step, self._step + 1
        return np.array([self._actions[world][min(step, len(self._actions[world]) - 1)] for world in running.tolist()])
