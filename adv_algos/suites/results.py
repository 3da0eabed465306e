"""The records of a suite's result. `suite.json` holds a `SuiteResult`, field by field."""

import dataclasses
import enum
import html
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

from adv_envs.scenes.suites.family import Parameters, Value

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1


class Outcome(enum.StrEnum):
    """How the policy's run of a case or a twin ended."""

    AVOIDED = "avoided"  # It touched nobody, and stayed on the road.
    CRASH = "crash"
    OFF_ROAD = "off_road"
    BRAKED = "braked"  # Only in a twin: it lost half its speed, or braked as in an emergency.


@dataclasses.dataclass(frozen=True, slots=True)
class Run:
    """The policy's run of a case or a twin.

    Attributes:
        outcome: How it ended.
        seconds: When it ended [s]. For a crash this is the first contact, which may lie between two steps.
        impact_speed: The ego's speed at the contact, less the target's in a longitudinal family, or else 0 [m/s].
        least_speed: The ego's lowest speed [m/s].
    """

    outcome: Outcome
    seconds: float
    impact_speed: float
    least_speed: float

    @property
    def avoided(self) -> bool:
        """Whether nothing went wrong."""
        return self.outcome == Outcome.AVOIDED


@dataclasses.dataclass(frozen=True, slots=True)
class TwinResult:
    """A harmless twin. Its `parameters` are those that it depends on."""

    parameters: Parameters
    run: Run


@dataclasses.dataclass(frozen=True, slots=True)
class CaseResult:
    """One cell of a pass map.

    Attributes:
        parameters: The value on each of the family's axes.
        run: The policy's run.
        twin: The index of its twin among the family's.
        passed: Whether the outcomes of both the case and its twin are "avoided".
        reference_crashes: Whether each of the family's `references` crashes in this same case.
    """

    parameters: Parameters
    run: Run
    twin: int
    passed: bool
    reference_crashes: tuple[bool, ...]

    @property
    def preventable(self) -> bool:
        """Whether the policy fails the case, and a reference driver does not crash in it."""
        return not self.passed and not all(self.reference_crashes)


@dataclasses.dataclass(frozen=True, slots=True)
class BoundaryPoint:
    """A place between two neighbouring cells at which the policy's outcome changes from "avoided" to another.

    Attributes:
        parameters: The values on all axes but the family's `refined` one.
        avoided_at: The value on that axis, closest to the change, at which the outcome was "avoided".
        failed_at: The closest value at which it was not.
    """

    parameters: Parameters
    avoided_at: float
    failed_at: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Counts:
    """Numbers of cases. `passed`, `crashes`, `off_road` and `failed_by_twin` add up to `cases`.

    Attributes:
        failed_by_twin: The policy avoided these cases, but failed their twins.
        preventable: The policy fails these cases, and a reference driver does not crash in them.
        twins: The number of distinct twins.
        failed_twins: How many of those the policy failed.
    """

    cases: int
    passed: int
    crashes: int
    off_road: int
    failed_by_twin: int
    preventable: int
    twins: int
    failed_twins: int

    @classmethod
    def of(cls, cases: Sequence[CaseResult], twins: Sequence[TwinResult]) -> Self:
        """Count a family's results."""
        return cls(
            cases=len(cases),
            passed=sum(case.passed for case in cases),
            crashes=sum(case.run.outcome == Outcome.CRASH for case in cases),
            off_road=sum(case.run.outcome == Outcome.OFF_ROAD for case in cases),
            failed_by_twin=sum(case.run.avoided and not case.passed for case in cases),
            preventable=sum(case.preventable for case in cases),
            twins=len(twins),
            failed_twins=sum(not twin.run.avoided for twin in twins),
        )

    @classmethod
    def total(cls, parts: Iterable["Counts"]) -> Self:
        """Add up the counts of several families."""
        names = [field.name for field in dataclasses.fields(cls)]
        return cls(**dict(zip(names, map(sum, zip(*map(dataclasses.astuple, parts), strict=True)), strict=True)))

    @property
    def failure_rate(self) -> float:
        """The share of the cases that the policy does not pass."""
        return (self.cases - self.passed) / self.cases

    @property
    def preventable_rate(self) -> float:
        """The share of the cases that are `preventable`."""
        return self.preventable / self.cases


@dataclasses.dataclass(frozen=True, kw_only=True)
class FamilyResult:
    """All results of one test.

    Attributes:
        name: The family's name.
        title: What happens in it.
        axes: The values that each parameter takes. Not every combination need be a case.
        refined: The axis along which `boundary` was searched.
        longitudinal: Whether impact speeds are relative to the target's.
        references: The names of the reference drivers.
        reference_stepping: Whether they were stepped as in the JRC's "study" of R157, or drove in the "engine".
        counts: The totals.
        cases: In the grid's order, in which the last axis changes fastest.
        twins: The distinct twins.
        boundary: The first and the last change of the outcome on each line of cells along `refined`.
    """

    name: str
    title: str
    axes: dict[str, list[Value]]
    refined: str
    longitudinal: bool
    references: list[str]
    reference_stepping: Literal["study", "engine"]
    counts: Counts
    cases: list[CaseResult]
    twins: list[TwinResult]
    boundary: list[BoundaryPoint]

    def rows(self) -> Iterator[dict[str, Value]]:
        """Yield each case as a row of `cases.csv`, in which a flag is 0 or 1."""
        for case in self.cases:
            crashes = zip(self.references, case.reference_crashes, strict=True)
            yield {
                "family": self.name,
                **case.parameters,
                "crash": int(case.run.outcome == Outcome.CRASH),
                "impact_speed": case.run.impact_speed,
                "outcome": str(case.run.outcome),
                "twin_outcome": str(self.twins[case.twin].run.outcome),
                "passed": int(case.passed),
                "preventable": int(case.preventable),
                **{f"{name}_crash": int(crash) for name, crash in crashes},
            }


@dataclasses.dataclass(frozen=True, kw_only=True)
class SuiteSettings:
    """What was run.

    Attributes:
        suite: The suite's name.
        title: Its name in reports.
        policy: The policy's name.
        env: The environment that the policy is made for.
        env_kwargs: That environment's arguments for the policy, as far as a file can hold them.
        vehicle: The fields of the ego's `Vehicle`.
        seed: The seed of whatever the policy and its perception draw.
        left_out: The families that an ACC follower cannot play.
        seen: How many of the cases the policy's run trained or was selected on.
        version: The version of adv-drive.
    """

    suite: str
    title: str
    policy: str
    env: str
    env_kwargs: dict[str, Any]
    vehicle: dict[str, float]
    seed: int
    left_out: list[str]
    seen: int
    version: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class SuiteResult:
    """The result of `adv suite`. `counts` adds up those of the `families`."""

    format_version: int = FORMAT_VERSION
    settings: SuiteSettings
    counts: Counts
    families: list[FamilyResult] = dataclasses.field(repr=False)

    def to_dataframe(self) -> "pd.DataFrame":
        """Return a row for each case, with the columns of `cases.csv`."""
        import pandas as pd

        return pd.DataFrame([row for family in self.families for row in family.rows()])

    def _repr_html_(self) -> str:
        import pandas as pd

        counts = {family.name: vars(family.counts) for family in self.families} | {"all": vars(self.counts)}
        title = html.escape(f"{self.settings.title}: {self.settings.policy}")
        return f"<p><strong>{title}</strong></p>{pd.DataFrame.from_dict(counts, orient='index').to_html()}"
