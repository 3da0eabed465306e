"""The arguments of `Intersim-v0` and `SafeIntersim-v0`."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from adv_envs._support.arguments import check_choice, check_flag, check_keywords, check_number
from adv_envs.core.config import SceneConfig
from adv_envs.core.user_code import import_named
from adv_envs.errors import InputError
from adv_envs.intersim.stepping import AUTOPILOTS
from adv_envs.scenes import Data
from adv_envs.shields.options import FALLBACKS, PREDICTORS, CollisionPredictor, GeometricPredictor

MAX_OPTIONS = 64


class SpeedOption(NamedTuple):
    """An action of `SafeIntersim-v0`: the steady acceleration that would reach `speed` in `ramp` ticks."""

    speed: float  # m/s
    duration: int  # ticks until the next choice
    ramp: int  # ticks, at least the duration


@dataclasses.dataclass(frozen=True, kw_only=True)
class PathConfig(SceneConfig):
    """The keywords that `Intersim-v0` and `SafeIntersim-v0` share, beside those of `SceneConfig`.

    Attributes:
        traffic: With "reactive", the cars that the ego holds up follow IDM, nobody appears where the ego cannot avoid
            them, and the traffic goes on if the scene ends less than 10 s after its driver arrived. With "replay",
            everybody keeps to the recording, and the episode ends with it.
    """

    traffic: str = "reactive"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("traffic", self.traffic, ("replay", "reactive"))

    def source(self) -> Data:
        """Return `data`, or synthetic roundabouts."""
        return "synthetic-roundabout:300" if self.data is None else self.data


@dataclasses.dataclass(frozen=True, kw_only=True)
class IntersimConfig(PathConfig):
    """The further keywords of `Intersim-v0`.

    Attributes:
        autopilot: With "replay" the ego tracks its recording, and with "idm" it follows IDM. The action is ignored.
    """

    env_id = "Intersim-v0"

    autopilot: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("autopilot", self.autopilot, AUTOPILOTS)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SafeIntersimConfig(PathConfig):
    """The further keywords of `SafeIntersim-v0`.

    Attributes:
        speeds: The options' target speeds [m/s].
        durations: The options' lengths in ticks of 0.1 s.
        ramps: The ticks in which the options would reach their speeds, by default and at least their durations. A
            longer ramp accelerates more gently. Each combination of a speed, a duration and a ramp is an option.
        predictor: "default", "reference", a dict of `GeometricPredictor`'s settings, a `CollisionPredictor`, or
            "module:name" of one. The config replaces it with the predictor object.
        masks: Whether unsafe options are masked.
        interrupt: Whether an option ends early once its remainder turns unsafe.
        autopilot: With "cruise" the ego takes the allowed option nearest 6 m/s. The action is ignored.
    """

    env_id = "SafeIntersim-v0"

    speeds: Sequence[float] = (0, 1, 2, 4, 6, 8, 10)
    durations: Sequence[int] = (5,)
    ramps: Sequence[int] | None = None
    predictor: Any = "default"
    masks: bool = True
    interrupt: bool = True
    autopilot: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_list("speeds", self.speeds, 0, 100, SafeIntersimConfig.speeds)
        _check_list("durations", self.durations, 1, 200, SafeIntersimConfig.durations, integer=True)
        if self.ramps is not None:
            _check_list("ramps", self.ramps, 1, 200, (20, 5), integer=True)
        if (count := len(self.options())) > MAX_OPTIONS:
            raise InputError(f"speeds, durations and ramps give {count} options. Give at most {MAX_OPTIONS}.")
        for name in ("masks", "interrupt"):
            check_flag(name, getattr(self, name))
        check_choice("autopilot", self.autopilot, (None, "cruise"))
        object.__setattr__(self, "predictor", _predictor(self.predictor))

    def options(self) -> list[SpeedOption]:
        """Return each action's option, ordered by speed, then duration and then ramp, as they were given."""
        return [
            SpeedOption(speed, duration, ramp)
            for speed, duration in itertools.product(self.speeds, self.durations)
            for ramp in dict.fromkeys(max(given, duration) for given in self.ramps or [duration])
        ]


def _check_list(name: str, values: Any, low: int, high: int, example: Sequence[float], integer: bool = False) -> None:
    if not (isinstance(values, tuple | list) and values):
        raise InputError(f"{name}={values!r} is no list. Give one, as in {example}.")
    for value in values:
        check_number(f"Each of {name}", value, low, high, integer=integer)


def _predictor(given: Any) -> CollisionPredictor:
    if isinstance(given, Mapping):
        check_keywords("predictor", given, (field.name for field in dataclasses.fields(GeometricPredictor)))
        return GeometricPredictor(**given)
    predictor = import_named("The predictor", given) if isinstance(given, str) and ":" in given else given
    if not isinstance(predictor, CollisionPredictor):
        check_choice("predictor", predictor, PREDICTORS)
        return PREDICTORS[predictor]
    check_number("The predictor's extra_steps", predictor.extra_steps, 0, 200, integer=True)
    check_choice("The predictor's fallback", predictor.fallback, FALLBACKS)
    return predictor
