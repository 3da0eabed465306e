"""The argument `perception`: each fault against its definition, and the same bits however a world is played."""

import dataclasses

import numpy as np
import pytest
import shapely
from scipy import stats

import adv_algos
import adv_envs
from adv_envs.errors import InputError
from adv_envs.scenes import TrackKind
from tests.support import make_scene, make_task, play, straight, track_box

FAULTS = {"noise": 0.3, "delay": 0.3, "dropout": 0.2, "occlusion": True}


def started(scene, perception, n_worlds=1, seed=0, **config):
    task = make_task(scene, n_worlds, perception=perception, **config)
    task.seed(range(seed, seed + n_worlds))
    task.reset(task.all_worlds)
    return task


def perceived(task, world=0):
    actors = task.engine.perceived.actors[world, : task.engine.worlds.state["n_actors"][world]]
    return actors[actors["valid"]]


def coast(task, n_steps):
    """Return the observations of some steps, shape (n_steps, n_worlds, any)."""
    steps = [task.step(np.zeros((task.n_worlds, 2)))[0] for _ in range(n_steps)]
    parts = [list(seen.values()) if isinstance(seen, dict) else [seen] for seen in steps]
    return np.array([np.hstack([part.reshape(task.n_worlds, -1) for part in row]) for row in parts])


def test_noise_is_normal_with_the_stated_deviations_and_independent():
    scene = make_scene(straight(0, 0, 10), straight(20, 10, 5), straight(30, -10, 5))
    task, errors = started(scene, {"noise": 0.5}, 100, autopilot="replay"), []
    for _ in range(20):
        task.advance(np.zeros((100, 2)))
        seen, true = task.engine.perceived.actors[:, :3], task.engine.worlds.actors[:, :3]
        assert (seen[:, 0] == true[:, 0]).all()
        assert np.hypot(seen["cos"], seen["sin"]) == pytest.approx(1, abs=1e-6)
        shifts = [(seen[name] - true[name])[:, 1:] / 0.5 for name in ("x", "y", "vx", "vy")]
        errors.append(np.hstack([*shifts, np.arctan2(seen["sin"], seen["cos"])[:, 1:] / 0.05]))
    errors = np.array(errors)  # (step, world, quantity and road user)
    assert stats.kstest(errors.reshape(-1, 10), "norm").pvalue.min() > 1e-3
    samples = np.concatenate([errors[1:, 1:], errors[:-1, 1:], errors[1:, :-1]], axis=2).reshape(-1, 30)
    assert abs(np.corrcoef(samples.T) - np.eye(30)).max() < 0.1


def test_dropout_misses_its_share_of_steps():
    task = started(make_scene(straight(0, 0, 10), straight(20, 10, 5)), {"dropout": 0.3}, 100, autopilot="replay")
    found = []
    for _ in range(40):
        task.advance(np.zeros((100, 2)))
        found.append(task.engine.perceived.actors["valid"][:, :2].copy())
    assert np.mean(found, axis=(0, 1)) == pytest.approx([1, 0.7], abs=0.02)


def test_delay_shows_the_others_as_they_were_and_nothing_of_the_last_episode():
    valid = np.ones((3, 91), bool)
    valid[1, 8:] = valid[2, :5] = False
    scene = make_scene(straight(0, 0, 10), straight(20, 10, 5), straight(0, -10, 8), valid=valid)
    task = started(scene, {"delay": 0.3}, autopilot="replay")
    for _ in range(2):
        for step in range(13):
            then = max(step - 3, 0)
            expected = {0: step} | {track: scene.positions[track, then, 0] for track in (1, 2) if valid[track, then]}
            assert dict(perceived(task)[["track", "x"]].tolist()) == pytest.approx(expected)
            task.advance([(0.0, 0.0)])
        task.reset(task.all_worlds)


@pytest.mark.parametrize("seed", range(5))
def test_occlusion_agrees_with_shapely(seed):
    rng = np.random.default_rng(seed)
    places = [place for place in rng.uniform(-35, 35, (60, 2)) if np.hypot(*place) > 9]
    kinds = [TrackKind.VEHICLE, *rng.choice([TrackKind.VEHICLE, TrackKind.PEDESTRIAN], len(places), p=[0.8, 0.2])]
    paths = [straight(*place, *rng.normal(size=2), steps=5) for place in places]
    scene = make_scene(straight(0, 0, 10, steps=5), *paths, kinds=kinds, sizes=rng.uniform(0.5, 6, (len(kinds), 3)))
    boxes = {track: track_box(scene, track, 0) for track in range(1, scene.n_tracks)}

    def is_visible(track):
        walls = [box for other, box in boxes.items() if other != track and kinds[other] == TrackKind.VEHICLE]
        points = [scene.positions[track, 0], *boxes[track].exterior.coords]
        return any(not shapely.intersects(shapely.LineString([(0, 0), point]), walls).any() for point in points)

    expected = {0, *filter(is_visible, boxes)}
    assert set(perceived(started(scene, {"occlusion": True}, autopilot="replay"))["track"].tolist()) == expected
    assert 5 < len(expected) < scene.n_tracks - 5


@pytest.mark.parametrize("layout", ["default", "metadrive", "objects"])
def test_a_missed_road_user_is_observed_as_if_it_were_not_there(layout):
    paths = straight(0, 0, 10), straight(20, 4, 5)
    blind = started(make_scene(*paths), {"dropout": 1}, layout=layout)
    alone, both = (started(make_scene(*paths[:count]), None, layout=layout) for count in (1, 2))
    seen = coast(blind, 3)
    assert (seen == coast(alone, 3)).all()
    assert (seen != coast(both, 3)).any()
    np.testing.assert_equal(blind.observe([0], tracks=1), both.observe([0], tracks=1))


def test_idm_drives_by_what_it_perceives_and_a_shield_by_the_truth():
    scene = make_scene(straight(0, 0, 10), straight(50, 0, 0))

    def crashes(**config):
        return play(make_task(scene, autopilot="idm", **config))[1]["crash"]

    assert not crashes(perception={"noise": 0.01})
    assert crashes(perception={"dropout": 1})
    assert not crashes(perception={"dropout": 1}, shield="cbf")


def test_a_planner_gets_what_is_perceived():
    counts = []

    class Counting(adv_envs.Planner):
        def plan(self, view):
            counts.append(len(view.objects))
            return adv_envs.Command(0.0, 0.0)

    scene = make_scene(straight(0, 0, 10), straight(10, 0, 10), straight(30, 0, 10))
    adv_algos.evaluate(Counting, data=scene, adversary=None, perception={"occlusion": True}, max_episode_steps=3)
    assert set(counts) == {1}


def test_perception_changes_neither_the_traffic_nor_the_draws():
    varied = {"adversary": "cat", "mirror_prob": 0.5, "adversary_prob": 0.5}
    tasks = [started("synthetic:4", perception, 4, **varied) for perception in (None, FAULTS)]
    for task in tasks:
        coast(task, 20)
        task.reset(task.all_worlds)
        coast(task, 20)
    for world in range(4):
        assert (tasks[0].engine.actors(world) == tasks[1].engine.actors(world)).all()


@pytest.mark.parametrize("layout", ["default", "objects"])
def test_a_world_perceives_the_same_in_any_batch_and_after_a_restore(layout):
    batch, single = (started("synthetic:6", FAULTS, *sizes, layout=layout, n_threads=2) for sizes in ((5, 0), (1, 3)))
    assert (coast(batch, 7)[:, 3] == coast(single, 7)[:, 0]).all()
    saved, before = batch.snapshot([3]), batch.observe([3])
    future = coast(batch, 7)[:, 3]
    other = started("synthetic:6", FAULTS, 2, seed=9, layout=layout)
    other.restore(saved, [0, 1])
    np.testing.assert_equal(other.observe([1]), before)
    other.advance(np.zeros((2, 2)))
    assert (coast(other, 6) == future[1:, None]).all()


def test_noise_differs_between_episodes_and_stays_when_a_scene_loses_a_track():
    scene = make_scene(straight(0, 0, 10), straight(0, 30, 5), straight(20, 10, 5), track_ids=("ego", "far", "near"))
    cropped = make_scene(*scene.positions[[0, 2]], track_ids=("ego", "near"))
    task = started(scene, {"noise": 0.5})
    first = perceived(task)["x"][2]
    assert perceived(started(cropped, {"noise": 0.5}))["x"][1] == first
    task.reset(task.all_worlds)
    assert perceived(task)["x"][2] != first


def test_a_seed_gives_every_episode_on_a_scene_the_same_faults():
    scene = make_scene(straight(0, 0, 10), straight(20, 10, 5))
    same, other = (coast(started(scene, FAULTS | {"seed": seed}, 2), 9) for seed in (0, 1))
    assert (same[:, 0] == same[:, 1]).all()
    assert (same != other).any()
    slower = make_scene(straight(0, 0, 9), straight(20, 10, 5))
    assert len({perceived(started(data, {"noise": 1, "seed": 0}))["x"][1] for data in (scene, slower)}) == 2


def test_a_snapshot_takes_the_perception_of_the_task_that_it_enters():
    scene = adv_envs.load_scenes(make_scene(straight(0, 0, 10), straight(20, 10, 5)))
    blind, exact, late = (started(scene, perception) for perception in ({"dropout": 1}, None, {"delay": 0.2}))
    coast(blind, 5)
    for task, expected in ((exact, 23.0), (late, 22.5)):
        task.restore(blind.snapshot([0]))
        coast(task, 1)
        assert perceived(task)["x"][1] == pytest.approx(expected)
    blind.restore(exact.snapshot([0]))
    assert len(perceived(blind)) == 1


def test_faults_that_are_all_off_are_no_perception():
    task = started(make_scene(straight(0, 0, 10)), {"noise": 0, "occlusion": False, "seed": 3})
    assert task.config.perception is None
    assert task.engine.perceived is task.engine.worlds
    assert dataclasses.replace(task.config, perception={"delay": 0.1 * 3, "dropout": 0}).perception == {"delay": 0.3}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"perception": 0.3}, "not a dict.*noise, delay, dropout, occlusion"),
        ({"perception": {"nois": 1}}, "Did you mean 'noise'"),
        ({"perception": {"noise": float("nan")}}, "noise, in metres, must be a number from 0 to 5"),
        ({"perception": {"delay": 3}}, "delay, in seconds, must be a number from 0 to 2"),
        ({"perception": {"delay": 0.25}}, "multiple of 0.1"),
        ({"perception": {"dropout": 10}}, "dropout.* from 0 to 1"),
        ({"perception": {"occlusion": "no"}}, "True or False"),
        ({"perception": {"noise": 1, "seed": -1}}, "seed must be an integer"),
        ({"perception": FAULTS, "backend": "metadrive"}, "Leave out perception"),
    ],
)
def test_a_bad_perception_is_refused(config, message):
    with pytest.raises(InputError, match=message):
        make_task("synthetic:1", **config)
