"""GOOSE (Ransiek et al., 2024): a designer bends one vehicle's trajectory until a stated goal holds."""

from adv_envs.goose.config import GooseConfig
from adv_envs.goose.env import AdvGooseEnv, AdvGooseVectorEnv
from adv_envs.goose.goals import MEASURES, PRESETS, Goal, load_goal
from adv_envs.goose.task import GooseTask

__all__ = ["MEASURES", "PRESETS", "AdvGooseEnv", "AdvGooseVectorEnv", "Goal", "GooseConfig", "GooseTask", "load_goal"]
