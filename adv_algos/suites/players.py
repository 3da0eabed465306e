"""What a policy brings into a suite, and what the suite decides for it."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from adv_algos.evaluation.policies import DEFAULT_ENV, LoadedPolicy
from adv_algos.models.tasks import plain_id
from adv_algos.suites import study
from adv_algos.suites.followers import FOLLOWER_ENV
from adv_algos.suites.playing import Player
from adv_envs._support.arguments import check_keywords
from adv_envs.errors import InputError
from adv_envs.scenes.stored_crash import POLICY_ARGUMENTS, WORLD_ARGUMENTS
from adv_envs.scenes.suites import Family, Suite
from adv_envs.sim.dynamics.specification import Vehicle, checked_vehicle
from adv_envs.waymo.protocols import suite_vehicle

_WITH_OWN_GAP = {"fsm": study.Model.FSM, "rss": study.Model.RSS}
_KEPT_FIELDS = ("max_acceleration", "max_braking")  # Of the policy's own car. The cases are laid out for the suite's.


def environment_of(policy: LoadedPolicy, env_id: str | None) -> str:
    """Return the environment whose policy this is: that of a driver, or that of an ACC follower."""
    found = plain_id(env_id or policy.env_id or DEFAULT_ENV)
    if found == "AdvACC-v0" and policy.env_id != found:  # As for `adv attack`, it also stands for a follower.
        return FOLLOWER_ENV
    if found not in (DEFAULT_ENV, FOLLOWER_ENV):
        raise InputError(
            f"A suite cannot test {policy.name!r} on {found}. Give a driver of {DEFAULT_ENV}, a planner, or a "
            f"follower of {FOLLOWER_ENV}."
        )
    return found


def make_player(
    given: Any, policy: LoadedPolicy, env_id: str, env_kwargs: Mapping[str, Any], suite: Suite, seed: int
) -> Player:
    """Return the player for what the user gave, and the policy that was loaded from it."""
    is_follower = env_id == FOLLOWER_ENV
    check_keywords("A suite", env_kwargs, ("vehicle", *(["caged"] if is_follower else POLICY_ARGUMENTS)))
    arguments = policy.setting(env_id, {name: value for name, value in env_kwargs.items() if name != "vehicle"})[1]
    car = {"vehicle": _car(suite, arguments.get("vehicle"), env_kwargs.get("vehicle") or {})}
    source = given if isinstance(given, str) and policy.run is None else policy  # A worker imports a name by itself.
    if is_follower:
        return Player(source=source, env_kwargs=car, follower_kwargs=arguments, seed=seed)
    own = {name: value for name, value in arguments.items() if name not in WORLD_ARGUMENTS}
    return Player(source=source, env_kwargs=own | car, seed=seed)


def fast_enough(player: Player, speed: float) -> Player:
    """Return the player in a car whose top speed is at least that [m/s]."""
    car = player.env_kwargs["vehicle"]
    car = dataclasses.replace(car, top_speed=max(car.top_speed, speed))
    return dataclasses.replace(player, env_kwargs={**player.env_kwargs, "vehicle": car})


def reference_player(name: str, player: Player) -> Player:
    """Return a reference driver in the player's car."""
    return Player(source=name, env_kwargs={"vehicle": player.env_kwargs["vehicle"]}, seed=player.seed)


def at_own_gap(families: Sequence[Family], given: Any) -> list[Family]:
    """Return the families with the time gap that the JRC's study gives `fsm` or `rss`, if the policy is one of them."""
    model = _WITH_OWN_GAP.get(given) if isinstance(given, str) else None
    return [
        family.with_ranges({"headway_s": functools.partial(study.own_headway, model, family)})
        if model and study.models_for(family) and "headway_s" not in family.axes
        else family
        for family in families
    ]


def _car(suite: Suite, own: Any, given: Any) -> Vehicle:
    allowed = ("wheelbase", *_KEPT_FIELDS)
    if not (isinstance(given, Mapping) and given.keys() <= set(allowed)):
        raise InputError(
            f"vehicle={given!r} does not fit a suite, whose cases set the car's size and top speed. Give a dict with "
            f"any of {', '.join(allowed)}."
        )
    own = checked_vehicle(own)
    kept = {name: getattr(own, name) for name in _KEPT_FIELDS} if isinstance(own, Vehicle) else {}
    return dataclasses.replace(suite_vehicle(suite), **kept | dict(given))
