import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from adv_envs.sim.control.idm import idm_acceleration
from adv_envs.sim.dynamics.vehicle import PUBLISHED_CAR, STANDARD_CAR, drive
from adv_envs.sim.state import ACTOR
from tests.support import make_scene, make_task, play, straight


def driven(speed, actions):
    car = np.zeros(1, ACTOR)[0]
    car["vx"], car["cos"] = speed, 1.0
    for action in actions:
        drive(car, PUBLISHED_CAR, *action)
    return car


def test_the_car_matches_metadrives_measured_responses():
    assert driven(0, [(0.0, 1.0)] * 10)["vx"] == pytest.approx(2.91, abs=0.01)
    assert (20 - driven(20, [(0.0, -1.0)] * 10)["vx"]) == pytest.approx(13.7, rel=0.25)
    assert driven(10, [(0.1, 0.02)] * 15)["yaw_rate"] == pytest.approx(0.275, abs=0.015)
    assert driven(20, [(0.0, 1.0)] * 50)["vx"] == pytest.approx(80 / 3.6, abs=0.1)


def test_braking_stops_the_car_and_never_reverses_it():
    car = driven(5, [(0.3, -1.0)] * 100)
    assert car["vx"] == 0
    assert car["vy"] == 0
    assert car["yaw_rate"] == 0
    assert car["x"] > 0


@given(st.floats(0, 30), st.lists(st.tuples(st.floats(-1, 1), st.floats(-1, 1)), min_size=1, max_size=60))
def test_no_actions_make_the_car_blow_up(speed, actions):
    car = driven(speed, actions)
    assert np.hypot(car["vx"], car["vy"]) <= max(speed, 80 / 3.6) + 0.5
    assert (car["cos"], car["sin"]) == pytest.approx((np.cos(car["heading"]), np.sin(car["heading"])), abs=1e-5)


def test_progress_and_offset_agree_with_shapely_on_a_bend():
    angles = np.linspace(0, 1.5, 91)
    task = make_task(make_scene(60 * np.column_stack([np.sin(angles), 1 - np.cos(angles)])))
    task.reset(task.all_worlds)
    route = shapely.LineString(task.engine.route(0)[["x", "y"]].tolist())
    for _ in range(40):
        task.step([[0.09, 0.1]])
        ego = task.engine.actors(0)[0]
        place = shapely.Point(ego["x"], ego["y"])
        assert (ego["along"], abs(ego["lateral"])) == pytest.approx(
            (route.project(place), route.distance(place)), abs=1e-3
        )
    assert ego["lateral"] < -1


def test_a_route_that_crosses_itself_gives_no_jump():
    t = np.linspace(-1.6, 1.6, 400)
    rewards, info = play(
        make_task(make_scene(15 * np.column_stack([t**2 - 1, t**3 - t])), autopilot="idm", extra_steps=200)
    )
    assert info["is_success"]
    assert np.abs(rewards[:-1]).max() < 4.5


def test_idm_matches_a_worked_example():
    wanted_gap = 2 + 15 + 10 * 2 / (2 * 6**0.5)
    assert idm_acceleration(10.0, 20.0, 30.0, 2.0) == pytest.approx(2 * (1 - 1 / 16 - (wanted_gap / 30) ** 2))
    assert idm_acceleration(10.0, 20.0, 0.5, 5.0) == -8


@given(st.floats(0, 30), st.lists(st.tuples(st.floats(-1, 1), st.floats(-1, 1)), min_size=1, max_size=20))
def test_no_actions_give_more_than_one_g(speed, actions):
    car = np.zeros(1, ACTOR)[0]
    car["vx"], car["cos"] = speed, 1.0
    for action in actions:
        before = np.array([car["vx"], car["vy"]], float)
        drive(car, STANDARD_CAR, *action)
        assert np.linalg.norm([car["vx"], car["vy"]] - before) / 0.1 <= 9.811


@pytest.mark.parametrize(("protocol", "braking"), [(None, 9.81), ("cat", 14.3)])
def test_the_full_brake_of_each_protocol(protocol, braking):
    task = make_task(make_scene(straight(0, 0, 20)), protocol=protocol)
    task.reset(task.all_worlds)
    speeds = []
    for _ in range(10):
        task.step([[0, -1]])
        speeds.append(task.engine.actors(0)["vx"][0])
    assert (speeds[-2] - speeds[-1]) / 0.1 == pytest.approx(braking, abs=0.05)
