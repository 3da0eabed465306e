"""Prints the imitation metrics of rules and runs as rows of a Markdown table."""

import argparse

import adv_algos
from adv_algos.cli import options

RULES = {"replay": "Intersim-v0", "idm": "Intersim-v0", "random": "SafeIntersim-v0"}
ROW = (
    "| {name} | {success} | {crash_rate:.0%} | {time_out_rate:.0%} | {mean_distance:.0f} | {position_error:.1f} "
    "({position_error_pairs}) | {speed_difference:.2f} | {acceleration_divergence:.2f} |"
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("policies", nargs="+")
options.add_data(parser)
options.add_keywords(parser)
arguments = parser.parse_args()
for name in arguments.policies:
    summary = adv_algos.evaluate(name, RULES.get(name), **options.env_kwargs(arguments)).summary()
    success = "{:.1f} [{:.0f}-{:.0f}]".format(
        *(100 * v for v in (summary["success_rate"], *summary["intervals"]["success_rate"]))
    )
    print(ROW.format(name=name, success=success, **summary).replace("%", ""), flush=True)
