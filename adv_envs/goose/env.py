"""The Gymnasium entry points of `AdvGoose-v0`."""

from typing import Any

from numpy.typing import ArrayLike

from adv_envs._support.arrays import BoolArray, FloatArray
from adv_envs.core.env import TaskEnv
from adv_envs.core.vector_env import TaskVectorEnv
from adv_envs.goose.task import GooseTask


class _GoalFace:
    task_class = GooseTask
    task: Any

    def compute_reward(self, achieved_goal: ArrayLike, desired_goal: ArrayLike, info: Any = None) -> FloatArray:
        """Return the reward for goals of any leading shape."""
        return self.task.compute_reward(achieved_goal, desired_goal)

    def compute_terminated(self, achieved_goal: ArrayLike, desired_goal: ArrayLike, info: Any = None) -> BoolArray:
        """Return whether a step that achieves this goal ends its episode."""
        return self.task.compute_terminated(achieved_goal, desired_goal)


class AdvGooseEnv(_GoalFace, TaskEnv):
    """Bend one vehicle's trajectory until a goal holds. Each step plays the whole scenario.

    The action changes the four free weights, x and y of a NURBS curve, in that order, each in [-1, 1].

    | Key             | Observation                                                                       |
    |-----------------|-----------------------------------------------------------------------------------|
    | `observation`   | 19 frames of the opponent, the ego and three others, 8 values each; then the curve |
    | `summary`       | the deciding moments, the road and hints, if the goal has `keep_clear`            |
    | `achieved_goal` | the weighted measure of each constraint                                           |
    | `desired_goal`  | the weighted bound of each                                                        |

    The reward is 0 when the goal holds, which ends the episode. Otherwise it is -1, less the distance to the goal. An
    episode is truncated after ten actions. `GooseConfig` lists the arguments.
    """


class AdvGooseVectorEnv(_GoalFace, TaskVectorEnv):
    """`num_envs` worlds of `AdvGooseEnv` that step in one call."""
