"""Every name that `--algo` takes: RL Zoo's algorithms and this package's."""

import inspect
import pkgutil
from typing import Any

from rl_zoo3.utils import ALGOS

MAX_BUFFER_STEPS = 20_000_000  # The most steps that a replay buffer or a rollout may hold.
OUR_ALGORITHMS = {
    "bc": "adv_algos.shail:BC",
    "droq": "adv_algos.goose:DroQ",
    "gail": "adv_algos.shail:GAIL",
    "harden": "adv_algos.acc:HardeningPPO",
    "maskable_ppo": "sb3_contrib:MaskablePPO",
    "replay_a2c": "adv_algos.acc:ReplayA2C",
    "reskill": "adv_algos.seal.reskill:ReSkill",
    "sac_rcbf": "adv_algos.rcbf:SACRCBF",
    "shail": "adv_algos.shail:SHAIL",
    "shail_trpo": "adv_algos.shail:SHAILTRPO",
}
_CLASSES = OUR_ALGORITHMS | {"ppo": "adv_algos.sb3.ppo:FastPPO"}


def algorithm_names() -> list[str]:
    """Return the names of all algorithms, sorted."""
    return sorted(ALGOS.keys() | OUR_ALGORITHMS.keys())


def algorithm_class(name: str) -> Any:
    """Return the class for a name."""
    return pkgutil.resolve_name(_CLASSES[name]) if name in _CLASSES else ALGOS[name]


def algorithm_arguments(name: str) -> set[str]:
    """Return the keywords of an algorithm."""
    return set(constructor_parameters(algorithm_class(name)))


def constructor_parameters(cls: type) -> dict[str, inspect.Parameter]:
    """Return the keywords of a class, with those that it passes on to its base classes."""
    known: dict[str, inspect.Parameter] = {}
    for base in cls.__mro__:
        if "__init__" in vars(base):
            parameters = inspect.signature(vars(base)["__init__"]).parameters.values()
            named = [entry for entry in parameters if entry.kind not in (entry.VAR_KEYWORD, entry.VAR_POSITIONAL)]
            known = {entry.name: entry for entry in named} | known
            if not any(entry.kind is entry.VAR_KEYWORD for entry in parameters):
                break
    return {name: parameter for name, parameter in known.items() if name != "self"}
