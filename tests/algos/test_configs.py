import pytest
import yaml
from rl_zoo3 import exp_manager

import adv_algos
from adv_algos.models.configs import config_folder
from adv_algos.models.runs import SavedModel
from adv_algos.models.tasks import has_scenes
from adv_algos.zoo import train
from tests.support import SMALL

VARIANT_ALGOS = {
    "droq": "droq",
    "ppo": "ppo",
    "rcbf": "sac_rcbf",
    "replay": "replay_a2c",
    "reskill": "reskill",
    "td3": "td3",
    "hail": "shail",
    "shail": "shail",
}
BLOCKS = [
    pytest.param(path, env_id, block, id=f"{path.stem}-{env_id}")
    for path in sorted(config_folder().rglob("*.yml"))
    for env_id, block in yaml.safe_load(path.read_text()).items()
]


@pytest.mark.filterwarnings("ignore:.*custom `replay_buffer_class`")  # SB3 says so of its own n-step buffer.
@pytest.mark.parametrize(("path", "env_id", "block"), BLOCKS)
def test_each_block_trains_resumes_and_evaluates(path, env_id, block, tmp_path, monkeypatch):
    monkeypatch.setattr(exp_manager, "ALGOS", {})  # Our manager must not need our algorithms in the zoo's table.
    is_variant = path.parent.name == "variants"
    algo = VARIANT_ALGOS[path.stem.partition("_")[0]] if is_variant else path.stem
    settings = [f"{key}:{value}" for key, value in SMALL.items() if key in block]
    settings += ["gradient_steps:2"] if path.stem == "droq_paper" else []
    flags = ["-f", tmp_path, "--save-replay-buffer", "--eval-episodes", 1, "--hyperparams", *settings]
    short = {"max_episode_steps": 4} | ({"data": "synthetic-cut_in:6"} if has_scenes(env_id) else {})
    run = train(algo, env_id, ["-n", 16, *flags, *(["--conf-file", path.stem] if is_variant else [])], **short)
    resumed = train(algo, env_id, ["-n", 32, "-i", run / f"{env_id}.zip", *flags])
    final = SavedModel.find(resumed / f"{env_id}.zip")
    assert final.settings()["num_timesteps"] == 32
    assert block.get("env_kwargs", {}).items() <= final.env_kwargs.items()
    assert adv_algos.evaluate(resumed, episodes=2, **short).unattacked["length"].max() <= 4
