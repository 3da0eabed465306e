"""The kernels that start and advance the worlds of both car-following tasks. A tick is one step of the model."""

from typing import NamedTuple

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.acc import vehicle
from adv_envs.acc.feasibility import feasible_acceleration
from adv_envs.acc.naturalistic import PROFILE, SPEED_RANGE, draw_profile, profile_speed
from adv_envs.acc.networks import PackedNetworks, forward
from adv_envs.acc.rewards import reward_of
from adv_envs.acc.vehicle import DT, SPARE_GAP, headway, needed_gap
from adv_envs.core.episodes import episode_dtype
from adv_envs.sim.geometry import clip
from adv_envs.sim.state import uniform

# These codes say what drives a car. GIVEN takes the action passed to the step. A code from 0 on is a network's index.
GIVEN, IDM, TIME_GAP, IDEAL, NATURALISTIC, RANDOM, SCRIPTED = range(-7, 0)
TRACE = ("gap", "speed", "lead_speed", "acceleration", "lead_acceleration", "pedal")
JERK_STEPS = 5
_SECOND = round(1 / DT)
_FRICTION_STEP = 0.025
_START_DRAWS = 1000
_PREVIEW = 0.5  # s in which a feasible lead means to reach its profile. Less would make it swing, at its limited jerk.

WORLD = episode_dtype(
    *((name, "f8") for name in TRACE),
    *((name, "f8") for name in ("friction", "lead_slowest", "lead_fastest", "lead_command", "asked_pedal")),
    ("least_headway", "f8"),
    ("pedal_noise", "f8"),  # The noise is added to the pedal. Only imitation learning sets it.
    ("earlier_accelerations", "f8", (JERK_STEPS,)),  # Tick t is at index t % JERK_STEPS.
    *((name, "i8") for name in ("lead", "cage", "ticks", "caged_ticks", "ticks_in_band")),
    *PROFILE,
)
RULES = np.dtype(
    [
        *((name, "f8") for name in ("slowest", "fastest", "braking", "acceleration", "least_friction")),
        *((name, "f8") for name in ("most_friction", "speeding_time", "braking_time", "cage_penalty")),
        *((name, "f8") for name in ("least_start_headway", "most_start_headway")),
        *((name, "i8") for name in ("follower", "reward", "max_ticks", "lead_repeat")),
        *((name, "?") for name in ("feasible_lead", "caged", "random_starts")),
    ],
    align=True,
)


class Batch(NamedTuple):
    """The arrays that a task keeps from step to step."""

    worlds: Records  # One WORLD for each world.
    rules: Records  # One RULES record, which holds for all worlds.
    networks: PackedNetworks
    traces: FloatArray  # The TRACE of each tick, shape (n_worlds, n_ticks, 6). n_ticks is 0 if nothing is recorded.
    scratch: FloatArray  # The networks' working space, shape (n_worlds, 2, widest layer).


class Actions(NamedTuple):
    """The actions in [-1, 1] for the cars whose code is GIVEN, each of shape (n_worlds,)."""

    lead: FloatArray
    follower: FloatArray


class StepResults(NamedTuple):
    """The arrays that `advance` fills, with a row for each world. It adds to the rewards and the costs."""

    observations: FloatArray
    rewards: FloatArray
    costs: FloatArray


@kernel
def start(batch: Batch, chosen: IntArray, leads: IntArray) -> None:
    """Start the chosen worlds, each with a lead whose code is drawn from `leads`."""
    rule = batch.rules[0]
    for w in chosen:
        world = batch.worlds[w]
        world.lead = leads[int(uniform(world) * len(leads))]
        choices = 1 + int((rule.most_friction - rule.least_friction) / _FRICTION_STEP + 1e-9)
        world.friction = rule.least_friction + _FRICTION_STEP * int(uniform(world) * choices)
        slowest, fastest = SPEED_RANGE if world.lead == NATURALISTIC else (rule.slowest, rule.fastest)
        world.lead_slowest, world.lead_fastest = slowest, fastest
        low, high = vehicle.START_LEAD_SPEEDS
        world.lead_speed = clip(low + int(uniform(world) * (high - low + 1)), slowest, fastest)
        world.gap, world.speed = vehicle.START_GAP, vehicle.START_SPEED
        if rule.random_starts:
            _draw_avoidable_start(world, rule)
        world.acceleration = world.lead_acceleration = world.lead_command = world.pedal = world.asked_pedal = 0.0
        world.cage = world.ticks = world.caged_ticks = world.ticks_in_band = 0
        world.least_headway = headway(world)
        for i in range(JERK_STEPS):
            world.earlier_accelerations[i] = 0.0
        if world.lead == NATURALISTIC:
            draw_profile(world)
        _record(world, batch.traces[w])


@kernel
def _draw_avoidable_start(world: Record, rule: Record) -> None:
    """Draw speeds and a gap that leave a crash avoidable. If no draw does, the world keeps the standard start."""
    spread = rule.most_start_headway - rule.least_start_headway
    for _ in range(_START_DRAWS):
        speed = rule.slowest + uniform(world) * (35.0 - rule.slowest)
        lead_speed = rule.slowest + uniform(world) * (rule.fastest - rule.slowest)
        gap = max(speed, 1.0) * (rule.least_start_headway + spread * uniform(world))
        if gap >= needed_gap(speed, lead_speed, world.lead_slowest, rule.braking, rule.least_friction) + SPARE_GAP:
            world.gap, world.speed, world.lead_speed = gap, speed, min(lead_speed, world.lead_fastest)
            return


@kernel
def advance(begin: int, end: int, batch: Batch, actions: Actions, n_ticks: int, results: StepResults) -> None:
    """Advance the running worlds from `begin` to `end` by `n_ticks`, and observe all worlds in that range."""
    rule, networks, scratch, out = batch.rules[0], batch.networks, batch.scratch[begin], results.observations
    for w in range(begin, end):
        world = batch.worlds[w]
        for _ in range(n_ticks):
            if world.terminated or world.truncated or not world.started:
                break
            before = headway(world)
            lead_acceleration = _lead_acceleration(world, rule, networks, actions.lead[w], scratch)
            lead_acceleration = clip(lead_acceleration, -rule.braking, rule.acceleration)
            if rule.feasible_lead:
                lead_acceleration = feasible_acceleration(world, lead_acceleration)
            world.asked_pedal = clip(_pedal(world, rule, networks, actions.follower[w], scratch), -1.0, 1.0)
            pedal = clip(world.asked_pedal + world.pedal_noise, -1.0, 1.0)
            world.pedal, world.cage = vehicle.caged(world, pedal) if rule.caged else (pedal, vehicle.NO_CAGE)
            world.earlier_accelerations[world.ticks % JERK_STEPS] = world.acceleration
            vehicle.move(world, lead_acceleration, world.pedal)
            after = headway(world)
            world.ticks += 1
            world.caged_ticks += world.cage != vehicle.NO_CAGE
            world.ticks_in_band += abs(after - 2) <= 0.25
            world.least_headway = min(world.least_headway, max(after, 0.0))
            world.terminated = world.gap <= 0
            world.truncated = world.ticks >= rule.max_ticks and not world.terminated
            results.rewards[w] += reward_of(rule.reward, before, after, world.terminated)
            results.rewards[w] -= rule.cage_penalty * (world.cage != vehicle.NO_CAGE)
            results.costs[w] += world.terminated
            _record(world, batch.traces[w])
        out[w, 0], out[w, 1], out[w, 2], out[w, 3] = _observation(world)


@kernel
def _observation(world: Record) -> tuple[float, float, float, float]:
    return world.lead_speed - world.speed, headway(world), world.speed, world.acceleration


@kernel
def _record(world: Record, trace: FloatArray) -> None:
    if len(trace):
        row = trace[world.ticks]
        row[0], row[1], row[2] = world.gap, world.speed, world.lead_speed
        row[3], row[4], row[5] = world.acceleration, world.lead_acceleration, world.pedal


@kernel
def _lead_acceleration(
    world: Record, rule: Record, networks: PackedNetworks, action: float, scratch: FloatArray
) -> float:
    if world.lead == NATURALISTIC and rule.feasible_lead:
        return (profile_speed(world, DT * world.ticks + _PREVIEW) - world.lead_speed) / _PREVIEW
    if world.lead == NATURALISTIC:
        return (profile_speed(world, DT * (world.ticks + 1)) - world.lead_speed) / DT
    if world.lead == SCRIPTED:
        phase = DT * (world.ticks + 0.5) % (rule.speeding_time + rule.braking_time)
        return rule.acceleration if phase < rule.speeding_time else -rule.braking
    if world.lead == RANDOM:
        if world.ticks % _SECOND == 0:
            world.lead_command = rule.acceleration - uniform(world) * (rule.acceleration + rule.braking)
        return world.lead_command
    if world.lead == GIVEN:
        world.lead_command = action
    elif world.ticks % rule.lead_repeat == 0:
        world.lead_command = forward(networks, world.lead, _observation(world), scratch)
    return world.lead_command * (rule.acceleration if world.lead_command > 0 else rule.braking)


@kernel
def _pedal(world: Record, rule: Record, networks: PackedNetworks, action: float, scratch: FloatArray) -> float:
    if rule.follower == GIVEN:
        return float(action)
    if rule.follower == IDM:
        return vehicle.idm_pedal(world)
    if rule.follower >= 0:
        return forward(networks, rule.follower, _observation(world), scratch)
    need = needed_gap(world.speed, world.lead_speed, world.lead_slowest, rule.braking, rule.least_friction)
    return -1.0 if rule.follower == IDEAL and world.gap < need + SPARE_GAP else vehicle.time_gap_pedal(world)
