"""The synthetic city scenes, audited with shapely and finite differences."""

import dataclasses

import numpy as np
import shapely
from scipy.signal import savgol_filter

from adv_envs import export_scenes, load_scenes, synthetic_scenes
from adv_envs.analysis.screening import why_untestable
from adv_envs.scenes import AreaKind, LightState, TrackKind
from adv_envs.scenes.inference import link_lanes
from tests.support import EGO_SIZE, make_task, play_all

SCENES = list(synthetic_scenes(40, seed=7, kind="city"))


def boxes_of(scene):
    """Return each track's box at each step, or None where it is absent. The ego's holds the simulated car too."""
    sizes = scene.sizes[:, :2].astype(float)
    sizes[scene.ego] = np.maximum(sizes[scene.ego], EGO_SIZE)
    corners = (sizes[:, :1] * [1, -1, -1, 1] + 1j * sizes[:, 1:] * [1, 1, -1, -1]) / 2
    points = (scene.positions @ [1, 1j])[..., None] + np.exp(1j * scene.headings)[..., None] * corners[:, None]
    return np.where(scene.valid, shapely.polygons(np.stack([points.real, points.imag], axis=-1)), None)


def areas_of(scene, kind):
    return [
        shapely.Polygon(area[:, :2]) for area, own in zip(scene.areas, scene.areas.kinds, strict=True) if own == kind
    ]


def crossings_of(scene):
    """Yield the track and the light's state whenever a vehicle's or cyclist's front or centre passes a stop line."""
    directions = np.stack([np.cos(scene.headings), np.sin(scene.headings)], axis=-1)
    drives = (scene.kinds != TrackKind.PEDESTRIAN)[:, None] & scene.valid[:, 1:]
    for lane_id, states in zip(scene.lights.lane_ids, scene.lights.states, strict=True):
        start, second = scene.lanes[scene.lanes.ids.index(lane_id)][:2, :2]
        forward = (second - start) / np.linalg.norm(second - start)
        for share in (0.0, 0.5):
            offsets = scene.positions + share * scene.sizes[:, :1, None] * directions - start
            past, aside = offsets @ forward > 0, np.abs(offsets @ [-forward[1], forward[0]])
            for track, step in np.argwhere(drives & ~past[:, :-1] & past[:, 1:] & (aside[:, 1:] < 2)):
                yield track, states[step + 1]


def test_a_scene_depends_only_on_its_seed_and_index():
    assert SCENES[3] == synthetic_scenes(5000, 7, "city")[3] == load_scenes("synthetic-city:4:7")[3]
    assert SCENES[3].fingerprint() != load_scenes("synthetic-city:4:8")[3].fingerprint()


def test_nobody_overlaps_and_everybody_keeps_to_their_part_of_the_street():
    for scene in SCENES:
        boxes, walks = boxes_of(scene)[:, ::3], scene.kinds == TrackKind.PEDESTRIAN
        for at_step in boxes.T:
            first, second = shapely.STRtree(at_step).query(at_step, "intersects")
            assert (first == second).all(), scene.id
        road = shapely.Polygon(scene.road_edges[0][:, :2])
        shapely.prepare(road)
        assert road.is_valid
        assert road.exterior.is_ccw
        assert shapely.contains(road, boxes[~walks][scene.valid[~walks, ::3]]).all(), scene.id
        footways = shapely.union_all(areas_of(scene, AreaKind.SIDEWALK) + areas_of(scene, AreaKind.CROSSWALK))
        assert shapely.contains_xy(footways.buffer(0.01), *scene.positions[walks][scene.valid[walks]].T).all(), scene.id


def test_the_ego_is_comfortable_by_the_bounds_of_nuplan():
    for scene in SCENES:
        speeds = np.linalg.norm(scene.velocities[scene.ego], axis=1)
        accelerations = savgol_filter(speeds, 9, 2, deriv=1, delta=0.1)
        yaw_rates = savgol_filter(np.unwrap(scene.headings[scene.ego]), 9, 2, deriv=1, delta=0.1)
        assert -4.05 < accelerations.min() <= accelerations.max() < 2.4, scene.id
        windows = np.lib.stride_tricks.sliding_window_view(speeds, 15)  # An episode may end at any step.
        assert np.abs(savgol_filter(windows, 15, 3, deriv=2, delta=0.1)).max() < 4.13, scene.id
        assert np.abs(yaw_rates).max() < 0.95, scene.id
        assert np.abs(yaw_rates * speeds).max() < 4.89, scene.id


def test_velocities_match_the_motion_and_keep_to_the_limit_of_the_nearest_lane():
    for scene in SCENES:
        both = scene.valid[:, 1:] & scene.valid[:, :-1]
        mean_velocities = (scene.velocities[:, 1:] + scene.velocities[:, :-1]) / 2
        errors = np.abs(np.diff(scene.positions, axis=1) / 0.1 - mean_velocities).max(axis=2)
        allowed = np.where(scene.kinds == TrackKind.PEDESTRIAN, 0.8, 0.35)[:, None]  # Pedestrians turn on the spot.
        assert (errors < allowed)[both].all(), scene.id
        lanes = shapely.STRtree([shapely.LineString(lane[:, :2]) for lane in scene.lanes])
        limits = scene.speed_limits[lanes.nearest(shapely.points(scene.positions[scene.ego, [0, -1]]))]
        assert np.linalg.norm(scene.velocities[scene.ego], axis=1).max() <= limits.min(), scene.id


def test_traffic_waits_at_red_lights_and_crossing_streets_never_go_at_once():
    states = [state for scene in SCENES for _, state in crossings_of(scene)]
    assert len(states) > 5 * len(SCENES)
    assert set(states) == {LightState.GO, LightState.CAUTION}
    for scene in SCENES:
        lanes = [scene.lanes[scene.lanes.ids.index(lane_id)] for lane_id in scene.lights.lane_ids]
        headings = np.array([np.arctan2(*(lane[1] - lane[0])[1::-1]) for lane in lanes])
        may_go = scene.lights.states != LightState.STOP
        cross = np.abs(np.sin(headings[:, None] - headings)) > 0.5
        assert not (may_go @ may_go.T)[cross].any(), scene.id


def test_the_links_of_the_lanes_are_those_that_their_shapes_give():
    for scene in SCENES:
        assert np.array_equal(link_lanes(scene.lanes), scene.lane_successors), scene.id
        for lane, other, side in scene.lane_neighbors:
            (x, y), (to_x, to_y) = (
                (scene.lanes[lane][1] - scene.lanes[lane][0])[:2],
                (scene.lanes[other][0] - scene.lanes[lane][0])[:2],
            )
            assert 3.2 < side * (x * to_y - y * to_x) / np.hypot(x, y) < 3.9


def test_the_scenes_are_varied():
    def count(holds):
        return sum(bool(holds(scene)) for scene in SCENES)

    def turn(scene):
        return np.diff(np.unwrap(scene.headings[scene.ego])).sum()

    def has_someone_crossing(scene):
        walked = shapely.multipoints(scene.positions[scene.kinds == TrackKind.PEDESTRIAN, 45])
        return shapely.intersects(areas_of(scene, AreaKind.CROSSWALK), walked).any()

    assert {len(areas_of(scene, AreaKind.CROSSWALK)) for scene in SCENES} == {1, 3, 4}
    assert 20 < count(lambda scene: scene.lights.lane_ids) < 38
    assert count(lambda scene: np.diff(scene.lights.states).any()) > 10
    assert count(lambda scene: TrackKind.CYCLIST in scene.kinds) > 20
    assert count(lambda scene: not scene.velocities[0].any() and scene.kinds[0] == TrackKind.VEHICLE) > 20
    assert count(has_someone_crossing) > 15
    assert min(count(lambda scene: turn(scene) > 0.8), count(lambda scene: turn(scene) < -0.8)) > 1


def test_the_replayed_ego_arrives_and_cat_finds_an_opponent():
    scenes = SCENES[:12]
    assert play_all(make_task(scenes, len(scenes), autopilot="replay"))["is_success"].all()
    assert play_all(make_task(scenes, len(scenes), autopilot="replay", adversary="cat"))["adversarial"].all()


def test_every_scene_can_test_a_policy_though_synthetic_ones_are_never_screened():
    assert [why_untestable(dataclasses.replace(scene, dataset="unknown")) for scene in SCENES] == [None] * len(SCENES)


def test_an_export_reads_back_whole(tmp_path):
    export_scenes(SCENES[:2], tmp_path / "out")
    assert list(load_scenes(tmp_path / "out")) == SCENES[:2]
