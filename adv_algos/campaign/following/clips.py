"""The clip of a follower's crash."""

import numpy as np

from adv_algos.campaign.clips import Clip, MapLines, Motion, Runs
from adv_algos.campaign.records import Approach
from adv_envs._support.arrays import FloatArray
from adv_envs.acc.blame import FollowerVerdict
from adv_envs.acc.escapes import Braking
from adv_envs.acc.vehicle import CAR_LENGTH, CAR_WIDTH, DT
from adv_envs.scenes import TrackKind

_BEHIND, _AHEAD = -2_000, 30_000  # dm from where the clip starts
ROAD: MapLines = {
    "surface": [[_BEHIND, -25, _AHEAD, -25, _AHEAD, 60, _BEHIND, 60]],
    "edge": [[_BEHIND, y, _AHEAD, y] for y in (-25, 60)],
    "broken": [[_BEHIND, 18, _AHEAD, 18]],
}
_TICKS_PER_FRAME = 2
_SHOWN_BEFORE, _SHOWN_AFTER, _LEAD_IN, _LONGEST = 150, 150, 25, 750  # ticks


def first_shown_tick(verdict: FollowerVerdict, braking: Braking | None) -> int:
    """Return the tick at which the clip starts. A whole number of frames later is the contact."""
    blame, last = verdict.blame, verdict.blame.contact_step
    moments = [blame.takeover_step, blame.trigger_step, braking.tick if braking else None]
    start = min([last - _SHOWN_BEFORE, *(tick - _LEAD_IN for tick in moments if tick is not None)])
    start = max(start, last - _LONGEST, 0)
    return start + (last - start) % _TICKS_PER_FRAME


def crash_clip(approach: Approach, start: int, verdict: FollowerVerdict, braking: Braking | None) -> Clip:
    """Return a crash from the tick at which its approach starts, with the careful driver's run and the last escape."""
    happened = np.array([approach.gaps, approach.speeds, approach.lead_speeds])
    n_shown, careful, escape = happened.shape[1] + _SHOWN_AFTER, None, None
    ticks = verdict.careful_run.ticks[start : start + n_shown]
    if verdict.blame.takeover_step is not None and len(ticks):
        careful = _motions(np.array([ticks["gap"], ticks["speed"], ticks["lead_speed"]]))
    if braking and braking.tick >= start:
        before, gaps, speeds = happened[:, : braking.tick - start + 1], braking.trace["gap"], braking.trace["speed"]
        lead_speeds = speeds + np.diff(gaps, prepend=before[0, -1]) / DT
        escape = _motions(np.hstack([before, [gaps, speeds, lead_speeds]])[:, :n_shown])
    dt = _TICKS_PER_FRAME * DT
    runs = Runs(start=round(start * DT, 2), dt=dt, policy=_motions(happened), careful=careful, escape=escape)
    return Clip.of(verdict.blame.other, runs)


def _motions(ticks: FloatArray) -> list[Motion]:
    """Return the two cars, given the gap [m], the follower's speed and the lead's [m/s], shape (3, n_ticks)."""
    gaps, speeds, lead_speeds = ticks
    x, zeros = DT * np.cumsum(speeds, dtype=float), np.zeros(len(gaps))
    frames = np.minimum(np.arange(0, len(gaps) + _TICKS_PER_FRAME - 1, _TICKS_PER_FRAME), len(gaps) - 1)
    follower, lead = np.array([x, zeros, zeros, speeds]), np.array([x + CAR_LENGTH + gaps, zeros, zeros, lead_speeds])
    return [
        Motion.of("ego", TrackKind.VEHICLE, (CAR_LENGTH, CAR_WIDTH), 0, follower[:, frames]),
        Motion.of("other", TrackKind.VEHICLE, (CAR_LENGTH, CAR_WIDTH), 0, lead[:, frames]),
    ]
