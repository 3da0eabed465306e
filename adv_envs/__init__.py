"""Gymnasium environments that find how a driving policy crashes. Importing this package registers them."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from adv_envs.errors import SceneError
    from adv_envs.scenes import Scene, SceneSet, export_scenes, load_scenes, synthetic_scenes

__version__ = "0.1.0"
__all__ = ["ENVIRONMENTS", "Scene", "SceneError", "SceneSet", "export_scenes", "load_scenes", "synthetic_scenes"]

ENVIRONMENTS = {"AdvWaymo-v0": "drive a recorded scene while another vehicle attacks"}

gymnasium.register(
    "AdvWaymo-v0",
    entry_point="adv_envs.waymo:AdvWaymoEnv",
    vector_entry_point="adv_envs.waymo:AdvWaymoVectorEnv",
)


def __getattr__(name: str) -> Any:
    # The scene code imports Numba, which takes half a second: load it on first use.
    if name in __all__:
        return getattr(importlib.import_module("adv_envs.scenes"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
