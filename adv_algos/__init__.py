"""Stable-Baselines3 and RL Zoo plugins for the environments of `adv_envs`."""

import importlib
from typing import TYPE_CHECKING, Any

import adv_envs  # noqa: F401  Registers the environments.

if TYPE_CHECKING:
    from adv_algos.cat import AttackSchedule, DriverPolicy, DrivingFeatures, SACDriverPolicy, TD3DriverPolicy
    from adv_algos.common.vec_env import make_vec_env
    from adv_algos.evaluation.evaluate import evaluate
    from adv_algos.evaluation.policies import load_policy

_MODULES = {
    "AttackSchedule": "adv_algos.cat",
    "DriverPolicy": "adv_algos.cat",
    "DrivingFeatures": "adv_algos.cat",
    "SACDriverPolicy": "adv_algos.cat",
    "TD3DriverPolicy": "adv_algos.cat",
    "evaluate": "adv_algos.evaluation.evaluate",
    "load_policy": "adv_algos.evaluation.policies",
    "make_vec_env": "adv_algos.common.vec_env",
}
__all__ = [
    "AttackSchedule",
    "DriverPolicy",
    "DrivingFeatures",
    "SACDriverPolicy",
    "TD3DriverPolicy",
    "evaluate",
    "load_policy",
    "make_vec_env",
]


def __getattr__(name: str) -> Any:
    # Torch takes seconds to import, and `adv --help` or `adv data info` do not need it.
    if name in _MODULES:
        return getattr(importlib.import_module(_MODULES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
