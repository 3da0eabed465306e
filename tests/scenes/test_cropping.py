import dataclasses

import numpy as np
import pytest

from adv_envs import export_scenes, load_scenes
from adv_envs.errors import InputError
from adv_envs.scenes import EdgeKind, LaneKind, Lights, LightState
from adv_envs.scenes.cropping import crop_scene
from adv_envs.scenes.scene import STATE_FIELDS
from adv_envs.scenes.stored_crash import Paths, StoredCrash
from tests.support import lines, make_scene, make_task, straight


def wide_scene(**fields):
    """The ego, track 1, drives from (0, 0) to (90, 0)."""
    lanes = [[(0, 500), (9, 500)], [(-20, 0), (100, 0)], [(100, 0), (400, 0)], [(400, 0), (500, 0)]]
    lanes += [[(0, -250), (0, -120)], [(0, -120), (0, -80)], [(0, -80), (0, -30)]]
    return make_scene(
        straight(0, 300, 1),  # far away
        straight(0, 0, 10),
        straight(45, 40, 0),  # parked in range
        straight(45, 100, 0),  # parked out of range
        straight(0, -220, 0, 10),  # in range only after the log's end
        straight(0, 400, 1),
        ego=1,
        lanes=lines(LaneKind.SURFACE_STREET, *lanes),
        speed_limits=np.arange(1.0, 8.0),
        lane_successors=[(1, 2), (2, 3), (4, 5), (5, 6)],
        lane_neighbors=[(0, 1, 1), (5, 6, -1)],
        road_edges=lines(EdgeKind.BOUNDARY, [(0, 200), (9, 200)], [(-900, 4), (900, 4)], [(3, 3)]),
        lights=Lights(
            ("SURFACE_STREET0", "SURFACE_STREET2", "SURFACE_STREET5"),
            np.array([(0.0, 500, 0), (100, 0, 0), (0, -120, 0)]),
            np.repeat([[LightState.GO], [LightState.STOP], [LightState.CAUTION]], 91, axis=1),
        ),
        **fields,
    )


def test_what_comes_within_range_stays_as_it_is_and_the_rest_goes():
    scene = wide_scene()
    cropped, new_tracks = crop_scene(scene)
    assert new_tracks.tolist() == [-1, 0, 1, -1, 2, -1]
    assert (cropped.ego, cropped.track_ids) == (0, ("1", "2", "4"))
    assert all(np.array_equal(getattr(cropped, name), getattr(scene, name)[[1, 2, 4]]) for name in STATE_FIELDS)
    assert [edge[:, :2].tolist() for edge in cropped.road_edges] == [[[-900, 4], [900, 4]], [[3, 3]]]
    assert crop_scene(scene, sensor_range=150)[1].tolist() == [-1, 0, 1, 2, 3, -1]
    assert crop_scene(scene, sensor_range=1000)[0] == scene


@pytest.mark.parametrize("seed", range(5))
def test_everything_within_range_stays_also_what_never_moves(seed):
    rng = np.random.default_rng(seed)
    ego = straight(0, 0, *rng.uniform(-15, 15, 2) * (seed > 0))
    places = rng.uniform(-150, 150, (200, 2))
    scene = make_scene(ego, *(straight(x, y, 0) for x, y in places))
    distances = np.linalg.norm(places[:, None] - ego, axis=2).min(axis=1)
    kept = crop_scene(scene)[1][1:] >= 0
    assert kept[distances < 60].all()
    assert not kept[distances > 63].any()


def test_the_lanes_and_lights_of_kept_traffic_stay_with_their_links():
    cropped = crop_scene(wide_scene())[0]
    assert cropped.speed_limits.tolist() == [2, 3, 5, 6, 7]
    assert cropped.lane_successors.tolist() == [[0, 1], [2, 3], [3, 4]]
    assert cropped.lane_neighbors.tolist() == [[3, 4, -1]]
    assert cropped.lights.lane_ids == ("SURFACE_STREET2", "SURFACE_STREET5")
    assert cropped.lights.states[:, 0].tolist() == [LightState.STOP, LightState.CAUTION]


def test_named_tracks_stay_wherever_they_are():
    assert crop_scene(wide_scene(), keep_tracks=[0])[1].tolist() == [0, 1, 2, -1, 3, -1]
    cropped, _ = crop_scene(wide_scene(opponents=(5,), objects_of_interest=(1, 3)))
    assert (cropped.opponents, cropped.objects_of_interest) == ((4,), (0, 2))
    with pytest.raises(InputError, match="keep_tracks must be an integer from 0 to 5"):
        crop_scene(wide_scene(), [6])


def test_a_stored_crash_follows_the_new_indices(tmp_path):
    scene, tracks = wide_scene(), np.array([1, 0, 4])
    states = {name: getattr(scene, name)[tracks, :20] for name in STATE_FIELDS}
    paths = Paths(tracks=tracks, sizes=scene.sizes[tracks, :2], **states)
    cropped = crop_scene(dataclasses.replace(scene, crash=StoredCrash(world="{}", other=5, paths=paths)))[0]
    assert (cropped.crash.attacker, cropped.crash.other, cropped.crash.paths.tracks.tolist()) == (-1, 3, [0, 2])
    assert np.array_equal(cropped.crash.paths.positions, scene.positions[[1, 4], :20])
    export_scenes(cropped, tmp_path / "out")
    assert load_scenes(tmp_path / "out")[0] == cropped


def test_a_scene_without_a_map_or_with_a_track_that_is_never_seen_is_cropped():
    valid = np.repeat([[True], [False]], 91, axis=1)
    assert crop_scene(make_scene(straight(0, 0, 0), straight(5, 0, 1), valid=valid))[1].tolist() == [0, -1]


@pytest.mark.parametrize("autopilot", ["idm", None], ids=["driving", "stopping"])
def test_an_episode_sees_the_same(autopilot):
    scenes = list(load_scenes("synthetic-city:10:3"))
    cropped = [crop_scene(scene)[0] for scene in scenes]
    assert sum(scene.n_tracks for scene in cropped) < sum(scene.n_tracks for scene in scenes)
    task = make_task(scenes + cropped, 20, autopilot=autopilot)
    observations = task.reset(task.all_worlds, [{"scene": scene} for scene in range(20)])
    while len(running := task.running()):
        assert np.array_equal(running[running < 10] + 10, running[running >= 10])
        assert np.array_equal(*np.split(observations[running], 2))
        observations = task.step(np.tile([0.0, -0.2], (20, 1)))[0]
