import json

import numpy as np
import pytest

import adv_algos
from adv_algos.evaluation.evaluate import Evaluator
from adv_envs.analysis.comfort import Discomfort
from adv_envs.analysis.conduct import HORIZON, conduct
from adv_envs.scenes import AreaKind, EdgeKind, LaneKind, Lights, LightState, TrackKind
from tests.support import EGO_SIZE, lines, make_scene, make_task, play, play_all, straight

STEPS = np.arange(91)
LANE = lines(LaneKind.SURFACE_STREET, [(-50, 0), (400, 0)])
SUDDEN_BRAKING = np.interp(STEPS, [20, 30], [15, 9])  # 6 m/s^2 from x = 30 m to 42 m


def driving(speeds):
    """Return the positions of a car that drives east at a speed for each step."""
    along = np.concatenate([[0], 0.05 * np.cumsum(speeds[1:] + speeds[:-1])])
    return np.column_stack([along, np.zeros(len(speeds))])


def light_at(x, *spells):
    """Return a light on the lane, given pairs of a first step and a state."""
    states = np.zeros((1, 91), np.int8)
    for first, state in spells:
        states[0, first:] = state
    return {"lanes": LANE, "lights": Lights(LANE.ids, np.array([[x, 0.0, 0.0]]), states)}


def replayed(scene):
    task = make_task([scene], autopilot="replay", traffic="replay")
    play(task)
    return conduct(task.engine, task.all_worlds, False)[0]


def test_a_steady_drive_on_an_empty_road_is_charged_with_nothing():
    assert replayed(make_scene(straight(0, 0, 10), lanes=LANE, speed_limits=[10])).item() == (-1, -1, -1, HORIZON, 0)


@pytest.mark.parametrize(
    ("state", "expected"),
    [(LightState.STOP, 31), (LightState.ARROW_STOP, 31), (LightState.CAUTION, -1), (LightState.GO, -1)],
)
def test_a_policy_that_does_not_wait_as_the_recorded_driver_did_enters_on_red(state, expected):
    waiting = driving(np.interp(STEPS, [0, 50, 60, 90], [10, 0, 0.01, 9]))
    task = make_task([make_scene(waiting, **light_at(30.3, (0, state), (60, LightState.GO)))], action="acceleration")
    play(task)  # It keeps 9.9 m/s.
    assert conduct(task.engine, task.all_worlds, True)["red_light_step"] == expected


def test_a_red_light_that_the_recorded_driver_crosses_does_not_count():
    assert replayed(make_scene(straight(0, 0, 10), **light_at(30.3, (0, LightState.STOP))))["red_light_step"] == -1


@pytest.mark.parametrize(
    ("steps", "speeds", "limit", "expected"),
    [
        ([0, 20], [10, 10.9], 10, -1),
        ([0, 10, 40], [9.95, 9.95, 12.95], 10, 21),
        ([0, 20, 25, 30], [10, 10, 12, 10], 10, -1),
        ([0, 5, 45], [18, 18, 10], 10, -1),
        ([0, 90], [18, 17.9], 10, 11),
        ([0, 90], [10, 20], 0, -1),
    ],
    ids=["within-10%", "passes-11-at-2.1-s", "briefly", "starts-fast-and-slows", "stays-fast", "unknown-limit"],
)
def test_speeding_is_a_second_at_10_percent_over_the_limit(steps, speeds, limit, expected):
    scene = make_scene(driving(np.interp(STEPS, steps, speeds)), lanes=LANE, speed_limits=[limit])
    assert replayed(scene)["speeding_step"] == expected


def test_the_least_time_to_collision_is_that_of_the_closest_approach():
    # The lead does 5 m/s until step 20, and then as much as the ego.
    lead = driving(np.where(STEPS <= 20, 5.0, 10.0)) + np.array([20 + 2 + EGO_SIZE[0] / 2, 0])
    velocities = np.zeros((2, 91, 2))
    velocities[0, :, 0], velocities[1, :, 0] = 10, np.where(STEPS <= 20, 5, 10)
    record = replayed(make_scene(straight(0, 0, 10), lead, velocities=velocities))
    assert record["least_time_to_collision"] == pytest.approx(10 / 5, abs=1e-3)


def test_followers_and_traffic_in_the_next_lane_give_no_time_to_collision():
    scene = make_scene(straight(0, 0, 10), straight(-24, 0, 12), straight(80, 3.5, -10))
    assert replayed(scene)["least_time_to_collision"] == HORIZON


@pytest.mark.parametrize(
    "others", [[], [straight(-15, 0, 9)], [straight(60, 3.5, 0)], [straight(130, 3.5, -10)], [straight(130, 0, 15)]]
)
def test_hard_braking_is_needless_beside_road_users_that_are_not_in_the_way(others):
    record = replayed(make_scene(driving(SUDDEN_BRAKING), *others, **light_at(60, (0, LightState.GO))))
    assert record["needless_braking_step"] == 22
    assert record["discomfort"] == Discomfort.BRAKING | Discomfort.JERK


@pytest.mark.parametrize(
    ("others", "fields"),
    [
        ([straight(35, 0, 9)], {}),
        ([straight(55, -30, 0, 8)], {}),
        ([straight(55, -3.5, 0)], {"kinds": [TrackKind.VEHICLE, TrackKind.PEDESTRIAN]}),
        ([], light_at(80, (0, LightState.STOP), (40, LightState.GO))),
        ([], light_at(60, (0, LightState.CAUTION))),
        ([], {"areas": lines(AreaKind.STOP_SIGN, [(60, -3)])}),
        ([], {"areas": lines(AreaKind.SPEED_BUMP, [(60, -3), (61, -3), (61, 3), (60, 3)])}),
    ],
    ids=["lead", "crossing", "pedestrian", "red", "amber", "stop-sign", "speed-bump"],
)
def test_hard_braking_for_something_ahead_is_only_uncomfortable(others, fields):
    record = replayed(make_scene(driving(SUDDEN_BRAKING), *others, **fields))
    assert record["needless_braking_step"] == -1
    assert record["discomfort"] & Discomfort.BRAKING


@pytest.mark.parametrize(("lead_at", "expected"), [(25, -1), (200, 0)])
def test_braking_that_is_hard_only_at_the_start_is_judged_on_the_starting_scene(lead_at, expected):
    velocities = np.zeros((2, 91, 2))
    velocities[..., 0] = 13 + 4.3 * 0.4 * np.maximum(1 - STEPS / 8, 0) ** 2  # From 4.3 m/s^2 to none in 0.8 s.
    scene = make_scene(driving(velocities[0, :, 0]), straight(lead_at, 0, 13), velocities=velocities)
    assert replayed(scene)["needless_braking_step"] == expected


def test_a_bend_and_the_routes_end_explain_hard_braking():
    along = driving(SUDDEN_BRAKING)[:, 0]
    angle = np.maximum(along - 50, 0) / 25
    bend = np.column_stack([np.minimum(along, 50) + 25 * np.sin(angle), 25 * (1 - np.cos(angle))])
    stop = driving(np.interp(STEPS, [20, 45], [15, 0.01]))
    for path in (bend, stop):
        record = replayed(make_scene(path))
        assert record["needless_braking_step"] == -1
        assert record["discomfort"] & Discomfort.BRAKING


@pytest.mark.parametrize(("edges", "is_needless"), [([], True), ([[(0, 2), (300, 2)]], False)])
def test_heading_for_the_roads_edge_explains_hard_braking(edges, is_needless):
    scene = make_scene(straight(0, 0, 10), road_edges=lines(EdgeKind.BOUNDARY, *edges))
    task = make_task([scene], action="acceleration")
    task.reset(task.all_worlds)
    for action in [(0.0, 0.05)] * 8 + [(-0.8, 0.0)] * 8:
        task.step([action])
    assert (conduct(task.engine, task.all_worlds, True)["needless_braking_step"] >= 0) == is_needless


def test_the_steps_that_a_scene_holds_on_its_log_do_not_count():
    record = replayed(make_scene(driving(SUDDEN_BRAKING), held_steps=35))
    assert (record["needless_braking_step"], record["discomfort"]) == (-1, 0)


def test_a_batch_gives_each_world_its_own_record_and_leaves_the_worlds_alone():
    task = make_task("synthetic:6", 6, autopilot="idm", adversary="rule")
    play_all(task)
    before = task.engine.snapshot(task.all_worlds).worlds
    records = conduct(task.engine, task.all_worlds[::-1], True)[::-1]
    assert len(np.unique(records["least_time_to_collision"])) > 2
    for world in task.all_worlds:
        assert conduct(task.engine, np.array([world]), True)[0] == records[world]
    assert all(map(np.array_equal, before, task.engine.worlds))


def test_an_evaluation_reports_conduct_as_valid_json_and_validation_skips_it():
    calm = make_scene(straight(0, 0, 10), id="calm")
    wild = make_scene(driving(SUDDEN_BRAKING), lanes=LANE, speed_limits=[8], id="wild")
    summary = json.loads(json.dumps(adv_algos.evaluate("replay", data=[calm, wild], adversary=None).summary()))
    rates = [summary[f"{name}_rate"] for name in ("comfort", "speeding", "needless_braking", "red_light", "close_call")]
    assert rates == [0.5, 0.5, 0.5, 0.0, 0.0]
    assert summary["least_time_to_collision"] == HORIZON
    unassessed = Evaluator(data=[calm], adversary=None).run(adv_algos.load_policy("random"), assess=False)
    assert "comfort_rate" not in unassessed.summary()


def test_the_command_prints_conduct_without_and_under_attack(adv):
    status, out, _ = adv("eval", "idm", "--data", "synthetic:3", "--adversary", "rule")
    assert status == 0
    for name in ("comfortable", "entered on red", "speeding", "least time to collision"):
        assert [line.count("[") for line in out.splitlines() if line.startswith(name)] == [2]


def test_the_recorded_drivers_of_the_real_sample_run_no_red_light_and_never_brake_for_nothing(waymo_sample):
    summary = adv_algos.evaluate("replay", data=waymo_sample, adversary=None).summary()
    assert summary["red_light_rate"] == summary["needless_braking_rate"] == 0
