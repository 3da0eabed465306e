"""Adversaries by name: ours, and those that other packages register."""

import inspect
from collections.abc import Callable, Mapping
from importlib import metadata
from typing import Any

from adv_envs.adversaries.base import Adversary
from adv_envs.adversaries.cat import CatAdversary
from adv_envs.adversaries.rule import RuleAdversary
from adv_envs.arguments import check_choice, check_keywords
from adv_envs.errors import InputError

ENTRY_POINT_GROUP = "adv_envs.adversaries"
_BUILT_IN: dict[str, Callable[..., Adversary]] = {"cat": CatAdversary, "rule": RuleAdversary}


def adversary_names() -> list[str]:
    """Return every name that `adversary=` takes."""
    plugins = metadata.entry_points(group=ENTRY_POINT_GROUP).names
    return ["none", *_BUILT_IN, *sorted(plugins - _BUILT_IN.keys())]


def make_adversary(adversary: str | Adversary | None, kwargs: Mapping[str, Any] | None = None) -> Adversary | None:
    """Return the adversary for a name, built with `kwargs`. An object is returned as it is, and "none" gives None."""
    if isinstance(adversary, Adversary):
        if kwargs:
            raise InputError("adversary_kwargs needs an adversary's name. Pass the settings to the object instead.")
        return adversary
    if adversary is not None and not isinstance(adversary, str):
        raise InputError(f"adversary={adversary!r} is not a name, an instance of Adversary or None.")
    if adversary is None or adversary.lower() == "none":
        return None
    factory = _BUILT_IN.get(adversary)
    if factory is None:
        check_choice("adversary", adversary, adversary_names())
        factory = metadata.entry_points(group=ENTRY_POINT_GROUP)[adversary].load()
    parameters = inspect.signature(factory).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        check_keywords(f"The adversary {adversary!r}", kwargs or {}, parameters)
    return factory(**(kwargs or {}))
