"""`GooseTask`: the batched task behind every face of `AdvGoose-v0`."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from tqdm import tqdm

from adv_envs._support.arguments import check_flag
from adv_envs._support.arrays import BoolArray, FloatArray, IntArray
from adv_envs.core.episodes import EpisodicTask, episode_dtype
from adv_envs.core.task import Columns, Observations
from adv_envs.errors import SceneError
from adv_envs.goose.config import DESIGN_ARGUMENTS, GooseConfig
from adv_envs.goose.design_batch import DesignBatch
from adv_envs.goose.goals import GOAL_RANGE, Goal
from adv_envs.goose.observation import DesignerSpace
from adv_envs.goose.prospects import Prospects
from adv_envs.goose.roles import WHO_SUITS, Roles, find_roles
from adv_envs.goose.simulation import MEASURE_NAMES
from adv_envs.scenes import Scene, SceneSet
from adv_envs.scenes.loading import drivable_split
from adv_envs.sim.bank import shared_bank

_MAX_DISTANCE = 5.0  # that the reward counts


class GooseTask(EpisodicTask):
    """N designers, each bending the opponent of a scene of its own.

    Attributes:
        goal: What they aim for.
        batch: The scenarios.
    """

    config_class = GooseConfig
    reported = MappingProxyType(
        {
            "success_rate": "is_success",
            "crash_rate": "crash",
            "off_road_rate": "left_road",
            "hits_others_rate": "hits_others",
            "mean_actions": "length",
            "mean_others_gap": "others_gap",
        }
    )
    inherited_arguments = (*DESIGN_ARGUMENTS, "n_actions", "ego", "layout", "keep_static")
    policy_arguments = ("ego",)
    reset_options = ("scene", "mirror", "bounds")
    render_fps = 2
    config: GooseConfig
    scenes: SceneSet

    def __init__(self, n_worlds: int, config: GooseConfig) -> None:
        self.goal: Goal = config.goal
        n_slots = len(self.goal.slots)
        fields: list[Any] = [("desired", "f4", (n_slots,)), ("success", "?"), ("solved_at_reset", "?")]
        # The episode's curve that came nearest to the goal while it kept clear. Without one the distance is infinite.
        fields += [("kept_distance", "f4"), ("kept_points", "f8", (config.n_points, 2))]
        fields += [("kept_weights", "f8", (config.n_points,))]
        super().__init__(n_worlds, config, episode_dtype(*fields))
        self.observation_space = DesignerSpace.create(config.design(), n_slots, GOAL_RANGE)
        self.action_space = spaces.Box(-1.0, 1.0, (3 * (config.n_points - 1),), np.float32)
        self.scenes = drivable_split(config.source(), config.split, config.skip_bad)
        self.batch = DesignBatch(shared_bank(self.scenes, config.keep_static), n_worlds, config)
        self._prospects = Prospects(self.batch.engine.bank, config) if self.goal.keep_clear else None
        self._scene_ids = np.array(self.scenes.ids, object)
        self._possible_roles: dict[int, list[list[Roles]]] = {}
        if not any(self.possible_roles(scene)[0] for scene in range(len(self.scenes))):
            raise self._nobody_to_bend(f"None of the {len(self.scenes)} scenes has anybody")

    def possible_roles(self, scene: int) -> list[list[Roles]]:
        """Return a scene's choices of roles for the recorded ego, and then for each other ego that has any."""
        if scene not in self._possible_roles:
            bank = self.batch.engine.bank
            bank.load(np.array([scene]))
            ego_choices = range(len(bank.store.rows("egos", scene)) if self.config.other_ego_prob else 1)
            role, keep_clear = self.goal.opponent, self.goal.keep_clear
            recorded, *others = [
                find_roles(bank, scene, ego_choice, role, keep_clear) if self.batch.is_long_enough(scene) else []
                for ego_choice in ego_choices
            ]
            choices = [recorded, *filter(None, others)]
            self._possible_roles[scene] = self._prospects.best_first(choices) if self._prospects else choices
        return self._possible_roles[scene]

    def playable(self) -> IntArray:
        """Return the scenes that have somebody to bend."""
        scenes = tqdm(
            range(len(self.scenes)), desc="Preparing scenes", unit="scene", delay=1, leave=False, disable=None
        )
        return np.array([scene for scene in scenes if self.possible_roles(scene)[0]])

    def preload(self) -> None:
        """Pack all scenes and fit their opponents now."""
        for scene in self.playable().tolist():
            self.batch.prepare(self.possible_roles(scene)[0][0])

    def compute_reward(self, achieved_goal: ArrayLike, desired_goal: ArrayLike, info: Any = None) -> FloatArray:
        """Return the reward for goals of any leading shape: 0 where the goal is met, and -1 or less elsewhere."""
        distance = self.goal.excess(achieved_goal, desired_goal).sum(axis=-1)
        counted = np.minimum(distance, _MAX_DISTANCE) * (self.config.reward != "sparse")
        missed = 1 + (np.log1p(4 * counted) / 3 if self.config.reward == "log" else counted)
        return np.where(distance > 0, -missed, np.float32(0))

    def compute_terminated(self, achieved_goal: ArrayLike, desired_goal: ArrayLike, info: Any = None) -> BoolArray:
        """Return whether a step that achieves this goal ends its episode."""
        return (self.compute_reward(achieved_goal, desired_goal) == 0) & self.config.terminate_on_success

    def step(self, actions: ArrayLike) -> tuple[Observations, FloatArray, BoolArray, BoolArray, Columns]:
        """Bend each curve, and play its whole scenario.

        Under `keep_clear`, an episode that would end off the road or in a third party ends with its best clear curve.
        """
        worlds, episodes = self.running(), self.episodes
        self.batch.bend(worlds, self.checked_actions(actions)[worlds].clip(-1, 1))
        self.batch.simulate(worlds)
        episodes["step"][worlds] += 1
        out_of_actions = episodes["step"] >= self.config.step_limit(self.config.n_actions)
        if self.goal.keep_clear:
            unclear = worlds[~self._keep_if_nearer(worlds)]
            self._return_to_kept(unclear[out_of_actions[unclear]])
        observations = self._observe(self.all_worlds)
        rewards, costs = np.zeros((2, self.n_worlds), np.float32)
        rewards[worlds] = self.compute_reward(observations["achieved_goal"], observations["desired_goal"])[worlds]
        measures = dict(zip(MEASURE_NAMES, self.batch.designs.measures.T.copy(), strict=True))
        costs[worlds] = measures["min_gap"][worlds] <= 0
        episodes["success"][worlds] = rewards[worlds] == 0
        episodes["terminated"] = episodes["success"] & self.config.terminate_on_success
        episodes["truncated"] = out_of_actions & ~episodes["terminated"]
        return (
            observations,
            rewards,
            episodes["terminated"].copy(),
            episodes["truncated"].copy(),
            {"cost": costs} | measures,
        )

    def start_info(self, worlds: IntArray) -> Columns:
        """Return what each episode plays, and the measures of the fitted curve."""
        state = self.batch.engine.worlds.state
        return {
            "scene_id": self._scene_ids[state["scene"][worlds]],
            "opponent": self.batch.designs.state["opponent"][worlds],
            "mirrored": state["side"][worlds] < 0,
            "solved_at_reset": self.episodes["solved_at_reset"][worlds],
            **dict(zip(MEASURE_NAMES, self.batch.designs.measures[worlds].T, strict=True)),
        }

    def end_info(self, worlds: IntArray) -> Columns:
        """Return whether the goal holds, and what else the opponent does."""
        info = self.start_info(worlds)
        return info | {
            "is_success": self.episodes["success"][worlds],
            "crash": info["min_gap"] <= 0,
            "left_road": info["off_road"] > 0,
            "hits_others": info["others_gap"] <= 0,
        }

    def scenario(self, world: int = 0, simulated_ego: bool = False) -> Scene:
        """Return a world's scene with the bent trajectory, unmirrored, for `export_scenes` or as `data`.

        The ego keeps its log, which is the route of whoever drives next, unless `simulated_ego` is set.
        """
        return self.batch.scenario(int(self.started_worlds([world])[0]), simulated_ego)

    @classmethod
    def counted(cls, episodes: Columns) -> BoolArray:
        """Leave out the scenes that needed no designer."""
        return ~episodes["solved_at_reset"]

    @classmethod
    def pooled_figures(cls, episodes: Columns) -> dict[str, Any]:
        """Return how many those are."""
        return {"solved_at_reset": int(episodes["solved_at_reset"].sum())}

    @classmethod
    def score(cls, episodes: Columns) -> float:
        """Return the success rate, with the return to break ties."""
        return float(np.mean(episodes["is_success"] + 0.001 * episodes["return"]))

    @classmethod
    def describe(cls, episode: Mapping[str, Any]) -> str:
        """Return one line about an episode of an evaluation."""
        outcome = "met" if episode["is_success"] else "missed"
        return (
            f"{episode['scene_id']}: goal {outcome} after {episode['length']} actions; least gap "
            f"{episode['min_gap']:.1f} m, to others {episode['others_gap']:.1f} m, off road {episode['off_road']:.0%}"
        )

    def _start(self, worlds: IntArray, options: Sequence[dict[str, Any]] | None) -> None:
        config, episodes = self.config, self.episodes
        draws, all_roles = self.uniforms(worlds, 6), []
        mirrored, desired = draws[:, 5] < config.mirror_prob, self._draw_desired(worlds)
        for i, option in enumerate(options or [{}] * len(worlds)):
            all_roles.append(self._draw_roles(worlds[i : i + 1], option.get("scene"), *draws[i, :5].tolist()))
            if "mirror" in option:
                check_flag("mirror", option["mirror"])
                mirrored[i] = option["mirror"]
            if "bounds" in option:
                desired[i] = self.goal.desired(option["bounds"])
        self.batch.assign_roles(worlds, all_roles, np.where(mirrored, -1.0, 1.0))
        self.batch.simulate(worlds)
        episodes["desired"][worlds], episodes["success"][worlds] = desired, False
        achieved = self.goal.achieved(self.batch.designs.measures[worlds])
        episodes["solved_at_reset"][worlds] = self.compute_reward(achieved, desired) == 0
        episodes["kept_distance"][worlds] = np.inf
        if self.goal.keep_clear:
            self._keep_if_nearer(worlds)

    def _draw_desired(self, worlds: IntArray) -> FloatArray:
        desired, usual = np.tile(self.goal.desired(), (len(worlds), 1)), self.goal.desired()
        for measure, bounds in self.config.bound_choices().items():
            options = np.array([self.goal.desired({measure: bound}) for bound in bounds])
            drawn = options[(self.uniforms(worlds, 1)[:, 0] * len(bounds)).astype(int)]
            desired = np.where(drawn != usual, drawn, desired)
        return desired

    def _keep_if_nearer(self, worlds: IntArray) -> BoolArray:
        """Keep the curves that are clear and the nearest to their goals so far. Return which worlds are clear."""
        episodes, designs = self.episodes, self.batch.designs
        excess = self.goal.excess(self.goal.achieved(designs.measures[worlds]), episodes["desired"][worlds])
        clear, distances = self.goal.is_clear(excess), excess.sum(axis=1)
        nearer = clear & (distances < episodes["kept_distance"][worlds])
        kept = worlds[nearer]
        episodes["kept_distance"][kept] = distances[nearer]
        episodes["kept_points"][kept], episodes["kept_weights"][kept] = designs.points[kept], designs.weights[kept]
        return clear

    def _return_to_kept(self, worlds: IntArray) -> None:
        """Put the kept curves back, in those of some worlds that have one."""
        episodes, designs = self.episodes, self.batch.designs
        worlds = worlds[np.isfinite(episodes["kept_distance"][worlds])]
        designs.points[worlds] = episodes["kept_points"][worlds]
        designs.weights[worlds] = episodes["kept_weights"][worlds]
        self.batch.simulate(worlds)

    def _draw_roles(
        self,
        world: IntArray,
        wanted: Any,
        place: float,
        other_ego: float,
        ego_choice: float,
        other: float,
        which: float,
    ) -> Roles:
        scene = int(place * len(self.scenes)) if wanted is None else self.scenes.position(wanted)
        while not (ego_choices := self.possible_roles(scene))[0]:
            if wanted is not None:
                raise self._nobody_to_bend(f"Scene {self.scenes.ids[scene]!r} has nobody")
            scene = int(self.uniforms(world, 1).item() * len(self.scenes))
        elsewhere = other_ego < self.config.other_ego_prob and len(ego_choices) > 1
        choices = ego_choices[1 + int(ego_choice * (len(ego_choices) - 1))] if elsewhere else ego_choices[0]
        return choices[int(which * len(choices)) if other < self.config.other_opponent_prob else 0]

    def _nobody_to_bend(self, subject: str) -> SceneError:
        on_road = "starts on the road, " if self.goal.keep_clear else ""
        return SceneError(
            f"{subject} to bend for the goal {self.goal.name!r}. It needs a scene of over a second with a vehicle "
            f"that is seen at the start and for half the scene, {on_road}and {WHO_SUITS[self.goal.opponent]}. "
            "Give other scenes or another goal."
        )

    def _observe(self, worlds: IntArray) -> Observations:
        return self.batch.observe(worlds, self.episodes["desired"][worlds])

    def _draw(self, world: int) -> NDArray[np.uint8]:
        from adv_envs.goose.picture import draw_design  # Pillow is slow to import, and training never needs it.

        return draw_design(self.batch, world, self.episodes["desired"][world], int(self.episodes["step"][world]))

    def _world_arrays(self) -> list[NDArray[Any]]:
        return [self.episodes, *self.batch.arrays()]

    def _snapshot_key(self) -> Any:
        return super()._snapshot_key(), self.config.design(), self.config.keep_static, self.config.other_ego_prob > 0

    def _before_restore(self, arrays: Sequence[NDArray[Any]]) -> None:
        self.batch.load(arrays[1]["scene"])
