"""`Family`, a grid of cases with their harmless twins, and `Suite`, some families and the car that drives them."""

import dataclasses
import functools
import inspect
import math
import re
import uuid
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from adv_envs._support.arguments import check_choice, check_number, suggest
from adv_envs.errors import InputError
from adv_envs.scenes.marks import SYNTHETIC_PREFIX
from adv_envs.scenes.procedural import DATASET
from adv_envs.scenes.scene import Scene
from adv_envs.scenes.scene_set import SceneEntry, SceneSet
from adv_envs.scenes.suites.cases import Body, Case

MAX_CASES = 200_000  # in one family
Value = float | str
Parameters = dict[str, Value]
Axis = Iterable[Value] | Callable[..., Iterable[Value]]
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_DECIMALS = 6
_SPLITS = (*["train"] * 7, "val", "test", "test")


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Family:
    """A test with parameters.

    Attributes:
        name: A word of letters, digits and "_".
        axes: The values of each parameter. In their place a function may give them, from earlier parameters that it
            takes by name. The cases are all combinations.
        case: A function from the parameters, by name, to the `Case`.
        twin: A function to the harmless twin of a case, in which an ego that keeps its speed touches nobody. It takes
            only the parameters that it needs, and cases that agree in those share a twin.
        title: What happens, in a few words.
        limits: The least and the greatest value that a parameter may have.
        longitudinal: Whether all targets head the ego's way along a straight road. Impact speeds are then relative, a
            case ends once the ego has slowed to its lead's speed, and an ACC follower can play it.
        refined: The numeric parameter along which a policy's boundary is refined. By default it is the first.
    """

    name: str
    axes: Mapping[str, Axis]
    case: Callable[..., Case]
    twin: Callable[..., Case]
    title: str = ""
    limits: Mapping[str, tuple[float, float]] = dataclasses.field(default_factory=dict)
    longitudinal: bool = False
    refined: str = ""
    _key: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex, init=False, repr=False)

    def __post_init__(self) -> None:
        _check_word("A family's name", self.name)
        if not (isinstance(self.axes, Mapping) and self.axes):
            raise InputError(f"The family {self.name} has no axes. Give a dict from each parameter to its values.")
        for name in self.axes:
            check_choice(f"The family {self.name}'s axis", name, _argument_names(self.case))
        for role, function in (("case", self.case), ("twin", self.twin)):
            for name, argument in inspect.signature(function).parameters.items():
                if name not in self.axes and argument.default is inspect.Parameter.empty:
                    raise InputError(f"The family {self.name}'s {role} takes {name!r}. Give that parameter an axis.")
        axes = {name: axis if callable(axis) else self._checked(name, axis) for name, axis in self.axes.items()}
        object.__setattr__(self, "axes", axes)
        object.__setattr__(self, "refined", self.refined or next(iter(axes)))
        check_choice(f"The family {self.name}'s refined", self.refined, axes)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The parameters that a range can set: the axes, and the arguments of `case` that have a default."""
        return _argument_names(self.case)

    def with_ranges(self, ranges: Mapping[str, Axis]) -> Self:
        """Return the family with other values for those of the parameters that it has."""
        own = {name: axis for name, axis in ranges.items() if name in self.parameter_names}
        return dataclasses.replace(self, axes={**self.axes, **own}) if own else self

    def grid(self) -> list[Parameters]:
        """Return the parameters of every case. The last axis changes fastest."""
        points: list[Parameters] = [{}]
        for name, axis in self.axes.items():
            longer: list[Parameters] = []
            for point in points:
                values = self._checked(name, _call_with(axis, point)) if callable(axis) else axis
                longer += [point | {name: value} for value in values]
                if len(longer) > MAX_CASES:
                    raise InputError(f"The family {self.name} has over {MAX_CASES:,} cases. Give fewer values.")
            points = longer
        if not points:
            raise InputError(f"The family {self.name} has no case with these values. Give other ranges.")
        return points

    def twin_parameters(self, parameters: Parameters) -> Parameters:
        """Return those of a case's parameters that its twin depends on."""
        return {name: value for name, value in parameters.items() if name in _argument_names(self.twin)}

    def twin_grid(self, grid: Iterable[Parameters]) -> list[Parameters]:
        """Return the parameters of each distinct twin of some cases."""
        return list({tuple(twin.values()): twin for twin in map(self.twin_parameters, grid)}.values())

    def build(self, parameters: Parameters, twin: bool = False) -> Case:
        """Return a case, or a twin."""
        try:
            case = (self.twin if twin else self.case)(**parameters)
        except Exception as error:  # The function may be a user's.
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}."
            raise InputError(f"The family {self.name} cannot build {describe(parameters)}. {cause}") from error
        if not isinstance(case, Case):
            raise InputError(f"The family {self.name} returned a {type(case).__name__}. It must return a Case.")
        return case

    def _checked(self, name: str, axis: Any) -> tuple[Value, ...]:
        """Return an axis's distinct values: numbers in rising order, or words as they come."""
        subject = f"{name} of {self.name}"
        values = list(axis) if isinstance(axis, Iterable) and not isinstance(axis, str) else [axis]
        if name not in self.limits and all(isinstance(value, str) for value in values):
            for value in values:
                _check_word(f"A value of {subject}", value)
            return tuple(dict.fromkeys(values))
        for value in values:
            check_number(subject, value, *self.limits.get(name, (-math.inf, math.inf)))
        return tuple(sorted({round(float(value), _DECIMALS) + 0.0 for value in values}))


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Suite:
    """Families that one car drives.

    Attributes:
        name: Its name for `adv suite` and for `data`.
        title: Its name in reports.
        families: Its tests.
        car: The ego's box, for which the cases are laid out.
        wheelbase: The ego's wheelbase [m].
    """

    name: str
    title: str
    families: Sequence[Family]
    car: Body
    wheelbase: float

    def chosen(self, families: Sequence[str | Family] | None = None, ranges: Mapping[str, Axis] | None = None) -> Self:
        """Return the suite with other families and values.

        Args:
            families: Names of its families in any letter case, and families of your own. By default, all of its own.
            ranges: Other values for parameters. Each holds for every family that has the parameter.
        """
        chosen = list(self.families) if families is None else list(dict.fromkeys(map(self._family, families)))
        names = [family.name for family in chosen]
        if not names or len(set(names)) < len(names):
            raise InputError(f"The families are {names}. Give at least one, and give each its own name.")
        known = list(dict.fromkeys(name for family in chosen for name in family.parameter_names))
        for name in ranges or {}:
            if name not in known:
                raise InputError(f"None of {', '.join(names)} has the parameter {name!r}. {suggest(name, known)}")
        return dataclasses.replace(self, families=[family.with_ranges(ranges or {}) for family in chosen])

    def scenes(self, twins: bool = False) -> SceneSet:
        """Return a scene for each case, or for each twin. A scene is built when it is first used."""
        entries = []
        for family in self.families:
            grid = family.twin_grid(family.grid()) if twins else family.grid()
            entries += [self.entry(family, parameters, twins) for parameters in grid]
        return SceneSet(entries)

    def entry(self, family: Family, parameters: Parameters, twin: bool = False) -> SceneEntry:
        """Return the entry of a case's scene. Its split follows from its id, so every split has every family."""
        words = [self.name, family.name, *(["twin"] if twin else []), *map(as_text, parameters.values())]
        name = SYNTHETIC_PREFIX + "-".join(words)
        return SceneEntry(
            functools.partial(_scene, family, parameters, twin, name, self.car),
            id=name,
            recording=name,
            dataset=DATASET,
            fingerprint=name,
            key=f"{name} {self.car} {family._key}",
            folder=_SPLITS[zlib.crc32(name.encode()) % len(_SPLITS)],
            marks=(name,),
            digest=name,
        )

    def _family(self, given: str | Family) -> Family:
        if isinstance(given, Family):
            return given
        by_name = {family.name.lower(): family for family in self.families}
        found = by_name.get(str(given).lower().replace("-", "_"))
        if found is None:
            hint = suggest(given, (family.name for family in self.families))
            raise InputError(f"The suite {self.name} has no family {given!r}. {hint}")
        return found


def steps(first: float, last: float, step: float) -> list[float]:
    """Return the numbers from `first` up to and including `last`."""
    count = math.floor((last - first) / step + 1e-9) + 1
    return [round(first + number * step, _DECIMALS) for number in range(count)]


def as_text(value: Value) -> str:
    """Return a parameter's value as files and ids spell it: 20, 0.6 or left."""
    return value if isinstance(value, str) else f"{value:.12g}"


def describe(parameters: Mapping[str, Value]) -> str:
    """Return a case's parameters as "ego_kmh=20 distance_m=5"."""
    return " ".join(f"{name}={as_text(value)}" for name, value in parameters.items())


def _scene(family: Family, parameters: Parameters, twin: bool, name: str, car: Body) -> Scene:
    return family.build(parameters, twin).scene(name, car)


@functools.lru_cache(maxsize=256)
def _argument_names(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)


def _call_with(function: Callable[..., Any], parameters: Parameters) -> Any:
    return function(**{name: value for name, value in parameters.items() if name in _argument_names(function)})


def _check_word(subject: str, word: Any) -> None:
    if not (isinstance(word, str) and _NAME.fullmatch(word)):
        raise InputError(f"{subject} is {word!r}. Give a letter, followed by letters, digits or '_'.")
