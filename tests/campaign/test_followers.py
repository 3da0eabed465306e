"""A campaign against a follower, and its retest."""

import numpy as np
import pytest

import adv_algos
from adv_algos.campaign.retest import retest
from adv_envs.acc.config import FOLLOWERS
from adv_envs.acc.task import resolve
from adv_envs.errors import InputError

IMITATION = resolve("follower", "imitation", FOLLOWERS)
SCRIPTED = [("scripted", {"script": (20, 8)})]


def attack(policy, folder, **arguments):
    defaults = {"env_id": "AdvACC-v0", "adversaries": SCRIPTED, "budget": 3, "max_episode_steps": 3500}
    return adv_algos.attack(policy, folder, **defaults | arguments)


def flat_out(observations):
    return np.ones((len(observations), 1))


def braking(observations):
    return -flat_out(observations)


def hanging_back(observations):
    closing, headway, speed, _ = observations.T
    return np.clip(0.01 * (headway - 8) * speed + 0.3 * closing, -1, 1)[:, None]


def half_throttle(observations):
    pedals = IMITATION(observations).reshape(-1, 1)
    return np.minimum(pedals, pedals / 2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("follower")
    report = attack("imitation", folder)
    assert [crash["at_fault"] for crash in report["crashes"]] == [True] * 3
    return folder


def test_the_gentlest_escape_is_gentler_and_no_later_than_the_last(folder):
    for crash in adv_algos.load_report(folder)["crashes"]:
        gentlest = crash["gentlest_escape"]
        assert -8 < gentlest["acceleration"] < 0
        assert crash["course_time"] + 0.5 <= gentlest["time"] <= crash["last_escape_time"]


def test_leads_without_a_real_cars_limits_give_no_fault(tmp_path):
    (crash,) = attack("imitation", tmp_path, budget=1, feasible_lead=False)["crashes"]
    assert (crash["verdict"], crash["could_happen"], crash["at_fault"]) == ("avoidable", False, False)


def test_crashes_in_ordinary_traffic_have_no_opponent_and_all_crashes_replay(tmp_path):
    report = attack("idm", tmp_path, compare=flat_out, budget=1, max_episode_steps=500)
    crashes = report["crashes"]
    assert {(crash["policy"], crash["adversary"], crash["with_opponent"], crash["at_fault"]) for crash in crashes} == {
        (1, "none", False, True),
        (1, "scripted", True, True),
    }
    for crash in crashes:
        again = adv_algos.replay_crash(tmp_path, crash["id"], report=report)
        assert (again["crash"], again["time"]) == (True, pytest.approx(crash["time"]))
        assert not adv_algos.replay_crash(tmp_path, crash["id"], report=report, escape=True)["crash"]


@pytest.mark.parametrize(
    ("policy", "arguments", "status", "words"),
    [
        ("imitation", {}, "still_failing", "behind the same lead"),
        (half_throttle, {}, "still_failing", "behind a lead whose moves are"),
        (braking, {}, "fails_otherwise", "stops in ordinary traffic"),
        (hanging_back, {}, "fails_otherwise", "hangs back"),
        ("idm", {}, "fixed", "without a crash"),
        ("imitation", {"caged": True}, "fixed", "without a crash"),
    ],
)
def test_only_a_follower_that_follows_safely_passes_a_retest(folder, policy, arguments, status, words):
    result = retest(policy, folder, **arguments)
    assert result[status] == [0, 1, 2]
    assert all(words in finding["reason"] for finding in result["findings"])


@pytest.mark.parametrize(
    ("policy", "arguments", "words"), [("ppo_lead", {}, "is a lead"), ("idm", {"frictions": (1, 1)}, "frictions")]
)
def test_a_retest_refuses_a_lead_and_another_world(folder, policy, arguments, words):
    with pytest.raises(InputError, match=words):
        retest(policy, folder, **arguments)
