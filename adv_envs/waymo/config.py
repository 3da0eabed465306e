"""The arguments of `AdvWaymo-v0`."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from adv_envs._support.arguments import check_choice, check_flag, check_keywords, check_number
from adv_envs._support.arrays import Records
from adv_envs.adversaries import Adversary
from adv_envs.analysis.trials import SETTING, EscapeLimits
from adv_envs.core.config import SceneConfig
from adv_envs.errors import InputError
from adv_envs.scenes import SceneSet
from adv_envs.scenes.stored_crash import WORLD_ARGUMENTS
from adv_envs.sim.dynamics.specification import Vehicle, checked_vehicle
from adv_envs.sim.sensors.observer import OBSERVERS
from adv_envs.sim.sensors.perception import Perception
from adv_envs.sim.world import EgoControl
from adv_envs.waymo.actions import ACTIONS
from adv_envs.waymo.protocols import DEFAULT, PROTOCOLS, PUBLISHED, remembered_world, vehicle_for

AUTOPILOTS = {None: EgoControl.ACTION, "replay": EgoControl.REPLAY, "idm": EgoControl.IDM}
CONDUCT_PENALTIES = ("comfort_penalty", "speeding_penalty", "red_light_penalty", "careless_penalty")


@dataclasses.dataclass(frozen=True, kw_only=True)
class WaymoConfig(SceneConfig):
    """The keywords of `gym.make("AdvWaymo-v0", ...)`, beside those of `SceneConfig`.

    Those that `Protocol` has are None until `settled` fills them in. A task's `config` is settled.

    Attributes:
        protocol: "default", or "cat" for CAT's published setting. For stored failures, that of their campaign.
        adversary: A name, an `Adversary`, or None.
        adversary_kwargs: Settings of a named adversary.
        adversary_prob: The chance that an episode is attacked.
        memory_size: How many of the ego's last rollouts the adversary aims at. By default, its own number.
        open_loop: Never update that memory, so that every attack aims at the logged ego.
        guidance: Draw a scene with weight 1 + guidance x the mean cost of its last ten episodes.
        other_ego_prob: The chance that another recorded vehicle is the ego, in scenes that have a suitable one.
        mirror_prob: The chance that the scene is mirrored.
        traffic: "reactive" if whoever comes up behind the ego brakes for it, or "replay".
        keep_static: Keep vehicles that hardly move. CAT drops them.
        vehicle: The ego's car: a `Vehicle`, a dict of its fields, or "logged" for the recorded size.
        action: "pedals" for (steer, throttle), "acceleration" for (acceleration, curvature), or "route" for
            (acceleration, offset from the route).
        layout: The observation's layout: "default", "metadrive", "objects" or "risks".
        perception: How the ego misperceives other road users, as a dict of the fields of `Perception`.
        crash_penalty: Minus the reward of a step in contact with a road user.
        off_road_penalty: Minus the reward for leaving the road.
        comfort_penalty: Minus the reward of a step at one of the bounds of comfort.
        speeding_penalty: Minus the reward of a step at 10% or more above the speed limit.
        red_light_penalty: Minus the reward for entering on red.
        careless_penalty: Minus the reward of a step with far less braking than the careful driver's, or a swerve.
        terminate_on_crash: Whether a crash ends the episode.
        extra_steps: Steps after the log's end until the episode is truncated.
        autopilot: "replay" or "idm" to have the ego follow its log or IDM, whatever the action.
        pool_size: The most scenes to draw from at a time, which bounds the memory. A larger set rotates through.
        pool_episodes: Episodes after which the pool's oldest scene gives way to the next.
        backend: "native", or "metadrive" for MetaDrive's physics and sensors.
        shield: "cbf", "options" or a `DrivingShield`, to change the actions that would lead to a crash.
        shield_kwargs: Settings of a named shield.
        avoidable_only: Drop attacks that leave the ego's latest rollout no escape. True, or a dict of `EscapeLimits`.
    """

    env_id = "AdvWaymo-v0"

    protocol: str | None = None
    adversary: str | Adversary | None = "cat"
    adversary_kwargs: Mapping[str, Any] | None = None
    adversary_prob: float = 1.0
    memory_size: int | None = None
    open_loop: bool = False
    guidance: float = 0.0
    other_ego_prob: float = 0.0
    mirror_prob: float = 0.0
    traffic: str | None = None
    keep_static: bool | None = None
    vehicle: Vehicle | Mapping[str, float] | str | None = None
    action: str = "pedals"
    layout: str = "default"
    perception: Mapping[str, float] | None = None
    crash_penalty: float | None = None
    off_road_penalty: float | None = None
    comfort_penalty: float = 0.0
    speeding_penalty: float = 0.0
    red_light_penalty: float = 0.0
    careless_penalty: float = 0.0
    terminate_on_crash: bool = True
    extra_steps: int | None = None
    autopilot: str | None = None
    pool_size: int = 4096
    pool_episodes: int = 32
    backend: str = "native"
    shield: Any = None
    shield_kwargs: Mapping[str, Any] | None = None
    avoidable_only: bool | Mapping[str, float] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("adversary_prob", "other_ego_prob", "mirror_prob"):
            check_number(name, getattr(self, name), 0, 1)
        for name in ("guidance", *CONDUCT_PENALTIES):
            check_number(name, getattr(self, name), 0)
        for name in ("open_loop", "terminate_on_crash"):
            check_flag(name, getattr(self, name))
        self._check_protocol()
        if self.memory_size is not None:
            check_number("memory_size", self.memory_size, 1, 1000, integer=True)
        for name in ("pool_size", "pool_episodes"):
            check_number(name, getattr(self, name), 1, integer=True)
        check_choice("layout", self.layout, OBSERVERS)
        check_choice("autopilot", self.autopilot, AUTOPILOTS)
        check_choice("backend", self.backend, ("native", "metadrive"))
        check_choice("action", self.action, ACTIONS)
        object.__setattr__(self, "vehicle", checked_vehicle(self.vehicle))
        if self.vehicle is not None and self.backend == "metadrive":
            raise InputError("backend='metadrive' has only its own car. Leave out vehicle, or use backend='native'.")
        perception = Perception.from_argument(self.perception)
        object.__setattr__(self, "perception", perception and perception.to_dict())
        if perception and self.backend == "metadrive":
            raise InputError("backend='metadrive' has its own sensors. Leave out perception, or use backend='native'.")
        for name in ("adversary_kwargs", "shield_kwargs"):
            if not isinstance(getattr(self, name), Mapping | None):
                raise InputError(f"{name} must be a dict, got {getattr(self, name)!r}.")
        if "avoidable_only" in (self.adversary_kwargs or {}):
            raise InputError("avoidable_only works with every adversary. Give it to the env, not in adversary_kwargs.")
        if self.shield is not None and self.autopilot == "replay":
            raise InputError("A replayed ego has no actions for a shield to change. Give another driver, or no shield.")
        self.escape_limits()
        if self.avoidable_only == {}:  # The default limits, though it counts as false.
            object.__setattr__(self, "avoidable_only", True)

    def _check_protocol(self) -> None:
        if self.protocol is not None:
            check_choice("protocol", self.protocol, PROTOCOLS)
        if self.traffic is not None:
            check_choice("traffic", self.traffic, ("replay", "reactive"))
        if self.keep_static is not None:
            check_flag("keep_static", self.keep_static)
        if self.extra_steps is not None:
            check_number("extra_steps", self.extra_steps, 0, 10**9, integer=True)
        for name in ("crash_penalty", "off_road_penalty"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 0)

    def settled(self, scenes: SceneSet) -> Self:
        """Return the config with a value for each open argument: that of the stored failures, or of the protocol."""
        remembered = remembered_world(scenes) if self.protocol is None else {}
        protocol = self.protocol or remembered.get("protocol", DEFAULT)
        values = dataclasses.asdict(PROTOCOLS[protocol]) | remembered | {"protocol": protocol}
        if values.get("vehicle") is None and self.backend == "native":
            values["vehicle"] = vehicle_for(scenes)
        unset: dict[str, Any] = {name: value for name, value in values.items() if getattr(self, name) is None}
        return dataclasses.replace(self, **unset)

    @property
    def published(self) -> bool:
        """Whether scenes play as CAT published them."""
        return self.protocol == PUBLISHED

    def world(self) -> dict[str, Any]:
        """Return the arguments that decide what happens in an episode, whoever drives."""
        world = {name: getattr(self, name) for name in WORLD_ARGUMENTS}
        if isinstance(self.vehicle, Vehicle):
            world["vehicle"] = self.vehicle.to_dict()
        return world

    def model_arguments(self) -> dict[str, Any]:
        """Return the arguments that give a model's observations and actions their meaning, except for defaults."""
        values = {name: getattr(self, name) for name in ("layout", "action", "perception")}
        return {name: value for name, value in values.items() if value != getattr(WaymoConfig, name)}

    def escape_limits(self) -> EscapeLimits:
        """Return the limits that `avoidable_only` asks for."""
        if not isinstance(self.avoidable_only, Mapping):
            check_flag("avoidable_only", self.avoidable_only)
            return EscapeLimits()
        check_keywords("avoidable_only", self.avoidable_only, dataclasses.asdict(EscapeLimits()))
        return EscapeLimits(**self.avoidable_only)

    def trial_setting(self, limits: EscapeLimits) -> Records:
        """Return the SETTING under which a search for escapes ends its episodes as this task does."""
        row = (limits.max_acceleration, self.extra_steps, self.max_episode_steps or 2**31, self.traffic == "reactive")
        return np.array([row], SETTING)
