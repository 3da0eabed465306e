import os
import pickle
import shutil
import signal
import subprocess
import sys

import pytest

from adv_envs import SceneError, load_scenes
from adv_envs.scenes import cache, cache_filling, formats
from tests.support import numbered_scenes, write_pickle


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ADV_CACHE_DIR", str(tmp_path / "cache"))
    for index, scene in enumerate(numbered_scenes(70)):  # More than one shard.
        write_pickle(tmp_path / "data" / f"{index}.pkl", scene)
    return tmp_path / "data"


def in_new_process(folder, before=""):
    code = f"import adv_envs.scenes.cache as cache, os\n{before}\nimport adv_envs\n"
    code += f"print(sum(scene.positions.sum() for scene in adv_envs.load_scenes({str(folder)!r})))"
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)


def forbid_reading(monkeypatch):
    monkeypatch.setattr(formats, "read_file", lambda *_: pytest.fail("a source file was read"))


def test_the_second_load_maps_the_cache_and_reads_no_source(folder, monkeypatch):
    first = [pickle.loads(pickle.dumps(scene)) for scene in load_scenes(folder)]
    forbid_reading(monkeypatch)
    assert list(load_scenes(folder)) == first
    assert not load_scenes(folder)[0].positions.flags.writeable


def test_a_changed_source_is_read_again_even_with_its_old_size_and_time(folder):
    old, stat = load_scenes(folder), (folder / "3.pkl").stat()
    write_pickle(folder / "3.pkl", numbered_scenes(5)[4])
    os.utime(folder / "3.pkl", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert (load_scenes(folder)[3].id, old[3].id) == ("s4", "s3")
    assert len(list(cache.cache_folder().iterdir())) == 2
    with pytest.raises(SceneError, match="changed after it was loaded"):
        pickle.loads(pickle.dumps(old))


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-40] + data[-16:]])
def test_a_damaged_shard_is_rebuilt(folder, damage):
    in_new_process(folder).communicate()
    for shard in cache.cache_folder().iterdir():
        shard.write_bytes(damage(shard.read_bytes()))
    assert load_scenes(folder)[69].id == "s69"


def test_the_cache_may_be_deleted_while_in_use(folder):
    scenes = load_scenes(folder)
    shutil.rmtree(cache.cache_folder())
    assert scenes[69].positions[0, 0, 0] == 69


def test_processes_may_fill_the_cache_at_once(folder, monkeypatch):
    processes = [in_new_process(folder) for _ in range(3)]
    totals = {float(process.communicate()[0]) for process in processes}
    forbid_reading(monkeypatch)
    assert totals == {sum(scene.positions.sum() for scene in load_scenes(folder))}
    assert {file.suffix for file in cache.cache_folder().iterdir()} == {".shard"}


def test_a_killed_writer_leaves_nothing_that_is_read_and_is_cleaned_up_after(folder):
    process = in_new_process(folder, "cache.describe = lambda scene: os.kill(os.getpid(), 9)")
    process.communicate()
    (leftover,) = cache.cache_folder().iterdir()
    assert (process.returncode, leftover.suffix) == (-signal.SIGKILL, ".part")
    os.utime(leftover, (0, 0))
    assert len(load_scenes(folder)) == 70
    assert not leftover.exists()


def test_nothing_is_written_to_the_data_folder(folder):
    before = sorted(folder.rglob("*")), folder.stat().st_mtime_ns
    folder.chmod(0o555)
    assert len(load_scenes(folder)) == 70
    assert (sorted(folder.rglob("*")), folder.stat().st_mtime_ns) == before
    folder.chmod(0o755)


def test_an_unwritable_cache_only_costs_speed(folder, monkeypatch):
    monkeypatch.setenv("ADV_CACHE_DIR", str(folder / "0.pkl" / "cache"))
    with pytest.warns(UserWarning, match="Set ADV_CACHE_DIR"):
        assert load_scenes(folder)[69].id == "s69"


def test_worker_processes_decode_a_large_set(folder, monkeypatch):
    monkeypatch.setattr(cache_filling, "_PARALLEL_BYTES", 0)
    monkeypatch.setattr(cache_filling, "available_cores", lambda: 2)
    forbid_reading(monkeypatch)  # In this process only.
    assert load_scenes(folder).ids == tuple(f"s{index}" for index in range(70))
