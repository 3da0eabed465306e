"""Who stops for a traffic light."""

import numpy as np
import pytest

from adv_envs.scenes import LaneKind, LightState
from adv_envs.scenes.scene import Lights
from tests.support import lines, make_scene, make_task, straight

STRAIGHT_ON, LEFT_TURN, ONCOMING = [(40, 0), (200, 0)], [(40, 0), (46, 1), (52, 8), (52, 60)], [(40, 0), (-50, 0)]


def red_from(step, before=LightState.GO):
    return np.where(np.arange(91) < step, before, LightState.STOP)


def with_lights(paths, *lights, **fields):
    """Return a scene with a stop line at x = 40 m, given each light's lane and states."""
    lanes = lines(LaneKind.SURFACE_STREET, *(lane for lane, _ in lights))
    stop_points, states = np.tile([40.0, 0, 0], (len(lights), 1)), np.array([states for _, states in lights])
    return make_scene(*paths, lanes=lanes, lights=Lights(lanes.ids, stop_points, states), **fields)


def fronts_at_the_end(scene, throttle=0.0, **config):
    task = make_task(scene, **config)
    task.reset(task.all_worlds)
    while len(task.running()):
        task.advance([(0, throttle)])
    actors = task.engine.actors(0)
    return actors["x"] + actors["half_length"]


def hurrying():
    """A recording that starts at 5 m/s, and crosses the line after 3 s. IDM cannot speed up as fast."""
    along = np.interp(np.arange(91), [0, 2, 30, 90], [0, 1, 41, 120])
    return np.column_stack([along, 0 * along])


@pytest.mark.parametrize(
    ("lights", "config", "stops"),
    [
        ([(STRAIGHT_ON, red_from(35, LightState.CAUTION))], {}, True),
        ([(STRAIGHT_ON, red_from(91))], {}, False),
        ([(STRAIGHT_ON, red_from(0))], {}, False),  # The recorded driver crosses on red, so the label is wrong.
        ([(STRAIGHT_ON, red_from(91)), (LEFT_TURN, red_from(35, LightState.CAUTION))], {}, False),
        ([(LEFT_TURN, red_from(91)), (STRAIGHT_ON, red_from(35, LightState.CAUTION))], {}, True),
        ([(ONCOMING, red_from(35, LightState.CAUTION))], {}, False),
        ([(STRAIGHT_ON, red_from(35, LightState.CAUTION))], {"protocol": "cat"}, False),
    ],
)
def test_idm_stops_at_the_line_for_the_light_of_its_own_lane(lights, config, stops):
    (front,) = fronts_at_the_end(with_lights([hurrying()], *lights), autopilot="idm", **config)
    assert 37 < front < 40 if stops else front > 60


def test_a_follower_that_the_ego_has_delayed_stops_for_red():
    paths, states = [straight(12, 0, 10), straight(0, 0, 10)], red_from(46)
    task = make_task(with_lights(paths, (STRAIGHT_ON, states)))
    task.reset(task.all_worlds)
    for step in range(90):  # The ego nearly stops, and then drives off through the light.
        task.advance([(0, -0.25 if step < 15 else 0.6)])
    ego, follower = task.engine.actors(0)
    assert 12 + ego["x"] > 50  # The engine counts from the ego's start.
    assert 37 < 12 + follower["x"] + follower["half_length"] < 40


def test_a_held_ego_follows_its_log_and_then_its_driver():
    task = make_task(make_scene(straight(0, 0, 10), held_steps=20))
    task.reset(task.all_worlds)
    for _ in range(40):
        task.advance([(0, -1)])
    assert task.engine.actors(0)[0]["x"] == pytest.approx(20 + 10**2 / (2 * 9.81), abs=0.15)
