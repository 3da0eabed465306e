"""An adversary that plays the plans that it is handed."""

from collections.abc import Sequence

from adv_algos.search.attackers import Plan
from adv_envs._support.arrays import IntArray
from adv_envs.adversaries import Adversary, RolloutMemory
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
