"""What an adversary is."""

import abc

from adv_envs.adversaries.memory import RolloutMemory
from adv_envs.arrays import IntArray
from adv_envs.sim.engine import Engine


class Adversary(abc.ABC):
    """Plans an attack at the start of an episode.

    An adversary holds settings only. Its plans live in the worlds and its memory in the task, so one object can serve
    many environments, and a snapshot of a world includes the attack.

    Attributes:
        memory_size: How many of the ego's last rollouts on each scene it aims at, unless the env says otherwise.
    """

    memory_size = 1

    def prepare(self, engine: Engine, scenes: IntArray, memory: RolloutMemory) -> None:  # noqa: B027
        """Do any slow work for some scenes now. Called only to preload; `attack` must work without it."""

    @abc.abstractmethod
    def attack(self, engine: Engine, worlds: IntArray, memory: RolloutMemory) -> None:
        """Script an opponent in each of the worlds, which are about to start; see `Engine.script_opponent`.

        A world that gets no script runs unattacked and reports that its scene has no possible opponent.
        """
