"""CAT's rule-based baseline: a Bezier curve from the opponent's log into the ego's path."""

from adv_envs._support.arrays import IntArray, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries.base import Adversary
from adv_envs.adversaries.candidates import ATTACK_STEP
from adv_envs.adversaries.lane_graph import LaneGraphSampler
from adv_envs.adversaries.memory import MemoryTables, RolloutMemory, newest_rollout
from adv_envs.adversaries.opponents import OpponentTables, begin_plan, plan_candidate, shared_opponents
from adv_envs.adversaries.restraint import Restraint, describe_opponent, make_restraint, restrain
from adv_envs.adversaries.scoring import best_candidate, meeting_step
from adv_envs.sim.dynamics.kinematic import PREVIEW, chase, signed_speed
from adv_envs.sim.engine import Engine
from adv_envs.sim.plans import OPPONENT_PLAN, plan_of
from adv_envs.sim.state import DT, Packed, Worlds

_SHARES = (1.0, 0.8, 0.6, 0.4)  # of the rollout that the curve aims at, in the order in which they are tried


class RuleAdversary(Adversary):
    """Tracks a curve that meets the ego three quarters through its last rollout.

    The opponent is the vehicle that `cat` would choose, so that the two can be compared. Under `protocol="cat"` it
    ignores the road and the traffic. Otherwise it keeps clear of both, and aims at an earlier meeting if it must.
    """

    def prepare(self, engine: Engine, scenes: IntArray, memory: RolloutMemory) -> None:
        """Choose the scenes' opponents."""
        shared_opponents(engine.bank, LaneGraphSampler(), memory.all_egos).load(scenes)

    def attack(self, engine: Engine, worlds: IntArray, memory: RolloutMemory) -> None:
        """Plan each world's curve."""
        scenes = engine.worlds.state["scene"][worlds]
        opponents = shared_opponents(engine.bank, LaneGraphSampler(), memory.all_egos).load(scenes)
        engine.run(_attack, len(worlds), worlds, opponents, memory.tables)
        if not engine.bank.published:
            restraint = make_restraint(engine.bank, scenes)
            engine.run(_make_feasible, len(worlds), worlds, opponents, memory.tables, restraint)


@kernel
def _attack(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    chosen: IntArray,
    opponents: OpponentTables,
    memory: MemoryTables,
) -> None:
    for w in chosen[begin:end]:
        world = worlds.state[w]
        scene = opponents.index[world.scene]
        choice = opponents.choices[scene.choices + world.ego_choice]
        if choice.track < 0:
            continue
        rollout = newest_rollout(memory, world)
        length = _valid_length(rollout)
        if length > 0:
            log = opponents.poses[scene.poses + choice.poses :]
            index = begin_plan(worlds, w, choice, log)
            _track_curve(log, rollout[:length], worlds.plans[w, index, : ATTACK_STEP + len(rollout)])


@kernel
def _make_feasible(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    chosen: IntArray,
    opponents: OpponentTables,
    memory: MemoryTables,
    restraint: Restraint,
) -> None:
    """Restrain each plan. Where that spoils a hit, try earlier meetings, and at last the best of `cat`'s candidates."""
    for i in range(begin, end):
        w, world = chosen[i], worlds.state[chosen[i]]
        if world.n_plans == 0:
            continue
        scene, rollout = opponents.index[world.scene], newest_rollout(memory, world)
        choice, plan = opponents.choices[scene.choices + world.ego_choice], plan_of(packed, worlds, w, OPPONENT_PLAN)
        log, horizon, length = opponents.poses[scene.poses + choice.poses :], len(rollout), _valid_length(rollout)
        describe_opponent(packed, worlds, w, restraint.attackers[i])
        must_hit, found = meeting_step(plan[ATTACK_STEP:], choice, rollout, horizon)[1], False
        for share in _SHARES:
            if share < 1:
                _track_curve(log, rollout[: max(int(share * length), 1)], plan)
            found = restrain(packed, restraint, i, plan)
            found = found and (not must_hit or meeting_step(plan[ATTACK_STEP:], choice, rollout, horizon)[1])
            if found:
                break
        if not found:
            priors = opponents.priors[scene.priors + choice.priors :][: choice.count]
            best = best_candidate(log[len(plan) :], priors, choice, rollout, horizon)[0]
            plan_candidate(worlds, w, choice, log, len(plan), best)


@kernel
def _valid_length(rollout: Records) -> int:
    length = 0
    while length < len(rollout) and rollout[length].valid:
        length += 1
    return length


@kernel
def _track_curve(log: Records, rollout: Records, plan: Records) -> None:
    speed = signed_speed(plan[ATTACK_STEP - 1])
    for step in range(ATTACK_STEP, len(plan)):
        pose = plan[step - 1]
        x, y = curve_point(log, rollout, step - ATTACK_STEP + PREVIEW - 1)
        speed = chase(pose, speed, x, y, plan[step])
        # With no lane to give the height, drift toward the ego's as a slope allows.
        climb = rollout[min(step - ATTACK_STEP, len(rollout) - 1)].z - pose.z
        plan[step].z = pose.z + min(max(climb, -0.1 * DT * abs(speed)), 0.1 * DT * abs(speed))


@kernel
def curve_point(log: Records, rollout: Records, step: int) -> tuple[float, float]:
    """Return the curve's point at a step from `ATTACK_STEP`, given the opponent's whole log and the ego's rollout."""
    meeting = 3 * len(rollout) // 4
    if step >= meeting - 1:
        pose = rollout[min(step + 1, len(rollout) - 1)]
        return pose.x, pose.y
    first, second = _last_valid(log, ATTACK_STEP), _last_valid(log, ATTACK_STEP + meeting // 3)
    a, b, c, d = log[first], log[second], rollout[2 * meeting // 3], rollout[meeting]
    t = step / (meeting - 1)
    wa, wb, wc, wd = (1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3
    return wa * a.x + wb * b.x + wc * c.x + wd * d.x, wa * a.y + wb * b.y + wc * c.y + wd * d.y


@kernel
def _last_valid(log: Records, step: int) -> int:
    while not log[step].valid:
        step -= 1
    return step
