"""SEAL's hybrid adversary (Stoler et al., RA-L 2025): follow a plan, then hand the car to a pilot who can react."""

import abc
from typing import NamedTuple

import numpy as np

from adv_envs._support.arguments import check_number
from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries.base import Adversary, EgoInfo
from adv_envs.adversaries.candidates import ATTACK_STEP
from adv_envs.adversaries.guarded_piloting import apply_guarded_controls
from adv_envs.adversaries.memory import MemoryTables, RolloutMemory, rollouts_of
from adv_envs.adversaries.restraint import Restraint, describe_opponent, make_restraint
from adv_envs.adversaries.scoring import meeting_step
from adv_envs.core.policy import checked_controls
from adv_envs.errors import InputError
from adv_envs.sim.control.piloting import HAND_OVER, apply_controls, prepare_for_pilot, roll_to_end
from adv_envs.sim.engine import Engine
from adv_envs.sim.geometry import clip, norm
from adv_envs.sim.map.routes import build_route
from adv_envs.sim.plans import OPPONENT_PLAN, plan_of, slot_of_plan
from adv_envs.sim.sensors.layout import LAYOUTS, LIDAR, NEIGHBORS, OBSERVATION_SIZE
from adv_envs.sim.sensors.vector import describe_neighbor, observe_from
from adv_envs.sim.state import EGO, ROUTE_POINT, Packed, Worlds, uniform

FROM_THE_START = -1
_VARIED = -2
_VARIED_OFFSETS = np.arange(0, 41, 5)
_NEVER = 2**30


class PilotedOpponents(NamedTuple):
    """The opponents that pilots drive now, one in each of some worlds. Each is located on its route."""

    worlds: IntArray
    hand_overs: Records  # HAND_OVER, (n_worlds, 1)
    routes: Records  # The plan as ROUTE_POINTs, (n_worlds, any)

    def observe(self, engine: Engine, layout: str, ego_first: bool = False) -> FloatArray:
        """Return what each opponent observes, shape (len(worlds), 112).

        With `ego_first`, the ego is the first neighbour, however far it is. Nothing else tells whom to attack.
        """
        out = np.empty((len(self.worlds), OBSERVATION_SIZE), np.float32)
        engine.run(_observe, len(out), self, LAYOUTS.index(layout), ego_first, out)
        return out


class Pilot(abc.ABC):
    """Drives opponents after their hand-over."""

    needs_driver = False

    def check(self, ego: EgoInfo) -> None:  # noqa: B027
        """Refuse an environment that it does not fit."""

    @abc.abstractmethod
    def act(self, engine: Engine, piloted: PilotedOpponents, ego: EgoInfo) -> FloatArray:
        """Return each opponent's (steer, throttle) in float32, as an ego would give them: mirrored if the scene is."""


class HybridAdversary(Adversary):
    """A planner gives the opponent a plan, and a pilot takes over shortly before the predicted collision.

    The pilot keeps the same limits as the built-in plans do, so nothing jumps at the hand-over. Outside
    `protocol="cat"`, an action is refused if it leaves no way to stay on the road and clear of third parties. Any
    further road users with plans keep to them.

    Args:
        planner: An adversary that is not reactive.
        pilot: Drives from the hand-over on. Its route is the plan.
        offset: Steps before the plan first hits a remembered rollout, or else comes nearest. -1 hands over at the
            start, and "var" draws one of 0, 5, ..., 40 for each episode.
    """

    reactive = True

    def __init__(self, planner: Adversary, pilot: Pilot, offset: int | str = 10) -> None:
        if not isinstance(planner, Adversary) or planner.reactive or not isinstance(pilot, Pilot):
            raise InputError(f"{planner!r} and {pilot!r} make no hybrid. Give a scripted Adversary and a Pilot.")
        if offset != "var":
            check_number("offset, unless it is 'var',", offset, FROM_THE_START, 10**6, integer=True)
        self.planner, self.pilot, self.offset = planner, pilot, offset
        self.memory_size, self.ranked, self.needs_driver = planner.memory_size, planner.ranked, pilot.needs_driver

    def check(self, ego: EgoInfo) -> None:
        """Let the planner and the pilot check."""
        self.planner.check(ego)
        self.pilot.check(ego)

    def prepare(self, engine: Engine, scenes: IntArray, memory: RolloutMemory) -> None:
        """Let the planner prepare."""
        self.planner.prepare(engine, scenes, memory)

    def attack(self, engine: Engine, worlds: IntArray, memory: RolloutMemory) -> None:
        """Plan, and set each world's hand-over."""
        self.alternative(engine, worlds, memory, 0)

    def alternative(self, engine: Engine, worlds: IntArray, memory: RolloutMemory, rank: int) -> None:
        """Take the planner's plan of this rank, and set each world's hand-over."""
        self.planner.plan(engine, worlds, memory, rank)
        offset = _VARIED if self.offset == "var" else int(self.offset)
        engine.run(_schedule, len(worlds), _piloted(engine, worlds), offset, memory.tables)

    def react(self, engine: Engine, worlds: IntArray, ego: EgoInfo) -> None:
        """Let the pilot drive the opponents that were handed over."""
        piloted = _piloted(engine, np.array(worlds, np.int64))
        count = _select_due(engine.bank.packed, engine.worlds, piloted)
        if count:
            piloted = piloted._replace(worlds=piloted.worlds[:count])
            actions = checked_controls(self.pilot, self.pilot.act(engine, piloted, ego), count)
            if engine.bank.published:
                _drive(engine.worlds, piloted, actions)
            else:
                restraint = make_restraint(engine.bank, engine.worlds.state["scene"][piloted.worlds])
                engine.run(_drive_guarded, count, piloted, restraint, actions)

    def settle(self, engine: Engine, worlds: IntArray) -> None:
        """Let each opponent that was handed over roll on along its plan, at its present speed if it can."""
        piloted = _piloted(engine, worlds)
        piloted.hand_overs["step"][worlds] = _NEVER
        if engine.bank.published:  # Otherwise each of the pilot's steps has left such a plan.
            _settle(engine.bank.packed, engine.worlds, piloted, np.zeros(1, engine.worlds.actors.dtype))


def _piloted(engine: Engine, worlds: IntArray) -> PilotedOpponents:
    routes = engine.attachment("route", ROUTE_POINT, engine.bank.max_steps + 1)
    return PilotedOpponents(worlds, engine.attachment("hand_over", HAND_OVER), routes)


@kernel
def _schedule(
    begin: int, end: int, packed: Packed, worlds: Worlds, piloted: PilotedOpponents, offset: int, memory: MemoryTables
) -> None:
    for w in piloted.worlds[begin:end]:
        world, hand_over, plan = worlds.state[w], piloted.hand_overs[w, 0], plan_of(packed, worlds, w, OPPONENT_PLAN)
        hand_over.step, hand_over.age = _NEVER, 0
        if world.n_plans == 0 or len(plan) <= ATTACK_STEP:
            continue
        hand_over.n_route, hand_over.top_speed = build_route(plan, piloted.routes[w]), 1.0
        for pose in plan:
            hand_over.top_speed = max(hand_over.top_speed, norm(pose.vx, pose.vy) if pose.valid else 0.0)
        lead = _VARIED_OFFSETS[int(uniform(world) * len(_VARIED_OFFSETS))] if offset == _VARIED else offset
        future, size = plan[ATTACK_STEP:], worlds.planned[w, OPPONENT_PLAN]
        meeting = ATTACK_STEP + meeting_step(future, size, rollouts_of(memory, world), len(future))[0]
        hand_over.step = 0 if offset == FROM_THE_START else max(meeting - lead - 1, 0)


@kernel
def _select_due(packed: Packed, worlds: Worlds, piloted: PilotedOpponents) -> int:
    """Move the worlds whose pilots drive now to the front, prepare their opponents, and return their number."""
    count = 0
    for i in range(len(piloted.worlds)):
        w = piloted.worlds[i]
        world, hand_over, plan = worlds.state[w], piloted.hand_overs[w, 0], plan_of(packed, worlds, w, OPPONENT_PLAN)
        opponent = worlds.actors[w, slot_of_plan(OPPONENT_PLAN)]
        is_due = hand_over.n_route > 1 and hand_over.step <= world.step < len(plan) - 1
        if world.n_plans > 0 and opponent.valid and is_due:
            prepare_for_pilot(piloted.routes[w, : hand_over.n_route], plan, world.step, hand_over, opponent)
            piloted.worlds[count] = w
            count += 1
    return count


@kernel
def _observe(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    piloted: PilotedOpponents,
    layout: int,
    ego_first: bool,
    out: FloatArray,
) -> None:
    slot = slot_of_plan(OPPONENT_PLAN)
    for i in range(begin, end):
        w = piloted.worlds[i]
        world, route = worlds.state[w], piloted.routes[w, : piloted.hand_overs[w, 0].n_route]
        actors = worlds.actors[w, : world.n_actors]
        observe_from(packed, world, actors, slot, actors[slot], route, layout, out[i])
        if ego_first:
            _put_first(actors[slot], actors[EGO], world.side, out[i, NEIGHBORS:LIDAR])


@kernel
def _put_first(car: Record, ego: Record, side: float, neighbors: FloatArray) -> None:
    """Make the ego the first of the three neighbours, and move those that were before it back by one place."""
    displaced = neighbors[0], neighbors[1], neighbors[2], neighbors[3]
    describe_neighbor(car, ego, side, neighbors)
    for start in (4, 8):
        if displaced[0] == neighbors[0] and displaced[1] == neighbors[1]:  # That was the ego.
            return
        place = neighbors[start:]
        following = place[0], place[1], place[2], place[3]
        place[0], place[1], place[2], place[3] = displaced
        displaced = following


@kernel
def _drive(worlds: Worlds, piloted: PilotedOpponents, actions: FloatArray) -> None:
    for i in range(len(piloted.worlds)):
        w = piloted.worlds[i]
        world, hand_over = worlds.state[w], piloted.hand_overs[w, 0]
        route, opponent = piloted.routes[w, : hand_over.n_route], worlds.actors[w, slot_of_plan(OPPONENT_PLAN)]
        steer, throttle = world.side * clip(actions[i, 0], -1.0, 1.0), clip(actions[i, 1], -1.0, 1.0)
        apply_controls(route, hand_over, opponent, steer, throttle, worlds.plans[w, OPPONENT_PLAN, world.step + 1])


@kernel
def _drive_guarded(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    piloted: PilotedOpponents,
    restraint: Restraint,
    actions: FloatArray,
) -> None:
    for i in range(begin, end):
        w = piloted.worlds[i]
        world, hand_over, plan = worlds.state[w], piloted.hand_overs[w, 0], plan_of(packed, worlds, w, OPPONENT_PLAN)
        route, opponent = piloted.routes[w, : hand_over.n_route], worlds.actors[w, slot_of_plan(OPPONENT_PLAN)]
        opponent.steer, opponent.throttle = world.side * clip(actions[i, 0], -1.0, 1.0), clip(actions[i, 1], -1.0, 1.0)
        describe_opponent(packed, worlds, w, restraint.attackers[i])
        apply_guarded_controls(packed, restraint, i, route, opponent, plan, world.step, hand_over.age)
        hand_over.age += 1


@kernel
def _settle(packed: Packed, worlds: Worlds, piloted: PilotedOpponents, spare: Records) -> None:
    for w in piloted.worlds:
        world, hand_over = worlds.state[w], piloted.hand_overs[w, 0]
        if world.n_plans > 0 and hand_over.age > 0:
            spare[0] = worlds.actors[w, slot_of_plan(OPPONENT_PLAN)]
            rest = plan_of(packed, worlds, w, OPPONENT_PLAN)[world.step + 1 :]
            roll_to_end(piloted.routes[w, : hand_over.n_route], hand_over, spare[0], rest)
