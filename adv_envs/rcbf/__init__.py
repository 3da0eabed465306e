"""Disturbed plants that must stay safe while they learn (Emam et al., 2021): a unicycle, five cars, and your own."""

from adv_envs.rcbf.cars import Cars
from adv_envs.rcbf.env import (
    RobotEnv,
    RobotVectorEnv,
    SafeCarsEnv,
    SafeCarsVectorEnv,
    SafeUnicycleEnv,
    SafeUnicycleVectorEnv,
)
from adv_envs.rcbf.robot import Robot
from adv_envs.rcbf.unicycle import Unicycle, random_hazards

__all__ = [
    "Cars",
    "Robot",
    "RobotEnv",
    "RobotVectorEnv",
    "SafeCarsEnv",
    "SafeCarsVectorEnv",
    "SafeUnicycleEnv",
    "SafeUnicycleVectorEnv",
    "Unicycle",
    "random_hazards",
]
