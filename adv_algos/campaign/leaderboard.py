"""Several policies in the order of their at-fault crashes, with a paired test between each two."""

import dataclasses
import itertools
from collections.abc import Collection, Sequence

from adv_algos.campaign.defaults import LEAST_SUCCESS
from adv_algos.campaign.records import Episode
from adv_algos.evaluation.metrics import wilson_interval


@dataclasses.dataclass(frozen=True, kw_only=True)
class PairedTest:
    """How one policy's scenes with an at-fault crash compare with another's.

    Attributes:
        policy: The other policy's number.
        only_this: The number of scenes in which only the one had such a crash.
        only_other: The number of scenes in which only the other had one.
        p_value: McNemar's exact two-sided test on those two numbers, with Holm's correction for all pairs.
    """

    policy: int
    only_this: int
    only_other: int
    p_value: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Standing:
    """One row of the leaderboard.

    Attributes:
        policy: The policy's number: 0 for the one under test, and from 1 on for the compared ones.
        name: Its name.
        rank: Its place from 1 on, which equal rates share. It is None below a success rate of `LEAST_SUCCESS`,
            and if a time limit ended its search.
        at_fault_scene_rate: The share of the scenes with an at-fault crash, under the attacks aimed at it.
        interval: The 95% interval of that.
        success_rate: Its success rate without attack.
        versus: The tests against each other policy.
    """

    policy: int
    name: str
    rank: int | None
    at_fault_scene_rate: float
    interval: tuple[float, float]
    success_rate: float
    versus: list[PairedTest]


def sign_test(first: int, second: int) -> float:
    """Return the two-sided p-value of two counts, if each case were as likely to fall on either side."""
    from scipy.stats import binomtest  # SciPy is slow to import, and only a comparison needs it.

    return float(binomtest(first, first + second).pvalue) if first + second else 1.0


def leaderboard(
    names: Sequence[str], success_rates: Sequence[float], episodes: Sequence[Episode], cut_short: Collection[int] = ()
) -> list[Standing]:
    """Return the policies with the fewest scenes with an at-fault crash first, and those without a rank last.

    `cut_short` has the numbers of the policies whose search a time limit ended. They only look safer.
    """
    numbers, n_scenes = range(len(names)), len({episode.scene for episode in episodes})
    failed = [{e.scene for e in episodes if e.at_fault and e.policy == e.aimed_at == number} for number in numbers]
    pairs = itertools.combinations(numbers, 2)
    p_values = _holm({(a, b): sign_test(len(failed[a] - failed[b]), len(failed[b] - failed[a])) for a, b in pairs})
    ranked = [number for number in numbers if success_rates[number] >= LEAST_SUCCESS and number not in cut_short]
    standings = [
        Standing(
            policy=this,
            name=names[this],
            rank=1 + sum(len(failed[other]) < len(failed[this]) for other in ranked) if this in ranked else None,
            at_fault_scene_rate=len(failed[this]) / n_scenes,
            interval=wilson_interval(len(failed[this]) / n_scenes, n_scenes),
            success_rate=success_rates[this],
            versus=[
                PairedTest(
                    policy=other,
                    only_this=len(failed[this] - failed[other]),
                    only_other=len(failed[other] - failed[this]),
                    p_value=p_values[min(this, other), max(this, other)],
                )
                for other in numbers
                if other != this
            ],
        )
        for this in numbers
    ]
    return sorted(standings, key=lambda row: (row.rank is None, row.at_fault_scene_rate, -row.success_rate))


def _holm(p_values: dict[tuple[int, int], float]) -> dict[tuple[int, int], float]:
    corrected, highest = {}, 0.0
    for number, (pair, p_value) in enumerate(sorted(p_values.items(), key=lambda item: item[1])):
        highest = corrected[pair] = min(max(highest, (len(p_values) - number) * p_value), 1.0)
    return corrected
