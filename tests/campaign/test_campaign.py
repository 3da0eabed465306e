import csv
import dataclasses
import json

import numpy as np
import pytest
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.vec_env import VecNormalize

import adv_algos
from adv_algos.campaign import parts
from adv_algos.campaign.driving import rounds
from adv_algos.zoo import train
from adv_envs import load_scenes
from adv_envs.errors import InputError
from tests.blame.support import EGOS, OTHERS, junction
from tests.campaign.audit import objections, wrong_priority
from tests.campaign.support import Idle, alley, cruise
from tests.support import make_scene, straight

DATA = "synthetic:10"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("campaign")
    adv_algos.attack("ppo_driver", out, data=DATA, budget=16 + 64)
    return out


def stored(folder):
    return [crash for crash in adv_algos.load_report(folder)["crashes"] if crash["stored"]]


def assert_all_replay(folder, lives=(False, True)):
    assert {crash["verdict"] for crash in stored(folder)} >= {"avoidable"}
    for crash in stored(folder):
        for live in lives:
            again = adv_algos.replay_crash(folder, crash["id"], live=live)
            assert again["crash"]
            assert again["length"] == len(crash["replay"]["actions"])
            if crash["verdict"] == "avoidable":
                saved = adv_algos.replay_crash(folder, crash["id"], live=live, escape=True)
                assert not saved["crash"]
                assert not saved.get("off_road", False)


def test_every_crash_and_every_escape_replays_in_the_public_env(folder):
    assert {crash["adversary"] for crash in stored(folder)} >= {"search", "rule", "goose", "seal"}
    assert_all_replay(folder)


def test_an_independent_audit_agrees_with_the_at_fault_verdicts(folder):
    at_fault = [crash for crash in stored(folder) if crash["at_fault"]]
    disputed = {crash["id"]: found for crash in at_fault if (found := objections(folder, crash))}
    assert len(at_fault) >= 20
    assert len(disputed) <= 0.05 * len(at_fault), disputed


@pytest.mark.parametrize(
    ("other", "objection"),
    [
        (straight(-30, 0, 18), "not blamed"),
        (straight(100, 0, -12), "braking does not avoid it"),
        (np.minimum(straight(30, 0, 10), [60, 0]), "jerk"),
    ],
)
def test_the_audit_objects_to_a_crash_that_is_not_at_fault(tmp_path, other, objection):
    report = adv_algos.attack(cruise, tmp_path, data=alley(other, opponents=(1,)), adversaries=Idle(), budget=1)
    assert not report["crashes"][0]["at_fault"]
    assert objection in objections(tmp_path, report["crashes"][0])


def test_the_audit_agrees_that_an_ego_with_a_sign_gives_way_and_objects_if_the_other_has_it(tmp_path):
    scene = junction(straight(60, -60.5, 0, 10), yield_lanes=(EGOS,))
    (crash,) = adv_algos.attack(cruise, tmp_path, data=scene, adversaries=Idle(), budget=1)["crashes"]
    assert (crash["at_fault"], crash["clause"]) == (True, "the ego did not give way at a sign")
    assert not objections(tmp_path, crash)
    for signs, objection in (((), "the ego had no sign"), ((OTHERS,), "the ego had priority")):
        changed = dataclasses.replace(scene, yield_lanes=signs)
        assert wrong_priority(changed, 1, round(10 * crash["time"]), crash["clause"]) == {objection}


def test_the_policy_fails_each_stored_scene_again_at_the_same_step(folder):
    result = adv_algos.evaluate("ppo_driver", data=folder / "failures", adversary=None).unattacked
    assert result["crash"].all()
    expected = {crash["failure_scene"]: round(10 * crash["time"]) for crash in stored(folder)}
    assert dict(zip(result["scene_id"], result["length"].tolist(), strict=True)) == expected


def test_the_failures_train_and_export(folder, tmp_path, adv):
    run = train(
        "ppo",
        "AdvWaymo-v0",
        ["-n", 64, "-f", tmp_path, "--hyperparams", "n_envs:2", "batch_size:64"],
        data=folder / "failures",
    )
    assert (run / "best_model.zip").exists()
    for to in ("openscenario", "scenarionet"):
        assert adv("data", "convert", folder / "failures", "--to", to, "--out", tmp_path / to)[0] == 0
    assert list(load_scenes(tmp_path / "scenarionet")) == list(load_scenes(folder / "failures"))


def test_the_rates_are_those_of_the_episodes_and_the_csv_has_every_crash(folder):
    report = adv_algos.load_report(folder)
    summary, crashes = report["summary"], report["crashes"]
    assert summary["avoidable_scene_rate"] == len({c["scene"] for c in crashes if c["verdict"] == "avoidable"}) / 10
    assert max(np.bincount([episode["scene"] for episode in report["episodes"]])) <= 1 + 16 + 6
    assert max(record["episodes"] for record in report["searches"]) == 64
    assert summary["at_fault_scene_rate"] == len({c["scene"] for c in crashes if c["at_fault"]}) / 10
    evaluated = adv_algos.evaluate("ppo_driver", data=DATA).summary()
    assert summary["adversaries"]["cat"]["first_pass"]["crash_rate"] == evaluated["crash_rate"]
    with (folder / "report.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["format_version"], row["verdict"]) for row in rows] == [("2", crash["verdict"]) for crash in crashes]
    assert "unavoidable" not in (folder / "report.html").read_text()


@pytest.mark.parametrize(("policy", "kwargs"), [("replay", {}), ("idm", {"shield": "cbf", "layout": "metadrive"})])
def test_autopilots_and_shielded_drivers_replay_too(tmp_path, policy, kwargs):
    adv_algos.attack(policy, tmp_path, data="synthetic:5", adversaries=["rule", "seal"], budget=4, **kwargs)
    assert_all_replay(tmp_path)


def test_a_recurrent_model_behind_a_normaliser_is_attacked_as_it_is_evaluated(tmp_path):
    env = VecNormalize(adv_algos.make_vec_env("AdvWaymo-v0", 2, data=DATA))
    model = RecurrentPPO(
        "MlpLstmPolicy", env, n_steps=16, batch_size=32, seed=0, policy_kwargs={"lstm_hidden_size": 8}
    ).learn(32)
    rates = adv_algos.attack(model, tmp_path, data=DATA, adversaries="cat", budget=1)["summary"]["adversaries"]
    evaluated = adv_algos.evaluate(model, data=DATA).summary()
    assert rates["cat"]["first_pass"]["route_completion"] == pytest.approx(evaluated["route_completion"], abs=1e-4)


def test_two_policies_meet_the_same_attacks(tmp_path):
    settings = {"data": "synthetic:6", "adversaries": ["rule", "seal"], "budget": 2}
    twins = adv_algos.attack("idm", tmp_path / "twins", compare="idm", **settings)["summary"]["compared"][
        "same_attacks"
    ]
    assert twins["only_first"] == 0
    assert twins["only_second"] == 0
    assert twins["p_value"] == 1
    assert twins["both"] + twins["neither"] == 2 * 2 * 6
    pair = adv_algos.attack("replay", tmp_path / "pair", compare="ppo_driver", avoidable_only=True, **settings)
    assert (
        pair["summary"]["compared"]["same_attacks"]["only_first"]
        > pair["summary"]["compared"]["same_attacks"]["only_second"]
    )
    counted = [crash for crash in pair["crashes"] if crash["at_fault"] or crash["verdict"] == "avoidable"]
    assert stored(tmp_path / "pair") == counted
    assert [row["name"] for row in pair["summary"]["leaderboard"]] == ["ppo_driver", "replay"]
    assert_all_replay(tmp_path / "pair")


def test_a_follower_gets_the_same_report(tmp_path, adv):
    out = adv(
        "attack",
        "imitation",
        "--env",
        "AdvACC-v0",
        "--adversary",
        "scripted",
        "ppo_lead",
        "--budget",
        2,
        "--out",
        tmp_path,
        "--json",
        "--env-kwargs",
        "max_episode_steps:2500",
    )[1]
    assert json.loads(out)["adversaries"]["ppo_lead"]["avoidable_scene_rate"] == 1
    assert {(crash["kind"], crash["striker"]) for crash in stored(tmp_path)} == {("rear-end", "ego")}
    replayed = adv_algos.evaluate("replay", data=tmp_path / "failures", adversary=None).unattacked
    assert replayed["crash"].tolist() == [True] * len(stored(tmp_path))
    assert_all_replay(tmp_path, [True])


def test_the_gate_sets_the_exit_status(tmp_path, adv):
    command = [
        "attack",
        "replay",
        "--data",
        "synthetic:4",
        "--adversary",
        "cat",
        "--budget",
        1,
        "--out",
        tmp_path,
        "--overwrite",
    ]
    assert [adv(*command, "--fail-above", rate)[0] for rate in (0.01, 1)] == [1, 0]
    assert [adv(*command, "--max-at-fault", rate)[0] for rate in (0.01, 1)] == [1, 0]
    assert adv("attack", "random", *command[2:], "--min-success", 0.9)[0] == 1


def test_a_campaign_with_no_crash_still_reports(tmp_path):
    summary = adv_algos.attack("idm", tmp_path, data=make_scene(straight(0, 0, 23)))["summary"]
    assert summary["crashes"] == 0
    assert summary["adversaries"]["seal"]["first_pass"]["success_rate"] == 1
    assert "no crash to show" in (tmp_path / "report.html").read_text()


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_interrupted_campaign_resumes_and_no_folder_is_overwritten_unasked(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_SIZE", 2)
    settings, started, work = {"data": "synthetic:6", "budget": 20}, [], rounds.attack_scenes
    settings["adversaries"] = ["seal", "search"]
    adv_algos.attack("idm", tmp_path / "whole", **settings)

    def interrupted(config, indices, *rest):
        started.append(indices[0])
        if started == [0, 2]:
            raise KeyboardInterrupt
        return work(config, indices, *rest)

    monkeypatch.setattr(rounds, "attack_scenes", interrupted)
    with pytest.raises(KeyboardInterrupt):
        adv_algos.attack("idm", tmp_path / "parts", **settings)
    with pytest.raises(InputError, match="differs in its policies"):
        adv_algos.attack("replay", tmp_path / "parts", **settings)
    adv_algos.attack("idm", tmp_path / "parts", **settings)
    assert started == [0, 2, 2, 4]
    assert files_of(tmp_path / "parts") == files_of(tmp_path / "whole")

    (tmp_path / "parts" / "notes.txt").write_text("mine")
    before = files_of(tmp_path)
    for out, message in ((tmp_path / "parts", "finished result"), (tmp_path, "not empty")):
        with pytest.raises(InputError, match=f"{message}.*--overwrite"):
            adv_algos.attack("replay", out, **settings)
    assert files_of(tmp_path) == before
    adv_algos.attack("replay", tmp_path / "parts", overwrite=True, **settings)
    assert (tmp_path / "parts" / "notes.txt").read_text() == "mine"


def test_overwrite_spares_foreign_files_and_its_own_input(tmp_path, folder):
    (tmp_path / "failures").mkdir()
    with pytest.raises(InputError, match="its failures is not from this command"):
        adv_algos.attack("idm", tmp_path, data=DATA, overwrite=True)
    with pytest.raises(InputError, match="the scenes lie where the result would be written"):
        adv_algos.attack("idm", folder, data=folder / "failures", overwrite=True)


def test_another_function_of_the_same_name_does_not_resume(tmp_path, monkeypatch):
    monkeypatch.setattr(rounds, "attack_scenes", lambda *_: 1 / 0)
    for throttle, error in ((0.1, ZeroDivisionError), (0.1, ZeroDivisionError), (0.2, InputError)):
        with pytest.raises(error):
            adv_algos.attack(lambda _, throttle=throttle: [[0, throttle]], tmp_path, data=DATA, adversaries="cat")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("idm --adversary dog", "adversary='dog' is unknown"),
        ("idm --adversary none", "leave out 'none'"),
        ("idm --budget 0", "budget must be"),
        ("idm --fail-above 5", "a fraction"),
        ("idm --max-at-fault 5", "a fraction"),
        ("idm --time-limit 0", "time_limit"),
        ("idm --reaction-time -1", "reaction_time must be"),
        ("idm --env-kwargs mirror_prob:1", "no argument 'mirror_prob'"),
        ("idm --env SafeCars-v0", "The env to attack on"),
        ("idm --ray-address local:0", "malformed"),
        ("ppo_lead", "is a lead"),
        ("imitation --adversary cat", "lead='cat' is unknown"),
    ],
)
def test_bad_input_gives_one_line_and_no_folder(adv, tmp_path, command, message):
    status, _, err = adv("attack", *command.split(), "--out", tmp_path / "out")
    assert status == 2
    assert message in err.splitlines()[-1]
    assert not (tmp_path / "out").exists()


IDS = ["</script><img src=x onerror=\"document.title='run'\">", '=HYPERLINK("x");@b', "{{ 7 * 7 }} &amp; \u6f22"]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    out = tmp_path_factory.mktemp("hostile")
    scenes = [dataclasses.replace(alley(straight(60, 0, 0)), id=name, track_ids=("0", "-1+1")) for name in IDS]
    adv_algos.attack(cruise, out, data=scenes, adversaries=Idle(), budget=1)
    return out


def test_a_formula_stays_text_in_the_csv(hostile):
    with (hostile / "report.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["scene_id"] for row in rows] == [IDS[0], f"'{IDS[1]}", IDS[2]]
    assert {row["other"] for row in rows} == {"'-1+1"}
    assert [crash["scene_id"] for crash in stored(hostile)] == IDS
