"""Every code block of the README and the manual runs as written, on fewer scenes and with training cut short."""

import inspect
import json
import pkgutil
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import adv_algos
import adv_envs
from adv_algos.acc import comparison
from adv_algos.campaign.driving import campaign as driving_campaign
from adv_algos.seal import pipeline
from adv_algos.zoo.manager import BatchedExperimentManager
from adv_envs import load_scenes
from adv_envs.goose.goals import load_goal
from adv_envs.scenes import procedural
from tests.hardening.support import shorten_hardening
from tests.support import SMALL

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES.remove(ROOT / "docs" / "tutorial.md")  # test_tutorial.py runs it as a notebook.
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)


@pytest.fixture
def shortened(monkeypatch, tmp_path):
    scene_set, read = procedural._scene_set, BatchedExperimentManager.read_hyperparameters

    def read_small(manager):
        manager.n_timesteps, manager.n_eval_episodes = 24, 1
        manager._given = {*manager._given, "eval_episodes"}
        settings, saved = read(manager)
        small = {key: value for key, value in SMALL.items() if key in settings}
        small |= {"learning_starts": 20} if "learning_starts" in settings else {}
        return settings | small, saved | small

    def small_set(count, seed, kind):
        # The pretrained driver's scenes have seed 1. It has seen the first 20, which would leave none to test on.
        return scene_set(min(count, 20), 2 if seed == 1 else seed, kind)

    monkeypatch.setattr(procedural, "_scene_set", small_set)
    monkeypatch.setattr(BatchedExperimentManager, "read_hyperparameters", read_small)
    monkeypatch.setattr(comparison, "SCRIPTS", comparison.SCRIPTS[:1])
    for name in ("_EGOS", "_EPISODES", "_PRIOR_STEPS", "_OBJECTIVE_STEPS", "_SKILL_STEPS"):
        monkeypatch.setattr(pipeline, name, 8)
    monkeypatch.setattr(driving_campaign, "DEFAULT_BUDGET", 24)
    shorten_hardening(monkeypatch)
    monkeypatch.chdir(tmp_path)


def value_of(flag, words, default):
    return words[words.index(flag) + 1] if flag in words else default


def gate_status(words):
    """Return the status that a campaign's reported rates call for, by the rule in the manual."""
    summary = json.loads(Path(value_of("--out", words, "attack"), "report.json").read_text())["summary"]
    success_rate = summary["adversaries"]["none"]["first_pass"]["success_rate"]
    passes = (
        summary["attacked_rate"] > 0
        and summary["avoidable_scene_rate"] <= float(value_of("--fail-above", words, 1))
        and summary["at_fault_scene_rate"] <= float(value_of("--max-at-fault", words, 1))
        and success_rate >= float(value_of("--min-success", words, 0.5))
    )
    return 0 if passes else 1


def expected_status(words):
    if words[1] == "retest":
        result = json.loads(Path(value_of("--out", words, "retest"), "retest.json").read_text())
        return 1 if result["still_failing"] or result["fails_otherwise"] else 0
    has_gate = words[1] == "attack" and {"--max-at-fault", "--fail-above", "--min-success"} & set(words)
    return gate_status(words) if has_gate else 0


def run_line(words, adv, monkeypatch):
    if words[0] == "adv":
        status, _, err = adv(*words[1:])
        assert status == expected_status(words), f"{words}: {err}"
    elif words[0] == "python":
        monkeypatch.setattr(sys, "argv", words[1:])
        runpy.run_path(str(ROOT / words[1]), run_name="__main__")
    else:  # `make test` is this run, and `make run` has the test of the quickstart.
        assert words[0] == "make"
        subprocess.run([*words, "--dry-run"], cwd=ROOT, check=True, capture_output=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.stem)
def test_a_pages_blocks_run(page, shortened, adv, monkeypatch):
    names = {}
    for language, text in BLOCK.findall(page.read_text()):
        if language == "bash":
            for line in text.replace("\\\n", " ").splitlines():
                run_line(shlex.split(line, comments=True), adv, monkeypatch)
        elif language == "python":
            exec(text, names)
        elif language == "toml":
            assert text in (ROOT / "examples" / "plugin" / "pyproject.toml").read_text()
        elif language != "text":  # A text block shows output, so it has nothing to run.
            Path(f"block.{language}").write_text(text)
            assert {"csv": load_scenes, "yaml": load_goal}[language](f"block.{language}")


def public_names():
    """Return the names that the two packages export, and those that the manual, the examples or the YAML show."""
    names = {f"{package.__name__}.{name}" for package in (adv_envs, adv_algos) for name in package.__all__}
    files = [*PAGES, *ROOT.glob("examples/**/*.py"), *ROOT.glob("zoo_configs/*.yml")]
    for text in (file.read_text() for file in files if file.name != "architecture.md"):
        names |= set(re.findall(r"\badv_(?:envs|algos)(?:\.\w+)+", text))
        for module, imported in re.findall(r"^from (adv_\S+) import ([\w, ]+)", text, re.M):
            names |= {f"{module}.{name.strip()}" for name in imported.split(",")}
    return {name for name in names if not inspect.ismodule(pkgutil.resolve_name(name))}


def test_the_manual_builds_with_no_broken_link_and_no_missing_name(tmp_path):
    mkdocstrings = pytest.importorskip("mkdocstrings", reason="needs the docs extra")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--strict", "-d", tmp_path], cwd=ROOT, check=True)
    links = re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text())
    assert [link for link in links if not (ROOT / link).exists()] == []
    with (tmp_path / "objects.inv").open("rb") as inventory:
        documented = mkdocstrings.Inventory.parse_sphinx(inventory)
    assert public_names() - set(documented) == set(), "Add a line `::: NAME` to a page in docs/api."


def test_the_results_command_records_its_commands_and_the_machine(tmp_path):
    command = [sys.executable, ROOT / "benchmarks" / "results.py", "--cat", "synthetic:10", "--parts", "attacks"]
    outputs = [subprocess.check_output([*command, "--out", tmp_path], text=True) for _ in range(2)]
    (entry,) = json.loads((tmp_path / "results.json").read_text()).values()
    assert outputs[0] == outputs[1]
    assert "| replay | seal |" in entry["output"]
    assert entry["machine"]["cores"] > 0
