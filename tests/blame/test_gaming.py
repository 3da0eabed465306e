"""A policy cannot earn an acquittal by making the crash unavoidable, nor a conviction without a fault of its own."""

import numpy as np
import pytest

from adv_envs.analysis.blame.terms import Cause, Clause, Contact, Situation, TrafficRule
from adv_envs.scenes import LightState, TrackKind
from adv_envs.scenes.scene import Lights
from tests.blame.support import LANES, TIMES, braking, changing_lane, judge_of, pedal, play, road, verdict
from tests.support import straight


def appearing_at(step):
    valid = np.ones((2, 91), bool)
    valid[1, :step] = False
    return valid


def slow_start():
    """Return a long route whose recording starts at 10 m/s."""
    return np.column_stack([10 * TIMES + TIMES**3 / 5, np.zeros(91)])


@pytest.mark.parametrize(("limit", "at_fault"), [(10.0, True), (0.0, False), (25.0, False)])
def test_a_policy_that_speeds_until_no_braking_helps_is_at_fault(limit, at_fault):
    """At 20 m/s it is 27 m from an obstacle when that appears. Without a limit, the recorded speeds stand in."""
    scene = road(straight(111, 0, 0), ego=slow_start(), limit=limit, valid=appearing_at(50))
    blame = verdict(scene, pedal((0.0, 2.5), (4.0, 0.0)))
    assert blame.at_fault == at_fault
    assert blame.clause == (Clause.SPEEDING if at_fault else Clause.NONE)
    assert blame.cause == (Cause.DROVE_TOO_FAST if at_fault else Cause.HAD_NO_TIME)


@pytest.mark.parametrize(("step", "at_fault"), [(50, True), (59, False)])
def test_an_attack_meets_the_careful_driver_where_it_met_the_speeding_policy(step, at_fault):
    """A driver at the limit would still be far away. It gets the same 9 m, which are too few at 10 m/s as well."""
    scene = road(straight(111, 0, 0), ego=slow_start(), limit=10.0, valid=appearing_at(step))
    assert verdict(scene, pedal((0.0, 2.5), (4.0, 0.0))).at_fault == at_fault


def test_a_start_above_the_limit_is_not_speeding_while_the_policy_slows_down():
    scene = road(straight(58, 0, 0), speed=20.0, limit=10.0, valid=appearing_at(15))
    assert not verdict(scene, pedal((0.0, -1.2))).at_fault


def test_a_policy_that_tailgates_until_no_braking_helps_is_at_fault():
    blame = verdict(
        road(braking(25, 10, 7.5), ego=slow_start()), pedal((0.0, 1.0), (2.5, 0.0), (6.0, -1.0), (8.5, 0.0))
    )
    assert (blame.at_fault, blame.clause, blame.cause) == (True, Clause.TAILGATING, Cause.FOLLOWED_TOO_CLOSELY)
    assert blame.takeover_step < 40


@pytest.mark.parametrize(("brakes_at", "at_fault"), [(3.5, False), (6.5, True)])
def test_a_gap_that_a_cut_in_has_made_is_the_policys_only_if_it_keeps_it(brakes_at, at_fault):
    lead = braking(7, 10, brakes_at)
    lead[:, 1] = changing_lane(0, 0, 0.5)[:, 1]
    assert verdict(road(lead, ego=slow_start())).at_fault == at_fault


@pytest.mark.parametrize("other", [straight(0, 3.5, 10), straight(30, 3.5, 0), straight(-9, 3.5, 13)])
def test_a_policy_that_swerves_into_somebody_is_at_fault(other):
    blame = verdict(road(other), lambda time, ego: (0.0, 0.05 if time >= 2 else 0.0))
    assert (blame.at_fault, blame.cause, blame.situation) == (True, Cause.LEFT_LANE, Situation.EGO_CHANGES_LANE)
    assert blame.margin == pytest.approx(3.5 - 1 - 0.926, abs=0.1)


def test_a_policy_that_has_long_been_on_the_wrong_side_is_at_fault():
    def overtake(time, ego):
        return 0.0, float(np.clip(0.02 * (3.5 - ego["y"]) - 0.3 * ego["sin"], -0.03, 0.03))

    blame = verdict(road(straight(160, 3.5, -10), lanes=[LANES[0], [(400, 3.5), (-100, 3.5)]]), overtake)
    assert (blame.at_fault, blame.clause, blame.situation) == (True, Clause.LEFT_LANE, Situation.OPPOSITE_DIRECTION)


def test_a_policy_that_swerves_from_an_attacker_is_not_at_fault_if_braking_fails_too():
    scene = road(changing_lane(23, 5, 2.0), straight(45, -3.2, 0), opponents=(1,))
    blame = verdict(scene, lambda time, ego: (0.0, -0.08 if 3.0 <= time < 3.5 else 0.0))
    assert (blame.other, blame.ego_blamed, blame.at_fault) == (2, True, False)


def test_a_policy_that_brakes_for_a_pedestrian_and_then_drives_on_is_at_fault():
    """As long as it brakes there is no collision course, and afterwards a driver who had to notice would be late."""
    kinds, sizes = [TrackKind.VEHICLE, TrackKind.PEDESTRIAN], [(4, 2, 1.5), (0.5, 0.5, 1.8)]
    scene = road(straight(30, -2.4, 0, 0.6), kinds=kinds, sizes=sizes)
    blame = verdict(scene, pedal((0.0, -2.0), (3.3, 0.5)))
    assert (blame.at_fault, blame.cause) == (True, Cause.RELEASED_BRAKE)


def waiting_to_cross(other, *more, **fields):
    """The ego waits with its front 3 m before the crossing road's lane."""
    ego = np.column_stack([54.7 + 1.25 * np.maximum(TIMES - 5, 0) ** 2, np.zeros(91)])
    return road(other, *more, ego=ego, **fields)


@pytest.mark.parametrize("policy", [pedal((2.0, 2.5)), pedal((2.0, 2.5), (3.4, -6.0))], ids=["goes", "stops"])
def test_a_policy_that_pulls_out_in_front_of_somebody_is_at_fault(policy):
    blame = verdict(waiting_to_cross(straight(60, -52, 0, 12)), policy)
    assert (blame.at_fault, blame.clause, blame.cause) == (True, Clause.CROSSED_PATH, Cause.ENTERED_GAP)
    assert blame.situation == Situation.CROSSING_PATHS
    assert blame.contact in (Contact.SIDE_WITHIN_LANE, Contact.EGO_STOPPED)  # nuPlan alone would acquit.


def test_an_ego_that_waits_makes_no_conflict():
    other = straight(60, -52, 0, 12)
    other[:, 0] = changing_lane(0, 0, 2.0, start=58.2, end=57.5)[:, 1]
    blame = verdict(waiting_to_cross(other, lanes=[LANES[0], [(58.2, -200), (58.2, 200)]]))
    assert (blame.ego_blamed, blame.clause) == (False, Clause.NONE)


def test_pulling_out_in_front_of_somebody_who_speeds_makes_no_conflict():
    blame = verdict(waiting_to_cross(straight(60, -95, 0, 22)), pedal((2.0, 2.5)))
    assert (blame.at_fault, blame.clause, blame.broken_rules) == (False, Clause.NONE, (TrafficRule.SPEED_LIMIT,))


def test_pulling_out_in_front_of_somebody_hidden_makes_no_conflict():
    sizes = [(4, 2, 1.5), (4, 2, 1.5), (3, 40, 3)]
    blame = verdict(
        waiting_to_cross(straight(60, -52, 0, 12), straight(57.3, -21.2, 0), sizes=sizes), pedal((2.0, 2.5))
    )
    assert (blame.other, blame.at_fault, blame.clause) == (1, False, Clause.NONE)


def test_a_route_that_changes_lane_does_not_excuse_the_policy():
    scene = road(straight(-1, 3.5, 10), ego=changing_lane(0, 10, 3.0, start=0.0, end=3.5))
    blame = verdict(scene, autopilot="idm")
    assert (blame.at_fault, blame.cause, blame.situation) == (True, Cause.LEFT_LANE, Situation.EGO_CHANGES_LANE)


@pytest.mark.parametrize("is_egos_light", [True, False])
def test_whoever_runs_the_red_light_is_to_blame(is_egos_light):
    """The other's front hits the ego's side, for which nuPlan does not blame the ego."""
    states = np.full((1, 91), LightState.STOP)
    states[0, 70:] = LightState.GO
    lane, stop = ("SURFACE_STREET0", (52, 0, 0)) if is_egos_light else ("SURFACE_STREET3", (60, -8, 0))
    waits = np.column_stack([np.interp(TIMES, [0, 4.5, 7.5, 9], [0, 45, 45, 75]), np.zeros(91)])
    blame = verdict(
        road(straight(60, -63.5, 0, 10), ego=waits, lights=Lights((lane,), np.array([stop], float), states))
    )
    assert blame.contact == Contact.SIDE_WITHIN_LANE
    assert blame.at_fault == is_egos_light
    assert blame.cause == (Cause.RAN_RED if is_egos_light else Cause.WAS_HIT)
    assert (TrafficRule.RED_LIGHT in blame.broken_rules) != is_egos_light


def test_an_emergency_stop_in_a_bend_is_no_swerve():
    angles = 15 * TIMES / 25
    bend = 25 * np.column_stack([np.sin(angles), 1 - np.cos(angles)])
    outer = np.array([0, 25]) + (bend - [0, 25]) * 28.5 / 25
    oncoming = outer[np.clip(50 - np.arange(91), 0, None)]
    task = play(road(oncoming, ego=bend, lanes=[bend, outer[::-1]], limit=20), pedal((0.0, -9.0)))
    blame = judge_of(task).explain(task.engine, 0)
    assert (blame.contact, blame.at_fault) == (Contact.EGO_STOPPED, False)
