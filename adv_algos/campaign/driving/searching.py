"""The search's part in a campaign. Its thousands of episodes stay with it, and only what it found is recorded."""

from tqdm import tqdm

from adv_algos.campaign.config import AdversarySpec
from adv_algos.campaign.driving.attacks import Attack
from adv_algos.campaign.driving.recorder import Recorder
from adv_algos.campaign.encoding import pose_bytes
from adv_algos.campaign.records import SearchRecord
from adv_algos.search.attackers import Plan
from adv_algos.search.episodes import Attempt, EpisodePlayer
from adv_algos.search.run import SceneSearch, SearchSettings, scene_attackers, search
from adv_envs._support.arrays import Records

WarmStarts = list[list[tuple[int, Records]]]  # For each scene, the track and the POSEs of other adversaries' attacks.
_MOST_WARM_STARTS = 6


def play_search(
    recorder: Recorder, aimed_at: int, adversary: AdversarySpec, warm_starts: WarmStarts, budget: int, deadline: float
) -> list[SearchRecord]:
    """Search a part's scenes for one policy's at-fault crashes. Then play and record each finding from its start."""
    settings, worlds = SearchSettings.of(adversary.settings), range(len(recorder.scenes))
    env_kwargs = recorder.config.targets[aimed_at].env_kwargs
    player = EpisodePlayer(recorder.policies[aimed_at], recorder.scenes, env_kwargs, recorder.n_threads)
    attackers = [scene_attackers(player, w, recorder.scenes[w], settings, _distinct(warm_starts[w])) for w in worlds]
    seeds = [recorder.seed(world, 0) for world in worlds]
    hidden = None if recorder.config.shows_progress else True
    with tqdm(total=100, desc="Searching", bar_format="{l_bar}{bar}| {elapsed}", leave=False, disable=hidden) as bar:
        searches = search(
            player,
            attackers,
            seeds,
            budget,
            guided=settings.guided,
            deadline=deadline,
            report_progress=lambda share: bar.update(round(100 * share) - bar.n),
        )
    attacks = [_attacks_of(player, world, seeds[world], searches[world]) for world in worlds]
    for attempt in range(max(map(len, attacks))):
        due = [row[attempt] for row in attacks if attempt < len(row)]
        for has_actions in (True, False):
            if alike := [attack for attack in due if (attack.actions is not None) == has_actions]:
                recorder.play_on_all(aimed_at, adversary.name, attempt, alike)
    return [
        SearchRecord(
            scene=recorder.indices[world],
            policy=aimed_at,
            adversary=adversary.name,
            attackers=len(attackers[world]),
            episodes=result.episodes,
            first_found={kind.name.lower(): episodes for kind, episodes in result.first_found.items()},
            cut_short=bool(result.open_kinds(budget)),
        )
        for world, result in enumerate(searches)
    ]


def _distinct(plans: list[tuple[int, Records]]) -> list[tuple[int, Records]]:
    return list({pose_bytes(poses): (track, poses) for track, poses in plans}.values())[:_MOST_WARM_STARTS]


def _attacks_of(player: EpisodePlayer, world: int, seed: int, result: SceneSearch) -> list[Attack]:
    """Return a scene's findings, or else the attack that came nearest; and then any that drove the ego off the road."""

    def plans_of(attempt: Attempt | None) -> list[Plan]:
        return player.plans_of(attempt.attacker, attempt.plan, attempt.has_blocker) if attempt else []

    attacks = [
        Attack(world, seed, plans=f.plans, actions=f.actions, departure=f.departure, robustness=f.robustness)
        for f in result.findings
    ]
    if not attacks:  # That episode may have been cut off, so the policy plays it again.
        attacks.append(Attack(world, seed, plans=plans_of(result.best_attempt())))
    if (off_road := result.first_off_road()) and not player.endings["off_road"][world]:
        attacks.append(Attack(world, seed, plans=plans_of(off_road), actions=off_road.actions))
    return attacks
