"""`adv bench`"""

import argparse
from typing import Any

from adv_algos.cli import options

_PARTS = ("engine", "training", "goose", "rcbf", "acc", "intersim")
_ROWS = {
    "metadrive": "MetaDrive 0.4.3, without its resets",
    "pdm": "the planner pdm",
    "idle_planner": "a Python planner that does nothing",
    "single": "one env",
    "single_cat": "one env, cat",
    "batched": "batched, one thread",
    "batched_on_sample": "batched, one thread, MetaDrive's scenes only",
    "batched_protocol_cat": 'batched, one thread, protocol="cat"',
    "batched_objects": 'batched, one thread, layout="objects"',
    "batched_cat": "batched, one thread, cat",
    "batched_seal": "batched, one thread, seal",
    "batched_two_threads": "batched, two threads",
}


def register(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser("bench", help="time the engine and each method, beside what they replace")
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
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS, help="what to time (default: all)")
    options.add_json(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    """Print the figures."""
    from adv_algos.benchmark.methods import measure_method
    from adv_algos.benchmark.speed import measure
    from adv_algos.evaluation.tables import format_figure
    from adv_envs._support.arguments import check_number
    from adv_envs.scenes.loading import drivable_split

    kwargs, seconds = options.env_kwargs(arguments), arguments.seconds
    check_number("seconds", seconds, 0.01)
    drivable_split(kwargs.get("data"), kwargs.get("split", "all"), kwargs.get("skip_bad", False))
    options.announce_synthetic(kwargs)
    sizes = {"n_worlds": arguments.worlds, "metadrive_scenes": arguments.metadrive_scenes}
    with options.stdout_reserved():
        engine = measure(**kwargs, **sizes, seconds=seconds) if "engine" in arguments.parts else {}
        methods = {name: measure_method(name, seconds, kwargs) for name in _PARTS[1:] if name in arguments.parts}
    if arguments.json:
        options.print_json(engine | methods)
        return
    if engine:
        _print_engine(engine)
    for name, figures in methods.items():
        print(f"{name}, on one core")
        for key, value in figures.items():
            print(f"  {value}" if key == "note" else f"  {key.replace('_', ' '):<46}{format_figure(key, value):>10}")


def _print_engine(result: dict[str, Any]) -> None:
    kind = " and ".join(result["datasets"])
    print(f"{result['scenes']} {kind} scenes, {result['worlds']} worlds a batch; {result['machine']}")
    rates, ratios = result["steps_per_second"], result["times_metadrive"]
    for name, title in _ROWS.items():
        if name in rates:
            print(f"  {title:<46}{rates[name]:>10,.0f} steps/s" + (f"{ratios[name]:>8,.0f}x" if ratios else ""))
    if result["two_thread_speedup"]:
        print(f"Two threads give {result['two_thread_speedup']:.2f}x one.")
    print(f'The default world runs at {result["share_of_protocol_cat"]:.0%} of the speed under protocol="cat".')
    print(f"With cat, throughput is {result['cat_throughput_share']:.0%} of that without.")
    print(f'With layout="objects", it is {result["objects_throughput_share"]:.0%} of that with the default layout.')
    print(f"{result['memory_worlds']} worlds take {result['memory_mb']:.0f} MB beyond the scenes.")
    print(f"Import to first step takes {result['startup_seconds']:.1f} s.")
    print(result["note"] or f"MetaDrive played {result['metadrive_scenes']} of the scenes.")
