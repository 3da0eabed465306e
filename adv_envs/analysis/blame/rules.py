"""The rules that turn the FACTS of many crashes into codes. In each table the first row that holds decides."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from adv_envs._support.arrays import BoolArray, FloatArray, IntArray, Records
from adv_envs.analysis.blame.counterfactual import STOPPED
from adv_envs.analysis.blame.terms import (
    CAUSES,
    CLAUSES,
    CONTACTS,
    SITUATIONS,
    Cause,
    Clause,
    Contact,
    Situation,
    TrafficRule,
)
from adv_envs.scenes.kinds import TrackKind
from adv_envs.sim.control.references.careful import REACTION_TIME
from adv_envs.sim.control.references.watching import STANDING
from adv_envs.sim.state import DT

Term = TypeVar("Term")

BLAMING_CONTACTS = (Contact.OTHER_STOPPED, Contact.FRONT, Contact.SIDE_OUT_OF_LANE)
_ROAD_USERS = (TrackKind.VEHICLE, TrackKind.PEDESTRIAN, TrackKind.CYCLIST)
_ALONG, _AGAINST, _TURN, _BEND = (math.radians(degrees) for degrees in (45, 135, 20, 10))
_LONG_STOPPED_STEPS = 20
_SPEED_LOSS, _SPEED_GAIN = 1.5, 1.0  # m/s by which a lead has braked, and by which the ego has sped up
_BRAKING, _BRAKING_STEPS = 1.5, 3  # m/s^2 on average over that many steps


def first_that_holds(terms: Sequence[Term], rows: Mapping[Term, BoolArray], otherwise: Term | IntArray) -> IntArray:
    """Return the code of each crash's first row that holds. `otherwise` is a term, or a code for each crash."""
    default = otherwise if isinstance(otherwise, np.ndarray) else terms.index(otherwise)
    return np.select(list(rows.values()), [terms.index(term) for term in rows], default)


def is_one_of(terms: Sequence[Term], codes: IntArray, *chosen: Term) -> BoolArray:
    """Return which codes stand for one of the chosen terms."""
    return np.array([term in chosen for term in terms])[codes]


def contacts(facts: Records) -> IntArray:
    """Return the row of nuPlan's rule."""
    is_object = ~np.isin(facts["kind"], _ROAD_USERS)
    rows = {
        Contact.EGO_STOPPED: facts["ego_speed"] <= STOPPED,
        Contact.OTHER_STOPPED: (facts["other_speed"] <= STOPPED) | is_object,
        Contact.REAR: facts["is_behind"],
        Contact.FRONT: facts["touches_front"],
        Contact.SIDE_WITHIN_LANE: facts["is_within_lane"],
    }
    return first_that_holds(CONTACTS, rows, Contact.SIDE_OUT_OF_LANE)


def broken_rules(facts: Records) -> dict[TrafficRule, BoolArray]:
    """Return which rules the other broke."""
    turns_alone = (np.abs(facts["other_turn"]) > _TURN) & (np.abs(facts["ego_turn"]) < _BEND)
    crosses = np.maximum(facts["angle"], facts["angle_before"]) > _ALONG
    is_pedestrian = facts["kind"] == TrackKind.PEDESTRIAN
    return {
        TrafficRule.RED_LIGHT: facts["other_ran_red"],
        TrafficRule.SIGN: facts["other_ignored_sign"],
        TrafficRule.SPEED_LIMIT: facts["other_sped"],
        TrafficRule.WRONG_SIDE: facts["other_on_wrong_side"],
        TrafficRule.LANE: facts["other_left_lane"] & ~facts["other_on_wrong_side"],
        TrafficRule.RIGHT_OF_WAY: turns_alone
        & crosses
        & ~(facts["was_in_path"] | facts["ego_had_sign"] | is_pedestrian),
        TrafficRule.CROSSWALK: facts["other_walked_in_lane"],
    }


def conflicts(facts: Records) -> IntArray:
    """Return the `Clause` for a conflict that the ego made."""
    is_lawful = ~np.any(list(broken_rules(facts).values()), axis=0)
    rows = {
        Clause.RAN_RED: (facts["red_step"] >= 0) & ~facts["is_behind"],
        Clause.LEFT_LANE: (facts["swerve_step"] >= 0) & is_lawful,
        Clause.IGNORED_SIGN: (facts["priority_step"] >= 0) & is_lawful & facts["ego_had_sign"],
        Clause.CROSSED_PATH: (facts["priority_step"] >= 0) & is_lawful,
    }
    return first_that_holds(CLAUSES, rows, Clause.NONE)


def situations(facts: Records, conflict: IntArray) -> IntArray:
    """Return the `Situation`, given the result of `conflicts`."""
    turns = np.stack([facts["ego_turn"], facts["other_turn"]])
    turns_left = turns.max(axis=0) > np.maximum(_TURN, -2 * turns.min(axis=0))  # In a bend, the other turns right.
    stands = facts["other_top_speed"] < STANDING
    meets = ~(facts["was_in_path"] | stands)
    was_oncoming, crosses = facts["angle_before"] > _AGAINST, np.maximum(facts["angle"], facts["angle_before"]) > _ALONG
    catches_up = facts["other_speed"] > facts["ego_speed"] + STANDING
    changes_lane = is_one_of(CLAUSES, conflict, Clause.LEFT_LANE, Clause.CROSSED_PATH)
    merges = is_one_of(CLAUSES, conflict, Clause.IGNORED_SIGN) & ~(meets & crosses)
    rows = {
        Situation.PEDESTRIAN: facts["kind"] == TrackKind.PEDESTRIAN,
        Situation.CYCLIST: facts["kind"] == TrackKind.CYCLIST,
        Situation.OBJECT: facts["kind"] != TrackKind.VEHICLE,
        Situation.LEFT_TURN_ACROSS: meets & was_oncoming & turns_left,
        Situation.OPPOSITE_DIRECTION: meets & was_oncoming,
        Situation.TURNING_INTO_TRAFFIC: (meets & crosses & (np.abs(turns).max(axis=0) > _TURN)) | merges,
        Situation.CROSSING_PATHS: meets & crosses,
        Situation.EGO_CHANGES_LANE: changes_lane,
        Situation.HIT_FROM_BEHIND: (facts["is_behind"] & ~stands) | (~meets & catches_up),
        Situation.CUT_IN: meets,
        Situation.LEAD_STOPPED: stands | (facts["other_stood_steps"] >= _LONG_STOPPED_STEPS),
        Situation.LEAD_BRAKING: facts["other_top_speed"] - facts["other_speed"] > _SPEED_LOSS,
    }
    return first_that_holds(SITUATIONS, rows, Situation.LEAD_SLOWER)


def braking_causes(
    speeds: FloatArray, danger_steps: IntArray, trigger_steps: IntArray, contact_steps: IntArray
) -> tuple[IntArray, IntArray]:
    """Return the `Cause` that each policy's speeds tell, and the step at which it began to brake, or -1.

    Args:
        speeds: The ego's, from step 0 on [m/s], shape (n, steps).
        danger_steps: At which each danger began, shape (n,).
        trigger_steps: At which the careful driver's reaction time began.
        contact_steps: Of the contacts.
    """
    rows, steps = np.arange(len(speeds)), np.arange(speeds.shape[1])
    later = speeds[rows[:, None], np.minimum(steps + _BRAKING_STEPS, contact_steps[:, None])]
    next_speeds = speeds[:, np.minimum(steps + 1, steps[-1])]
    brakes = (speeds - later >= _BRAKING * _BRAKING_STEPS * DT) & (speeds - next_speeds >= _BRAKING * DT / 2)
    brakes &= (steps >= danger_steps[:, None]) & (steps < contact_steps[:, None])
    has_braked, braking_steps = brakes.any(axis=1), brakes.argmax(axis=1)
    last_braking_steps = steps[-1] - brakes[:, ::-1].argmax(axis=1)
    speed_gains = speeds[rows, contact_steps] - speeds[rows, danger_steps]
    causes = {
        Cause.SPED_UP: speed_gains > _SPEED_GAIN,
        Cause.DID_NOT_BRAKE: ~has_braked,
        Cause.RELEASED_BRAKE: last_braking_steps < contact_steps - 2 * _BRAKING_STEPS,
        Cause.BRAKED_LATE: braking_steps > trigger_steps + math.ceil(REACTION_TIME / DT),
    }
    return first_that_holds(CAUSES, causes, Cause.BRAKED_TOO_GENTLY), np.where(has_braked, braking_steps, -1)


def causes(answers: Records, braking_cause: IntArray) -> IntArray:
    """Return the `Cause`, given ANSWERS that lack only that, and the first result of `braking_causes`."""

    def has(clause: Clause) -> BoolArray:
        return is_one_of(CLAUSES, answers["clause"], clause)

    changes_lane = is_one_of(SITUATIONS, answers["situation"], Situation.EGO_CHANGES_LANE)
    rows = {
        Cause.WAS_HIT: ~answers["ego_blamed"],
        Cause.HAD_NO_TIME: ~answers["careful_avoids"],
        Cause.RAN_RED: has(Clause.RAN_RED),
        Cause.LEFT_LANE: has(Clause.LEFT_LANE) | changes_lane,
        Cause.ENTERED_GAP: has(Clause.CROSSED_PATH) | has(Clause.IGNORED_SIGN),
        Cause.DROVE_TOO_FAST: has(Clause.SPEEDING),
        Cause.FOLLOWED_TOO_CLOSELY: has(Clause.TAILGATING),
    }
    return first_that_holds(CAUSES, rows, braking_cause)
