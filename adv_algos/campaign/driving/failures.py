"""The stored scene of a driving policy's crash or incident."""

import dataclasses
import json

import numpy as np

from adv_algos.campaign.config import EnvKwargs
from adv_algos.campaign.driving.attacks import with_added_tracks
from adv_algos.campaign.records import Event
from adv_algos.campaign.replay_records import DrivingReplay
from adv_algos.evaluation.policies import LoadedPolicy
from adv_envs._support.arrays import FloatArray, Records
from adv_envs.core.planning.policy import PlannerPolicy
from adv_envs.core.planning.views import VIEW_RANGE
from adv_envs.scenes import Scene, SceneSet
from adv_envs.scenes.crash_playback import attacker_of
from adv_envs.scenes.cropping import crop_scene
from adv_envs.scenes.formats.scenarionet.crash_records import plain_arguments
from adv_envs.scenes.stored_crash import POLICY_ARGUMENTS, WORLD_ARGUMENTS, Paths, StoredCrash
from adv_envs.sim.poses import track_poses, with_poses
from adv_envs.sim.sensors.layout import LAYOUTS, RANGE
from adv_envs.sim.sensors.object_layout import OBJECT_RANGE
from adv_envs.sim.state import EGO, POSE
from adv_envs.waymo import WaymoConfig, WaymoTask


def sensor_range(policy: LoadedPolicy, env_kwargs: EnvKwargs) -> float:
    """Return how far a policy sees [m]."""
    if isinstance(policy.inner, PlannerPolicy):
        return VIEW_RANGE
    return RANGE if env_kwargs.get("layout", "default") in LAYOUTS else OBJECT_RANGE


def failure_scene(event: Event, scenes: SceneSet, policy_name: str, env_kwargs: EnvKwargs, reach: float) -> Scene:
    """Return the attacked scene, with each plan in place of its track's log. The ego's log stays, as it is the route.

    The scene is cut down to what the policy can see, unless the episode would then end otherwise.

    Args:
        event: A stored crash or incident.
        scenes: The campaign's split.
        policy_name: The `full_name` of the policy that drove.
        env_kwargs: The environment's arguments for that policy.
        reach: How far it sees [m].
    """
    replay = event.replay
    assert isinstance(replay, DrivingReplay)
    assert event.clip is not None
    whole = with_added_tracks(scenes[event.scene], replay.added)
    attacker = attacker_of(whole) if replay.opponent is None else replay.opponent
    if plans := replay.all_plans():
        whole = dataclasses.replace(with_poses(whole, plans), opponents=tuple(sorted({*whole.opponents, *plans})))
    world = {name: env_kwargs[name] for name in WORLD_ARGUMENTS if env_kwargs.get(name) is not None}
    stored = StoredCrash(
        world=json.dumps(world),
        policy=policy_name,
        policy_arguments=plain_arguments(env_kwargs, POLICY_ARGUMENTS),
        source_marks=tuple(scenes.entries[event.scene].marks),
        attacker=attacker,
        other=event.clip.other,
    )
    whole = dataclasses.replace(whole, id=event.stored_scene_id, crash=stored)
    actions = None if env_kwargs.get("autopilot") == "replay" else replay.actions
    scene = crop_scene(whole, sensor_range=reach)[0]
    paths, touched = _paths_as_run(scene, world, actions)
    assert scene.crash is not None
    if paths.n_steps != len(replay.actions) + 1 or scene.crash.other not in (touched, -1):
        scene, paths = whole, _paths_as_run(whole, world, actions)[0]
    return dataclasses.replace(scene, crash=dataclasses.replace(scene.crash or stored, paths=paths))


def _paths_as_run(scene: Scene, world: EnvKwargs, actions: FloatArray | None) -> tuple[Paths, int]:
    """Play an episode again, and return the paths of the ego and of every track that did not keep to its log.

    The second value is the track that the ego touched, or -1.

    Args:
        scene: The scene, with the attack in its tracks.
        world: Its `WORLD_ARGUMENTS`.
        actions: The ego's actions, shape (n_steps, 2), or None for an ego that follows its log.
    """
    autopilot = "replay" if actions is None else None
    task = WaymoTask(1, WaymoConfig(data=scene, adversary=None, autopilot=autopilot, **world))
    poses, ego = _play(task, actions), task.engine.worlds.actors[0, EGO]
    logged = np.zeros_like(poses)
    logged[:, : scene.n_steps] = track_poses(scene, slice(None))[:, : poses.shape[1]]
    moved = poses["valid"] & ((poses["x"] != logged["x"]) | (poses["y"] != logged["y"]))
    departs = (moved | (poses["valid"] != logged["valid"])).any(axis=1)
    departs[scene.ego] = False
    tracks = np.array([scene.ego, *np.flatnonzero(departs)])
    kept, sizes = poses[tracks], scene.sizes[tracks, :2]
    sizes[0] = 2 * ego["half_length"], 2 * ego["half_width"]
    paths = Paths(
        tracks=tracks,
        sizes=sizes,
        positions=np.stack([kept["x"], kept["y"]], axis=2) + scene.origin,
        elevations=kept["z"],
        headings=np.arctan2(kept["sin"], kept["cos"]),
        velocities=np.stack([kept["vx"], kept["vy"]], axis=2),
        valid=kept["valid"],
    )
    return paths, int(task.episodes["crash_track"][0])


def _play(task: WaymoTask, actions: FloatArray | None) -> Records:
    """Return the POSEs of all tracks until the end of a task's one episode, shape (n_tracks, n_steps)."""
    task.reset(task.all_worlds)
    frames = [task.engine.actors(0)]
    while len(task.running()):
        task.advance([(0.0, 0.0) if actions is None else actions[min(len(frames), len(actions)) - 1]])
        frames.append(task.engine.actors(0))
    poses = np.zeros((task.scenes[0].n_tracks, len(frames)), POSE)
    steps = np.repeat(np.arange(len(frames)), list(map(len, frames)))
    actors = np.concatenate(frames)
    for name in POSE.names or ():
        poses[name][actors["track"], steps] = actors[name]
    return poses
