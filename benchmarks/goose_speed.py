"""Compares the speed of `adv train --algo ppo` under `goose` and under `cat`, in seconds of one core.

Every episode is attacked, and the clock starts after a warm-up in which the scenes are prepared.
"""

import argparse
import tempfile
import time
from typing import ClassVar

from stable_baselines3.common.callbacks import BaseCallback

from adv_algos.zoo import train

WARM_UP, TIMED = 200_000, 400_000  # steps


class Clock(BaseCallback):
    """Notes the steps and the CPU time at the start of each rollout after the warm-up."""

    readings: ClassVar[list[tuple[int, float]]] = []

    def _on_rollout_start(self):
        if self.model.num_timesteps >= WARM_UP:
            self.readings.append((self.model.num_timesteps, time.process_time()))

    def _on_step(self):
        return True


def speed(adversary, **scenes):
    Clock.readings.clear()
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-n", WARM_UP + TIMED, "-f", folder, "--seed", 0, "--num-threads", 1, "--verbose", 0]
        flags += ["--eval-freq", -1, "--save-freq", -1, "--hyperparams", "callback:__main__.Clock"]
        train("ppo", "AdvWaymo-v0", flags, adversary=adversary, adversary_prob=1.0, n_threads=1, **scenes)
    (first_step, start), *_, (last_step, end) = Clock.readings
    return (last_step - first_step) / (end - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    parser.add_argument("--split", default="0:100")
    scenes = vars(parser.parse_args())
    cat, goose = speed("cat", **scenes), speed("goose", **scenes)
    print(f"Steps a second: {goose:,.0f} under goose and {cat:,.0f} under cat, a ratio of {goose / cat:.2f}")


if __name__ == "__main__":
    main()
