"""Trying the findings of a driving campaign on a policy."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from adv_algos.campaign.config import UNATTACKED, EnvKwargs
from adv_algos.campaign.driving.judging import incident_steps
from adv_algos.campaign.parts import scene_parts
from adv_algos.campaign.records import Crash, Event, Incident, IncidentKind
from adv_algos.campaign.retest_records import Retested, RetestRequest, Status
from adv_algos.evaluation.policies import DEFAULT_ENV
from adv_algos.evaluation.selection import select
from adv_algos.search.attackers import Attacker, Plan, can_attack, following, recorded_plan
from adv_algos.search.episodes import EpisodePlayer
from adv_algos.search.run import search
from adv_envs._support.arguments import check_keywords
from adv_envs._support.arrays import Record
from adv_envs._support.processes import available_cores
from adv_envs.analysis.blame.terms import CAUSES
from adv_envs.analysis.conduct import conduct
from adv_envs.errors import InputError
from adv_envs.scenes import Scene, SceneSet, TrackKind, load_scenes
from adv_envs.scenes.stored_crash import POLICY_ARGUMENTS
from adv_envs.sim.map.routes import ARRIVAL
from adv_envs.sim.state import POSE

# The largest changes of the other's speed [m/s], of its place to the side [m] and of its timing [s].
_NEAR = {TrackKind.VEHICLE: (6.0, 0.8, 3.0), TrackKind.CYCLIST: (3.0, 0.8, 3.0), TrackKind.PEDESTRIAN: (1.5, 0.8, 3.0)}
# With the attackers gone, a policy must drive this much of what the first one did unattacked, and of the whole route.
_KEPT_PROGRESS, _LEAST_PROGRESS = 0.8, 0.3
_PAST_DEPARTURE = 0.05  # of the route, beyond the place where the first policy left the road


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
    conducts = conduct(player.starts, worlds, env_kwargs["traffic"] == "reactive")
    off_road = player.endings["off_road"]
    repeats = [_repeat(findings[w], scenes[w], answers[w], off_road[w], conducts[w]) for w in worlds.tolist()]
    attackers = [[] if repeats[w] else _nearby_attackers(findings[w], scenes[w]) for w in worlds.tolist()]
    seeds = [int(np.random.SeedSequence([request.seed, finding.id]).generate_state(1)[0]) for finding in findings]
    searches = search(player, attackers, seeds, request.budget, follows_up=False)
    undisturbed = player.play_plans([_vanished_attackers(scene) for scene in scenes])
    results = []
    for w, finding in enumerate(findings):
        best, progress = searches[w].best_attempt(), float(undisturbed["route_completion"][w])
        if reason := repeats[w]:
            status = Status.STILL_FAILING
        elif best and best.answers is not None and best.at_fault:
            status = Status.STILL_FAILING
            reason = f"crashes at fault once the attack's timing fits it ({CAUSES[best.answers['cause']]})"
        elif reason := _other_failure(answers[w], off_road[w], progress, _needed_progress(request, finding)):
            status = Status.FAILS_OTHERWISE
        else:
            tried = f" and in {searches[w].episodes} attacks near it" if attackers[w] else ""
            status, reason = Status.FIXED, f"is not at fault in the stored scene{tried}"
        results.append(Retested(finding.id, status, reason))
    return results


def _repeat(finding: Event, scene: Scene, answers: Record, off_road: bool, its_conduct: Record) -> str:
    """Return how the policy repeats a finding in its stored scene, or "" if it does not."""
    if isinstance(finding, Incident):
        kinds = [kind for kind, _ in incident_steps(off_road, 0, its_conduct)]
        return f"{finding.kind} again" if finding.kind in kinds else ""
    assert isinstance(finding, Crash)
    if answers["other"] < 0 or scene.track_ids[answers["other"]] != finding.other:
        return ""
    if answers["at_fault"]:
        return f"crashes at fault again ({CAUSES[answers['cause']]})"
    return "crashes again" if finding.at_fault is None else ""


def _nearby_attackers(finding: Event, scene: Scene) -> list[Attacker]:
    """Return the road user of a crash, which keeps to its path and may change its timing."""
    if not isinstance(finding, Crash) or not can_attack(scene, track := scene.track_ids.index(finding.other)):
        return []
    stored = recorded_plan(scene, track)
    return [dataclasses.replace(following(scene, track, stored.poses), largest_changes=_NEAR[stored.kind])]


def _vanished_attackers(scene: Scene) -> list[Plan]:
    nowhere = np.zeros(scene.n_steps, POSE)
    return [dataclasses.replace(recorded_plan(scene, track), poses=nowhere) for track in scene.opponents]


def _needed_progress(request: RetestRequest, finding: Event) -> float:
    """Return the share of the route that a policy must drive in a finding's scene, so that parking fixes nothing."""
    needed = _LEAST_PROGRESS
    left_road = isinstance(finding, Incident) and finding.kind == IncidentKind.OFF_ROAD
    for episode in request.episodes:
        if episode["scene"] != finding.scene or episode["policy"] or episode["adversary"] != UNATTACKED:
            continue
        needed = max(needed, _KEPT_PROGRESS * episode["route_completion"])
        if left_road and episode["off_road"]:
            needed = max(needed, episode["route_completion"] + _PAST_DEPARTURE)
    return min(needed, ARRIVAL)


def _other_failure(answers: Record, off_road: bool, progress: float, needed: float) -> str:
    """Return how the policy fails in another way than the finding's, or "" if it does not."""
    if answers["at_fault"]:
        return f"has another crash that is its fault ({CAUSES[answers['cause']]})"
    if off_road:
        return "leaves the road"
    if progress < needed:
        return f"drives only {progress:.0%} of the route with nobody attacking, where {needed:.0%} is needed"
    return ""
