"""The arguments of `AdvGoose-v0`."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from adv_envs._support.arguments import check_choice, check_flag, check_number, checked_pair
from adv_envs.core.config import SceneConfig
from adv_envs.errors import InputError
from adv_envs.goose.goals import load_goal
from adv_envs.scenes import Data

# The synthetic scenes that have an opponent of each role.
_SYNTHETIC = {"ahead": "synthetic-deceleration", "beside": "synthetic-cut_in", "blocked": "synthetic-cut_out"}
# What a designer's observations and actions mean. These are saved with a model.
DESIGN_ARGUMENTS = ("goal", "motion", "degree", "n_points", "point_step", "point_range", "weight_step", "weight_range")


@dataclasses.dataclass(frozen=True, kw_only=True)
class GooseConfig(SceneConfig):
    """The keywords of `gym.make("AdvGoose-v0", ...)`, beside those of `SceneConfig`.

    Attributes:
        goal: A preset's name, a YAML file, a dict or a `Goal`. It is kept as a `Goal`.
        bounds: Other bounds than the goal's, by measure. From a list, each episode draws one.
        ego: "idm", "replay", or a policy for `AdvWaymo-v0`: a model, a callable or "module:name".
        layout: The layout of that policy's observations.
        motion: "curve" puts the opponent on the curve. "tracked" replays its first second and then has it drive
            after the curve within a car's limits, as an adversary of `AdvWaymo-v0` does. As there, a replayed
            ego then ends the scenario when it arrives.
        reward: "dense", "log" or "sparse". Under "log", a far miss costs only a little more than a near one.
        terminate_on_success: Whether meeting the goal ends the episode.
        n_actions: Actions until the episode is truncated.
        degree: The curve's degree.
        n_points: Its control points. The first never moves.
        point_step: How far a full action moves a point, forward and sideways [m].
        point_range: How far a point may be from the fit, likewise.
        weight_step: How much a full action changes the logarithm of a weight.
        weight_range: The largest size of that logarithm.
        keep_static: Keep vehicles that hardly move. A blocker may be one.
        other_ego_prob: The chance that another recorded vehicle is the ego.
        other_opponent_prob: The chance that the opponent is drawn from all vehicles that suit the goal.
        mirror_prob: The chance that the scene is mirrored.
    """

    env_id = "AdvGoose-v0"

    goal: Any = "collision"
    bounds: Mapping[str, float | Sequence[float]] | None = None
    ego: Any = "idm"
    layout: str = "default"
    motion: str = "curve"
    reward: str = "dense"
    terminate_on_success: bool = True
    n_actions: int = 10
    degree: int = 3
    n_points: int = 5
    point_step: tuple[float, float] = (5.0, 2.0)
    point_range: tuple[float, float] = (25.0, 10.0)
    weight_step: float = 0.2
    weight_range: float = 1.0
    keep_static: bool = True
    other_ego_prob: float = 0.0
    other_opponent_prob: float = 0.0
    mirror_prob: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "goal", load_goal(self.goal))
        for measure, choices in self.bound_choices().items():
            for bound in choices:
                self.goal.desired({measure: bound})
        if isinstance(self.ego, str) and ":" not in self.ego:
            check_choice("ego", self.ego, ("idm", "replay"))
        check_choice("layout", self.layout, ("default", "metadrive"))
        check_choice("motion", self.motion, ("curve", "tracked"))
        check_choice("reward", self.reward, ("dense", "log", "sparse"))
        for name in ("terminate_on_success", "keep_static"):
            check_flag(name, getattr(self, name))
        check_number("n_actions", self.n_actions, 1, 10**9, integer=True)
        check_number("degree", self.degree, 1, 9, integer=True)
        check_number(f"n_points, for degree {self.degree},", self.n_points, max(self.degree + 1, 3), 32, integer=True)
        for name in ("point_step", "point_range"):
            checked_pair(name, getattr(self, name), (0, 1000), (0, 1000))
        for name in ("weight_step", "weight_range"):
            check_number(name, getattr(self, name), 0, 10)
        for name in ("other_ego_prob", "other_opponent_prob", "mirror_prob"):
            check_number(name, getattr(self, name), 0, 1)

    def bound_choices(self) -> dict[str, list[float]]:
        """Return `bounds` with a list for each measure."""
        if not isinstance(self.bounds, Mapping | None):
            raise InputError(f"bounds={self.bounds!r} is not a dict. Give one such as {{'min_gap': [1, 2]}}.")
        given = (self.bounds or {}).items()
        choices = {measure: np.array(bounds, object).ravel().tolist() for measure, bounds in given}
        for measure in choices:
            if not choices[measure]:
                raise InputError(f"bounds has an empty list for {measure}. Give at least one bound.")
        return choices

    def source(self) -> Data:
        """Return `data`, or the synthetic scenes that suit the goal."""
        return _SYNTHETIC.get(self.goal.opponent, "synthetic:1000") if self.data is None else self.data

    def longest_episode(self) -> int:
        """Return the most actions of an episode."""
        return self.step_limit(self.n_actions)

    def design(self) -> dict[str, Any]:
        """Return the `DESIGN_ARGUMENTS` as plain values."""
        return {name: getattr(self, name) for name in DESIGN_ARGUMENTS} | {"goal": self.goal.to_dict()}
