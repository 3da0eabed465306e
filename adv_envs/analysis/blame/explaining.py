"""One crash's verdict as plain values."""

import math
from collections.abc import Mapping

import numpy as np
import shapely

from adv_envs._support.arrays import Record, Records
from adv_envs.adversaries.feasibility import Breach
from adv_envs.analysis.blame import rules, severity
from adv_envs.analysis.blame.evidence import Evidence
from adv_envs.analysis.blame.terms import CAUSES, CLAUSES, CONTACTS, SITUATIONS, Blame, Box, Poses, TrafficRule
from adv_envs.scenes import Scene
from adv_envs.scenes.kinds import AreaKind, TrackKind
from adv_envs.sim.control.references.models import SafetyModel
from adv_envs.sim.engine import Engine
from adv_envs.sim.state import DT, EGO

_BESIDE_CROSSWALK = 1.0  # m
_IMPOSSIBLE = {
    Breach.ACCELERATION: "accelerated harder than it could",
    Breach.BRAKING: "braked harder than it could",
    Breach.SIDEWAYS: "turned harder than it could",
    Breach.JERK: "changed its acceleration faster than it could",
    Breach.SPEED: "went faster than it could",
    Breach.SLIDING: "slid sideways or turned on the spot",
    Breach.APPEARING: "came out of nowhere",
    Breach.OFF_ROAD: "left the road",
    Breach.THIRD_PARTY: "touched a third road user",
}


def build_blame(
    engine: Engine, world: int, evidence: Evidence, facts: Records, answers: Record, avoids: Mapping[SafetyModel, bool]
) -> Blame:
    """Return the `Blame` for a world, from the evidence and the FACTS of that one crash."""
    scene, step = engine.scene(world), int(answers["contact_step"])
    other, closing_speed = evidence.others[0, step], float(answers["closing_speed"])
    poses = Poses(_box(scene, evidence.trails[0, step], engine.worlds.actors[world, EGO]), _box(scene, other, other))
    broken = [rule for rule, holds in rules.broken_rules(facts).items() if holds[0]]
    if TrafficRule.CROSSWALK in broken and _is_on_crosswalk(scene, poses.other):
        broken.remove(TrafficRule.CROSSWALK)
    why_impossible = None
    if not answers["could_happen"]:
        why_impossible = f"an attacker {_IMPOSSIBLE[Breach(answers['breach'])]} at {DT * answers['breach_step']:.1f} s"

    def step_of(name: str) -> int | None:
        return int(answers[name]) if answers[name] >= 0 else None

    return Blame(
        at_fault=bool(answers["at_fault"]),
        could_happen=bool(answers["could_happen"]),
        ego_blamed=bool(answers["ego_blamed"]),
        careful_avoids=bool(answers["careful_avoids"]),
        margin=float(answers["margin"]),
        other=int(answers["other"]),
        situation=SITUATIONS[answers["situation"]],
        cause=CAUSES[answers["cause"]],
        why_impossible=why_impossible,
        contact=CONTACTS[answers["contact"]],
        clause=CLAUSES[answers["clause"]],
        broken_rules=tuple(broken),
        delta_v=severity.delta_v(closing_speed),
        injury_risk=severity.injury_risk(closing_speed, other["kind"] in (TrackKind.PEDESTRIAN, TrackKind.CYCLIST)),
        fsm_avoids=avoids.get(SafetyModel.FSM),
        rss_avoids=avoids.get(SafetyModel.RSS),
        poses=poses,
        contact_step=step,
        sight_step=step_of("sight_step"),
        trigger_step=step_of("trigger_step"),
        takeover_step=step_of("takeover_step"),
        braking_step=step_of("braking_step"),
    )


def _box(scene: Scene, pose: Record, actor: Record) -> Box:
    x, y = (scene.origin + np.array([pose["x"], pose["y"]], float)).tolist()
    return x, y, math.atan2(pose["sin"], pose["cos"]), 2 * float(actor["half_length"]), 2 * float(actor["half_width"])


def _is_on_crosswalk(scene: Scene, box: Box) -> bool:
    crosswalks = (scene.areas[index] for index in np.flatnonzero(scene.areas.kinds == AreaKind.CROSSWALK).tolist())
    hulls = [shapely.multipoints(points[:, :2]).convex_hull for points in crosswalks]
    return any(hull.distance(shapely.Point(box[:2])) <= _BESIDE_CROSSWALK for hull in hulls)
