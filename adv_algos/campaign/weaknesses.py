"""A policy's weaknesses: its findings, which are at-fault crashes and incidents, in groups."""

import collections
import dataclasses
from collections.abc import Iterable, Sequence

from adv_algos.campaign.config import UNATTACKED
from adv_algos.campaign.records import Crash, Event, Incident, IncidentKind
from adv_algos.campaign.wording import CAUSES, SITUATIONS

_ROBUST, _CLEAR_MARGIN = 0.5, 0.5  # A share of the changed attacks, and the careful driver's gap [m].


@dataclasses.dataclass(frozen=True, kw_only=True)
class Weakness:
    """The at-fault crashes with one situation and cause, or the incidents of one kind and cause.

    Attributes:
        situation: The crashes' situation, or the incidents' kind.
        cause: What the policy did.
        sentence: Both in plain words.
        count: The number of crashes or incidents.
        scenes: The number of scenes that they happened in.
        unattacked: How many of them happened without any attack.
        injury_risk: The sum of the crashes' chances of a serious injury. It is 0 for incidents.
        example: The clearest of them.
    """

    situation: str
    cause: str
    sentence: str
    count: int
    scenes: int
    unattacked: int
    injury_risk: float
    example: Event


def crash_weaknesses(crashes: Iterable[Crash], policy: int = 0) -> list[Weakness]:
    """Return a policy's at-fault crashes under the attacks aimed at it, the highest summed injury risk first."""
    groups: dict[tuple[str, str], list[Crash]] = collections.defaultdict(list)
    for crash in crashes:
        if crash.at_fault and crash.policy == crash.aimed_at == policy:
            groups[str(crash.situation), str(crash.cause)].append(crash)
    weaknesses = []
    for (situation, cause), group in groups.items():
        sentence = f"When {SITUATIONS[situation]}, the policy {CAUSES[cause].deed}."
        risk = sum(crash.injury_risk or 0.0 for crash in group)
        weaknesses.append(_weakness(situation, cause, sentence, group, risk, max(group, key=_clarity)))
    return sorted(weaknesses, key=lambda weakness: -weakness.injury_risk)


def incident_weaknesses(incidents: Iterable[Incident], policy: int = 0) -> list[Weakness]:
    """Return a policy's incidents, by kind and then the most frequent first."""
    groups: dict[tuple[str, str], list[Incident]] = collections.defaultdict(list)
    for incident in incidents:
        if incident.policy == policy:
            groups[str(incident.kind), str(incident.cause)].append(incident)
    weaknesses = []
    for (kind, cause), group in groups.items():
        example = max(group, key=lambda incident: (incident.adversary == UNATTACKED, incident.ego_speed))
        weaknesses.append(_weakness(kind, cause, f"The policy {CAUSES[cause].deed}.", group, 0.0, example))
    return sorted(
        weaknesses, key=lambda weakness: (list(map(str, IncidentKind)).index(weakness.situation), -weakness.count)
    )


def _weakness(
    situation: str, cause: str, sentence: str, group: Sequence[Event], risk: float, example: Event
) -> Weakness:
    return Weakness(
        situation=situation,
        cause=cause,
        sentence=sentence,
        count=len(group),
        scenes=len({event.scene for event in group}),
        unattacked=sum(event.adversary == UNATTACKED for event in group),
        injury_risk=risk,
        example=example,
    )


def _clarity(crash: Crash) -> tuple[bool, bool, bool, float]:
    """Prefer a crash that is easy to avoid, then one that needs no attack or no exact one, and then a severe one."""
    is_robust = crash.robustness is None or crash.robustness >= _ROBUST
    is_clear = (crash.careful_margin or 0.0) >= _CLEAR_MARGIN
    return is_clear, crash.adversary == UNATTACKED, is_robust, crash.injury_risk or 0.0
