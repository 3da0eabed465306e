import importlib.util

import gymnasium as gym
import numpy as np
import pytest

from tests.support import crossing_scene, make_scene, needs_metadrive, straight

ID = "AdvWaymo-v0"
RAYS = {"side": slice(0, 30), "lane": slice(36, 48), "lidar": slice(82, 112)}


def episodes(actions, **kwargs):
    """Return the observations, the ego's positions and the last info on each back end."""
    results = []
    for backend in ("native", "metadrive"):
        with gym.make(ID, backend=backend, **kwargs) as env:
            observations, positions = [env.reset(seed=0)[0]], []
            for action in actions:
                observation, _, terminated, truncated, info = env.step(np.array(action, np.float32))
                observations.append(observation)
                positions.append(env.unwrapped.task.engine.actors(0)[0][["x", "y"]].tolist())
                if terminated or truncated:
                    break
            results.append((np.array(observations), np.array(positions), info))
    return results


def test_without_the_extra_the_error_names_the_install_command(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r'pip install "\.\[metadrive\]"'):
        gym.make(ID, backend="metadrive")


@needs_metadrive
@pytest.mark.parametrize("mirror_prob", [0.0, 1.0])
def test_sensors_and_info_agree_at_equal_poses(mirror_prob):
    native, other = episodes([(0, 0)] * 120, data="synthetic:1", autopilot="replay", mirror_prob=mirror_prob)
    np.testing.assert_equal(other[2], native[2])
    assert other[2]["crash"]
    for block in RAYS.values():
        errors = np.abs(native[0] - other[0])[:, block][native[0][:, block] < 1]
        assert errors.max() > 0  # The rays really are MetaDrive's.
        assert np.quantile(errors, 0.9) < 0.01  # 0.5 m; its lines have a width.


@needs_metadrive
@pytest.mark.parametrize("kwargs", [{}, {"mirror_prob": 1.0}, {"autopilot": "idm"}])
def test_the_fitted_car_stays_near_metadrives(kwargs):
    actions = [(0.02, 0.4)] * 10 + [(-0.02, -0.05)] * 20
    native, other = episodes(actions, data=crossing_scene(), adversary=None, **kwargs)
    assert 0 < np.linalg.norm(native[1][-1] - other[1][-1]) < 0.6


@needs_metadrive
def test_two_worlds_run_side_by_side_through_resets():
    env = gym.make_vec(
        ID, 2, backend="metadrive", data=crossing_scene(), max_episode_steps=3, autoreset_mode="SameStep"
    )
    first = env.reset(seed=0)[0]
    steps = [env.step(np.array([[0, 1], [0, -1]])) for _ in range(3)]
    assert steps[1][0][0, 31] > first[0, 31] > steps[1][0][1, 31]
    assert steps[2][0] == pytest.approx(first, abs=1e-4)
    with pytest.raises(ValueError, match="cannot restore"):
        env.task.copy_world(0, 1)
    env.close()
    with pytest.raises(ValueError, match="too many"):
        gym.make_vec(ID, 256, backend="metadrive")


@needs_metadrive
def test_a_seed_repeats_exactly_and_the_brake_gives_at_most_one_g():
    with gym.make(ID, backend="metadrive", data=make_scene(straight(0, 0, 20)), adversary=None) as env:

        def episode():
            env.reset(seed=0)
            return np.array([env.step(np.array(action))[0] for action in [(0, -1.0)] * 8 + [(0.1, 0.5)] * 8])

        first = episode()
        assert np.array_equal(first, episode())
    braking = -np.diff(first[:8, 31]) * 81 / 3.6 / 0.1
    assert braking.max() == pytest.approx(9.81, abs=0.1)
