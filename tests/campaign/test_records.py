"""The records of a campaign, and what is built from them."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import adv_algos
from adv_algos.campaign.driving.attacks import Attack, Played
from adv_algos.campaign.driving.recorder import crash_key
from adv_algos.campaign.encoding import decode, encode
from adv_algos.campaign.following import failures as following_failures
from adv_algos.campaign.leaderboard import leaderboard
from adv_algos.campaign.records import Approach, Encounter, FollowingEpisode
from adv_algos.campaign.replay_records import EscapeActions
from adv_algos.campaign.report import Report, as_json
from adv_algos.campaign.summary import compare_on_same_attacks
from adv_envs import load_scenes
from adv_envs.adversaries import Adversary
from adv_envs.errors import InputError
from adv_envs.scenes import LaneKind, TrackKind
from adv_envs.sim.map.lanes import _lane_segments
from adv_envs.sim.poses import track_poses
from tests.campaign.support import Idle, alley, cruise
from tests.support import lines, make_scene, make_task, play, straight

OLD_CAMPAIGN = Path(__file__).parents[1] / "stored" / "0.2.0" / "attack"


def through_json(record):
    return decode(type(record), json.loads(json.dumps(encode(record))))


@given(arrays(np.float32, (3, 2), elements=st.floats(allow_nan=False, allow_infinity=False, width=32)))
def test_actions_keep_their_bits_in_a_file(actions):
    assert through_json(EscapeActions(step=0, actions=actions, arrives=True)).actions.tobytes() == actions.tobytes()


def test_a_report_reads_into_records_and_writes_the_same_file(tmp_path):
    scene = alley(straight(30, 0, 0), id="caf\u00e9")
    values = adv_algos.attack(cruise, tmp_path, data=scene, adversaries=Idle(), budget=1, compare="idm")
    assert values["crashes"][0]["replay"]["plans"] == []
    assert as_json(decode(Report, values)) == (tmp_path / "report.json").read_bytes()


@pytest.mark.parametrize(("field", "value"), [("actions", [[0, "left"]]), ("aim", 3), ("aim", "AAAA"), ("seed", None)])
def test_replaying_a_damaged_crash_names_the_field(field, value):
    report = adv_algos.load_report(OLD_CAMPAIGN)
    report["crashes"][0]["replay"][field] = value
    with pytest.raises(InputError, match=rf"report is damaged \(replay.*\.{field}: "):
        adv_algos.replay_crash(OLD_CAMPAIGN, 0, report=report)


@pytest.mark.parametrize(("first_worse", "second_worse"), [(0, 0), (1, 0), (6, 0), (3, 3), (2, 9), (40, 21)])
def test_the_sign_test_is_the_exact_two_sided_one(first_worse, second_worse):
    outcomes = [(True, False)] * first_worse + [(False, True)] * second_worse + [(True, True)]
    fields = {"aimed_at": 0, "adversary": "a", "attacked": True, "crash_id": None, "verdict": None, "in_band": 0.0}
    fields["at_fault"] = False
    episodes = [
        FollowingEpisode(scene=scene, policy=policy, attempt=attempt, crash=crash, is_success=not crash, **fields)
        for scene, crashes in enumerate(outcomes)
        for policy, crash in enumerate(crashes)
        for attempt in range(2)
    ]
    same = compare_on_same_attacks(episodes)
    n_scenes = first_worse + second_worse
    tail = sum(math.comb(n_scenes, count) for count in range(min(first_worse, second_worse) + 1)) / 2**n_scenes
    assert same.p_value == pytest.approx(min(2 * tail, 1), rel=1e-12)
    assert same.only_first == 2 * first_worse
    assert same.scenes_second_worse == second_worse
    assert same.both == 2


def two_attackers(car_y, pedestrian_x):
    """Return a scene with a car that passes the ego, and a pedestrian who stands on the ego's path."""
    kinds = [TrackKind.VEHICLE, TrackKind.VEHICLE, TrackKind.PEDESTRIAN]
    return make_scene(straight(0, 0, 10), straight(0, car_y, 12), straight(pedestrian_x, 0, 0), kinds=kinds)


class Pair(Adversary):
    """Moves both other road users of a scene to where they are in `two_attackers(5, 30)`."""

    def attack(self, engine, worlds, memory):
        for world in worlds:
            engine.set_plans(world, {track: track_poses(two_attackers(5, 30), track) for track in (1, 2)})


def test_a_failure_holds_the_plans_of_all_attackers(tmp_path):
    logged = two_attackers(car_y=20, pedestrian_x=200)
    (crash,) = adv_algos.attack(cruise, tmp_path, data=logged, adversaries=Pair(), budget=1)["crashes"]
    assert crash["with_opponent"]
    assert crash["other_kind"] == "pedestrian"
    assert crash["replay"]["opponent"] == 1
    assert [plan["track"] for plan in crash["replay"]["plans"]] == [2]

    (failure,) = load_scenes(tmp_path / crash["file"])
    assert failure.opponents == (1, 2)
    assert failure.kinds[2] == TrackKind.PEDESTRIAN
    np.testing.assert_allclose(failure.positions, two_attackers(car_y=5, pedestrian_x=30).positions, atol=1e-4)
    assert failure.crash.paths.n_steps - 1 == round(10 * crash["time"])


def test_of_two_road_users_touched_at_once_the_stored_scene_names_the_same(tmp_path):
    class BesideTheOther(Adversary):
        def attack(self, engine, worlds, memory):
            engine.set_plans(0, {2: track_poses(make_scene(straight(0, 0, 10), straight(30, 1.1, 0)), 1)})

    logged = make_scene(straight(0, 0, 10), straight(30, -1.1, 0), straight(30, 9, 0))
    report = adv_algos.attack(cruise, tmp_path, data=logged, adversaries=BesideTheOther(), budget=1)
    assert [crash["other"] for crash in report["crashes"]] == ["1", "2"]
    assert adv_algos.replay_crash(tmp_path, 1)["crash_with"] == 2


def test_the_lanes_that_a_verdict_reads_do_not_depend_on_those_cropped_away():
    bend = [(30 * math.sin(angle), 30 - 30 * math.cos(angle)) for angle in np.linspace(0, 1.5, 90)]
    alone, among_others = (
        _lane_segments(make_scene(straight(0, 0, 10), lanes=lines(LaneKind.SURFACE_STREET, *others, bend)))
        for others in ([], [[(0, 500), (0.7, 500)]])
    )
    np.testing.assert_array_equal(among_others[1:], alone)


@pytest.mark.parametrize("plan", [0, 1])
def test_a_crash_is_new_if_any_plan_differs_before_the_contact(plan):
    task = make_task(two_attackers(car_y=20, pedestrian_x=200), adversary=Pair())
    contact = len(play(task, (0, 0.06))[0])
    encounter = Encounter(scene=0, policy=0, aimed_at=0, adversary="pair")
    played = Played(encounter=encounter, attack=Attack(0, 0), engine=task.engine, actions=cruise(range(contact)))
    key = crash_key(played, 2)
    task.engine.worlds.plans["x"][0, plan, contact + 1] += 1
    assert crash_key(played, 2) == key
    task.engine.worlds.plans["x"][0, plan, contact] += 1
    assert crash_key(played, 2) != key


def test_a_leaderboard_ranks_only_policies_that_drive_and_corrects_for_its_many_tests():
    failing = {"worst": range(12), "parks": [], "best": range(2), "equal": range(1, 3)}
    fields = {"adversary": "a", "attempt": 0, "attacked": True, "crash_id": None, "verdict": None, "in_band": 0.0}
    episodes = [
        FollowingEpisode(
            scene=scene, policy=n, aimed_at=n, is_success=True, crash=scene in bad, at_fault=scene in bad, **fields
        )
        for n, bad in enumerate(failing.values())
        for scene in range(20)
    ]
    rows = leaderboard(list(failing), [0.9, 0.0, 0.9, 0.8], episodes)
    assert [(row.name, row.rank) for row in rows] == [("best", 1), ("equal", 1), ("worst", 3), ("parks", None)]
    assert leaderboard(list(failing), [0.9] * 4, episodes, cut_short={1})[-1].name == "parks"
    against_worst = rows[0].versus[0]
    assert against_worst.only_other == 10
    # Of the six pairs, only that of 12 scenes to none has a lower p-value.
    assert against_worst.p_value == pytest.approx(5 * 2 / 2**10)


def test_a_followers_failure_has_the_simulated_states():
    times = 0.04 * np.arange(51)  # The lead brakes at 3 m/s^2 for 2 s, and is hit 2 cm deep.
    approach = Approach(gaps=5.98 - 1.5 * times**2, speeds=np.full(51, 20.003), lead_speeds=20.003 - 3 * times)
    paths = following_failures.failure_scene("0-start-0", approach, 10.0, attacked=True).crash.paths
    steps = 0.1 * np.arange(21)
    follower_x, lead_x = paths.positions[:, :, 0]
    np.testing.assert_allclose(np.diff(follower_x), 2.0003, atol=1e-9)
    np.testing.assert_allclose(lead_x - follower_x - 4.5, 5.98 - 1.5 * steps**2, atol=1e-3)
    np.testing.assert_allclose(paths.velocities[1, :, 0], 20.003 - 3 * steps, atol=1e-5)
