"""Goals: bounds on named measures of a scenario."""

import contextlib
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adv_envs._support.arguments import check_choice, check_flag, check_keywords, check_number, suggest
from adv_envs._support.arrays import BoolArray, FloatArray
from adv_envs._support.yaml_files import read_mapping
from adv_envs.errors import InputError
from adv_envs.goose.simulation import MAX_GAP, MAX_TTC, MEASURE_NAMES


class Measure(NamedTuple):
    """A measure's default weight in the distance to a goal, and the values that it can take."""

    weight: float
    low: float = 0.0
    high: float = math.inf


MEASURES = {
    "min_gap": Measure(0.1, high=MAX_GAP),
    "min_ttc": Measure(0.3, high=MAX_TTC),
    "max_accel": Measure(0.1),
    "max_yaw_rate": Measure(0.5),
    "max_reverse": Measure(0.5),
    "max_offset": Measure(0.5),
    "final_offset": Measure(0.5),
    "lead": Measure(0.2, low=-math.inf),
    "ego_braking": Measure(0.3),
    "others_gap": Measure(0.5, high=MAX_GAP),
    "off_road": Measure(1.0, high=1.0),
    "blocker_ttc": Measure(0.3, high=MAX_TTC),
}
ROLES = ("nearest", "ahead", "beside", "blocked")
GOAL_RANGE = 1000.0  # of a goal's slots, which hold a weight times a measure
_KINDS = ("at_most", "at_least", "equal")
_CAR_LIMITS = {"max_accel": 8.0, "max_yaw_rate": 0.7, "max_reverse": 1.0}
# The weights make a touch count as much as missing the ego by some metres.
_CLEAR = {"off_road": {"at_most": 0.0, "weight": 4.0}, "others_gap": {"at_least": 0.1, "weight": 2.0}}
_CLEAR_KINDS = (("off_road", "at_most"), ("others_gap", "at_least"))


class Constraint(NamedTuple):
    """One slot of a goal."""

    measure: str
    kind: str
    bound: float
    tolerance: float
    weight: float
    tightest: float

    def __str__(self) -> str:
        sign = {"at_most": "<=", "at_least": ">=", "equal": "="}[self.kind]
        return f"{self.measure} {sign} {self.bound:g}" + (f" +- {self.tolerance:g}" if self.kind == "equal" else "")

    def span(self) -> tuple[float, float]:
        """Return the least and the greatest value that satisfy it."""
        low = -math.inf if self.kind == "at_most" else self.bound - self.tolerance
        return low, math.inf if self.kind == "at_least" else self.bound + self.tolerance


class Goal:
    """Constraints that must all hold.

    Args:
        constraints: For each measure, any of `at_most`, `at_least`, and `equal` with its `tolerance`. `weight`
            replaces the measure's own. `tightest` is the tightest bound that a reset will ask for.
        opponent: Whose curve is bent: "nearest", "ahead" of the ego, "beside" it, or ahead and "blocked".
        car_limits: Whether to add max_accel <= 8, max_yaw_rate <= 0.7 and max_reverse <= 1, where there is no bound.
        name: For reports.
        keep_clear: Whether the opponent must stay on the road and clear of third parties. This adds off_road <= 0 and
            others_gap >= 0.1 where those have no bound, and shows the road to the designer. None follows `car_limits`.

    Attributes:
        slots: The constraints, in the order of `desired_goal`.
    """

    def __init__(
        self,
        constraints: Mapping[str, Mapping[str, float]],
        opponent: str = "nearest",
        car_limits: bool = True,
        name: str = "custom",
        keep_clear: bool | None = None,
    ) -> None:
        self.opponent, self.name = _word(opponent), str(name)
        check_choice("opponent", self.opponent, ROLES)
        check_flag("car_limits", car_limits)
        self.keep_clear = car_limits if keep_clear is None else keep_clear
        check_flag("keep_clear", self.keep_clear)
        if not isinstance(constraints, Mapping) or not constraints:
            raise InputError(f"constraints is {constraints!r}. Give bounds by measure, as in min_gap: {{at_most: 0}}.")
        given = [(_word(measure), bounds) for measure, bounds in constraints.items()]
        if len(dict(given)) < len(given):
            raise InputError(
                f"A measure is given twice: {', '.join(map(str, constraints))}. Put its bounds in one place."
            )
        limits = _CAR_LIMITS if car_limits else {}
        given += [(measure, {"at_most": limit}) for measure, limit in limits.items() if measure not in dict(given)]
        given += [entry for entry in _CLEAR.items() if self.keep_clear and entry[0] not in dict(given)]
        slots = [slot for measure, bounds in given for slot in _parse(measure, bounds, limits.get(measure))]
        self.slots = tuple(slots)
        self._check()
        self._columns = [MEASURE_NAMES.index(slot.measure) for slot in slots]
        self._about_clear = np.array([(slot.measure, slot.kind) in _CLEAR_KINDS for slot in slots])
        self._weights = np.array([slot.weight for slot in slots])
        self._tolerances = self._scaled([slot.tolerance for slot in slots])
        self._caps_above, self._caps_below = (np.array([slot.kind != kind for slot in slots]) for kind in _KINDS[1::-1])
        tightest = np.array([slot.tightest for slot in slots])
        self._floor = np.where(self._caps_below, -np.inf, tightest)
        self._ceiling = np.where(self._caps_above, np.inf, tightest)

    def __repr__(self) -> str:
        return f"Goal({self.name}: {', '.join(map(str, self.slots))}; opponent {self.opponent})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Goal) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[Any, ...]:
        return self.slots, self.opponent, self.keep_clear

    def to_dict(self) -> dict[str, Any]:
        """Return the arguments that make an equal goal, as plain values."""
        constraints: dict[str, dict[str, float]] = {}
        for slot in self.slots:
            entry = constraints.setdefault(slot.measure, {"weight": slot.weight})
            entry[slot.kind] = slot.bound
            entry |= {"tolerance": slot.tolerance} if slot.kind == "equal" else {}
            entry |= {"tightest": slot.tightest} if slot.tightest != slot.bound else {}
        arguments = {"name": self.name, "opponent": self.opponent, "car_limits": False, "constraints": constraints}
        return arguments | ({"keep_clear": True} if self.keep_clear else {})

    def desired(self, bounds: Mapping[str, float] | None = None) -> FloatArray:
        """Return `desired_goal`. `bounds` replaces the bound of measures that have one slot."""
        values, measures = [slot.bound for slot in self.slots], [slot.measure for slot in self.slots]
        if not isinstance(bounds, Mapping | None):
            raise InputError(f"bounds={bounds!r} is not a dict. Give one such as {{'min_gap': 2}}.")
        for measure, value in (bounds or {}).items():
            check_choice("bounds", measure, [name for name in measures if measures.count(name) == 1])
            slot = measures.index(measure)
            check_number(
                f"The bound on {measure}, given its `tightest`,", value, self._floor[slot], self._ceiling[slot]
            )
            values[slot] = value
        return self._scaled(values)

    def achieved(self, measures: FloatArray) -> FloatArray:
        """Return `achieved_goal` for measures in the order of `MEASURES`, with any leading shape.

        An inequality that holds reads as its tightest bound. Hindsight then loosens only the broken ones, and does
        not invent goals such as "hardly accelerate".
        """
        return self._scaled(np.clip(measures[..., self._columns], self._floor, self._ceiling))

    def excess(self, achieved: ArrayLike, desired: ArrayLike) -> FloatArray:
        """Return how far each constraint is from holding, weighted. The goal is met where all are 0."""
        over = np.asarray(achieved, np.float32) - np.asarray(desired, np.float32)
        return np.maximum(np.maximum(over * self._caps_above, -over * self._caps_below) - self._tolerances, 0)

    def is_clear(self, excess: FloatArray) -> BoolArray:
        """Return, given `excess`, whether the bounds that keep the opponent on the road and off third parties hold."""
        return np.asarray(~excess[..., self._about_clear].any(axis=-1))

    def _scaled(self, values: ArrayLike) -> FloatArray:
        return np.clip(self._weights * values, -GOAL_RANGE, GOAL_RANGE).astype(np.float32)

    def _check(self) -> None:
        spans = {name: (measure.low, measure.high) for name, measure in MEASURES.items()}
        for slot in self.slots:
            (low, high), (own_low, own_high) = spans[slot.measure], slot.span()
            if max(low, own_low) > min(high, own_high):
                raise InputError(
                    f"The bounds contradict: {slot} cannot hold while {slot.measure} lies from {low:g} to {high:g}. "
                    "Loosen a bound."
                )
            spans[slot.measure] = max(low, own_low), min(high, own_high)
        if spans["min_gap"][1] == 0 and spans["min_ttc"][0] > 0:
            raise InputError("The bounds contradict: min_gap asks for contact, which makes min_ttc 0. Drop one.")
        if spans["final_offset"][0] > spans["max_offset"][1]:
            raise InputError("The bounds contradict: final_offset cannot exceed max_offset. Loosen one.")
        if spans["blocker_ttc"][1] < MAX_TTC and self.opponent != "blocked":
            raise InputError("blocker_ttc needs a blocker. Set opponent to 'blocked'.")


def _word(text: Any) -> str:
    return "_".join(str(text).lower().replace("-", " ").split())


def _parse(measure: str, bounds: Any, limit: float | None) -> list[Constraint]:
    if measure not in MEASURES:
        raise InputError(f"The measure {measure!r} is unknown. {suggest(measure, MEASURES)}")
    given = {_word(key): value for key, value in bounds.items()} if isinstance(bounds, Mapping) else {}
    check_keywords(f"The constraint on {measure}", given, (*_KINDS, "tolerance", "weight", "tightest"))
    kinds = [kind for kind in _KINDS if kind in given]
    if not kinds or len(given) < len(bounds):
        raise InputError(f"{measure}: {bounds!r} is no constraint. Give at_most, at_least or equal, each once.")
    if kinds == ["at_least"] and limit is not None:
        kinds, given["at_most"] = ["at_most", "at_least"], limit
    for key, value in given.items():
        with contextlib.suppress(ValueError):  # YAML reads 1e-2 as text. Any other text is refused next.
            given[key] = float(value) if isinstance(value, str) else value
        check_number(f"{key} of {measure}", given[key], {"weight": 1e-3, "tolerance": 0}.get(key, -500), 500)
    if ("equal" in given) != ("tolerance" in given):
        raise InputError(f"{measure}: equal and tolerance go together. Give both, as in {{equal: 5, tolerance: 1}}.")
    weight, bound = float(given.get("weight", MEASURES[measure].weight)), given[kinds[0]]
    if weight * max(abs(given[kind]) for kind in kinds) > GOAL_RANGE / 2:
        raise InputError(f"{measure}: weight times bound exceeds {GOAL_RANGE / 2:g}. Give a smaller weight.")
    if "tightest" in given:
        if kinds not in (["at_most"], ["at_least"]):
            raise InputError(
                f"{measure}: tightest needs either at_most or at_least, alone. Remove it, or the car limit."
            )
        check_number(f"tightest of {measure}", given["tightest"], *((-500, bound) if "at_most" in given else (bound,)))
    return [
        Constraint(
            measure,
            kind,
            float(given[kind]),
            float(given["tolerance"]) if kind == "equal" else 0.0,
            weight,
            float(given.get("tightest", given[kind])),
        )
        for kind in kinds
    ]


_CONTACT = {"min_gap": {"at_most": 0.0}}
PRESETS = {
    goal.name: goal
    for goal in (
        Goal(_CONTACT, name="collision"),
        Goal({"min_ttc": {"at_most": 3}, "max_offset": {"at_most": 1.5}}, "ahead", name="deceleration"),
        Goal({**_CONTACT, "lead": {"at_least": 2}}, "beside", name="cut_in"),
        Goal(
            {"blocker_ttc": {"at_most": 3}, "final_offset": {"at_least": 2.5}, "others_gap": {"at_least": 0.25}},
            "blocked",
            name="cut_out",
        ),
    )
}


def load_goal(goal: Goal | Mapping[str, Any] | str | os.PathLike[str]) -> Goal:
    """Return the goal for a preset's name, a YAML file, or a dict of `Goal`'s arguments."""
    if isinstance(goal, Goal):
        return goal
    if isinstance(goal, Mapping):
        arguments = {_word(key): value for key, value in goal.items()}
        check_keywords("A goal", arguments, ("constraints", "opponent", "car_limits", "name", "keep_clear"))
        if len(arguments) < len(goal):
            raise InputError(f"A goal has a key twice: {', '.join(map(str, goal))}. Give each once.")
        return Goal(arguments.pop("constraints", None), **arguments)
    if isinstance(goal, str) and _word(goal) in PRESETS:
        return PRESETS[_word(goal)]
    if not (isinstance(goal, str | os.PathLike) and os.path.isfile(goal)):
        raise InputError(f"goal={goal!r} is not a YAML file, a Goal or a preset. {suggest(goal, PRESETS)}")
    arguments = read_mapping(goal)
    named = any(_word(key) == "name" for key in arguments)
    try:
        return load_goal(arguments if named else {"name": Path(goal).stem} | arguments)
    except InputError as error:
        raise InputError(f"{goal}: {error}") from error
