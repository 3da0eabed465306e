"""Driving a planner in a Gymnasium loop of the user's own."""

from collections.abc import Callable
from typing import Any

import gymnasium

from adv_envs._support.arguments import suggest
from adv_envs._support.arrays import FloatArray
from adv_envs.core.env import TaskEnv
from adv_envs.core.planning.policy import PlannerPolicy
from adv_envs.core.policy import as_policy
from adv_envs.errors import InputError
from adv_envs.planners import PLANNERS


def start_planner(planner: Any, env: gymnasium.Env[Any, Any]) -> Callable[[], FloatArray]:
    """Brief a new instance of a planner on an environment's episode. Call this after each `env.reset`.

    Args:
        planner: A planner's class or instance, "module:Class", or the name of a built-in one.
        env: An `AdvWaymo-v0` from `gymnasium.make`. It keeps its own car, whatever the planner's `vehicle` is.

    Returns:
        A function without arguments that lets the planner plan, and returns the action for the next `env.step`.
    """
    if not isinstance(env.unwrapped, TaskEnv):
        raise InputError(f"start_planner takes one env from gymnasium.make('AdvWaymo-v0'), got {type(env).__name__}.")
    name = planner if isinstance(planner, str) else None
    if name is not None and ":" not in name and name not in PLANNERS:
        raise InputError(f"The planner {name!r} is not module:Class or a built-in name. {suggest(name, PLANNERS)}")
    task, policy = env.unwrapped.task, as_policy(PLANNERS[name].source if name in PLANNERS else planner, name=name)
    if not isinstance(policy, PlannerPolicy):
        raise InputError(f"{policy.name!r} is no planner. Derive it from adv_envs.Planner or adv_envs.BatchPlanner.")
    worlds = task.started_worlds(task.all_worlds)
    driver = policy.on(task).driver(task, worlds)
    episode, last_step = _episode_and_step(task)

    def next_action() -> FloatArray:
        nonlocal last_step
        running, step = _episode_and_step(task)
        if running != episode or step < last_step:
            raise InputError(f"The planner {policy.name!r} belongs to an earlier episode. Call start_planner again.")
        last_step = step
        action: FloatArray = driver.act(None, worlds)[0]
        return action

    return next_action


def _episode_and_step(task: Any) -> tuple[tuple[int, int], int]:
    state = task.engine.worlds.state[0]
    return (state["scene"], state["noise_seed"]), state["step"]
