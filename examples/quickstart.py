"""The whole loop on synthetic scenes: train a driver, attack it, harden it, and compare it before and after."""

import argparse
import shlex
import sys
from pathlib import Path

from adv_algos import cli
from adv_algos.zoo import train


def announce(title: str, words: list[object]) -> list[str]:
    """Print a stage with the command that does it, and return that command's arguments."""
    arguments = [str(word) for word in words]
    print(f"\n{title}\n$ {shlex.join(['adv', *arguments])}", flush=True)
    return arguments


def run_command(title: str, words: list[object]) -> None:
    if status := cli.main(announce(title, words)):
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=300)
    parser.add_argument("--steps", type=int, default=3_000_000, help="of the training")
    parser.add_argument("--harden-steps", type=int, default=3_000_000)
    parser.add_argument("--budget", type=int, default=128, help="the most episodes of a campaign on each scene")
    parser.add_argument("--log-folder", type=Path, default=Path("logs"))
    arguments = parser.parse_args()
    data, logs = f"synthetic:{arguments.scenes}", arguments.log_folder

    flags = ["-n", arguments.steps, "--eval-freq", arguments.steps // 4, "--seed", 0, "-f", logs]
    announce(
        "1. Train PPO on synthetic scenes. The first run also compiles the engine.", ["train", "--data", data, *flags]
    )
    run = train("ppo", "AdvWaymo-v0", flags, data=data)

    # The test scenes are kept for the last stage.
    found, hardened, budget = logs / "attack" / run.name, logs / "hardened" / run.name, ["--budget", arguments.budget]
    attack = ["attack", run, "--split", "val", *budget, "--out", found, "--overwrite"]
    run_command("2. Search for the crashes that are the driver's own fault.", attack)

    # These simple scenes need a gentler teaching than the default.
    teaching = ["correction:0.015", "careless_penalty:0.3", "crash_penalty:100"]
    selecting = ["validations:1", "validation_budget:128"]
    sizes = ["--steps", arguments.harden_steps, "--rounds", 4]
    harden = ["harden", run, *sizes, *budget, "--settings", *teaching, *selecting, "--out", hardened, "--overwrite"]
    run_command("3. Train it on such crashes, and attack both drivers on scenes that they never saw.", harden)

    print(f"\nOpen this report in a browser: {(hardened / 'hardening.html').resolve().as_uri()}")


if __name__ == "__main__":
    main()
