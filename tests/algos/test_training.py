import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
import yaml
from stable_baselines3 import PPO
from stable_baselines3.common.monitor import load_results
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import adv_algos
from adv_algos.models.configs import config_folder
from adv_algos.models.runs import SavedModel
from adv_algos.models.training_scenes import training_scenes
from adv_algos.zoo import train
from adv_envs import load_scenes
from tests.support import make_scene, straight

ID = "AdvWaymo-v0"
DATA = "synthetic:12"
SMALL_PPO = ["--hyperparams", "n_envs:8", "batch_size:128"]


def scalars(run, tag):
    return {event.step: event.value for event in EventAccumulator(str(run)).Reload().Scalars(tag)}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    flags = ["-n", 2048, "--eval-freq", 1024, "--save-freq", 512, "--seed", 1, "-f", tmp_path_factory.mktemp("logs")]
    return train("ppo", ID, [*flags, *SMALL_PPO, "--env-kwargs", "traffic:reactive", "data:outranked"], data=DATA)


def test_a_run_folder_has_the_zoos_files(run):
    names = {f"{ID}.zip", "best_model.zip", "rl_model_512_steps.zip", "evaluations.npz", "0.monitor.csv"}
    assert names <= {path.name for path in run.iterdir()}
    assert {"r", "l", "is_success", "crash"} <= set(load_results(run).columns)
    with np.load(run / "evaluations.npz") as history:
        assert history["results"].shape == history["attacked_results"].shape == (len(history["timesteps"]), 10)
    assert (
        scalars(run, "eval_attacked/crash_rate").keys() == scalars(run, "eval_unattacked/crash_rate").keys() >= {1024}
    )


def test_flags_merge_with_the_yamls_env_kwargs(run):
    assert {"traffic": "reactive", "mirror_prob": 0.5, "data": DATA}.items() <= SavedModel.find(run).env_kwargs.items()


def test_the_attack_chance_rises_to_half_time(run):
    chances = scalars(run, "rollout/adversary_prob")
    assert [chances[step] for step in (256, 512, 1024, 2048)] == pytest.approx([0.225, 0.45, 0.9, 0.9])


def test_a_resumed_run_continues_its_steps_schedules_and_settings(run, tmp_path):
    resumed = train("ppo", ID, ["-i", run / "rl_model_512_steps.zip", "-f", tmp_path])
    assert PPO.load(resumed / f"{ID}.zip").num_timesteps == 2048
    assert scalars(resumed, "rollout/adversary_prob")[768] == pytest.approx(0.675)
    assert scalars(resumed, "train/learning_rate")[1280] == pytest.approx(scalars(run, "train/learning_rate")[1280])
    assert SavedModel.find(resumed).env_kwargs == SavedModel.find(run).env_kwargs


def test_enjoy_plays_the_runs_test_scenes(run, adv):
    status, out, _ = adv("enjoy", "--algo", "ppo", "--env", ID, "-f", run.parents[1], "-n", 1, "--load-best")
    assert status == 0
    assert out.splitlines()[-1].split(":")[0] in load_scenes(DATA).split("test").ids


def test_training_never_opens_a_test_scene(tmp_path, monkeypatch):
    from adv_envs.sim.bank import SceneBank

    opened, original = set(), SceneBank.scene
    monkeypatch.setattr(SceneBank, "scene", lambda bank, i: opened.add(bank.scenes.ids[i]) or original(bank, i))
    scenes = load_scenes("synthetic:10:99")
    train("ppo", ID, ["-n", 2048, "-f", tmp_path, *SMALL_PPO], data=scenes)
    assert opened == set(scenes.ids) - set(scenes.split("test").ids)


def test_a_slice_gets_its_own_validation_part_and_a_warning_if_it_holds_test_scenes():
    learn, select = training_scenes({"data": "synthetic:30", "split": "0:20"})
    assert len(learn) == 18
    assert len(select) == 2
    assert set(learn.ids).isdisjoint(select.ids)
    with pytest.warns(UserWarning, match="includes 6 test scenes"):
        training_scenes({"data": "synthetic:30", "split": "all"})


OFF_POLICY = "buffer_size:8000 learning_starts:1000 policy_kwargs:dict(net_arch=[64]) tau:0.05"


@pytest.mark.parametrize(
    ("algo", "steps", "settings"),
    [
        ("ppo", 20_000, "n_envs:16 batch_size:128"),
        # In so few updates, an actor that follows the untrained critics at once gets stuck on the brake.
        ("td3", 8000, f"{OFF_POLICY} n_envs:8 policy_delay:8 noise_std:0.4 learning_rate:2e-3 batch_size:128"),
        ("sac", 8000, f"{OFF_POLICY} n_envs:16 learning_rate:2e-3 ent_coef:0.01"),
    ],
    ids=["ppo", "td3", "sac"],
)
def test_each_algorithm_learns_to_speed_up(tmp_path, algo, steps, settings):
    """The logged ego accelerates from 5 m/s, so a policy that coasts gets only 60% of the way."""
    seconds = 0.1 * np.arange(31)
    scene = make_scene(np.column_stack([5 * seconds + 0.8 * seconds**2, np.zeros(31)]))
    flags = ["-n", steps, "--seed", 0, "--eval-freq", steps // 8, "-f", tmp_path, "--hyperparams", "gamma:0.8"]
    with pytest.warns(UserWarning, match="too few scenes"):
        folder = train(algo, ID, [*flags, *settings.split()], data=scene, extra_steps=0)
    assert adv_algos.evaluate(folder, data=scene, split="all").summary()["route_completion"] > 0.8


def test_td3_paper_has_cats_settings():
    config = yaml.safe_load((config_folder() / "variants" / "td3_paper.yml").read_text())[ID]
    assert config["n_timesteps"] == 1e6
    assert config["learning_starts"] == 1e4
    assert config["batch_size"] == 128
    assert config["noise_std"] == 0.1


def test_ctrl_c_leaves_a_model_that_loads(tmp_path):
    command = [
        sys.executable,
        "-m",
        "adv_algos",
        "train",
        "--data",
        DATA,
        "-f",
        tmp_path,
        "--save-freq",
        "256",
        *SMALL_PPO,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not list(tmp_path.rglob("rl_model_*.zip")):
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        out = process.communicate()[0]
    assert "Resume with: adv train" in out
    assert 0 < PPO.load(tmp_path / "ppo" / f"{ID}_1" / f"{ID}.zip").num_timesteps < 1e6


def test_the_plain_zoo_trains_from_the_shipped_yaml(tmp_path):
    flags = ["--gym-packages", "adv_envs", "--conf-file", config_folder() / "ppo.yml", "--env", ID, "-f", tmp_path]
    flags += ["-n", "512", "--env-kwargs", f"data:'{DATA}'", "split:'train'", *SMALL_PPO]
    subprocess.run([sys.executable, "-m", "rl_zoo3.train", "--algo", "ppo", *flags], check=True, capture_output=True)
    assert adv_algos.evaluate(tmp_path / "ppo" / f"{ID}_1").summary()["episodes"] == 2  # The run has two test scenes.


def test_single_env_wrappers_still_work(tmp_path):
    settings = ["n_envs:2", "batch_size:64", "env_wrapper:rl_zoo3.wrappers.HistoryWrapper", "policy:MlpPolicy"]
    folder = train("ppo", ID, ["-n", 64, "--eval-freq", 32, "-f", tmp_path, "--hyperparams", *settings], data=DATA)
    assert PPO.load(folder / "best_model.zip").observation_space.shape == (2 * (104 + 2),)


def test_features_are_bounded_and_ignore_a_missing_neighbour():
    env = adv_algos.make_vec_env(ID, data=make_scene(straight(0, 0, 10)))
    features = adv_algos.DrivingFeatures(env.observation_space)
    assert not features(torch.as_tensor(env.reset()))[0, -30:].any()
    values = features(torch.rand(500, 112, generator=torch.Generator().manual_seed(0)))
    assert values.shape == (500, features.features_dim)
    assert values.abs().max() <= 12
