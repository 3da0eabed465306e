"""`action="route"`."""

import numpy as np
import pytest

from adv_envs.sim.state import EGO
from tests.support import make_scene, make_task, straight


def circle(radius, speed):
    angles = 0.1 * np.arange(91) * speed / radius
    return radius * np.column_stack([np.sin(angles), 1 - np.cos(angles)])


def drive(path, action, steps, **options):
    """Return the ego's ACTOR after each step."""
    task = make_task(make_scene(path), action="route")
    task.reset(task.all_worlds, [options])
    return np.array([(task.step([action]), task.engine.actors(0)[EGO])[1] for _ in range(steps)])


@pytest.mark.parametrize(("radius", "speed"), [(9, 4), (30, 9), (200, 20)])
@pytest.mark.parametrize("mirror", [False, True])
def test_no_offset_follows_a_bend(radius, speed, mirror):
    ego = drive(circle(radius, speed), (0, 0), 70, mirror=mirror)
    assert np.abs(np.hypot(ego["x"], ego["y"] - radius) - radius).max() < 0.35


@pytest.mark.parametrize(("share", "metres"), [(0.25, 0.306), (-0.5, -0.825), (1, 2.5)])
def test_the_car_settles_at_the_offset_to_the_left(share, metres):
    assert drive(straight(0, 0, 12), (0, share), 60)["y"][-1] == pytest.approx(metres, rel=0.06)


@pytest.mark.parametrize(("share", "acceleration"), [(1, 2.909), (0.5, 1.454), (-0.5, -3.18), (-1, -9.81)])
def test_the_first_number_is_the_acceleration(share, acceleration):
    speeds = drive(straight(0, 0, 15), (share, 0), 10)["vx"]
    assert (speeds[-1] - speeds[4]) / 0.5 == pytest.approx(acceleration, rel=0.03)


def test_the_actions_that_an_autopilot_reports_drive_the_same_way():
    teacher, pupil = (make_task(make_scene(circle(30, 8)), action="route", autopilot=each) for each in ("idm", None))
    for task in (teacher, pupil):
        task.reset(task.all_worlds, [{"mirror": True}])
    for _ in range(40):
        pupil.step(teacher.step([(0, 0)])[4]["executed_action"])
        assert pupil.engine.actors(0)[EGO]["steer"] == pytest.approx(teacher.engine.actors(0)[EGO]["steer"], abs=1e-3)
    assert pupil.engine.actors(0)[EGO]["x"] == pytest.approx(teacher.engine.actors(0)[EGO]["x"], abs=0.1)


def test_a_world_that_was_never_reset_is_left_alone():
    task = make_task(make_scene(straight(0, 0, 10)), 2, action="route", layout="risks", comfort_penalty=1)
    task.reset(np.array([0]))
    observations, rewards, *_ = task.step(np.zeros((2, 2)))
    assert rewards.tolist() == pytest.approx([1, 0], abs=0.01)
    assert not observations[1].any()
