"""The Gymnasium entry points of `Intersim-v0` and `SafeIntersim-v0`."""

from adv_envs._support.arrays import BoolArray
from adv_envs.core.env import TaskEnv
from adv_envs.core.vector_env import TaskVectorEnv
from adv_envs.intersim.options import SafeIntersimTask
from adv_envs.intersim.task import IntersimTask


class IntersimEnv(TaskEnv):
    """Drive a recorded vehicle along its own path, while the others replay or react.

    The action in [-1, 1] is a tenth of the acceleration. The observation is six rows of six values in [0, 1]: the ego,
    and the nearest road user in each of five sectors. The reward is a hundredth of the speed; imitation ignores it. A
    crash or the path's end ends the episode, and it is truncated 10 s after the recorded driver arrived, or at the
    scene's end if that is later. No episode lasts over 100 s.
    """

    task_class = IntersimTask


class IntersimVectorEnv(TaskVectorEnv):
    """`num_envs` worlds of `IntersimEnv` that step in one call."""

    task_class = IntersimTask


class SafeIntersimEnv(TaskEnv):
    """Drive as in `IntersimEnv`, but by options. Each option reaches one of seven target speeds in half a second.

    Options that would lead to contact are masked, and one that turns unsafe is cut short. The mask follows the 36
    values of the observation. A step's info has the option's real length `tau`, and its `low_observations` and
    `low_actions`, padded with zeros. `SafeIntersimConfig` lists the arguments, such as `ramps` for gentler options.
    """

    task_class = SafeIntersimTask

    def action_masks(self) -> BoolArray:
        """Return which options are allowed now."""
        return self.task.action_masks()[0]


class SafeIntersimVectorEnv(TaskVectorEnv):
    """`num_envs` worlds of `SafeIntersimEnv` that step in one call."""

    task_class = SafeIntersimTask

    def action_masks(self) -> BoolArray:
        """Return which options each world may take now, shape (num_envs, n_options)."""
        return self.task.action_masks()
