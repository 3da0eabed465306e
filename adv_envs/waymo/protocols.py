"""The worlds that `AdvWaymo-v0` can play, and the one that stored failures ask for."""

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any

from adv_envs.scenes import SceneSet
from adv_envs.scenes.stored_crash import WORLD_ARGUMENTS, CrashSetting
from adv_envs.scenes.suites import TOP_SPEED, Suite, suite_of
from adv_envs.sim.dynamics.specification import LOGGED, Vehicle, checked_vehicle
from adv_envs.sim.dynamics.vehicle import METADRIVE_BRAKING
from adv_envs.sim.state import DT


@dataclasses.dataclass(frozen=True)
class Protocol:
    """The defaults of the arguments of the same names. Its name also decides how scenes play; see `SceneBank`."""

    traffic: str
    keep_static: bool
    crash_penalty: float
    off_road_penalty: float
    extra_steps: int = 30


DEFAULT, PUBLISHED = "default", "cat"
PROTOCOLS = {
    # With penalties of 10, the metres that racing gains pay for its crashes.
    DEFAULT: Protocol(traffic="reactive", keep_static=True, crash_penalty=40.0, off_road_penalty=40.0),
    PUBLISHED: Protocol(traffic="replay", keep_static=False, crash_penalty=10.0, off_road_penalty=10.0),
}


def crash_settings(scenes: SceneSet) -> list[CrashSetting | None]:
    """Return each distinct setting of the stored failures in a set, and None if it also has other scenes."""
    texts = dict.fromkeys(entry.crash_setting for entry in scenes.entries)
    return [CrashSetting.parse(text) if text else None for text in texts]


def remembered_world(scenes: SceneSet) -> dict[str, Any]:
    """Return the `WORLD_ARGUMENTS` under which the scenes' crashes were found, if all are failures of one world."""
    settings = crash_settings(scenes)
    worlds = [whole_world(setting.world if setting else {}) for setting in settings]
    if any(world != worlds[0] for world in worlds):
        warnings.warn(
            "The stored failures in the data come from another world than the other scenes. All play in one world, "
            "so their crashes may not recur. Give each folder by itself.",
            stacklevel=2,
        )
        return {}
    return worlds[0] if all(settings) else {}


def suite_vehicle(suite: Suite) -> Vehicle:
    """Return the car for which a standard suite's cases are laid out."""
    return Vehicle(length=suite.car.length, width=suite.car.width, wheelbase=suite.wheelbase, top_speed=TOP_SPEED)


def vehicle_for(scenes: SceneSet) -> Vehicle | None:
    """Return the car of the first scene's suite if all scenes come from standard suites, or else None."""
    first = suite_of(scenes.entries[0]) if len(scenes) else None
    return suite_vehicle(first) if first and all(map(suite_of, scenes.entries)) else None


def whole_world(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return all `WORLD_ARGUMENTS`: those among some arguments, and their protocol's defaults for the others."""
    given = {name: arguments[name] for name in WORLD_ARGUMENTS if arguments.get(name) is not None}
    protocol = given.get("protocol", DEFAULT)
    defaults = {"protocol": protocol} | dataclasses.asdict(PROTOCOLS.get(protocol, PROTOCOLS[DEFAULT]))
    return {name: given.get(name, defaults.get(name)) for name in WORLD_ARGUMENTS}


def describe_world(world: Mapping[str, Any], shield: object = None) -> str:
    """Return one line about a world, given all its `WORLD_ARGUMENTS`, and about the ego's car."""
    vehicles = "all vehicles" if world["keep_static"] else "no static vehicles"
    limit = f", at most {world['max_episode_steps'] * DT:g} s" if world["max_episode_steps"] else ""
    given = checked_vehicle(world.get("vehicle"))
    car = given if isinstance(given, Vehicle) else Vehicle()
    is_published_car = world["protocol"] == PUBLISHED and not isinstance(given, Vehicle)
    braking = METADRIVE_BRAKING if is_published_car else car.max_braking
    size = "the recorded size" if given == LOGGED else f"{car.length:.1f} x {car.width:.1f} m"
    behind = f", behind the shield {shield if isinstance(shield, str) else type(shield).__name__}" if shield else ""
    return (
        f"World: {world['protocol']} protocol, {vehicles}, {world['traffic']} traffic, "
        f"{world['extra_steps'] * DT:g} s past the log{limit}. "
        f"Car: {size}, {3.6 * car.top_speed:.0f} km/h, brakes {braking:.1f} m/s²{behind}."
    )
