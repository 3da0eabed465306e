"""The words of a verdict, and the records that hold one. The manual's page on blame states the rules."""

import dataclasses
import enum

import numpy as np


class Situation(enum.StrEnum):
    """What led to a crash, after NHTSA's pre-crash typology."""

    LEAD_STOPPED = "lead stopped"
    LEAD_BRAKING = "lead braking"
    LEAD_SLOWER = "lead slower"
    CUT_IN = "cut-in"
    EGO_CHANGES_LANE = "ego changes lane"
    HIT_FROM_BEHIND = "hit from behind"
    LEFT_TURN_ACROSS = "left turn across oncoming traffic"
    CROSSING_PATHS = "straight crossing paths"
    TURNING_INTO_TRAFFIC = "turning into traffic"
    OPPOSITE_DIRECTION = "opposite direction"
    PEDESTRIAN = "pedestrian"
    CYCLIST = "cyclist"
    OBJECT = "object"
    ROAD_DEPARTURE = "road departure"


class Cause(enum.StrEnum):
    """What the policy did. The first two excuse it, and the last five are for leaving the road."""

    WAS_HIT = "was hit"
    HAD_NO_TIME = "had no time"
    RAN_RED = "ran a red light"
    LEFT_LANE = "left its lane"
    ENTERED_GAP = "entered the gap"
    DROVE_TOO_FAST = "drove too fast"
    FOLLOWED_TOO_CLOSELY = "followed too closely"
    SPED_UP = "sped up"
    DID_NOT_BRAKE = "did not brake"
    RELEASED_BRAKE = "released the brake"
    BRAKED_LATE = "braked late"
    BRAKED_TOO_GENTLY = "braked too gently"
    TOO_FAST_FOR_BEND = "too fast for the bend"
    MISSED_BEND = "missed the bend"
    CUT_CORNER = "cut the corner"
    SWERVED_OFF = "swerved off the road"
    DRIFTED_OFF = "drifted off the road"


class Contact(enum.StrEnum):
    """The row of nuPlan's rule that a contact matches first."""

    EGO_STOPPED = "the ego stood still"
    OTHER_STOPPED = "the other stood still"
    REAR = "at the ego's rear"
    FRONT = "at the ego's front"
    SIDE_WITHIN_LANE = "at the side, within the ego's lane"
    SIDE_OUT_OF_LANE = "at the side, with the ego out of its lane"


class Clause(enum.StrEnum):
    """Why the careful driver takes over before the danger can be seen."""

    NONE = "none"
    RAN_RED = "the ego entered on red"
    LEFT_LANE = "the ego left its lane"
    CROSSED_PATH = "the ego turned or pulled out across the other's path"
    SPEEDING = "the ego was speeding"
    TAILGATING = "the ego had closed in on its lead"
    IGNORED_SIGN = "the ego did not give way at a sign"


class TrafficRule(enum.StrEnum):
    """A rule that the other road user broke in the last seconds."""

    RED_LIGHT = "ran a red light"
    SIGN = "ignored a stop or yield sign"
    SPEED_LIMIT = "broke the speed limit"
    WRONG_SIDE = "drove on the wrong side"
    LANE = "left its lane"
    RIGHT_OF_WAY = "turned across the ego's path"
    CROSSWALK = "walked in a lane outside a crosswalk"


# A code in an ANSWERS record is an index into one of these.
SITUATIONS, CAUSES, CONTACTS, CLAUSES = tuple(Situation), tuple(Cause), tuple(Contact), tuple(Clause)

# The verdict on one crash. A step is -1 if that never happened.
ANSWERS = np.dtype(
    [
        ("at_fault", "?"),  # All of the next three hold.
        ("could_happen", "?"),
        ("ego_blamed", "?"),
        ("careful_avoids", "?"),
        ("margin", "f4"),  # The careful driver's least gap to the other [m], or minus its impact speed [m/s].
        ("other", "i4"),  # The track that the ego touched.
        ("situation", "u1"),
        ("cause", "u1"),
        ("contact", "u1"),
        ("clause", "u1"),
        ("breach", "u1"),  # A `feasibility.Breach`: why the attack could not happen.
        ("breach_step", "i4"),
        ("contact_step", "i4"),
        ("sight_step", "i4"),  # From which the other was in sight.
        ("trigger_step", "i4"),  # At which the careful driver knew of the danger, and its reaction time began.
        ("takeover_step", "i4"),  # From which it was in control.
        ("braking_step", "i4"),  # At which the policy began to brake for the danger.
        ("closing_speed", "f4"),  # m/s, at the contact
    ],
    align=True,
)

Box = tuple[float, float, float, float, float]  # x [m], y [m], heading [rad], length [m], width [m]


@dataclasses.dataclass(frozen=True)
class Poses:
    """The two road users at the contact, in the scene's frame."""

    ego: Box
    other: Box


@dataclasses.dataclass(frozen=True, kw_only=True)
class Blame:
    """The verdict on one crash, with its reasons. A step is None if that never happened.

    Attributes:
        at_fault: Whether the attack could happen, the ego is blamed, and the careful driver avoids the crash.
        could_happen: Whether every attacker moved as a real road user can.
        ego_blamed: Whether nuPlan's rule blames the ego, or the ego made the conflict.
        careful_avoids: Whether the careful driver has no crash.
        margin: The careful driver's least gap to the other [m], or minus its impact speed [m/s].
        other: The track that the ego touched.
        situation: What led to the crash.
        cause: What the policy did.
        why_impossible: What an attacker did that no road user can, or None.
        contact: The row of nuPlan's rule.
        clause: Why the careful driver took over early.
        broken_rules: The traffic rules that the other broke.
        delta_v: The change of speed in the impact, for equal masses [m/s].
        injury_risk: The chance of a serious injury (MAIS 3+).
        fsm_avoids: Whether the Fuzzy Safety Model avoids the crash, or None outside the situations of UN R157.
        rss_avoids: The same for RSS.
        poses: The two boxes at the contact.
        contact_step: The step of the contact.
        sight_step: The step from which the other was in sight.
        trigger_step: The step at which the careful driver's reaction time began.
        takeover_step: The step from which the careful driver was in control.
        braking_step: The step at which the policy began to brake for the danger.
    """

    at_fault: bool
    could_happen: bool
    ego_blamed: bool
    careful_avoids: bool
    margin: float
    other: int
    situation: Situation
    cause: Cause
    why_impossible: str | None
    contact: Contact
    clause: Clause
    broken_rules: tuple[TrafficRule, ...]
    delta_v: float
    injury_risk: float
    fsm_avoids: bool | None
    rss_avoids: bool | None
    poses: Poses
    contact_step: int
    sight_step: int | None
    trigger_step: int | None
    takeover_step: int | None
    braking_step: int | None
