"""The arguments of `AdvACC-v0` and `ACCFollower-v0`."""

import dataclasses
from typing import Any

from adv_envs._support.arguments import check_choice, check_flag, check_number, checked_pair
from adv_envs.acc.rewards import FOLLOWER_REWARDS, LEAD_REWARDS
from adv_envs.acc.vehicle import SPARE_GAP, START_GAP, START_LEAD_SPEEDS, START_SPEED, needed_gap
from adv_envs.core.config import TaskConfig
from adv_envs.errors import InputError

FOLLOWERS = {
    "imitation": "a network cloned from the imitation follower of Kuutti et al.",
    "idm": "the intelligent driver model",
    "ctg": "a linear controller for a constant time gap",
    "ideal": "ctg, with full braking in time for any lead",
    "a2c": "a network trained by A2C in ordinary traffic",
    "ddpg": "a network trained by DDPG in ordinary traffic, in the cages",
    "hardened": "the imitation follower, hardened against adversaries",
}
LEADS = {
    "naturalistic": "a lead in synthetic ordinary traffic",
    "random_lead": "a lead that draws its acceleration once a second",
    "scripted": "a lead that speeds up fully and brakes fully, in turns",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ACCConfig(TaskConfig):
    """The keywords that `AdvACC-v0` and `ACCFollower-v0` share.

    Attributes:
        lead_speeds: The lead's least and greatest speed [m/s]. The naturalistic lead ignores them.
        lead_accelerations: The lead's hardest braking, below 0, and its greatest acceleration [m/s^2].
        frictions: The range of the road's friction, which is drawn in steps of 0.025 and is hidden.
        script: How long the scripted lead speeds up, and then brakes [s].
        feasible_lead: Whether the lead also keeps a real vehicle's limits, jerk included, and the road's friction.
        caged: Whether the safety cages override the follower's pedal when it comes too close.
        action_repeat: The number of ticks of 0.04 s for which an action holds. Their rewards are summed.
        random_starts: Whether episodes start in any state that leaves a crash avoidable, and last at most 60 s. It is
            meant for training only.
        start_headways: The range of the headways of those random starts [s].
        record: Whether every tick of an episode is kept for `trace`.
    """

    lead_speeds: tuple[float, float] = (12.0, 30.0)
    lead_accelerations: tuple[float, float] = (-6.0, 2.0)
    frictions: tuple[float, float] = (0.4, 1.0)
    script: tuple[float, float] = (15.0, 5.0)
    feasible_lead: bool = False
    caged: bool = False
    action_repeat: int = 1
    random_starts: bool = False
    start_headways: tuple[float, float] = (0.5, 3.0)
    record: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, first_range, second_range in (
            ("lead_speeds", (0, 60), (0, 60)),
            ("lead_accelerations", (-20, -0.01), (0.01, 20)),
            ("frictions", (0.01, 1), (0.01, 1)),
            ("script", (0.04, 1e6), (0.04, 1e6)),
            ("start_headways", (0.1, 60), (0.1, 60)),
        ):
            object.__setattr__(self, name, checked_pair(name, getattr(self, name), first_range, second_range))
        slowest, fastest = self.lead_speeds
        for name, is_empty in (
            ("lead_speeds", slowest >= fastest),
            ("frictions", self.frictions[0] > self.frictions[1]),
            ("start_headways", self.start_headways[0] > self.start_headways[1]),
        ):
            if is_empty:
                raise InputError(f"{name}={getattr(self, name)} is an empty range. Give the lesser value first.")
        slowest_start = min(max(START_LEAD_SPEEDS[0], slowest), fastest)
        need = needed_gap(START_SPEED, float(slowest_start), slowest, -self.lead_accelerations[0], self.frictions[0])
        if need + SPARE_GAP > START_GAP:
            raise InputError(
                f"With lead_speeds={self.lead_speeds}, lead_accelerations={self.lead_accelerations} and frictions="
                f"{self.frictions}, a crash may be unavoidable: the follower needs {need + SPARE_GAP:.0f} m and starts "
                f"with {START_GAP:.0f} m. Raise the least speed or friction, or soften the braking."
            )
        for name in ("feasible_lead", "caged", "random_starts", "record"):
            check_flag(name, getattr(self, name))
        check_number("action_repeat", self.action_repeat, 1, 7500, integer=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class AdvACCConfig(ACCConfig):
    """The further keywords of `AdvACC-v0`.

    Attributes:
        follower: A name in `FOLLOWERS`, a `Network` or its file, an SB3 model, or a callable on a batch of
            observations, or "module:name" of one.
        reward: The lead's reward: "near_miss", "crash", "inverse", "tanh", "shifted_tanh", "linear" or "bands".
        start_headways: The range of the headways of random starts [s]. It is wider than the follower's, since some
            attacks begin with a long gap, which a lead that acts at random hardly ever opens.
        autopilot: A name in `LEADS`. That lead then drives, and the action is ignored.
    """

    env_id = "AdvACC-v0"

    follower: Any = "imitation"
    reward: str = "near_miss"
    start_headways: tuple[float, float] = (0.5, 6.0)
    autopilot: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("reward", self.reward, [name.removeprefix("lead_") for name in LEAD_REWARDS])
        check_choice("autopilot", self.autopilot, [None, *LEADS])


@dataclasses.dataclass(frozen=True, kw_only=True)
class FollowerConfig(ACCConfig):
    """The further keywords of `ACCFollower-v0`.

    Attributes:
        lead: A name in `LEADS`, a `Network` or its file, or a list of them. Each episode draws from the list.
        lead_repeat: The number of ticks of 0.04 s for which the action of a lead's network holds.
        reward: The follower's reward: "bands", "steep" or "smooth".
        cage_penalty: The amount that is taken from the reward of each tick at which a cage overrides the pedal.
        autopilot: A name in `FOLLOWERS`. That follower then drives, and the action is ignored.
    """

    env_id = "ACCFollower-v0"

    lead: Any = "naturalistic"
    lead_repeat: int = 25
    reward: str = "bands"
    cage_penalty: float = 0.0
    autopilot: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("reward", self.reward, FOLLOWER_REWARDS)
        check_choice("autopilot", self.autopilot, [None, *FOLLOWERS])
        check_number("lead_repeat", self.lead_repeat, 1, 7500, integer=True)
        check_number("cage_penalty", self.cage_penalty, 0)
