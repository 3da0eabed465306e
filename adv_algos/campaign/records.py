"""The episodes, crashes and incidents of a campaign. Their fields are the keys in `report.json`."""

import dataclasses
import enum
from collections.abc import Sequence

from adv_algos.campaign.clips import Clip, MapLines
from adv_algos.campaign.encoding import Floats
from adv_algos.campaign.replay_records import AnyReplay
from adv_algos.campaign.verdicts import CrashFacts, GentlestEscape, Verdict
from adv_envs.analysis.blame.terms import Poses as ContactPoses

# The folders of scenes: the crashes of the policy under test, its incidents, and all of a comparison's other ones.
FAILURES_FOLDER, INCIDENTS_FOLDER, COMPARED_FOLDER = "failures", "incidents", "compared"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Encounter:
    """Which policy met which adversary, and where.

    Attributes:
        scene: The scene's index in the split, or the number of a follower's start.
        policy: The policy that drove: 0 for the one under test, and from 1 on the compared ones.
        aimed_at: The policy that the attack was made for.
        adversary: The adversary's name, or `UNATTACKED`.
    """

    scene: int
    policy: int
    aimed_at: int
    adversary: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Episode(Encounter):
    """One played episode.

    Attributes:
        attempt: How many turns the adversary had on this scene before.
        attacked: Whether the adversary found an attack to play.
        is_success: Whether the ego fulfilled its task.
        crash: Whether the ego crashed.
        crash_id: The `id` of its crash, or None. Episodes that repeat a crash share it.
        verdict: The verdict with hindsight on its crash, or None.
        at_fault: Whether it had a crash that is the policy's fault.
    """

    attempt: int
    attacked: bool
    is_success: bool
    crash: bool
    crash_id: int | None
    verdict: Verdict | None
    at_fault: bool

    def figures(self) -> dict[str, bool | float]:
        """Return the episode's value for each figure that `adv eval` averages. A flag gives a rate."""
        return {"success_rate": self.is_success, "crash_rate": self.crash, "at_fault_crash_rate": self.at_fault}


@dataclasses.dataclass(frozen=True, kw_only=True)
class DrivingEpisode(Episode):
    """An episode of `AdvWaymo-v0`. The further fields are those of its last info, and its conduct."""

    off_road: bool
    route_completion: float
    route_completion_at_log_end: float
    comfortable: bool
    red_light: bool
    speeding: bool
    needless_braking: bool
    least_time_to_collision: float

    def figures(self) -> dict[str, bool | float]:
        """Add leaving the road, the progress along the route, and conduct."""
        return super().figures() | {
            "off_road_rate": self.off_road,
            "route_completion": self.route_completion,
            "route_completion_at_log_end": self.route_completion_at_log_end,
            "comfort_rate": self.comfortable,
            "red_light_rate": self.red_light,
            "speeding_rate": self.speeding,
            "needless_braking_rate": self.needless_braking,
            "least_time_to_collision": self.least_time_to_collision,
        }


@dataclasses.dataclass(frozen=True, kw_only=True)
class FollowingEpisode(Episode):
    """An episode of a follower. `in_band` is the share of its steps with the wanted headway."""

    in_band: float

    def figures(self) -> dict[str, bool | float]:
        """Add the time with the wanted headway."""
        return super().figures() | {"in_band_rate": self.in_band}


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Approach:
    """The simulated states of a follower and its lead, up to the contact. Each array has shape (n_ticks,).

    Attributes:
        gaps: From bumper to bumper [m].
        speeds: The follower's speeds [m/s].
        lead_speeds: The lead's speeds [m/s].
    """

    gaps: Floats
    speeds: Floats
    lead_speeds: Floats


@dataclasses.dataclass(frozen=True, kw_only=True)
class Event(Encounter):
    """A crash or an incident.

    Attributes:
        id: Its number in the report, where the incidents follow the crashes. Until then it is its index in its part.
        scene_id: The name of the scene or start.
        time: When it happened [s].
        ego_speed: The ego's speed then [m/s].
        replay: What it takes to play it again, or None if it is not stored.
        stored: Whether it keeps its `replay` and its `clip`; see `select_crashes_to_store`.
        failure_scene: The id of its scene in `failures/`, or None if it has none there.
        file: The path of its stored scene within the campaign's folder, or None. Version 1 has none.
        clip: What the page shows of it. This is not in `report.json`.
    """

    id: int
    scene_id: str
    time: float
    ego_speed: float
    replay: AnyReplay | None
    stored: bool = True
    failure_scene: str | None = None
    file: str | None = None
    clip: Clip | None = None

    @property
    def folder(self) -> str:
        """The folder that its scene belongs in."""
        if self.policy or self.aimed_at:
            return COMPARED_FOLDER
        return FAILURES_FOLDER if isinstance(self, Crash) else INCIDENTS_FOLDER

    @property
    def stored_scene_id(self) -> str:
        """The id of its stored scene."""
        return f"{self.id}-{self.scene_id}"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Crash(Event):
    """A distinct crash. `CrashFacts`, `Impact` and `Blame` explain the fields that come from them.

    A report of version 1 has none of the fields from `at_fault` on.

    Attributes:
        course_time: The time from which the other held a collision course in sight [s], or None.
        last_escape_time: The time at which the last escape starts [s], or None.
        approach: The states from which a follower's failure scene is built. This is not in `report.json`.
        careful_margin: The careful driver's least gap to the other [m], or minus its impact speed [m/s].
        sight_time: The time of `Blame.sight_step` [s]. The next three fields are likewise.
        departure: For a finding of the search, the farthest that the attacker gets from its recording [m].
        robustness: For such a finding, the share of slightly changed attacks that give an at-fault crash too.
    """

    other: str
    other_kind: str
    with_opponent: bool
    kind: str
    striker: str
    impact_speed: float
    other_speed: float
    verdict: Verdict
    course_time: float | None
    last_escape_time: float | None
    approach: Approach | None = None
    at_fault: bool | None = None
    could_happen: bool | None = None
    ego_blamed: bool | None = None
    careful_avoids: bool | None = None
    situation: str | None = None
    cause: str | None = None
    poses: ContactPoses | None = None
    other_added: bool = False
    why_impossible: str | None = None
    contact: str | None = None
    clause: str | None = None
    broken_rules: tuple[str, ...] = ()
    careful_margin: float | None = None
    fsm_avoids: bool | None = None
    rss_avoids: bool | None = None
    delta_v: float | None = None
    injury_risk: float | None = None
    sight_time: float | None = None
    trigger_time: float | None = None
    takeover_time: float | None = None
    braking_time: float | None = None
    gentlest_escape: GentlestEscape | None = None
    departure: float | None = None
    robustness: float | None = None

    @property
    def counts(self) -> bool:
        """Whether either verdict is against the policy: the crash is at fault, or avoidable with hindsight."""
        return bool(self.at_fault) or self.verdict == Verdict.AVOIDABLE


class IncidentKind(enum.StrEnum):
    """A fault of the policy that is no crash."""

    OFF_ROAD = "left the road"
    RED_LIGHT = "ran a red light"
    BRAKING = "braked hard for nothing"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Incident(Event):
    """The first incident of its kind on a scene. For leaving the road `cause` says how, and else it is the kind."""

    kind: IncidentKind
    cause: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchRecord:
    """How far a search got on one scene.

    Attributes:
        scene: The scene's index in the split.
        policy: The policy that it attacked.
        adversary: The search's name.
        attackers: In how many ways a road user could attack there.
        episodes: How many episodes it played, without those that simplified its findings.
        first_found: For each kind of road user that gave an at-fault crash, the episodes that were spent until then.
        cut_short: Whether the time limit ended it.
    """

    scene: int
    policy: int
    adversary: str
    attackers: int
    episodes: int
    first_found: dict[str, int]
    cut_short: bool


@dataclasses.dataclass(frozen=True)
class Part:
    """The result of the work on a few scenes or starts. `maps` has those with a stored event, by their index."""

    episodes: list[DrivingEpisode | FollowingEpisode]
    crashes: list[Crash]
    maps: dict[int, MapLines]
    incidents: list[Incident] = dataclasses.field(default_factory=list)
    searches: list[SearchRecord] = dataclasses.field(default_factory=list)


def build_crash(
    crash_id: int,
    encounter: Encounter,
    scene_id: str,
    facts: CrashFacts,
    replay: AnyReplay,
    clip: Clip,
    approach: Approach | None = None,
) -> Crash:
    """Return the record of a crash, with its verdicts, and with speeds and times rounded for the report."""

    def seconds(step: int | None) -> float | None:
        return None if step is None else round(step * facts.dt, 2)

    impact, blame = facts.impact, facts.blame
    return Crash(
        **dataclasses.asdict(encounter),
        id=crash_id,
        scene_id=scene_id,
        other=facts.other,
        other_kind=facts.other_kind,
        other_added=facts.other_added,
        with_opponent=facts.with_opponent,
        kind=impact.kind,
        striker=impact.striker,
        impact_speed=round(impact.speed, 2),
        ego_speed=round(impact.ego_speed, 2),
        other_speed=round(impact.other_speed, 2),
        verdict=facts.verdict,
        time=round(facts.contact_step * facts.dt, 2),
        course_time=seconds(facts.course_step),
        last_escape_time=seconds(facts.escape_step),
        gentlest_escape=facts.gentlest_escape,
        at_fault=blame.at_fault,
        could_happen=blame.could_happen,
        ego_blamed=blame.ego_blamed,
        careful_avoids=blame.careful_avoids,
        situation=str(blame.situation),
        cause=str(blame.cause),
        poses=blame.poses,
        why_impossible=blame.why_impossible,
        contact=str(blame.contact),
        clause=str(blame.clause),
        broken_rules=tuple(map(str, blame.broken_rules)),
        careful_margin=round(blame.margin, 2),
        fsm_avoids=blame.fsm_avoids,
        rss_avoids=blame.rss_avoids,
        delta_v=round(blame.delta_v, 2),
        injury_risk=round(blame.injury_risk, 5),
        sight_time=seconds(blame.sight_step),
        trigger_time=seconds(blame.trigger_step),
        takeover_time=seconds(blame.takeover_step),
        braking_time=seconds(blame.braking_step),
        replay=replay,
        clip=clip,
        approach=approach,
    )


def select_crashes_to_store(crashes: Sequence[Crash], avoidable_only: bool) -> list[Crash]:
    """Return the crashes, with `stored` cleared and the details dropped where they are not worth keeping.

    Every crash that is at fault or avoidable is stored. So is the first crash of an encounter that has no such one,
    unless `avoidable_only` is set or the attack was aimed at another policy.
    """

    def encounter_of(crash: Crash) -> Encounter:
        return Encounter(scene=crash.scene, policy=crash.policy, aimed_at=crash.aimed_at, adversary=crash.adversary)

    covered = {encounter_of(crash) for crash in crashes if crash.counts}
    selected = []
    for crash in crashes:
        is_only_example = not avoidable_only and crash.aimed_at == crash.policy and encounter_of(crash) not in covered
        covered.add(encounter_of(crash))
        if crash.counts or is_only_example:
            selected.append(crash)
        else:
            selected.append(dataclasses.replace(crash, stored=False, replay=None, clip=None, approach=None))
    return selected
