import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # Tests run side by side, and start subprocesses.
os.environ["MPLBACKEND"] = "agg"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_scene_cache(tmp_path_factory):
    os.environ["ADV_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    """Samples of other people's datasets, which cannot be part of this repository."""
    folder = Path(os.environ.get("ADV_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the samples of real datasets are absent; set ADV_TEST_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def waymo_sample(real_data):
    from adv_envs import load_scenes

    return load_scenes(real_data / "cat" / "sample")


@pytest.fixture
def adv(capsys):
    """Run the command in this process; return its status, stdout and stderr."""
    from adv_algos.cli import main

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
