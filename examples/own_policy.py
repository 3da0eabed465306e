"""Your own policy: score a hand-written driver, attack it, and see what a shield changes."""

import argparse

import numpy as np

import adv_algos


def driver(observations):
    """Steer for a waypoint, hold 30 km/h, and brake for whatever the lidar sees ahead. It takes a batch."""
    ahead, left = 30 * (2 * observations[:, 54:56].T - 1)  # The fourth waypoint [m].
    speed, free = 81 / 3.6 * observations[:, 31], 50 * observations[:, [111, 82, 83]].min(axis=1)  # m/s, m
    steer = np.arctan(5 * left / (ahead**2 + left**2 + 1)) / np.radians(40)
    return np.column_stack([steer, np.where(free < 5 + speed, -0.3, 0.3 * (8.3 - speed))]).clip(-1, 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="synthetic:40", help="scenes (default: synthetic ones)")
    parser.add_argument("--out", default="logs/own_policy", help="the folder of the report")
    arguments = parser.parse_args()
    for shield in (None, "options"):
        summary = adv_algos.evaluate(driver, data=arguments.data, shield=shield).summary()
        print(f"Shield {shield}: success {summary['success_rate']:.0%} and crash {summary['crash_rate']:.0%} under cat")
    report = adv_algos.attack(driver, arguments.out, data=arguments.data, adversaries=["cat", "seal"])
    print(f"Avoidable crashes in {report['summary']['avoidable_scene_rate']:.0%} of the scenes; see {arguments.out}")
    for crash in [crash for crash in report["crashes"] if crash["verdict"] == "avoidable"][:3]:
        escaped = not adv_algos.replay_crash(arguments.out, crash["id"], escape=True, report=report)["crash"]
        print(f"{crash['kind']} at {crash['time']} s; acting at {crash['last_escape_time']} s escapes: {escaped}")
