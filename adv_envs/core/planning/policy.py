"""A planner as a `Policy`, and the drivers that run its instances."""

import abc
import copy
import dataclasses
import inspect
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from adv_envs._support.arrays import BoolArray, FloatArray, IntArray
from adv_envs.core.driver import Driver
from adv_envs.core.planning.briefings import setting_of
from adv_envs.core.planning.commands import AnswerError, commands_for
from adv_envs.core.planning.inputs import View
from adv_envs.core.planning.planner import BatchPlanner, Planner
from adv_envs.core.planning.views import Viewer
from adv_envs.core.policy import Policy
from adv_envs.core.task import BatchedTask, Observations
from adv_envs.core.user_code import PolicyCall
from adv_envs.errors import InputError, PolicyError
from adv_envs.sim.dynamics.specification import Vehicle, checked_vehicle


@dataclasses.dataclass(frozen=True, eq=False)
class PlannerPolicy(Policy):
    """A `Planner` or a `BatchPlanner`.

    Attributes:
        source: Its class, or the instance of which each episode gets a copy.
        vehicle: The car that it was built for, or None.
    """

    name: str
    source: Any
    has_memory: bool = True
    vehicle: Vehicle | str | None = None
    reads_observations = False

    @classmethod
    def of(cls, source: Any, name: str) -> Self:
        """Return the policy for a planner's class or instance, or refuse one that cannot start."""
        subject = f"The planner {name!r}"
        sample = _new_instance(source, subject)
        try:
            return cls(name, source, bool(sample.has_memory), checked_vehicle(sample.vehicle))
        except InputError as error:
            raise PolicyError(f"{subject} asks for an impossible vehicle. {error}") from error

    def on(self, task: BatchedTask) -> Self:
        """Refuse a task that has no car to steer."""
        if not hasattr(task, "actions_for"):
            raise InputError(f"The planner {self.name!r} drives a car through scenes. Use it in AdvWaymo-v0.")
        return self

    def predict(self, observations: Observations, state: Any, episode_start: BoolArray) -> tuple[Any, Any]:
        """Refuse the call, because observations are not enough for a planner."""
        raise InputError(
            f"The planner {self.name!r} needs views, and cannot act on observations. Give it as the ego's policy, or "
            "call adv_envs.start_planner in a loop of your own."
        )

    def driver(self, task: BatchedTask, worlds: IntArray) -> Driver:
        """Brief new instances of the planner on the episodes in some worlds."""
        kind = self.source if inspect.isclass(self.source) else type(self.source)
        return (_BatchDriver if issubclass(kind, BatchPlanner) else _EpisodeDriver)(self, task, worlds)


def _new_instance(source: Any, subject: str) -> Any:
    if inspect.isclass(source):
        with PolicyCall(subject, " on construction"):
            return source()
    with PolicyCall(subject, " when it was copied for an episode (give its class to avoid the copy)"):
        return copy.deepcopy(source)


class _PlanningDriver(Driver):
    """Shows planners their views, and turns their answers into actions."""

    def __init__(self, policy: PlannerPolicy, task: Any, worlds: IntArray) -> None:
        self.has_memory, self._task = policy.has_memory, task
        settings = [setting_of(task.engine, world) for world in worlds.tolist()]
        self._briefings = [setting.briefing for setting in settings]
        self._subjects = [f"The planner {policy.name!r} in scene {setting.scene_id!r}" for setting in settings]
        self._origins = np.array([setting.origin for setting in settings]).reshape(-1, 2)
        self._viewer = Viewer(task.engine, worlds, self._origins)
        self._episode_of_world = np.zeros(task.n_worlds, np.int64)
        self._episode_of_world[worlds] = np.arange(len(worlds))

    def act(self, observations: Observations, running: IntArray) -> FloatArray:
        """Return the actions."""
        running, episodes = running.astype(np.int64), self._episode_of_world[running]
        views = self._viewer.views(episodes)
        times = [view.time for view in views]
        answers = self._answers(views, episodes.tolist())
        try:
            commands = commands_for(answers, self._task.engine.worlds, running, self._origins[episodes])
        except AnswerError as error:
            subject, time = self._subjects[episodes[error.row]], times[error.row]
            raise PolicyError(f"{subject} returned {error.given} at {time:.1f} s. {error.remedy}") from error.__cause__
        actions: FloatArray = self._task.actions_for(running, commands)
        return actions

    @abc.abstractmethod
    def _answers(self, views: list[View], episodes: list[int]) -> Sequence[Any]:
        """Return one unchecked answer for each view."""


class _EpisodeDriver(_PlanningDriver):
    """Runs a `Planner` for each episode."""

    def __init__(self, policy: PlannerPolicy, task: BatchedTask, worlds: IntArray) -> None:
        super().__init__(policy, task, worlds)
        self._planners: list[Planner] = [_new_instance(policy.source, subject) for subject in self._subjects]
        for planner, briefing, subject in zip(self._planners, self._briefings, self._subjects, strict=True):
            with PolicyCall(subject, " in reset"):
                planner.reset(briefing)

    def _answers(self, views: list[View], episodes: list[int]) -> list[Any]:
        answers = []
        for view, episode in zip(views, episodes, strict=True):
            with PolicyCall(self._subjects[episode], f" at {view.time:.1f} s"):
                answers.append(self._planners[episode].plan(view))
        return answers


class _BatchDriver(_PlanningDriver):
    """Runs one `BatchPlanner` for all episodes."""

    def __init__(self, policy: PlannerPolicy, task: BatchedTask, worlds: IntArray) -> None:
        super().__init__(policy, task, worlds)
        subject = self._subject(range(len(worlds)))
        self._planner: BatchPlanner = _new_instance(policy.source, subject)
        with PolicyCall(subject, " in reset"):
            self._planner.reset(list(self._briefings))

    def _answers(self, views: list[View], episodes: list[int]) -> Sequence[Any]:
        subject, count, occasion = self._subject(episodes), len(views), f" at {views[0].time:.1f} s"
        with PolicyCall(subject, occasion):
            answers: Any = self._planner.plan(views, episodes)
        if not isinstance(answers, list | tuple) or len(answers) != count:
            given = f"{len(answers)} answers" if isinstance(answers, list | tuple) else f"a {type(answers).__name__}"
            raise PolicyError(f"{subject} returned {given}{occasion}. Return a list of {count}, one for each view.")
        return answers

    def _subject(self, episodes: Sequence[int]) -> str:
        others = f" and {len(episodes) - 1} more of its batch" if len(episodes) > 1 else ""
        return self._subjects[episodes[0]] + others
