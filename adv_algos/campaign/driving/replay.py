"""The public environment in which a driving policy's crash happens again."""

import dataclasses
from typing import Any

import gymnasium

from adv_algos.campaign.config import EnvKwargs
from adv_algos.campaign.driving.attacks import plans_of
from adv_algos.campaign.protocol import ReplayRequest
from adv_algos.campaign.replay_records import DrivingReplay
from adv_algos.evaluation.policies import DEFAULT_ENV, load_policy
from adv_algos.models.stored_arguments import check_restored
from adv_algos.search.scripted import ScriptedAdversary
from adv_envs.errors import InputError
from adv_envs.scenes.loading import drivable_split
from adv_envs.waymo.protocols import PUBLISHED


def start_replay(request: ReplayRequest) -> gymnasium.Env[Any, Any]:
    """Return the environment at the start of the crash's episode."""
    kwargs = request.env_kwargs()
    kwargs.setdefault("protocol", PUBLISHED)  # A report of version 0.2.0 names none.
    env = _with_live_adversary(request, kwargs) if request.live else _on_failure_scene(request, kwargs)
    if request.driver is not None:
        env.get_wrapper_attr("task").share_driver(load_policy(request.driver).inner)
    return env


def _on_failure_scene(request: ReplayRequest, kwargs: EnvKwargs) -> gymnasium.Env[Any, Any]:
    kwargs = kwargs | request.overrides | {"data": request.stored_scene()}
    env = gymnasium.make(DEFAULT_ENV, adversary=None, **kwargs)
    env.reset(seed=0)
    return env


def _with_live_adversary(request: ReplayRequest, kwargs: EnvKwargs) -> gymnasium.Env[Any, Any]:
    settings, crash, replay = request.settings, request.crash, request.crash.replay
    assert isinstance(replay, DrivingReplay)
    adversary = settings.adversary_named(crash.adversary)
    attack_arguments: EnvKwargs = {
        "adversary": adversary.source if adversary else None,
        "adversary_kwargs": adversary.settings if adversary and adversary.settings else None,
        "memory_size": 1,
        "avoidable_only": dataclasses.asdict(settings.limits) if settings.avoidable_only else False,
    }
    scripted = ScriptedAdversary()
    if adversary and adversary.is_search:  # What it found does not react, so that is all there is to face.
        attack_arguments = {"adversary": scripted}
    kwargs = kwargs | settings.scene_arguments | attack_arguments | request.overrides
    check_restored(kwargs)
    scenes = drivable_split(kwargs.pop("data", None), kwargs.pop("split", "all"), kwargs.pop("skip_bad", False))
    if crash.scene >= len(scenes) or scenes.ids[crash.scene] != crash.scene_id:
        raise InputError(f"Scene {crash.scene} of the data is no longer {crash.scene_id!r}. Give the same data.")
    start, stop = replay.part
    env = gymnasium.make(DEFAULT_ENV, data=scenes[start:stop], **kwargs)
    task, index = env.get_wrapper_attr("task"), crash.scene - start
    scripted.plans = {0: plans_of(replay, scenes[crash.scene])}
    task.seed([replay.seed])
    if replay.aim is not None:
        task.aim_at(index, replay.aim)
    env.reset(options={"scene": index, "rank": replay.rank, "attack": True})
    return env
