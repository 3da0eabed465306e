"""Writes what users store with this version into a new folder beside this file. Folders of releases never change.

Run it with `python -m tests.stored.make_fixtures`.
"""

import contextlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import yaml

import adv_algos
import adv_envs
from adv_algos.models.configs import config_folder
from adv_algos.models.tasks import has_scenes, make_task
from adv_algos.zoo import train
from tests.hardening.support import TINY

SMALL = {"n_envs": 2, "n_steps": 4, "batch_size": 8, "buffer_size": 40, "learning_starts": 12, "adversary_steps": 1}
RUNS = {
    "ppo": "AdvWaymo-v0",
    "td3": "AdvWaymo-v0",
    "reskill": "AdvWaymo-v0",
    "droq": "AdvGoose-v0",
    "replay_a2c": "AdvACC-v0",
    "harden": "ACCFollower-v0",
    "sac_rcbf": "SafeUnicycle-v0",
    "bc": "Intersim-v0",
    "shail": "SafeIntersim-v0",
}
WITH_BUFFER = ("td3", "reskill", "sac_rcbf")
HARDENING = {"steps": 16, "rounds": 1, "budget": 0, "settings": TINY, "max_episode_steps": 20}


def first_action(run, observation=None):
    """Return an observation, by default the first of the run's task, and the model's action for it."""
    policy = adv_algos.load_policy(run)
    if observation is None:
        task = make_task(policy.env_id, 1, **policy.env_kwargs)
        task.seed([0])
        observation = task.reset(task.all_worlds)
    return observation, policy.predict(observation, None, np.ones(1, bool))[0]


def store_run(algo, env_id):
    block = yaml.safe_load((config_folder() / f"{algo}.yml").read_text())[env_id]
    settings = [f"{key}:{value}" for key, value in SMALL.items() if key in block]
    if "net_arch" in block.get("policy_kwargs", ""):
        settings.append("policy_kwargs:" + re.sub(r"net_arch=\[.*?\]", "net_arch=[4]", block["policy_kwargs"]))
    flags = ["-n", 16, "-f", "runs", "--seed", 0, "--eval-episodes", 1, "--save-freq", -1]
    flags += ["--save-replay-buffer"] * (algo in WITH_BUFFER)
    short = {"max_episode_steps": 4} | ({"data": "synthetic-cut_in:6"} if has_scenes(env_id) else {})
    run = train(algo, env_id, [*flags, "--hyperparams", *settings], **short)
    for file in [*run.glob("events.*"), *run.glob("*/command.txt"), *run.glob("best_model*")]:
        file.unlink()  # These name the machine, or repeat the final model.
    observation, action = first_action(run)
    parts = observation if isinstance(observation, dict) else {"": observation}
    return {"observation": {key: part.tolist() for key, part in parts.items()}, "action": action.tolist()}


if __name__ == "__main__":
    folder = Path(__file__).resolve().parent / adv_envs.__version__
    folder.mkdir()
    with contextlib.chdir(folder):
        Path("actions.json").write_text(json.dumps({algo: store_run(algo, env_id) for algo, env_id in RUNS.items()}))
        adv_algos.attack("idm", "attack", data="synthetic:2", adversaries=["search", "cat", "seal"], budget=24)
        adv_algos.suite("r157", "idm", "suite", families="deceleration", ranges={"ego_kmh": [130]}, refine=False)
        adv_algos.harden("runs/ppo/AdvWaymo-v0_1", "hardened", **HARDENING)
        for file in [*Path().rglob("*.html"), *Path().rglob("command.txt")]:
            file.unlink()  # Nothing reads these.
        adv_envs.export_scenes("synthetic-cut_in:1", "exported")
        adv_algos.train_seal("seal", "synthetic:10", effort=0.002)
        shutil.copyfile(Path(adv_envs.__file__).parent / "acc" / "followers" / "ddpg.npz", "follower.npz")
