"""The three questions for a follower's crash, by the rules of `adv_envs.analysis.blame`."""

import dataclasses
import math

import numpy as np

from adv_envs._support.arrays import BoolArray, FloatArray, Records
from adv_envs.acc.feasibility import first_lead_breach
from adv_envs.acc.references import LEAD, Recording, ReferenceRun, drive_reference
from adv_envs.acc.vehicle import CAR_LENGTH, CAR_WIDTH, DT
from adv_envs.analysis import speeding
from adv_envs.analysis.blame import rules, severity
from adv_envs.analysis.blame.facts import FACTS
from adv_envs.analysis.blame.terms import ANSWERS, CAUSES, CLAUSES, CONTACTS, SITUATIONS, Blame, Clause, Poses
from adv_envs.scenes.kinds import TrackKind
from adv_envs.sim.control.references.duties import RECENT_STEPS, Duty
from adv_envs.sim.control.references.models import SafetyModel
from adv_envs.sim.control.references.watching import SIGHT_RANGE, STANDING
from adv_envs.sim.state import DT as STEP

_TICKS_PER_STEP = STEP / DT  # The rules count in the steps of `AdvWaymo-v0`.
_SITUATION_STEPS = 40  # before the contact, which tell the situation
_APPROACH_STEPS = 60  # before the contact, at which FSM and RSS take over unless the careful driver has by then


@dataclasses.dataclass(frozen=True)
class FollowerVerdict:
    """The `Blame` for a follower's crash, whose steps are ticks, and the careful driver's run that it rests on."""

    blame: Blame
    careful_run: ReferenceRun


def judge_follower(recording: Recording) -> FollowerVerdict:
    """Return whether a crash is the follower's fault, and why."""
    trace, last = recording.trace, recording.contact_tick
    passenger = drive_reference(recording, last)
    danger, trigger = (_began(passenger.ticks[name][:last] > 0) for name in ("danger_steps", "alarm_steps"))
    run, clause = _try_careful_driver(recording, passenger, danger)
    breach = first_lead_breach(trace["lead_speed"], recording.friction)

    facts, answers = _facts_of(recording), np.zeros(1, ANSWERS)
    answers["contact"], answers["clause"] = rules.contacts(facts), CLAUSES.index(clause)
    answers["situation"] = rules.situations(facts, np.array([CLAUSES.index(Clause.NONE)]))
    contact = CONTACTS[answers["contact"][0]]
    ego_blamed, careful_avoids = contact in rules.BLAMING_CONTACTS, run.margin > 0
    answers["ego_blamed"], answers["careful_avoids"] = ego_blamed, careful_avoids
    steps = [np.array([int((last if tick is None else tick) / _TICKS_PER_STEP)]) for tick in (danger, trigger, last)]
    braking_cause, braking_step = rules.braking_causes(_at_steps(trace["speed"])[None], *steps)

    models_takeover = max(min(last - _tick_of(_APPROACH_STEPS), run.takeover_tick), 0)
    closing_speed = float(trace["speed"][-1] - trace["lead_speed"][-1])
    blame = Blame(
        at_fault=breach is None and ego_blamed and careful_avoids,
        could_happen=breach is None,
        ego_blamed=ego_blamed,
        careful_avoids=careful_avoids,
        margin=run.margin,
        other=LEAD,
        situation=SITUATIONS[answers["situation"][0]],
        cause=CAUSES[rules.causes(answers, braking_cause)[0]],
        why_impossible=f"the lead {breach.deed} at {DT * breach.tick:.1f} s" if breach else None,
        contact=contact,
        clause=clause,
        broken_rules=(),
        delta_v=severity.delta_v(closing_speed),
        injury_risk=severity.injury_risk(closing_speed),
        fsm_avoids=drive_reference(recording, models_takeover, SafetyModel.FSM).margin > 0,
        rss_avoids=drive_reference(recording, models_takeover, SafetyModel.RSS).margin > 0,
        poses=_poses(float(passenger.positions[last]), float(trace["gap"][-1])),
        contact_step=last,
        sight_step=_began(trace["gap"][: (last if danger is None else danger) + 1] + CAR_LENGTH <= SIGHT_RANGE),
        trigger_step=trigger,
        takeover_step=run.takeover_tick if run.takeover_tick < last else None,
        braking_step=_tick_of(int(braking_step[0])) if braking_step[0] >= 0 else None,
    )
    return FollowerVerdict(blame, run)


def _try_careful_driver(
    recording: Recording, passenger: ReferenceRun, danger: int | None
) -> tuple[ReferenceRun, Clause]:
    """Return the run that counts, and its `Clause`.

    The careful driver takes over at the danger. If it crashes too, and the follower was speeding or had itself closed
    in on its lead, it gets a second run in which it does neither.
    """
    run = passenger if danger is None else drive_reference(recording, danger)
    sped, tailgating = _was_speeding(recording, danger), _tailgating_tick(passenger)
    if run.margin > 0 or (not sped and tailgating is None):
        return run, Clause.NONE
    takeover = run.takeover_tick if tailgating is None else min(run.takeover_tick, tailgating)
    duties = sped * Duty.SPEED_LIMIT + (tailgating is not None) * Duty.DISTANCE
    second = drive_reference(recording, takeover, duties=duties)
    if second.margin <= run.margin:
        return run, Clause.NONE
    return second, Clause.SPEEDING if sped else Clause.TAILGATING


def _was_speeding(recording: Recording, danger: int | None) -> bool:
    """Return whether the follower had been speeding for a second when the danger began."""
    lasting = _tick_of(speeding.LASTING_STEPS)
    if danger is None or danger < lasting:
        return False
    return bool(recording.trace["speed"][danger - lasting : danger].min() > speeding.TOLERANCE * recording.speed_limit)


def _tailgating_tick(passenger: ReferenceRun) -> int | None:
    """Return the tick at which tailgating began that went on in the last seconds, or None if there was none."""
    tailgates = passenger.ticks["tailgates"][:-1]
    recent = max(len(tailgates) - _tick_of(RECENT_STEPS), 0)
    return _began(tailgates[: recent + tailgates[recent:].argmax() + 1])


def _began(holds: BoolArray) -> int | None:
    """Return the tick from which something holds until the last one, or None if it does not hold then."""
    if not holds[-1]:
        return None
    idle = np.flatnonzero(~holds)
    return int(idle[-1]) + 1 if len(idle) else 0


def _facts_of(recording: Recording) -> Records:
    """Return the FACTS of a contact at the follower's front, with a vehicle that was in its path all along."""
    facts, lead_speeds = np.zeros(1, FACTS), _at_steps(recording.trace["lead_speed"])[-_SITUATION_STEPS - 1 :]
    facts["kind"], facts["touches_front"], facts["was_in_path"] = TrackKind.VEHICLE, True, True
    facts["ego_speed"], facts["other_speed"] = recording.trace["speed"][-1], recording.trace["lead_speed"][-1]
    facts["other_top_speed"] = lead_speeds.max()
    facts["other_stood_steps"] = np.cumprod(lead_speeds[::-1] < STANDING).sum()
    return facts


def _poses(position: float, gap: float) -> Poses:
    return Poses(
        ego=(position, 0.0, 0.0, CAR_LENGTH, CAR_WIDTH),
        other=(position + CAR_LENGTH + gap, 0.0, 0.0, CAR_LENGTH, CAR_WIDTH),
    )


def _at_steps(values: FloatArray) -> FloatArray:
    """Return values at each step, given those at each tick."""
    return np.interp(np.arange(0, len(values) - 0.9, _TICKS_PER_STEP), np.arange(len(values)), values)


def _tick_of(step: int) -> int:
    return math.ceil(step * _TICKS_PER_STEP)
