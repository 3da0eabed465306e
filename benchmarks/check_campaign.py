"""Checks a finished campaign: what it found beyond one cat pass, and whether its failures and escapes replay."""

import argparse
import collections
from pathlib import Path

import adv_algos

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("policy")
parser.add_argument("--live-every", type=int, default=1, metavar="N", help="replay every Nth escape live")
arguments = parser.parse_args()
folder, report = arguments.folder, adv_algos.load_report(arguments.folder)

episodes = [episode for episode in report["episodes"] if episode["policy"] == episode["aimed_at"] == 0]
scenes = {episode["scene"] for episode in episodes if episode["at_fault"]}
first = [episode for episode in episodes if episode["adversary"] in ("none", "cat") and episode["attempt"] == 0]
one_pass = {episode["scene"] for episode in first if episode["at_fault"]}
print(f"Scenes with an at-fault crash: {len(scenes)}; in one cat pass: {len(one_pass)}")

stored = [crash for crash in report["crashes"] if crash["failure_scene"]]
again = adv_algos.evaluate(arguments.policy, data=folder / "failures", adversary=None).unattacked
lengths = dict(zip(again["scene_id"][again["crash"]], again["length"][again["crash"]], strict=True))
alike = sum(lengths.get(crash["failure_scene"]) == round(10 * crash["time"]) for crash in stored)
print(f"Of {len(stored)} failure scenes, the policy crashes again in {len(lengths)}, at the same step in {alike}")

events = [event for event in (*report["crashes"], *report["incidents"]) if event["stored"]]
ends = [adv_algos.replay_crash(folder, event["id"], report=report) for event in events]
same = sum(
    end["length"] == len(event["replay"]["actions"]) and end["at_fault"] == event.get("at_fault", end["at_fault"])
    for event, end in zip(events, ends, strict=True)
)
print(f"Of {len(events)} stored crashes and incidents, {same} replay with the same length and the same verdict")

counts = collections.Counter()
for number, crash in enumerate(crash for crash in stored if crash["verdict"] == "avoidable"):
    modes = (False, True) if number % arguments.live_every == 0 else (False,)
    for live in modes:
        end = adv_algos.replay_crash(folder, crash["id"], escape=True, live=live, report=report)
        counts["live" if live else "stored", "fails" if end["crash"] or end["off_road"] else "works"] += 1
print("Escapes:", dict(counts))
