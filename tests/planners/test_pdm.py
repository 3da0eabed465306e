import numpy as np
import pytest

import adv_algos
from adv_algos.evaluation.evaluate import Evaluator
from adv_envs import Vehicle
from adv_envs.core.task import as_dicts
from adv_envs.scenes import EdgeKind, LaneKind, Lights, LightState, LineKind, TrackKind
from tests.support import lines, make_scene, straight

LANE = lines(LaneKind.SURFACE_STREET, [(-50, 0), (600, 0)])
TRUCK = Vehicle(length=9.0, width=2.5, wheelbase=5.5, max_acceleration=1.0, max_braking=5.0)


def drive(scene, **arguments):
    """Return how `pdm`'s episode ended, and its poses."""
    evaluator = Evaluator(data=[scene], adversary=None, traffic="replay", **arguments)
    episode = as_dicts(evaluator.run(adv_algos.load_policy("pdm"), scenes=[0]).unattacked)[0]
    return episode, evaluator.task.engine.worlds.trails[0, : episode["length"] + 1]


def on_lane(*paths, limit=10.0, **fields):
    return make_scene(*paths, lanes=LANE, speed_limits=[limit], **fields)


@pytest.mark.parametrize(
    ("start", "limit", "expected"),
    [(10, 15, 15), (16, 12, 12), (33, 130 / 3.6, 130 / 3.6), (10, 0, 50 / 3.6), (25, 0, 25)],
    ids=["speeds-up", "slows-down", "motorway", "no-limit", "no-limit-and-fast"],
)
def test_on_a_free_road_it_settles_gently_on_the_limit(start, limit, expected):
    episode, poses = drive(on_lane(straight(0, 0, start), limit=limit), vehicle={"top_speed": 40})
    assert poses["vx"][-1] == pytest.approx(expected, abs=0.2)
    assert episode["is_success"]
    assert episode["comfortable"]
    assert not episode["speeding"]


@pytest.mark.parametrize("vehicle", [None, TRUCK], ids=["car", "truck"])
def test_it_slows_for_a_tight_bend_and_keeps_to_the_route(vehicle):
    along = straight(0, 0, 9)[:, 0]
    angle = np.clip((along - 35) / 12, 0, np.pi / 2)
    y = 12 * (1 - np.cos(angle)) + np.maximum(along - 35 - 6 * np.pi, 0)
    episode, poses = drive(
        make_scene(np.column_stack([np.minimum(along, 35) + 12 * np.sin(angle), y])), vehicle=vehicle
    )
    in_bend = poses[(poses["x"] > 35) & (poses["y"] < 12)]
    assert np.abs(np.hypot(in_bend["x"] - 35, in_bend["y"] - 12) - 12).max() < 0.3
    assert episode["is_success"]
    assert episode["comfortable"]


@pytest.mark.parametrize(("speed", "distance", "vehicle"), [(10, 50, None), (10, 50, TRUCK), (36, 145, None)])
def test_it_stops_behind_a_car_that_blocks_the_lane(speed, distance, vehicle):
    scene = on_lane(straight(0, 0, speed), straight(distance, 0, 0), limit=speed)
    episode, poses = drive(scene, vehicle=vehicle or {"top_speed": 40})
    gap = distance - 2 - poses["x"][-1] - (vehicle or Vehicle()).length / 2
    assert not episode["crash"]
    assert 0.3 < gap < 3


@pytest.mark.parametrize(
    ("fields", "passes"),
    [
        ({}, True),
        ({"road_lines": lines(LineKind.BROKEN_SINGLE_YELLOW, [(0, 1.5), (200, 1.5)])}, True),
        ({"road_lines": lines(LineKind.SOLID_DOUBLE_YELLOW, [(0, 1.5), (200, 1.5)])}, False),
        ({"road_edges": lines(EdgeKind.BOUNDARY, [(0, 1.5), (200, 1.5)])}, False),
    ],
    ids=["free", "broken-line", "solid-yellow", "road-edge"],
)
def test_it_edges_past_a_parked_car_only_where_the_road_has_room(fields, passes):
    episode, _ = drive(on_lane(straight(0, 0, 10), straight(55, -1.6, 0), **fields))
    assert (episode["is_success"], episode["crash"], episode["off_road"]) == (passes, False, False)


@pytest.mark.parametrize(("amber_from", "waits"), [(0, True), (36, False)], ids=["in-time", "too-late-to-stop"])
def test_it_stops_for_a_light_if_it_can_and_goes_on_green(amber_from, waits):
    states = np.full((1, 151), LightState.GO, np.int8)
    states[0, amber_from:], states[0, amber_from + 30 :], states[0, 100:] = (
        LightState.CAUTION,
        LightState.STOP,
        LightState.GO,
    )
    speeds = np.interp(np.arange(151), [0, 70, 100, 150], [10, 0.01, 0.01, 10])
    recorded = np.column_stack([0.1 * (speeds.cumsum() - 10), np.zeros(151)])
    episode, poses = drive(on_lane(recorded, lights=Lights(LANE.ids, np.array([[42.0, 0, 0]]), states)))
    assert (poses["x"][:100].max() + Vehicle().length / 2 < 42) == waits
    assert episode["is_success"]
    assert episode["comfortable"]
    assert not episode["red_light"]


def test_it_brakes_in_full_for_a_pedestrian_who_appears_just_ahead():
    valid = np.ones((2, 91), bool)
    valid[1, :20] = False
    people = {"kinds": [TrackKind.VEHICLE, TrackKind.PEDESTRIAN], "sizes": [(4, 2, 1.5), (0.6, 0.6, 1.8)]}
    episode, poses = drive(on_lane(straight(0, 0, 10), straight(29, -3, 0, 1.2), valid=valid, **people))
    assert not episode["crash"]
    assert np.diff(poses["vx"]).min() < -0.7


def test_it_gives_way_to_a_crossing_car_on_a_collision_course():
    episode, _ = drive(on_lane(straight(0, 0, 10), straight(45, -36, 0, 8)))
    assert episode["is_success"]
    assert episode["comfortable"]


def test_it_does_not_brake_for_a_close_follower_or_for_oncoming_traffic():
    _, poses = drive(on_lane(straight(0, 0, 10), straight(-6, 0, 10), straight(80, 3.5, -10)))
    assert poses["vx"].min() > 9.9
