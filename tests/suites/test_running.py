"""`adv suite`, with drivers whose results can be worked out by hand."""

import csv
import dataclasses
import json
import math
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import adv_algos
from adv_algos.evaluation.policies import load_policy
from adv_algos.jobs.junit import Check, junit_xml
from adv_algos.suites import boundary, players, playing
from adv_algos.suites.playing import play
from adv_envs import Command, Planner
from adv_envs.errors import InputError
from adv_envs.scenes.suites import NCAP, R157, Body, Case, Family, RoadUser, timeline

FAMILIES = {family.name: family for suite in (NCAP, R157) for family in suite.families}
FEW = ("--family", "deceleration", "--range", "ego_kmh=72", "decel_g=0.1,0.9", "--no-refine")


def commanding(acceleration, curvature=0.0):
    class Steady(Planner):
        def plan(self, view):
            return Command(acceleration, curvature)

    return Steady


def brakes(observations):
    return np.tile([0.0, -1.0], (len(observations), 1))


def senses_everything(observations):
    return np.column_stack([np.zeros(len(observations)), -0.1 - 0.1 * np.sin(observations.sum(axis=1)) ** 2])


def play_cases(policy, suite, family, grid, **options):
    loaded = load_policy(policy)
    player = players.make_player(policy, loaded, players.environment_of(loaded, None), {}, suite, 0)
    return play(player, suite, FAMILIES.get(family, family), grid, **options)


def rows_of(folder):
    with open(folder / "cases.csv", newline="") as file:
        return list(csv.DictReader(file))


def wall(ego_kmh, gap_m=50.0, y=0.0):
    """A barrier stands ahead."""
    return Case(speed=ego_kmh / 3.6, seconds=12, targets=[RoadUser(Body(1, 2), x=4.358 / 2 + gap_m + 0.5, y=y)])


WALL = Family(
    name="wall",
    axes={"ego_kmh": [36, 72, 108]},
    case=wall,
    twin=lambda ego_kmh: wall(ego_kmh, y=3.5),
    longitudinal=True,
)


@pytest.mark.parametrize("family", NCAP.families, ids=lambda family: family.name)
def test_in_the_engine_a_driver_that_keeps_its_speed_crashes_in_every_case_and_in_no_twin(family):
    runs = play_cases("replay", NCAP, family, family.grid()).runs
    twins = play_cases("replay", NCAP, family, family.twin_grid(family.grid()), twins=True).runs
    assert {run.outcome for run in runs} == {"crash"}
    assert {run.outcome for run in twins} == {"avoided"}


def test_the_impact_speed_is_that_at_the_first_contact_and_the_hold_delays_the_braking():
    # At 50 km/h the test begins after 0.7 s, with 55.5 m left. Braking at 1.5 m/s^2 leaves this speed.
    speed = 50 / 3.6
    left = 5 * speed - 4.21 - 0.7 * speed
    (run,) = play_cases(commanding(-1.5), NCAP, "CCRs", [{"ego_kmh": 50, "location_pct": 50}]).runs
    assert run.impact_speed == pytest.approx(math.sqrt(speed**2 - 2 * 1.5 * left), abs=0.06)
    (run,) = play_cases(commanding(0.0), NCAP, "CCRm", [{"ego_kmh": 130, "location_pct": 0}]).runs
    assert (run.impact_speed, run.seconds) == pytest.approx((60 / 3.6, (5 * 130 - 4.21 * 3.6) / 60), abs=0.01)


def test_a_contact_between_two_steps_is_a_crash():
    def darting(ego_kmh):
        # The boxes overlap only from 0.42 s to 0.48 s.
        y = 50 * (timeline(2) - 0.45)
        return Case(speed=ego_kmh / 3.6, seconds=2, targets=[RoadUser(Body(1, 3 - 1.815), x=2.0, y=y)])

    family = Family(name="darting", axes={"ego_kmh": [18]}, case=darting, twin=darting)
    (run,) = play_cases("replay", NCAP, family, family.grid()).runs
    assert (run.outcome, run.seconds) == ("crash", pytest.approx(0.42, abs=0.001))


def test_parking_and_leaving_the_road_pass_nothing(tmp_path):
    chosen = {"families": ["CCRs", "CPNA", "CCFtap"], "ranges": {"ego_kmh": 20, "location_pct": 50, "target_kmh": 30}}
    parked = adv_algos.suite("ncap", brakes, tmp_path / "parked", **chosen).counts
    assert (parked.passed, parked.crashes, parked.failed_by_twin) == (0, 0, parked.cases)
    swerving = adv_algos.suite("ncap", commanding(0.0, -0.1), tmp_path / "swerving", **chosen).counts
    assert (swerving.passed, swerving.off_road) == (0, swerving.cases)


def test_one_emergency_stop_for_nothing_fails_a_twin_although_the_speed_stays_high():
    class Startled(Planner):
        def plan(self, view):
            return Command(-7.0 if view.time < 1 else 0.0)

    (run,) = play_cases(Startled, R157, "deceleration", [{"ego_kmh": 120}], twins=True).runs
    assert run.least_speed > 0.75 * 120 / 3.6
    assert run.outcome == "braked"


def test_a_twin_on_an_empty_road_is_driven_to_its_end():
    family = dataclasses.replace(WALL, twin=lambda: Case(speed=10, seconds=12, targets=[]))
    (run,) = play_cases(commanding(-0.5), NCAP, family, [{}], twins=True, record=True).runs
    assert (run.outcome, run.seconds) == ("braked", 12)


def test_a_policy_that_slows_down_and_then_drives_into_the_lead_crashes():
    class Impatient(Planner):
        def plan(self, view):
            return Command(-5.0 if view.time < 3 else 2.0)

    case = {"ego_kmh": 40, "other_kmh": 10, "distance_m": 20, "lateral_mps": 1.5}
    assert play_cases(Impatient, R157, "cut_in", [case]).runs[0].outcome == "crash"


def test_the_boundary_closes_in_on_the_speed_from_which_braking_is_too_late(tmp_path):
    (result,) = adv_algos.suite("ncap", commanding(-6.0), tmp_path, families=WALL).families
    assert [case.run.outcome for case in result.cases] == ["avoided", "avoided", "crash"]
    (point,) = result.boundary
    assert point.avoided_at < 3.6 * math.sqrt(2 * 6 * 50) < point.failed_at
    assert point.failed_at - point.avoided_at == 36 / 16


@settings(max_examples=40)
@given(st.lists(st.booleans(), min_size=1, max_size=12))
def test_the_search_starts_at_the_outermost_changes_of_a_line(avoided):
    points = boundary.neighbours_that_differ([{"x": float(x)} for x in range(len(avoided))], avoided, "x")
    changes = np.flatnonzero(np.diff(avoided)).tolist()
    assert [min(point.avoided_at, point.failed_at) for point in points] == sorted({*changes[:1], *changes[-1:]})
    assert all(avoided[int(point.avoided_at)] and not avoided[int(point.failed_at)] for point in points)


def test_cases_that_share_a_packed_map_play_as_they_do_by_themselves(monkeypatch):
    grid = [{"ego_kmh": 90, "distance_m": distance, "lateral_mps": 1.5} for distance in (2, 22, 42, 62)]
    shared = play_cases(senses_everything, R157, "cut_out", grid, record=True)
    monkeypatch.setattr(playing, "pack_cases", lambda bank, scenes: None)
    assert play_cases(senses_everything, R157, "cut_out", grid, record=True) == shared
    assert len({run.seconds for run in shared.runs}) > 1


def test_a_clip_gives_back_the_run():
    point = {"ego_kmh": 20, "target_kmh": 45}
    clips = play_cases("replay", NCAP, "CCFtap", [point], record=True).clips
    scene, poses = NCAP.entry(FAMILIES["CCFtap"], point).load(), clips.poses(0)
    count = poses.shape[2]
    assert np.abs(poses[:, :2].transpose(0, 2, 1) - scene.positions[:, :count]).max() < 0.06
    assert np.abs(poses[:, 2] - scene.headings[:, :count]).max() < 0.02


def test_a_follower_plays_the_longitudinal_families_and_keeps_to_the_tests_speed(tmp_path):
    ranges = {"ego_kmh": [50], "location_pct": [50]}
    result = adv_algos.suite("ncap", "ideal", tmp_path / "ideal", ranges=ranges)
    assert [family.name for family in result.families] == ["CCRs", "CCRm", "CCRb"]
    assert result.counts.crashes == 0
    assert "CPNA" in result.settings.left_out
    eager = adv_algos.suite(
        "ncap", lambda rows: np.ones(len(rows)), tmp_path / "eager", "ACCFollower-v0", families="CCRs", ranges=ranges
    )
    assert eager.families[0].cases[0].run.impact_speed == pytest.approx(50 / 3.6, abs=0.05)
    with pytest.raises(InputError, match="cannot play CPNA"):
        adv_algos.suite("ncap", "ideal", tmp_path / "walker", families=["CPNA"])


def test_the_command_writes_its_files_and_gates(adv, tmp_path):
    status, out, err = adv("suite", "r157", "replay", "--out", tmp_path, *FEW, "--json", "--max-preventable", 0.5)
    assert status == 1
    assert "2 of 2 cases fail although a reference driver avoids them" in err
    assert json.loads(out)["passed"] is False
    gentle, hard = rows_of(tmp_path)
    assert (hard["family"], hard["ego_kmh"], hard["decel_g"], hard["crash"]) == ("deceleration", "72", "0.9", "1")
    assert (hard["careful_crash"], hard["twin_outcome"]) == ("0", "avoided")
    assert float(gentle["impact_speed"]) == pytest.approx(math.sqrt(2 * 0.981 * 40), abs=0.06)
    failures = ElementTree.parse(tmp_path / "junit.xml").findall("testsuite/testcase[failure]")
    assert [case.get("name") for case in failures] == ["ego_kmh=72 decel_g=0.1", "ego_kmh=72 decel_g=0.9"]
    assert adv_algos.load_suite(tmp_path).counts.crashes == 2

    status, _, err = adv("suite", "r157", "idm", "--out", tmp_path, *FEW)
    assert (status, "it holds a finished result" in err) == (2, True)
    (tmp_path / "notes.txt").write_text("mine")
    assert adv("suite", "r157", "idm", "--out", tmp_path, *FEW, "--overwrite", "--fail-above", 0)[0] == 0
    assert {path.name for path in tmp_path.iterdir()} >= {"notes.txt", "suite.json"}
    assert adv_algos.load_suite(tmp_path).counts.passed == 2


def test_a_crash_that_no_driver_of_the_study_avoids_is_skipped_in_junit(tmp_path):
    ranges = {"ego_kmh": 130, "distance_m": 2, "lateral_mps": 0.1}
    result = adv_algos.suite("r157", "idm", tmp_path, families="cut_out", ranges=ranges)
    assert (result.counts.crashes, result.counts.preventable) == (1, 0)
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("skipped") == "1"
    assert adv_algos.load_suite(tmp_path) == result


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("idm", "--range", "ego_kmh"), 2, "is not NAME=VALUES"),
        (("idm", "--range", "ego_kmh=60:10:5"), 2, "is not first:last:step"),
        (("idm", "--range", "ego_kmh=10:60:1e-9"), 2, "at most 200,000 steps"),
        (("idm", "--range", "side=up"), 2, "side='up' is unknown"),
        (("idm", "--range", "ego_kmh=50"), 2, "ego_kmh of CCFtap must be a number from 5.0 to 25.0"),
        (("idm", "--family", "math:pi"), 2, "Give an adv_envs.scenes.suites.Family"),
        (("idm", "--env-kwargs", "traffic:reactive"), 2, "A suite has no argument 'traffic'"),
        (("idm", "--env-kwargs", "vehicle:dict(length=9)"), 2, "set the car's size and top speed"),
        (("idm", "--fail-above", "5"), 2, "a fraction"),
        (("scripted",), 2, "cannot test 'scripted' on AdvACC-v0"),
        (("math:sqrt", "--family", "CPFA"), 3, "raised TypeError"),
    ],
)
def test_bad_input_is_refused_before_a_folder_exists(adv, tmp_path, arguments, status, message):
    result = adv("suite", "ncap", *arguments, "--out", tmp_path / "out")
    assert (result[0], message in result[2]) == (status, True), result[2]
    assert not (tmp_path / "out").exists()


def test_another_programs_suite_json_is_kept(adv, tmp_path):
    (tmp_path / "suite.json").write_text("[]")
    status, _, err = adv("suite", "r157", "idm", "--out", tmp_path, *FEW, "--overwrite")
    assert (status, "is not from this command" in err) == (2, True)
    assert (tmp_path / "suite.json").read_text() == "[]"


@settings(max_examples=40)
@given(st.text())
def test_any_text_leaves_a_junit_file_well_formed(text):
    root = ElementTree.fromstring(junit_xml(text, {text: [Check(text, failure=text), Check("fine")]}))
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
