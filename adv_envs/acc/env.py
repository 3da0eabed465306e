"""The Gymnasium entry points of `AdvACC-v0` and `ACCFollower-v0`."""

from typing import Any

from adv_envs.acc.task import AdvACCTask, FollowerTask
from adv_envs.core.env import TaskEnv
from adv_envs.core.vector_env import TaskVectorEnv


class AdvACCEnv(TaskEnv):
    """Drive a lead vehicle so that its follower hits it, within limits that always leave the crash avoidable.

    The action in [-1, 1] spans braking at 6 m/s^2 to speeding up at 2 m/s^2. The observation is the follower's: the
    difference in speed, the headway, its speed and its acceleration. A crash pays 10 and ends the episode; other steps
    pay for each fall of the headway below 2 s. An episode is truncated after 300 s. `AdvACCConfig` lists the arguments.
    """

    task_class = AdvACCTask


class AdvACCVectorEnv(TaskVectorEnv):
    """`num_envs` worlds of `AdvACCEnv` that step in one call."""

    task_class = AdvACCTask


class ACCFollowerEnv(TaskEnv):
    """Follow a lead vehicle at a headway of 2 s.

    The action is the pedal, from full brake at -1 to full gas at 1. The observation is that of `AdvACCEnv`. The reward
    is 1 within 0.1 s of that headway, and less elsewhere. A crash ends the episode, and it is truncated after 300 s.
    `FollowerConfig` lists the arguments.
    """

    task_class = FollowerTask

    def set_leads(self, leads: Any) -> None:
        """Change the leads, from the next reset on. SB3's `env_method` reaches it through any wrapper."""
        self.task.set_leads(leads)


class ACCFollowerVectorEnv(TaskVectorEnv):
    """`num_envs` worlds of `ACCFollowerEnv` that step in one call."""

    task_class = FollowerTask
