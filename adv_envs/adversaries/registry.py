"""Adversaries by name: ours, and those that other packages register."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from importlib import metadata
from typing import Any

from adv_envs._support.arguments import check_choice, check_keywords
from adv_envs.adversaries.base import Adversary
from adv_envs.adversaries.cat import CatAdversary
from adv_envs.adversaries.mixture import MixedAdversary
from adv_envs.adversaries.rule import RuleAdversary
from adv_envs.errors import InputError

ENTRY_POINT_GROUP = "adv_envs.adversaries"
SEARCH = "search"  # A campaign's adversary, which needs the policy and thousands of episodes.


def _mixture(members: Sequence[Any] = ("cat", "goose", "seal"), weights: Sequence[float] | None = None) -> Adversary:
    """Return a mixture of adversaries, each a name, an object or a pair of a name and its settings."""
    if not isinstance(members, list | tuple):
        raise InputError(f"members={members!r} is not a list. Give one such as ['cat', 'seal'].")
    pairs = [member if isinstance(member, list | tuple) else (member, None) for member in members]
    if not all(len(pair) == 2 and isinstance(pair[1], Mapping | None) for pair in pairs):
        raise InputError(f"members={members!r} holds a list that is not a name and a dict. Give ['seal', {{...}}].")
    built = [make_adversary(*pair) for pair in pairs]
    if None in built:
        raise InputError("A mixture cannot hold 'none'. Lower adversary_prob instead.")
    return MixedAdversary([member for member in built if member], weights)


_BUILT_IN: dict[str, Callable[..., Adversary]] = {"cat": CatAdversary, "rule": RuleAdversary, "mix": _mixture}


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
    if adversary == SEARCH:
        raise InputError(
            f"The adversary {SEARCH!r} plays the policy thousands of times, so only `adv attack` can run it. "
            "Use that, or give an adversary such as 'cat'."
        )
    factory = _BUILT_IN.get(adversary)
    if factory is None:
        check_choice("adversary", adversary, adversary_names())
        factory = metadata.entry_points(group=ENTRY_POINT_GROUP)[adversary].load()
    parameters = inspect.signature(factory).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        check_keywords(f"The adversary {adversary!r}", kwargs or {}, parameters)
    return factory(**(kwargs or {}))
