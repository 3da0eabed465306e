import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from sb3_contrib import TQC
from stable_baselines3 import SAC, TD3, HerReplayBuffer
from stable_baselines3.common.save_util import load_from_zip_file

import adv_algos
from adv_algos import DroQ, GoalHerReplayBuffer
from adv_algos.models.configs import config_folder
from adv_algos.zoo import train
from adv_envs.errors import InputError
from adv_envs.goose import load_goal
from tests.support import make_scene, straight

ID = "AdvGoose-v0"
TINY = {"buffer_size": 2000, "learning_starts": 100, "batch_size": 16, "policy_kwargs": {"net_arch": [16]}, "seed": 0}
BESIDE = [make_scene(straight(-i / 9, 0, 10), straight(i, 7 + i / 4, 10), id=f"s{i}") for i in range(6)]


@pytest.mark.parametrize(
    ("buffer", "terminates", "exact"),
    [
        (GoalHerReplayBuffer, True, True),
        (GoalHerReplayBuffer, False, True),
        (HerReplayBuffer, False, True),
        (HerReplayBuffer, True, False),
    ],
)
def test_relabelled_goals_get_the_right_reward_and_termination(buffer, terminates, exact):
    env = adv_algos.make_vec_env(ID, 8, data=BESIDE, terminate_on_success=terminates)
    model = DroQ("MlpPolicy", env, replay_buffer_class=buffer, **TINY | {"learning_starts": 999}).learn(400)
    batch = model.replay_buffer.sample(500)
    achieved, desired = (batch.next_observations[key].numpy() for key in ("achieved_goal", "desired_goal"))
    distance = np.maximum((achieved - desired) * [1, 1, 1, 1, 1, -1], 0).sum(axis=1)  # Only the last is a lower bound.
    assert batch.rewards[:, 0].numpy() == pytest.approx(np.where(distance > 0, -1 - np.minimum(distance, 5), 0))
    assert 50 < (distance == 0).sum() < 450
    assert np.array_equal(batch.dones[:, 0] == 1, (distance == 0) & terminates) == exact


@pytest.mark.parametrize(
    ("algorithm", "policy"),
    [
        (DroQ, "MlpPolicy"),
        (SAC, adv_algos.SACDesignerPolicy),
        (TD3, adv_algos.TD3DesignerPolicy),
        (TQC, adv_algos.TQCDesignerPolicy),
    ],
)
def test_models_and_buffers_save_load_and_resume(algorithm, policy, tmp_path):
    env = adv_algos.make_vec_env(ID, 8, data=BESIDE, goal={"constraints": {"min_gap": {"at_most": 1}}})
    model = algorithm(
        policy, env, replay_buffer_class=GoalHerReplayBuffer, **TINY | {"policy_kwargs": {"net_arch": [16]}}
    )
    untrained = [network.features_extractor.gru.weight_hh_l0.clone() for network in (model.actor, model.critic)]
    model.learn(160).save(tmp_path / "model.zip")
    model.save_replay_buffer(tmp_path / "buffer.pkl")
    loaded, observations = algorithm.load(tmp_path / "model.zip", env), env.reset()
    loaded.load_replay_buffer(tmp_path / "buffer.pkl")
    for network, before in zip((loaded.actor, loaded.critic), untrained, strict=True):
        assert not torch.equal(network.features_extractor.gru.weight_hh_l0, before)
    assert np.array_equal(
        loaded.predict(observations, deterministic=True)[0], model.predict(observations, deterministic=True)[0]
    )
    assert loaded.learn(80, reset_num_timesteps=False).replay_buffer.size() == 30
    assert load_goal(adv_algos.load_policy(tmp_path / "model.zip").env_kwargs["goal"]).slots[0].bound == 1


def test_droq_keeps_dropout_in_its_targets_and_delays_its_actor():
    kwargs = TINY | {"policy_kwargs": {"net_arch": [64], "dropout_rate": 0.2}}
    model = DroQ("MlpPolicy", "Pendulum-v1", policy_delay=5, **kwargs).learn(120)
    inputs = torch.ones(1, 3), torch.ones(1, 1)
    assert model.critic_target(*inputs)[0] != model.critic_target(*inputs)[0]
    assert [type(layer).__name__ for layer in model.critic.qf0] == ["Linear", "_Dropout", "LayerNorm", "ReLU", "Linear"]
    steps = [next(iter(part.optimizer.state.values()))["step"] for part in (model.critic, model.actor)]
    assert steps == [20, 4]


CONTACT = {"constraints": {"min_gap": {"at_most": 0}}, "car_limits": False}


def actor_weights(path):
    parameters = load_from_zip_file(path, load_data=False)[1]["policy"]
    return torch.cat([values.ravel() for name, values in parameters.items() if name.startswith("actor.")])


def success_rate(policy, **kwargs):
    return adv_algos.evaluate(policy, ID, data=BESIDE, **kwargs).summary()["success_rate"]


@pytest.mark.parametrize(("algo", "goal"), [("droq", "collision"), ("td3", CONTACT)], ids=["droq", "td3"])
def test_a_designer_learns_from_the_yaml_and_resumes(algo, goal, tmp_path):
    """Both designers must steer into an ego 7 m away. TD3 needs many times these steps to do so within a car's limits.

    The scenes are alike, so a designer succeeds in all or in none, and 20 updates at the full learning rate can flip
    that. The test therefore judges the model that validation selects, and resumes it at a rate too small to flip it.
    """
    settings = ["--hyperparams", "n_envs:32", "batch_size:64", "learning_starts:640", "buffer_size:5000"]
    flags = ["--seed", 0, "--eval-episodes", 2, "-f", tmp_path, "--save-replay-buffer"]
    plain = {"data": BESIDE, "other_ego_prob": 0.0, "mirror_prob": 0.0}
    run = train(algo, ID, ["-n", 4000, "--eval-freq", 320, *flags, *settings], goal=goal, **plain)
    assert success_rate(run) > 0.8
    assert success_rate("random", goal=goal, episodes=60) < 0.3
    weights = actor_weights(run / "best_model.zip")
    without_buffer = shutil.copytree(run, tmp_path / "bare", ignore=shutil.ignore_patterns("*.pkl"))
    for source in (run, without_buffer):
        further = ["-n", 384, "-i", source / "best_model.zip", "--hyperparams", "learning_rate:1e-6"]
        resumed = train(algo, ID, [*flags, *further], **plain) / f"{ID}.zip"
        assert success_rate(resumed) > 0.8
        assert 0 < abs(actor_weights(resumed) - weights).max() < 1e-3
    with pytest.raises(InputError, match="trained with another goal"):
        train(algo, ID, ["-i", run / f"{ID}.zip", *flags], goal={"constraints": {"lead": {"at_least": 4}}}, **plain)
    with pytest.raises(InputError, match=r"Python object as data.*Pass it again"):
        train(algo, ID, ["-i", run / f"{ID}.zip", *flags])


def test_training_copes_with_awkward_folders_and_splits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("idm", "collision"):
        (tmp_path / name).mkdir()
    scenes = [*BESIDE[:4], make_scene(straight(0, 0, 9), id="val"), BESIDE[5]]
    with pytest.warns(UserWarning, match="training scenes serve for validation"):
        run = train("droq", ID, ["-n", 64, "-f", "logs"], data=scenes, goal="collision", ego="idm")
    run.rename("a2c")  # Also the name of a built-in follower.
    assert adv_algos.load_policy("a2c").env_id == ID
    with pytest.raises(InputError, match="Raise learning_starts to 5120"):
        train("droq", ID, ["--hyperparams", "n_envs:512"], data=BESIDE)


def test_a_saved_driver_is_the_ego_with_its_own_layout(tmp_path):
    settings = ["--conf-file", "ppo_rays", "--hyperparams", "n_envs:2", "batch_size:64", "policy:MlpPolicy"]
    run = train(
        "ppo", "AdvWaymo-v0", ["-n", 64, "--eval-freq", -1, "-f", tmp_path, *settings], data=BESIDE, layout="metadrive"
    )
    env = adv_algos.make_vec_env(ID, 2, data=BESIDE, ego=run)
    assert env.reset()["observation"][:, 15].tolist() == [1, 1]
    assert env.get_attr("config")[0].layout == "metadrive"


def test_the_plain_zoo_trains_td3_with_hindsight(tmp_path):
    flags = ["--gym-packages", "adv_algos.zoo", "--conf-file", config_folder() / "td3.yml", "--env", ID, "-f", tmp_path]
    flags += ["-n", "60", "--env-kwargs", "data:'synthetic:2'", "--hyperparams", "n_envs:2", "learning_starts:40"]
    subprocess.run([sys.executable, "-m", "rl_zoo3.train", "--algo", "td3", *flags], check=True, capture_output=True)
    assert adv_algos.evaluate(tmp_path / "td3" / f"{ID}_1", data=BESIDE).summary()["episodes"] == 6


def test_the_example_goes_from_a_goal_to_pictures(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "design_scenario.py"
    command = [sys.executable, script, "--steps", "3200", "--data", "synthetic-cut_in:10", "--out", tmp_path]
    assert "of 2 test scenes" in subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert list(tmp_path.rglob("design.gif"))
