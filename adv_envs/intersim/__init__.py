"""One recorded vehicle driven along its path, by accelerations or by safe options (Jamgochian et al., ICRA 2023)."""

from adv_envs.intersim.config import IntersimConfig, SafeIntersimConfig
from adv_envs.intersim.demonstrations import Demonstrations, extract_demonstrations
from adv_envs.intersim.env import IntersimEnv, IntersimVectorEnv, SafeIntersimEnv, SafeIntersimVectorEnv

__all__ = [
    "Demonstrations",
    "IntersimConfig",
    "IntersimEnv",
    "IntersimVectorEnv",
    "SafeIntersimConfig",
    "SafeIntersimEnv",
    "SafeIntersimVectorEnv",
    "extract_demonstrations",
]
