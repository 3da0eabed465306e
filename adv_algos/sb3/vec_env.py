"""A batched task as SB3's `VecEnv`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from adv_algos.models.tasks import make_task
from adv_algos.sb3.monitor import BatchedMonitor
from adv_envs.core.env import TaskEnv, checked_render_mode
from adv_envs.core.task import BatchedTask, as_dicts, as_values, each_row, put_rows
from adv_envs.errors import InputError
from adv_envs.render.window import Window

# The task's methods that take one world, and those that change nothing.
_OF_ONE_WORLD = ("render", "scenario", "trace")
_READ_ONLY = (
    *_OF_ONE_WORLD,
    *("action_masks", "compute_reward", "compute_terminated"),  # SB3's hindsight asks world 0 for all worlds.
    *("observe", "snapshot", "start_info", "end_info", "ended", "running", "playable"),
)


class TaskVecEnv(VecEnv):
    """A task as SB3's `VecEnv`. `get_attr`, `set_attr` and `env_method` reach the task, which all worlds share."""

    def __init__(self, task: BatchedTask, render_mode: str | None = None) -> None:
        self.task, self.render_mode = task, checked_render_mode(render_mode)
        self._window = Window(task.render_fps)
        super().__init__(task.n_worlds, task.observation_space, task.action_space)
        self.metadata: dict[str, Any] = {**TaskEnv.metadata, "render_fps": task.render_fps}

    def reset(self) -> VecEnvObs:
        """Start all worlds, with the seeds and options set since the last reset."""
        self.task.seed(self._seeds)
        observations = self.task.reset(self.task.all_worlds, self._options if any(self._options) else None)
        self.reset_infos = as_dicts(self.task.start_info(self.task.all_worlds))
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        """Keep the actions for `step_wait`."""
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """Advance all worlds, and restart those that end."""
        task = self.task
        observations, rewards, terminated, truncated, columns = task.step(self._actions)
        infos = [{"TimeLimit.truncated": flag} for flag in (truncated & ~terminated).tolist()]
        for key, column in columns.items():
            for info, value in zip(infos, as_values(column), strict=True):
                info[key] = value
        dones = terminated | truncated
        ended = dones.nonzero()[0]
        if len(ended):
            endings = zip(as_dicts(task.end_info(ended)), each_row(observations, ended), strict=True)
            put_rows(observations, ended, task.reset(ended))
            for world, (end, last), start in zip(
                ended.tolist(), endings, as_dicts(task.start_info(ended)), strict=True
            ):
                infos[world].update(end, terminal_observation=last)
                self.reset_infos[world] = start
        if self.render_mode == "human":
            self.render()
        return observations, rewards, dones, infos

    def get_images(self) -> Sequence[np.ndarray]:
        """Return a frame for each world."""
        return [self.task.render(world) for world in range(self.num_envs)]

    def render(self, mode: str | None = None) -> np.ndarray | None:
        """Return all worlds as one tiled picture, or show the first in a window."""
        if (mode or self.render_mode) == "human":
            self._window.show(lambda: self.task.render(0))
            return None
        return super().render(mode)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Return the task's attribute, once for each world."""
        value = getattr(self if attr_name in ("render_mode", "task") else self.task, attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set the task's attribute. It cannot differ between worlds."""
        self._require_all_worlds(attr_name, indices)
        setattr(self if attr_name == "render_mode" else self.task, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """Call the task's method, and return its result for each chosen world.

        A method that takes one world, such as `render`, is called for each chosen world. Any other method is called
        once. Unless it is known to change nothing, all worlds must be chosen.
        """
        method, worlds = getattr(self.task, method_name), self._worlds(indices)
        if method_name in _OF_ONE_WORLD and not args and "world" not in kwargs:
            return [method(world, **kwargs) for world in worlds]
        if method_name not in _READ_ONLY:
            self._require_all_worlds(method_name, indices)
        result = method(*args, **kwargs)
        if method_name == "action_masks":  # The one method whose result has a row for each world.
            return [result[world] for world in worlds]
        return [result for _ in worlds]

    def _worlds(self, indices: VecEnvIndices) -> list[int]:
        """Return the chosen worlds. As in SB3, a negative index counts from the end."""
        worlds = list(range(self.num_envs))
        return worlds if indices is None else [worlds[index] for index in self._get_indices(indices)]

    def _require_all_worlds(self, name: str, indices: VecEnvIndices) -> None:
        if len(set(self._worlds(indices))) < self.num_envs:
            raise InputError(
                f"{name} is shared by all worlds of a batched env, so indices={indices} would change the others too. "
                "Give no indices, or put single envs into SB3's DummyVecEnv."
            )

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        """Return False for each world: there are no single envs to wrap."""
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        """Close the window and the task."""
        self._window.close()
        self.task.close()


def final_observations(observations: np.ndarray, infos: Sequence[dict[str, Any]]) -> np.ndarray:
    """Return what each world saw after a step, before any reset."""
    return np.array([info.get("terminal_observation", row) for info, row in zip(infos, observations, strict=True)])


def make_vec_env(
    env_id: str,
    n_envs: int = 1,
    seed: int | None = None,
    *,
    render_mode: str | None = None,
    monitor_file: str | None = None,
    info_keywords: tuple[str, ...] = (),
    **kwargs: Any,
) -> VecEnv:
    """Return `n_envs` worlds of an environment as one batched `VecEnv`, wrapped in `VecMonitor`.

    Args:
        env_id: The environment, such as "AdvWaymo-v0".
        n_envs: The number of worlds.
        seed: World i gets `seed + i` at the first reset.
        render_mode: "rgb_array", "human" or None.
        monitor_file: The file in which `VecMonitor` logs episodes.
        info_keywords: The keys of an episode's last info that `VecMonitor` logs as well.
        **kwargs: The environment's arguments.
    """
    env = TaskVecEnv(make_task(env_id, n_envs, **kwargs), render_mode)
    if seed is not None:
        env.seed(seed)
    return BatchedMonitor(env, monitor_file, info_keywords)
