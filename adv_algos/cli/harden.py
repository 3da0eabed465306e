"""The command `adv harden`."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adv_algos.cli import options
from adv_algos.hardening.settings import DEFAULT_ROUNDS, DEFAULT_STEPS
from adv_envs._support.keywords import StoreKeywords, parse_keyword

if TYPE_CHECKING:
    from adv_algos.hardening.report import HardeningReport

_KEYWORDS = ("steps", "rounds", "budget", "seed", "settings", "hyperparams", "n_threads", "overwrite")


def register(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser(
        "harden", help="train a driver out of its at-fault crashes, and compare before and after"
    )
    add = parser.add_argument
    add("model", metavar="RUN", help="a run folder, a model .zip or a pretrained name such as ppo_driver")
    options.add_data(parser)
    options.add_out(parser)
    add("--steps", type=int, default=DEFAULT_STEPS, metavar="N", help="training steps in all (default: %(default)s)")
    add("--rounds", type=int, default=DEFAULT_ROUNDS, metavar="N", help="of search and training (default: %(default)s)")
    words = "the most episodes on each test scene in the final campaigns; 0 for none (default: %(default)s)"
    add("--budget", type=int, default=2048, metavar="N", help=words)
    add("--seed", type=int, default=0)
    keywords: dict[str, Any] = {"nargs": "+", "type": parse_keyword, "action": StoreKeywords, "metavar": "KEY:VALUE"}
    add("--settings", **keywords, help="of the hardening, such as finding_share:0.5")
    add("--hyperparams", **keywords, help="of the algorithm, over those of the run")
    options.add_keywords(parser)
    add("--num-threads", dest="n_threads", type=int, metavar="N", help="the threads that train, as in adv train")
    options.add_json(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    """Harden the driver, and print its figures before and after."""
    from adv_algos.campaign.encoding import decode
    from adv_algos.hardening.report import HardeningReport
    from adv_algos.hardening.run import harden

    env_kwargs, began = options.env_kwargs(arguments), time.monotonic()
    options.refuse_keywords(env_kwargs, (*_KEYWORDS, "run", "out"))
    keywords = {name: getattr(arguments, name) for name in _KEYWORDS}
    with options.stdout_reserved():
        result = harden(arguments.model, arguments.out, **keywords, **env_kwargs)
    if arguments.json:
        options.print_json(result)
    else:
        print_report(decode(HardeningReport, result), Path(arguments.out), time.monotonic() - began)
    return 0


def print_report(report: "HardeningReport", folder: Path, seconds: float) -> None:
    """Print the table, the conclusions, the time and the files."""
    from rich import box
    from rich.table import Table

    from adv_algos.hardening.report import TITLES, Figure
    from adv_algos.hardening.run_files import HTML_FILE
    from adv_algos.models.runs import BEST_MODEL

    def cell(figure: Figure) -> str:
        bounds = "-".join(f"{100 * bound:.0f}" for bound in figure.interval or ())
        return f"{100 * figure.value:.0f} [{bounds}]" if bounds else f"{100 * figure.value:.0f}"

    console = options.console()
    if test := report.test:
        table = Table(box=box.SIMPLE_HEAD, caption="percent [95% interval]", show_edge=False)
        table.add_column(f"{test.scenes} unseen {' and '.join(test.datasets)} scenes")
        for name in ("before", "after"):
            table.add_column(name, justify="right")
        for key, title in TITLES.items():
            table.add_row(
                f"  {title}" if title.startswith("with") else title, cell(test.before[key]), cell(test.after[key])
            )
        console.print(table)
    for sentence in report.sentences():
        console.print(sentence)
    parts = {
        name: sum(getattr(each.cpu_seconds, name) for each in report.training.rounds)
        for name in ("search", "training", "validation")
    }
    spent = ", ".join(f"{name} {value:.0f} s" for name, value in parts.items())
    console.print(f"This took {seconds:.0f} s. Processor time of the rounds: {spent}.")
    console.print(f"Wrote {folder / BEST_MODEL} and {folder / HTML_FILE}", soft_wrap=True)
