"""The correction of an on-policy driver's braking."""

import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, PPO, TD3

import adv_algos
from adv_algos.hardening.correction import BrakingCorrection
from adv_envs.scenes import SceneSet
from tests.support import make_scene, straight

PARKED_AHEAD = make_scene(straight(0, 0, 10), straight(25, 0, 0))
FREE_ROAD = make_scene(straight(0, 0, 10))
SPEED_SLOTS = {"pedals": 1, "acceleration": 0, "route": 0}


def env_on(scene, **env_kwargs):
    return adv_algos.make_vec_env("AdvWaymo-v0", n_envs=32, seed=0, data=SceneSet([scene]), split="all", **env_kwargs)


def rollout(algorithm, scene, action, weight):
    """Return the advantages and the actions of a rollout of a driver whose mean action holds the speed."""
    env = env_on(scene, action=action, careless_penalty=1, adversary=None)
    model = algorithm("MlpPolicy", env, n_steps=24, seed=0, policy_kwargs={"log_std_init": -3, "net_arch": [4]})
    torch.nn.init.zeros_(model.policy.action_net.weight)
    _, callback = model._setup_learn(1, BrakingCorrection(env.unwrapped.task, weight))
    model.collect_rollouts(env, callback, model.rollout_buffer, 24)
    return model.rollout_buffer.advantages.copy(), model.rollout_buffer.actions.copy()


@pytest.mark.parametrize(
    ("algorithm", "action", "excess"),
    [(PPO, "pedals", 1.285), (A2C, "acceleration", 2), (adv_algos.FastPPO, "route", 2)],
)
def test_before_a_parked_car_the_samples_that_brake_more_gain_advantage(algorithm, action, excess):
    (plain, actions), (corrected, _) = (rollout(algorithm, PARKED_AHEAD, action, weight) for weight in (0, 0.1))
    gain, speeding_up = corrected - plain, actions[..., SPEED_SLOTS[action]]
    assert not gain[:3].any()  # The careful driver has not noticed the car yet.
    assert (gain * speeding_up <= 0).all()
    # After 1.8 s it brakes with 0.774 g. That takes a third of the pedal, and over half of the other actions.
    assert gain[18] == pytest.approx(-0.1 * plain.std() * excess * speeding_up[18] / np.exp(-3), rel=0.01)


def test_on_a_free_road_it_changes_nothing():
    (plain, _), (corrected, _) = (rollout(PPO, FREE_ROAD, "route", weight) for weight in (0, 1))
    assert np.array_equal(plain, corrected)


@pytest.mark.parametrize(("algorithm", "penalty", "suits"), [(PPO, 1, True), (PPO, 0, False), (TD3, 1, False)])
def test_it_needs_advantages_and_the_careful_driver(algorithm, penalty, suits):
    env = env_on(FREE_ROAD, careless_penalty=penalty)
    assert BrakingCorrection.suits(algorithm("MlpPolicy", env), env.unwrapped.task) == suits
