"""The policy that pools over objects, and the layout "objects" in the faces, under attack and in saved models."""

import shutil

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from stable_baselines3 import PPO, SAC, TD3
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack

import adv_algos
from adv_algos.zoo import train
from adv_envs.errors import InputError
from tests.support import make_scene, make_task, straight

ID = "AdvWaymo-v0"
OWN = {"layout": "objects", "action": "acceleration", "perception": {"noise": 0.1, "delay": 0.1}}
SHORT = {"data": "synthetic:4", "max_episode_steps": 5}
TINY = ["--eval-freq", -1, "--hyperparams", "n_envs:2", "n_steps:4", "batch_size:8"]


@pytest.fixture(scope="module")
def sample():
    """Return an extractor and a batch of observations."""
    task = make_task("synthetic:4", 4, layout="objects")
    task.seed(range(4))
    torch.manual_seed(0)
    observations = {key: torch.tensor(part) for key, part in task.reset(task.all_worlds).items()}
    return adv_algos.PooledFeatures(task.observation_space), observations


@pytest.mark.parametrize("key", ["objects", "map"])
def test_the_features_ignore_order_and_padding(sample, key):
    extractor, observations = sample
    table, features = observations[key], extractor(observations)
    junk = torch.rand(len(table), 5, table.shape[2])
    junk[..., 0] = 0  # Not valid.
    padded = torch.cat([junk, table], dim=1)
    for rows in (table[:, torch.randperm(table.shape[1])], padded):
        assert torch.allclose(extractor(observations | {key: rows}), features, atol=1e-6)
    emptied = extractor(observations | {key: torch.zeros_like(table)})
    assert emptied.isfinite().all()
    assert not torch.allclose(emptied, features, atol=1e-3)


def test_it_learns_to_brake_for_a_barrier_ahead():
    """A random driver mostly hits the barrier, for a return near -27. One that stops in time earns about 11."""
    sizes = [(4, 2, 1), (1, 24, 1)]
    ahead, behind = (make_scene(straight(0, 0, 10), straight(x, 0, 0), sizes=sizes, id=f"x{x}") for x in (16.3, -16.3))
    world = {"adversary": None, "layout": "objects", "action": "acceleration", "max_episode_steps": 16}
    both, blocked, free = (
        adv_algos.make_vec_env(ID, 32, seed=0, data=data, **world) for data in ([ahead, behind], ahead, behind)
    )
    settings = {"n_steps": 16, "batch_size": 256, "n_epochs": 2, "learning_rate": 3e-3, "gamma": 0.95, "gae_lambda": 1}
    network = {"net_arch": [32], "log_std_init": -1}
    model = PPO(adv_algos.PoolingPolicy, both, vf_coef=0.01, policy_kwargs=network, seed=0, **settings)
    before = evaluate_policy(model, blocked, 64, deterministic=False)[0]
    after = evaluate_policy(model.learn(6144), blocked, 64, deterministic=False)[0]
    assert before < -5 < 0 < after
    braking, driving_on = (model.predict(env.reset(), deterministic=True)[0][0, 0] for env in (blocked, free))
    assert braking < min(driving_on - 0.1, 0)


@pytest.mark.parametrize(("algo", "policy"), [(SAC, "SACPoolingPolicy"), (TD3, "TD3PoolingPolicy")])
def test_the_off_policy_algorithms_train_the_extractor(algo, policy):
    env = adv_algos.make_vec_env(ID, 2, seed=0, adversary=None, layout="objects", **SHORT)
    small = {"buffer_size": 50, "learning_starts": 8, "batch_size": 8, "policy_kwargs": {"net_arch": [8]}}
    model = algo(getattr(adv_algos, policy), env, seed=0, **small)
    before = model.actor.features_extractor.objects.layer.weight.clone()
    assert not torch.equal(model.learn(16).actor.features_extractor.objects.layer.weight, before)


def test_the_three_faces_give_the_same_observations():
    kwargs = {**OWN, **SHORT, "mirror_prob": 0.5, "shield": "cbf"}
    check_env(gym.make(ID, render_mode="rgb_array", **kwargs).unwrapped)
    single, sb3 = gym.make(ID, **kwargs), adv_algos.make_vec_env(ID, 3, seed=0, **kwargs)
    vector = gym.make_vec(ID, 3, autoreset_mode=AutoresetMode.SAME_STEP, **kwargs)
    single.reset(seed=2)
    np.testing.assert_equal(sb3.reset(), vector.reset(seed=0)[0])
    for _ in range(5):
        actions = np.full((3, 2), 0.01, np.float32)
        last, from_vector, from_sb3 = single.step(actions[2])[0], vector.step(actions), sb3.step(actions)
        np.testing.assert_equal(from_sb3[0], from_vector[0])
        assert from_vector[0] in vector.observation_space
    np.testing.assert_equal(from_vector[4]["final_obs"][2], last)
    np.testing.assert_equal(from_sb3[3][2]["terminal_observation"], last)


@pytest.mark.parametrize("adversary", ["cat", "goose", "seal", "mix"])
def test_it_trains_under_each_adversary(adversary):
    env = adv_algos.make_vec_env(ID, 2, seed=0, data="synthetic:2", adversary=adversary, **OWN)
    model = PPO(adv_algos.PoolingPolicy, env, n_steps=48, batch_size=96, n_epochs=1, seed=0).learn(96)
    assert any(info["adversarial"] for info in env.unwrapped.reset_infos)
    assert all(parameter.isfinite().all() for parameter in model.policy.parameters())


def test_a_run_and_its_model_keep_their_arguments_also_when_resumed_with_others(tmp_path):
    flags = ["-f", tmp_path, *TINY]
    run = train("ppo", ID, ["-n", 8, "--conf-file", "ppo_objects", *flags], perception=OWN["perception"], **SHORT)
    for source in (run, shutil.copy(run / f"{ID}.zip", tmp_path)):
        assert adv_algos.load_policy(source).env_kwargs == OWN
    resumed = train("ppo", ID, ["-n", 16, "-i", run, *flags], perception={"dropout": 0.5})
    assert adv_algos.load_policy(resumed).env_kwargs == OWN | {"perception": {"dropout": 0.5}}


def test_a_plain_sb3_model_keeps_its_arguments_live_and_as_a_bare_file(tmp_path):
    model = PPO("MultiInputPolicy", gym.make(ID, **OWN, **SHORT), seed=0)
    model.save(tmp_path / "bare.zip")
    for source in (model, tmp_path / "bare.zip"):
        assert adv_algos.load_policy(source).env_kwargs == OWN
        assert len(adv_algos.evaluate(source, adversary=None, **SHORT).unattacked["crash"]) > 0
    stacked = PPO("MlpPolicy", VecFrameStack(adv_algos.make_vec_env(ID, action="acceleration", **SHORT), 2))
    assert adv_algos.load_policy(stacked).env_kwargs == {"action": "acceleration"}


@pytest.mark.parametrize("own", [{"layout": "objects"}, {"action": "acceleration"}])
def test_such_a_policy_is_refused_for_a_car_that_the_environment_drives(own):
    message = "has {}={!r}.*give a policy with".format(*own, *own.values())
    with pytest.raises(InputError, match=f"ego's policy {message}"):
        gym.make(ID, adversary="seal", adversary_kwargs={"policy": "driver"}, **own, **SHORT)
    model = PPO("MultiInputPolicy" if "layout" in own else "MlpPolicy", gym.make(ID, **own, **SHORT))
    with pytest.raises(InputError, match=f"opponent's policy {message}"):
        gym.make(ID, adversary="seal", adversary_kwargs={"policy": model}, **SHORT)
    with pytest.raises(InputError, match=f"ego {message}"):
        gym.make("AdvGoose-v0", ego=model, data="synthetic:4")


def test_a_policy_for_another_layout_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match="layout='objects'"):
        PPO(adv_algos.PoolingPolicy, gym.make(ID, **SHORT))
    with pytest.raises(InputError, match=r"policy:adv_algos\.PoolingPolicy"):
        train("ppo", ID, ["-f", tmp_path], layout="objects", **SHORT)
