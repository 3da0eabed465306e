"""SEAL from scratch: learn its objective and skills from scenes, then train a skill-based driver against it."""

import argparse
from pathlib import Path

import torch

import adv_algos

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", default="synthetic:100", help="scenes (default: synthetic ones)")
parser.add_argument("--effort", type=float, default=0.2)
parser.add_argument("--steps", type=int, default=20_000)
parser.add_argument("--out", type=Path, default=Path("logs/seal"))
arguments = parser.parse_args()

torch.set_num_threads(1)  # More are far slower beside any other busy process.
adv_algos.train_seal(arguments.out, arguments.data, effort=arguments.effort)
attack = {"data": arguments.data, "adversary": "seal", "adversary_kwargs": {"weights": arguments.out}}
env = adv_algos.make_vec_env("AdvWaymo-v0", n_envs=8, seed=0, split="train", **attack)
model = adv_algos.ReSkill("MlpPolicy", env, weights=arguments.out, buffer_size=arguments.steps, seed=0)
summary = adv_algos.evaluate(model.learn(arguments.steps), split="test", **attack).summary()
print(f"Under seal: success {summary['success_rate']:.0%}, crash {summary['crash_rate']:.0%}")
