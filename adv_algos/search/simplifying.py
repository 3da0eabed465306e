"""Making an at-fault crash as simple as it can be, and measuring how much it depends on its details."""

from collections.abc import Iterator, Sequence

import numpy as np

from adv_algos.search.changes import AMOUNT, DELAY_ROW, EARLIEST, START
from adv_algos.search.episodes import Attempt, EpisodePlayer, Request
from adv_algos.search.proposals import Method
from adv_envs._support.arrays import FloatArray

ROUNDS = 3
_SHRINKS, _ROW_SHRINKS, _N_MUTATIONS = (0.9, 0.75, 0.5), (0.0, 0.7), 4
_KEPT_SEVERITY = 0.8  # of the closing speed. The mildest of all attacks would only graze the ego.
N_PROBES = 16
_TIME_NOISE, _AMOUNT_NOISE = 0.1, 0.1  # The largest change of each time [s], and of each amount as a share.


def simplify(
    player: EpisodePlayer, found: Sequence[Attempt], originals: Sequence[Attempt], rngs: Sequence[np.random.Generator]
) -> list[Attempt]:
    """Play one round of milder variants of each crash, and return the simplest that is still like its original."""
    variants = [list(_milder(attempt, rng)) for attempt, rng in zip(found, rngs, strict=True)]
    played = iter(player.play([request for requests in variants for request in requests]))
    simplest = []
    for attempt, original, requests in zip(found, originals, variants, strict=True):
        alike = [
            variant for _, variant in zip(requests, played, strict=False) if variant and _is_like(variant, original)
        ]
        simplest.append(min([attempt, *alike], key=lambda each: (each.has_blocker, departure(player, each))))
    return simplest


def _milder(attempt: Attempt, rng: np.random.Generator) -> Iterator[Request]:
    def keeping(changes: FloatArray, has_blocker: bool = attempt.has_blocker) -> Request:
        return Request(attempt.attacker, Method.KEEP, changes, has_blocker, attempt)

    if attempt.has_blocker:
        yield keeping(attempt.changes, False)
    active = np.flatnonzero(attempt.changes[:, AMOUNT])
    shrinks = [(active, factor) for factor in _SHRINKS] + [(row, factor) for row in active for factor in _ROW_SHRINKS]
    for rows, factor in shrinks:
        changes = attempt.changes.copy()
        changes[rows, AMOUNT] *= factor
        yield keeping(changes)
    for seed in rng.integers(2**63, size=_N_MUTATIONS).tolist():
        yield Request(attempt.attacker, Method.VARY, attempt.changes, attempt.has_blocker, attempt, seed)


def _is_like(variant: Attempt, original: Attempt) -> bool:
    if variant.answers is None or original.answers is None or not variant.at_fault:
        return False
    is_same = all(variant.answers[name] == original.answers[name] for name in ("cause", "situation"))
    return is_same and variant.answers["closing_speed"] >= _KEPT_SEVERITY * original.answers["closing_speed"]


def departure(player: EpisodePlayer, attempt: Attempt) -> float:
    """Return the farthest that the attacker gets from where it would have been, up to the episode's end [m]."""
    usual = player.attackers[attempt.attacker].usual.poses[: len(attempt.actions) + 1]
    plan = attempt.plan[: len(usual)]
    return float(np.hypot(plan["x"] - usual["x"], plan["y"] - usual["y"])[usual["valid"]].max(initial=0.0))


def robustness(player: EpisodePlayer, found: Sequence[Attempt], rngs: Sequence[np.random.Generator]) -> list[float]:
    """Return for each crash the share of slightly changed attacks that also give an at-fault crash."""
    requests = []
    for attempt, rng in zip(found, rngs, strict=True):
        for time_noise, amount_noise in rng.uniform(-1, 1, (N_PROBES, 2, len(attempt.changes))):
            changes = attempt.changes.copy()
            changes[:, START] = np.maximum(changes[:, START] + _TIME_NOISE * time_noise, EARLIEST)
            changes[:, AMOUNT] *= 1 + _AMOUNT_NOISE * amount_noise
            changes[DELAY_ROW, AMOUNT] += _TIME_NOISE * time_noise[DELAY_ROW]
            requests.append(Request(attempt.attacker, Method.KEEP, changes, attempt.has_blocker, attempt))
    at_fault = [bool(attempt and attempt.at_fault) for attempt in player.play(requests)]
    return [float(np.mean(row)) for row in np.reshape(at_fault, (len(found), N_PROBES))]
