"""Trains the default driver briefly with one choice changed at a time, and scores each on the validation scenes."""

import argparse
from pathlib import Path

import numpy as np
import torch

import adv_algos
from adv_algos.common.fitting import fit, held_out_scenes
from adv_algos.models.model_files import RunRecord, write_model
from adv_algos.models.runs import SavedModel
from adv_algos.models.tasks import make_task
from adv_algos.zoo import train

ENV_ID = "AdvWaymo-v0"
CLONING, SYNTHETIC = "cloning first", "with synthetic scenes"
# A choice has RL Zoo's flags and the environment's arguments.
CHOICES = {
    "default": ([], {}),
    "acceleration action": ([], {"action": "acceleration"}),
    "default layout": (["--hyperparams", "policy:adv_algos.DriverPolicy"], {"layout": "default"}),
    "objects layout": (["--hyperparams", "policy:adv_algos.PoolingPolicy"], {"layout": "objects"}),
    "no comfort penalty": ([], {"comfort_penalty": 0}),
    "no other egos": ([], {"other_ego_prob": 0}),
    SYNTHETIC: ([], {}),
    CLONING: ([], {}),
}
UNATTACKED = ("is_success", "off_road", "comfortable")
EPISODES, DEMONSTRATION_STEPS = 400, 300


def clone_recorded_drivers(run, data, seed):
    """Fit a run's actor to the recorded drivers of the training scenes, and return the file of that model."""
    saved = SavedModel.find(run, latest=True)
    model, rows = saved.load(), []
    task = make_task(ENV_ID, 256, **saved.env_kwargs | {"data": data, "autopilot": "replay", "adversary": None})
    task.seed(range(256 * seed, 256 * (seed + 1)))
    observations = task.reset(task.all_worlds)
    for _ in range(DEMONSTRATION_STEPS):
        following, *_, info = task.step(np.zeros((256, 2)))
        rows.append((observations, info["executed_action"], task.engine.worlds.state["scene"].copy()))
        observations, ended = following, task.ended()
        observations[ended] = task.reset(ended)
    seen, done, scenes = (torch.from_numpy(np.concatenate(column)) for column in zip(*rows, strict=True))

    def loss_of(samples):
        return torch.nn.functional.smooth_l1_loss(model.policy.get_distribution(seen[samples]).mode(), done[samples])

    fit("Cloning", model.policy, loss_of, held_out_scenes(scenes.numpy(), 0.1), 2000)
    model.save(run / "weights.zip")
    record = RunRecord(saved.config, saved.arguments, saved.seen_scenes())
    write_model(run / "weights.zip", run / "cloned.zip", record, saved.statistics())
    return run / "cloned.zip"


def trained(name, seed, arguments):
    """Return the last model of a choice's run, which is trained unless it is there."""
    folder, (flags, env_kwargs) = arguments.out / f"{name.replace(' ', '-')}-{seed}", CHOICES[name]
    if not (found := sorted(folder.glob(f"ppo/*/{ENV_ID}.zip"))):
        flags = [*flags, "--seed", seed, "--num-threads", 1, "--eval-freq", -1, "--save-freq", -1, "--verbose", 0]
        data = [arguments.data, "synthetic-city:150"] if name == SYNTHETIC else arguments.data
        if name == CLONING:
            first = train("ppo", ENV_ID, [*flags, "-n", 1, "-f", folder / "first"], data=data)
            flags += ["-i", clone_recorded_drivers(first, data, seed)]
        run = train("ppo", ENV_ID, [*flags, "-n", arguments.steps, "-f", folder], data=data, **env_kwargs)
        found = [run / f"{ENV_ID}.zip"]
    return found[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=1_500_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--choices", nargs="+", choices=CHOICES, default=list(CHOICES))
    arguments = parser.parse_args()
    # While this task lives, the runs share its packed scenes.
    task = make_task(ENV_ID, 1, data=arguments.data, split="train")
    print("| Choice | Success | Off road | Comfortable | Crash under `cat` |\n|---|---|---|---|---|")
    for name in arguments.choices:
        figures = []
        for seed in arguments.seeds:
            varied = {"data": arguments.data, "split": "val", "other_ego_prob": 0.6, "mirror_prob": 0.5}
            result = adv_algos.evaluate(trained(name, seed, arguments), episodes=EPISODES, adversary="cat", **varied)
            figures.append([*(result.unattacked[key].mean() for key in UNATTACKED), result.attacked["crash"].mean()])
        cells = (", ".join(f"{100 * value:.0f}" for value in column) for column in zip(*figures, strict=True))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    task.close()


if __name__ == "__main__":
    main()
