"""Shields for the ego of `AdvWaymo-v0`, around any driver."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from adv_envs._support.arguments import check_choice, check_keywords
from adv_envs.errors import InputError
from adv_envs.shields.driving.barriers import BarrierShield
from adv_envs.shields.driving.careful import CarefulShield
from adv_envs.shields.driving.outlook import DrivingShield
from adv_envs.shields.driving.plans import OptionShield

__all__ = ["SHIELDS", "BarrierShield", "CarefulShield", "DrivingShield", "OptionShield", "make_shield"]

SHIELDS: dict[str, Any] = {"careful": CarefulShield, "cbf": BarrierShield, "options": OptionShield}


def make_shield(shield: Any, kwargs: Mapping[str, Any] | None = None) -> DrivingShield | None:
    """Return the shield for a name, built with `kwargs`. An object or None is returned as it is."""
    if shield is None or isinstance(shield, DrivingShield):
        if kwargs and shield is not None:
            raise InputError("shield_kwargs needs a shield's name. Pass the settings to the object instead.")
        return shield
    check_choice("shield", shield, [None, *SHIELDS])
    check_keywords(
        f"The shield {shield!r}", kwargs or {}, (field.name for field in dataclasses.fields(SHIELDS[shield]))
    )
    built: DrivingShield = SHIELDS[shield](**(kwargs or {}))
    return built
