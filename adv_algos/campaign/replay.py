"""`replay_crash`, which plays a crash of a report again, or its escape, in the public environment."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from adv_algos.campaign.encoding import decode
from adv_algos.campaign.kinds import campaign_for
from adv_algos.campaign.protocol import ReplayRequest
from adv_algos.campaign.records import Crash, Event, Incident
from adv_algos.campaign.report import load_report
from adv_algos.campaign.settings import Settings
from adv_envs._support.arguments import check_number
from adv_envs.core.task import BatchedTask, as_dicts
from adv_envs.errors import InputError


def read_event(folder: str | os.PathLike[str], report: dict[str, Any], event_id: int) -> tuple[Settings, Event]:
    """Return a report's settings, and its crash or incident with an id."""
    crashes, incidents = report["crashes"], report.get("incidents", [])
    if not crashes and not incidents:
        raise InputError(f"{folder}: its report has no crash and no incident. Choose another campaign.")
    check_number("crash_id", event_id, 0, len(crashes) + len(incidents) - 1, integer=True)
    try:
        settings = decode(Settings, report["settings"])
        if event_id < len(crashes):
            return settings, decode(Crash, crashes[event_id])
        return settings, decode(Incident, incidents[event_id - len(crashes)])
    except ValueError as error:
        raise InputError(f"{folder}: its report is damaged ({error}). Run `adv attack` again.") from error


def replay_crash(
    folder: str | os.PathLike[str],
    crash_id: int,
    *,
    escape: bool = False,
    live: bool = False,
    report: dict[str, Any] | None = None,
    driver: Any = None,
    watch: Callable[[BatchedTask, int], None] | None = None,
    **overrides: Any,
) -> dict[str, Any]:
    """Play a crash again from the ego's stored actions, without the policy, and return the last info and the conduct.

    Args:
        folder: The campaign's folder.
        crash_id: The `id` of a crash or an incident in the report.
        escape: Take the escape's actions from its step on.
        live: Face the adversary itself on the original data, rather than its stored path in `failures/`. A follower
            always faces the live lead.
        report: That folder's report, if it is already loaded.
        driver: The policy, for a live adversary that drives with it.
        watch: A function that is given the task and the step, at the start and after each step.
        **overrides: Arguments of the environment, such as `data` that has moved, an `adversary` that was an object,
            or `render_mode="human"`.
    """
    report = report or load_report(folder)
    settings, crash = read_event(folder, report, crash_id)
    if crash.replay is None:
        raise InputError(f"Crash {crash_id} cannot be replayed so: it was not stored. Choose another.")
    actions, escape_step = crash.replay.actions, None
    if escape:
        if crash.replay.escape is None:
            raise InputError(f"Crash {crash_id} cannot be replayed so: no escape was found for it. Choose another.")
        escape_step = crash.replay.escape.step
        actions = np.concatenate([actions[:escape_step], crash.replay.escape.actions])

    request = ReplayRequest(
        folder=Path(folder) if os.path.isdir(folder) else Path(folder).parent,
        settings=settings,
        crash=crash,
        live=live,
        driver=driver,
        overrides=overrides,
    )
    with campaign_for(settings.env).start_replay(request) as env:
        step, ended = 0, False
        while not ended:
            if watch:
                watch(env.get_wrapper_attr("task"), step)
            if step == escape_step and request.ego_follows_log:
                env.get_wrapper_attr("task").set_autopilot(None)
            _, _, terminated, truncated, info = env.step(actions[min(step, len(actions) - 1)])  # The last one is held.
            step, ended = step + 1, terminated or truncated
        if watch:
            watch(env.get_wrapper_attr("task"), step)
        conduct = as_dicts(assessed)[0] if (assessed := env.get_wrapper_attr("task").assess(np.zeros(1, int))) else {}
    return info | conduct | {"length": step}
