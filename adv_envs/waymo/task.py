"""`WaymoTask`: the batched task behind every face of `AdvWaymo-v0`."""

import copy
import dataclasses
import operator
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from tqdm import tqdm

from adv_envs._support.arguments import check_number
from adv_envs._support.arrays import BoolArray, FloatArray, IntArray, Records
from adv_envs._support.processes import available_cores
from adv_envs.adversaries import Adversary, EgoInfo
from adv_envs.analysis.blame.judge import Judge
from adv_envs.analysis.conduct import CONDUCT_FIGURES, conduct, conduct_columns
from adv_envs.analysis.realism import Motion, opponent_motions
from adv_envs.analysis.screening import why_untestable
from adv_envs.core.policy import checked_controls
from adv_envs.core.task import MAX_WORLDS, BatchedTask, Columns, Observations, Options, as_dicts, first_dict
from adv_envs.errors import InputError
from adv_envs.scenes import SceneSet
from adv_envs.scenes.loading import DEFAULT_DATA, drivable_split
from adv_envs.shields.driving import DrivingShield, make_shield
from adv_envs.sim.control.autopilot import idm_actions
from adv_envs.sim.dynamics.specification import Vehicle
from adv_envs.sim.engine import STEPS_PAST_LOG, Engine, SavedWorlds
from adv_envs.sim.sensors.layout import OBSERVATION_SIZE
from adv_envs.sim.sensors.perception import Perception
from adv_envs.sim.state import EGO
from adv_envs.sim.world import EgoControl
from adv_envs.waymo import rules
from adv_envs.waymo.actions import ACTIONS
from adv_envs.waymo.attacks import Attacks
from adv_envs.waymo.backends import metadrive
from adv_envs.waymo.backends.base import Backend
from adv_envs.waymo.config import AUTOPILOTS, WaymoConfig
from adv_envs.waymo.penalties import Penalties
from adv_envs.waymo.scene_pool import ScenePool
from adv_envs.waymo.sensing import Sensing

_NO_OBSERVATIONS = np.empty((0, 0), np.float32)
# Reads fields from an EPISODE as a plain tuple, which is several times faster than from the record.
_OUTCOME_FIELDS = ("completion", "completion_at_log_end", "crash_track", "terminated")
_read_outcome = operator.itemgetter(*map(list(rules.EPISODE.names or ()).index, _OUTCOME_FIELDS))


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """A copy of some worlds. `shared` holds the adversary's memory and the sampler, in a copy of the whole task."""

    scenes_key: tuple[str, bool, bool]
    worlds: IntArray
    state: SavedWorlds
    episodes: Records
    perception: Perception | None
    shared: Any = None


class WaymoTask(BatchedTask):
    """N egos, each on a scene of its own, under attack.

    Attributes:
        config: The arguments.
        scenes: The scenes of the chosen split.
        pool: Draws what each episode plays.
        engine: The worlds.
        attacks: The adversary and its memory.
        shield: The shield, or None.
        backend: Moves the egos.
        observer: Makes the observations.
    """

    config_class = WaymoConfig
    reported = MappingProxyType(
        {
            "success_rate": "is_success",
            "crash_rate": "crash",
            "off_road_rate": "off_road",
            "attacked_rate": "adversarial",
            "route_completion": "route_completion",
            "route_completion_at_log_end": "route_completion_at_log_end",
        }
    )
    assessed = MappingProxyType({"at_fault_crash_rate": "at_fault", **CONDUCT_FIGURES})
    training_arguments = ("adversary_prob", "open_loop", "guidance")
    inherited_arguments = ("layout", "action", "perception", "shield", "shield_kwargs")
    # With a memory of one rollout, the adversary aims at the one that the evaluated policy has just driven.
    evaluation_arguments = MappingProxyType({"memory_size": 1})
    default_attack = MappingProxyType({"adversary": "cat", "adversary_kwargs": None})
    default_policy = "replay"
    config: WaymoConfig
    scenes: SceneSet

    def __init__(self, n_worlds: int, config: WaymoConfig) -> None:
        scenes = drivable_split(config.data, config.split, config.skip_bad)
        config = config.settled(scenes)
        super().__init__(n_worlds, config, rules.EPISODE)
        self.scenes = scenes
        self.pool = ScenePool(scenes, config, n_worlds)
        self.engine = Engine(self.pool.bank, n_worlds, config.n_threads)
        if isinstance(config.vehicle, Vehicle | str):
            self.engine.set_vehicle(config.vehicle)
        self._actions = ACTIONS[config.action](self.engine)
        self._penalties = Penalties(self.engine, config)
        self.attacks = Attacks(self.engine, config)
        self.shield = make_shield(config.shield, config.shield_kwargs)
        self.backend = metadrive.MetaDriveBackend(n_worlds) if config.backend == "metadrive" else Backend()
        self._sensing = Sensing(self.engine, self.backend, config)
        self.observer = self._sensing.observer
        self.observation_space, self.action_space = self.observer.space, spaces.Box(-1.0, 1.0, (2,), np.float32)
        # A saved model keeps its spaces, so this tells which scenes a run learned on if its settings name none.
        self.action_space.default_data = DEFAULT_DATA
        # SB3 saves this space with a model, and unlike the observation space it passes through a stack of frames.
        vars(self.action_space)["env_kwargs"] = config.model_arguments()
        self._step_observes = self._sensing.is_part_of_step
        self._kept_end_info: dict[str, Any] | None = None
        self._rules = np.zeros(1, rules.RULES)
        for name in ("crash_penalty", "off_road_penalty", "extra_steps", "terminate_on_crash"):
            self._rules[name] = getattr(config, name)
        self._rules["max_steps"] = config.max_episode_steps or np.iinfo(np.int32).max
        self._rules["layout"] = self.observer.step_layout or 0
        self._rules["reactive"] = config.traffic == "reactive"
        self._outlasts_trails = (config.extra_steps or 0) > STEPS_PAST_LOG
        self.set_autopilot(config.autopilot)

    @property
    def adversary(self) -> Adversary | None:
        """The adversary, or None."""
        return self.attacks.adversary

    @property
    def adversary_prob(self) -> float:
        """The chance that an episode is attacked."""
        return self.attacks.probability

    @adversary_prob.setter
    def adversary_prob(self, probability: float) -> None:
        self.set_adversary_prob(probability)

    def set_adversary_prob(self, probability: float) -> None:
        """Set the chance that an episode is attacked, from the next reset on."""
        check_number("adversary_prob", probability, 0, 1)
        self.attacks.probability = probability

    @property
    def layout(self) -> str:
        """The layout of the observations."""
        return self.config.layout

    def share_driver(self, driver: Any) -> None:
        """Give the ego's policy, an object with SB3's `predict`, to an adversary that drives with it."""
        self.attacks.ego = EgoInfo(self.attacks.ego.layout, driver)

    def set_autopilot(self, autopilot: str | None) -> None:
        """Set what the argument `autopilot` does, from the next step on."""
        dataclasses.replace(self.config, autopilot=autopilot)  # Building a config checks the value.
        self._autopilot = autopilot
        control = AUTOPILOTS[autopilot]
        if control != EgoControl.REPLAY and self.backend.is_external:
            control = EgoControl.EXTERNAL
        elif control == EgoControl.IDM and (self.shield or self._sensing.perception):
            control = EgoControl.ACTION
        # IDM's actions are worked out before the step for a shield, for another simulator, and from faulty perception.
        self._needs_idm_actions = autopilot == "idm" and control != EgoControl.IDM
        self._rules["ego_control"] = control

    def aim_at(self, scene: int, rollout: Records) -> None:
        """Make the adversary's next attack on a scene aim at these POSEs; see `RolloutMemory.newest`."""
        self._load(np.array([scene]))
        self.attacks.memory.load(np.array([scene]))
        self.attacks.memory.replace(scene, 0, rollout)

    def preload(self) -> None:
        """Pack the pool's scenes and prepare their attacks now, rather than when each is first drawn."""
        indices = self.pool.sampler.pool()[:, None]
        for scene in tqdm(indices, desc="Preparing scenes", unit="scene", delay=1.0, leave=False, disable=None):
            self._load(scene)
            self.attacks.prepare(scene)

    def seed(self, seeds: Sequence[int | None]) -> None:
        """Restart the worlds that have a seed, and clear the adversary's memory and the scenes' weights."""
        given = [(world, seed) for world, seed in enumerate(seeds) if seed is not None]
        for world, seed in given:
            check_number("seed", seed, 0, integer=True)
            self.engine.seed(world, seed)
        if given:
            self.attacks.memory.store.clear()
            self.pool.sampler.restart(given[0][1])

    def reset(self, worlds: IntArray, options: Sequence[Options] | None = None) -> Observations:
        """Start episodes. The options `scene` (index or id), `attack` and `mirror` replace the random draws.

        The option `rank` asks the adversary for the plan that is best after that many others.
        """
        engine, worlds = self.engine, self.checked_worlds(worlds, distinct=True)
        requests = self.pool.requests(options, len(worlds))
        scenes = self.pool.sampler.draw(engine, worlds, requests)
        self._load(scenes)
        wanted = self.pool.draw_variants(engine, worlds, scenes, requests, self.attacks.probability)
        self.episodes["wants_attack"][worlds] = wanted
        observations = self._empty_observations(len(worlds))
        try:
            self.attacks.plan(worlds[wanted], None if options is None else requests["rank"][wanted].clip(0))
        finally:  # Even if an adversary fails, no world may keep the actors of one scene on the map of another.
            engine.run(rules.start_episodes, len(worlds), self.episodes, self._rules, worlds, observations)
            self._sensing.start(worlds)
            self._any_started, self._kept_end_info = True, None
        self.backend.start(engine, worlds)
        return observations if self._step_observes else self.observe(worlds)

    def step(self, actions: ArrayLike) -> tuple[Observations, FloatArray, BoolArray, BoolArray, Columns]:
        """Advance and observe."""
        observations = self._empty_observations(self.n_worlds)
        result = self._advance(actions, observations)
        if not self._step_observes:
            observations = self._sensing.observe_all(self.episodes["started"], self._autopilot == "replay")
        return observations, *result

    def advance(self, actions: ArrayLike) -> tuple[FloatArray, BoolArray, BoolArray, Columns]:
        """Step without observing, which is several times faster."""
        return self._advance(actions, _NO_OBSERVATIONS)

    def actions_for(self, worlds: IntArray, commands: FloatArray) -> FloatArray:
        """Return the actions for rows of acceleration [m/s^2] and curvature [1/m], in the scene's frame."""
        return self._actions.from_commands(worlds, commands)

    def observe(self, worlds: IntArray, tracks: ArrayLike | None = None) -> Observations:
        """Return what the egos of some worlds observe, or what the given track in each of them does."""
        worlds = self.started_worlds(worlds)
        if tracks is not None:
            return self._sensing.observe_tracks(worlds, np.broadcast_to(tracks, worlds.shape))
        return self._sensing.observe(worlds, self._autopilot == "replay")

    def start_info(self, worlds: IntArray) -> Columns:
        """Return what each episode plays."""
        state, opponents = self.engine.worlds.state, self.engine.opponents(worlds)
        scenes, attacked = state["scene"][worlds], opponents >= 0
        wanted, is_failure = self.episodes["wants_attack"][worlds], self.pool.is_failure[scenes]
        return {
            "scene_id": self.pool.ids[scenes],
            "adversarial": attacked,
            "unattacked_reason": self.attacks.why_unattacked(wanted, attacked, is_failure),
            "ego": self.engine.worlds.actors["track"][worlds, EGO],
            "opponent": opponents,
            "mirrored": state["side"][worlds] < 0,
        }

    def end_info(self, worlds: IntArray) -> Columns:
        """Return how each episode went, and what it played."""
        episodes = self.episodes.take(worlds)
        return {
            "is_success": episodes["success"],
            "crash": episodes["crash_track"] >= 0,
            "crash_with": episodes["crash_track"],
            "off_road": episodes["off_road"],
            "route_completion": episodes["completion"],
            "route_completion_at_log_end": episodes["completion_at_log_end"],
            **self.start_info(worlds),
        }

    def assess(self, worlds: IntArray) -> Columns:
        """Return whether each episode had a crash that was the ego's fault, and the ego's conduct."""
        reactive, crashed = self.config.traffic == "reactive", self.episodes["crash_track"][worlds] >= 0
        at_fault = np.zeros(len(worlds), bool)
        at_fault[crashed] = Judge(self.engine.bank, reactive).answers(self.engine, worlds[crashed])["at_fault"]
        return {"at_fault": at_fault, **conduct_columns(conduct(self.engine, worlds, reactive))}

    def end_info_if_cut(self) -> dict[str, Any]:
        """Return the first world's `end_info`. A single env asks at every step, so what rarely changes is kept."""
        completion, at_log_end, crash_track, terminated = _read_outcome(self.episodes.item(0))
        if self._kept_end_info is None or terminated or crash_track >= 0:
            self._kept_end_info = first_dict(self.end_info(self.all_worlds[:1]))
        return self._kept_end_info | {"route_completion": completion, "route_completion_at_log_end": at_log_end}

    def snapshot(self, worlds: IntArray | None = None) -> Snapshot:
        """Copy some worlds. A copy of the whole task also holds the adversary's memory and the scenes' weights."""
        shared = (
            copy.deepcopy((self._shared_settings(), self.attacks.memory.store, self.pool.sampler))
            if worlds is None
            else None
        )
        worlds = self.started_worlds(self.all_worlds if worlds is None else worlds)
        state, episodes = self.engine.snapshot(worlds), self.episodes[worlds]
        return Snapshot(self._scenes_key(), worlds.copy(), state, episodes, self._sensing.perception, shared)

    def restore(self, snapshot: Snapshot, worlds: IntArray | None = None) -> None:
        """Put a snapshot back where it came from, or into other worlds of a task on the same scenes."""
        if self.backend.is_external:
            raise InputError(f"backend={self.config.backend!r} cannot restore a snapshot. Use backend='native'.")
        targets = self.restore_targets(snapshot.worlds, worlds)
        if snapshot.scenes_key != self._scenes_key():
            raise InputError(
                "The snapshot comes from other scenes. Restore it into a task with the same data, split and protocol."
            )
        if snapshot.state.worlds.state["ego_choice"].any() and not self.attacks.memory.all_egos:
            raise InputError("The snapshot has another vehicle as the ego. Restore it where other_ego_prob is above 0.")
        shared = snapshot.shared if worlds is None else None
        if shared is not None and shared[0] != self._shared_settings():
            raise InputError(f"The snapshot's task had other settings: {shared[0]}. Use those, or name the worlds.")
        self.engine.restore(snapshot.state, targets)
        self._sensing.adopt(targets, snapshot.perception)
        self.episodes[targets] = snapshot.episodes
        if shared is not None:
            self.attacks.memory.store, self.pool.sampler = copy.deepcopy(shared[1:])
        self._any_started, self._kept_end_info = True, None

    def render(self, world: int) -> NDArray[np.uint8]:
        """Return a top-down picture around a world's ego."""
        from adv_envs.render.top_down import draw_world  # Pillow is slow to import, and training never needs it.

        worlds = self.started_worlds(np.array([world]))
        ended = world in self.ended()
        return draw_world(self.engine, world, _outcome_words(as_dicts(self.end_info(worlds))[0])[0] if ended else "")

    def close(self) -> None:
        """End the back end's processes."""
        self.backend.close()

    @property
    def has_adversary(self) -> bool:
        """Whether an adversary attacks."""
        return self.adversary is not None

    def repeat_draws(self, seeds: Sequence[int]) -> None:
        """Restart each world's random numbers, and keep the adversary's memory."""
        for world, seed in enumerate(seeds):
            self.engine.seed(world, seed)

    def opponent_motions(self, worlds: IntArray, unattacked_lengths: IntArray) -> list[tuple[Motion, Motion]]:
        """Return each opponent's motion in the last episode and in the log."""
        return opponent_motions(self.engine, worlds, unattacked_lengths)

    @classmethod
    def most_parallel_worlds(cls, config: WaymoConfig) -> int:
        """Return how many worlds evaluation may play at once. In MetaDrive each world is a process."""
        return min(available_cores(), metadrive.MAX_WORLDS) if config.backend == "metadrive" else MAX_WORLDS

    @classmethod
    def world_arguments(cls, keywords: Mapping[str, Any], scenes: SceneSet) -> dict[str, Any]:
        """Return the value that each of the `WORLD_ARGUMENTS` has on some scenes."""
        return WaymoConfig.from_keywords(keywords).settled(scenes).world()

    @classmethod
    def why_untestable(cls, scenes: SceneSet, index: int) -> str | None:
        """Return why a scene cannot test a policy. A synthetic one always can, so it is not generated for this."""
        return None if scenes.entries[index].dataset == "synthetic" else why_untestable(scenes[index])

    def score(self, episodes: Columns) -> float:
        """Return the success rate, plus a little route completion to tell apart policies that do not arrive yet.

        With a penalty for conduct it is the mean return, since success alone would favour a rough or speeding driver.
        """
        if self._penalties.are_on:
            return super().score(episodes)
        return float(np.mean(episodes["is_success"] + 0.1 * episodes["route_completion"]))

    @classmethod
    def describe(cls, episode: Mapping[str, Any]) -> str:
        """Return one line about an episode of an evaluation."""
        attack = "attacked" if episode["adversarial"] else f"unattacked ({episode['unattacked_reason']})"
        return (
            f"{episode['scene_id']}: {attack}; {_outcome_words(episode)[1]} after {episode['length']} steps, "
            f"at {episode['route_completion']:.0%} of the route"
        )

    def _empty_observations(self, count: int) -> FloatArray:
        """Return the array that a kernel is to fill, which is empty unless the kernel can observe."""
        return np.empty((count, OBSERVATION_SIZE), np.float32) if self._step_observes else _NO_OBSERVATIONS

    def _advance(
        self, actions: ArrayLike, observations: FloatArray
    ) -> tuple[FloatArray, BoolArray, BoolArray, Columns]:
        self.require_reset()
        actions, engine, adversary = self.checked_actions(actions), self.engine, self.attacks.adversary
        actions = self._actions.to_controls(self.all_worlds, actions)
        if self._outlasts_trails:
            engine.reserve_trails(int(engine.worlds.state["step"].max()) + 2)
        if self._needs_idm_actions:
            actions = actions.copy()
            engine.run_on_perceived(idm_actions, self.n_worlds, self.episodes["started"].astype(float), actions)
        info: Columns = {}
        if self.shield:
            actions, info = self._shielded(self.shield, actions)
        if self.backend.is_external and self._autopilot != "replay":
            self.backend.drive(engine, self.running(), actions)
        if adversary and adversary.reactive:
            adversary.react(engine, self.running(), self.attacks.ego)
        result = rules.StepResult.empty(self.n_worlds)
        before = self.episodes.copy() if self._penalties.are_on else None
        engine.run(rules.step_episodes, self.n_worlds, self.episodes, self._rules, actions, result, observations)
        if before is not None:
            self._penalties.charge(before, result.rewards)
        self._sensing.advance(self.episodes)
        if len(ended := result.has_just_ended.nonzero()[0]):
            scenes = engine.worlds.state["scene"][ended]
            self.attacks.remember(ended, scenes)
            self.pool.sampler.record(scenes, self.episodes["cost"][ended])
        if self._autopilot:
            info["executed_action"] = self._actions.executed(self.all_worlds, self._autopilot == "replay")
        return result.rewards, result.terminated, result.truncated, {"cost": result.costs, **info}

    def _shielded(self, shield: DrivingShield, actions: FloatArray) -> tuple[FloatArray, Columns]:
        """Return the actions to execute, and the shield's entries of the step's info."""
        running, wanted = self.running(), actions.clip(-1, 1)
        safe = wanted.copy()
        safe[running] = checked_controls(shield, shield(self.engine, running, wanted[running]), len(running))
        safe_actions = self._actions.from_controls(self.all_worlds, safe)
        return safe, {"safe_action": safe_actions, "intervened": (safe != wanted).any(axis=1)}

    def _load(self, scenes: IntArray) -> None:
        if self.pool.is_full():
            playing = self.engine.worlds.state["scene"][self.episodes["started"]]
            needed = np.concatenate([self.pool.sampler.pool(), playing, scenes])
            self.pool.bank.keep(needed)
            self.attacks.memory.store.keep(needed)
        self.engine.load(scenes)
        self.attacks.load(scenes)

    def _shared_settings(self) -> dict[str, Any]:
        """Return what shapes the state that the worlds share."""
        names = ("guidance", "pool_size", "pool_episodes")
        memory = {"memory_size": self.attacks.memory.size, "other_egos": self.attacks.memory.all_egos}
        return {name: getattr(self.config, name) for name in names} | memory

    def _scenes_key(self) -> tuple[str, bool, bool]:
        return self.scenes.key, self.engine.bank.keep_static, self.engine.bank.published


def _outcome_words(episode: Mapping[str, Any]) -> tuple[str, str]:
    """Return how an episode ended: for a picture, and for a sentence."""
    words = {
        "crash": ("crash", "crashed"),
        "off_road": ("off road", "left the road"),
        "is_success": ("arrived", "arrived"),
    }
    return next((pair for key, pair in words.items() if episode[key]), ("out of time", "ran out of time"))
