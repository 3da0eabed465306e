"""Scores groups of policies, each trained with several seeds, against adversaries. Prints Markdown tables.

A cell is the mean over the seeds, with a 95% interval from resampling the scenes, which all policies share. A rate
from a single seed has Wilson's interval instead.
"""

import argparse
import glob

import numpy as np

from adv_algos import load_policy
from adv_algos.cli import options
from adv_algos.evaluation.evaluate import Evaluator
from adv_algos.evaluation.metrics import wilson_interval

FIGURES = ("is_success", "crash", "off_road", "route_completion", "route_completion_at_log_end")


def play(names, adversaries, env_kwargs):
    """Score each policy against each adversary.

    Returns:
        The figures of each adversary, shape (seeds, scenes); each adversary's mean realism; and the scene banks. While
        the caller holds the banks, later evaluations reuse the packed scenes.
    """
    episodes, realism, banks = {}, {}, []
    for adversary in adversaries:
        for policy in map(load_policy, names):
            evaluator = Evaluator(**policy.setting(None, env_kwargs | {"adversary": adversary})[1])
            result = evaluator.run(policy)
            evaluator.task.close()
            banks.append(evaluator.task.engine.bank)
            if adversary == adversaries[0]:
                episodes.setdefault("none", []).append(result.unattacked)
            episodes.setdefault(adversary, []).append(result.attacked)
            realism.setdefault(adversary, []).append(list(result.realism.values()))
    figures = {
        name: {key: np.array([run[key] for run in runs], float) for key in FIGURES} for name, runs in episodes.items()
    }
    return figures, {name: np.mean(rows, axis=0) for name, rows in realism.items()}, banks


def resampled(values):
    """Return the mean of each of 10,000 bootstrap samples of the scenes."""
    by_scene = values.mean(axis=0)
    return by_scene[np.random.default_rng(0).integers(len(by_scene), size=(10_000, len(by_scene)))].mean(axis=1)


def cell(values):
    """Return a mean and its interval, in percent."""
    is_count = len(values) == 1 and np.isin(values, (0, 1)).all()
    bounds = wilson_interval(values.mean(), values.size) if is_count else np.quantile(resampled(values), [0.025, 0.975])
    low, high = 100 * np.array(bounds)
    return f"{100 * values.mean():.1f} [{low:.0f}-{high:.0f}]"


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def compare_means(title, by_name, key, tests):
    """Print each group's mean of one figure over some tests, and its change from the first group's."""
    means = {name: np.mean([figures[test][key] for test in tests], axis=0) for name, figures in by_name.items()}
    baseline = next(iter(means.values()))
    print()
    row("Policy", title, "By seed", "Over the baseline")
    for name, values in means.items():
        with np.errstate(divide="ignore", invalid="ignore"):
            low, high = np.nanquantile(resampled(values) / resampled(baseline) - 1, [0.025, 0.975])
            gain = f"{values.mean() / baseline.mean() - 1:+.1%} [{low:+.0%} to {high:+.0%}]"
        row(name, cell(values), ", ".join(f"{100 * value:.1f}" for value in values.mean(axis=1)), gain)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "groups", nargs="+", metavar="NAME=POLICY", help="POLICY may be a pattern; the first is the baseline"
    )
    parser.add_argument("--adversaries", nargs="+", default=["cat"])
    options.add_data(parser)
    options.add_keywords(parser)
    arguments = parser.parse_args()
    results = {}
    row("Policy", "Tested with", *FIGURES, "crash by seed", "realism: score, yaw rate, acceleration, off road, hits")
    for name, pattern in (group.split("=", 1) for group in arguments.groups):
        results[name] = play(
            sorted(glob.glob(pattern)) or [pattern], arguments.adversaries, options.env_kwargs(arguments)
        )
        figures, realism, _ = results[name]
        for test, values in figures.items():
            by_seed = ", ".join(f"{100 * value:.0f}" for value in values["crash"].mean(axis=1))
            row(
                name,
                test,
                *(cell(values[key]) for key in FIGURES),
                by_seed,
                ", ".join(f"{value:.3f}" for value in realism.get(test, ())),
            )
    by_name = {name: figures for name, (figures, *_) in results.items()}
    compare_means("Mean success", by_name, "is_success", ["none", *arguments.adversaries])
    compare_means("Mean crashes under attack", by_name, "crash", arguments.adversaries)


if __name__ == "__main__":
    main()
