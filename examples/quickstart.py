"""Train a driver under attack on synthetic scenes, compare it before and after, and write a GIF."""

import argparse

import numpy as np
from rich.console import Console
from stable_baselines3 import PPO

import adv_algos
from adv_algos.evaluation.evaluate import Evaluator, describe_ending
from adv_algos.evaluation.tables import rates_table
from adv_algos.zoo import train
from adv_envs.render.gif import save_gif


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3_000_000)
    parser.add_argument("--scenes", type=int, default=500)
    parser.add_argument("--log-folder", default="logs")
    arguments = parser.parse_args()
    data = f"synthetic:{arguments.scenes}"

    print("Training PPO under the cat adversary on synthetic scenes. The first run also compiles the engine.")
    flags = ["-n", arguments.steps, "--eval-freq", arguments.steps // 6, "--seed", 0, "-f", arguments.log_folder]
    run = train("ppo", "AdvWaymo-v0", flags, data=data)

    untrained = PPO(adv_algos.DriverPolicy, adv_algos.make_vec_env("AdvWaymo-v0", data=data), seed=0, device="cpu")
    drivers = {"before": adv_algos.load_policy(untrained), "after": adv_algos.load_policy(run)}
    evaluator = Evaluator(data=data, split="test", adversary="cat")
    results = {name: evaluator.run(driver) for name, driver in drivers.items()}
    rows = {}
    for name, result in results.items():
        summary = result.summary()
        rows |= {f"{name}, no attack": summary["unattacked"], f"{name}, attacked": summary}
    print(f"\nOn {len(evaluator.scenes)} synthetic test scenes that training never saw:")
    Console().print(rates_table(rows))

    before, after = results["before"].attacked, results["after"].attacked
    assert before is not None
    assert after is not None
    in_time = after["route_completion_at_log_end"] == after["route_completion"]  # It did not just wait.
    scene = int(np.argmax(before["crash"] & after["is_success"] & after["adversarial"] & in_time))
    frames, ending = evaluator.record(drivers["after"], scene)
    save_gif(frames, run / "driver.gif")
    print(f"\nWrote {run / 'driver.gif'}\n{describe_ending(ending)}")


if __name__ == "__main__":
    main()
