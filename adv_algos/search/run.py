"""`search`: rounds of attacks on some scenes, until each has given its findings or spent its budget."""

import collections
import dataclasses
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from adv_algos.search import simplifying
from adv_algos.search.added import added_attackers
from adv_algos.search.archive import Archive
from adv_algos.search.attackers import Attacker, Plan, can_attack, following, recorded_attackers
from adv_algos.search.episodes import Attempt, EpisodePlayer
from adv_envs._support.arguments import check_flag, check_keywords
from adv_envs._support.arrays import FloatArray, Records
from adv_envs.adversaries import ATTACK_STEP
from adv_envs.adversaries.registry import SEARCH
from adv_envs.errors import InputError
from adv_envs.scenes import Scene, TrackKind

KINDS = {"vehicle": TrackKind.VEHICLE, "pedestrian": TrackKind.PEDESTRIAN, "cyclist": TrackKind.CYCLIST}
_SHARES = {TrackKind.VEHICLE: 6, TrackKind.PEDESTRIAN: 1, TrackKind.CYCLIST: 1}  # Of a round, among the open kinds.
_FOLLOW_UP = {TrackKind.VEHICLE: 160, TrackKind.PEDESTRIAN: 32, TrackKind.CYCLIST: 32}  # episodes after a first finding
_MOST_FINDINGS = {TrackKind.VEHICLE: 3, TrackKind.PEDESTRIAN: 1, TrackKind.CYCLIST: 1}  # for each scene
_MOST_OF_A_CAUSE = 2
_REQUESTS_PER_EPISODE = 3  # A scene in which few attacks can be played gives up after this many times its budget.
_SMALLEST_ROUND, _LARGEST_ROUND = 16, 256  # Small rounds learn sooner, and large ones run faster.
_FIRST_TIMED_ROUND, _SEARCH_TIME_SHARE = 4, 0.8


@dataclasses.dataclass(frozen=True)
class SearchSettings:
    """The settings of the adversary `search`.

    Attributes:
        kinds: The kinds of road user that attack.
        add: Whether it may add pedestrians, cyclists and a parked van to a scene.
        guided: False draws every attack at random, as a baseline.
    """

    kinds: Sequence[str] = tuple(KINDS)
    add: bool = True
    guided: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.kinds, list | tuple) or not self.kinds:
            raise InputError(f"kinds={self.kinds!r} is not a list of kinds. Give some of {list(KINDS)}.")
        check_keywords("kinds", self.kinds, KINDS)
        check_flag("add", self.add)
        check_flag("guided", self.guided)

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "SearchSettings":
        """Return the settings for what a user gave, or refuse it."""
        check_keywords(f"The adversary {SEARCH!r}", settings, (field.name for field in dataclasses.fields(cls)))
        return cls(**settings)


@dataclasses.dataclass(frozen=True)
class Finding:
    """An attack under which the policy had an at-fault crash.

    Attributes:
        plans: The attacker's plan, and any blocker's.
        actions: What the policy did, shape (n, 2).
        departure: The farthest that the attacker gets from where it would have been [m].
        robustness: The share of slightly changed attacks that give such a crash too, or None if time ran out.
    """

    plans: list[Plan]
    actions: FloatArray
    departure: float
    robustness: float | None


@dataclasses.dataclass
class SceneSearch:
    """The search on one scene.

    Attributes:
        archives: The attempts, by the kind of attacker.
        rng: Its random numbers, so that it does not depend on the other scenes.
        requests: How many attacks were asked for.
        first_found: For each kind with a finding, the episodes that the scene had spent by the end of that round.
        findings: The distinct, simplified findings.
    """

    archives: dict[TrackKind, Archive]
    rng: np.random.Generator
    requests: int = 0
    first_found: dict[TrackKind, int] = dataclasses.field(default_factory=dict)
    findings: list[Finding] = dataclasses.field(default_factory=list)

    @property
    def episodes(self) -> int:
        """How many episodes the search played, without those that simplified its findings."""
        return sum(archive.episodes for archive in self.archives.values())

    @property
    def off_road(self) -> int:
        """In how many of them the ego left the road."""
        return sum(archive.off_road for archive in self.archives.values())

    def first_off_road(self) -> Attempt | None:
        """Return an attempt in which the ego left the road, or None."""
        return next((archive.first_off_road for archive in self.archives.values() if archive.first_off_road), None)

    def at_fault_attempt(self) -> Attempt | None:
        """Return an attempt with an at-fault crash, or None."""
        return next((archive.found for archive in self.archives.values() if archive.found), None)

    def open_kinds(self, budget: int, follows_up: bool = True) -> list[TrackKind]:
        """Return the kinds of attacker that are still worth episodes."""
        if self.episodes >= budget or self.requests >= _REQUESTS_PER_EPISODE * budget:
            return []
        if self.first_found and not follows_up:
            return []
        return [
            kind
            for kind, archive in self.archives.items()
            if archive.first_found is None or archive.episodes < archive.first_found + _FOLLOW_UP[kind]
        ]

    def best_attempt(self) -> Attempt | None:
        """Return the most promising attempt of the first kind that has any."""
        return next((attempt for archive in self.archives.values() for attempt in archive.best()), None)


def scene_attackers(
    player: EpisodePlayer, index: int, scene: Scene, settings: SearchSettings, warm: Sequence[tuple[int, Records]]
) -> list[Attacker]:
    """Return all who may attack in one of a player's scenes, given a track and its POSEs for each warm start."""
    route, trail = player.starts.route(index), player.unattacked[index].trail
    present = player.starts.bank.store.rows("tracks", index)["track"]
    present = present[present != player.starts.ego_track(index)]
    attackers = [
        following(scene, track, poses)
        for track, poses in warm
        if can_attack(scene, track) and poses["valid"][ATTACK_STEP - 1]
    ]
    attackers += recorded_attackers(scene, np.column_stack([route["x"], route["y"]]), present)
    if settings.add:
        attackers += added_attackers(scene, route, trail[trail["valid"]], present)
    kinds = [KINDS[name] for name in settings.kinds]
    return [attacker for attacker in attackers if attacker.usual.kind in kinds]


def search(
    player: EpisodePlayer,
    attackers: Sequence[Sequence[Attacker]],
    seeds: Sequence[int],
    budget: int,
    *,
    guided: bool = True,
    follows_up: bool = True,
    simplifies: bool = True,
    smallest_round: int = _SMALLEST_ROUND,
    situations: Sequence[int | None] | None = None,
    deadline: float = math.inf,
    report_progress: Callable[[float], object] | None = None,
) -> list[SceneSearch]:
    """Search each of a player's scenes for at-fault crashes.

    Args:
        player: The policy and the scenes.
        attackers: Who may attack in each scene.
        seeds: A seed for each scene.
        budget: The most episodes on each scene.
        guided: See `SearchSettings`.
        follows_up: Whether to look for other and more severe crashes after the first, and to simplify them. If not,
            the result has no `findings`, and only says whether there is one.
        simplifies: False leaves out `findings`, for a caller that takes the attempts from the archives as they are.
        smallest_round: The attacks on each scene in the first rounds. With more, a small budget costs less time.
        situations: For each scene, the code of the only `Situation` that counts, or None for any.
        deadline: The `time.monotonic` by which to return.
        report_progress: A function to call after each round, with the share of the work that is done.
    """
    scenes = _start(player, attackers, seeds, guided, situations or [None] * len(seeds))
    now = time.monotonic()
    player.deadline = now + (_SEARCH_TIME_SHARE if follows_up else 1.0) * (deadline - now)
    size = _LARGEST_ROUND if deadline == math.inf else _FIRST_TIMED_ROUND
    while (now := time.monotonic()) < player.deadline:
        if not _play_round(player, scenes, (smallest_round, size), budget, follows_up):
            break
        if deadline < math.inf:  # At least two more rounds should fit, since a round that is cut off is wasted.
            taken = max(time.monotonic() - now, 1e-6)
            size = int(np.clip(size * (player.deadline - now - taken) / (2 * taken), 1, min(2 * size, _LARGEST_ROUND)))
        if report_progress:
            shares = [scene.episodes / budget if scene.open_kinds(budget, follows_up) else 1.0 for scene in scenes]
            report_progress(sum(shares) / len(shares))
    player.deadline = deadline
    if follows_up and simplifies:
        _add_findings(player, scenes)
    return scenes


def _start(
    player: EpisodePlayer,
    attackers: Sequence[Sequence[Attacker]],
    seeds: Sequence[int],
    guided: bool,
    situations: Sequence[int | None],
) -> list[SceneSearch]:
    scene_of = [scene for scene, found in enumerate(attackers) for _ in found]
    everybody = [attacker for found in attackers for attacker in found]
    if everybody:
        player.set_attackers(everybody, scene_of)
    grouped: list[dict[TrackKind, dict[int, Attacker]]] = [collections.defaultdict(dict) for _ in attackers]
    for index, (scene, attacker) in enumerate(zip(scene_of, everybody, strict=True)):
        grouped[scene][attacker.usual.kind][index] = attacker
    return [
        SceneSearch(
            {kind: Archive(groups[kind], start, guided, situation) for kind in sorted(groups)},
            np.random.default_rng(seed),
        )
        for groups, start, seed, situation in zip(grouped, player.unattacked, seeds, situations, strict=True)
    ]


def _play_round(
    player: EpisodePlayer, scenes: list[SceneSearch], sizes: tuple[int, int], budget: int, follows_up: bool
) -> bool:
    """Play a number of attacks within `sizes` on each scene that is still open. Return whether there was any."""
    asked = []
    for scene in scenes:
        if kinds := scene.open_kinds(budget, follows_up):
            count = min(max(scene.requests // 2, sizes[0]), sizes[1], budget - scene.episodes)
            shares = np.array([_SHARES[kind] for kind in kinds])
            scene.requests += count
            for kind, number in zip(kinds, scene.rng.multinomial(count, shares / shares.sum()), strict=True):
                asked.append((scene.archives[kind], scene.archives[kind].requests(int(number), scene.rng)))
    attempts = iter(player.play([request for _, requests in asked for request in requests]))
    for archive, requests in asked:
        archive.record(requests, [next(attempts) for _ in requests])
    for scene in scenes:
        for kind, archive in scene.archives.items():
            if archive.first_found is not None:
                scene.first_found.setdefault(kind, scene.episodes)
    return bool(asked)


def _add_findings(player: EpisodePlayer, scenes: list[SceneSearch]) -> None:
    """Give each scene its distinct at-fault crashes, simplified as far as the time allows."""
    chosen = [
        (scene, attempt)
        for scene in scenes
        for kind, archive in scene.archives.items()
        for attempt in _distinct(archive.best())[: _MOST_FINDINGS[kind]]
    ]
    originals, rngs = [attempt for _, attempt in chosen], [scene.rng for scene, _ in chosen]
    found = originals
    for _ in range(simplifying.ROUNDS):
        if time.monotonic() < player.deadline:
            found = simplifying.simplify(player, found, originals, rngs)
    shares: Sequence[float | None] = simplifying.robustness(player, found, rngs) if found else []
    if time.monotonic() > player.deadline:
        shares = [None] * len(found)
    for (scene, _), attempt, share in zip(chosen, found, shares, strict=True):
        plans = player.plans_of(attempt.attacker, attempt.plan, attempt.has_blocker)
        scene.findings.append(Finding(plans, attempt.actions, simplifying.departure(player, attempt), share))


def _distinct(attempts: list[Attempt]) -> list[Attempt]:
    """Return the first at-fault attempt of each cause and situation. Each cause comes once before any comes again."""
    by_cause: dict[int, dict[int, Attempt]] = collections.defaultdict(dict)
    for attempt in attempts:
        if attempt.answers is not None and attempt.at_fault:
            by_cause[int(attempt.answers["cause"])].setdefault(int(attempt.answers["situation"]), attempt)
    columns = [list(by_situation.values()) for by_situation in by_cause.values()]
    return [column[rank] for rank in range(_MOST_OF_A_CAUSE) for column in columns if rank < len(column)]
