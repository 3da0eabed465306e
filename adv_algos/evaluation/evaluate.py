"""Scores a policy on each scene of a set, without attack and then under one aimed at how it drove."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from adv_algos.common.tasks import make_task
from adv_algos.evaluation.metrics import summarize
from adv_algos.evaluation.policies import Policy, load_policy
from adv_envs.arguments import check_number
from adv_envs.batch import Columns
from adv_envs.processes import available_cores
from adv_envs.scenes.loading import drivable_split
from adv_envs.waymo import WaymoTask
from adv_envs.waymo.metadrive import task as metadrive_task

_MAX_WORLDS = 256


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """The episodes of an evaluation: an array for each key of the last info, and `scene`, `return`, `cost`, `length`.

    Attributes:
        policy: The driver's name.
        datasets: Where the scenes come from.
        unattacked: The episodes without attack.
        attacked: The same scenes under attack, or None if there was no adversary.
    """

    policy: str
    datasets: list[str]
    unattacked: Columns
    attacked: Columns | None

    def summary(self) -> dict[str, Any]:
        """Return the rates, as `adv eval --json` does: under attack, with those without it under "unattacked"."""
        plain = summarize(self.unattacked)
        return plain if self.attacked is None else summarize(self.attacked) | {"unattacked": plain}


class Evaluator:
    """Evaluates policies on one set of scenes. It keeps the packed scenes between calls.

    Args:
        env_id: The environment.
        max_worlds: The most scenes to play at once.
        **env_kwargs: Its arguments. The adversary remembers only one rollout, so that it aims at the policy's own.
    """

    def __init__(self, env_id: str = "AdvWaymo-v0", max_worlds: int = _MAX_WORLDS, **env_kwargs: Any) -> None:
        data, split = env_kwargs.pop("data", None), env_kwargs.pop("split", "all")
        self.scenes = drivable_split(data, split, env_kwargs.pop("skip_bad", False))
        if env_kwargs.get("backend") == "metadrive":  # Each world is a process.
            max_worlds = min(max_worlds, available_cores(), metadrive_task.MAX_WORLDS)
        task = make_task(
            env_id, min(len(self.scenes), max_worlds), **env_kwargs | {"data": self.scenes, "memory_size": 1}
        )
        assert isinstance(task, WaymoTask)
        self.task = task

    def run(self, policy: Policy, episodes: int | None = None, seed: int = 0, progress: bool = False) -> Evaluation:
        """Play `episodes` episodes, by default one a scene, going through the scenes in order."""
        count = len(self.scenes) if episodes is None else episodes
        check_number("episodes", count, 1, integer=True)
        order, size = np.arange(count) % len(self.scenes), self.task.n_worlds
        batches = []
        with tqdm(
            total=count, desc="Evaluating", unit="episode", delay=1, leave=False, disable=None if progress else True
        ) as bar:
            for start in range(0, count, size):
                batches.append(self.play(policy, order[start : start + size].tolist(), seed + start))
                bar.update(len(batches[-1][0]["scene"]))
        passes = [
            {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
            for parts in zip(*batches, strict=True)
        ]
        return Evaluation(policy.name, self.scenes.datasets, passes[0], passes[1] if len(passes) > 1 else None)

    def play(
        self, policy: Policy, scenes: Sequence[int], seed: int, watch: Callable[[], Any] | None = None
    ) -> list[Columns]:
        """Play distinct scenes without attack and then, if there is an adversary, under it.

        `watch` is called after the reset and each step of the last pass.
        """
        check_number("seed", seed, 0, integer=True)
        task = self.task
        seeds = [seed + world for world in range(task.n_worlds)]
        task.seed(seeds)
        attacks = [False, None] if task.adversary else [False]
        passes = []
        for attack in attacks:
            for world, own in enumerate(seeds):  # Both passes draw the same seat and mirror.
                task.engine.seed(world, own)
            passes.append(self._roll_out(policy, scenes, attack, watch if attack is attacks[-1] else None))
        return passes

    def record(self, policy: Policy, scene: int | str, seed: int = 0) -> tuple[list[NDArray[np.uint8]], dict[str, Any]]:
        """Return the frames and the last info of one scene, given by index or id."""
        frames: list[NDArray[np.uint8]] = []
        ending = self.play(policy, [self.scenes.position(scene)], seed, lambda: frames.append(self.task.render(0)))[-1]
        return frames, {key: column.item() for key, column in ending.items()}

    def _roll_out(
        self, policy: Policy, scenes: Sequence[int], attack: bool | None, watch: Callable[[], Any] | None
    ) -> Columns:
        task, count = self.task, len(scenes)
        worlds = task.all_worlds[:count]
        observations = task.reset(worlds, [{"scene": scene, "attack": attack} for scene in scenes])
        actions = np.zeros((task.n_worlds, *task.action_space.shape), np.float32)
        totals = {"return": np.zeros(count), "cost": np.zeros(count), "length": np.zeros(count, int)}
        state, starting, running = None, np.ones(count, bool), np.ones(count, bool)
        while True:
            if watch:
                watch()
            if not running.any():
                return {"scene": np.array(scenes), **totals, **task.end_info(worlds)}
            chosen, state = policy.predict(observations[:count], state, starting)
            actions[:count] = task.checked_actions(chosen, actions[:count].shape)
            observations, rewards, terminated, truncated, info = task.step(actions)
            totals["return"] += rewards[:count]
            totals["cost"] += info["cost"][:count]
            totals["length"] += running
            starting, running = np.zeros(count, bool), ~(terminated | truncated)[:count]


def evaluate(
    policy: Any, env_id: str = "AdvWaymo-v0", *, episodes: int | None = None, seed: int = 0, **env_kwargs: Any
) -> Evaluation:
    """Score a policy on each scene once, first without attack and then under one aimed at that rollout.

    Args:
        policy: Whatever `load_policy` takes.
        env_id: The environment.
        episodes: Play this many instead, going through the scenes in order.
        seed: For the random policy and for whatever the environment draws.
        **env_kwargs: The environment's arguments, such as `data`, `split` and `adversary`.
    """
    driver = load_policy(policy, seed=seed)
    evaluator = Evaluator(env_id, **driver.env_kwargs | env_kwargs)
    with contextlib.closing(evaluator.task):
        return evaluator.run(driver, episodes, seed, progress=True)


def describe_ending(episode: dict[str, Any]) -> str:
    """Return one line about an episode of an evaluation."""
    outcomes = {"crash": "crashed", "off_road": "left the road", "is_success": "arrived"}
    outcome = next((words for key, words in outcomes.items() if episode[key]), "ran out of time")
    attack = "attacked" if episode["adversarial"] else f"unattacked ({episode['unattacked_reason']})"
    return (
        f"{episode['scene_id']}: {attack}; {outcome} after {episode['length']} steps, "
        f"at {episode['route_completion']:.0%} of the route"
    )
