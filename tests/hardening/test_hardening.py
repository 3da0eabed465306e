"""`adv harden` from its arguments to its folder."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import pytest
import torch

import adv_algos
from adv_algos.hardening import learner, run
from adv_algos.hardening.report import figures_of
from adv_algos.hardening.settings import HardeningSettings
from adv_algos.hardening.validation import Score, Validator, best_round
from adv_algos.models.runs import SavedModel
from adv_algos.zoo import train
from adv_envs import load_scenes
from adv_envs.core.rollout import roll_out
from adv_envs.scenes import SceneSet, export_scenes
from tests.hardening.support import TINY, found_in, joined, shorten_hardening, street

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "stored" / "0.2.0" / "runs"
SETTINGS = """
AdvWaymo-v0:
  n_timesteps: 8
  n_envs: 64
  n_steps: 32
  batch_size: 256
  n_epochs: 2
  learning_rate: 0.004
  gae_lambda: 0.95
  policy: adv_algos.DriverPolicy
  policy_kwargs: "dict(net_arch=[32], log_std_init=-2)"
  normalize: {norm_obs: false, norm_reward: true}
  env_kwargs: {adversary: null, extra_steps: 0}
"""


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def have_same_weights(first, second):
    weights = [SavedModel.find(path).load().policy.state_dict().values() for path in (first, second)]
    return all(map(torch.equal, *weights))


def test_a_driver_learns_from_its_findings_and_is_tested_on_unseen_scenes(adv, tmp_path, monkeypatch):
    export_scenes([street(index) for index in range(10)], tmp_path / "data")
    (tmp_path / "ppo.yml").write_text(SETTINGS)
    flags = ["--conf-file", tmp_path / "ppo.yml", "--eval-freq", -1, "--save-freq", -1, "--seed", 0, "-f", tmp_path]
    start, out = train("ppo", "AdvWaymo-v0", flags, data=tmp_path / "data"), tmp_path / "out"
    unchanged = contents(start)
    monkeypatch.setattr(run, "ADVERSARIES", ("search", "cat"))
    monkeypatch.setattr(run, "best_round", lambda scores, settings: 1)  # One validation scene cannot tell.
    settings = TINY | {"search_budget": 32, "finding_share": 0.8, "learning_rate_share": 1}
    sizes = ["--steps", 80_000, "--rounds", 1, "--budget", 8, "--settings", *(f"{k}:{v}" for k, v in settings.items())]
    status, printed, err = adv("harden", start, "--out", out, *sizes, "--json")
    assert status == 0, err
    assert contents(start) == unchanged

    # The run has no adversary, so only findings can teach it to brake. These are from a scene that it never saw.
    unseen = SceneSet([street(12)])
    task, _ = joined(found_in(unseen, [0]), 100, unseen, finding_share=1.0)
    endings = []
    for model in (start, out):
        task.seed(range(100))
        roll_out(task, adv_algos.load_policy(model), task.all_worlds)
        endings.append({key: task.end_info(task.all_worlds)[key].mean() for key in ("crash", "route_completion")})
    assert endings[1]["crash"] < endings[0]["crash"] - 0.12
    assert endings[1]["route_completion"] > 0.5

    result, scenes = json.loads(printed), load_scenes(tmp_path / "data")
    assert result == json.loads((out / "hardening.json").read_text())
    assert SavedModel.find(out).env_kwargs["careless_penalty"] == 2
    assert all(seconds > 0 for seconds in result["training"]["rounds"][1]["cpu_seconds"].values())
    for name in ("before", "after"):
        report = adv_algos.load_report(out / name)
        assert {scenes.ids[episode["scene"]] for episode in report["episodes"]} == set(scenes.split("test").ids)
        assert result["test"][name]["at_fault_scene_rate"]["value"] == report["summary"]["at_fault_scene_rate"]
        under_cat = report["summary"]["adversaries"]["cat"]["first_pass"]
        assert result["test"][name]["success_rate_under_cat"]["value"] == under_cat["success_rate"]
        assert f'href="{name}/report.html"' in (out / "hardening.html").read_text()
    report["summary"] |= {"scenes": 8, "incidents": {"left the road": 2, "braked hard for nothing": 1}}
    figures = figures_of(report)
    assert (figures["off_road_scene_rate"].value, figures["needless_braking_scene_rate"].value) == (0.25, 0.125)
    finished = contents(out)
    assert "Scenes with an at-fault crash" in adv("harden", start, "--out", out, *sizes)[1]
    assert contents(out) == finished

    (out / "test_scenes.sha256").write_text("the digest of other scenes")
    assert "played other test scenes" in adv("harden", start, "--out", out, *sizes)[2]


@pytest.mark.parametrize("algo", ["ppo", "td3"])
def test_a_run_of_0_2_resumes_from_the_last_whole_round_to_the_same_model(algo, adv, tmp_path, monkeypatch):
    start, broken = STORED / algo / "AdvWaymo-v0_1", tmp_path / "broken"
    sizes = {"steps": 32, "rounds": 2, "budget": 0, "settings": TINY, "max_episode_steps": 20}
    adv_algos.harden(start, tmp_path / "whole", **sizes)
    save_model, saved = learner.save_model, []

    def interrupted_in_round_2(model, path, *rest):
        save_model(model, path, *rest)
        saved.append(path.name)
        if len(saved) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(learner, "save_model", interrupted_in_round_2)
    with pytest.raises(KeyboardInterrupt):
        adv_algos.harden(start, broken, **sizes)
    assert [path.name for path in broken.iterdir()] == ["progress"]
    with pytest.raises(ValueError, match="differs in its seed"):
        adv_algos.harden(start, broken, seed=1, **sizes)
    adv_algos.harden(start, broken, **sizes)
    assert saved == ["round_1.zip", "round_2.zip", "round_2.zip"]
    assert have_same_weights(broken / "AdvWaymo-v0.zip", tmp_path / "whole" / "AdvWaymo-v0.zip")
    assert not have_same_weights(broken / "AdvWaymo-v0.zip", start)
    assert not (broken / "progress").exists()
    with pytest.raises(ValueError, match="differs in its seed"):
        adv_algos.harden(start, broken, seed=1, **sizes)
    assert adv("train", "-i", broken, "-n", 8, "--eval-freq", -1, "-f", tmp_path)[0] == 0


def test_a_hardened_run_remembers_all_scenes_and_says_if_the_start_was_best(adv, tmp_path, monkeypatch):
    shorten_hardening(monkeypatch)
    monkeypatch.setattr(run, "best_round", lambda scores, settings: 0)
    start, first, second = STORED / "ppo" / "AdvWaymo-v0_1", tmp_path / "first", tmp_path / "second"
    status, printed, _ = adv("harden", start, "--data", "synthetic:6:7", "--out", first)
    assert status == 0
    assert "Hardening did not help: best_model.zip is the starting model." in printed
    assert have_same_weights(first, start)
    assert "must stay as it is" in adv("harden", first, "--out", first, "--overwrite")[2]

    shutil.copytree(first, second)
    (second / "notes.txt").write_text("mine")
    adv_algos.harden(first, second, budget=0, overwrite=True, data="synthetic:6:8")
    assert (second / "notes.txt").exists()
    assert not (second / "before").exists()  # That campaign tested another model.
    seen = SavedModel.find(second).seen_scenes()
    for data in ("synthetic-cut_in:6", "synthetic:6:7", "synthetic:6:8"):
        assert all(seen.contains(entry) for entry in load_scenes(data).split("train").entries)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["pdm"], "To test a planner"),
        (["ppo_lead"], "a model for AdvACC-v0"),
        (["ppo_driver", "--rounds", 0], "rounds must be"),
        (["ppo_driver", "--budget", 1], "budget must be"),
        (["ppo_driver", "--settings", "finding_shar:1"], "finding_share"),
        (["ppo_driver", "--settings", "finding_share:2"], "from 0 to 1"),
        ([STORED / "ppo" / "AdvWaymo-v0_1", "--split", "all"], "none is left for the final report"),
    ],
)
def test_bad_input_is_refused_before_a_folder_exists(words, message, adv, tmp_path):
    status, _, err = adv("harden", *words, "--out", tmp_path / "out")
    assert status == 2
    assert message in err
    assert not (tmp_path / "out").exists()


def test_a_model_that_diverges_gives_the_status_of_a_failing_policy(adv, tmp_path, monkeypatch):
    shorten_hardening(monkeypatch)
    flags = ["--hyperparams", "learning_rate:1e30", "n_epochs:4", "--out", tmp_path]
    status, _, err = adv("harden", STORED / "ppo" / "AdvWaymo-v0_1", *flags)
    assert status == 3
    assert "diverged in round 1" in err


@pytest.mark.parametrize(
    ("figures", "best"),
    [
        ((0.2, 0.87, 0.87, 0.10), 1),
        ((0.2, 0.86, 0.90, 0.10), 0),
        ((0.2, 0.90, 0.86, 0.10), 0),
        ((0.2, 0.90, 0.90, 0.12), 0),
        ((0.2, 0.90, 0.90, 0.11), 1),
        ((0.45, 0.90, 0.90, 0.11), 0),
        ((0.5, 0.95, 0.95, 0.10), 0),
        ((0.2, 0.90, 0.90, 0.05, 0.10), 0),
    ],
    ids=[
        "safer",
        "less-success",
        "timid",
        "reckless",
        "much-safer-at-a-small-rise",
        "hardly-safer-at-one",
        "no-safer",
        "swerves-off",
    ],
)
def test_a_model_wins_only_if_it_is_safer_without_being_timid_or_reckless(figures, best):
    def score(at_fault, success, route, crash, off_road=0.05):
        return Score(
            at_fault_scene_rate=at_fault,
            success_rate=success,
            route_completion=route,
            crash_rate=crash,
            off_road_rate=off_road,
        )

    assert best_round({0: score(0.5, 0.9, 0.9, 0.1), 1: score(*figures)}, HardeningSettings()) == best


def test_a_model_that_is_too_timid_is_blended_with_the_start(tmp_path, monkeypatch):
    """The scores stand for a driver whose whole change costs 10 points of success, so 25% of it is allowed."""
    start, out = STORED / "ppo" / "AdvWaymo-v0_1", tmp_path / "hardened"
    shares = iter([0, 1, 0.5, 0.25, 0.375, 0.3125])

    def score(validator, policy):
        share = next(shares)
        rest = {"route_completion": 0.9, "crash_rate": 0, "off_road_rate": 0}
        return Score(at_fault_scene_rate=1 - share, success_rate=1 - 0.1 * share, **rest)

    monkeypatch.setattr(Validator, "score", score)
    result = adv_algos.harden(start, out, steps=16, rounds=1, budget=0, settings=TINY)
    assert (result["training"]["best_round"], result["training"]["rounds"][2]["kept_share"]) == (2, 0.25)
    assert "keeps 25%" in (out / "hardening.html").read_text()
    names = ("start_model.zip", "AdvWaymo-v0.zip", "best_model.zip")
    first, last, blend = (SavedModel.find(out / name).load().policy.parameters_to_vector() for name in names)
    assert abs(last - first).max() > 1e-4
    assert blend == pytest.approx(0.75 * first + 0.25 * last, abs=1e-6)


def test_it_raises_the_penalties_of_a_run_and_lowers_none():
    raised = HardeningSettings().penalties({"crash_penalty": 500, "off_road_penalty": None, "comfort_penalty": 1})
    assert raised == {"careless_penalty": 2, "off_road_penalty": 400}
    assert HardeningSettings(careless_penalty=0, crash_penalty=0).penalties({}) == {}


def test_the_quickstart_runs(tmp_path, monkeypatch, capsys):
    shorten_hardening(monkeypatch)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["quickstart.py", "--steps", "8000", "--scenes", "6", "--budget", "5"])
    runpy.run_path(str(ROOT / "examples" / "quickstart.py"), run_name="__main__")
    page = tmp_path / "logs" / "hardened" / "AdvWaymo-v0_1" / "hardening.html"
    assert page.as_uri() in capsys.readouterr().out
    assert "Before and after" in page.read_text()
