"""Constructed roads, road users and policies for verdicts."""

import numpy as np

from adv_envs.analysis.blame.judge import Judge
from adv_envs.scenes import LaneKind
from tests.support import lines, make_scene, make_task, straight

TIMES = 0.1 * np.arange(91)
# Two lanes to the east, one to the west, and a road that crosses them northward at x = 60.
LANES = ([(-100, 0), (400, 0)], [(-100, 3.5), (400, 3.5)], [(400, 7), (-100, 7)], [(60, -200), (60, 200)])
JUNCTION = (
    *([(-100, 0), (54, 0)], [(54, 0), (66, 0)], [(66, 0), (400, 0)]),
    *([(60, -200), (60, -6)], [(60, -6), (60, 6)], [(60, 6), (60, 200)]),
)
EGOS, OTHERS = "SURFACE_STREET1", "SURFACE_STREET4"


def road(*others, speed=10.0, ego=None, limit=15.0, lanes=LANES, **fields):
    """Return a scene whose ego was recorded going east from the origin."""
    ego = straight(0, 0, speed) if ego is None else ego
    lanes, limits = lines(LaneKind.SURFACE_STREET, *lanes), np.full(len(lanes), limit)
    return make_scene(ego, *others, lanes=lanes, speed_limits=limits, **fields)


def junction(other, lanes=JUNCTION, **fields):
    """Return a scene in which the lanes `EGOS` and `OTHERS` begin 6 m before the crossing at (60, 0)."""
    return road(other, lanes=lanes, **fields)


def braking(x, speed, at, rate=6.0, jerk=12.0):
    """Return the positions of a car in the ego's lane that brakes to a stop from some time on."""
    positions = []
    for time in 0.005 * np.arange(1801):
        positions.append((x, 0.0))
        braking = min(max(jerk * (time - at), 0.0), rate, (2 * jerk * speed) ** 0.5)  # It eases off as it stops.
        speed = max(speed - 0.005 * braking, 0.0)
        x += 0.005 * speed
    return np.array(positions[::20])


def changing_lane(x, speed, at, seconds=3.0, start=3.5, end=0.0):
    share = np.clip((TIMES - at) / seconds, 0, 1)
    return np.column_stack([x + speed * TIMES, start + (end - start) * share**3 * (10 - 15 * share + 6 * share**2)])


def cruise(time, ego):
    return 0.0, 0.0


def pedal(*changes):
    """Return a policy that goes straight, and takes each (time, acceleration) from that time on."""
    return lambda time, ego: (([0.0] + [value for start, value in changes if time >= start - 1e-6])[-1], 0.0)


def play(scene, policy=cruise, **config):
    """Return a task after one episode. The policy maps the time and the ego to an acceleration and a curvature."""
    task = make_task(scene, **config)
    task.reset(task.all_worlds, [{"mirror": False}])
    while not len(task.ended()):
        command = policy(0.1 * task.engine.worlds.state["step"][0], task.engine.actors(0)[0])
        task.advance(task.actions_for(task.all_worlds, np.array([command], float)))
    return task


def judge_of(task):
    return Judge(task.engine.bank, task.config.traffic == "reactive")


def verdict(scene, policy=cruise, **config):
    task = play(scene, policy, **config)
    return judge_of(task).explain(task.engine, 0)


def crashes(scene, policy=cruise, **config):
    task = play(scene, policy, **config)
    return bool(task.end_info(task.all_worlds)["crash"][0])
