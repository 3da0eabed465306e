"""The command `adv eval`, which scores a policy."""

import argparse
import dataclasses
from typing import Any

from adv_algos.cli import options


def register(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser("eval", help="score a policy on each scene, without and under attack")
    parser.add_argument("policy", metavar="POLICY", help=options.POLICY_HELP)
    options.add_env(parser)
    parser.add_argument("--episodes", type=int, metavar="N", help="play N episodes instead of one a scene")
    parser.add_argument("--seed", type=int, default=0)
    options.add_json(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    """Print the rates."""
    from adv_algos.evaluation.evaluate import check_episodes, evaluate_selection
    from adv_algos.evaluation.policies import DEFAULT_ENV, load_policy
    from adv_algos.evaluation.selection import select
    from adv_algos.evaluation.tables import conduct_table, figures_table, rates_table
    from adv_envs.waymo.protocols import describe_world

    check_episodes(arguments.episodes)
    reserved = ("policy", "env_id", "episodes", "seed", "max_worlds", "policy_timeout")
    options.refuse_keywords(options.env_kwargs(arguments), reserved)
    with options.stdout_reserved():
        policy = load_policy(arguments.policy, seed=arguments.seed)
        selection = select([policy], arguments.env, options.env_kwargs(arguments))
        env_id, kwargs = selection.env_id, selection.env_kwargs[0] | selection.source
        options.announce_synthetic(kwargs, env_id)
        result = evaluate_selection(policy, selection, arguments.episodes, arguments.seed)
    summary = result.summary()
    adversary = "none" if result.attacked is None else kwargs.get("adversary", "cat")
    split = kwargs.get("split", "all")
    if arguments.json:
        setting = {"policy": result.policy, "env": arguments.env or env_id, "datasets": result.datasets, "split": split}
        setting |= {"world": selection.world, "left_out": dataclasses.asdict(result.left_out)}
        options.print_json(setting | {"adversary": adversary} | summary)
        return
    console = options.console()
    shown_split = "unseen by its run" if result.left_out.seen and split == "all" else f"split: {split}"
    kind = " and ".join(result.datasets)
    where = f"{summary['scenes']} {kind} scenes ({shown_split})" if result.datasets else env_id
    console.print(f"{result.policy}: {summary['episodes']} episodes on {where}")
    if selection.world:
        console.print(describe_world(selection.world, kwargs.get("shield")), soft_wrap=True)
    for line in result.left_out.sentences():
        console.print(line, soft_wrap=True)
    if env_id != DEFAULT_ENV:
        console.print(figures_table(summary))
        return
    rows = {"no attack": summary.get("unattacked", summary)}
    if result.attacked:
        rows[adversary] = summary
    console.print(rates_table(rows))
    console.print(conduct_table(rows))
    if result.realism:
        parts = ", ".join(f"{name.replace('_', ' ')} {value:.3f}" for name, value in result.realism.items())
        console.print(f"The opponents' distance from their logs (0 is alike): {parts}")
    if result.attacked and (n_unattacked := int((~result.attacked["adversarial"]).sum())):
        reasons = ", ".join(sorted(set(result.attacked["unattacked_reason"]) - {""}))
        console.print(f"{n_unattacked} episodes of the {adversary} row ran unattacked: {reasons}.")
