"""The command `adv render`, which writes one episode, or a crash of a campaign, as a GIF or an MP4."""

import argparse
import os
from pathlib import Path
from typing import Any

from adv_algos.cli import options
from adv_envs.errors import InputError


def register(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser("render", help="write one episode, or a campaign's crash, as a GIF or an MP4")
    words = f"{options.POLICY_HELP} (default: replay, or else random); with --crash, the folder of `adv attack`"
    parser.add_argument("policy", metavar="POLICY|CAMPAIGN", nargs="?", help=words)
    options.add_env(parser)
    parser.add_argument("--scene", help="an index in the split, or an id (default: 0)")
    parser.add_argument("--seed", type=int, help="the episode's seed (default: 0)")
    parser.add_argument("--crash", type=int, metavar="ID", help="the number of a crash or an incident in the report")
    parser.add_argument("--escape", action="store_true", help="with --crash, show the last escape instead")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="a name that ends in .gif or .mp4")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    """Write the file."""
    from adv_envs.render.video import check_video_path

    check_video_path(arguments.out)
    if arguments.crash is not None:
        _render_event(arguments)
    elif arguments.escape or os.path.isfile(os.path.join(arguments.policy or os.devnull, "report.json")):
        raise InputError("A campaign needs --crash ID. Give the number that its report shows for a crash.")
    else:
        _render_episode(arguments)
    print(f"Wrote {arguments.out}")


def _render_event(arguments: argparse.Namespace) -> None:
    from adv_algos.campaign.filming import film_event
    from adv_algos.campaign.records import Crash, Incident
    from adv_algos.evaluation.terminal import printable
    from adv_envs.render.video import save_video

    if arguments.policy is None:
        raise InputError("--crash needs a campaign. Give the folder that `adv attack` wrote: adv render DIR --crash ID")
    for name in ("scene", "seed", "env", "split", "adversary"):
        if getattr(arguments, name) is not None:
            raise InputError(f"--{name} does not go with --crash, whose report decides it. Leave it out.")
    overrides = options.env_kwargs(arguments)
    options.refuse_keywords(overrides, ("folder", "event_id", "crash_id", "escape", "live", "report", "watch"))
    film = film_event(arguments.policy, arguments.crash, escape=arguments.escape, **overrides)
    save_video(film.frames, arguments.out, film.fps)
    event = film.event
    assert isinstance(event, Crash | Incident)
    what = f"{event.situation}, {event.cause}" if isinstance(event, Crash) and event.situation else event.kind
    name = "The last escape from crash" if arguments.escape else type(event).__name__
    print(printable(f"{name} {event.id} in {event.scene_id}, at {event.time:.1f} s: {what}"))


def _render_episode(arguments: argparse.Namespace) -> None:
    from adv_algos.evaluation.evaluate import Evaluator
    from adv_algos.evaluation.policies import DEFAULT_ENV, load_policy
    from adv_algos.models.tasks import task_class
    from adv_envs.render.video import save_video
    from adv_envs.scenes.loading import drivable_split

    options.refuse_keywords(options.env_kwargs(arguments), ("env_id", "max_worlds"))
    name, seed = arguments.policy or task_class(arguments.env or DEFAULT_ENV).default_policy, arguments.seed or 0
    policy = load_policy(name, seed=seed)
    env_id, kwargs = policy.setting(arguments.env, options.env_kwargs(arguments))
    options.announce_synthetic(kwargs, env_id)
    if env_id == DEFAULT_ENV:  # Stored failures name the arguments that they were found with.
        scenes = drivable_split(kwargs.get("data"), kwargs.get("split", "all"), kwargs.get("skip_bad", False))
        kwargs = policy.setting(env_id, options.env_kwargs(arguments), scenes)[1] | {"data": scenes, "split": "all"}
    evaluator = Evaluator(env_id, 1, **kwargs)
    scene = "0" if arguments.scene is None else arguments.scene
    if evaluator.scenes and scene.isdecimal():
        is_id = int(scene) >= len(evaluator.scenes) and scene in evaluator.scenes.ids
        scene = scene if is_id else int(scene)
    frames, ending = evaluator.record(policy, scene, seed)
    save_video(frames, arguments.out, evaluator.task.render_fps)
    print(evaluator.task.describe(ending))
