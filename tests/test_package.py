import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_environments_and_seal_load_no_torch():
    code = "import sys, gymnasium, adv_envs; gymnasium.make('AdvWaymo-v0', adversary='seal').reset(); "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules"], check=True)


def test_the_wheel_holds_all_that_training_and_an_attack_need(tmp_path):
    """`make check-install` does the same in new virtual environments, which takes too long here."""
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation", "-w", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
        wheel.extractall(tmp_path / "site")
    wanted = [path for package in ("adv_envs", "adv_algos") for path in (ROOT / package).rglob("*") if path.is_file()]
    wanted = {path.relative_to(ROOT).as_posix() for path in wanted if "__pycache__" not in path.parts}
    wanted |= {f"adv_algos/{path.relative_to(ROOT).as_posix()}" for path in ROOT.glob("zoo_configs/**/*.yml")}
    assert wanted - names == set()
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    listing = subprocess.check_output([sys.executable, "-m", "adv_algos", "list"], cwd=tmp_path, env=env, text=True)
    assert str(tmp_path / "site" / "adv_algos" / "zoo_configs") in listing
