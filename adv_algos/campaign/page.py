"""The page `report.html`, a single file that opens offline."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from adv_algos.campaign import wording
from adv_algos.campaign.clips import MapLines
from adv_algos.campaign.defaults import LEAST_SUCCESS
from adv_algos.campaign.records import Crash, Incident
from adv_algos.campaign.report import Report
from adv_algos.campaign.settings import PolicySettings
from adv_algos.campaign.stories import Ruling, ruling_on, story_of
from adv_algos.campaign.weaknesses import crash_weaknesses, incident_weaknesses
from adv_algos.pages.packing import pack
from adv_algos.pages.rendering import render_template
from adv_envs.sim.control.references import careful
from adv_envs.waymo.protocols import describe_world

_STORIES_PER_PACK = 128


class _Row(NamedTuple):
    """An event in the table. An incident has no road user, impact speed [km/h] or injury risk."""

    id: int
    verdict: Ruling
    situation: str
    cause: str
    adversary: str
    road_user: str | None
    impact: float | None
    risk: float | None
    scene: int
    scene_id: str
    policy: str
    aimed_at: str


def render_page(report: Report, maps: Mapping[int, MapLines]) -> str:
    """Return the page for a report, given the map of each scene that has a stored event."""
    settings, names = report.settings, _distinct_names(report.settings.policies)
    events: list[Crash | Incident] = [*report.crashes, *report.incidents]  # An event's id is its index here.
    starts = range(0, len(events), _STORIES_PER_PACK)
    data = {
        "columns": _Row._fields,
        "rows": pack([_row(event, names) for event in events]),
        "verdicts": list(Ruling),
        "policies": names,
        "storiesPerPack": _STORIES_PER_PACK,
        "stories": [pack(list(map(story_of, events[start : start + _STORIES_PER_PACK]))) for start in starts],
        "clips": [event.clip.packed if event.clip else None for event in events],
        "maps": {scene: pack(lines) for scene, lines in maps.items()},
    }
    shield = settings.policies[0].env_kwargs.get("shield")
    return render_template(
        __package__,
        "report.html",
        report=report,
        names=names,
        unit="scene" if settings.datasets else "start",
        world=describe_world(settings.world, shield) if settings.world else None,
        weaknesses=[crash_weaknesses(report.crashes, policy) for policy in range(len(names))],
        incidents=incident_weaknesses(report.incidents),
        causes=sorted({str(event.cause) for event in events}),
        situations=sorted({str(crash.situation) for crash in report.crashes}),
        wording=wording,
        careful=careful,
        least_success=LEAST_SUCCESS,
        data=data,
    )


def _distinct_names(policies: Sequence[PolicySettings]) -> list[str]:
    """Return the policies' names, with their places in the command where two are the same."""
    names = [policy.name for policy in policies]
    return [f"{name} ({number})" if names.count(name) > 1 else name for number, name in enumerate(names, 1)]


def _row(event: Crash | Incident, policy_names: Sequence[str]) -> _Row:
    crash = event if isinstance(event, Crash) else None
    return _Row(
        id=event.id,
        verdict=ruling_on(event),
        situation=str(crash.situation if crash else event.kind),
        cause=str(event.cause),
        adversary=event.adversary,
        road_user=crash.other_kind.replace("_", " ") if crash else None,
        impact=round(3.6 * crash.impact_speed, 3) if crash else None,
        risk=crash.injury_risk if crash else None,
        scene=event.scene,
        scene_id=event.scene_id,
        policy=policy_names[event.policy],
        aimed_at=policy_names[event.aimed_at],
    )
