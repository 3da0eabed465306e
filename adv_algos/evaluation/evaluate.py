"""Scores a policy on each scene of a set and, where there is an adversary, again under an attack aimed at it."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from adv_algos.common.torch_threads import torch_threads
from adv_algos.evaluation.metrics import summarize
from adv_algos.evaluation.notebook import episodes_frame, summary_html
from adv_algos.evaluation.policies import DEFAULT_ENV, load_policy
from adv_algos.evaluation.selection import LeftOut, Selection, screen, select
from adv_algos.models.tasks import make_task, task_class, with_loaded_policies
from adv_envs._support.arguments import check_number
from adv_envs._support.watchdog import limiting_calls
from adv_envs.analysis.realism import realism
from adv_envs.core.config import SceneConfig
from adv_envs.core.policy import Policy
from adv_envs.core.rollout import Step, roll_out
from adv_envs.core.task import BatchedTask, Columns, as_dicts
from adv_envs.errors import SceneError
from adv_envs.scenes.loading import drivable_split

if TYPE_CHECKING:
    import pandas as pd

_MAX_WORLDS = 256
DEFAULT_EPISODES = 100  # A task without scenes plays this many.
MAX_EPISODES = 1_000_000  # Each episode's result is kept in memory.


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """The result of an evaluation.

    Episodes are stored as columns: an array for each key of the last info, and `scene`, `return`, `cost` and `length`.

    Attributes:
        policy: The policy's name.
        datasets: The names of the datasets that the scenes come from.
        unattacked: The episodes without attack.
        attacked: The episodes on the same scenes under attack, or None if there was no adversary.
        task_type: The class of the task, which says what to report.
        ineligible: How many scenes were left out because no episode can start on them.
        realism: How far the opponents' motion is from their logs; see `adv_envs.analysis.realism`.
        left_out: The scenes that the policy's run saw, and those that cannot test a policy.
    """

    policy: str
    datasets: list[str]
    unattacked: Columns
    attacked: Columns | None
    task_type: type[BatchedTask]
    ineligible: int = 0
    realism: dict[str, float] | None = None
    left_out: LeftOut = dataclasses.field(default_factory=LeftOut)

    def summary(self) -> dict[str, Any]:
        """Return the rates as `adv eval --json` prints them.

        With an adversary they are the rates under attack, and the key "unattacked" holds those without it.
        """
        unattacked = summarize(self.unattacked, self.task_type)
        if self.ineligible:
            unattacked["ineligible"] = self.ineligible
        if self.attacked is None:
            return unattacked
        return summarize(self.attacked, self.task_type) | {"realism": self.realism, "unattacked": unattacked}

    def to_dataframe(self) -> "pd.DataFrame":
        """Return a row for each episode, with the column `under_attack` before those of the episodes."""
        return episodes_frame(self.unattacked, self.attacked)

    def _repr_html_(self) -> str:
        return summary_html(self.policy, self.datasets, self.summary(), self.left_out.sentences())


class Evaluator:
    """Evaluates policies on one set of scenes. It keeps the packed scenes between calls.

    Args:
        env_id: The environment.
        max_worlds: The most scenes to play at once.
        **env_kwargs: The environment's arguments. To score an autopilot such as "idm", include `autopilot`.
    """

    def __init__(self, env_id: str = DEFAULT_ENV, max_worlds: int = _MAX_WORLDS, **env_kwargs: Any) -> None:
        task_type = task_class(env_id)
        env_kwargs = with_loaded_policies(env_id, env_kwargs | dict(task_type.evaluation_arguments))
        config = task_type.config_class.from_keywords(env_kwargs)
        max_worlds = min(max_worlds, task_type.most_parallel_worlds(config))
        if isinstance(config, SceneConfig):
            scenes = drivable_split(config.source(), config.split, config.skip_bad)
            env_kwargs |= {"data": scenes, "split": "all", "skip_bad": False}
            max_worlds = min(len(scenes), max_worlds)
        self.task: Any = make_task(env_id, max_worlds, **env_kwargs)
        self.scenes: Any = self.task.scenes

    def run(
        self,
        policy: Policy,
        episodes: int | None = None,
        seed: int = 0,
        progress: bool = False,
        with_realism: bool = True,
        scenes: Sequence[int] | None = None,
        assess: bool = True,
    ) -> Evaluation:
        """Let a policy play the scenes in order.

        Args:
            policy: A policy from `load_policy`.
            episodes: How many episodes to play. The default is one for each scene, or 100 for a task without scenes.
            seed: Episode i gets the seed `seed + i`.
            progress: Whether to show a progress bar on a terminal.
            with_realism: Whether to compare the opponents' motion with their logs.
            scenes: The indices of the scenes to play. The default is all that can test a policy.
            assess: Whether to add the figures that need a replay of each episode, such as conduct.
        """
        check_episodes(episodes)
        scenes = self._testable if scenes is None else scenes
        playable = np.intersect1d(self.task.playable(), np.array(scenes, int))
        if self.scenes and not len(playable):
            raise SceneError(f"No episode can start on any of the {len(scenes)} scenes. Give other data.")
        count = (len(playable) or DEFAULT_EPISODES) if episodes is None else episodes
        order = np.resize(playable, count) if self.scenes else np.arange(count)
        batch_size = self.task.n_worlds
        unattacked, attacked, motions = [], [], []
        with tqdm(
            total=count, desc="Evaluating", unit="episode", delay=1, leave=False, disable=None if progress else True
        ) as bar:
            for start in range(0, count, batch_size):
                passes = self.play(policy, order[start : start + batch_size].tolist(), seed + start, assess=assess)
                unattacked.append(passes[0])
                lengths = passes[0]["length"]
                if self.task.has_adversary:
                    attacked.append(passes[1])
                    if with_realism:
                        motions += self.task.opponent_motions(np.arange(len(lengths)), lengths)
                bar.update(len(lengths))
        return Evaluation(
            policy=policy.name,
            datasets=self.scenes.datasets if self.scenes else [],
            unattacked=_joined(unattacked),
            attacked=_joined(attacked) if attacked else None,
            task_type=type(self.task),
            ineligible=len(scenes) - len(playable) if self.scenes else 0,
            realism=realism(motions),
        )

    @functools.cached_property
    def _testable(self) -> Sequence[int]:
        """The indices of the scenes that can test a policy, or of all scenes if none can, so that training goes on."""
        everything = range(len(self.scenes or ()))
        return screen(type(self.task), self.scenes, everything)[0] or everything

    @torch_threads()
    def play(
        self,
        policy: Policy,
        scenes: Sequence[int],
        seed: int,
        watch: Callable[[], Any] | None = None,
        assess: bool = False,
    ) -> list[Columns]:
        """Play distinct scenes without attack, and again under attack if there is an adversary. Return each pass.

        In the last pass, `watch` is called whenever a frame is due, from the reset to the episodes' end. With `assess`,
        each pass also has the columns of the task's `assess`.
        """
        check_number("seed", seed, 0, integer=True)
        task = self.task
        seeds = [seed + world for world in range(task.n_worlds)]
        task.seed(seeds)
        options: list[dict[str, Any]] = [{"scene": scene} if self.scenes else {} for scene in scenes]
        passes = []
        if task.has_adversary:
            unattacked = [world_options | {"attack": False} for world_options in options]
            passes.append(self._play_once(policy, scenes, unattacked, None, assess))
            task.repeat_draws(seeds)  # Both passes must draw the same ego and the same mirroring.
        return [*passes, self._play_once(policy, scenes, options, watch, assess)]

    def record(self, policy: Policy, scene: int | str, seed: int = 0) -> tuple[list[NDArray[np.uint8]], dict[str, Any]]:
        """Return the frames and the last info of one scene, given by index or id. Without scenes the seed decides."""
        frames: list[NDArray[np.uint8]] = []
        index = self.scenes.position(scene) if self.scenes else 0
        ending = self.play(policy, [index], seed, lambda: frames.append(self.task.render(0)))[-1]
        return frames, as_dicts(ending)[0]

    def _play_once(
        self,
        policy: Policy,
        scenes: Sequence[int],
        options: list[dict[str, Any]],
        watch: Callable[[], Any] | None,
        assess: bool,
    ) -> Columns:
        def watch_frames(step: Step) -> None:
            if watch and (step.number % self.task.steps_per_frame == 0 or not len(step.running)):
                watch()

        worlds = self.task.all_worlds[: len(scenes)]
        totals = roll_out(self.task, policy, worlds, options, watch_frames)
        columns = {"scene": np.array(scenes), "return": totals.returns, "cost": totals.costs, "length": totals.lengths}
        ending: Columns = self.task.end_info(worlds)
        return columns | ending | (self.task.assess(worlds) if assess else {})


def _joined(batches: Sequence[Columns]) -> Columns:
    return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}


def check_episodes(episodes: int | None) -> None:
    """Refuse a number of episodes that cannot be played."""
    if episodes is not None:
        check_number("episodes", episodes, 1, MAX_EPISODES, integer=True)


def check_timeout(policy_timeout: float | None) -> None:
    """Refuse a time limit that is not a number of seconds."""
    if policy_timeout is not None:
        check_number("policy_timeout, in seconds,", policy_timeout, 0)


def evaluate(
    policy: Any,
    env_id: str | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    policy_timeout: float | None = None,
    **env_kwargs: Any,
) -> Evaluation:
    """Score a policy on each scene, first without attack and then under an attack that aims at that first drive.

    A saved model plays with the data and settings of its run by default. Scenes that the run saw are left out, unless
    `split` is "train", "val" or "all". So are scenes that cannot test a policy.

    Args:
        policy: Anything that `load_policy` takes.
        env_id: The environment. The default is the one that the policy was trained on, or else "AdvWaymo-v0".
        episodes: How many episodes to play, going through the scenes in order. The default is one for each scene.
        seed: The seed of the random policy and of everything that the environment draws.
        policy_timeout: The longest that one call of the policy may take [s]: 120 by default, and 0 for no limit.
        **env_kwargs: The environment's arguments, such as `data`, `split` and `adversary`.
    """
    check_episodes(episodes)
    check_timeout(policy_timeout)
    with limiting_calls(policy_timeout):
        loaded = load_policy(policy, seed=seed)
        return evaluate_selection(loaded, select([loaded], env_id, env_kwargs), episodes, seed)


def evaluate_selection(policy: Policy, selection: Selection, episodes: int | None, seed: int) -> Evaluation:
    """Score a policy on the scenes, and with the arguments, that `select` chose for it."""
    data: dict[str, Any] = {"data": selection.split} if selection.split else {}
    evaluator = Evaluator(selection.env_id, **selection.env_kwargs[0] | data)
    with contextlib.closing(evaluator.task):
        result = evaluator.run(policy, episodes, seed, progress=True, scenes=selection.indices)
    return dataclasses.replace(result, left_out=selection.left_out)


def describe_ending(episode: dict[str, Any]) -> str:
    """Return one line about an episode of `AdvWaymo-v0`. For another environment, use its task's `describe`."""
    return task_class(DEFAULT_ENV).describe(episode)
