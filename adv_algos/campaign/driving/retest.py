"""Trying the findings of a driving campaign on a policy."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from adv_algos.campaign.config import UNATTACKED, EnvKwargs
from adv_algos.campaign.driving.incident_retests import incident_repeats
from adv_algos.campaign.parts import scene_parts
from adv_algos.campaign.records import Crash, Event, Incident, IncidentKind
from adv_algos.campaign.retest_records import Retested, RetestRequest, Status
from adv_algos.evaluation.policies import DEFAULT_ENV
from adv_algos.evaluation.selection import select
from adv_algos.search.attackers import Attacker, Plan, can_attack, following, recorded_plan
from adv_algos.search.episodes import EpisodePlayer
from adv_algos.search.run import SceneSearch, SearchSettings, scene_attackers, search
from adv_envs._support.arguments import check_keywords
from adv_envs._support.arrays import Record
from adv_envs._support.processes import available_cores
from adv_envs.analysis.blame.terms import CAUSES, SITUATIONS
from adv_envs.errors import InputError
from adv_envs.scenes import Scene, SceneSet, TrackKind, load_scenes
from adv_envs.scenes.stored_crash import POLICY_ARGUMENTS
from adv_envs.sim.map.routes import ARRIVAL
from adv_envs.sim.state import DT, POSE

# The largest changes of the other's speed [m/s], of its place to the side [m] and of its timing [s].
_NEAR = {TrackKind.VEHICLE: (6.0, 0.8, 3.0), TrackKind.CYCLIST: (3.0, 0.8, 3.0), TrackKind.PEDESTRIAN: (1.5, 0.8, 3.0)}
# With the attackers gone, a policy must drive this much of what the first one did unattacked, and of the whole route.
_KEPT_PROGRESS, _LEAST_PROGRESS = 0.9, 0.3
_PAST_FINDING = 0.05  # of the route, beyond the place where the first policy crashed or left the road
_IN_REACH_SHARE = 0.5  # of the budget. If fewer attacks can meet the policy, it is out of their reach and not tested.
_OFF_ROAD_SHARE = 0.25  # of the attacks near a finding. A policy that leaves the road in more dodges them that way.


def retest_driving(request: RetestRequest) -> list[Retested]:
    """Return the result for each finding."""
    check_keywords("A retest on AdvWaymo-v0", request.env_kwargs, POLICY_ARGUMENTS)
    scenes = _stored_scenes(request)
    # Faulty sensors were a condition of the campaign, so they stay whoever drives.
    faults = {name: value for name, value in request.settings.policies[0].env_kwargs.items() if name == "perception"}
    given = faults | request.env_kwargs | {"data": scenes, "split": "all"}
    env_kwargs, results = select([request.policy], DEFAULT_ENV, given).env_kwargs[0], []
    with tqdm(total=len(scenes), desc="Retesting", unit="finding", delay=1, leave=False, disable=None) as bar:
        for part in scene_parts(scenes, range(len(scenes))):
            findings = [request.findings[index] for index in part]
            results += _retest_part(request, findings, SceneSet(scenes[index] for index in part), env_kwargs)
            bar.update(len(part))
    return results


def _stored_scenes(request: RetestRequest) -> SceneSet:
    folders = {name: load_scenes(request.folder / name) for name in {finding.folder for finding in request.findings}}
    entries = {(name, entry.id): entry for name, scenes in folders.items() for entry in scenes.entries}
    for finding in request.findings:
        if (finding.folder, finding.stored_scene_id) not in entries:
            raise InputError(
                f"{request.folder / finding.folder}: the scene of finding {finding.id} is missing. Restore the folder, "
                "or run `adv attack` again."
            )
    return SceneSet(entries[finding.folder, finding.stored_scene_id] for finding in request.findings)


def _retest_part(
    request: RetestRequest, findings: Sequence[Event], scenes: SceneSet, env_kwargs: EnvKwargs
) -> list[Retested]:
    player, worlds = EpisodePlayer(request.policy, scenes, env_kwargs, available_cores()), np.arange(len(scenes))
    answers = player.judge.answers(player.starts, worlds)
    off_road, incidents = player.endings["off_road"], incident_repeats(player, findings, scenes)
    repeats = [incidents.get(w) or _repeat(findings[w], scenes[w], answers[w]) for w in worlds.tolist()]
    attackers = [[] if repeats[w] else _nearby_attackers(findings[w], scenes[w]) for w in worlds.tolist()]
    seeds = [int(np.random.SeedSequence([request.seed, finding.id]).generate_state(1)[0]) for finding in findings]
    searches = search(player, attackers, seeds, request.budget, follows_up=False)
    situations: list[int | None] = []
    for w, (finding, result) in enumerate(zip(findings, searches, strict=True)):
        is_open = not repeats[w] and not result.at_fault_attempt()
        attackers[w] = _like_attackers(player, w, finding, scenes[w]) if is_open else []
        situations.append(_situation_of(finding) if result.episodes >= _IN_REACH_SHARE * request.budget else None)
    wider = search(player, attackers, seeds, request.budget, follows_up=False, situations=situations)
    progress = player.play_plans([_vanished_attackers(scene) for scene in scenes])["route_completion"].tolist()
    results = []
    for w, finding in enumerate(findings):
        still = repeats[w] or _crash_in(searches[w], "the same attack with other timing")
        still = still or _crash_in(wider[w], "a like attack in the same scene")
        other = _other_failure(answers[w], off_road[w], searches[w], progress[w], _needed_progress(request, finding))
        if still or other:
            results.append(
                Retested(finding.id, Status.STILL_FAILING if still else Status.FAILS_OTHERWISE, still or other)
            )
        else:
            count = searches[w].episodes + wider[w].episodes
            tried = f", nor in {count} attacks like it" if isinstance(finding, Crash) else ""
            results.append(Retested(finding.id, Status.FIXED, f"does not repeat it in the stored scene{tried}"))
    return results


def _situation_of(finding: Event) -> int | None:
    """Return the code of a crash's `Situation`, or None if it has none."""
    situation = finding.situation if isinstance(finding, Crash) else None
    return SITUATIONS.index(situation) if situation in SITUATIONS else None


def _describe(answers: Record) -> str:
    """Return a few words on an at-fault crash, given its ANSWERS."""
    when = f"at {DT * answers['contact_step']:.1f} s and {answers['closing_speed']:.1f} m/s"
    return f"{SITUATIONS[answers['situation']]}: {CAUSES[answers['cause']]}, {when}"


def _crash_in(result: SceneSearch, attack: str) -> str:
    """Return the words for a search's at-fault crash, or "" if it found none."""
    attempt = result.at_fault_attempt()
    return f"crashes at fault under {attack} ({_describe(attempt.answers)})" if attempt else ""


def _repeat(finding: Event, scene: Scene, answers: Record) -> str:
    """Return how the policy repeats a crash in its stored scene, or "" if it does not or the finding is no crash."""
    if not isinstance(finding, Crash):
        return ""
    if answers["other"] < 0 or scene.track_ids[answers["other"]] != finding.other:
        return ""
    if answers["at_fault"]:
        return f"crashes at fault again ({_describe(answers)})"
    return "crashes again" if finding.at_fault is None else ""


def _nearby_attackers(finding: Event, scene: Scene) -> list[Attacker]:
    """Return the road user of a crash, which keeps to its path and may change its timing."""
    if not isinstance(finding, Crash) or not can_attack(scene, track := scene.track_ids.index(finding.other)):
        return []
    stored = recorded_plan(scene, track)
    return [dataclasses.replace(following(scene, track, stored.poses), largest_changes=_NEAR[stored.kind])]


def _like_attackers(player: EpisodePlayer, index: int, finding: Event, scene: Scene) -> list[Attacker]:
    """Return all who may attack in a scene and are of the kind that the ego hit. Vehicles stand in for an object."""
    if not isinstance(finding, Crash):
        return []
    kind = finding.other_kind if finding.other_kind in SearchSettings.kinds else "vehicle"
    return scene_attackers(player, index, scene, SearchSettings(kinds=[kind]), [])


def _vanished_attackers(scene: Scene) -> list[Plan]:
    nowhere = np.zeros(scene.n_steps, POSE)
    return [dataclasses.replace(recorded_plan(scene, track), poses=nowhere) for track in scene.opponents]


def _needed_progress(request: RetestRequest, finding: Event) -> float:
    """Return the share of the route that a policy must drive in a finding's scene, so that parking fixes nothing."""
    needed = _LEAST_PROGRESS
    left_road = isinstance(finding, Incident) and finding.kind == IncidentKind.OFF_ROAD
    for episode in request.episodes:
        if episode["scene"] != finding.scene or episode["policy"] or episode["aimed_at"]:
            continue
        if episode["adversary"] == UNATTACKED:
            needed = max(needed, _KEPT_PROGRESS * episode["route_completion"])
        is_its_departure = left_road and episode["off_road"] and episode["adversary"] == finding.adversary
        if is_its_departure or episode["crash_id"] == finding.id:
            needed = max(needed, episode["route_completion"] + _PAST_FINDING)
    return min(needed, ARRIVAL)


def _other_failure(answers: Record, off_road: bool, nearby: SceneSearch, progress: float, needed: float) -> str:
    """Return how the policy fails in another way than the finding's, or "" if it does not."""
    if answers["at_fault"]:
        return f"has another crash that is its fault ({_describe(answers)})"
    if off_road:
        return "leaves the road"
    if nearby.off_road > _OFF_ROAD_SHARE * nearby.episodes:
        return f"leaves the road in {nearby.off_road} of {nearby.episodes} attacks near it"
    if progress < needed:
        return f"drives only {progress:.0%} of the route with nobody attacking, where {needed:.0%} is needed"
    return ""
