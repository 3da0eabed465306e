"""Times `adv train --algo ppo` against release 0.2.0, on two cores against one, and beside a busy process.

All runs have the networks, settings and world of 0.2.0's `ppo.yml`, and no validation. Each is a process that pauses
between rollouts, so that they take turns and a drift in the machine's speed affects all alike. Two cores must be idle.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml
from stable_baselines3.common.callbacks import BaseCallback

ENV_ID = "AdvWaymo-v0"
ROLLOUTS_PER_TURN = 12
ONE_THREAD = ("--num-threads", "1")
_PREFIX = "turn:"


class Turns(BaseCallback):
    """Runs in the timed process. After each turn it prints the steps per second, and waits for a line of input."""

    _rollouts = 0

    def _on_rollout_start(self):
        if self._rollouts % ROLLOUTS_PER_TURN == 0:
            if self._rollouts:
                print(
                    _PREFIX, (self.model.num_timesteps - self._first) / (time.perf_counter() - self._start), flush=True
                )
                sys.stdin.readline()
            self._first, self._start = self.model.num_timesteps, time.perf_counter()
        self._rollouts += 1

    def _on_step(self):
        return True


@contextlib.contextmanager
def running(words, **options):
    with subprocess.Popen([sys.executable, *words], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def training(source, folder, flags):
    """Start `adv train` from a source tree. Its first turn, which loads and compiles, starts at once."""
    variables = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    variables["PYTHONPATH"] = os.pathsep.join([str(source.resolve()), str(Path(__file__).resolve().parent)])
    words = ["-m", "adv_algos", "train", "--algo", "ppo", "--env", ENV_ID, "--conf-file", "ppo.yml", "--uuid"]
    words += ["--seed", "0", "--eval-freq", "-1", "--save-freq", "-1", "--device", "cpu", *flags]
    return running(words, cwd=folder, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def rate(process):
    for line in process.stdout:
        if line.startswith(_PREFIX):
            return float(line.removeprefix(_PREFIX))
    sys.exit("A training ended early. Its error is above.")


def turn(process, cores):
    """Let a training take a turn on some cores, and return its steps per second."""
    for thread in os.listdir(f"/proc/{process.pid}/task"):
        os.sched_setaffinity(int(thread), cores)
    print(file=process.stdin, flush=True)
    return rate(process)


def report(title, rates, reference):
    ratios = sorted(ours / theirs for ours, theirs in zip(rates, reference, strict=True))
    ours, theirs = statistics.harmonic_mean(rates), statistics.harmonic_mean(reference)
    print(
        f"{title}: {ours:,.0f} against {theirs:,.0f} steps/s, {ours / theirs:.2f} times "
        f"(single turns: {ratios[0]:.2f} to {ratios[-1]:.2f}, median {statistics.median(ratios):.2f})",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="the source tree of release 0.2.0")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--turns", type=int, default=10, help="the turns of each run, idle and beside a busy process")
    arguments = parser.parse_args()
    both = sorted(os.sched_getaffinity(0))[-2:]
    if len(both) < 2 or arguments.turns < 1:
        parser.error("This needs two cores and at least one turn.")
    os.sched_setaffinity(0, both)  # Every process started below inherits this.
    block = yaml.safe_load((arguments.old / "zoo_configs/ppo.yml").read_text())[ENV_ID]
    block["callback"] = [block["callback"], f"{Path(__file__).stem}.Turns"]
    block["n_timesteps"] = ((2 * arguments.turns + 1) * ROLLOUTS_PER_TURN + 1) * block["n_steps"] * block["n_envs"]
    here, data = Path(__file__).resolve().parents[1], ["--data", str(arguments.data.resolve())]
    old_world = ["--env-kwargs", "protocol:cat"]
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        Path(folder, "ppo.yml").write_text(yaml.safe_dump({ENV_ID: block}))
        old = stack.enter_context(training(arguments.old, folder, [*data, *ONE_THREAD]))
        single = stack.enter_context(training(here, folder, [*data, *ONE_THREAD, *old_world]))
        default = stack.enter_context(training(here, folder, [*data, *old_world]))
        for process in (old, single, default):
            rate(process)
        idle = [(turn(old, both[:1]), turn(single, both[:1]), turn(default, both)) for _ in range(arguments.turns)]
        of_old, of_single, of_default = zip(*idle, strict=True)
        report("One core, against 0.2.0", of_single, of_old)
        report("Two idle cores, against one", of_default, of_single)
        with running(["-c", "while True: pass"]):
            busy = [(turn(default, both), turn(single, both)) for _ in range(arguments.turns)]
        report("Beside a busy process, the default against one thread", *zip(*busy, strict=True))


if __name__ == "__main__":
    main()
