"""The penalties for a rough ride, speeding, running a red light and carelessness."""

import numpy as np
import pytest

from adv_envs.errors import InputError
from adv_envs.scenes import Lights, LightState
from tests.blame.support import braking, road
from tests.support import make_task


def charged(scene, accelerations, **penalty):
    """Return what a penalty takes off each step's reward, and the conduct of the episode."""
    rewards = []
    for config in ({}, penalty):
        task = make_task(scene, action="acceleration", max_episode_steps=len(accelerations), **config)
        task.reset(task.all_worlds)
        actions = (task.actions_for(task.all_worlds, np.array([[each, 0.0]])) for each in accelerations)
        rewards.append([task.step(action)[1][0] for action in actions])
    assert not task.step([(0, -1)])[1].any()  # An episode that has ended costs nothing more.
    return np.subtract(*rewards), task.assess(task.all_worlds)


@pytest.mark.parametrize(("acceleration", "cost"), [(1.3, 0), (-2.3, 0), (1.92, 0.5), (2.4, 1), (-4.05, 1), (-9, 1.95)])
def test_a_step_costs_the_penalty_at_a_bound_of_comfort_and_never_twice_that(acceleration, cost):
    costs, _ = charged(road(speed=18), [acceleration] * 16, comfort_penalty=0.5)
    assert costs[-1] == pytest.approx(0.5 * cost, abs=0.04)


def test_a_jerk_costs_and_conduct_agrees():
    sudden, gradual = [1.4] * 15 + [-2.4] * 25, [1.4] * 5 + np.linspace(1.4, -2.4, 25).tolist() + [-2.4] * 10
    (rough, rough_conduct), (smooth, smooth_conduct) = (
        charged(road(speed=12), each, comfort_penalty=1) for each in (sudden, gradual)
    )
    assert (rough_conduct["discomfort"][0], smooth_conduct["discomfort"][0]) == ("jerk", "")
    assert rough.max() > 1
    assert smooth.max() < 0.05


@pytest.mark.parametrize(("speed", "cost"), [(9.9, 0), (10.5, 0.5), (14, 1)])
def test_speeding_costs_the_penalty_from_a_tenth_above_the_limit(speed, cost):
    assert charged(road(speed=speed, limit=10), [0] * 3, speeding_penalty=2)[0] == pytest.approx(2 * cost, abs=0.05)


def test_entering_on_red_costs_once():
    states = np.where(np.arange(91)[None] < 40, LightState.STOP, LightState.GO)
    waits = np.column_stack([np.maximum(np.arange(91) - 40, 0) + np.minimum(np.arange(91), 10), np.zeros(91)])
    scene = road(ego=waits, lights=Lights(("SURFACE_STREET0",), np.array([[20.5, 0, 0]]), states))
    costs, conduct = charged(scene, [0] * 30, red_light_penalty=7)
    assert conduct["red_light"][0]
    assert costs[costs != 0] == pytest.approx([7])


def test_carelessness_costs_only_while_the_careful_driver_would_brake_harder():
    scene = road(braking(25, 10, at=0.5))
    heedless, _ = charged(scene, [0] * 30, careless_penalty=2)
    # The lead's braking is a danger after 1 s. The careful driver takes over a second to notice it and to react.
    assert not heedless[:18].any()
    assert heedless[-3:] == pytest.approx(2)
    assert charged(scene, [0] * 10 + [-8] * 20, careless_penalty=2)[0] == pytest.approx(0, abs=1e-6)
    assert not charged(road(), [1] * 30, careless_penalty=2)[0].any()


@pytest.mark.parametrize(("speed", "acceleration", "cost"), [(10, 0, 0), (14, 0, 0.5), (14, -2, 0)])
def test_above_the_speed_limit_it_is_careless_not_to_slow_down(speed, acceleration, cost):
    costs, _ = charged(road(speed=speed, limit=10), [acceleration] * 6, careless_penalty=1)
    assert costs[-1] == pytest.approx(cost, abs=0.05)


@pytest.mark.parametrize(("share", "cost"), [(0.25, 0), (0.5, 0.39), (-1, 1)])
def test_driving_beside_the_route_is_careless(share, cost):
    rewards = []
    for penalty in (0, 1):
        task = make_task(road(), action="route", careless_penalty=penalty)
        task.reset(task.all_worlds)
        rewards.append([task.step([(0, share)])[1][0] for _ in range(60)][-1])
    assert rewards[0] - rewards[1] == pytest.approx(cost, abs=0.04)


def test_a_negative_penalty_is_refused():
    with pytest.raises(InputError, match="comfort_penalty"):
        make_task(road(), comfort_penalty=-1)


def test_with_a_penalty_validation_prefers_the_higher_return_to_the_higher_success():
    rough = {"is_success": np.array([True]), "route_completion": np.array([0.96]), "return": np.array([40.0])}
    smooth = {"is_success": np.array([False]), "route_completion": np.array([0.94]), "return": np.array([70.0])}
    plain, penalised = make_task(road()), make_task(road(), comfort_penalty=1)
    assert plain.score(rough) > plain.score(smooth)
    assert penalised.score(rough) < penalised.score(smooth)
