"""The examples at a small size. Those of CAT, GOOSE and SAC-RCBF run beside their methods' tests."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("own_policy.py --data synthetic:6", "escapes: True"),
        ("own_planner.py", "under attack, crash"),
        ("own_data.py", "0% as logged, 100% under cat"),
        ("own_adversary.py", "These candidates crash"),
        ("seal_and_reskill.py --data synthetic:10 --effort 0.002 --steps 64", "Under seal: success"),
        ("harden_follower.py --share 0.002", "hardened: "),
        ("imitate.py --data synthetic-roundabout:6 --steps 1", "SHAIL: success"),
    ],
)
def test_an_example_runs(command, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", command.split())
    runpy.run_path(str(EXAMPLES / sys.argv[0]), run_name="__main__")
    assert expected in capsys.readouterr().out


def test_the_plugin_installs_with_pip_and_joins_a_campaign(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([*pip, EXAMPLES / "plugin"], check=True, capture_output=True)
    command = [
        sys.executable,
        "-m",
        "adv_algos",
        "attack",
        "replay",
        "--data",
        "synthetic:4",
        "--adversary",
        "brake_check",
    ]
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    assert (
        "brake_check"
        in subprocess.run(command, cwd=tmp_path, env=env, check=True, capture_output=True, text=True).stdout
    )
