import gymnasium
import numpy as np
import pytest

from adv_algos.models.tasks import make_task
from adv_envs import SceneError, export_scenes, load_scenes
from adv_envs.errors import InputError
from adv_envs.goose import MEASURES, PRESETS, Goal
from adv_envs.goose.corridors import Corridors
from adv_envs.goose.search import search
from adv_envs.scenes import EdgeKind, SceneSet
from adv_envs.sim.bank import SceneBank
from tests.support import EGO_SIZE, box, lines, make_scene, straight, track_box

ID = "AdvGoose-v0"
HALF_LENGTHS = (EGO_SIZE[0] + 4) / 2


def started(data, n_worlds=1, **kwargs):
    task = make_task(ID, n_worlds, data=data, **kwargs)
    task.seed(range(n_worlds))
    task.reset(task.all_worlds)
    return task


def measured(scene, **kwargs):
    task = started(scene, **kwargs)
    return {key: column.item() for key, column in task.start_info(task.all_worlds).items()}


def test_measures_of_a_worked_example():
    """The replayed ego gains 2 m/s on a car 30 m ahead, for 9 s."""
    info = measured(make_scene(straight(0, 0, 10), straight(30, 0.5, 8), straight(30, 4, 8)), ego="replay")
    gap = 30 - 2 * 9 - HALF_LENGTHS
    expected = {"min_gap": gap, "min_ttc": gap / 2, "lead": gap + HALF_LENGTHS, "others_gap": 1.5, "blocker_ttc": 10}
    expected |= {"max_offset": 0.5, "final_offset": 0.5}
    assert {name: info[name] for name in MEASURES} == pytest.approx(dict.fromkeys(MEASURES, 0) | expected, abs=0.01)


def test_motion_limits_on_a_circle():
    angles = 0.01 * np.arange(91)  # 8 m/s on a radius of 80 m
    info = measured(make_scene(straight(0, -5, 8), 80 * np.column_stack([np.sin(angles), 1 - np.cos(angles)])))
    assert (info["max_accel"], info["max_yaw_rate"]) == pytest.approx((0.8, 0.1), rel=0.1)


@pytest.mark.parametrize("speed", [1, 30])
def test_frames_beyond_an_edge_count_as_off_road(speed):
    edge = lines(EdgeKind.BOUNDARY, [(4.5 * speed, -5), (4.5 * speed, 50)])
    scene = make_scene(straight(0, -10, 5), straight(0.01, 0, speed), road_edges=edge)
    assert measured(scene)["off_road"] == pytest.approx((46 + min(20 / speed, 45) // 1) / 91, abs=0.012)


def test_idm_brakes_for_the_opponent_where_a_replay_or_a_blind_policy_crashes():
    scene = make_scene(straight(0, 0, 10), straight(40, 0, 2))
    assert measured(scene)["min_gap"] > 2 < measured(scene)["ego_braking"] + 1
    assert measured(scene, ego="replay")["solved_at_reset"]
    assert measured(scene, ego=lambda seen: np.zeros((len(seen), 2)))["min_gap"] == 0

    def watchful(seen):
        return np.column_stack([0 * seen[:, 0], np.where(seen[:, 82] < 0.3, -1.0, 0.0)])  # The lidar's first ray.

    assert measured(scene, ego=watchful)["min_gap"] > 5
    with pytest.raises(InputError, match=r"The ego 'isnan' returned shape \(1, 112\)"):
        measured(scene, ego=np.isnan)


def test_contact_agrees_with_shapely_on_bent_scenarios():
    task, contacts = started("synthetic-cut_in:6", 24, goal="cut_in", terminate_on_success=False), []
    for actions in np.random.default_rng(0).uniform(-1, 1, (6, 24, 12)):
        gaps = task.step(actions)[4]["min_gap"]
    for world, gap in enumerate(gaps):
        scene = task.scenario(world, simulated_ego=True)
        ego, other = scene.objects_of_interest
        distances = [
            box(*scene.positions[ego, step], scene.headings[ego, step], *EGO_SIZE).distance(
                track_box(scene, other, step)
            )
            for step in np.flatnonzero(scene.valid[ego])
        ]
        assert min(distances) / np.sqrt(2) - 1e-3 <= gap <= min(distances) + 1e-3
        assert 0 not in distances[:-1]
        contacts.append(gap == 0)
    assert 0 < sum(contacts) < 24


def test_a_zero_action_leaves_the_scenario_as_fitted():
    task = started("synthetic:8", 8, terminate_on_success=False, mirror_prob=0.5)
    before, scene = task.observe(task.all_worlds), task.scenario(3)
    after = task.step(np.zeros((8, 12)))[0]
    assert all(np.array_equal(before[key], after[key]) for key in before)
    assert task.scenario(3) == scene


def test_actions_add_up_within_their_ranges_and_mirror():
    task = make_task(ID, 2, data=make_scene(straight(0, -15, 9), straight(0, 0, 9)), n_actions=99)
    start = task.reset(task.all_worlds, [{"mirror": False}, {"mirror": True}])["observation"][:, -12:]
    for count in range(1, 8):
        moved = task.step(np.ones((2, 12)))[0]["observation"][:, -12:] - start
        assert moved == pytest.approx(np.tile(np.repeat([0.2, 0.1, 0.04], 4) * min(count, 5), (2, 1)), abs=1e-6)
    assert [task.scenario(world).positions[1, -1, 1] for world in (0, 1)] == pytest.approx([10, -10])


def test_the_observation_holds_the_opponent_the_ego_and_the_nearest():
    scene = make_scene(straight(5, 0, 0, 10), straight(0, 0, 0, 10), straight(5, 40, 0, 10), straight(10, 0, 0, 10))
    frames = started(scene).observe([0])["observation"][0, :760].reshape(19, 5, 8)
    expected = np.array([(5, 0), (5, -5), (5, -10), (45, -5)]) / 50
    assert frames[1, :4, :2] == pytest.approx(expected, abs=0.002)
    assert frames[1, 0, 2:] == pytest.approx([0.5, 0, 0, 0, 0, 1], abs=0.002)
    assert not frames[:, 4].any()


@pytest.mark.parametrize("reward", ["dense", "log", "sparse"])
def test_compute_reward_gives_the_steps_reward_for_any_leading_shape(reward):
    env = gymnasium.make_vec(ID, 32, data="synthetic:10", reward=reward, terminate_on_success=False)
    env.reset(seed=0)
    steps = [env.step(actions) for actions in np.random.default_rng(0).uniform(-0.5, 0.5, (10, 32, 12))]
    achieved, desired = (np.array([step[0][key] for step in steps]) for key in ("achieved_goal", "desired_goal"))
    rewards = np.array([step[1] for step in steps])
    assert np.array_equal(env.compute_reward(achieved, desired, {}), rewards)
    assert rewards.max() == 0
    assert rewards[rewards < 0].max() <= -1
    assert rewards.min() >= -6
    assert (len(np.unique(rewards)) == 2) == (reward == "sparse")
    assert steps[-1][3].all()
    assert not any(step[2].any() for step in steps)


def test_a_reset_can_ask_for_other_bounds():
    task = make_task(
        ID, 1, data=make_scene(straight(0, 0, 9), straight(0, 5, 9)), goal={"constraints": {"min_gap": {"at_most": 1}}}
    )
    task.reset(task.all_worlds, [{"bounds": {"min_gap": 4}}])
    assert task.start_info(task.all_worlds)["solved_at_reset"][0]
    with pytest.raises(InputError, match="tightest"):
        task.reset(task.all_worlds, [{"bounds": {"min_gap": 0}}])


def test_each_episode_draws_its_bounds_from_the_lists():
    goal = {"constraints": {"min_gap": {"equal": 1, "tolerance": 0.5}, "lead": {"at_least": 2}}, "car_limits": False}
    task = started("synthetic:1", 40, goal=goal, bounds={"min_gap": [1, 3], "lead": (0, 1)})
    drawn = task.observe(task.all_worlds)["desired_goal"] / [0.1, 0.2]
    assert np.unique(drawn.round(3), axis=0).tolist() == [[1, 0], [1, 1], [3, 0], [3, 1]]
    for bounds, message in (({"lead": 3}, "tightest"), ({"lead": []}, "empty"), ({"led": 1}, "lead"), (2, "dict")):
        with pytest.raises(InputError, match=message):
            make_task(ID, 1, goal=goal, bounds=bounds)


def test_a_scene_with_nobody_to_bend_is_refused_or_never_drawn():
    alone, busy = (
        make_scene(straight(0, 0, 9), straight(0, 30, 9), id="alone"),
        make_scene(straight(0, 0, 9), straight(0, 4, 9)),
    )
    with pytest.raises(SceneError, match=r"None of the 1 scenes has anybody to bend.*within 20 m"):
        make_task(ID, 1, data=alone)
    task = started([alone, busy], 16)
    assert set(task.start_info(task.all_worlds)["scene_id"]) == {"constructed"}
    assert task.playable().tolist() == [1]
    with pytest.raises(SceneError, match="'alone' has nobody to bend"):
        task.reset([0], [{"scene": "alone"}])


@pytest.mark.parametrize("name", PRESETS)
def test_each_presets_scenes_suit_it_and_a_search_solves_them(name):
    task = make_task(ID, 10, goal=name, split="0:10")
    assert len(task.playable()) >= 9
    task.reset(task.all_worlds, [{"scene": scene} for scene in np.resize(task.playable(), 10)])
    needed = search(task, 1000, 50)
    assert (needed > 0).sum() >= 6
    assert np.array_equal(task.step(np.zeros((10, 12)))[1] == 0, needed >= 0)


def test_a_scenario_exports_and_reads_back(tmp_path):
    task = started("synthetic:1", goal=Goal({"min_gap": {"at_most": 1}}, name="near"))
    task.step(np.full((1, 12), 0.5))
    scene = task.scenario()
    assert load_scenes(export_scenes(scene, tmp_path))[0] == scene
    assert scene.id.endswith("-near")
    assert scene.dataset == "synthetic"
    assert scene != task.scenes[0]


def test_real_scenes_fit_closely(waymo_sample):
    task, errors = make_task(ID, 1, data=waymo_sample), []
    for index in task.playable():
        task.reset([0], [{"scene": index}])
        fitted, logged = task.scenario(), waymo_sample[index]
        track = fitted.objects_of_interest[1]
        errors.append(np.hypot(*(fitted.positions - logged.positions)[track, logged.valid[track]].T).max())
    assert np.median(errors) < 1.0


def test_only_the_paths_of_egos_that_can_be_drawn_are_kept():
    bank = SceneBank(SceneSet([make_scene(*(straight(-10 * place, 0, 10) for place in range(4)))]))
    bank.load(np.array([0]))
    for all_egos, n_paths in ((False, 1), (True, 4)):
        corridors = Corridors(bank, all_egos)
        corridors.load(np.array([0]))
        assert len(corridors.store.rows("starts", 0)) == n_paths + 1
