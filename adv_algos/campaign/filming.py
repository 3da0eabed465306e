"""`film_event`, which gives the frames of a report's crash or incident."""

import dataclasses
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adv_algos.campaign.records import Event
from adv_algos.campaign.replay import read_event, replay_crash
from adv_algos.campaign.replay_records import FollowingReplay
from adv_algos.campaign.report import load_report
from adv_envs.acc.vehicle import DT as TICK
from adv_envs.core.task import BatchedTask
from adv_envs.sim.state import DT

_BEFORE, _AFTER = 15.0, 4.0  # s around the event. A follower's episode lasts for minutes.
_TICKS_PER_FRAME = 2


@dataclasses.dataclass(frozen=True)
class Film:
    """An event, and its pictures in real time at `fps` frames a second, each of shape (height, width, 3)."""

    event: Event
    frames: list[NDArray[np.uint8]]
    fps: float


def film_event(folder: str | os.PathLike[str], event_id: int, *, escape: bool = False, **overrides: Any) -> Film:
    """Replay a crash or an incident, and draw the seconds around it. The arguments are those of `replay_crash`."""
    report = load_report(folder)
    event = read_event(folder, report, event_id)[1]
    dt, stride = (TICK, _TICKS_PER_FRAME) if isinstance(event.replay, FollowingReplay) else (DT, 1)
    at, frames = round(event.time / dt), []

    def draw(task: BatchedTask, step: int) -> None:
        if -_BEFORE <= (step - at) * dt <= _AFTER and ((step - at) % stride == 0 or len(task.ended())):
            frames.append(task.render(0))

    live = not (event.file or event.failure_scene)  # Version 1 stored no scenes for a compared policy.
    replay_crash(folder, event_id, escape=escape, live=live, report=report, watch=draw, **overrides)
    return Film(event, frames, 1 / (stride * dt))
