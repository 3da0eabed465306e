"""`adv bench`"""

import argparse
from typing import Any

from adv_algos.cli import options

_ROWS = {
    "metadrive": "MetaDrive 0.4.3, without its resets",
    "single": "one env",
    "single_cat": "one env, cat",
    "batched": "batched, one thread",
    "batched_on_sample": "batched, one thread, MetaDrive's scenes only",
    "batched_cat": "batched, one thread, cat",
    "batched_two_threads": "batched, two threads",
}


def register(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser("bench", help="time the engine, beside MetaDrive if it is installed")
    options.add_data(parser)
    parser.add_argument("--worlds", type=int, default=16384, metavar="N", help="in a batch (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=6.0, help="spent on each row (default: %(default)s)")
    parser.add_argument(
        "--metadrive-scenes",
        type=int,
        default=48,
        metavar="N",
        help="how many scenes MetaDrive plays (default: %(default)s)",
    )
    options.add_json(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    """Print the figures."""
    from adv_algos.benchmark.speed import measure

    kwargs = options.env_kwargs(arguments)
    options.announce_synthetic(kwargs)
    with options.stdout_reserved():
        result = measure(
            **kwargs, n_worlds=arguments.worlds, seconds=arguments.seconds, metadrive_scenes=arguments.metadrive_scenes
        )
    if arguments.json:
        options.print_json(result)
        return
    kind = " and ".join(result["datasets"])
    print(f"{result['scenes']} {kind} scenes, {result['worlds']} worlds a batch; {result['machine']}")
    rates, ratios = result["steps_per_second"], result["times_metadrive"]
    for name, title in _ROWS.items():
        if name in rates:
            print(f"  {title:<46}{rates[name]:>10,.0f} steps/s" + (f"{ratios[name]:>8,.0f}x" if ratios else ""))
    if result["two_thread_speedup"]:
        print(f"Two threads give {result['two_thread_speedup']:.2f}x one.")
    print(f"With cat, throughput is {result['cat_throughput_share']:.0%} of that without.")
    print(f"{result['memory_worlds']} worlds take {result['memory_mb']:.0f} MB beyond the scenes.")
    print(f"Import to first step takes {result['startup_seconds']:.1f} s.")
    print(result["note"] or f"MetaDrive played {result['metadrive_scenes']} of the scenes.")
