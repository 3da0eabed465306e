"""How the ego behaved in an episode: red lights, speeding, time to collision, comfort, and braking for nothing."""

import math

import numpy as np

from adv_envs._support.arrays import BoolArray, IntArray, Records
from adv_envs._support.jit import kernel
from adv_envs.analysis.braking_reasons import has_reason_to_brake, nears_sign_or_bump
from adv_envs.analysis.comfort import MAX_BRAKING, Discomfort, measure_rides
from adv_envs.analysis.speeding import speeding_since
from adv_envs.analysis.time_to_contact import time_to_contact
from adv_envs.core.task import Columns
from adv_envs.sim.engine import Engine
from adv_envs.sim.geometry import norm, to_frame
from adv_envs.sim.map.lights import enters_on_red
from adv_envs.sim.map.routes import ego_route
from adv_envs.sim.replaying import restart, step_to
from adv_envs.sim.state import EGO, POSE, Packed, Worlds

HORIZON = 5.0  # s; a longer time to collision counts as this
CLOSE_CALL = 0.95  # s; nuPlan's bound on the time to collision
_STANDING = 0.05  # m/s
_RECENT_STEPS = 10  # A reason to brake holds this long after it has gone.

# One episode. Each step is the first at which the thing happened, or -1 if it never did.
CONDUCT = np.dtype(
    [
        ("red_light_step", "i4"),  # The ego's centre passed the stop line of a red light.
        ("speeding_step", "i4"),  # From here it drove 10% over the limit for a second.
        ("needless_braking_step", "i4"),  # It braked harder than is comfortable, with nothing ahead.
        ("least_time_to_collision", "f8"),  # s, at most `HORIZON`
        ("discomfort", "u1"),  # The `comfort.Discomfort` flags, and so 0 for a comfortable ride.
    ],
    align=True,
)

# Each figure of an evaluation, and the column that it averages.
CONDUCT_FIGURES = {
    "comfort_rate": "comfortable",
    "red_light_rate": "red_light",
    "speeding_rate": "speeding",
    "needless_braking_rate": "needless_braking",
    "close_call_rate": "close_call",
    "least_time_to_collision": "least_time_to_collision",
}


def conduct(engine: Engine, worlds: IntArray, reactive: bool) -> Records:
    """Return the CONDUCT of some worlds' episodes so far. It replays copies, and leaves the worlds as they are.

    The steps in which a scene holds the ego on its log do not count.

    Args:
        engine: The engine that played the episodes.
        worlds: The worlds' indices, shape (n,).
        reactive: Whether their traffic was reactive.
    """
    records = np.zeros(len(worlds), CONDUCT)
    if not len(worlds):
        return records
    state = engine.worlds.state[worlds]
    last_steps = np.minimum(state["step"], engine.worlds.trails.shape[1] - 1)
    trails = np.ascontiguousarray(engine.worlds.trails[worlds, : last_steps.max() + 1])
    rides = measure_rides(trails, engine.bank.store.index["held_steps"][state["scene"]], last_steps)
    records["discomfort"] = rides.discomfort()

    brakes_hard = rides.acceleration < -MAX_BRAKING
    copies = Engine(engine.bank, len(worlds), min(engine.n_threads, len(worlds)))
    copies.copy_from(engine, worlds, np.arange(len(worlds)))
    has_reason, spare = np.zeros_like(brakes_hard), np.zeros(len(worlds), POSE)
    copies.run(_replay, len(worlds), reactive, trails, last_steps, brakes_hard, has_reason, spare, records)

    records["needless_braking_step"] = -1
    for row in np.flatnonzero(brakes_hard.any(axis=1)):
        step = _needless_braking(engine, worlds[row], trails[row], brakes_hard[row], has_reason[row])
        records["needless_braking_step"][row] = step
    return records


def conduct_columns(records: Records) -> Columns:
    """Return CONDUCT records as the columns of an evaluation."""
    return {
        "comfortable": records["discomfort"] == 0,
        "discomfort": np.array([",".join(Discomfort(flags).names()) for flags in records["discomfort"].tolist()]),
        "red_light": records["red_light_step"] >= 0,
        "speeding": records["speeding_step"] >= 0,
        "needless_braking": records["needless_braking_step"] >= 0,
        "close_call": records["least_time_to_collision"] < CLOSE_CALL,
        "least_time_to_collision": records["least_time_to_collision"].copy(),
    }


def _needless_braking(engine: Engine, world: int, trail: Records, brakes_hard: BoolArray, has_reason: BoolArray) -> int:
    """Return the first step of the first spell of hard braking that had no reason at any time, or -1."""
    for first, end in np.flatnonzero(np.diff(brakes_hard, prepend=False, append=False)).reshape(-1, 2).tolist():
        steps = slice(max(first - _RECENT_STEPS, 0), end)
        if not has_reason[steps].any() and not nears_sign_or_bump(engine.scene(world), trail[steps]):
            return int(first)
    return -1


@kernel
def _replay(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    reactive: bool,
    trails: Records,
    last_steps: IntArray,
    brakes_hard: BoolArray,
    has_reason: BoolArray,
    spare: Records,
    records: Records,
) -> None:
    """Write the records' red lights, speeding and times to collision, and `has_reason` around hard braking."""
    for w in range(begin, end):
        world, ego, record = worlds.state[w], worlds.actors[w, EGO], records[w]
        trail, held_steps = trails[w, : last_steps[w] + 1], packed.index[world.scene].held_steps
        record.speeding_step = speeding_since(ego_route(packed, world), trail, held_steps)
        record.red_light_step, record.least_time_to_collision = -1, HORIZON
        restart(packed, worlds, w, reactive)
        for step in range(len(trail)):
            along_before = ego.along
            if step > 0:
                step_to(packed, worlds, w, trail[step], reactive)
            if _any(brakes_hard[w, step : step + _RECENT_STEPS + 1]):
                has_reason[w, step] = has_reason_to_brake(packed, worlds, w, spare[w])
            if step > held_steps:
                if record.red_light_step < 0 and enters_on_red(packed, world, ego, along_before):
                    record.red_light_step = step
                now = _time_to_collision(worlds.actors[w, : world.n_actors])
                record.least_time_to_collision = min(record.least_time_to_collision, now)


@kernel
def _any(flags: BoolArray) -> bool:
    for flag in flags:  # noqa: SIM110  Numba compiles no generator here.
        if flag:
            return True
    return False


@kernel
def _time_to_collision(actors: Records) -> float:
    """Return the ego's time to collision [s]. As in nuPlan, a standing ego has none, nor one to those behind it."""
    ego, least = actors[EGO], math.inf
    if norm(ego.vx, ego.vy) > _STANDING:
        for other in actors[EGO + 1 :]:
            if other.valid and to_frame(ego, other.x - ego.x, other.y - ego.y)[0] > -ego.half_length:
                length, width = other.half_length, other.half_width
                least = min(least, time_to_contact(ego, ego.half_length, ego.half_width, other, length, width))
    return least
