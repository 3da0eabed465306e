"""The arguments that all environments share."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from adv_envs._support.arguments import check_flag, check_keywords, check_number
from adv_envs.scenes import Data
from adv_envs.scenes.loading import DEFAULT_DATA


@dataclasses.dataclass(frozen=True, kw_only=True)
class TaskConfig:
    """The keywords that every environment takes.

    Attributes:
        max_episode_steps: The most steps of an episode. The task's own limit applies too.
        n_threads: How many threads share the worlds. By default, as many as pay off, up to the core count.
    """

    env_id: ClassVar[str]

    max_episode_steps: int | None = None
    n_threads: int | None = None

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Build the config, with a hint for a misspelt keyword."""
        check_keywords(cls.env_id, keywords, (field.name for field in dataclasses.fields(cls)))
        return cls(**keywords)

    def __post_init__(self) -> None:
        for name, most in (("max_episode_steps", 10**9), ("n_threads", 1024)):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 1, most, integer=True)

    def step_limit(self, task_limit: int) -> int:
        """Return the tighter of the task's limit and `max_episode_steps`."""
        return min(task_limit, self.max_episode_steps or task_limit)

    def longest_episode(self) -> int:
        """Return the step limit that a hindsight replay buffer must know, or 0 if the task has no goals."""
        return 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class SceneConfig(TaskConfig):
    """The keywords that every environment with scenes takes as well.

    Attributes:
        data: A file, a folder, a list of them or a `SceneSet`. None means synthetic scenes.
        split: "all", "train", "val", "test" or a slice such as "0:400".
        skip_bad: Leave out unreadable files and undrivable scenes, with a warning, instead of refusing them.
    """

    data: Data = None
    split: str = "all"
    skip_bad: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_flag("skip_bad", self.skip_bad)

    def source(self) -> Data:
        """Return `data`, or the synthetic scenes that suit these arguments."""
        return DEFAULT_DATA if self.data is None else self.data
