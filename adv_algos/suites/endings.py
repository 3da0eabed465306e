"""When a longitudinal case is decided, so that its run can stop."""

from collections.abc import Sequence

import numpy as np

from adv_envs._support.arrays import IntArray, Records
from adv_envs.scenes import Scene
from adv_envs.sim.state import DT

SETTLING_STEPS = 30  # A case must stay decided for so long, since a policy may speed up again.
_SAME_SPEED = 0.1  # m/s


class Endings:
    """Finds the runs in which no target is a threat any more.

    A target is none if the ego has passed it and is not slower. Outside a twin, it is also none if it has no lane
    change toward the ego left to make, and the ego has slowed to the lowest speed that it will have.

    Args:
        scenes: The scene of each world. The ego is track 0, and starts at the origin along +x.
        twins: Whether the scenes are twins.
    """

    def __init__(self, scenes: Sequence[Scene], twins: bool) -> None:
        shape = (max(scene.n_steps for scene in scenes), len(scenes), max(scene.n_tracks for scene in scenes) - 1)
        # Padding is far behind the ego.
        self._x, self._speeds = np.full(shape, -np.inf, np.float32), np.zeros(shape, np.float32)
        self._safe_speeds = np.full(shape, -np.inf, np.float32)
        self._reaches = np.zeros(shape[1:], np.float32)
        self._last_steps = np.array([scene.n_steps - 1 for scene in scenes])
        self._has_targets = np.array([scene.n_tracks > 1 for scene in scenes])  # An empty road is driven to its end.
        self._decided_for = np.zeros(len(scenes), int)
        for world, scene in enumerate(scenes):
            there = (slice(scene.n_steps), world, slice(scene.n_tracks - 1))
            x, y = (scene.positions[1:] - scene.origin).T
            self._x[there] = x
            self._speeds[there] = speeds = scene.velocities[1:, :, 0].T
            self._reaches[there[1:]] = (scene.sizes[1:, 0] + scene.sizes[0, 0]) / 2
            if not twins:
                in_path = np.abs(y) < (scene.sizes[1:, 1] + scene.sizes[0, 1]) / 2
                will_enter = np.logical_or.accumulate(in_path[::-1])[::-1] & ~in_path
                self._safe_speeds[there] = np.where(will_enter, -np.inf, np.minimum.accumulate(speeds[::-1])[::-1])

    def decided(self, step: int, worlds: IntArray, egos: Records) -> IntArray:
        """Return those of the running worlds that can stop, given their egos' ACTORs. Call it at every step."""
        speeds, reaches = egos["vx"][:, None], self._reaches[worlds]
        ahead = self._x[step, worlds] - egos["x"][:, None]
        passed = (ahead < -reaches) & (speeds >= self._speeds[step, worlds])
        remaining = DT * np.maximum(self._last_steps[worlds, None] - step, 1)
        harmless = np.minimum(_SAME_SPEED, (ahead - reaches) / remaining)  # This surplus would not close the gap.
        slowed = (ahead > reaches) & (speeds <= self._safe_speeds[step, worlds] + harmless)
        is_decided = (passed | slowed).all(axis=1) & self._has_targets[worlds]
        self._decided_for[worlds] = (self._decided_for[worlds] + 1) * is_decided
        return worlds[self._decided_for[worlds] >= SETTLING_STEPS]
