"""What an adversary is."""

import abc
import dataclasses
from typing import Any

from adv_envs._support.arrays import IntArray
from adv_envs.adversaries.memory import RolloutMemory
from adv_envs.sim.engine import Engine


@dataclasses.dataclass
class EgoInfo:
    """What a task tells a reactive adversary.

    Attributes:
        layout: The layout in which opponents observe. It is the ego's, or "default" if that has no rays.
        driver: The ego's policy, if it was shared: an object with SB3's `predict`.
        states: The states of recurrent policies that drive opponents. Snapshots do not hold them.
    """

    layout: str = "default"
    driver: Any = None
    states: dict[Any, Any] = dataclasses.field(default_factory=dict)


class Adversary(abc.ABC):
    """Plans an attack at the start of an episode and, if it is reactive, changes it at each step.

    An adversary holds settings only. Its plans live in the worlds and its memory in the task, so one object can serve
    many environments, and a snapshot of a world includes the attack.

    Attributes:
        memory_size: How many of the ego's last drives on each scene it aims at, unless the env says otherwise.
        ranked: Whether `alternative` has further plans.
        reactive: Whether `react` is called.
        needs_driver: Whether it drives with the ego's own policy.
    """

    memory_size = 1
    ranked = False
    reactive = False
    needs_driver = False

    def check(self, ego: EgoInfo) -> None:  # noqa: B027
        """Raise `InputError` if this adversary cannot attack an ego like this one."""

    def prepare(self, engine: Engine, scenes: IntArray, memory: RolloutMemory) -> None:  # noqa: B027
        """Do any slow work for some scenes in advance. It is not always called, so `attack` must work without it."""

    @abc.abstractmethod
    def attack(self, engine: Engine, worlds: IntArray, memory: RolloutMemory) -> None:
        """Give one or more road users a plan in each world, which is about to start; see `Engine.script_opponent`.

        A world that gets no plan runs unattacked and reports that its scene has no possible opponent.
        """

    def alternative(self, engine: Engine, worlds: IntArray, memory: RolloutMemory, rank: int) -> None:  # noqa: B027
        """Attack with the plan that is best after `rank` others. By default there is no such plan."""

    def plan(self, engine: Engine, worlds: IntArray, memory: RolloutMemory, rank: int = 0) -> None:
        """Call `attack` for rank 0, and else `alternative`."""
        if rank:
            self.alternative(engine, worlds, memory, rank)
        else:
            self.attack(engine, worlds, memory)

    def react(self, engine: Engine, worlds: IntArray, ego: EgoInfo) -> None:  # noqa: B027
        """Write the opponent's next pose into the plan of each of the worlds, which are about to step."""

    def settle(self, engine: Engine, worlds: IntArray) -> None:  # noqa: B027
        """Stop reacting in the worlds, and leave each a plan that goes on smoothly to the scene's end."""
