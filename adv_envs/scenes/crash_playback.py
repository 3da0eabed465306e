"""A failure with its crash in its tracks, for programs that only play tracks back."""

import dataclasses
from typing import Any

import numpy as np

from adv_envs.scenes.scene import MAX_STEPS, STATE_FIELDS, Scene
from adv_envs.scenes.stored_crash import Paths

TIME_AFTER_CONTACT = 1.0  # s after the contact, so that a player does not stop before it has shown the contact
_LOG_TOLERANCE = 0.01  # m


def attacker_of(scene: Scene) -> int:
    """Return the index of the track that attacks the ego, or -1 if there is none or it is not known."""
    if scene.crash:
        return scene.crash.attacker
    return scene.opponents[0] if len(scene.opponents) == 1 else -1


def as_simulated(scene: Scene, whole_log: bool = False) -> Scene:
    """Return a failure with its stored paths and sizes in place of the log. Any other scene is returned as it is.

    After the contact, a track that was on its log goes on along it. Any other keeps its velocity to the end.

    Args:
        scene: The scene.
        whole_log: Whether the result lasts at least as long as the log. Otherwise it ends 1 s after the contact.
    """
    if scene.crash is None or scene.crash.paths is None:
        return scene
    paths = scene.crash.paths
    end = min(paths.n_steps + round(TIME_AFTER_CONTACT / scene.dt), MAX_STEPS)
    n_steps = max(end, scene.n_steps) if whole_log else end
    states = {name: _with_length(getattr(scene, name), n_steps, "constant") for name in STATE_FIELDS}
    for row, track in enumerate(paths.tracks):
        if not _goes_on_as_logged(scene, paths, row, end):
            for name in STATE_FIELDS:
                states[name][track, paths.n_steps :] = getattr(paths, name)[row, -1]
            elapsed = scene.dt * np.arange(1, n_steps - paths.n_steps + 1)
            states["positions"][track, paths.n_steps :] += elapsed[:, None] * paths.velocities[row, -1]
        for name in STATE_FIELDS:
            states[name][track, : paths.n_steps] = getattr(paths, name)[row]
    sizes = scene.sizes.copy()
    sizes[paths.tracks, :2] = paths.sizes
    lights = dataclasses.replace(scene.lights, states=_with_length(scene.lights.states, n_steps, "edge"))
    held_steps = min(scene.held_steps, n_steps - 1)
    return dataclasses.replace(scene, sizes=sizes, lights=lights, held_steps=held_steps, **states)


def _goes_on_as_logged(scene: Scene, paths: Paths, row: int, end: int) -> bool:
    """Return whether a path is on its track's log at the contact, and that log lasts until the step `end`."""
    track, contact = paths.tracks[row], paths.n_steps - 1
    if end > scene.n_steps or not (paths.valid[row, contact] and scene.valid[track, contact:end].all()):
        return False
    return bool(np.linalg.norm(paths.positions[row, contact] - scene.positions[track, contact]) < _LOG_TOLERANCE)


def _with_length(values: Any, n_steps: int, padding: Any) -> Any:
    """Return a copy of an array of shape (n, steps, ...) that is cut or padded to `n_steps`."""
    widths = [(0, 0)] * values.ndim
    widths[1] = (0, max(n_steps - values.shape[1], 0))
    return np.pad(values[:, :n_steps], widths, padding)
