"""The clip of a follower's crash."""

from typing import NamedTuple

import numpy as np

from adv_algos.campaign.clips import Clip, MapLines, Motion, Runs
from adv_algos.campaign.following.failures import CAR_LENGTH, CAR_WIDTH, LEAD
from adv_envs._support.arrays import FloatArray
from adv_envs.acc.vehicle import DT
from adv_envs.analysis.blame.terms import Blame
from adv_envs.scenes import TrackKind

_BEHIND, _AHEAD = -2_000, 30_000  # dm from where the clip starts
ROAD: MapLines = {
    "surface": [[_BEHIND, -25, _AHEAD, -25, _AHEAD, 60, _BEHIND, 60]],
    "edge": [[_BEHIND, y, _AHEAD, y] for y in (-25, 60)],
    "broken": [[_BEHIND, 18, _AHEAD, 18]],
}
_TICKS_PER_FRAME = 2
_SHOWN_BEFORE, _SHOWN_AFTER, _LEAD_IN, _LONGEST = 150, 150, 25, 750  # ticks


class Ticks(NamedTuple):
    """The gaps [m] and the two speeds [m/s] at each tick from `first` on, shape (n_ticks,)."""

    first: int
    gaps: FloatArray
    speeds: FloatArray
    lead_speeds: FloatArray


def crash_clip(blame: Blame, policy: Ticks, careful: Ticks | None, escape: Ticks | None) -> Clip:
    """Return the last seconds before a crash, with the careful driver's run and the last escape.

    Args:
        blame: The verdict on the crash.
        policy: What happened, from tick 0 to the contact.
        careful: The careful driver's run, from any tick before it departs from the policy's. None if it has none.
        escape: The last escape, likewise.
    """
    last = len(policy.gaps) - 1
    moments = [blame.takeover_step, blame.trigger_step, escape.first if escape else None]
    start = min([last - _SHOWN_BEFORE, *(tick - _LEAD_IN for tick in moments if tick is not None)])
    start = max(start, last - _LONGEST, 0)
    start += (last - start) % _TICKS_PER_FRAME  # So that the contact falls on a frame.

    def motions(run: Ticks) -> list[Motion]:
        states = np.hstack([np.array(policy[1:])[:, : run.first], np.array(run[1:])])
        gaps, speeds, lead_speeds = states[:, start : last + _SHOWN_AFTER + 1]
        x, zeros = DT * np.cumsum(speeds, dtype=float), np.zeros(len(gaps))
        follower, lead = np.array([x, zeros, zeros, speeds]), np.array([x + CAR_LENGTH + gaps, zeros, zeros, lead_speeds])
        frames = np.minimum(np.arange(0, len(gaps) + _TICKS_PER_FRAME - 1, _TICKS_PER_FRAME), len(gaps) - 1)
        return [
            Motion.of("ego", TrackKind.VEHICLE, (CAR_LENGTH, CAR_WIDTH), 0, follower[:, frames]),
            Motion.of("other", TrackKind.VEHICLE, (CAR_LENGTH, CAR_WIDTH), 0, lead[:, frames]),
        ]

    runs = Runs(
        start=round(start * DT, 2),
        dt=_TICKS_PER_FRAME * DT,
        policy=motions(policy),
        careful=motions(careful) if careful and careful.first + len(careful.gaps) > start else None,
        escape=motions(escape) if escape else None,
    )
    return Clip.of(LEAD, runs)
