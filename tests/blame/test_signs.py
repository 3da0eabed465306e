"""Who gives way at stop and yield signs. The ego goes east, and meets a road that runs north at x = 60."""

import numpy as np
import pytest

from adv_envs.analysis.blame.terms import Cause, Clause, Contact, Situation, TrafficRule
from adv_envs.scenes import LightState
from adv_envs.scenes.cropping import crop_scene
from adv_envs.scenes.scene import Lights
from tests.blame.support import EGOS, OTHERS, TIMES, crashes, junction, pedal, verdict
from tests.support import straight

CROSSING = straight(60, -63.5, 0, 10)  # Its front hits the side of an ego that cruises.
PULLING_OUT = pedal((2.0, 2.5))


def driving_off(start, at, acceleration=2.5):
    return start + acceleration / 2 * np.maximum(TIMES - at, 0) ** 2


def waiting(other, **fields):
    """The ego waits with its front just before its line."""
    return junction(other, ego=np.column_stack([driving_off(51.5, 4.0), np.zeros(91)]), **fields)


def northward(ys):
    return np.column_stack([np.full(91, 60.0), ys])


def facing(other):
    return {"headings": np.repeat([[0.0], [other]], 91, axis=1)}


@pytest.mark.parametrize("sign", ["stop_lanes", "yield_lanes"])
def test_an_ego_that_drives_straight_past_its_sign_is_at_fault(sign):
    blame = verdict(junction(CROSSING, **{sign: (EGOS,)}))
    assert (blame.at_fault, blame.clause, blame.cause) == (True, Clause.IGNORED_SIGN, Cause.ENTERED_GAP)
    assert (blame.contact, blame.situation) == (Contact.SIDE_WITHIN_LANE, Situation.CROSSING_PATHS)
    assert blame.broken_rules == ()


@pytest.mark.parametrize(("signs", "broken"), [((), ()), ((OTHERS,), (TrafficRule.SIGN,))])
def test_the_same_ego_without_a_sign_was_hit(signs, broken):
    blame = verdict(junction(CROSSING, stop_lanes=signs))
    assert (blame.cause, blame.broken_rules) == (Cause.WAS_HIT, broken)


@pytest.mark.parametrize(
    ("signs", "clause"),
    [
        ({}, Clause.CROSSED_PATH),
        ({"stop_lanes": (EGOS,)}, Clause.IGNORED_SIGN),
        ({"stop_lanes": (OTHERS,)}, Clause.NONE),
        ({"yield_lanes": (OTHERS,)}, Clause.NONE),
        ({"stop_lanes": (EGOS, OTHERS)}, Clause.NONE),  # The other does not stop.
    ],
)
def test_an_ego_that_pulls_out_is_not_at_fault_if_the_other_ignores_a_sign(signs, clause):
    scene = waiting(straight(60, -58, 0, 12), **signs)
    for version in (scene, crop_scene(scene)[0]):
        blame = verdict(version, PULLING_OUT)
        assert (blame.at_fault, blame.clause) == (clause != Clause.NONE, clause)
        assert (TrafficRule.SIGN in blame.broken_rules) == (clause == Clause.NONE)


@pytest.mark.parametrize(
    ("other", "policy", "ego_is_first"),
    [
        (driving_off(-8.5, 0.5, 1.0), pedal((2.5, 2.5)), False),
        (driving_off(-8.5, 3.0, 2.8), pedal((1.0, 0.8)), True),
    ],
)
def test_where_both_have_stopped_the_first_to_enter_has_priority(other, policy, ego_is_first):
    blame = verdict(waiting(northward(other), stop_lanes=(EGOS, OTHERS), **facing(np.pi / 2)), policy)
    assert blame.clause == (Clause.NONE if ego_is_first else Clause.IGNORED_SIGN)
    assert blame.broken_rules == ((TrafficRule.SIGN,) if ego_is_first else ())


@pytest.mark.parametrize(
    ("state", "signs", "at_fault"),
    [(LightState.GO, (EGOS,), False), (LightState.UNKNOWN, (EGOS,), True), (LightState.FLASHING_STOP, (), True)],
)
def test_a_working_light_outranks_a_sign_and_a_flashing_red_one_is_a_sign(state, signs, at_fault):
    lights = Lights((EGOS,), np.array([(54.0, 0, 0)]), np.full((1, 91), state))
    assert verdict(junction(CROSSING, stop_lanes=signs, lights=lights)).at_fault == at_fault


def test_a_sign_does_not_bind_at_the_next_junction():
    lanes = ([(-100, 0), (10, 0)], [(10, 0), (30, 0)], [(30, 0), (400, 0)], [(60, -200), (60, 200)])
    assert verdict(junction(CROSSING, lanes=lanes, stop_lanes=(EGOS,))).cause == Cause.WAS_HIT


def test_an_ego_gives_way_to_traffic_that_circles_in_a_roundabout():
    def ring(angles):
        return np.column_stack([75 - 15 * np.cos(angles), -15 * np.sin(angles)])

    lanes = ([(-100, 0), (54, 0)], [(54, 0), (72, 0)], ring(np.linspace(-np.pi, np.pi, 100)))
    scene = junction(ring(6 / 15 * (TIMES - 6.6)), lanes=lanes, yield_lanes=(EGOS,))
    blame = verdict(scene)
    assert (blame.at_fault, blame.clause, blame.broken_rules) == (True, Clause.IGNORED_SIGN, ())


def test_the_shield_gives_way_at_a_sign():
    scene = junction(CROSSING, stop_lanes=(EGOS,))
    assert not crashes(scene, shield="careful")
