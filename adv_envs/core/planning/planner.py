"""The two classes from which users derive their planners."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any

from adv_envs.core.planning.answers import Answer
from adv_envs.core.planning.inputs import Briefing, View
from adv_envs.sim.dynamics.specification import Vehicle


class Planner(abc.ABC):
    """The base class of a planner, which drives the ego, the vehicle under test, for one episode.

    Each episode has an instance of its own. Given a class, it is made without arguments, and given an instance, it is
    a deep copy. So load what is large, such as weights, once outside the instance.

    Attributes:
        has_memory: Set it to False if an answer depends only on the briefing and the view at hand. A search can then
            start the planner in the middle of an episode, which is faster.
        vehicle: The car that the planner was built for, as the environment's argument `vehicle` takes it. It is that
            argument's default wherever the planner is the policy.
    """

    has_memory: bool = True
    vehicle: Vehicle | Mapping[str, Any] | str | None = None

    def reset(self, briefing: Briefing) -> None:  # noqa: B027
        """Prepare for the episode. It is called once, before the first `plan`."""

    @abc.abstractmethod
    def plan(self, view: View) -> Answer:
        """Return a `Command` or a `Trajectory`. It is called every 0.1 s."""


class BatchPlanner(abc.ABC):
    """Drives the egos of several episodes that start together, so that a network can run once for all of them.

    Each batch has an instance of its own. That, `has_memory` and `vehicle` work as for a `Planner`.
    """

    has_memory: bool = True
    vehicle: Vehicle | Mapping[str, Any] | str | None = None

    def reset(self, briefings: Sequence[Briefing]) -> None:  # noqa: B027
        """Prepare for one episode for each briefing. It is called once, before the first `plan`."""

    @abc.abstractmethod
    def plan(self, views: Sequence[View], episodes: Sequence[int]) -> Sequence[Answer]:
        """Return a `Command` or a `Trajectory` for each view.

        Args:
            views: A view for each episode that still runs.
            episodes: The index of each of those episodes among the briefings.
        """
