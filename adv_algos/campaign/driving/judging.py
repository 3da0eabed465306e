"""The records of the crashes and the incidents of `AdvWaymo-v0`."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from adv_algos.campaign.driving.attacks import Played, with_added_tracks
from adv_algos.campaign.driving.clips import crash_clip, incident_clip
from adv_algos.campaign.records import Crash, Incident, IncidentKind, build_crash
from adv_algos.campaign.replay_records import EscapeActions
from adv_algos.campaign.verdicts import CrashFacts, GentlestEscape
from adv_envs._support.arrays import Record
from adv_envs.analysis.blame.judge import Judge
from adv_envs.analysis.blame.road_departure import departure_cause
from adv_envs.analysis.escapes import Case
from adv_envs.analysis.history import History
from adv_envs.analysis.impact import impact_in
from adv_envs.scenes import TrackKind
from adv_envs.sim.state import DT


def judge_crash(crash_id: int, played: Played, case: Case, history: History, judge: Judge) -> Crash:
    """Return the record of a crash whose escape has been searched for."""
    engine, attack, escape, gentlest = played.engine, played.attack, case.escape, case.gentlest
    blame, source = judge.explain(engine, attack.world), engine.scene(attack.world)
    other = int(history.actors(case.rows[max(case.rows)])[case.other]["track"])
    scene = with_added_tracks(source, played.added())
    gentlest_escape = GentlestEscape(round(gentlest.step * DT, 2), *gentlest.manoeuvre) if gentlest else None
    facts = CrashFacts(
        other=scene.track_ids[other],
        other_kind=TrackKind(int(scene.kinds[other])).name.lower(),
        with_opponent=other in case.plans,
        other_added=other >= source.n_tracks,
        impact=impact_in(history, list(case.rows.values()), case.other),
        blame=blame,
        dt=DT,
        contact_step=max(case.rows),
        course_step=case.onset,
        escape_step=escape.step if escape else None,
        gentlest_escape=gentlest_escape,
    )
    last_escape = EscapeActions(step=escape.step, actions=escape.actions, arrives=escape.arrives) if escape else None
    replay = played.replay(last_escape)
    clip = crash_clip(played, case, history, blame, judge)
    crash = build_crash(crash_id, played.encounter, scene.id, facts, replay, clip)
    if not crash.at_fault or attack.departure is None or played.encounter.policy != played.encounter.aimed_at:
        return crash
    return dataclasses.replace(crash, departure=round(attack.departure, 2), robustness=attack.robustness)


def incident_steps(off_road: bool, last_step: int, conduct: Record) -> Iterator[tuple[IncidentKind, int]]:
    """Yield the kind and the step of each incident of an episode, given its CONDUCT."""
    if off_road:
        yield IncidentKind.OFF_ROAD, last_step
    for kind, name in ((IncidentKind.RED_LIGHT, "red_light_step"), (IncidentKind.BRAKING, "needless_braking_step")):
        if conduct[name] >= 0:
            yield kind, int(conduct[name])


def build_incident(incident_id: int, played: Played, kind: IncidentKind, step: int, reactive: bool) -> Incident:
    """Return the record of an incident, given whether the traffic was reactive."""
    engine, world = played.engine, played.attack.world
    pose = engine.worlds.trails[world, step]
    return Incident(
        **dataclasses.asdict(played.encounter),
        id=incident_id,
        scene_id=engine.scene(world).id,
        kind=kind,
        cause=str(departure_cause(engine, world) if kind == IncidentKind.OFF_ROAD else kind),
        time=round(step * DT, 2),
        ego_speed=round(float(np.hypot(pose["vx"], pose["vy"])), 2),
        replay=played.replay(),
        clip=incident_clip(played, step, reactive),
    )
