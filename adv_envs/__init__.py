"""Gymnasium environments that find how a driving policy crashes. Importing this package registers them."""

import gymnasium
import lazy_loader

__version__ = "0.3.0"

# The names in `__init__.pyi` load on first use, because the scene code imports Numba, which takes half a second.
__getattr__, _, _LAZY_NAMES = lazy_loader.attach_stub(__name__, __file__)
__all__ = ["ENVIRONMENTS"]
__all__ += _LAZY_NAMES

# For each id, this has the prefix that its entry points share, and what the agent does.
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
