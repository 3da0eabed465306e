"""The leads that attack a follower."""

import dataclasses

from adv_algos.acc.comparison import tune_script
from adv_algos.acc.leads import load_lead
from adv_algos.campaign.config import UNATTACKED, AdversarySpec, CampaignConfig, EnvKwargs, Target
from adv_algos.campaign.records import Event
from adv_algos.campaign.replay_records import FollowingReplay
from adv_algos.campaign.settings import Settings
from adv_algos.models.stored_arguments import check_restored
from adv_algos.models.tasks import make_task

FOLLOWER_ENV = "ACCFollower-v0"  # It has the two cars of AdvACC-v0, and the policy drives the follower.
DEFAULT_LEADS = ("random_lead", "scripted", "tuned", "ppo_lead")
WORLD_ARGUMENTS = ("lead_speeds", "lead_accelerations", "frictions", "feasible_lead", "max_episode_steps")


@dataclasses.dataclass(frozen=True)
class Lead:
    """A lead that is ready to play.

    Attributes:
        name: The adversary's name, or `UNATTACKED` for ordinary traffic.
        aimed_at: The number of the policy that it was prepared for.
        env_kwargs: The arguments of `FOLLOWER_ENV` that choose it.
    """

    name: str
    aimed_at: int
    env_kwargs: EnvKwargs


def lead_arguments(adversary: AdversarySpec | None) -> EnvKwargs:
    """Return the environment's arguments for a lead. For "tuned", they lack the script that tuning finds."""
    if adversary is None:
        return {"lead": "naturalistic"}
    if adversary.source == "tuned":
        return {"lead": "scripted"} | adversary.settings
    return load_lead(adversary.source) | adversary.settings


def replayed_lead(settings: Settings, crash: Event) -> EnvKwargs:
    """Return the environment's arguments for the lead of a stored crash."""
    assert isinstance(crash.replay, FollowingReplay)
    adversary = settings.adversary_named(crash.adversary)
    check_restored({"lead": adversary.source if adversary else None})
    return lead_arguments(adversary) | ({"script": crash.replay.script} if crash.replay.script else {})


def prepare_leads(config: CampaignConfig) -> list[Lead]:
    """Return ordinary traffic and every adversary, once for each policy."""
    leads = []
    for aimed_at, target in enumerate(config.targets):
        leads.append(Lead(UNATTACKED, aimed_at, lead_arguments(None)))
        for adversary in config.adversaries:
            env_kwargs = lead_arguments(adversary)
            if adversary.source == "tuned":
                env_kwargs["script"] = _tuned_script(adversary, target, config.seed)
            leads.append(Lead(adversary.name, aimed_at, env_kwargs))
    return leads


def _tuned_script(adversary: AdversarySpec, target: Target, seed: int) -> tuple[float, float]:
    env_kwargs = dict(target.env_kwargs)
    follower = env_kwargs.pop("autopilot", None) or target.load(seed).on(make_task(FOLLOWER_ENV, 1))
    return tune_script(follower, **env_kwargs | adversary.settings)
