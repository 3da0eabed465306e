"""The one loop in which a policy plays episodes. Evaluation and campaigns both use it."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray
from adv_envs.core.policy import Policy
from adv_envs.core.task import BatchedTask, Observations, Options, spread_rows


@dataclasses.dataclass(frozen=True)
class Step:
    """What `roll_out` tells its `watch` function.

    Attributes:
        number: How many steps have been taken. It is 0 after the reset.
        changed: The worlds that have just been reset or advanced.
        running: The worlds whose episodes go on.
    """

    number: int
    changed: IntArray
    running: IntArray


@dataclasses.dataclass(frozen=True)
class Totals:
    """The summed rewards, the summed costs and the steps of each episode, shape (len(worlds),).

    `has_memory` is that of the `Driver` that played them.
    """

    returns: FloatArray
    costs: FloatArray
    lengths: IntArray
    has_memory: bool


def roll_out(
    task: BatchedTask,
    policy: Policy,
    worlds: IntArray,
    options: Sequence[Options] | None = None,
    watch: Callable[[Step], object] | None = None,
) -> Totals:
    """Reset some worlds, and let a policy play one episode in each.

    The worlds are left as they ended, so that the caller can read `task.end_info(worlds)`.

    Args:
        task: The task, already seeded. Its other worlds should not be in the middle of an episode.
        policy: The policy.
        worlds: The indices of the worlds to play.
        options: The reset options of each of these worlds.
        watch: A function to call after the reset and after each step.
    """
    policy = policy.on(task)
    task.share_driver(policy if policy.reads_observations else None)
    return play_on(task, policy, worlds, task.reset(worlds, options), watch)


def play_on(
    task: BatchedTask,
    policy: Policy,
    worlds: IntArray,
    first_observations: Observations,
    watch: Callable[[Step], object] | None = None,
) -> Totals:
    """Let a policy play some worlds from where they are, given a row of observations for each; see `roll_out`."""
    driver = policy.driver(task, worlds)
    observations = spread_rows(first_observations, worlds, task.n_worlds) if policy.reads_observations else None
    count = len(worlds)
    actions = np.zeros((task.n_worlds, *task.action_space.shape), np.float32)
    returns, costs, lengths = np.zeros(count), np.zeros(count), np.zeros(count, int)
    step = Step(0, worlds, worlds)
    is_running = np.ones(count, bool)
    while True:
        if watch:
            watch(step)
        if not len(step.running):
            return Totals(returns, costs, lengths, driver.has_memory)
        actions[step.running] = driver.act(observations, step.running)
        if policy.reads_observations:
            observations, rewards, terminated, truncated, info = task.step(actions)
        else:
            rewards, terminated, truncated, info = task.advance(actions)
        returns += rewards[worlds]
        costs += info["cost"][worlds]
        lengths += is_running
        is_running = ~(terminated | truncated)[worlds]
        step = Step(step.number + 1, step.running, worlds[is_running])
