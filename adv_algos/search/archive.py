"""What a search remembers of one scene and one group of attackers, and which attacks it tries next."""

import dataclasses
from collections.abc import Hashable, Sequence

import numpy as np

from adv_algos.search.attackers import Attacker
from adv_algos.search.episodes import Attempt, Request
from adv_algos.search.proposals import HIT, Method

_FRESH_SHARE = 0.35  # of the requests that start afresh, once there are attempts to vary
_PATIENCE = 6.0  # attempts from a parent that bring nothing better, by which its weight has halved
_UNPLAYABLE = 6  # attempts that a request counts as if it finds no attack to play
_EAGERNESS, _FLOOR = 2.0, 0.3  # A parent's weight is (cost + floor) to the minus of that power.
_TOO_LATE, _PER_IMPACT_SPEED = 0.3, 0.15  # The cost of a crash that the careful driver has too, and its rise in s/m.
_NOT_BLAMED = 0.6
_SURE_MARGIN = 0.2  # m by which the careful driver should clear a crash, for it to be a clear example


@dataclasses.dataclass
class _Parent:
    """The best attempt of its kind so far."""

    attempt: Attempt
    cost: float
    children: int = 0


class Archive:
    """The best attempts on one scene, by attacker and by kind of outcome.

    Keeping each kind apart lets the search close in from both sides: from near misses, and from crashes that came too
    suddenly to be the policy's fault. A parent that stops improving is varied less and less.

    Args:
        attackers: The attackers, by their index in the `EpisodePlayer`.
        unattacked: The scene's episode without attack.
        guided: False draws every attack at random instead, as a baseline.
        situation: The code of the only `Situation` in which an at-fault crash counts as found, or None for any.

    Attributes:
        episodes: How many attempts were played.
        found: The first attempt with an at-fault crash, or None.
        first_found: The value of `episodes` then, or None.
        off_road: In how many attempts the ego left the road.
        first_off_road: The first of those, or None.
    """

    def __init__(
        self, attackers: dict[int, Attacker], unattacked: Attempt, guided: bool, situation: int | None
    ) -> None:
        self._situation = situation
        self._attackers, self._unattacked, self._guided = attackers, unattacked, guided
        self._untried = [index for index, attacker in attackers.items() if attacker.is_warm_start]
        self._fresh_starts = dict.fromkeys(attackers, 0)
        self._parents: dict[Hashable, _Parent] = {}
        self.episodes = self.off_road = 0
        self.first_off_road: Attempt | None = None
        self.found: Attempt | None = None
        self.first_found: int | None = None

    def requests(self, count: int, rng: np.random.Generator) -> list[Request]:
        """Return the next attacks to play."""
        warm, self._untried = self._untried[:count], self._untried[count:]
        requests = [self._fresh(index, Method.KEEP, 0) for index in warm]
        seeds = rng.integers(2**63, size=count - len(warm)).tolist()
        if not self._guided:
            indices = rng.choice(list(self._attackers), len(seeds)).tolist()
            return requests + [self._fresh(i, Method.DRAW, seed) for i, seed in zip(indices, seeds, strict=True)]
        n_fresh = rng.binomial(len(seeds), _FRESH_SHARE) if self._parents else len(seeds)
        weights = [(1 + used / _PATIENCE) ** -2 for used in self._fresh_starts.values()]
        indices = list(self._fresh_starts)
        requests += [self._fresh(indices[i], Method.AIM, seeds.pop()) for i in _spread(weights, n_fresh, rng)]
        parents = list(self._parents.values())
        weights = [(max(p.cost, 0) + _FLOOR) ** -_EAGERNESS / (1 + p.children / _PATIENCE) for p in parents]
        for number in _spread(weights, len(seeds), rng):
            parent = parents[number].attempt
            parents[number].children += 1
            goal = parent.miss if parent.answers is None else HIT
            requests.append(
                Request(parent.attacker, Method.VARY, parent.changes, parent.has_blocker, parent, seeds.pop(), goal)
            )
        return requests

    def _fresh(self, index: int, method: Method, seed: int) -> Request:
        has_blocker, goal = self._attackers[index].blocker is not None, HIT if method == Method.AIM else np.inf
        return Request(index, method, self._unattacked.changes, has_blocker, self._unattacked, seed, goal)

    def record(self, requests: Sequence[Request], attempts: Sequence[Attempt | None]) -> None:
        """Keep those attempts that are the best of their kind."""
        for request, attempt in zip(requests, attempts, strict=True):
            if request.method == Method.AIM:
                self._fresh_starts[request.attacker] += _UNPLAYABLE if attempt is None else 1
            if attempt is None:
                continue
            self.episodes += 1
            if self.found is None and self._counts(attempt):
                self.found, self.first_found = attempt, self.episodes
            if attempt.off_road:
                self.off_road, self.first_off_road = self.off_road + 1, self.first_off_road or attempt
            kind, cost = _rate(attempt)
            known = self._parents.get((attempt.attacker, kind))
            if np.isfinite(cost) and (known is None or cost < known.cost):
                # A tiny gain must not renew a parent's turn, or the search would polish a dead end for ever.
                children = known.children if known and cost > known.cost - 0.1 * abs(known.cost) else 0
                self._parents[attempt.attacker, kind] = _Parent(attempt, cost, children)

    def _counts(self, attempt: Attempt) -> bool:
        answers = attempt.answers
        return answers is not None and attempt.at_fault and self._situation in (None, answers["situation"])

    def best(self) -> list[Attempt]:
        """Return the kept attempts: those at fault first, the most severe ahead, and then the most promising."""
        return [parent.attempt for parent in sorted(self._parents.values(), key=lambda parent: parent.cost)]


def _rate(attempt: Attempt) -> tuple[Hashable, float]:
    """Return the kind of an attempt's outcome and its cost. Only an at-fault crash costs less than 0."""
    answers = attempt.answers
    if answers is None:
        return "miss", attempt.miss
    if not answers["could_happen"]:
        return "impossible", np.inf
    if answers["at_fault"]:
        clearness = min(max(float(answers["margin"]), 0.0) / _SURE_MARGIN, 1.0)
        return (int(answers["cause"]), int(answers["situation"])), -1e-3 - clearness * float(answers["closing_speed"])
    if answers["ego_blamed"]:
        return "too late", _TOO_LATE + _PER_IMPACT_SPEED * abs(float(answers["margin"]))
    return "not blamed", _NOT_BLAMED + attempt.miss


def _spread(weights: Sequence[float], count: int, rng: np.random.Generator) -> list[int]:
    """Return indices drawn by weight, as evenly as that allows (systematic sampling)."""
    if not count:
        return []
    ends = np.cumsum(weights)
    return list(np.searchsorted(ends, (np.arange(count) + rng.random()) * ends[-1] / count).clip(max=len(ends) - 1))
