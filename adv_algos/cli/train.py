"""`adv train`"""

import argparse
from typing import Any

from adv_algos.cli import options


def register(commands: Any) -> None:
    """Add the command. Flags that it does not know go to RL Zoo."""
    parser = commands.add_parser(
        "train", help="train from RL Zoo YAML", add_help=False, allow_abbrev=False, epilog="RL Zoo's flags work too:"
    )
    parser.add_argument("-h", "--help", action="store_true", help="show this help")
    parser.add_argument("--algo", default="ppo", help="the algorithm (default: %(default)s)")
    options.add_env(parser, keywords=False)
    parser.set_defaults(run=run, zoo_flags=[], print_help=parser.print_help)


def run(arguments: argparse.Namespace) -> None:
    """Train."""
    from adv_algos.zoo import train

    if arguments.help:
        arguments.print_help()
        arguments.zoo_flags = ["--help"]
    train(arguments.algo, arguments.env or "AdvWaymo-v0", arguments.zoo_flags, **options.env_kwargs(arguments))
