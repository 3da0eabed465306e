"""`BatchedTask`, the base class of every task, and helpers for its batches of observations and infos."""

import abc
import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from adv_envs._support.arguments import check_number
from adv_envs._support.arrays import BoolArray, FloatArray, IntArray, Records
from adv_envs.core.config import TaskConfig
from adv_envs.errors import InputError
from adv_envs.scenes import SceneSet

Columns = dict[str, NDArray[Any]]  # The infos of some worlds: an array for each key, with an entry for each world.
Observations = Any  # An array with a row for each world, or a dict of such arrays.
Options = Mapping[str, Any] | None  # The options of one world's reset.
RENDER_FPS = 10
MAX_WORLDS = 65_536


class BatchedTask(abc.ABC):
    """The rules of an environment, for N worlds that step in one call.

    A world whose episode has ended stands still until it is reset. A subclass implements the abstract methods. The
    class attributes and the hooks at the end have defaults, and tell evaluation and training how to treat the task.

    Args:
        n_worlds: The size of the batch.
        config: The environment's arguments, as an instance of `config_class`.
        dtype: The record of an episode. It must have the flags `started`, `terminated` and `truncated`.

    Attributes:
        observation_space: The observation space of one world.
        action_space: The action space of one world.
        all_worlds: The indices 0 to N - 1.
        episodes: The record of each world's current episode, shape (n_worlds,).
        scenes: The scenes of the chosen split, or None for a task without scenes.
        steps_per_frame: How many steps lie between the frames of a GIF or a window.
        config_class: The dataclass that holds the environment's arguments.
        reported: For each figure of an evaluation, the key of the last info that it averages. Flags give rates.
        assessed: Likewise, for the columns of `assess`.
        training_arguments: The arguments that only aid learning. Validation leaves them out.
        inherited_arguments: The arguments that the evaluation of a saved model takes from the model's run.
        policy_arguments: The arguments that take a policy. `adv_algos` loads saved models for them.
        evaluation_arguments: The values that evaluation gives to some arguments, whatever the user gave.
        default_attack: The arguments that add an attack to the validation of a run that trains without one.
        default_policy: The built-in policy that `adv render` shows if it is given none.
    """

    observation_space: Any
    action_space: Any
    scenes: SceneSet | None = None
    steps_per_frame: int = 1
    render_fps: ClassVar[float] = RENDER_FPS
    config_class: ClassVar[type[TaskConfig]]
    reported: ClassVar[Mapping[str, str]] = MappingProxyType({})
    assessed: ClassVar[Mapping[str, str]] = MappingProxyType({})
    training_arguments: ClassVar[Sequence[str]] = ()
    inherited_arguments: ClassVar[Sequence[str]] = ()
    policy_arguments: ClassVar[Sequence[str]] = ()
    evaluation_arguments: ClassVar[Mapping[str, Any]] = MappingProxyType({})
    default_attack: ClassVar[Mapping[str, Any]] = MappingProxyType({})
    default_policy: ClassVar[str] = "random"

    def __init__(self, n_worlds: int, config: Any, dtype: np.dtype[Any]) -> None:
        check_number("num_envs", n_worlds, 1, MAX_WORLDS, integer=True)
        self.n_worlds = n_worlds
        self.config = config
        self.all_worlds = np.arange(n_worlds)
        self.episodes: Records = np.zeros(n_worlds, dtype)
        self._any_started = False

    @abc.abstractmethod
    def seed(self, seeds: Sequence[int | None]) -> None:
        """Restart the random numbers of each world that has a seed. Any seed also clears what the worlds share."""

    @abc.abstractmethod
    def reset(self, worlds: IntArray, options: Sequence[Options] | None = None) -> Observations:
        """Start a new episode in some worlds, each with its own options, and return their observations."""

    @abc.abstractmethod
    def step(self, actions: ArrayLike) -> tuple[Observations, FloatArray, BoolArray, BoolArray, Columns]:
        """Advance all worlds. Return new arrays: observations, rewards, terminated, truncated and each step's info."""

    def advance(self, actions: ArrayLike) -> tuple[FloatArray, BoolArray, BoolArray, Columns]:
        """Step, for a caller that needs no observations."""
        return self.step(actions)[1:]

    @abc.abstractmethod
    def observe(self, worlds: IntArray) -> Observations:
        """Return the observations of some worlds, without changing them."""

    @abc.abstractmethod
    def start_info(self, worlds: IntArray) -> Columns:
        """Return the info of worlds that were just reset."""

    @abc.abstractmethod
    def end_info(self, worlds: IntArray) -> Columns:
        """Return the info that only an episode's last step has."""

    def end_info_if_cut(self) -> dict[str, Any]:
        """Return the `end_info` that the first world would have if a time limit ended its episode now.

        A single environment calls this at every step. A task whose step takes only microseconds should override it,
        and compute with plain numbers instead of arrays.
        """
        return first_dict(self.end_info(self.all_worlds[:1]))

    @abc.abstractmethod
    def snapshot(self, worlds: IntArray | None = None) -> Any:
        """Return a copy of some worlds, with their random and adversary state. None copies the whole task."""

    @abc.abstractmethod
    def restore(self, snapshot: Any, worlds: IntArray | None = None) -> None:
        """Put a snapshot back where it came from, or into other worlds. A snapshot of one world can fill many."""

    @abc.abstractmethod
    def render(self, world: int) -> NDArray[np.uint8]:
        """Return a picture of one world, shape (height, width, 3)."""

    def close(self) -> None:  # noqa: B027
        """Release whatever the task holds."""

    def copy_world(self, source: int, targets: ArrayLike) -> None:
        """Make the target worlds copies of the source."""
        self.restore(self.snapshot(np.array([source])), np.atleast_1d(targets))

    def ended(self) -> IntArray:
        """Return the worlds whose episodes have ended."""
        return np.flatnonzero(self.episodes["terminated"] | self.episodes["truncated"])

    def running(self) -> IntArray:
        """Return the worlds that the next step advances."""
        self.require_reset()
        episodes = self.episodes
        return np.flatnonzero(episodes["started"] & ~(episodes["terminated"] | episodes["truncated"]))

    # Checks of what a caller gives.

    def require_reset(self) -> None:
        """Refuse to step before the first reset."""
        if not self._any_started:
            raise gymnasium.error.ResetNeeded("Call reset before step.")

    def checked_actions(self, actions: ArrayLike, shape: tuple[int, ...] | None = None) -> FloatArray:
        """Return the actions as float32, or refuse them. By default the shape is that of a batch."""
        shape = (self.n_worlds, *self.action_space.shape) if shape is None else shape
        try:
            array = np.asarray(actions, np.float32, order="C")
        except (TypeError, ValueError) as error:
            raise InputError(f"The action must be numbers of shape {shape}: {error}.") from error
        if array.shape != shape:
            raise InputError(f"The action has shape {array.shape}. Give one of shape {shape}.")
        if not np.isfinite(array).all():
            rows = array.reshape(-1, max(1, math.prod(self.action_space.shape)))
            world = int(np.isfinite(rows).all(axis=1).argmin())
            raise InputError(
                f"The action {rows[world].tolist()} of world {world} holds NaN or infinity. Give finite numbers; "
                "a policy that gives NaN has usually diverged."
            )
        return array if array.flags.writeable else array.copy()  # Numba would compile again for a read-only array.

    def checked_worlds(self, worlds: ArrayLike, distinct: bool = False) -> IntArray:
        """Return indices of worlds as an array, or refuse them."""
        if worlds is self.all_worlds:
            return self.all_worlds
        array = np.array(worlds)
        if array.ndim != 1 or (
            len(array) and not (array.dtype.kind in "iu" and 0 <= array.min() <= array.max() < self.n_worlds)
        ):
            raise InputError(f"worlds must be a list of indices from 0 to {self.n_worlds - 1}, got {array}.")
        if distinct and len(set(array.tolist())) < len(array):
            raise InputError(f"worlds names a world twice: {array}. Give each once.")
        return array.astype(np.int64, copy=False)

    def started_worlds(self, worlds: ArrayLike) -> IntArray:
        """Return indices of worlds, or refuse them if one was never reset."""
        worlds = self.checked_worlds(worlds)
        if not self.episodes["started"][worlds].all():
            raise gymnasium.error.ResetNeeded("Call reset before you look at a world.")
        return worlds

    def restore_targets(self, saved: IntArray, worlds: ArrayLike | None) -> IntArray:
        """Return the worlds that a snapshot of the `saved` ones is to fill, or refuse them."""
        targets = self.checked_worlds(saved if worlds is None else worlds)
        if len(saved) not in (1, len(targets)):
            raise InputError(f"A snapshot of {len(saved)} worlds cannot fill {len(targets)}. Give as many.")
        return targets

    # Hooks for evaluation and training.

    def preload(self) -> None:  # noqa: B027
        """Do now what would otherwise be done when each scene is first drawn."""

    def assess(self, worlds: IntArray) -> Columns:
        """Return further columns about episodes that have just ended, which are too costly for training."""
        return {}

    def playable(self) -> IntArray:
        """Return the indices of the scenes on which an episode can start."""
        return np.arange(len(self.scenes or ()))

    def random_actions(self, rng: np.random.Generator, count: int) -> Any:
        """Return uniformly drawn actions for the first `count` worlds."""
        return rng.uniform(-1, 1, (count, *self.action_space.shape))

    @property
    def has_adversary(self) -> bool:
        """Whether an adversary attacks. Evaluation then plays each scene with the reset option `attack` off and on."""
        return False

    def share_driver(self, driver: Any) -> None:  # noqa: B027
        """Give the ego's policy to an adversary that drives with it. None means that an autopilot drives the ego."""

    def repeat_draws(self, seeds: Sequence[int]) -> None:
        """Restart each world's random numbers, and unlike `seed` keep what the worlds have learned of the policy."""
        self.seed(seeds)

    def opponent_motions(self, worlds: IntArray, unattacked_lengths: IntArray) -> list[Any]:
        """Return each opponent's motion in the last episode and in the log; see `adv_envs.analysis.realism`."""
        return []

    @classmethod
    def most_parallel_worlds(cls, config: Any) -> int:
        """Return how many worlds evaluation may play at once with these arguments."""
        return MAX_WORLDS

    @classmethod
    def world_arguments(cls, keywords: Mapping[str, Any], scenes: SceneSet) -> dict[str, Any] | None:
        """Return the arguments that policies must share to be compared on some scenes, if the task has such."""
        return None

    @classmethod
    def why_untestable(cls, scenes: SceneSet, index: int) -> str | None:
        """Return why a scene cannot test a policy, or None if it can."""
        return None

    @classmethod
    def counted(cls, episodes: Columns) -> BoolArray:
        """Return which episodes of an evaluation count toward its rates."""
        return np.ones(len(episodes["return"]), bool)

    @classmethod
    def pooled_figures(cls, episodes: Columns) -> dict[str, Any]:
        """Return the figures of a report that are not means over the counted episodes."""
        return {}

    def score(self, episodes: Columns) -> float:
        """Return the number by which validation picks the best model."""
        return float(np.mean(episodes["return"]))

    @classmethod
    def describe(cls, episode: Mapping[str, Any]) -> str:
        """Return one line about an episode of an evaluation."""
        return f"return {episode['return']:.2f} and cost {episode['cost']:.2f} after {episode['length']} steps"


def take_rows(observations: Observations, index: Any) -> Observations:
    """Return the observations of one world or of several."""
    if isinstance(observations, dict):
        return {key: part[index] for key, part in observations.items()}
    return observations[index]


def put_rows(observations: Observations, worlds: IntArray, values: Observations) -> None:
    """Replace the observations of some worlds."""
    if isinstance(observations, dict):
        for key, part in observations.items():
            part[worlds] = values[key]
    else:
        observations[worlds] = values


def spread_rows(observations: Observations, worlds: IntArray, n_worlds: int) -> Observations:
    """Undo `take_rows`: return a row for each of `n_worlds`, with zeros in those that were not taken."""
    if isinstance(observations, dict):
        return {key: spread_rows(part, worlds, n_worlds) for key, part in observations.items()}
    rows = np.zeros((n_worlds, *observations.shape[1:]), observations.dtype)
    rows[worlds] = observations
    return rows


def each_row(observations: Observations, worlds: IntArray) -> list[Observations]:
    """Return a copy of each world's observation."""
    taken = take_rows(observations, worlds)
    return [take_rows(taken, row) for row in range(len(worlds))]


def as_values(column: NDArray[Any]) -> list[Any]:
    """Return a column's entries as plain values, or as arrays if the column has several axes."""
    return column.tolist() if column.ndim == 1 else list(column)


def as_dicts(columns: Columns) -> list[dict[str, Any]]:
    """Turn infos into one dict for each world."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*map(as_values, columns.values()), strict=True)]


def first_dict(columns: Columns) -> dict[str, Any]:
    """Return `as_dicts(columns)[0]`, several times faster."""
    return {key: column.item(0) if column.ndim == 1 else column[0] for key, column in columns.items()}
