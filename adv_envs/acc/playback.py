"""`PlaybackTask`, in which each lead repeats a recorded motion, exactly or varied."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adv_envs._support.arrays import FloatArray, IntArray
from adv_envs.acc import stepping
from adv_envs.acc.config import FollowerConfig
from adv_envs.acc.references import Recording
from adv_envs.acc.task import FollowerTask
from adv_envs.acc.vehicle import DT

_AFTERMATH = 500  # ticks for which the episodes go on after the latest recorded contact


class Variation(NamedTuple):
    """A change to a lead's motion.

    Attributes:
        delay: By which everything comes later [s]. It may be negative.
        stretch: A factor on all durations.
        strength: A factor on all accelerations. The lead still keeps the task's limits.
    """

    delay: float = 0.0
    stretch: float = 1.0
    strength: float = 1.0

    def fitted(self, recording: Recording, n_ticks: int) -> "Variation":
        """Return the variation, brought forward if need be, so that an episode of `n_ticks` has time for its end."""
        latest_contact = max(n_ticks - _AFTERMATH, recording.contact_tick)
        return self._replace(delay=min(self.delay, DT * (latest_contact - self.stretch * recording.contact_tick)))

    def accelerations(self, recording: Recording, n_ticks: int) -> FloatArray:
        """Return the lead's acceleration in each tick [m/s^2]. After the recording it brakes on, or keeps its speed."""
        times, recorded = self.delay + self.stretch * recording.trace["time"], recording.trace["lead_acceleration"]
        return self.strength * np.interp(DT * np.arange(1, n_ticks + 1), times, recorded, 0.0, min(recorded[-1], 0.0))


class PlaybackTask(FollowerTask):
    """The agent is the follower. Each world has the start and the road of a recording, and a variation of its lead.

    Args:
        leads: A recording and its variation for each world.
        config: The task's arguments. Those that choose the lead are not used.
    """

    def __init__(self, leads: Sequence[tuple[Recording, Variation]], config: FollowerConfig) -> None:
        latest = max(
            variation.delay / DT + variation.stretch * recording.contact_tick for recording, variation in leads
        )
        n_ticks = config.step_limit(round(latest) + _AFTERMATH)
        super().__init__(len(leads), dataclasses.replace(config, max_episode_steps=n_ticks, action_repeat=1))
        self._use_leads([None])
        self._recordings = [recording for recording, _ in leads]
        wanted = np.array([variation.accelerations(recording, n_ticks) for recording, variation in leads], np.float32)
        braking, acceleration = config.lead_accelerations
        self._lead_actions = np.where(wanted > 0, wanted / acceleration, wanted / -braking)  # (n_worlds, n_ticks)

    def _given_actions(self, actions: ArrayLike) -> stepping.Actions:
        given = super()._given_actions(actions)
        ticks = np.minimum(self.episodes["ticks"], self._lead_actions.shape[1] - 1)
        given.lead[:] = self._lead_actions[self.all_worlds, ticks]
        return given

    def _start(self, worlds: IntArray, options: Sequence[dict[str, Any]] | None) -> None:
        super()._start(worlds, options)
        for world in worlds.tolist():
            episode, recording = self.episodes[world], self._recordings[world]
            episode["friction"] = recording.friction
            episode["lead_slowest"], episode["lead_fastest"] = recording.lead_slowest, recording.speed_limit
            for column, name in enumerate(stepping.TRACE):
                episode[name] = self._traces[world, :1, column] = recording.trace[name][0]
