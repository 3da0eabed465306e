"""A batch of scenarios under design. The environment, the searches and the adversary each have one."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adv_envs._support.arrays import FloatArray, IntArray, Records, grown
from adv_envs.adversaries.candidates import ATTACK_STEP
from adv_envs.adversaries.memory import logged_rollout
from adv_envs.core.policy import policy_in_env
from adv_envs.goose import closed_loop
from adv_envs.goose.config import GooseConfig
from adv_envs.goose.corridors import Corridors
from adv_envs.goose.motion import DESIGN, BendLimits, Designs, bend_curves, trace_curves
from adv_envs.goose.nurbs import fit_track, time_basis
from adv_envs.goose.observation import FRAMES_SIZE, observe
from adv_envs.goose.roles import Roles, unbroken_log
from adv_envs.goose.simulation import MEASURE_NAMES, simulate
from adv_envs.goose.summary import summarize, summary_size
from adv_envs.scenes import Scene
from adv_envs.scenes.scene import MAX_STEPS
from adv_envs.sim.bank import SceneBank
from adv_envs.sim.engine import Engine
from adv_envs.sim.plans import OPPONENT_PLAN
from adv_envs.sim.poses import with_poses
from adv_envs.sim.sensors.layout import LAYOUTS
from adv_envs.sim.state import ACTOR, POSE

_LEAST_TOP_SPEED = 5.0  # m/s, so that an ego who stood in the log still drives
_MAX_FITS = 20_000  # About 4 kB each.


class DesignBatch:
    """Worlds in which curves are bent and played. Nothing here is random.

    Attributes:
        engine: Holds each world's scene, the opponent's plan and the ego's trail.
        designs: The curves and their measures. Loading a longer scene replaces it.
        limits: How an action bends a curve.
        bases: The basis matrices of the loaded scenes' lengths, end to end, and the first row of each by its length.
    """

    def __init__(self, bank: SceneBank, n_worlds: int, config: GooseConfig) -> None:
        self.config, self.engine = config, Engine(bank, n_worlds, config.n_threads)
        points = np.zeros((n_worlds, config.n_points, 2))
        measures, logs = np.zeros((n_worlds, len(MEASURE_NAMES))), np.zeros((n_worlds, 1), POSE)
        self.designs = Designs(
            np.zeros(n_worlds, DESIGN),
            points,
            points.copy(),
            np.ones(points.shape[:2]),
            measures,
            logs,
            np.zeros(n_worlds, ACTOR),
        )
        self._ego = config.ego if isinstance(config.ego, str) and ":" not in config.ego else "policy"
        self._driver = policy_in_env("ego", config.ego, 2) if self._ego == "policy" else None
        self._first_free_step = ATTACK_STEP if config.motion == "tracked" else 0
        self._corridors = Corridors.of(bank, all_egos=config.other_ego_prob > 0)
        limits = (*config.point_step, *config.point_range, config.weight_step, config.weight_range)
        self.limits = BendLimits(*map(float, limits))
        self.bases = np.zeros((0, config.n_points)), np.full(MAX_STEPS + 1, -1)
        self._fits: dict[tuple[int, int], tuple[Records, FloatArray, FloatArray]] = {}

    def arrays(self) -> list[NDArray[Any]]:
        """Return all arrays that have a row for each world."""
        return [*self.engine.worlds, *self.designs]

    def is_long_enough(self, scene: int) -> bool:
        """Return whether a packed scene has enough steps for a curve."""
        return bool(self.engine.bank.store.index["n_steps"][scene] > max(ATTACK_STEP, 2 * self.config.n_points))

    def load(self, scenes: IntArray) -> None:
        """Prepare scenes, and make room for them in every world."""
        bank = self.engine.bank
        self.engine.load(scenes)
        self._corridors.load(scenes)
        self.designs = self.designs._replace(logs=grown(self.designs.logs, bank.max_steps, 1))
        for n_steps in set(bank.store.index["n_steps"][scenes].tolist()):
            rows, starts = self.bases
            if starts[n_steps] < 0:
                starts[n_steps] = len(rows)
                self.bases = np.vstack([rows, time_basis(n_steps, self.config.degree, self.config.n_points)]), starts

    def prepare(self, roles: Roles) -> None:
        """Do the slow work for some roles now."""
        self.load(np.array([roles.scene]))
        self._fit(roles.scene, roles.opponent)

    def assign_roles(
        self, worlds: IntArray, all_roles: Sequence[Roles], sides: ArrayLike = 1.0, rollouts: Sequence[Records] = ()
    ) -> None:
        """Give each of the worlds its roles, with the opponent's curve as fitted.

        Args:
            worlds: The worlds.
            all_roles: The roles for each.
            sides: -1 mirrors a scene.
            rollouts: The POSEs that each replayed ego follows from `ATTACK_STEP` on, in place of its log.
        """
        scenes, ego_choices, opponents, blockers = np.array(all_roles, np.int64).reshape(-1, 4).T
        self.load(scenes)
        state, designs, bank = self.engine.worlds.state, self.designs, self.engine.bank
        state["scene"][worlds], state["ego_choice"][worlds], state["side"][worlds] = scenes, ego_choices, sides
        sizes, index, tables = np.empty((len(worlds), 2)), bank.store.index[scenes], bank.store.tables
        for i, (world, roles) in enumerate(zip(worlds.tolist(), all_roles, strict=True)):
            log, designs.fitted[world], sizes[i] = self._fit(roles.scene, roles.opponent)
            designs.logs[world, : len(log)].view(np.uint8)[:] = log.view(np.uint8)
            if self._ego == "replay":
                self._set_trail(world, roles, rollouts[i] if rollouts else None)
        designs.points[worlds], designs.weights[worlds] = designs.fitted[worlds], 1.0
        top_speeds = tables["tracks"]["top_speed"][index["tracks"] + tables["egos"][index["egos"] + ego_choices]]
        values = (opponents, blockers, *sizes.T, np.maximum(top_speeds, _LEAST_TOP_SPEED))
        for name, column in zip(DESIGN.names or (), values, strict=False):
            designs.state[name][worlds] = column

    def _set_trail(self, world: int, roles: Roles, rollout: Records | None) -> None:
        bank, trail = self.engine.bank, self.engine.worlds.trails[world]
        log = bank.log(roles.scene)[:, bank.store.rows("egos", roles.scene)[roles.ego_choice]]
        if rollout is None and self.config.motion == "tracked":  # AdvWaymo-v0 ends at the ego's arrival.
            rollout = logged_rollout(bank, roles.scene, roles.ego_choice)
        trail[:ATTACK_STEP] = log[:ATTACK_STEP]
        trail[ATTACK_STEP : len(log)] = log[ATTACK_STEP:] if rollout is None else rollout

    def copy(self, sources: IntArray, targets: IntArray) -> None:
        """Copy the scenarios of some worlds to others. The indices broadcast."""
        worlds = self.engine.worlds
        for array in (worlds.state, worlds.plans, worlds.trails, *self.designs):
            rows = array.reshape(len(array), -1).view(np.uint8)  # Records would copy field by field.
            rows[targets] = rows[sources]

    def bend(self, worlds: IntArray, moves: FloatArray) -> None:
        """Move the free weights, x and y of some worlds by that many full actions, shape (n, 3 (n_points - 1))."""
        bend_curves(self.engine.worlds, self.designs, worlds, np.ascontiguousarray(moves, float), self.limits)

    def simulate(self, worlds: IntArray) -> None:
        """Play the whole scenario of some worlds, and keep its measures in `designs`."""
        self.trace(worlds)
        self.play(worlds)

    def trace(self, worlds: IntArray) -> None:
        """Turn the curves of some worlds into the opponent's plans."""
        tracked = self.config.motion == "tracked"
        self.engine.run(trace_curves, len(worlds), self.designs, worlds, *self.bases, tracked)

    def play(self, worlds: IntArray) -> None:
        """Let the ego of some worlds drive against the plans as they are, and keep the measures in `designs`."""
        engine, designs = self.engine, self.designs
        if self._driver and len(worlds):
            closed_loop.drive(engine, designs, worlds, self._driver, LAYOUTS.index(self.config.layout))
        corridors = (self._corridors.store.index, *self._corridors.store.tables.values())
        engine.run(simulate, len(worlds), designs, worlds, corridors, self._ego == "idm", self._first_free_step)

    def observe(self, worlds: IntArray, desired: FloatArray) -> dict[str, FloatArray]:
        """Return what the designer sees of the last simulation of some worlds, given their desired goals."""
        out = np.zeros((len(worlds), FRAMES_SIZE + 3 * (self.config.n_points - 1)), np.float32)
        self.engine.run(observe, len(worlds), self.designs, worlds, out)
        achieved = self.config.goal.achieved(self.designs.measures[worlds])
        observations = {"achieved_goal": achieved, "desired_goal": desired, "observation": out}
        return observations | ({"summary": self._summaries(worlds)} if self.config.goal.keep_clear else {})

    def _summaries(self, worlds: IntArray) -> FloatArray:
        out = np.zeros((len(worlds), summary_size(self.config.n_points)), np.float32)
        settings = (*self.bases, self.limits, self._first_free_step)
        self.engine.run(summarize, len(worlds), self.designs, worlds, *settings, out)
        return out

    def scenario(self, world: int, simulated_ego: bool = False) -> Scene:
        """Return a world's scene with the bent trajectory, and the ego and the opponent as its objects of interest."""
        scene, design, ego = self.engine.scene(world), self.designs.state[world], self.engine.ego_track(world)
        replaced = {int(design["opponent"]): self.engine.worlds.plans[world, OPPONENT_PLAN, : scene.n_steps]}
        if simulated_ego:
            replaced[ego] = self.engine.worlds.trails[world, : design["n_frames"]]
        name, pair = f"{scene.id}-{self.config.goal.name}", (ego, int(design["opponent"]))
        return dataclasses.replace(with_poses(scene, replaced), id=name, ego=ego, objects_of_interest=pair)

    def _fit(self, index: int, track: int) -> tuple[Records, FloatArray, FloatArray]:
        """Return a track's log without holes, its control points, and its half sizes."""
        if (index, track) not in self._fits:
            if len(self._fits) >= _MAX_FITS:
                del self._fits[next(iter(self._fits))]
            scene = self.engine.bank.scene(index)
            log = unbroken_log(scene, track)
            x, y, cos, sin = (log[name].astype(float) for name in ("x", "y", "cos", "sin"))
            local = np.column_stack([x - x[0], y - y[0]]) @ [[cos[0], -sin[0]], [sin[0], cos[0]]]
            points = fit_track(local, self.config.degree, self.config.n_points)
            self._fits[index, track] = log, points, scene.sizes[track, :2] / 2
        return self._fits[index, track]
