"""Plots the scenes with an at-fault crash against the budget: the search, a random one, and the other adversaries.

Only vehicles attack. The two searches get the same parameters and the same warm starts.
"""

import argparse
import tempfile

import matplotlib.pyplot as plt
import numpy as np

import adv_algos
from adv_algos.models.tasks import make_task
from adv_envs.analysis.blame.judge import Judge
from adv_envs.core.rollout import roll_out

OTHERS = ("cat", "rule", "goose", "seal")
WARM_START_EPISODES = 4 * len(OTHERS)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("policies", nargs="+", metavar="NAME=POLICY")
parser.add_argument("--data", required=True)
parser.add_argument("--split", default="test")
parser.add_argument("--budget", type=int, default=2048)
parser.add_argument("--turns", type=int, default=64, help="of each other adversary, when they attack by themselves")
parser.add_argument("--out", default="search_budget.png")
arguments = parser.parse_args()


def first_found_by_search(policy, guided):
    """Return for each scene the episodes until its first at-fault crash with a vehicle, or infinity."""
    search = ("search", {"kinds": ["vehicle"], "guided": guided})
    with tempfile.TemporaryDirectory() as out:
        settings = {"data": arguments.data, "split": arguments.split, "budget": arguments.budget}
        report = adv_algos.attack(policy, out, adversaries=[search, *OTHERS], **settings)
    first = {record["scene"]: np.inf for record in report["searches"]}
    spent = {record["scene"]: record["first_found"].get("vehicle") for record in report["searches"]}
    for crash in report["crashes"]:
        if crash["at_fault"] and crash["other_kind"] == "vehicle":
            episodes = WARM_START_EPISODES + ((spent[crash["scene"]] or 0) if crash["adversary"] == "search" else 0)
            first[crash["scene"]] = min(first[crash["scene"]], episodes)
    return np.array(list(first.values()))


def first_found_by_others(policy, n_scenes):
    """Likewise for the other adversaries in turn. Each aims at its last rollout, and goes down its ranking."""
    policy, first, worlds = adv_algos.load_policy(policy), np.full(n_scenes, np.inf), np.arange(n_scenes)
    for number, adversary in enumerate(OTHERS):
        settings = {"data": arguments.data, "split": arguments.split, "adversary": adversary, "memory_size": 1}
        task = make_task("AdvWaymo-v0", n_scenes, **settings, **policy.env_kwargs)
        judge = Judge(task.engine.bank, reactive=True)
        task.seed(worlds.tolist())
        for turn in range(-1, arguments.turns):  # Turn -1 has no attack.
            rank = max(turn, 0) // 2 % 16 if task.adversary.ranked else 0
            roll_out(task, policy, worlds, [{"scene": w, "attack": turn >= 0, "rank": rank} for w in worlds.tolist()])
            task.adversary.settle(task.engine, worlds)
            answers = judge.answers(task.engine, worlds)
            for world in np.flatnonzero(answers["at_fault"]):
                if task.scenes[int(world)].kinds[answers["other"][world]] == 1:
                    first[world] = min(first[world], max(turn * len(OTHERS) + number + 1, 1))
    return first


budgets = WARM_START_EPISODES * 2 ** np.arange(int(np.log2(arguments.budget / WARM_START_EPISODES)) + 1)
figure, axes = plt.subplots(1, len(arguments.policies), figsize=(3.4 * len(arguments.policies), 3.2), sharey=True)
print("| Policy | Adversary |", " | ".join(map(str, budgets)), "|")
for axis, entry in zip(np.atleast_1d(axes), arguments.policies, strict=True):
    name, _, policy = entry.partition("=")
    found = {"search": first_found_by_search(policy, True), "random search": first_found_by_search(policy, False)}
    found["the other adversaries"] = first_found_by_others(policy, len(found["search"]))
    for label, first in found.items():
        played = budgets[budgets <= len(OTHERS) * arguments.turns] if label == "the other adversaries" else budgets
        counts = [int((first <= budget).sum()) for budget in played]
        axis.plot(played, 100 * np.array(counts) / len(first), marker="o", markersize=3, label=label)
        print(f"| {name} | {label} |", " | ".join(map(str, counts)), "|", flush=True)
    axis.set(title=name, xscale="log", xlabel="Episodes on each scene", ylim=(0, 100))
    axis.set_xticks(budgets[::2], budgets[::2])
    axis.minorticks_off()
    axis.grid(alpha=0.3)
np.atleast_1d(axes)[0].set_ylabel("Scenes with an at-fault crash [%]")
np.atleast_1d(axes)[-1].legend(loc="upper left", fontsize=8)
figure.tight_layout()
figure.savefig(arguments.out, dpi=110)
