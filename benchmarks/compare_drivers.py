"""Scores two drivers on the same scenes and attacks, and tests whether their attacked crash rates differ."""

import argparse

from rich.console import Console
from scipy import stats

import adv_algos
from adv_algos.evaluation.tables import rates_table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drivers", nargs=2, metavar="POLICY")
    parser.add_argument("--data", required=True)
    parser.add_argument("--split", default="test")
    parser.add_argument("--varied", type=int, default=1, metavar="N", help="N episodes a scene, with other egos")
    arguments = parser.parse_args()
    settings = {"data": arguments.data, "split": arguments.split}
    if arguments.varied > 1:
        count = len(adv_algos.evaluate("replay", adversary=None, **settings).unattacked["scene"])
        settings |= {"episodes": arguments.varied * count, "other_ego_prob": 0.8, "mirror_prob": 0.5}

    rows, crashes = {}, []
    for name, driver in zip("AB", arguments.drivers, strict=True):
        result = adv_algos.evaluate(driver, **settings)
        summary = result.summary()
        rows |= {f"{name}, no attack": summary["unattacked"], f"{name}, cat": summary}
        crashes.append(result.attacked["crash"].reshape(arguments.varied, -1).mean(axis=0))
        print(f"{name} is {result.policy}")
    Console(width=100).print(rates_table(rows))
    fewer, more = int((crashes[0] < crashes[1]).sum()), int((crashes[0] > crashes[1]).sum())
    p_value = stats.binomtest(fewer, fewer + more).pvalue if fewer + more else 1.0
    print(f"Under attack A crashes less than B in {fewer} scenes and more in {more}; sign test p = {p_value:.2g}")


if __name__ == "__main__":
    main()
