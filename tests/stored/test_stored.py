"""What each release stored must open whole. The folders here are never regenerated; see `make_fixtures.py`."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import adv_algos
from adv_algos.hardening.run_files import read_training
from adv_algos.models.runs import SavedModel
from adv_algos.zoo import train
from adv_envs import load_scenes
from tests.stored.make_fixtures import first_action

RELEASES = sorted(path for path in Path(__file__).parent.iterdir() if path.name[0].isdigit())
RUNS = [
    pytest.param(release, run, id=f"{release.name}-{run.parent.name}")
    for release in RELEASES
    for run in sorted(release.glob("runs/*/*"))
]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
each_release_from_0_3 = pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)


def test_there_is_something_to_open():
    assert len(RUNS) >= 18


@pytest.mark.filterwarnings("ignore:.*custom `replay_buffer_class`")
@pytest.mark.parametrize(("release", "run"), RUNS)
def test_a_run_acts_as_it_did_and_resumes(release, run, tmp_path):
    algo, env_id = run.parent.name, run.name.rpartition("_")[0]
    stored = json.loads((release / "actions.json").read_text())[algo]
    parts = {key: np.array(values, np.float32) for key, values in stored["observation"].items()}
    assert first_action(run, parts.get("", parts))[1] == pytest.approx(np.array(stored["action"]), abs=1e-4)
    copy = shutil.copytree(run, tmp_path / "old")
    resumed = train(algo, env_id, ["-n", 32, "-i", copy / f"{env_id}.zip", "-f", tmp_path, "--eval-freq", -1])
    assert SavedModel.find(resumed / f"{env_id}.zip").settings()["num_timesteps"] == 32


@each_release
def test_a_report_opens_and_its_failures_and_escapes_replay(release):
    crashes = [crash for crash in adv_algos.load_report(release / "attack")["crashes"] if crash["stored"]]
    assert sorted(load_scenes(release / "attack" / "failures").ids) == sorted(c["failure_scene"] for c in crashes)
    assert any(crash["verdict"] == "avoidable" for crash in crashes)
    for crash in crashes:
        again = adv_algos.replay_crash(release / "attack", crash["id"])
        assert again["crash"]
        assert again["length"] == round(10 * crash["time"])
        if crash["verdict"] == "avoidable":
            assert not adv_algos.replay_crash(release / "attack", crash["id"], escape=True)["crash"]


@each_release
def test_exported_scenes_and_weights_open(release):
    kwargs = {"weights": release / "seal", "prior": release / "seal" / "prior.npz"}
    result = adv_algos.evaluate("idm", data=release / "exported", adversary="seal", adversary_kwargs=kwargs)
    assert result.attacked["adversarial"].all()
    follower = adv_algos.evaluate(release / "follower.npz", "ACCFollower-v0", episodes=1, max_episode_steps=250)
    assert follower.summary()["success_rate"] == 1


@each_release_from_0_3
def test_the_findings_of_a_report_still_fail_the_same_policy(release):
    result = adv_algos.retest("idm", release / "attack", budget=4)
    assert result["still_failing"]
    assert not result["fixed"]


@each_release_from_0_3
def test_a_suite_opens_with_all_its_cases(release):
    with (release / "suite" / "cases.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(adv_algos.load_suite(release / "suite").to_dataframe()) == len(rows) > 0


@each_release_from_0_3
def test_a_hardening_opens_and_is_a_run(release):
    assert [each.number for each in read_training(release / "hardened").rounds] == [0, 1]
    assert adv_algos.evaluate(release / "hardened", episodes=1, adversary=None).summary()["episodes"] == 1
