import gymnasium as gym
import numpy as np
import pytest

import adv_algos
from adv_envs import SceneError
from tests.support import make_scene, straight

ID = "AdvWaymo-v0"


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"adversery": "cat"}, "no argument 'adversery'. Did you mean 'adversary'"),
        ({"adversary": "kat"}, "Did you mean 'cat'"),
        ({"adversary": 3}, "not a name"),
        ({"adversary_kwargs": {"candidates": 3}}, "Did you mean 'n_candidates'"),
        ({"adversary_kwargs": {"generator": "no.such:thing"}}, "cannot be imported"),
        ({"adversary_prob": 1.5}, "adversary_prob must be a number from 0 to 1"),
        ({"crash_penalty": float("nan")}, "crash_penalty"),
        ({"open_loop": "false"}, "open_loop must be True or False"),
        ({"traffic": "reactve"}, "Did you mean 'reactive'"),
        ({"split": "tset"}, "split='tset' is unknown"),
        ({"split": "5000:"}, "holds none of the 1000 scenes"),
        ({"data": "nowhere/at/all"}, "nowhere/at/all: no such file"),
        ({"data": 7}, "not a path"),
        ({"data": []}, "holds no scene"),
    ],
)
def test_bad_arguments_are_named(kwargs, message):
    for make in (gym.make, gym.make_vec, adv_algos.make_vec_env):
        with pytest.raises(ValueError, match=message):
            make(ID, **kwargs)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (np.array([np.nan, 0]), "NaN"),
        ([0, np.inf], "NaN or infinity"),
        (np.zeros(3), r"shape \(3,\). Give one of shape \(2,\)"),
        (np.zeros((1, 2)), "shape"),
        ("left", "must be numbers"),
        (None, "shape"),
    ],
)
def test_a_bad_action_is_refused_and_moves_nothing(action, message):
    env = gym.make(ID, data="synthetic:1", disable_env_checker=True)
    observation = env.reset()[0]
    with pytest.raises(ValueError, match=message):
        env.step(action)
    assert np.array_equal(env.unwrapped.task.observe([0])[0], observation)


def test_a_bad_action_in_a_batch_names_its_world():
    env = gym.make_vec(ID, 3, data="synthetic:1")
    with pytest.raises(gym.error.ResetNeeded):
        env.step(np.zeros((3, 2)))
    env.reset()
    with pytest.raises(ValueError, match="of world 2"):
        env.step([[0, 0], [0, 0], [np.nan, 0]])


@pytest.mark.parametrize("options", [{"scene": 3}, {"scene": -1}, {"scene": "x"}, {"scene": 1.0}, {"scen": 0}])
def test_a_bad_scene_is_refused_rather_than_swapped(options):
    with pytest.raises(ValueError, match="scene"):
        gym.make(ID, data="synthetic:3").reset(options=options)


def test_an_undrivable_scene_is_refused_or_skipped_on_request():
    valid = np.arange(91)[None] > 0
    scenes = [make_scene(straight(0, 0, 5), id="good"), make_scene(straight(0, 0, 9), id="late", valid=valid)]
    with pytest.raises(SceneError, match=r"1 of 2 scenes .*'late': its ego is not valid at step 0"):
        gym.make(ID, data=scenes)
    with pytest.warns(UserWarning, match="Skipped 1"):
        assert gym.make(ID, data=scenes, skip_bad=True).reset()[1]["scene_id"] == "good"
