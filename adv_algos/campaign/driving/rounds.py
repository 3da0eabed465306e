"""The work on one part: each scene is played without attack, the adversaries take turns, and the search follows."""

import math
import time
from collections.abc import Hashable, Sequence

import numpy as np

from adv_algos.campaign.clips import map_lines
from adv_algos.campaign.config import UNATTACKED, CampaignConfig
from adv_algos.campaign.driving.attacks import Attack
from adv_algos.campaign.driving.recorder import Recorder
from adv_algos.campaign.driving.searching import WarmStarts, play_search
from adv_algos.campaign.encoding import pose_bytes
from adv_algos.campaign.records import DrivingEpisode, Part, SearchRecord, select_crashes_to_store
from adv_algos.jobs.cluster import one_torch_thread
from adv_envs._support.arrays import Records
from adv_envs.adversaries import ATTACK_STEP
from adv_envs.adversaries.memory import MIN_STEPS, logged_rollout
from adv_envs.scenes import Scene, SceneSet
from adv_envs.sim.engine import Engine

TURNS_PER_ADVERSARY = 4  # Beside a search, which gets the rest of the budget, and half of a small one.
_TURNS_TIME_SHARE = 0.3  # Of a time limit, if a search follows.
_RECORDING_TIME_SHARE = 0.3  # The most of a search's time that is kept back, to record what it found.
_FINDINGS_PER_SCENE = 5


def attack_scenes(
    config: CampaignConfig, indices: list[int], scenes: Sequence[Scene], n_threads: int, seconds: float = math.inf
) -> Part:
    """Spend the budget on some scenes, given with their indices in the split, but no more than some seconds."""
    end = time.monotonic() + seconds
    recorder, searches = Recorder(config, indices, SceneSet(scenes), n_threads), []
    with one_torch_thread():
        for aimed_at in range(len(config.targets)):
            now = time.monotonic()
            searches += _attack_policy(recorder, aimed_at, now + (end - now) / (len(config.targets) - aimed_at))
    crashes = select_crashes_to_store(recorder.crashes, config.avoidable_only)
    incidents = list(recorder.incidents.values())
    shown = {crash.scene for crash in crashes if crash.stored} | {incident.scene for incident in incidents}
    maps = {index: map_lines(scene) for index, scene in zip(indices, scenes, strict=True) if index in shown}
    return Part(list(recorder.episodes), crashes, maps, incidents, searches)


def _attack_policy(recorder: Recorder, aimed_at: int, deadline: float) -> list[SearchRecord]:
    config, start = recorder.config, time.monotonic()
    attacks = [Attack(world, recorder.seed(world, 0)) for world in range(len(recorder.scenes))]
    recorder.play(aimed_at, aimed_at, UNATTACKED, 0, attacks)
    pass_seconds, n_others = time.monotonic() - start, len(config.targets) - 1
    names = [adversary.name for adversary in config.adversaries if not adversary.is_search]
    searches = [adversary for adversary in config.adversaries if adversary.is_search]
    n_turns = config.budget
    if searches:
        n_turns = int(np.clip(config.budget // 2, len(names), TURNS_PER_ADVERSARY * len(names)))
    turns_deadline = start + (deadline - start) * (_TURNS_TIME_SHARE if searches else 1.0)
    warm_starts = _take_turns(recorder, aimed_at, names, n_turns, turns_deadline)
    records: list[SearchRecord] = []
    for number, adversary in enumerate(searches):
        now = time.monotonic()
        seconds = (deadline - now) / (len(searches) - number)
        recording = pass_seconds * (1 + _FINDINGS_PER_SCENE * n_others)  # Other policies meet each finding.
        until = now + max(seconds - recording, (1 - _RECORDING_TIME_SHARE) * seconds)
        budget = (config.budget - n_turns) // len(searches)
        records += play_search(recorder, aimed_at, adversary, warm_starts, budget, until) if budget else []
    return records


def _take_turns(recorder: Recorder, aimed_at: int, names: list[str], n_turns: int, deadline: float) -> WarmStarts:
    """Let some adversaries attack in turn, and return their plans. Each stops on a scene at a crash that counts.

    An adversary aims at the rollout that its last attack brought about, and so follows a policy that dodges. One that
    ranks its plans goes down that ranking instead at every second attempt, and then aims at the unattacked rollout.
    """
    worlds = range(len(recorder.scenes))
    unattacked = {world: _ego_rollout(recorder.tasks[aimed_at, UNATTACKED].engine, world) for world in worlds}
    # For each adversary, the latest rollout in each world that it still attacks.
    latest = {name: dict(unattacked) for name in names}
    tried: set[Hashable] = set()
    warm_starts: WarmStarts = [[] for _ in worlds]
    for turn in range(n_turns):
        if turn and time.monotonic() > deadline:
            break
        attempt, name = turn // len(names), names[turn % len(names)]
        task = recorder.tasks[aimed_at, name]
        assert task.adversary is not None
        attacks = []
        for world, rollout in latest[name].items():
            rank = attempt // 2 if task.adversary.ranked else 0
            aim = unattacked[world] if task.adversary.ranked and attempt % 2 == 0 else rollout
            key = (name, world, rank, pose_bytes(aim))
            # Only a reactive adversary is taken to draw random numbers. Any other would repeat its attack.
            if key not in tried or task.adversary.reactive:
                tried.add(key)
                attacks.append(Attack(world, recorder.seed(world, turn + 1), rank, aim))
        episodes = recorder.play_on_all(aimed_at, name, attempt, attacks) if attacks else []
        for attack, episode in zip(attacks, episodes, strict=True):
            # Plans that ended in a crash come first.
            place = 0 if episode.crash else len(warm_starts[attack.world])
            warm_starts[attack.world][place:place] = list(task.engine.plans(attack.world).items())[:1]
            if _is_new_finding(recorder, episode):
                del latest[name][attack.world]
            else:
                latest[name][attack.world] = _ego_rollout(task.engine, attack.world)
    return warm_starts


def _is_new_finding(recorder: Recorder, episode: DrivingEpisode) -> bool:
    """Return whether an episode had an at-fault or avoidable crash that its adversary was the first to cause."""
    if episode.crash_id is None:
        return False
    crash = recorder.crashes[episode.crash_id]
    return crash.counts and crash.adversary == episode.adversary


def _ego_rollout(engine: Engine, world: int) -> Records:
    """Return the POSEs at which an adversary aims next: the ego's last episode, or its log if that was too short."""
    n_steps = int(engine.bank.store.index["n_steps"][engine.worlds.state["scene"][world]])
    rollout = engine.worlds.trails[world, ATTACK_STEP:n_steps].copy()
    rollout[max(engine.worlds.state["step"][world] + 1 - ATTACK_STEP, 0) :] = 0
    if np.sum(rollout["valid"]) < MIN_STEPS:
        return logged_rollout(engine.bank, world, 0)
    return rollout
