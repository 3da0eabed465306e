"""The arguments `vehicle` and `action`, and the actions that an autopilot reports."""

import gymnasium as gym
import numpy as np
import pytest

import adv_algos
from adv_envs import Vehicle
from adv_envs.errors import InputError
from tests.campaign.support import Idle, cruise
from tests.support import make_scene, make_task, play, straight

OPEN_ROAD = make_scene(straight(0, 0, 10, steps=400))
VAN = {"length": 6.0, "width": 2.2, "wheelbase": 3.6, "max_acceleration": 1.5, "max_braking": 5.0, "top_speed": 14.0}


def driven(shares, n_steps, **config):
    """Return the ego's positions under one action, by which the tests measure its motion."""
    task = make_task(OPEN_ROAD, action="acceleration", **config)
    task.reset(task.all_worlds)
    for _ in range(n_steps):
        task.advance([shares])
    trail = task.engine.worlds.trails[0, : n_steps + 1]
    return np.column_stack([trail["x"], trail["y"]]).astype(float)


@pytest.mark.parametrize("fields", [{}, VAN, {"max_braking": 12.0, "max_acceleration": 6.0}])
@pytest.mark.parametrize("share", [1.0, 0.4, 0.0, -0.3, -1.0])
def test_an_action_gives_its_share_of_the_cars_limits(fields, share):
    car = Vehicle(**fields)
    accelerations = np.diff(driven((share, 0), 6, vehicle=car)[:, 0], 2) / 0.01
    expected = share * (car.max_acceleration if share > 0 else car.max_braking)
    assert accelerations[1:] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("fields", [{}, VAN])
@pytest.mark.parametrize("mirror", [False, True])
def test_a_commanded_curvature_is_the_one_that_is_driven(fields, mirror):
    task = make_task(OPEN_ROAD, vehicle=fields, action="acceleration" if mirror else "pedals")
    task.reset(task.all_worlds, [{"mirror": mirror}])
    for _ in range(20):
        task.advance(task.actions_for(task.all_worlds, np.array([(0.0, 0.025)])))
    a, b, c = np.array(task.engine.worlds.trails[0, [10, 15, 20]][["x", "y"]].tolist())
    (ux, uy), (vx, vy) = b - a, c - a
    through_three_points = 2 * (ux * vy - uy * vx) / np.prod(np.linalg.norm([b - a, c - b, c - a], axis=1))
    assert through_three_points == pytest.approx(0.025, rel=0.03)


def test_the_engine_cuts_out_at_the_top_speed():
    assert 10 * np.diff(driven((1, 0), 60, vehicle=VAN)[-2:, 0]) == pytest.approx(14, abs=0.05)


@pytest.mark.parametrize(("vehicle", "crashes"), [(None, False), (VAN, True), ("logged", True)])
def test_the_cars_size_decides_what_it_touches(vehicle, crashes):
    sizes = np.array([(5.0, 2.4, 2.0), (4.0, 2.0, 1.5)])
    scene = make_scene(straight(0, 0, 10), straight(40, 2.0, 0), sizes=sizes)
    assert play(make_task(scene, vehicle=vehicle), (0, 0.06))[1]["crash"] == crashes


def test_a_failure_remembers_its_car(tmp_path):
    scene = make_scene(straight(0, 0, 10), straight(40, 2.0, 0), sizes=np.array([(4, 1.8, 1.5), (4, 2.0, 1.5)]))
    report = adv_algos.attack(cruise, tmp_path, data=scene, adversaries=Idle(), budget=1, vehicle=Vehicle(**VAN))
    assert report["crashes"][0]["poses"]["ego"][3:] == pytest.approx([6.0, 2.2])
    assert adv_algos.replay_crash(tmp_path, 0)["crash"]
    assert adv_algos.evaluate(cruise, data=tmp_path / "failures", adversary=None).unattacked["crash"].all()


@pytest.mark.parametrize(
    ("vehicle", "message"),
    [({"length": 2}, "wheelbase"), ({"max_braking": -5}, "max_braking"), ({"lenght": 5}, "length"), ("van", "no car")],
)
def test_an_impossible_car_is_refused(vehicle, message):
    with pytest.raises(InputError, match=message):
        make_task(OPEN_ROAD, vehicle=vehicle)


@pytest.mark.parametrize("action", ["pedals", "acceleration"])
@pytest.mark.parametrize(("autopilot", "tolerance"), [("idm", 0.01), ("replay", 1.5)])
def test_an_autopilots_reported_actions_drive_the_same_way(autopilot, tolerance, action):
    settings = {"data": "synthetic-city:1", "adversary": None, "action": action}
    shown, copied = gym.make("AdvWaymo-v0", autopilot=autopilot, **settings), gym.make("AdvWaymo-v0", **settings)
    for env in (shown, copied):
        env.reset(seed=0, options={"mirror": True})
    for _ in range(60):
        copied.step(shown.step([0, 0])[4]["executed_action"])
    ego, copy = (env.unwrapped.task.engine.actors(0)[0] for env in (shown, copied))
    assert np.hypot(ego["x"], ego["y"]) > 10
    assert np.hypot(ego["x"] - copy["x"], ego["y"] - copy["y"]) < tolerance
