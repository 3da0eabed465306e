"""`SafeIntersimTask`: the task of `Intersim-v0`, with the ego choosing among masked options."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from adv_envs._support.arrays import BoolArray, FloatArray, IntArray
from adv_envs.core.task import Columns
from adv_envs.errors import InputError
from adv_envs.intersim.config import SafeIntersimConfig
from adv_envs.intersim.forecasting import Plans, forecast_worlds
from adv_envs.intersim.paths import MAX_ACCELERATION
from adv_envs.intersim.sensors import OBSERVATION_SIZE
from adv_envs.intersim.task import IntersimTask
from adv_envs.shields.options import BOX, CollisionPredictor, Forecast
from adv_envs.sim.state import DT

CRUISE_SPEED = 6.0  # m/s


class SafeIntersimTask(IntersimTask):
    """A step runs one option: a steady acceleration toward a target speed, for a number of low-level steps.

    Attributes:
        speeds: The target speed of each option [m/s].
        durations: The length of each option in ticks.
        ramps: The ticks in which each option would reach its speed.
    """

    config_class = SafeIntersimConfig
    default_policy = "random"
    inherited_arguments = ("speeds", "durations", "ramps", "predictor", "masks", "interrupt")
    render_fps = 4

    def __init__(self, n_worlds: int, config: SafeIntersimConfig) -> None:
        super().__init__(n_worlds, config)
        speeds, durations, ramps = zip(*config.options(), strict=True)
        self.speeds, self.durations, self.ramps = np.array(speeds, float), np.array(durations), np.array(ramps)
        self.predictor: CollisionPredictor = config.predictor
        self.observation_space = spaces.Box(0.0, 1.0, (OBSERVATION_SIZE + len(speeds),), np.float32)
        self.action_space = spaces.Discrete(len(speeds))
        self._masks = np.ones((n_worlds, len(speeds)), bool)

    def action_masks(self) -> BoolArray:
        """Return which options each world may take now, shape (n_worlds, n_options). No row is empty."""
        return self._masks.copy()

    def random_actions(self, rng: np.random.Generator, count: int) -> IntArray:
        """Return an allowed option for each of the first `count` worlds."""
        return np.where(self._masks[:count], rng.random(self._masks[:count].shape), -1).argmax(axis=1)

    def step(self, actions: ArrayLike) -> tuple[FloatArray, FloatArray, BoolArray, BoolArray, Columns]:
        """Run an option in each world. A masked option is replaced by the allowed one that is nearest in speed."""
        worlds, asked = self.running(), self._checked_options(actions)
        if self.config.autopilot:
            options = self._nearest_allowed(np.full(self.n_worlds, CRUISE_SPEED + 1e-6), np.zeros_like(asked))
        else:
            options = self._nearest_allowed(self.speeds[asked], asked)
        replaced = (options != asked) & (not self.config.autopilot)
        durations, ramps = self.durations[options], self.ramps[options]
        accelerations = _steady_acceleration(self.episodes["speed"], self.speeds[options], ramps)
        low_actions = accelerations / MAX_ACCELERATION

        results = self._empty_results()
        observations = results.observations
        observations[worlds] = super()._observe(worlds)
        history = np.zeros((self.n_worlds, self.durations.max(), OBSERVATION_SIZE), np.float32)
        lengths, interrupted = np.zeros(self.n_worlds, int), np.zeros(self.n_worlds, bool)
        active = worlds  # These are the worlds whose option still runs.
        for tick in range(history.shape[1]):
            history[active, tick] = observations[active]
            lengths[active] = tick + 1
            self._tick(active, low_actions, None, results)
            ended = self.episodes["terminated"][active] | self.episodes["truncated"][active]
            active = active[~ended & (durations[active] > tick + 1)]
            if not len(active):
                break
            if self.config.interrupt:
                rest = Plans(accelerations[active, None], ramps[active, None] - tick - 1)
                remainder = self.forecast(active, rest, durations[active, None] - tick - 1)
                interrupted[active] = self.predictor.checked_contacts(remainder)[:, 0] > 0
                active = active[~interrupted[active]]
        self._update_masks(worlds)
        executed = np.arange(history.shape[1]) < lengths[:, None]
        info = {
            "cost": results.costs,
            "option": options,
            "replaced": replaced,
            "interrupted": interrupted,
            "tau": lengths,
            "low_observations": history,
            "low_actions": (low_actions[:, None] * executed).astype(np.float32),
        }
        return np.hstack([observations, self._masks]), results.rewards, *self._count_step(worlds), info

    def forecast(self, worlds: IntArray, plans: Plans, durations: IntArray) -> Forecast:
        """Return the forecast for the plans of options that last `durations` ticks, shape (len(worlds), n_plans)."""
        horizons = durations + self.predictor.extra_steps
        steps = horizons.max(initial=0) + 1
        out = Forecast(
            np.empty((*horizons.shape, steps), BOX),
            horizons,
            np.empty((len(worlds), self.cars["valid"][worlds].sum(axis=1).max(initial=0), steps), BOX),
            np.empty(len(worlds), int),
        )
        self._run(forecast_worlds, worlds, plans, float(self.predictor.reach), out)
        return out

    def _update_masks(self, worlds: IntArray) -> None:
        if self.config.masks and len(worlds):
            accelerations = _steady_acceleration(self.episodes["speed"][worlds, None], self.speeds, self.ramps)
            ramps, durations = (np.tile(ticks, (len(worlds), 1)) for ticks in (self.ramps, self.durations))
            forecast = self.forecast(worlds, Plans(accelerations, ramps), durations)
            self._masks[worlds] = self.predictor.allowed(forecast, self.speeds)

    def _checked_options(self, actions: ArrayLike) -> IntArray:
        values = self.checked_actions(actions)
        options = values.clip(0, len(self.speeds) - 1).astype(int)
        if (options != values).any():
            raise InputError(
                f"The action {values[options != values][0]:g} is no option. Give 0 to {len(self.speeds) - 1}."
            )
        return options

    def _nearest_allowed(self, speeds: FloatArray, wanted: IntArray) -> IntArray:
        """Return the allowed options nearest some speeds. On a tie, the timing nearest that of `wanted` wins."""
        timing = abs(self.durations - self.durations[wanted, None]) + abs(self.ramps - self.ramps[wanted, None])
        distances = abs(self.speeds - speeds[:, None]) + 1e-9 * timing
        return np.where(self._masks, distances, np.inf).argmin(axis=1)

    def _start(self, worlds: IntArray, options: Sequence[dict[str, Any]] | None) -> None:
        super()._start(worlds, options)
        self._update_masks(worlds)

    def _observe(self, worlds: IntArray) -> FloatArray:
        return np.hstack([super()._observe(worlds), self._masks[worlds]])

    def _draw(self, world: int, notes: Sequence[str] = ()) -> NDArray[np.uint8]:
        allowed = " ".join(f"{speed:g}" for speed in np.unique(self.speeds[self._masks[world]]))
        return super()._draw(world, [f"allowed m/s: {allowed}"])

    def _world_arrays(self) -> list[NDArray[Any]]:
        return [*super()._world_arrays(), self._masks]

    def _snapshot_key(self) -> Any:
        return super()._snapshot_key(), self.config.options(), self.config.masks


def _steady_acceleration(speed: FloatArray, target: FloatArray, ramp: IntArray) -> FloatArray:
    return np.clip((target - speed) / (ramp * DT), -MAX_ACCELERATION, MAX_ACCELERATION)
