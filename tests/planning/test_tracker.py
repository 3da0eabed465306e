"""Commands and trajectories, against motion worked out by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adv_envs import BatchPlanner, Command, Trajectory
from tests.planning.recording import answering, run, shown, trail
from tests.support import make_scene, straight

TIMES = 0.1 * np.arange(200)


def arc(distances, curvature):
    """Return the positions on a circle that starts at the origin towards +x."""
    angles = curvature * distances
    return distances[:, None] * np.column_stack(
        [np.sinc(angles / np.pi), angles / 2 * np.sinc(angles / 2 / np.pi) ** 2]
    )


def following(path, stride=1, count=None):
    """Return a planner that asks for the rest of a path, which has a position for every step."""
    return answering(lambda view: Trajectory(path[round(10 * view.time) + stride :: stride][:count], 0.1 * stride))


def recorded_paths(scenes):
    """Return a planner that asks for the recorded path in each of some scenes."""
    paths = []
    for scene in scenes:
        seen, steps = np.flatnonzero(scene.valid[scene.ego]), np.arange(scene.n_steps)
        paths.append(np.column_stack([np.interp(steps, seen, axis) for axis in scene.positions[scene.ego, seen].T]))

    class Recorded(BatchPlanner):
        def plan(self, views, episodes):
            step = round(10 * views[0].time)
            return [Trajectory(paths[episode][min(step + 1, len(paths[episode]) - 1) :]) for episode in episodes]

    return Recorded, paths


def largest_error(task, path, world=0):
    driven = trail(task, world)[: len(path)]
    return np.linalg.norm(driven - path[: len(driven)], axis=1).max()


@pytest.mark.parametrize("config", [{}, {"mirror_prob": 1.0}, {"action": "acceleration", "mirror_prob": 1.0}], ids=str)
def test_a_command_gives_its_acceleration_and_curvature(config):
    scene = make_scene(arc(5 * TIMES[:91], 0.03))
    ego = shown(scene, Command(1.0, 0.03), **config)[1][20].ego
    assert (ego.speed, ego.acceleration) == pytest.approx((7, 1), abs=0.1)
    assert ego.yaw_rate / ego.speed == pytest.approx(0.03, rel=0.05)


def test_a_command_beyond_the_car_gives_what_the_car_can():
    views = shown(make_scene(straight(0, 0, 10)), Command(-1e300, 0), vehicle={"max_braking": 4.0})[1]
    assert views[10].ego.speed == pytest.approx(6, abs=0.01)
    assert views[-1].ego.position[0] == pytest.approx(12.5, abs=0.2)


@settings(max_examples=25)
@given(
    speed=st.floats(3, 15),
    acceleration=st.floats(-0.25, 0.5),
    sideways=st.floats(-2, 2),
    stride=st.sampled_from([1, 2, 5]),
    wheelbase=st.floats(2, 4),
)
def test_the_tracker_follows_a_bend_at_any_time_step(speed, acceleration, sideways, stride, wheelbase):
    curvature = np.clip(sideways / speed**2, -0.05, 0.05)
    path = arc(speed * TIMES + acceleration * np.minimum(TIMES, 11) ** 2 / 2, curvature)
    task = run(following(path, stride), make_scene(path[:91]), vehicle={"wheelbase": wheelbase})
    assert task.end_info(task.all_worlds)["is_success"]
    assert largest_error(task, path) < 0.35


@pytest.mark.parametrize("count", [1, 2, 10])
def test_a_short_trajectory_is_enough(count):
    path = arc(8 * TIMES, 0.02)
    assert largest_error(run(following(path, count=count), make_scene(path[:91])), path) < 0.3


@pytest.mark.parametrize("braking", [2.0, 8.0])
@pytest.mark.parametrize("first_time", [0.0, 0.1], ids=["with-the-present", "without"])
def test_a_stop_that_is_planned_anew_at_each_step_ends_where_it_was_first_planned(braking, first_time):
    def stop(view):
        times = np.minimum(first_time + TIMES[:20], view.ego.speed / braking)
        return Trajectory(view.ego.position + arc(view.ego.speed * times - braking * times**2 / 2, 0))

    assert trail(run(answering(stop), make_scene(straight(0, 0, 12))))[-1] == pytest.approx([72 / braking, 0], abs=0.3)


def test_the_ego_sets_off_after_standing_and_does_not_chase_a_point_behind_it():
    path = arc(np.maximum(TIMES - 2, 0) ** 2 / 2, 0)
    assert largest_error(run(following(path), make_scene(path[:91])), path) < 0.15
    task = run(answering(lambda view: Trajectory([[-5.0, 1.0]] * 10)), make_scene(straight(0, 0, 5)))
    assert trail(task)[-1] == pytest.approx([25 / 2 / 9.81, 0], abs=0.2)


def test_the_tracker_follows_recorded_drivers(waymo_sample):
    scenes = list(waymo_sample)
    planner, paths = recorded_paths(scenes)
    task = run(planner, scenes)
    assert max(largest_error(task, path, world) for world, path in enumerate(paths)) < 0.5
