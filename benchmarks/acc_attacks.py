"""Attacks one follower with every lead, training the learned ones from the shipped YAML. Prints JSON lines."""

import argparse
import json

from stable_baselines3.common.monitor import load_results

from adv_algos.acc.comparison import attack_follower
from adv_algos.zoo import train

SEED = 1000  # Validation plays the episodes from seed 0 on.
BUILT_IN = ("naturalistic", "random_lead", "scripted", "tuned")
LEARNED = ("ppo", "replay_a2c")
# Each of these is PPO with one of the environment's defaults changed.
ABLATIONS = {"ppo_crash_reward": {"reward": "crash"}, "ppo_near_starts": {"start_headways": (0.5, 3)}}


def report(follower, world, name, lead, **more):
    row = attack_follower(follower, lead, 120 if name == "naturalistic" else 200, SEED, **world)
    print(json.dumps(row | {"attack": name} | world | more), flush=True)


def learn_and_report(follower, world, name, seed, log_folder):
    flags = ["--seed", seed, "--num-threads", 1, "--verbose", 0, "-f", log_folder, "--eval-freq", 100_000]
    algo = "ppo" if name in ABLATIONS else name
    run = train(algo, "AdvACC-v0", flags, follower=follower, **world, **ABLATIONS.get(name, {}))
    crashes = load_results(run)["crash"]
    first_crash = int(crashes.argmax()) + 1 if crashes.any() else None
    report(follower, world, name, run, seed=seed, training_episodes_to_first_crash=first_crash)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("follower")
    parser.add_argument("--caged", action="store_true")
    parser.add_argument("--leads", nargs="+", choices=[*BUILT_IN, *LEARNED, *ABLATIONS], default=[*BUILT_IN, *LEARNED])
    parser.add_argument("--slowest", nargs="+", type=int, default=[12, 17], help="the lead's least speeds [m/s]")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="of the learned leads")
    parser.add_argument("--log-folder", default="logs")
    arguments = parser.parse_args()
    for slowest in arguments.slowest:
        world = {"caged": arguments.caged, "lead_speeds": (slowest, 30)}
        for name in arguments.leads:
            if name in BUILT_IN:
                report(arguments.follower, world, name, name)
            else:
                for seed in arguments.seeds:
                    learn_and_report(arguments.follower, world, name, seed, arguments.log_folder)


if __name__ == "__main__":
    main()
