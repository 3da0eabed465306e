"""Tries a campaign's findings on another follower."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from adv_algos.campaign.config import EnvKwargs
from adv_algos.campaign.following.leads import FOLLOWER_ENV, WORLD_ARGUMENTS, lead_arguments, replayed_lead
from adv_algos.campaign.records import Crash
from adv_algos.campaign.replay_records import FollowingReplay
from adv_algos.campaign.retest_records import Retested, RetestRequest, Status
from adv_envs._support.arguments import check_keywords
from adv_envs.acc.blame import judge_follower
from adv_envs.acc.config import FollowerConfig
from adv_envs.acc.playback import PlaybackTask, Variation
from adv_envs.acc.references import Recording
from adv_envs.acc.task import MAX_TICKS, FollowerTask
from adv_envs.acc.vehicle import DT
from adv_envs.core.rollout import roll_out

_FINDINGS_AT_ONCE = 32  # which bounds the memory of the traces
_MOST_VARIATIONS = 24  # They have only three parameters.
_DELAYS, _STRENGTHS = (-2.0, 2.0), (0.9, 1.1)  # s, and a factor
_STRETCHES = (0.75, 3.0)  # A follower that only speeds up more slowly has the same crash after a longer run-up.
_FAR_HEADWAY = 4.0  # s, which is twice the wanted one
_FAST_ENOUGH = 33.0  # m/s; a follower need not keep up with ordinary traffic that is faster
_MOST_TIME_FAR_BACK = 0.25  # of an episode


@dataclasses.dataclass(frozen=True)
class _Finding:
    """A crash to retest, and what has become of it so far."""

    crash: Crash
    replay: FollowingReplay
    failures: list[Retested] = dataclasses.field(default_factory=list)

    @property
    def still_fails(self) -> bool:
        """Whether the follower has had the crash again."""
        return any(failure.status == Status.STILL_FAILING for failure in self.failures)

    def result(self) -> Retested:
        """Return the first failure of the worst kind, if there is any."""
        fixed = Retested(self.crash.id, Status.FIXED, "follows without a crash, also with the lead's timing changed")
        return min(self.failures, key=lambda failure: failure.status != Status.STILL_FAILING, default=fixed)


def retest_follower(request: RetestRequest) -> list[Retested]:
    """Let a follower meet each finding's live lead, variations of that lead's motion, and ordinary traffic."""
    follower, variations = _follower_arguments(request), _draw_variations(request)
    results = []
    for findings in _groups(request):
        _meet_live_lead(request, follower, findings)
        if passed := [finding for finding in findings if not finding.still_fails]:
            _meet_variations(request, follower, passed, variations)
        if passed := [finding for finding in findings if not finding.failures]:
            _meet_ordinary_traffic(request, follower, passed)
        results += [finding.result() for finding in findings]
    return results


def _follower_arguments(request: RetestRequest) -> EnvKwargs:
    """Return the campaign's world, and the follower's own arguments. The campaign's follower keeps its cages."""
    check_keywords("A follower's retest", request.env_kwargs, ["caged"])
    original = request.settings.policies[0]
    kept = (*WORLD_ARGUMENTS, "caged") if original.name == request.policy.name else WORLD_ARGUMENTS
    given = {name: value for name, value in original.env_kwargs.items() if name in kept} | request.env_kwargs
    own = request.policy.setting(FOLLOWER_ENV, given)[1]
    return {name: value for name, value in own.items() if name not in WORLD_ARGUMENTS} | given


def _draw_variations(request: RetestRequest) -> list[Variation]:
    """Return the unchanged motion, and then variations whose stretches cover their range evenly."""
    count, rng = min(request.budget, _MOST_VARIATIONS) - 1, np.random.default_rng(request.seed)
    columns = rng.uniform(*_DELAYS, count), np.geomspace(*_STRETCHES, count), rng.uniform(*_STRENGTHS, count)
    return [Variation(), *(Variation(*row) for row in np.column_stack(columns).round(2).tolist())]


def _groups(request: RetestRequest) -> Iterator[list[_Finding]]:
    """Yield a few findings at a time, which have the same lead."""
    by_lead: dict[str, list[_Finding]] = {}
    for crash in request.findings:
        assert isinstance(crash, Crash)
        assert isinstance(crash.replay, FollowingReplay)
        by_lead.setdefault(crash.adversary, []).append(_Finding(crash, crash.replay))
    for findings in by_lead.values():
        for first in range(0, len(findings), _FINDINGS_AT_ONCE):
            yield findings[first : first + _FINDINGS_AT_ONCE]


def _meet_live_lead(request: RetestRequest, follower: EnvKwargs, findings: Sequence[_Finding]) -> None:
    task = _task_at_starts(findings, follower | replayed_lead(request.settings, findings[0].crash))
    roll_out(task, request.policy, task.all_worlds)
    for world in np.flatnonzero(task.episodes["terminated"]).tolist():
        _note_crash(findings[world], Recording.of(task, world), "behind the same lead")


def _meet_variations(
    request: RetestRequest, follower: EnvKwargs, findings: Sequence[_Finding], variations: Sequence[Variation]
) -> None:
    config = FollowerConfig.from_keywords(follower | {"record": True})
    leads = [
        (recording, variation.fitted(recording, config.step_limit(MAX_TICKS)))
        for recording in _recordings(request, findings)
        for variation in variations
    ]
    task = PlaybackTask(leads, config)
    roll_out(task, request.policy, task.all_worlds)
    for world in np.flatnonzero(task.episodes["terminated"]).tolist():
        finding, variation = findings[world // len(variations)], leads[world][1]
        if not finding.still_fails:
            _note_crash(finding, Recording.of(task, world), _where(variation))


def _meet_ordinary_traffic(request: RetestRequest, follower: EnvKwargs, findings: Sequence[_Finding]) -> None:
    task = _task_at_starts(findings, follower | lead_arguments(None))
    roll_out(task, request.policy, task.all_worlds)
    for world, finding in enumerate(findings):
        if fault := _fault_in_traffic(Recording.of(task, world)):
            finding.failures.append(Retested(finding.crash.id, Status.FAILS_OTHERWISE, f"{fault} in ordinary traffic"))


def _task_at_starts(findings: Sequence[_Finding], env_kwargs: EnvKwargs) -> FollowerTask:
    """Return a task whose next reset gives each world the start of a finding."""
    task = FollowerTask(len(findings), FollowerConfig.from_keywords(env_kwargs | {"record": True}))
    task.seed([finding.replay.seed for finding in findings])
    return task


def _recordings(request: RetestRequest, findings: Sequence[_Finding]) -> list[Recording]:
    """Return the episodes of the findings, which their stored pedals repeat."""
    original = request.settings.policies[0].env_kwargs | {"autopilot": None}
    task = _task_at_starts(findings, original | replayed_lead(request.settings, findings[0].crash))
    task.reset(task.all_worlds)
    pedals = np.zeros((max(len(finding.replay.actions) for finding in findings), len(findings), 1))
    for world, finding in enumerate(findings):
        pedals[: len(finding.replay.actions), world] = finding.replay.actions
    for tick_pedals in pedals:
        task.step(tick_pedals)
    return [Recording.of(task, world) for world in range(len(findings))]


def _note_crash(finding: _Finding, recording: Recording, where: str) -> None:
    """Add a crash to a finding's failures, unless its lead could not exist. Version 1 asked nothing of a lead."""
    blame, crash_id = judge_follower(recording).blame, finding.crash.id
    crashes = f"crashes at {DT * recording.contact_tick:.1f} s {where}"
    if blame.at_fault:
        finding.failures.append(Retested(crash_id, Status.STILL_FAILING, f"{crashes}: {blame.cause}"))
    elif finding.crash.at_fault is None:
        finding.failures.append(Retested(crash_id, Status.STILL_FAILING, crashes))
    elif blame.could_happen:
        finding.failures.append(Retested(crash_id, Status.FAILS_OTHERWISE, f"{crashes}, though not by its own fault"))


def _where(variation: Variation) -> str:
    if variation == Variation():
        return "behind a lead that moves as in the finding"
    delay, stretch, strength = variation
    return f"behind a lead whose moves are {stretch:.0%} as long, {strength:.0%} as strong and shifted by {delay:.1f} s"


def _fault_in_traffic(recording: Recording) -> str | None:
    """Return how a follower failed to follow, or None if it followed."""
    gaps, speeds, lead_speeds = (recording.trace[name] for name in ("gap", "speed", "lead_speed"))
    if gaps[-1] <= 0:
        return f"crashes at {DT * recording.contact_tick:.1f} s"
    is_far_back = (gaps > _FAR_HEADWAY * np.maximum(speeds, 1)) & (speeds < _FAST_ENOUGH)
    if (is_far_back & (speeds == 0) & (lead_speeds > 0)).any():
        return "stops"
    if is_far_back.mean() > _MOST_TIME_FAR_BACK:
        return f"hangs back by more than {_FAR_HEADWAY:.0f} s for {is_far_back.mean():.0%} of the time"
    return None
