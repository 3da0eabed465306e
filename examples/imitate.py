"""SHAIL: imitate the drivers at a roundabout through safe options, and compare with a rule."""

import argparse

import adv_algos
from adv_algos.zoo import train

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", default="synthetic-roundabout:300", help="scenes (default: synthetic ones)")
parser.add_argument("--steps", type=int, default=400_000)
parser.add_argument("--out", default="logs")
arguments = parser.parse_args()

flags = ["-n", arguments.steps, "--eval-freq", arguments.steps, "--seed", 0, "-f", arguments.out]
run = train("shail", "SafeIntersim-v0", flags, data=arguments.data)
for name, policy in (("cruise", "cruise"), ("SHAIL", run)):
    summary = adv_algos.evaluate(policy, data=arguments.data, split="test").summary()
    print(f"{name}: success {summary['success_rate']:.0%}, speed off by {summary['speed_difference']:.2f} m/s")
