"""The observation layout "objects", against worked examples and shapely."""

import dataclasses

import numpy as np
import pytest
import shapely

from adv_envs import synthetic_scenes
from adv_envs.scenes import EdgeKind, LaneKind, LightState, LineKind, Polylines, TrackKind
from adv_envs.scenes.scene import Lights
from adv_envs.sim.sensors.object_layout import COLUMNS
from tests.support import EGO_SIZE, crossing_scene, lines, make_scene, make_task, meeting_at, straight


def started(scene, options=None, **config):
    task = make_task(scene, layout="objects", autopilot="replay", **config)
    task.reset(task.all_worlds, [options])
    return task


def read(observations, key, *names):
    """Return some columns of the first observation in SI units, for the valid rows."""
    values = np.stack([COLUMNS[f"{key}.{name}"].measured(observations)[0] for name in names], axis=-1)
    return values if key == "ego" else values[COLUMNS[f"{key}.valid"].measured(observations)[0] == 1]


def advanced(task, n_steps):
    for _ in range(n_steps):
        observations = task.step([(0.0, 0.0)])[0]
    return observations


def test_road_users_match_a_worked_example():
    kinds = [TrackKind.VEHICLE, TrackKind.VEHICLE, TrackKind.PEDESTRIAN, TrackKind.CYCLIST, TrackKind.TRAFFIC_CONE]
    paths = straight(0, 0, 0, 10), straight(-5, 20, 0, 15), straight(4, 0, 1), straight(9, -3, 0, 5), straight(0, 70, 0)
    sizes = [(4, 2, 1), (12, 2.5, 3), (0.5, 0.6, 2), (1.8, 0.7, 2), (0.3, 0.3, 1)]
    task = started(make_scene(*paths, straight(0, -81, 0, 30), kinds=[*kinds, kinds[0]], sizes=[*sizes, sizes[0]]))
    seen = task.observe([0])  # The ego faces north, so west is to its left.
    assert read(seen, "ego", "vx", "vy", "length", "width") == pytest.approx([10, 0, *EGO_SIZE], abs=1e-4)
    expected = [
        (0, -4, 0, -1, 0, -1, 0.5, 0.6, 0, 1, 0),
        (-3, -9, 1, 0, 5, 0, 1.8, 0.7, 0, 0, 1),
        (20, 5, 1, 0, 15, 0, 12, 2.5, 1, 0, 0),
        (70, 0, 0, -1, 0, 0, 0.3, 0.3, 0, 0, 0),
    ]
    names = ("x", "y", "cos", "sin", "vx", "vy", "length", "width", "is_vehicle", "is_pedestrian", "is_cyclist")
    assert read(seen, "objects", *names) == pytest.approx(np.array(expected), abs=1e-4)
    assert not seen["objects"][0, 4:].any()


def test_parked_cars_do_not_crowd_out_one_that_closes_in():
    parked = [straight(x, y, 0) for x in range(-24, 25, 6) for y in (-5, 5)]
    seen = started(make_scene(straight(0, 0, 10), *parked, straight(45, 0, -12))).observe([0])
    positions = read(seen, "objects", "x", "y")
    assert len(positions) == 16
    assert positions[0] == pytest.approx([45, 0], abs=1e-4)


def test_a_bridge_hides_its_traffic_and_its_edges():
    edges = lines(EdgeKind.BOUNDARY, [(5, -6, 8), (5, 6, 8)], [(-6, 4, 0.1), (6, 4, 0.1)])
    elevations = np.array([[1.0], [9.0]]).repeat(91, axis=1)
    seen = started(make_scene(straight(0, 0, 10), straight(8, 0, 0, 5), elevations=elevations, road_edges=edges))
    assert not seen.observe([0])["objects"].any()
    assert read(seen.observe([0]), "map", "start_x", "start_y", "end_x") == pytest.approx(np.array([(-6, 4, 6)]), 1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_the_map_holds_the_segments_that_shapely_finds_nearest(seed):
    rng = np.random.default_rng(seed)
    centre, heading = rng.uniform(-9000, 9000, 2), rng.uniform(-3, 3)

    def sticks(count, length):
        starts, angles = centre + rng.uniform(-45, 45, (count, 2)), rng.uniform(0, 7, count)
        return np.stack([starts, starts + length * np.column_stack([np.cos(angles), np.sin(angles)])], axis=1)

    edges, solid, dashes = sticks(11, 15.0), sticks(170 * seed + 2, 1.5), sticks(20 * seed + 3, 2.0)
    markings = [(LineKind.SOLID_SINGLE_WHITE, solid), (LineKind.BROKEN_SINGLE_WHITE, dashes)]
    scene = make_scene(
        straight(*centre, np.cos(heading), np.sin(heading)),
        road_edges=lines(EdgeKind.BOUNDARY, *edges),
        road_lines=Polylines.of(("line", kind, stick) for kind, group in markings for stick in group),
    )
    rotation = np.array([[np.cos(heading), -np.sin(heading)], [np.sin(heading), np.cos(heading)]])

    def nearest(segments, flags, count):
        distances = shapely.distance(shapely.linestrings(segments), shapely.Point(centre))
        order = [i for i in np.argsort(distances)[:count] if distances[i] < 24]
        return np.column_stack([((segments - centre) @ rotation).reshape(-1, 4), flags])[order]

    flags = np.repeat([(1, 0), (0, 0)], [len(edges), len(solid)], axis=0)
    expected = [nearest(np.concatenate([edges, solid]), flags, 24), nearest(dashes, [(0, 1)] * len(dashes), 8)]
    names = ("start_x", "start_y", "end_x", "end_y", "is_boundary", "is_dash")
    assert read(started(scene).observe([0]), "map", *names) == pytest.approx(np.concatenate(expected), abs=2e-3)


def signalled(scene, *stop_points):
    """Give the eastbound lane a limit of 12 m/s, and each lane a light that shows red, amber and green in turn."""
    states = np.repeat([LightState.STOP, LightState.CAUTION, LightState.GO], [10, 10, 71])
    lights = Lights(scene.lanes.ids[: len(stop_points)], np.array(stop_points), np.tile(states, (len(stop_points), 1)))
    return dataclasses.replace(scene, lights=lights, speed_limits=[12.0, *[0.0] * (len(scene.lanes) - 1)])


def test_the_route_has_its_speed_limit_and_stops_at_its_end():
    task = started(signalled(crossing_scene(), (-5.0, 0, 0)))
    distances = [2, 4, 7, 10, 14, 20, 28, 38, 50, 65]
    expected = np.array([(distance, 0, 12) for distance in distances])
    assert read(task.observe([0]), "route", "x", "y", "speed_limit") == pytest.approx(expected, abs=1e-3)
    assert read(advanced(task, 78), "route", "x")[:, 0] == pytest.approx([2, 4, 7, 10, 12], abs=1e-3)


def test_only_the_lights_ahead_on_the_route_are_shown():
    task = started(signalled(crossing_scene(), (-5.0, 0, 0), (0, -6.0, 0)))
    front, names = EGO_SIZE[0] / 2, ("distance", "is_red", "is_amber", "is_green")
    assert read(task.observe([0]), "lights", *names) == pytest.approx(np.array([(45 - front, 1, 0, 0)]), abs=1e-3)
    assert read(task.observe([0], tracks=1), "lights", *names) == pytest.approx(np.array([(48, 1, 0, 0)]), abs=1e-3)
    assert read(advanced(task, 15), "lights", *names) == pytest.approx(np.array([(30 - front, 0, 1, 0)]), abs=1e-3)
    assert read(advanced(task, 10), "lights", *names) == pytest.approx(np.array([(20 - front, 0, 0, 1)]), abs=1e-3)
    assert not advanced(task, 21)["lights"].any()


def test_an_attacker_observes_along_its_plan():
    scene = signalled(crossing_scene(), (-5.0, 0, 0), (0, -6.0, 0))
    task = started(scene, adversary="cat", adversary_kwargs={"generator": meeting_at(5.0)})
    assert task.engine.opponents([0]) == [1]
    seen = task.observe([0], tracks=1)
    assert read(seen, "objects", "x", "y", "vy") == pytest.approx(np.array([(56, 50, -10)]), abs=1e-3)
    assert read(seen, "lights", "distance", "is_red") == pytest.approx(np.array([(48, 1)]), abs=1e-3)


def test_the_motion_of_a_replayed_ego_and_of_another_track_is_measured():
    times = 0.1 * np.arange(91)
    angles = (5 * times + 0.5 * times**2) / 100  # 1 m/s^2 on a left turn of radius 100 m.
    arc = 100 * np.column_stack([np.sin(angles), 1 - np.cos(angles)])
    task = started(make_scene(arc, arc - (0, 20)))
    for seen in (advanced(task, 20), task.observe([0], tracks=1)):
        assert read(seen, "ego", "vx", "acceleration", "yaw_rate") == pytest.approx([7, 1, 0.0695], abs=2e-3)


def test_the_offset_is_positive_to_the_left_and_the_heading_error_points_back():
    task = make_task(make_scene(straight(0, 0, 10)), layout="objects")
    task.reset(task.all_worlds)
    for _ in range(10):
        seen = task.step([(0.1, 0.2)])[0]
    ego = task.engine.actors(0)[0]
    assert ego["y"] > 0.3
    expected = [ego["y"], -ego["heading"], 0.1, 0.2]
    assert read(seen, "ego", "route_offset", "heading_error", "steer", "throttle") == pytest.approx(expected, abs=1e-4)


def flipped(scene):
    """Return the scene reflected in the x axis."""
    maps = {name: getattr(scene, name) for name in ("lanes", "road_edges", "road_lines")}
    maps = {name: dataclasses.replace(part, points=part.points * (1, -1, 1)) for name, part in maps.items()}
    states = {"positions": scene.positions * (1, -1), "velocities": scene.velocities * (1, -1)}
    return dataclasses.replace(scene, headings=-scene.headings, **states, **maps)


@pytest.mark.parametrize("index", range(3))
def test_a_mirrored_episode_looks_like_the_reflected_scene(index):
    scene = synthetic_scenes(3)[index]
    tasks = [make_task(data, layout="objects", traffic="replay") for data in (scene, flipped(scene))]
    for task, mirror in zip(tasks, (True, False), strict=True):
        task.reset(task.all_worlds, [{"mirror": mirror}])
    for _ in range(6):
        mirrored, reflected = (task.step([(0.03, 0.3)])[0] for task in tasks)
    for key in mirrored:  # Segments at the same distance may swap places.
        one, other = (np.sort(seen[key][0], axis=0) if key == "map" else seen[key] for seen in (mirrored, reflected))
        assert one == pytest.approx(other, abs=1e-4), key
    assert read(mirrored, "ego", "yaw_rate") > 0


def test_values_beyond_their_scale_are_clipped():
    lane = lines(LaneKind.FREEWAY, [(-100, 0), (900, 0)])
    scene = make_scene(straight(0, 0, 10), straight(30, 9, 60), sizes=[(4, 2, 1), (40, 3, 4)], lanes=lane)
    task = started(scene)
    seen = task.observe([0])
    assert {key: part[0] for key, part in seen.items()} in task.observation_space
    assert read(seen, "objects", "vx", "length") == pytest.approx(np.array([(50, 25)]))
