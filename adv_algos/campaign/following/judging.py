"""The record of a follower's crash, with its facts, its replay and its clip."""

import numpy as np

from adv_algos.campaign.config import UNATTACKED
from adv_algos.campaign.following.clips import crash_clip, first_shown_tick
from adv_algos.campaign.following.leads import Lead
from adv_algos.campaign.records import Approach, Crash, Encounter, build_crash
from adv_algos.campaign.replay_records import EscapeActions, FollowingReplay
from adv_algos.campaign.verdicts import CrashFacts, GentlestEscape
from adv_envs.acc.blame import judge_follower
from adv_envs.acc.escapes import History, find_escapes
from adv_envs.acc.references import Recording
from adv_envs.acc.vehicle import DT
from adv_envs.analysis.impact import Impact
from adv_envs.analysis.trials import EscapeLimits


def judge(
    crash_id: int, encounter: Encounter, lead: Lead, seed: int, history: History, world: int, limits: EscapeLimits
) -> Crash:
    """Return the record of the crash that ended a world's episode, with both verdicts."""
    recording = Recording.of(history.task, world)
    trace, verdict, escapes = recording.trace, judge_follower(recording), find_escapes(history, world, limits)
    speed, lead_speed = float(trace["speed"][-1]), float(trace["lead_speed"][-1])
    braking, gentlest = escapes.last, escapes.gentlest
    facts = CrashFacts(
        other="lead",
        other_kind="vehicle",
        with_opponent=lead.name != UNATTACKED,
        impact=Impact("rear-end", "ego", speed - lead_speed, speed, lead_speed),
        blame=verdict.blame,
        dt=DT,
        contact_step=recording.contact_tick,
        course_step=escapes.onset,
        escape_step=braking.tick if braking else None,
        gentlest_escape=GentlestEscape(round(gentlest.tick * DT, 2), -gentlest.deceleration, 0.0) if gentlest else None,
    )
    escape = EscapeActions(step=braking.tick, actions=np.array([[braking.pedal]]), arrives=False) if braking else None
    script = lead.env_kwargs.get("script")
    replay = FollowingReplay(
        seed=seed, actions=trace["pedal"][1:, None], escape=escape, script=tuple(script) if script else None
    )
    start = first_shown_tick(verdict, braking)
    approach = Approach(
        gaps=trace["gap"][start:], speeds=trace["speed"][start:], lead_speeds=trace["lead_speed"][start:]
    )
    clip = crash_clip(approach, start, verdict, braking)
    return build_crash(crash_id, encounter, f"start-{encounter.scene}", facts, replay, clip, approach)
