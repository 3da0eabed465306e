"""Searching scenes for the attacks that a driver trains on, and the bounded bank that keeps them."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from adv_algos.campaign.parts import scene_parts
from adv_algos.hardening.settings import HardeningSettings
from adv_algos.hardening.variants import LEAST_WEIGHT
from adv_algos.search.attackers import Attacker
from adv_algos.search.episodes import Attempt, EpisodePlayer
from adv_algos.search.run import SceneSearch, SearchSettings, scene_attackers, search
from adv_envs._support.arrays import FloatArray
from adv_envs.core.policy import Policy
from adv_envs.scenes import SceneSet
from adv_envs.sim.state import EGO

_SMALLEST_ROUND = 32
_FIRST_FAILURE_RATE = 0.5  # of an at-fault crash. An attack that only came near starts at 0.


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class TrainingAttack:
    """A finding in the form that training varies, or the attack that came nearest to one.

    Attributes:
        scene: The index of its scene among the training scenes.
        ego_choice: Which of the scene's possible egos the policy drove.
        ego_row: The row of that ego's track.
        attacker: Who attacks. Its `blocker` is None unless that was there.
        changes: The attacker's changes.
        meeting_step: The step of the crash, or of the narrowest miss.
        at_fault: Whether the search's episode ended in an at-fault crash.
        round: The round that found it, from 1 on.
        failure_rate: The share of its recent episodes that the driver failed.
    """

    scene: int
    ego_choice: int
    ego_row: int
    attacker: Attacker
    changes: FloatArray
    meeting_step: int
    at_fault: bool
    round: int
    failure_rate: float

    def freshness(self, newest_round: int, half_life: float) -> float:
        """Return the factor by which its age lowers its weight."""
        return float(0.5 ** ((newest_round - self.round) / half_life))


@dataclasses.dataclass(frozen=True)
class Searched:
    """The search on one scene, which is world `world` of `player` and has the index `scene` in the whole set."""

    scene: int
    player: EpisodePlayer
    world: int
    result: SceneSearch


def search_scenes(
    policy: Policy,
    scenes: SceneSet,
    indices: Sequence[int],
    env_kwargs: Mapping[str, Any],
    budget: int,
    rng: np.random.Generator,
    follows_up: bool,
) -> Iterator[Searched]:
    """Search some distinct scenes, in parts that fit into memory. `search` explains `follows_up`."""
    for part in scene_parts(scenes, indices):
        seeds = rng.integers(2**63, size=len(part)).tolist()
        played = SceneSet(scenes.entries[index] for index in part)
        player = EpisodePlayer(policy, played, env_kwargs, 1, seeds)
        attackers = [scene_attackers(player, w, played[w], SearchSettings(), []) for w in range(len(part))]
        results = search(
            player, attackers, seeds, budget, follows_up=follows_up, simplifies=False, smallest_round=_SMALLEST_ROUND
        )
        for world, (scene, result) in enumerate(zip(part, results, strict=True)):
            yield Searched(scene, player, world, result)


def training_attacks(searched: Searched, round_number: int, most_per_kind: int) -> Iterator[TrainingAttack]:
    """Yield a search's at-fault crashes. A kind of attacker that caused none gives its most promising attack."""
    starts = searched.player.starts.worlds
    for archive in searched.result.archives.values():
        attempts = archive.best()
        for attempt in _each_attacker_first([a for a in attempts if a.at_fault])[:most_per_kind] or attempts[:1]:
            attacker = searched.player.attackers[attempt.attacker]
            yield TrainingAttack(
                scene=searched.scene,
                ego_choice=int(starts.state["ego_choice"][searched.world]),
                ego_row=int(starts.actors["row"][searched.world, EGO]),
                attacker=attacker if attempt.has_blocker else dataclasses.replace(attacker, blocker=None),
                changes=attempt.changes.copy(),
                meeting_step=searched.player.meeting_step(attempt),
                at_fault=attempt.at_fault,
                round=round_number,
                failure_rate=_FIRST_FAILURE_RATE if attempt.at_fault else 0.0,
            )


def _each_attacker_first(attempts: list[Attempt]) -> list[Attempt]:
    """Return the first attempt of each attacker, and then the others."""
    firsts: dict[int, Attempt] = {}
    for attempt in attempts:
        firsts.setdefault(attempt.attacker, attempt)
    return [*firsts.values(), *(attempt for attempt in attempts if attempt is not firsts[attempt.attacker])]


def bounded(bank: Sequence[TrainingAttack], settings: HardeningSettings) -> list[TrainingAttack]:
    """Return the attacks that training would draw most often, as many as the bank holds."""
    newest = max((attack.round for attack in bank), default=0)

    def weight(attack: TrainingAttack) -> float:
        return attack.freshness(newest, settings.half_life) * (LEAST_WEIGHT + (1 - LEAST_WEIGHT) * attack.failure_rate)

    return sorted(bank, key=weight, reverse=True)[: settings.bank_size]
