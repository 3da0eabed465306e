"""Estimating how each road user speeds up and turns, from the velocities that the ego has perceived."""

import numpy as np

from adv_envs._support.arrays import IntArray, Records
from adv_envs._support.jit import kernel
from adv_envs.sim.engine import PERCEIVED, Engine
from adv_envs.sim.state import DT, Packed, Worlds

MOTION = np.dtype(
    [
        ("steps_seen", "i4"),  # One more than the step at which the road user was last perceived, or 0.
        ("vx", "f4"),  # Its velocity then.
        ("vy", "f4"),
        ("ax", "f4"),  # Its smoothed acceleration, in the scene's frame.
        ("ay", "f4"),
    ]
)
_NEWEST_SHARE = np.float32(0.4)  # Recorded velocities are noisy, so one step counts only this much.
_LONGEST_ABSENCE = 5  # steps, after which a road user counts as new


def motions_of(engine: Engine) -> Records:
    """Return the MOTION of each actor, shape (n_worlds, max_actors)."""
    return engine.attachment(f"{PERCEIVED}_motions", MOTION, engine.worlds.actors.shape[1])


def track_motions(engine: Engine, worlds: IntArray, is_start: bool) -> None:
    """Update the estimates in some worlds, after a reset or a step. A second call in the same step changes nothing."""
    motions = motions_of(engine)
    if is_start:
        motions.view(np.uint8)[worlds] = 0
    engine.run_on_perceived(_track, len(worlds), worlds, motions)


@kernel
def _track(begin: int, end: int, packed: Packed, worlds: Worlds, chosen: IntArray, motions: Records) -> None:
    for w in chosen[begin:end]:
        steps = worlds.state[w].step + 1
        for slot in range(worlds.state[w].n_actors):
            actor, motion = worlds.actors[w, slot], motions[w, slot]
            absence = steps - motion.steps_seen
            if not actor.valid or absence == 0:
                continue
            if motion.steps_seen > 0 and absence <= _LONGEST_ABSENCE:
                rate = np.float32(1 / DT) / np.float32(absence)
                motion.ax += _NEWEST_SHARE * ((actor.vx - motion.vx) * rate - motion.ax)
                motion.ay += _NEWEST_SHARE * ((actor.vy - motion.vy) * rate - motion.ay)
            else:
                motion.ax = motion.ay = 0.0
            motion.steps_seen, motion.vx, motion.vy = steps, actor.vx, actor.vy
