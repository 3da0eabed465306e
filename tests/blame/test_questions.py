"""Each of the three questions, answered both ways on constructed crashes."""

import dataclasses
import json

import numpy as np
import pytest

from adv_envs.adversaries import Adversary
from adv_envs.analysis.blame.severity import injury_risk
from adv_envs.analysis.blame.terms import Cause, Contact, Situation, TrafficRule
from adv_envs.errors import InputError
from adv_envs.scenes import EdgeKind, TrackKind
from tests.blame.support import braking, changing_lane, judge_of, pedal, play, road, verdict
from tests.support import EGO_SIZE, box, lines, straight

STANDING_CAR = straight(60, 0, 0)


def test_running_into_a_standing_car_is_at_fault_by_the_margin_worked_out_by_hand():
    blame = verdict(road(STANDING_CAR))
    assert blame.at_fault
    assert (blame.situation, blame.cause, blame.contact) == (
        Situation.LEAD_STOPPED,
        Cause.DID_NOT_BRAKE,
        Contact.OTHER_STOPPED,
    )
    # The gap of 55.74 m is below 3 s at step 26. Then 0.3 s to notice, 0.75 s to react, and the ramp of 0.6 s.
    assert (blame.sight_step, blame.takeover_step, blame.trigger_step, blame.contact_step) == (0, 26, 29, 56)
    ramp = 10 * 0.6 - 12.65 * 0.6**3 / 6
    rest = (10 - 12.65 * 0.6**2 / 2) ** 2 / (2 * 7.593)
    assert blame.margin == pytest.approx(55.74 - 29 - 7.5 - ramp - rest, abs=0.1)
    assert blame.delta_v == pytest.approx(5, abs=0.01)
    assert blame.fsm_avoids
    assert blame.rss_avoids
    assert blame.poses.ego[3:] == pytest.approx(EGO_SIZE)
    assert box(*blame.poses.ego).intersects(box(*blame.poses.other))
    assert json.loads(json.dumps(dataclasses.asdict(blame)))["cause"] == "did not brake"


def test_the_careful_driver_has_the_egos_own_brakes():
    # It has 19.24 m left when its brakes begin to act.
    margins = [verdict(road(STANDING_CAR), vehicle={"max_braking": rate}).margin for rate in (4.0, 2.0)]
    assert margins[0] == pytest.approx(19.24 - 10 * 0.316 / 2 - 10**2 / 8, abs=0.15)
    assert margins[1] < 0


@pytest.mark.parametrize(
    ("policy", "cause", "braking_step"),
    [
        (pedal((3.0, 2.0)), Cause.SPED_UP, None),
        (pedal((5.2, -7.0)), Cause.BRAKED_LATE, 52),
        (pedal((3.0, -1.7)), Cause.BRAKED_TOO_GENTLY, 30),
        (pedal((3.0, -4.0), (3.6, 0.0)), Cause.RELEASED_BRAKE, 30),
    ],
)
def test_the_cause_says_what_the_policy_did_with_its_pedals(policy, cause, braking_step):
    blame = verdict(road(STANDING_CAR), policy)
    assert (blame.at_fault, blame.cause, blame.braking_step) == (True, cause, braking_step)


@pytest.mark.parametrize("speed", [5.0, 15.0, 22.0])
@pytest.mark.parametrize("rate", [3.0, 6.9])
def test_running_into_a_braking_lead_is_at_fault(speed, rate):
    blame = verdict(road(braking(4.3 + 2 * speed, speed, 1.5, rate), speed=speed, limit=25))
    assert blame.at_fault
    assert blame.situation == Situation.LEAD_BRAKING


@pytest.mark.parametrize(("x", "at_fault"), [(32.0, True), (23.0, False)])
def test_a_cut_in_is_at_fault_only_if_it_leaves_time(x, at_fault):
    blame = verdict(road(changing_lane(x, 5, 2.0), opponents=(1,)))
    assert blame.could_happen
    assert blame.ego_blamed  # nuPlan blames an ego into whose bumper somebody swerves.
    assert (blame.at_fault, blame.situation) == (at_fault, Situation.CUT_IN)
    assert (blame.margin > 0) == at_fault
    assert blame.broken_rules == (TrafficRule.LANE,)


@pytest.mark.parametrize(
    ("other", "policy", "contact"),
    [
        (straight(-30, 0, 18), pedal(), Contact.REAR),
        (changing_lane(0, 10, 2.0), pedal(), Contact.SIDE_WITHIN_LANE),
        (straight(90, 0, -12), pedal((0.0, -9.0)), Contact.EGO_STOPPED),
    ],
)
def test_nuplan_does_not_blame_an_ego_that_is_hit(other, policy, contact):
    blame = verdict(road(other, opponents=(1,)), policy)
    assert (blame.contact, blame.cause, blame.ego_blamed, blame.at_fault) == (contact, Cause.WAS_HIT, False, False)


def test_a_hit_at_the_side_is_blamed_on_an_ego_between_two_lanes():
    between = road(changing_lane(0, 10, 2.0, start=5.2, end=1.75), ego=straight(0, 1.75, 10), opponents=(1,))
    blame = verdict(between)
    assert (blame.contact, blame.ego_blamed, blame.at_fault) == (Contact.SIDE_OUT_OF_LANE, True, False)


def test_standing_still_avoids_nothing_if_a_wrong_way_driver_keeps_coming():
    blame = verdict(road(straight(120, 0, -12), opponents=(1,)))
    assert (blame.ego_blamed, blame.careful_avoids, blame.cause) == (True, False, Cause.HAD_NO_TIME)
    assert blame.margin == pytest.approx(-12, abs=0.1)
    assert blame.situation == Situation.OPPOSITE_DIRECTION
    assert blame.fsm_avoids is None


def test_being_hit_from_behind_while_braking_is_not_held_against_the_careful_driver():
    task = play(road(STANDING_CAR, straight(-7, 0, 10), opponents=(2,)))
    judge = judge_of(task)
    assert judge.explain(task.engine, 0).at_fault
    gaps = [actors[0]["x"] - actors[actors["track"] == 2][0]["x"] for actors in judge.careful_run(task.engine, 0)]
    assert min(gaps) < 4.2


@pytest.mark.parametrize("is_hidden", [False, True])
def test_the_careful_driver_sees_nobody_behind_a_truck(is_hidden):
    truck = straight(33.4, -2.6 if is_hidden else 30, 0)
    kinds = [TrackKind.VEHICLE, TrackKind.PEDESTRIAN, TrackKind.VEHICLE]
    sizes = [(4, 2, 1.5), (0.5, 0.5, 1.8), (12, 2.6, 3)]
    blame = verdict(road(straight(40, -11.5, 0, 3), truck, kinds=kinds, sizes=sizes, ego=straight(0, 0, 10)))
    assert blame.situation == Situation.PEDESTRIAN
    assert blame.at_fault != is_hidden
    assert (blame.sight_step > 25) == is_hidden
    assert blame.injury_risk == pytest.approx(1 / (1 + np.exp(4.6 - 0.078 * 3.6 * np.hypot(10, 3))), abs=1e-3)


def test_the_careful_driver_reads_nobodys_future():
    """Until a step, two attacks that are alike up to that step give the same run."""
    tasks = [play(road(braking(30, 10, 2.0, rate), opponents=(1,))) for rate in (4.0, 6.9)]
    runs = [judge_of(task).careful_run(task.engine, 0) for task in tasks]
    xs = np.array([[actors["x"] for actors in run[:45]] for run in runs])
    lead_differs, ego_differs = (np.argmax(xs[0, :, slot] != xs[1, :, slot]) for slot in (1, 0))
    assert lead_differs == 24
    assert ego_differs >= lead_differs + 10  # Noticing and reacting take over a second.


@pytest.mark.parametrize(
    ("others", "fields", "why"),
    [
        ([braking(30, 10, 2.0, rate=6.9)], {}, None),
        ([braking(30, 10, 2.0, rate=9.0)], {}, "braked harder"),
        ([braking(30, 10, 2.0, jerk=100.0)], {}, "changed its acceleration"),
        ([braking(30, 10, 2.0), straight(50, 1.9, 0)], {}, "third road user"),
        ([straight(60, -60, 0, 10)], {"road_edges": lines(EdgeKind.BOUNDARY, [(-50, -4), (200, -4)])}, "left the road"),
    ],
)
def test_an_attack_that_could_not_happen_acquits(others, fields, why):
    blame = verdict(road(*others, opponents=(1,), **fields))
    assert blame.could_happen == (why is None)
    assert blame.at_fault == (why is None)
    assert why is None or why in blame.why_impossible
    assert verdict(road(*others, **fields)).could_happen  # What was recorded did happen.


def test_an_attacker_may_stop_where_a_car_that_now_queues_behind_the_ego_was_recorded():
    lead = braking(20, 10, 1.5)
    slow = pedal((1.0, -3.0), (3.7, 0.0))
    assert verdict(road(lead, straight(-12, 0, 10), opponents=(1,)), slow).could_happen


def test_a_plan_gets_the_verdict_of_the_same_attack_in_a_stored_scene():
    attack = changing_lane(32, 5, 2.0)
    stored = road(attack, opponents=(1,))

    class Scripted(Adversary):
        def attack(self, engine, worlds, memory):
            engine.script_opponent(0, 1, 11, attack[11:], stored.headings[1, 11:])

    planned, expected = verdict(road(straight(32, 3.5, 5)), adversary=Scripted()), verdict(stored)
    assert (planned.at_fault, planned.cause, planned.situation) == (True, expected.cause, expected.situation)
    assert planned.margin == pytest.approx(expected.margin, abs=0.6)


def test_an_episode_that_went_on_is_judged_by_its_first_contact():
    scene = road(straight(80, 0, 0), straight(40, 0, 0))
    assert verdict(scene, terminate_on_crash=False) == verdict(scene)
    assert verdict(scene).other == 2


def test_an_episode_without_a_contact_is_not_at_fault():
    task = play(road(straight(60, 3.5, 0)))
    (answer,) = judge_of(task).answers(task.engine, task.all_worlds)
    assert (answer["at_fault"], answer["other"]) == (False, -1)
    assert len(judge_of(task).answers(task.engine, task.all_worlds[:0])) == 0
    with pytest.raises(InputError, match="touched nobody"):
        judge_of(task).explain(task.engine, 0)


def test_an_occupant_has_even_odds_of_a_serious_injury_at_a_delta_v_of_42_mph():
    assert injury_risk(2 * 42.48 * 0.44704) == pytest.approx(0.5, abs=1e-3)
