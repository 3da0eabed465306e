"""What 0.2.0 stored without naming its data keeps its meaning, and what is stored today names its data."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from stable_baselines3 import PPO

import adv_algos
from adv_algos.evaluation.selection import select
from adv_algos.models.runs import SavedModel
from adv_algos.models.tasks import make_task
from adv_algos.zoo import train
from adv_envs import load_scenes

ID = "AdvWaymo-v0"
STORED = Path(__file__).parents[1] / "stored" / "0.2.0"
OLD, CITY = load_scenes("synthetic:1000"), load_scenes("synthetic-city:1000")
BRIEF = ["-n", 8, "--eval-freq", -1]


@pytest.fixture
def old_run(tmp_path):
    """A run of 0.2.0 as it is stored if no data was given."""
    run = shutil.copytree(STORED / "runs" / "ppo" / f"{ID}_1", tmp_path / "ppo" / f"{ID}_1")
    for file in (run / ID / "config.yml", run / ID / "args.yml"):
        settings = yaml.load(file.read_text(), yaml.UnsafeLoader)
        (settings["env_kwargs"] or {}).pop("data", None)
        file.write_text(yaml.dump(settings))
    return run


def played(run, **given):
    selection = select([adv_algos.load_policy(run)], None, given)
    return [selection.split.ids[index] for index in selection.indices]


def test_only_the_driving_task_defaults_to_the_city():
    assert make_task(ID, 1).scenes.ids == load_scenes().ids == CITY.ids
    assert make_task("AdvGoose-v0", 1, goal="collision").scenes.ids == OLD.ids


def test_an_old_run_is_scored_on_its_own_test_scenes_and_has_seen_no_city(old_run):
    assert played(old_run) == list(OLD.ids[800:])
    assert played(old_run, data="synthetic-city:1000") == list(CITY.ids)


def test_an_old_run_is_enjoyed_on_its_own_test_scenes(old_run, adv):
    status, out, _ = adv("enjoy", "-f", old_run.parents[1], "--no-render", "-n", 1)
    assert status == 0
    assert out.splitlines()[-1].split(":")[0] in OLD.ids[800:]


def test_an_old_run_resumes_on_its_own_scenes(old_run, tmp_path):
    resumed = train(zoo_flags=[*BRIEF, "-i", old_run, "-f", tmp_path / "new"])
    assert SavedModel.find(resumed).config["env_kwargs"]["data"] == "synthetic:1000"
    assert played(resumed) == list(OLD.ids[800:])


def test_a_run_of_the_plain_zoo_means_the_default_of_its_day(old_run):
    PPO("MlpPolicy", adv_algos.make_vec_env(ID, 1), n_steps=64).save(old_run / f"{ID}.zip")
    assert SavedModel.find(old_run).env_kwargs["data"] == "synthetic-city:1000"
    assert not SavedModel.find(old_run).seen_scenes().contains(CITY.entries[800])
    assert SavedModel.find(old_run).seen_scenes().contains(CITY.entries[0])


def test_an_old_report_replays_live_on_its_own_scenes(tmp_path):
    folder = shutil.copytree(STORED / "attack", tmp_path / "attack")
    report = json.loads((folder / "report.json").read_text())
    del report["settings"]["data"]
    (folder / "report.json").write_text(json.dumps(report))
    assert adv_algos.replay_crash(folder, 0, live=True)["scene_id"] == report["crashes"][0]["scene_id"] == OLD.ids[0]


def test_a_new_run_and_a_new_report_name_their_data(tmp_path):
    run = train("ppo", ID, [*BRIEF, "-f", tmp_path, "--hyperparams", "n_envs:2", "n_steps:4", "batch_size:8"])
    assert SavedModel.find(run).config["env_kwargs"]["data"] == "synthetic-city:1000"
    adv_algos.attack("idm", tmp_path / "report", split="0:1", adversaries=["cat"], budget=1)
    assert json.loads((tmp_path / "report" / "report.json").read_text())["settings"]["data"] == "synthetic-city:1000"
