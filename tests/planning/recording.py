"""Playing planners on constructed scenes, and keeping what they were shown."""

import numpy as np

from adv_envs import Command, Planner
from adv_envs.core.policy import as_policy
from adv_envs.core.rollout import roll_out
from tests.support import make_task


def run(planner, scenes, **config):
    """Play scene i in world i. Return the task."""
    scenes = scenes if isinstance(scenes, list) else [scenes]
    task = make_task(scenes, len(scenes), **config)
    task.seed(range(len(scenes)))
    roll_out(task, as_policy(planner), task.all_worlds, [{"scene": index} for index in range(len(scenes))])
    return task


def answering(function):
    """Return a planner's class whose `plan` is a function of the view."""

    class Mine(Planner):
        def plan(self, view):
            return function(view)

    return Mine


def shown(scene, command=Command(), **config):  # noqa: B008
    """Return the briefing and the views of an episode under one command."""
    briefings, views = [], []

    class Recorder(Planner):
        def reset(self, briefing):
            briefings.append(briefing)

        def plan(self, view):
            views.append(view)
            return command

    run(Recorder, scene, **config)
    return briefings[0], views


def trail(task, world=0):
    """Return the ego's positions in the scene's frame, shape (n_steps + 1, 2)."""
    poses = task.engine.worlds.trails[world, : task.engine.worlds.state["step"][world] + 1]
    return np.column_stack([poses["x"], poses["y"]]) + task.engine.scene(world).origin
