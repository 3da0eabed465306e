"""Trains the models that ship in adv_algos/pretrained, on synthetic data only."""

import argparse
import contextlib
import shutil
import tempfile
from pathlib import Path

import yaml

from adv_algos.models.pretrained import PRETRAINED
from adv_algos.models.runs import BEST_MODEL, SavedModel
from adv_algos.seal.pipeline import FILE_NAME, train_seal
from adv_algos.zoo import train

FOLDER = Path(__file__).resolve().parents[1] / "adv_algos" / "pretrained"
# A recipe has the algorithm, RL Zoo's flags, and the environment's arguments.
RECIPES = {
    "ppo_driver": (
        "ppo",
        ["-conf", "ppo_rays", "-n", 12_000_000, "--eval-freq", 2_000_000],
        {"data": ["synthetic-city:1000:1", "synthetic:500:1"]},
    ),
    "droq_designer": ("droq", ["-n", 80_000, "--eval-freq", 40_000], {"goal": "cut_in"}),
    "ppo_lead": ("ppo", ["--eval-freq", 100_000], {}),
    "safe_unicycle": ("sac_rcbf", ["--eval-freq", 4000], {}),
    "safe_cars": ("sac_rcbf", ["--eval-freq", 24_000], {}),
    "gail_driver": ("gail", ["--eval-freq", 400_000], {"data": "synthetic-roundabout:300"}),
    "shail_driver": ("shail", ["--eval-freq", 100_000], {"data": "synthetic-roundabout:300"}),
}


def pretrain(name):
    algo, flags, env_kwargs = RECIPES[name]
    env_id = PRETRAINED[name][0]
    run = train(algo, env_id, [*flags, "--seed", 0, "--num-threads", 1, "--save-freq", -1], **env_kwargs)
    (FOLDER / name / env_id).mkdir(parents=True, exist_ok=True)
    shutil.copyfile(run / BEST_MODEL, FOLDER / name / BEST_MODEL)
    settings = {
        "config.yml": {"env_kwargs": SavedModel.find(run).env_kwargs},
        "args.yml": {"algo": algo, "env": env_id},
    }
    for file, values in settings.items():
        (FOLDER / name / env_id / file).write_text(yaml.safe_dump(values))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=[*RECIPES, "seal"])
    names = parser.parse_args().names
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in names:
            if name == "seal":
                train_seal("seal", "synthetic:1000:1", "all")
                shutil.copyfile(Path("seal", FILE_NAME), FOLDER / FILE_NAME)
            else:
                pretrain(name)


if __name__ == "__main__":
    main()
