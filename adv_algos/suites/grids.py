"""A family's cases and twins, and all that is known of them before the policy drives."""

import dataclasses
from typing import Any

from tqdm import tqdm

from adv_algos.suites import study
from adv_algos.suites.result_files import RESERVED_COLUMNS
from adv_envs.core.user_code import import_named
from adv_envs.errors import InputError
from adv_envs.scenes.suites import Family
from adv_envs.scenes.suites.family import Parameters


@dataclasses.dataclass(frozen=True, kw_only=True)
class Grid:
    """A family, laid out.

    Attributes:
        family: The family.
        source: What a worker gets: the family, or the "module:name" under which it imports the family by itself.
        cases: The parameters of each case.
        twins: The parameters of each distinct twin.
        top_speed: The highest speed of a test [m/s].
        study_crashes: For each model of the JRC's study that fits the family, whether it crashes in each case.
    """

    family: Family
    source: Family | str
    cases: list[Parameters]
    twins: list[Parameters]
    top_speed: float
    study_crashes: dict[str, list[bool]]

    @property
    def engine_references(self) -> list[str]:
        """The reference drivers that have to play the cases as planners."""
        if self.study_crashes:
            return []
        return ["careful", "fsm", "rss"] if self.family.longitudinal else ["careful"]


def lay_out(family: Family, import_name: str | None = None) -> Grid:
    """Build every case and twin once, so that a bad one fails before any is played."""
    if clashes := [name for name in family.axes if name in RESERVED_COLUMNS or name.endswith("_crash")]:
        raise InputError(f"The family {family.name}'s parameter {clashes[0]!r} is a column of the results. Rename it.")
    cases, models = family.grid(), study.models_for(family)
    twins = family.twin_grid(cases)
    crashes: dict[str, list[bool]] = {model.name.lower(): [] for model in models}
    top_speed = max(family.build(parameters, twin=True).speed for parameters in twins)
    for parameters in tqdm(cases, desc=f"Preparing {family.name}", unit="case", delay=1, leave=False, disable=None):
        case = family.build(parameters)
        top_speed = max(top_speed, case.speed)
        for model, column in zip(models, crashes.values(), strict=True):
            column.append(study.crashes(model, family, case))
    source = import_name or family
    return Grid(family=family, source=source, cases=cases, twins=twins, top_speed=top_speed, study_crashes=crashes)


def import_families(given: Any) -> tuple[list[str | Family] | None, dict[str, str]]:
    """Return the families with the object in place of each "module:name", and that text by each such family's name."""
    if given is None:
        return None, {}
    families, import_names = [], {}
    for entry in given if isinstance(given, list | tuple) else [given]:
        family = entry
        if isinstance(entry, str) and ":" in entry:
            family = family_of(entry)
            import_names[family.name] = entry
        families.append(family)
    return families, import_names


def family_of(source: Family | str) -> Family:
    """Return a family, or the one that "module:name" stands for."""
    family = import_named("The family", source) if isinstance(source, str) else source
    if not isinstance(family, Family):
        raise InputError(f"{source!r} is a {type(family).__name__}. Give an adv_envs.scenes.suites.Family.")
    return family
