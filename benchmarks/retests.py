"""Retests a driver's campaign with that driver, with two changes that mend nothing, and with one that does."""

import argparse
import tempfile

import numpy as np

import adv_algos

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
parser.add_argument("policy", help="the campaign's policy: a model without memory, whose action is steer and throttle")
parser.add_argument("--fresh", action="store_true", help="also run a new campaign on the driver with half its throttle")
arguments = parser.parse_args()
driver, report = adv_algos.load_policy(arguments.policy), adv_algos.load_report(arguments.folder)
n_crashes = len(report["crashes"])


def half_throttle(observations):
    steer, throttle = driver.predict(observations, None, np.zeros(len(observations), bool))[0].T
    return np.column_stack([steer, np.minimum(throttle, throttle / 2)])


def parks(observations):
    return np.tile([0.0, -1.0], (len(observations), 1))


print("| Policy | Findings | Fixed | Still failing | Fails otherwise |")
for name, policy, settings in (
    ("the same", arguments.policy, {}),
    ("half its throttle", half_throttle, {}),
    ("parks", parks, {}),
    ("behind the careful shield", arguments.policy, {"shield": "careful"}),
):
    result = adv_algos.retest(policy, arguments.folder, **settings)
    for kind, is_crash in (("crashes", True), ("incidents", False)):
        lists = (result[key] for key in ("fixed", "still_failing", "fails_otherwise"))
        counts = [sum((number < n_crashes) == is_crash for number in ids) for ids in lists]
        print(f"| {name} | {sum(counts)} {kind} |", " | ".join(map(str, counts)), "|", flush=True)
if arguments.fresh:
    with tempfile.TemporaryDirectory() as out:
        scenes = {name: report["settings"][name] for name in ("data", "split")}
        summaries = {"as it is": report["summary"], "halved": adv_algos.attack(half_throttle, out, **scenes)["summary"]}
    for name, summary in summaries.items():
        print(f"At fault with the throttle {name}:", summary["at_fault_scene_rate"], summary["at_fault_scene_rates"])
