import json

import pytest
from PIL import Image

from tests.support import crossing_scene, make_scene, needs_metadrive, straight, write_pickle


def test_list_names_everything(adv):
    out = adv("list")[1]
    assert all(
        name in out for name in ("AdvWaymo-v0", "droq", "sac_rcbf", "none, cat, rule, mix, goose, seal", "replay")
    )


def test_eval_shows_all_rates_and_says_when_a_scene_could_not_be_attacked(adv, tmp_path):
    write_pickle(tmp_path / "0.pkl", crossing_scene())
    write_pickle(tmp_path / "1.pkl", make_scene(straight(0, 0, 10), id="[red]alone"))
    out = adv(
        "eval", "replay", "--env", "adv_envs:AdvWaymo-v0", "--data", tmp_path, "--env-kwargs", "traffic:reactive"
    )[1]
    assert all(words in out for words in ("success", "crash", "off road", "log's end", "50 [9-91]"))
    assert "1 episodes of the cat row ran unattacked: no possible opponent" in out


def test_render_writes_the_attacked_episode(adv, tmp_path):
    path = write_pickle(tmp_path / "0.pkl", crossing_scene())
    out = adv("render", "--data", path, "--scene", "constructed", "--out", tmp_path / "a.gif")[1]
    with Image.open(tmp_path / "a.gif") as image:
        assert f"attacked; crashed after {image.n_frames - 1} steps" in out


def test_an_id_that_cannot_be_encoded_is_still_printed_and_drawn(adv, tmp_path):
    path = write_pickle(tmp_path / "0.pkl", make_scene(straight(0, 0, 30, steps=3), id="\ud800 \u6f22"))
    assert adv("render", "--data", path, "--out", tmp_path / "a.gif")[1].startswith("\\ud800")


def test_data_info_counts_and_finds_duplicates_unusable_and_bad_files(adv, tmp_path):
    late = make_scene(straight(0, 0, 9, steps=5), valid=[[False] + [True] * 4], id="late")
    for name, scene in enumerate([crossing_scene(), crossing_scene(id="copy"), late]):
        write_pickle(tmp_path / f"{name}.pkl", scene)
    info = json.loads(adv("data", "info", tmp_path, "--json")[1])
    assert info["scenes"] == 3
    assert info["tracks"] == 5
    assert info["steps"] == 187
    assert info["map_features"]["road_edges"] == 8
    assert [[copy["id"] for copy in group] for group in info["duplicates"]] == [["constructed", "copy"]]
    assert "2.pkl: its ego is not valid at step 0" in adv("data", "info", tmp_path)[1]
    (tmp_path / "3.pkl").touch()
    assert adv("data", "info", tmp_path)[0] == 2
    assert len(json.loads(adv("data", "info", tmp_path, "--skip-bad", "--json")[1])["skipped"]) == 2


@pytest.mark.parametrize(("to", "pattern"), [("scenarionet", "sd_*.pkl"), ("openscenario", "*.xosc")])
def test_data_convert_writes_a_split(adv, tmp_path, to, pattern):
    assert adv("data", "convert", "synthetic:10", "--split", "test", "--to", to, "--out", tmp_path)[0] == 0
    assert len(list(tmp_path.glob(pattern))) == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("eval replay --data gone", "gone: no such file"),
        ("eval replay --data .", "holds no scene files"),
        ("eval repaly", "Did you mean 'replay'"),
        ("eval .", "holds no model"),
        ("eval broken.zip", "not a whole Stable-Baselines3 model"),
        ("eval no_module:f", "cannot be imported"),
        ("eval replay --env AdvWaymo-v9", "Did you mean 'AdvWaymo-v0'"),
        ("eval replay --adversary dog", "adversary='dog' is unknown"),
        ("eval replay --episodes 0", "episodes must be"),
        ("eval replay --env-kwargs trafic:replay", "Did you mean 'traffic'"),
        ("render --out a.avi", "does not end in .gif"),
        ("render --scene 5000 --out a.gif", "there is no scene 5000"),
        ("render --seed -1 --out a.gif", "seed must be"),
        ("enjoy", "Train first"),
        ("train --data gone", "gone: no such file"),
        ("train --env-kwargs data:2024/10", "2024/10: no such file"),
        ("train --eval-env-kwargs split:all", "selects on 200 test scenes"),
        ("train --split test", "held out"),
        ("train --env AdvWaymo", "Did you mean 'AdvWaymo-v0'"),
        ("train --env-kwargs mirror:1", "no argument 'mirror'"),
        ("train --env-kwargs traffic:reactive:", "traffic="),
        ("train --hyperparams gama:0.9", "Did you mean 'gamma'"),
        ("train --env-kwargs traffic", "not KEY:VALUE"),
        ("train --no-such-flag", "unrecognized arguments: --no-such-flag"),
        ("train --seed 4294967296", "--seed must be"),
        ("train --seeds 0 1 --seed 2", "no place for --seed"),
        ("train --gym-packages no_module", "--gym-packages no_module"),
        ("train --policy-timeout -1", "--policy-timeout"),
        ("train --conf-file gone.yml", "gone.yml"),
        ("train -i gone.zip", "gone.zip"),
        ("train -i broken.zip", "not a whole Stable-Baselines3 model"),
    ],
)
def test_bad_input_gives_one_line_and_leaves_nothing(adv, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "broken.zip").write_bytes(b"PK")
    status, _, err = adv(*command.split())
    assert status == 2
    assert err.count("adv: error: ") == 1
    assert message in err.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["broken.zip"]


@needs_metadrive
def test_bench_reports_every_figure(adv):
    result = json.loads(
        adv("bench", "--data", "synthetic:3", "--worlds", 16, "--seconds", 0.02, "--metadrive-scenes", 1, "--json")[1]
    )
    assert {"metadrive", "batched", "batched_cat", "batched_seal", "single"} <= result["times_metadrive"].keys()
    assert {"batched_objects", "idle_planner", "pdm"} <= result["times_metadrive"].keys()
    assert min(*result["steps_per_second"].values(), result["memory_mb"], result["startup_seconds"]) > 0
    figures = {
        "training": "times_metadrive",
        "goose": "curves_times_geomdl",
        "rcbf": "cars_update_over_sac",
        "acc": "idm_steps_per_second",
        "intersim": "masked_steps_per_second",
    }
    assert all(result[part][key] > 0 for part, key in figures.items())
