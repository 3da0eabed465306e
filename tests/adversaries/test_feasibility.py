import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adv_envs.adversaries.feasibility import Breach, departure_step, first_breach, first_limit_breach
from adv_envs.adversaries.road_edges import road_edges
from adv_envs.scenes import EdgeKind, LineKind, TrackKind
from adv_envs.sim.poses import track_poses
from adv_envs.sim.state import make_poses
from tests.support import box, lines, make_scene, make_task, straight

TIMES = 0.1 * np.arange(91)
VEHICLE, PEDESTRIAN, CYCLIST = (int(kind) for kind in (TrackKind.VEHICLE, TrackKind.PEDESTRIAN, TrackKind.CYCLIST))


def driven(speed, forward=0.0, sideways=0.0, jerk=5.0):
    """Return POSEs that hold a speed for 3 s, and then build up these accelerations at that jerk."""
    share = np.clip(jerk * (TIMES - 3) / max(np.hypot(forward, sideways), 1e-9), 0, 1)
    speeds = speed + 0.1 * np.cumsum(forward * share)
    headings = 0.1 * np.cumsum(sideways * share / speeds)
    velocities = speeds[:, None] * np.column_stack([np.cos(headings), np.sin(headings)])
    return make_poses(0.1 * velocities.cumsum(axis=0), 0.0, headings, velocities)


@pytest.mark.parametrize(
    ("kind", "within", "beyond", "breach"),
    [
        (VEHICLE, driven(5, 3.0), driven(5, 3.2), Breach.ACCELERATION),
        (VEHICLE, driven(45, -7.0), driven(45, -7.3), Breach.BRAKING),
        (VEHICLE, driven(15, 0, -4.0), driven(15, 0, -4.2), Breach.SIDEWAYS),
        (VEHICLE, driven(45, -7.0, jerk=12.65), driven(45, -7.0, jerk=15), Breach.JERK),
        (VEHICLE, driven(45, -5.0, 3.0, jerk=12), driven(45, -5.0, 3.0, jerk=1000), Breach.JERK),
        (PEDESTRIAN, driven(3.9), driven(3.9, 0.2), Breach.SPEED),
        (CYCLIST, driven(9.9), driven(9.9, 0.5), Breach.SPEED),
    ],
)
def test_each_limit_admits_what_keeps_it_and_names_what_does_not(kind, within, beyond, breach):
    assert first_limit_breach(kind, within, 11, 90) == (-1, Breach.NONE)
    step, found = first_limit_breach(kind, beyond, 11, 90)
    assert found == breach
    assert 30 < step < 50
    assert first_limit_breach(kind, beyond, 11, 30) == (-1, Breach.NONE)


@pytest.mark.parametrize("step", [11, 40])
@pytest.mark.parametrize("change", ["jump", "velocity", "slide", "spin", "appear"])
def test_what_no_car_can_do_is_found_soon_after_it_begins(change, step):
    poses, since = driven(0.001 if change in ("slide", "spin") else 10), 0.1 * np.arange(1, 92 - step)
    future = poses[step:]
    if change == "jump":
        future["y"] += 1.0
    elif change == "velocity":
        future["x"] += 1.5 * since
    elif change == "slide":
        future["y"] += since**2
    elif change == "spin":
        future["cos"], future["sin"] = np.cos(since), np.sin(since)
    else:
        poses["valid"][step - 3 : step] = False
    assert step <= first_limit_breach(VEHICLE, poses, 11, 90)[0] <= step + 6


def test_a_trackers_noise_is_not_held_against_a_car_and_does_not_hide_a_breach():
    def noisy(poses, seed):
        for axis, noise in zip("xy", np.random.default_rng(seed).normal(0, 0.02, (2, 91)), strict=True):
            poses[axis] += noise
        return first_limit_breach(VEHICLE, poses, 0, 90)[1]

    assert {noisy(driven(10, 2.0, 3.0), seed) for seed in range(20)} == {Breach.NONE}
    assert {noisy(driven(10, 4.5), seed) for seed in range(20)} == {Breach.ACCELERATION}


def test_the_limits_admit_nearly_every_recorded_road_user(waymo_sample):
    admitted = [
        first_limit_breach(int(scene.kinds[track]), track_poses(scene, track), 0, 90)[0] < 0
        for scene in waymo_sample
        for track in np.flatnonzero(scene.valid.all(axis=1))
    ]
    assert np.mean(admitted) >= 0.95


def breach_in(scene, positions, first_step=11, planned=()):
    """Return the first breach of track 1, which follows its log and then these positions."""
    task = make_task(scene)
    task.reset(task.all_worlds)
    engine, moves = task.engine, np.gradient(positions, axis=0)
    engine.script_opponent(0, 1, first_step, positions[first_step:], np.arctan2(*moves[first_step:].T[::-1]))
    engine.set_plans(0, {track: track_poses(scene, track) for track in planned})
    packed, worlds, plan = engine.bank.packed, engine.worlds, engine.plans(0)[1]
    first, edges = departure_step(packed, worlds.state[0], 1, plan), road_edges(engine.bank, np.array([0]))
    return first_breach(packed, worlds, 0, edges, worlds.planned[0, 0], plan, first, 200)


def drifting(start=1.0):
    """Return a course along y = 0 at 10 m/s that bends left, gently, from a time on."""
    return straight(0, 0, 10) + 0.25 * np.maximum(TIMES - start, 0)[:, None] ** 2 * (0, 1)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"road_edges": lines(EdgeKind.BOUNDARY, [(-99, 3.9), (199, 3.9)])}, (50, Breach.OFF_ROAD)),  # 0.25 x 4^2 = 4
        ({"road_lines": lines(LineKind.SOLID_DOUBLE_YELLOW, [(-99, 3.9), (199, 3.9)])}, (-1, Breach.NONE)),
        ({"road_edges": lines(EdgeKind.BOUNDARY, [(-99, 3.9), (199, 3.9)]), "kinds": [1, 3]}, (-1, Breach.NONE)),
    ],
    ids=["edge", "yellow-line", "cyclist"],
)
def test_only_a_vehicle_must_stay_inside_only_the_edges(fields, expected):
    scene = make_scene(straight(0, -20, 10), straight(0, 0, 5), **fields)
    course = drifting() * (0.5, 1)
    assert breach_in(scene, course) == expected


@settings(max_examples=20, deadline=None)
@given(st.floats(20, 80), st.floats(-3, 10), st.floats(-3, 3))
def test_the_first_touch_agrees_with_shapely(x, y, speed):
    course, other = drifting(), straight(x, y, 0, speed)
    scene = make_scene(straight(0, -20, 10), straight(0, 0, 10), other, headings=np.zeros((3, 91)))
    headings = np.arctan2(*np.gradient(course, axis=0).T[::-1])
    gaps = [box(*course[step], headings[step], 4, 2).distance(box(*other[step], 0, 4, 2)) for step in range(91)]
    step, breach = breach_in(scene, course)
    if step < 0:
        assert min(gaps) > 0
    else:
        assert (breach, min(gaps[:step]) > 0, gaps[step] < 1e-4) == (Breach.THIRD_PARTY, True, True)


def test_the_ego_and_other_attackers_are_no_third_parties():
    paths = straight(0, 0, 9), straight(0, 0, 10), straight(30, 1, 0)
    assert breach_in(make_scene(*paths), drifting())[1] == Breach.THIRD_PARTY
    assert breach_in(make_scene(*paths), drifting(), planned=[2]) == (-1, Breach.NONE)


def test_what_the_recording_does_is_not_held_against_an_attacker_that_follows_it():
    """It drives over an edge at 2 s and through a parked car at 3 s."""
    edge = lines(EdgeKind.BOUNDARY, [(20.5, -9), (20.5, 9)])
    scene = make_scene(straight(0, -20, 10), straight(0, 0, 10), straight(30, 0, 0), road_edges=edge)
    assert breach_in(scene, drifting(4.0), first_step=41) == (-1, Breach.NONE)
    assert breach_in(scene, drifting(2.2), first_step=23) == (26, Breach.THIRD_PARTY)
    assert breach_in(scene, drifting(1.0)) == (21, Breach.OFF_ROAD)


def test_a_recorded_overlap_counts_only_once_it_deepens():
    def beside(y):
        return make_scene(straight(0, -20, 10), straight(0, 0, 10), straight(0, y, 10))

    assert breach_in(beside(-1.9), drifting()) == (-1, Breach.NONE)
    assert breach_in(beside(1.9), drifting())[1] == Breach.THIRD_PARTY
