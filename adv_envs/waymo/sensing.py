"""The sensing side of a driving task: what its egos perceive, and the observations that are made of it."""

import numpy as np

from adv_envs._support.arrays import BoolArray, IntArray, Records
from adv_envs.core.task import Observations, put_rows
from adv_envs.sim.engine import Engine
from adv_envs.sim.sensors.observer import make_observer
from adv_envs.sim.sensors.perception import Perception, forget_perception
from adv_envs.waymo.backends.base import Backend
from adv_envs.waymo.config import WaymoConfig


class Sensing:
    """Keeps `engine.perceived` up to date, and observes it.

    Attributes:
        observer: Makes the observations.
        perception: The faults of the egos' perception, or None.
        is_part_of_step: Whether the kernel that steps the worlds writes the observations too.
    """

    def __init__(self, engine: Engine, backend: Backend, config: WaymoConfig) -> None:
        self._engine, self._backend = engine, backend
        self.observer = make_observer(config.layout)
        self.perception = Perception.from_argument(config.perception)
        self._has_rays = self.observer.step_layout is not None
        self.is_part_of_step = self._has_rays and not (backend.is_external or self.perception)

    def start(self, worlds: IntArray) -> None:
        """Perceive some worlds that have just been reset."""
        if self.perception:
            self.perception.update(self._engine, worlds, is_start=True)
        self.observer.watch(self._engine, worlds, is_start=True)

    def advance(self, episodes: Records) -> None:
        """Perceive the started worlds after a step. One that stands still perceives the same again."""
        if self.is_part_of_step:
            return
        worlds = episodes["started"].nonzero()[0]
        if self.perception:
            self.perception.update(self._engine, worlds)
        self.observer.watch(self._engine, worlds, is_start=False)

    def adopt(self, worlds: IntArray, earlier: Perception | None) -> None:
        """Perceive some worlds that have just been restored from a task with the `earlier` perception."""
        if self.perception is None:
            forget_perception(self._engine)
        elif earlier != self.perception:
            self.start(worlds)

    def observe(self, worlds: IntArray, is_replayed: bool) -> Observations:
        """Return the observations of the egos in some started worlds."""
        observations = self.observer.observe(self._engine, worlds)
        if self._has_rays:
            self._backend.sense(self._engine, worlds, observations, is_replayed)
        return observations

    def observe_all(self, started: BoolArray, is_replayed: bool) -> Observations:
        """Return the observations of all worlds, with zeros for those that were never reset."""
        worlds = started.nonzero()[0]
        observations = self.observe(worlds, is_replayed)
        if len(worlds) == len(started):
            return observations
        padded = self.observer.zeros(len(started))
        put_rows(padded, worlds, observations)
        return padded

    def observe_tracks(self, worlds: IntArray, tracks: IntArray) -> Observations:
        """Return what one track observes in each of some started worlds."""
        observations, rows = self.observer.zeros(len(worlds)), np.arange(len(worlds))[:, None]
        for row, world, track in zip(rows, worlds, tracks, strict=True):
            put_rows(observations, row, self.observer.observe_track(self._engine, world, track))
        return observations
