"""The rewards of both sides, from the headway before and after a step."""

import math
from typing import NamedTuple

from adv_envs._support.jit import kernel

LEAD_REWARDS = ("near_miss", "crash", "inverse", "tanh", "shifted_tanh", "linear", "lead_bands")
FOLLOWER_REWARDS = ("bands", "steep", "smooth")
REWARDS = (*LEAD_REWARDS, *FOLLOWER_REWARDS)
_NEAR_MISS, _CRASH, _INVERSE, _TANH, _SHIFTED_TANH, _LINEAR, _LEAD_BANDS, _BANDS, _STEEP, _SMOOTH = range(10)


class _BandRewards(NamedTuple):
    """What one band of headways pays under each of the three banded rewards."""

    lead: float
    follower: float
    steep: float


@kernel
def reward_of(kind: int, earlier_headway: float, headway: float, crashed: bool) -> float:
    """Return the reward of one step. `kind` is an index in `REWARDS`."""
    if kind == _NEAR_MISS:
        # Opening the gap is free, since a follower that hurries to close it can be caught at speed.
        return 10.0 if crashed else max(_closeness(headway) - _closeness(earlier_headway), 0.0)
    if kind == _CRASH:
        return 10.0 if crashed else -min(headway, 4.0) / 200
    if kind == _INVERSE:
        return 100.0 if crashed else min(1 / headway, 100.0)
    if kind == _TANH:
        return 1.0 if crashed else -math.tanh(headway)
    if kind == _SHIFTED_TANH:
        return -math.tanh(headway - 2)
    if kind == _LINEAR:
        return 1 - headway / 2
    if kind == _SMOOTH:
        return -100.0 if crashed else 1 - min(2 * abs(headway - 2), 2 + 0.1 * abs(headway - 2), 3.0)
    bands = _bands(headway, headway > earlier_headway, crashed)
    if kind == _LEAD_BANDS:
        return bands.lead
    return bands.follower if kind == _BANDS else bands.steep


@kernel
def _closeness(headway: float) -> float:
    """Return 0 from a headway of 2 s on, and 2 at contact. The square makes one close miss beat several wide ones."""
    return max(2 - headway, 0.0) ** 2 / 2


@kernel
def _bands(headway: float, rising: bool, crashed: bool) -> _BandRewards:
    """Return the rewards of the band that a headway lies in. A band includes its lower edge."""
    if crashed:
        return _BandRewards(1.0, -1.0, -100.0)
    if headway < 0.5:
        return _BandRewards(0.5, -0.5, -10.0)
    if headway < 1.75:
        return _BandRewards(-0.1, 0.1, 0.1) if rising else _BandRewards(0.1, -0.1, -0.5)
    if 1.9 <= headway < 2.1:
        return _BandRewards(-1.0, 1.0, 5.0)
    if headway < 2.25:
        return _BandRewards(-0.5, 0.5, 0.5)
    if headway < 10:
        return _BandRewards(-0.5, -0.01, -0.1) if rising else _BandRewards(-0.5, 0.1, 0.1)
    return _BandRewards(-0.5, -0.5, -10.0) if rising else _BandRewards(-0.5, 0.05, 0.05)
