"""`adv render`"""

import argparse
from pathlib import Path
from typing import Any

from adv_algos.cli import options
from adv_envs.errors import InputError


def register(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser("render", help="write one episode as a GIF")
    parser.add_argument(
        "policy", metavar="POLICY", nargs="?", default="replay", help=f"{options.POLICY_HELP} (default: replay)"
    )
    options.add_env(parser)
    parser.add_argument("--scene", default="0", help="an index in the split, or an id (default: 0)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.gif")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    """Write the GIF."""
    from adv_algos.evaluation.evaluate import Evaluator, describe_ending
    from adv_algos.evaluation.policies import load_policy
    from adv_envs.render.gif import save_gif

    if arguments.out.suffix.lower() != ".gif":
        raise InputError(f"--out {arguments.out} does not end in .gif, the only format. Name it so.")
    kwargs = options.env_kwargs(arguments)
    options.announce_synthetic(kwargs)
    policy = load_policy(arguments.policy, seed=arguments.seed)
    evaluator = Evaluator(arguments.env, 1, **policy.env_kwargs | kwargs)
    scene = arguments.scene
    if scene.isdecimal() and (int(scene) < len(evaluator.scenes) or scene not in evaluator.scenes.ids):
        scene = int(scene)
    frames, ending = evaluator.record(policy, scene, arguments.seed)
    save_gif(frames, arguments.out)
    print(f"{describe_ending(ending)}\nWrote {arguments.out}")
