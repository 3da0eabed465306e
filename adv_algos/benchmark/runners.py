"""The simulators under test. Each runner times a slice of work on request, so that they can take turns."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from adv_algos.evaluation.policies import load_policy
from adv_algos.models.tasks import make_task
from adv_envs._support.arrays import FloatArray
from adv_envs.core.planning import Command, Planner, View
from adv_envs.scenes import SceneSet
from adv_envs.scenes.formats.scenarionet.writer import write_scenarionet
from adv_envs.waymo.backends.metadrive_stock import stock_env

ENV_ID = "AdvWaymo-v0"
_SETTLING_STEPS = 60  # After these, the worlds are at all stages of an episode, and resets come at their true rate.
_PLANNER_WORLDS = 64  # Few enough for even a slow planner to finish several batches of episodes.


def _actions(*shape: int) -> FloatArray:
    """Return the actions of every runner: a little steering and some throttle, so that episodes end in all ways."""
    return np.random.default_rng(0).uniform((-0.1, 0.0), (0.1, 0.5), (*shape, 2)).astype(np.float32)


class Runner:
    """Counts steps and the seconds they took."""

    n_threads = 1
    _env: Any

    def __init__(self) -> None:
        self.steps, self.seconds = 0, 0.0

    def run(self, seconds: float) -> None:
        """Step for about that long."""
        raise NotImplementedError


class BatchedRunner(Runner):
    """Steps an env from `gym.make_vec`. The time includes resets, and every counted step advances a world."""

    def __init__(
        self, scenes: SceneSet, n_worlds: int, adversary: str | None, n_threads: int = 1, **env_kwargs: Any
    ) -> None:
        super().__init__()
        self.n_threads = n_threads
        options: dict[str, Any] = {"data": scenes, "adversary": adversary, "n_threads": n_threads, **env_kwargs}
        self._env = gymnasium.make_vec(ENV_ID, n_worlds, autoreset_mode=AutoresetMode.SAME_STEP, **options)
        self._actions = _actions(_SETTLING_STEPS, n_worlds)
        self._env.task.preload()
        self._env.reset(seed=0)
        for actions in self._actions:
            self._env.step(actions)

    def run(self, seconds: float) -> None:
        """Step for about that long."""
        start = time.perf_counter()
        while (spent := time.perf_counter() - start) < seconds:
            self._env.step(self._actions[self.steps // self._env.num_envs % len(self._actions)])
            self.steps += self._env.num_envs
        self.seconds += spent


class SingleRunner(Runner):
    """Steps an env from `gym.make`, with its default wrappers. The time includes resets."""

    def __init__(self, scenes: SceneSet, adversary: str | None) -> None:
        super().__init__()
        self._env = gymnasium.make(ENV_ID, data=scenes, adversary=adversary)
        self._actions = list(_actions(500))
        self._env.unwrapped.task.preload()
        self._env.reset(seed=0)
        self._play()

    def run(self, seconds: float) -> None:
        """Step for about that long."""
        start = time.perf_counter()
        while (spent := time.perf_counter() - start) < seconds:
            self._play()
            self.steps += len(self._actions)
        self.seconds += spent

    def _play(self) -> None:
        for action in self._actions:
            _, _, terminated, truncated, _ = self._env.step(action)
            if terminated or truncated:
                self._env.reset()


class IdlePlanner(Planner):
    """Does nothing, so that its speed is that of the planner interface."""

    def plan(self, view: View) -> Command:
        """Roll straight on."""
        return Command(0.0, 0.0)


class PlannerRunner(Runner):
    """Lets a planner play batches of episodes, as an evaluation does. The time includes resets and briefings."""

    def __init__(self, scenes: SceneSet, n_worlds: int, planner: Any) -> None:
        super().__init__()
        self._task = make_task(ENV_ID, min(n_worlds, _PLANNER_WORLDS), data=scenes, adversary=None, n_threads=1)
        self._task.preload()
        self._task.seed(range(self._task.n_worlds))
        self._policy = load_policy(planner).on(self._task)
        self._counts = self._play()
        next(self._counts)  # It may compile.

    def run(self, seconds: float) -> None:
        """Step for about that long."""
        start = time.perf_counter()
        while (spent := time.perf_counter() - start) < seconds:
            self.steps += next(self._counts)
        self.seconds += spent

    def _play(self) -> Iterator[int]:
        """Yield the number of worlds that each step advances."""
        task = self._task
        actions = np.zeros((task.n_worlds, 2), np.float32)
        while True:
            task.reset(task.all_worlds)
            driver = self._policy.driver(task, task.all_worlds)
            while len(running := task.running()):
                actions[running] = driver.act(None, running)
                task.advance(actions)
                yield len(running)


class MetaDriveRunner(Runner):
    """Plays each scene once in stock MetaDrive, with our sensors and all vehicles. Its resets are not timed."""

    def __init__(self, scenes: SceneSet, n_turns: int) -> None:
        super().__init__()
        self._folder = tempfile.TemporaryDirectory()
        write_scenarionet(((scene, "") for scene in scenes), Path(self._folder.name))
        self._env = stock_env(self._folder.name, len(scenes))
        self._turns = np.array_split(np.arange(len(scenes)), n_turns)
        self._actions = _actions(500)

    def run(self, seconds: float) -> None:
        """Play the next share of the scenes, however long that takes."""
        for scene in self._turns.pop(0).tolist():
            self._env.reset(seed=scene)
            start, ended = time.perf_counter(), False
            while not ended:
                _, _, terminated, truncated, _ = self._env.step(self._actions[self.steps % len(self._actions)])
                self.steps, ended = self.steps + 1, terminated or truncated
            self.seconds += time.perf_counter() - start

    def close(self) -> None:
        """Stop the engine and delete the exported scenes."""
        self._env.close()
        self._folder.cleanup()
