"""Playing a batch of cases in the engine, and judging each run."""

import dataclasses
import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from adv_algos.evaluation.policies import DEFAULT_ENV, load_policy
from adv_algos.jobs.cluster import one_torch_thread
from adv_algos.models.tasks import make_task
from adv_algos.suites.clips import Clips
from adv_algos.suites.contacts import first_contacts
from adv_algos.suites.endings import Endings
from adv_algos.suites.followers import CruiseControl
from adv_algos.suites.results import Outcome, Run
from adv_algos.suites.sharing import pack_cases, private_set
from adv_envs._support.arrays import Record, Records
from adv_envs.core.policy import Policy
from adv_envs.core.rollout import Step, roll_out
from adv_envs.scenes.suites import Family, Suite
from adv_envs.scenes.suites.family import Parameters
from adv_envs.sim.state import DT, EGO
from adv_envs.waymo import WaymoTask

LEAST_SPEED_SHARE = 0.5  # of the test's speed, in a twin
EMERGENCY_BRAKING = 5.0  # m/s^2 over one second; R157 calls harder braking an emergency manoeuvre
_WORLD = {"adversary": None, "protocol": "default", "traffic": "replay", "extra_steps": 0, "n_threads": 1}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Player:
    """A policy in a form that can travel to a worker, and its car.

    Attributes:
        source: What `load_policy` takes.
        env_kwargs: The arguments of `AdvWaymo-v0` for it, with `vehicle`.
        follower_kwargs: For an ACC follower, the arguments of its own environment.
        seed: With a case's id it seeds whatever is drawn in that case.
    """

    source: Any
    env_kwargs: Mapping[str, Any]
    follower_kwargs: Mapping[str, Any] | None = None
    seed: int = 0

    def load(self, seed: int) -> Policy:
        """Return the policy that drives the ego."""
        policy = load_policy(self.source, seed=seed)
        return policy if self.follower_kwargs is None else CruiseControl(policy.name, policy, self.follower_kwargs)


class Played(NamedTuple):
    """The runs of some cases, and their clips if those were asked for."""

    runs: list[Run]
    clips: Clips


def play(
    player: Player, suite: Suite, family: Family, grid: Sequence[Parameters], twins: bool = False, record: bool = False
) -> Played:
    """Play some cases of a family, or some of its twins, side by side."""
    entries = [suite.entry(family, parameters, twins) for parameters in grid]
    scenes = [entry.load() for entry in entries]
    built = private_set(entries, scenes)
    task = cast(WaymoTask, make_task(DEFAULT_ENV, len(scenes), data=built, **_WORLD, **player.env_kwargs))
    pack_cases(task.engine.bank, scenes)
    seeds = [player.seed << 32 | zlib.crc32(entry.id.encode()) for entry in entries]
    task.seed(seeds)
    endings = Endings(scenes, twins) if family.longitudinal else None

    def end_decided(step: Step) -> None:
        if endings and len(step.running):
            egos = task.engine.worlds.actors[step.running, EGO]
            task.episodes["truncated"][endings.decided(step.number, step.running, egos)] = True

    policy, options = player.load(seeds[0]), [{"scene": index} for index in range(len(scenes))]
    with one_torch_thread():
        roll_out(task, policy, task.all_worlds, options, end_decided)

    played, worlds = Played([], Clips()), task.engine.worlds
    for world, (scene, contact) in enumerate(zip(scenes, first_contacts(task.engine), strict=True)):
        last = math.ceil(min(contact["step"], worlds.state["step"][world]))
        trail, off_road = worlds.trails[world, : last + 1], bool(task.episodes["off_road"][world])
        played.runs.append(_judged(trail, contact, off_road, family.longitudinal, twins))
        if record:
            played.clips.add(scene, trail)
    return played


def _judged(trail: Records, contact: Record, off_road: bool, longitudinal: bool, is_twin: bool) -> Run:
    speeds = np.hypot(trail["vx"], trail["vy"])
    least_speed = round(float(speeds.min()), 3)
    if math.isfinite(contact["step"]):
        impact_speed = float(contact["closing_speed" if longitudinal else "speed"])
        return Run(Outcome.CRASH, round(DT * float(contact["step"]), 4), round(impact_speed, 3), least_speed)
    outcome = Outcome.AVOIDED
    if off_road:
        outcome = Outcome.OFF_ROAD
    elif is_twin:
        second = round(1 / DT)
        hardest = (speeds[:-second] - speeds[second:]).max(initial=0.0)
        if least_speed < LEAST_SPEED_SHARE * speeds[0] or hardest > EMERGENCY_BRAKING:
            outcome = Outcome.BRAKED
    return Run(outcome, round(DT * (len(trail) - 1), 4), 0.0, least_speed)
