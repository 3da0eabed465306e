"""The episodes of one part of a follower's campaign."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from adv_algos.campaign.config import UNATTACKED, CampaignConfig
from adv_algos.campaign.following.clips import ROAD
from adv_algos.campaign.following.judging import judge
from adv_algos.campaign.following.leads import FOLLOWER_ENV, Lead
from adv_algos.campaign.records import Crash, Encounter, FollowingEpisode, Part, select_crashes_to_store
from adv_algos.jobs.cluster import one_torch_thread
from adv_algos.models.tasks import make_task
from adv_envs.acc.escapes import History
from adv_envs.acc.task import FollowerTask
from adv_envs.core.policy import Policy
from adv_envs.core.rollout import roll_out
from adv_envs.core.task import as_dicts


def attack_starts(config: CampaignConfig, starts: Sequence[int], leads: Sequence[Lead]) -> Part:
    """Let every policy follow every lead from some starts, and judge the crashes."""
    episodes: list[FollowingEpisode] = []
    crashes: list[Crash] = []
    seeds = [int(np.random.SeedSequence([config.seed, start]).generate_state(1)[0]) for start in starts]
    for lead in leads:
        for policy, target in enumerate(config.targets):
            if lead.name == UNATTACKED and policy != lead.aimed_at:
                continue
            task = make_task(FOLLOWER_ENV, len(seeds), record=True, **target.env_kwargs | lead.env_kwargs)
            assert isinstance(task, FollowerTask)
            history = _record_episodes(task, target.load(config.seed + starts[0]), seeds)
            for world, end in enumerate(as_dicts(task.end_info(task.all_worlds))):
                encounter = Encounter(scene=starts[world], policy=policy, aimed_at=lead.aimed_at, adversary=lead.name)
                crash = None
                if end["crash"]:
                    crash = judge(len(crashes), encounter, lead, seeds[world], history, world, config.limits)
                    crashes.append(crash)
                episodes.append(
                    FollowingEpisode(
                        **dataclasses.asdict(encounter),
                        attempt=0,
                        attacked=lead.name != UNATTACKED,
                        is_success=end["is_success"],
                        crash=end["crash"],
                        crash_id=crash.id if crash else None,
                        verdict=crash.verdict if crash else None,
                        at_fault=bool(crash and crash.at_fault),
                        in_band=end["in_band"],
                    )
                )
    maps = {crash.scene: ROAD for crash in crashes}
    return Part(list(episodes), select_crashes_to_store(crashes, config.avoidable_only), maps)


def _record_episodes(task: FollowerTask, policy: Policy, seeds: list[int]) -> History:
    task.seed(seeds)
    history = History(task)
    with one_torch_thread():
        roll_out(task, policy, task.all_worlds, watch=lambda step: history.keep(step.running))
    return history
