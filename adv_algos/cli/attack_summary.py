"""What `adv attack` prints."""

from pathlib import Path

from rich import box
from rich.table import Table
from rich.text import Text

from adv_algos.campaign.defaults import LEAST_SUCCESS
from adv_algos.campaign.encoding import encode
from adv_algos.campaign.leaderboard import Standing
from adv_algos.campaign.settings import Settings
from adv_algos.campaign.summary import PolicySummary, Summary
from adv_algos.cli import options
from adv_algos.evaluation.tables import rates_table
from adv_algos.evaluation.terminal import printable
from adv_envs.waymo.protocols import describe_world


def print_summary(settings: Settings, summary: Summary, folder: Path, n_failures: int) -> None:
    """Print each policy's rates, any comparison, and where the files are."""
    console = options.console()
    for line in settings.left_out.sentences():
        console.print(line, soft_wrap=True)
    for number, policy_summary in enumerate([summary, *summary.all_compared]):
        _print_policy(settings, number, policy_summary)
    for policy, compared in zip(settings.policies[1:], summary.all_compared, strict=True):
        same = compared.same_attacks
        console.print(
            f"On the same attacks, only the first crashed in {same.only_first} and only {policy.name} in "
            f"{same.only_second} (sign test by scene, p = {same.p_value:.2g})."
        )
    if summary.leaderboard:
        console.print(_leaderboard_table(summary.leaderboard))
    console.print(f"Wrote {folder / 'report.html'}, and {n_failures} scenes in {folder / 'failures'}")


def _print_policy(settings: Settings, number: int, summary: PolicySummary) -> None:
    console, policy = options.console(), settings.policies[number]
    unit = f"{' and '.join(settings.datasets)} scenes" if settings.datasets else "starts"
    console.print(f"{policy.name}, first episode on each of {summary.scenes} {unit}:")
    if settings.world:
        console.print(describe_world(settings.world, policy.env_kwargs.get("shield")), soft_wrap=True)
    # The search has no first episode to speak of: it reports the best of its thousands.
    searches = {adversary.name for adversary in settings.adversaries if adversary.is_search}
    rows = {name: encode(rates.first_pass) for name, rates in summary.adversaries.items() if name not in searches}
    console.print(rates_table(rows))
    for line in _sentences(settings, summary, unit):
        console.print(line)
    console.print()


def _sentences(settings: Settings, summary: PolicySummary, unit: str) -> list[str]:
    kinds = ", ".join(f"{count} {kind}" for kind, count in summary.kinds.items() if count) or "none"
    low, high = summary.intervals["avoidable_scene_rate"]
    lines = [
        f"{summary.attacked_rate:.0%} of the {unit} were attacked.",
        f"{summary.episodes} episodes gave {summary.crashes} distinct crashes: {kinds}.",
    ]
    if search := summary.search:
        lines.append(f"The search chose its attacks among {search.episodes:,} further episodes.")
        if search.scenes_cut_short:
            lines.append(
                f"The time limit ended it early on {search.scenes_cut_short} scenes, after as few as "
                f"{search.fewest_episodes} episodes. With more time it may find more."
            )
    elif any(adversary.is_search for adversary in settings.adversaries):
        lines.append("The budget left no episode for the search.")
    if incidents := [f"{kind} in {count}" for kind, count in summary.incidents.items() if count]:
        lines.append(f"Of the {summary.scenes} scenes, the policy {', '.join(incidents)}.")
    lines.append(f"Avoidable crashes in {summary.avoidable_scene_rate:.0%} of the {unit} [{low:.0%} to {high:.0%}].")
    low, high = summary.intervals["at_fault_scene_rate"]
    budget = f", with a budget of {settings.budget:,} episodes a scene" if settings.datasets else ""
    if search and search.scenes_cut_short:
        budget = f", in the {search.episodes / summary.scenes:,.0f} episodes a scene that the time limit allowed"
    lines.append(
        f"At-fault crashes in {summary.at_fault_scene_rate:.0%} of the {unit} [{low:.0%} to {high:.0%}]{budget}; "
        f"without attack in {summary.unattacked_at_fault_scene_rate:.0%}."
    )
    if settings.datasets and summary.at_fault_crashes:
        shares = (f"with a {kind} in {rate:.0%}" for kind, rate in summary.at_fault_scene_rates.items())
        lines.append(f"They were {', '.join(shares)}.")
    return lines


def _leaderboard_table(standings: list[Standing]) -> Table:
    caption = f"No rank means under {LEAST_SUCCESS:.0%} success without attack, or a search that the time limit ended."
    titles = ("rank", "policy", "scenes at fault", "success", "p against the next")
    table = Table(*titles, box=box.SIMPLE_HEAD, caption=caption, show_edge=False)
    for row, following in zip(standings, [*standings[1:], None], strict=True):
        tests = [test for test in row.versus if following and test.policy == following.policy]
        table.add_row(
            str(row.rank or "-"),
            Text(printable(row.name)),
            f"{row.at_fault_scene_rate:.0%} [{row.interval[0]:.0%} to {row.interval[1]:.0%}]",
            f"{row.success_rate:.0%}",
            f"{tests[0].p_value:.2g}" if tests else "",
        )
    return table
