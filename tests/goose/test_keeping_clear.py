import numpy as np
import pytest

from adv_algos.models.tasks import make_task
from adv_envs import SceneError
from adv_envs.goose import PRESETS, Goal, load_goal
from adv_envs.scenes import EdgeKind
from tests.support import lines, make_scene, straight

ID = "AdvGoose-v0"
CONTACT = {"min_gap": {"at_most": 0}}
FREE, CLEAR = (Goal(CONTACT, car_limits=False, keep_clear=flag) for flag in (False, True))
TOWARD_THE_EGO = np.repeat([[0.0, 0.0, -0.4]], 4, axis=1)
BETWEEN = {
    "left_road": {"road_edges": lines(EdgeKind.MEDIAN, [(-99, 4), (299, 4)])},
    "hits_others": {},
}


def started(scene, **kwargs):
    task = make_task(ID, 1, data=scene, **kwargs)
    task.reset(task.all_worlds)
    return task


def played_out(task, action):
    while len(task.running()):
        task.step(action)
    return {key: column[0] for key, column in task.end_info(task.all_worlds).items()}


def test_every_preset_keeps_clear_and_a_stored_goal_without_it_gains_nothing():
    for goal in PRESETS.values():
        bounds = {(slot.measure, slot.kind): slot.bound for slot in goal.slots}
        assert bounds["off_road", "at_most"] == 0 < bounds["others_gap", "at_least"]
    stored = load_goal({"constraints": CONTACT, "car_limits": False})
    assert [str(slot) for slot in stored.slots] == ["min_gap <= 0"]
    assert "summary" not in make_task(ID, 1, data="synthetic:1", goal=stored).observation_space.spaces


@pytest.mark.parametrize("fault", BETWEEN)
def test_a_hit_through_an_obstacle_is_no_success_and_is_not_handed_back(fault):
    third = [straight(0, 4, 10)] if fault == "hits_others" else []
    scene = make_scene(straight(0, 0, 10), straight(0, 8, 10), *third, objects_of_interest=(0, 1), **BETWEEN[fault])
    free = played_out(started(scene, goal=FREE, ego="replay"), TOWARD_THE_EGO)
    assert free["is_success"]
    assert free[fault]
    task = started(scene, goal=CLEAR, ego="replay")
    kept = played_out(task, TOWARD_THE_EGO)
    assert not kept["is_success"]
    assert not kept[fault]
    # Each action moves the curve's end by 0.8 m. The car is 2 m wide, and so is the third party.
    assert task.scenario().positions[1, -1, 1] == pytest.approx(5.6 if fault == "left_road" else 6.4, abs=0.01)


def test_the_opponent_starts_on_the_road_and_one_that_stays_there_is_preferred():
    edge = {"road_edges": lines(EdgeKind.BOUNDARY, [(-99, 6), (299, 6)])}
    ego, on_edge, leaving, staying = straight(0, 0, 9), straight(0, 6, 9), straight(9, 3, 9, 1), straight(0, -9, 9)

    def opponent(*others, **kwargs):
        task = started(make_scene(ego, *others, objects_of_interest=(0, 1), **edge), **kwargs)
        return task.start_info(task.all_worlds)["opponent"][0]

    assert opponent(on_edge, leaving, staying, goal=FREE) == 1
    assert opponent(on_edge, leaving, staying) == 3
    assert opponent(on_edge, leaving) == 2
    beyond = straight(0, 8, 9)
    assert opponent(beyond, staying) == 2
    assert opponent(leaving, beyond) == 2
    with pytest.raises(SceneError, match="starts on the road"):
        opponent(on_edge)


def hint(task, number):
    """Return one of the summary's six hints as an action."""
    squashed = task.observe(task.all_worlds)["summary"][0, -48:].reshape(6, 8)[number]
    return np.append(np.zeros(4), np.sign(squashed) * np.expm1(abs(squashed)) / 2)[None]


@pytest.mark.parametrize("mirror_prob", [0, 1])
@pytest.mark.parametrize(
    ("number", "measure", "bend", "expected"),
    [
        (0, "min_gap", [0, 0, 0, 0, 0, 0, -0.5, -1], (0, 0)),
        (2, "off_road", [0, 0, 0, 0, 0, 0, 1, 1], (0, 0)),
        (3, "others_gap", [0, 0, 0.5, 1, 0, 0, 0, 0], (1.45, 1.55)),
        (4, "max_accel", [0, -4, 4, 0, 0, 0, 0, 0], (4.9, 5.1)),
        (5, "max_yaw_rate", [0, 0, 0, 0, -1, 0, 0, 0], (0, 0.7)),
    ],
)
def test_a_hint_is_the_action_that_mends_its_measure(number, measure, bend, expected, mirror_prob):
    edge = lines(EdgeKind.BOUNDARY, [(-99, 7.5), (299, 7.5)])
    paths = straight(0, 0, 10), straight(0, 5, 10), straight(9.5, 5, 10)
    scene = make_scene(*paths, road_edges=edge, objects_of_interest=(0, 1))
    task = started(scene, ego="replay", mirror_prob=mirror_prob, terminate_on_success=False)
    task.batch.bend(task.all_worlds, np.append(np.zeros(4), bend * np.repeat([1, 1 - 2 * mirror_prob], 4))[None])
    assert not expected[0] <= task.step(np.zeros((1, 12)))[4][measure][0] <= expected[1]
    task.batch.bend(task.all_worlds, hint(task, number))
    assert expected[0] <= task.step(np.zeros((1, 12)))[4][measure][0] <= expected[1]
