"""The attacking side of a driving task: its adversary, and what that remembers of the ego."""

import numpy as np
from numpy.typing import NDArray

from adv_envs._support.arrays import BoolArray, IntArray
from adv_envs.adversaries import EgoInfo, RolloutMemory, make_adversary
from adv_envs.analysis.avoidable import AvoidableOnly
from adv_envs.core.policy import check_drives_others
from adv_envs.sim.engine import Engine
from adv_envs.sim.sensors.layout import LAYOUTS
from adv_envs.waymo.config import WaymoConfig


class Attacks:
    """Asks an adversary for plans at each reset, and keeps the rollouts that it aims at.

    Attributes:
        adversary: The adversary, or None.
        probability: The chance that an episode is attacked.
        memory: The ego's last rollouts. It is state that the worlds share.
        ego: What a reactive adversary knows of the ego's policy.
    """

    def __init__(self, engine: Engine, config: WaymoConfig) -> None:
        self._engine, self._config = engine, config
        self.adversary = make_adversary(config.adversary, config.adversary_kwargs)
        if self.adversary and config.avoidable_only:
            limits = config.escape_limits()
            self.adversary = AvoidableOnly(self.adversary, limits, config.trial_setting(limits))
        self.probability = config.adversary_prob
        self.ego = EgoInfo(config.layout if config.layout in LAYOUTS else "default")
        if self.adversary:
            if self.adversary.needs_driver:
                check_drives_others("ego's policy", {"layout": config.layout, "action": config.action})
            self.adversary.check(self.ego)
        size = config.memory_size or (self.adversary.memory_size if self.adversary else 1)
        self.memory = RolloutMemory(engine.bank, size, all_egos=config.other_ego_prob > 0)

    def load(self, scenes: IntArray) -> None:
        """Start the memory of some packed scenes."""
        if self.adversary:
            self.memory.load(scenes)

    def prepare(self, scenes: IntArray) -> None:
        """Do the adversary's slow work for some loaded scenes now."""
        if self.adversary:
            self.adversary.prepare(self._engine, scenes, self.memory)

    def plan(self, worlds: IntArray, ranks: IntArray | None) -> None:
        """Ask for a plan in each of some worlds that are about to start: the best, or that of its rank."""
        if not (self.adversary and len(worlds)):
            return
        if ranks is None:
            self.adversary.attack(self._engine, worlds, self.memory)
            return
        for rank in np.unique(ranks).tolist():
            self.adversary.plan(self._engine, worlds[ranks == rank], self.memory, rank)

    def remember(self, ended: IntArray, scenes: IntArray) -> None:
        """Keep the rollouts of the episodes that have just ended on these scenes."""
        if self.adversary and not self._config.open_loop:
            self.memory.load(scenes)  # A seed for another world may have cleared it in mid-episode.
            self.memory.record(self._engine, ended)

    def why_unattacked(self, wanted: BoolArray, attacked: BoolArray, is_failure: BoolArray) -> NDArray[np.object_]:
        """Return for each of some episodes why it has no attack, or "" if it has one."""
        reasons = np.empty(len(wanted), object)
        reasons[:] = "not drawn" if self.adversary else "no adversary"
        if self.adversary:
            reasons[is_failure] = "stored failure"
            reasons[wanted] = "no avoidable attack" if self._config.avoidable_only else "no possible opponent"
            reasons[attacked] = ""
        return reasons
