"""Gymnasium environments that find how a driving policy crashes. Importing this package registers them."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from adv_envs.errors import SceneError
    from adv_envs.scenes import Scene, SceneSet, export_scenes, load_scenes, synthetic_scenes

__version__ = "0.2.0"
__all__ = ["ENVIRONMENTS", "Scene", "SceneError", "SceneSet", "export_scenes", "load_scenes", "synthetic_scenes"]

# The id -> the entry points' shared prefix, and what the agent does.
_REGISTERED = {
    "AdvWaymo-v0": ("waymo:AdvWaymo", "drive a recorded scene while another vehicle attacks"),
    "AdvGoose-v0": ("goose:AdvGoose", "bend a vehicle's trajectory until a goal holds"),
    "AdvACC-v0": ("acc:AdvACC", "drive a lead vehicle so that its follower hits it"),
    "ACCFollower-v0": ("acc:ACCFollower", "follow a lead vehicle at a headway of 2 s"),
    "SafeUnicycle-v0": ("rcbf:SafeUnicycle", "reach a goal among hazards, on a hidden slope"),
    "SafeCars-v0": ("rcbf:SafeCars", "keep clear of the cars ahead and behind, at little effort"),
    "Intersim-v0": ("intersim:Intersim", "drive a recorded vehicle along its path, by accelerations"),
    "SafeIntersim-v0": ("intersim:SafeIntersim", "the same, by masked options"),
}
ENVIRONMENTS = {env_id: purpose for env_id, (_, purpose) in _REGISTERED.items()}

for _id, (_prefix, _) in _REGISTERED.items():
    _wrapped = _id != "AdvGoose-v0"  # SB3's checker looks for `compute_reward` on the outermost wrapper.
    gymnasium.register(
        _id,
        f"adv_envs.{_prefix}Env",
        vector_entry_point=f"adv_envs.{_prefix}VectorEnv",
        order_enforce=_wrapped,
        disable_env_checker=not _wrapped,
    )


def __getattr__(name: str) -> Any:
    # The scene code imports Numba, which takes half a second: load it on first use.
    if name in __all__:
        return getattr(importlib.import_module("adv_envs.scenes"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
