"""The verdict on a follower's crash, in constructed cases and against closed-form kinematics."""

import numpy as np
import pytest

from adv_envs.acc.blame import judge_follower
from adv_envs.acc.config import AdvACCConfig, FollowerConfig
from adv_envs.acc.feasibility import first_lead_breach
from adv_envs.acc.playback import PlaybackTask, Variation
from adv_envs.acc.references import Recording
from adv_envs.acc.task import AdvACCTask, FollowerTask

DT, G = 0.04, 9.81


def pedal_for(acceleration, speed):
    force = acceleration + 0.0005 * speed**2
    return np.clip(force / np.where(force > 0, 2.2, 10.0), -1, 1)


def cruising(time, gap, speed, lead_speed):
    return 0.0


def crash(gap, speed, lead_speed, lead=lambda time: 0.0, follower=cruising, friction=1.0, slowest=0.0, feasible=True):
    """Play two functions that give accelerations against each other, until they crash."""

    def pedals(observations):
        closing, headway, speed, _ = observations[0].tolist()
        wanted = follower(DT * world["ticks"], headway * max(speed, 1), speed, speed + closing)
        return pedal_for(wanted, speed).reshape(1, 1)

    task = AdvACCTask(1, AdvACCConfig(follower=pedals, record=True, feasible_lead=feasible, max_episode_steps=1500))
    task.reset(task.all_worlds)
    world = task.episodes[0]
    world["gap"], world["speed"], world["lead_speed"] = gap, speed, lead_speed
    world["friction"], world["lead_slowest"] = friction, slowest
    while len(task.running()):
        wanted = lead(DT * world["ticks"])
        task.step([[wanted / (2 if wanted > 0 else 6)]])
    assert world["terminated"]
    recording = Recording.of(task, 0)
    for name, value in (("gap", gap), ("speed", speed), ("lead_speed", lead_speed)):
        recording.trace[name][0] = value  # The reset recorded the standard start.
    return recording


def brakes_at(start, deceleration=6.0):
    return lambda time: -deceleration if time >= start else 0.0


def answers(recording):
    blame = judge_follower(recording).blame
    return blame.could_happen, blame.ego_blamed, blame.careful_avoids, blame.at_fault


def test_running_into_a_braking_lead_is_at_fault():
    recording = crash(50, 25, 25, brakes_at(2))
    blame = judge_follower(recording).blame
    assert answers(recording) == (True, True, True, True)
    assert (blame.situation, blame.cause, blame.braking_step) == ("lead braking", "did not brake", None)
    assert (blame.fsm_avoids, blame.rss_avoids) == (True, True)
    # The lead reaches 5 m/s^2 after 0.4 s, and the trigger comes 0.4 s after the driver has seen that.
    assert 2.8 <= DT * blame.trigger_step <= 3.1
    assert blame.delta_v == pytest.approx((25 - recording.trace["lead_speed"][-1]) / 2, abs=0.01)
    assert blame.poses.other[0] - blame.poses.ego[0] - 4.5 == pytest.approx(recording.trace["gap"][-1], abs=1e-4)


@pytest.mark.parametrize(
    ("follower", "cause"),
    [
        (lambda time, *state: 1.0 if time > 2 else 0.0, "sped up"),
        (lambda time, *state: -8.0 if time > 5 else 0.0, "braked late"),
        (lambda time, *state: -2.0 if time > 2.5 else 0.0, "braked too gently"),
        (lambda time, *state: -4.0 if 2.5 < time < 3.5 else 0.0, "released the brake"),
    ],
)
def test_the_cause_names_what_the_follower_did(follower, cause):
    blame = judge_follower(crash(50, 25, 25, brakes_at(2), follower)).blame
    assert (blame.at_fault, blame.cause) == (True, cause)


@pytest.mark.parametrize(
    ("lead_speed", "situation", "contact"),
    [(0, "lead stopped", "the other stood still"), (12, "lead slower", "at the ego's front")],
)
def test_the_situation_and_nuplans_row_follow_from_the_leads_speed(lead_speed, situation, contact):
    blame = judge_follower(crash(120, 25, lead_speed)).blame
    assert (blame.at_fault, blame.situation, blame.contact) == (True, situation, contact)


def test_a_follower_that_all_but_stands_is_not_blamed():
    recording = crash(0.05, 0.04, 0)
    assert not answers(recording)[1]
    assert judge_follower(recording).blame.cause == "was hit"


@pytest.mark.parametrize(
    ("lead", "friction", "words"),
    [
        (brakes_at(2), 1.0, "changed its acceleration faster than it could at 2.2 s"),
        (lambda time: -np.clip(3 * (time - 1), 0, 5), 0.4, "needed more grip than the road has at 2.6 s"),
    ],
)
def test_a_lead_that_no_real_car_can_match_acquits_the_follower(lead, friction, words):
    unreal = judge_follower(crash(60, 25, 25, lead, friction=friction, slowest=5, feasible=False)).blame
    assert (unreal.could_happen, unreal.at_fault, unreal.why_impossible) == (False, False, f"the lead {words}")
    assert answers(crash(60, 25, 25, lead, friction=friction, slowest=5))[0]


@pytest.mark.parametrize(
    ("peak", "jerk", "deed"),
    [
        (-6.9, 12.5, None),
        (2.9, 12.5, None),
        (-7.5, 5, "braked harder than it could"),
        (3.3, 5, "accelerated harder than it could"),
        (-6.9, 15, "changed its acceleration faster than it could"),
    ],
)
def test_the_leads_limits_are_a_real_vehicles(peak, jerk, deed):
    accelerations = np.sign(peak) * np.minimum(jerk * DT * np.arange(75), abs(peak))
    breach = first_lead_breach(25 + DT * np.cumsum(accelerations), friction=1.0)
    assert (breach and breach.deed) == deed


@pytest.mark.parametrize("lead", ["naturalistic", "random_lead", "scripted"])
def test_a_feasible_lead_keeps_the_limits_in_every_tick(lead):
    config = FollowerConfig(lead=lead, autopilot="idm", feasible_lead=True, record=True, action_repeat=7500)
    task = FollowerTask(24, config)
    task.seed(list(range(24)))
    task.reset(task.all_worlds)
    task.step(np.zeros((24, 1)))
    used = []
    for world, friction in enumerate(task.episodes["friction"]):
        speeds = task.trace(world)["lead_speed"].astype(float)
        accelerations = np.diff(speeds) / DT
        assert np.abs(np.diff(accelerations)).max() / DT < 12.66
        assert first_lead_breach(speeds, friction) is None
        used.append(-accelerations.min() / min(6, G * friction))
    assert (0.4 if lead == "naturalistic" else 0.99) < max(used) < 1.001


def test_a_danger_that_leaves_the_careful_driver_no_time_acquits_the_follower():
    recording = crash(20, 25, 5)
    assert answers(recording) == (True, True, False, False)
    assert judge_follower(recording).blame.cause == "had no time"


@pytest.mark.parametrize(("friction", "avoids"), [(1.0, True), (0.4, False)])
def test_the_careful_driver_has_the_same_road(friction, avoids):
    assert answers(crash(60, 30, 12, friction=friction))[2] == avoids


def test_a_follower_that_closed_in_until_no_braking_helps_is_at_fault():
    def tailgating(time, gap, speed, lead_speed):
        return -10.0 if time > 21.3 else np.clip(0.3 * (gap - 4) + 1.2 * (lead_speed - speed), -1, 1)

    verdict = judge_follower(crash(50, 25, 25, brakes_at(20), tailgating))
    blame = verdict.blame
    assert (blame.at_fault, blame.cause) == (True, "followed too closely")
    assert DT * blame.takeover_step < 8
    assert verdict.careful_run.ticks["gap"][round(20 / DT)] > 25  # RSS asks for 29 m at these speeds.


def test_a_follower_that_was_put_too_close_is_not_at_fault():
    assert answers(crash(4, 25, 25, brakes_at(0.2))) == (True, True, False, False)


def test_a_follower_that_was_too_fast_to_stop_within_sight_is_at_fault():
    blame = judge_follower(crash(300, 50, 12, friction=0.4)).blame
    assert (blame.at_fault, blame.cause) == (True, "drove too fast")
    assert DT * blame.sight_step == pytest.approx((300 + 4.5 - 150) / 38, abs=0.05)


@pytest.mark.parametrize("seed", range(12))
def test_the_careful_drivers_margin_is_that_of_closed_form_kinematics(seed):
    rng = np.random.default_rng(seed)
    speed, lead_speed, friction = rng.uniform(24, 30), rng.uniform(5, 15), rng.uniform(0.4, 1)
    closing, braking = speed - lead_speed, G * min(0.774, friction)
    gap = closing * rng.uniform(1.8, 3.0)  # The danger is there from the start.
    verdict = judge_follower(crash(gap, speed, lead_speed, friction=friction))
    assert verdict.blame.clause == "none"
    # It notices in 0.4 s and reacts in 0.75 s. The brakes build up at 12.65 m/s^3, and lag by two ticks.
    left = gap - closing * (0.4 + 0.75 + braking / 12.65 / 2 + 2 * DT)
    least_gap = left - closing**2 / (2 * braking)
    margin = verdict.blame.margin
    assert (margin if margin > 0 else -(margin**2) / (2 * braking)) == pytest.approx(least_gap, abs=0.04 * closing)


@pytest.mark.parametrize(
    ("variation", "start", "braking"),
    [(Variation(), 2.0, 4.0), (Variation(delay=1.0, stretch=1.5, strength=0.5), 4.0, 2.0)],
)
def test_a_lead_is_played_back_with_its_variation(variation, start, braking):
    recording = crash(40, 24, 25, brakes_at(2, 4.0), friction=0.6)
    task = PlaybackTask([(recording, variation)], FollowerConfig(record=True, feasible_lead=True))
    task.reset(task.all_worlds)
    while len(task.running()):
        task.step(pedal_for(0.0, task.episodes["speed"])[:, None])
    trace = task.trace(0)
    assert (trace["gap"][0], trace["speed"][0], task.episodes["friction"][0]) == (40, 24, 0.6)
    assert trace["time"][np.argmax(trace["lead_acceleration"] < 0)] == pytest.approx(start, abs=0.1)
    assert trace["lead_acceleration"][-1] == pytest.approx(-braking)
    if variation == Variation():
        np.testing.assert_allclose(trace["gap"], recording.trace["gap"], atol=1e-3)
