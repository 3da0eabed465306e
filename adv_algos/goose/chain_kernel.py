"""The shipped designer's whole attack in one kernel: its chains of actions, up to the first curve that hits."""

import math
from typing import NamedTuple

import numpy as np

from adv_algos.goose.acting import ActorScratch, FlatActor, act
from adv_envs._support.arrays import FloatArray, IntArray, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries.candidates import ATTACK_STEP
from adv_envs.adversaries.restraint import Restraint, copy_poses, restrain
from adv_envs.goose.motion import BendLimits, Designs, bend_curve, trace_curves
from adv_envs.goose.observation import observe
from adv_envs.goose.simulation import measure_contact
from adv_envs.sim.geometry import clip
from adv_envs.sim.plans import OPPONENT_PLAN
from adv_envs.sim.state import Packed, Worlds


class UpperBounds(NamedTuple):
    """A goal whose slots are all upper bounds on what `measure_contact` measures."""

    columns: IntArray  # Of each slot's measure.
    weights: FloatArray
    desired: FloatArray


class ChainScratch(NamedTuple):
    """Where each chain of the current attack stands."""

    points: FloatArray  # (n_chains, n_points, 2)
    weights: FloatArray  # (n_chains, n_points)
    actions: FloatArray  # The designer's next, (n_chains, 3 * (n_points - 1)).
    observation: FloatArray  # (1, size)
    excess: FloatArray  # (n_slots,)


@kernel
def run_chains(
    packed: Packed,
    worlds: Worlds,
    designs: Designs,
    chosen: IntArray,
    basis: tuple[FloatArray, IntArray],
    limits: BendLimits,
    restraint: Restraint,
    restrains: bool,
    goal: UpperBounds,
    actor: FlatActor,
    actor_scratch: ActorScratch,
    chains: ChainScratch,
    order: IntArray,
    noise: FloatArray,
    best: Records,
) -> None:
    """Write the plan nearest to the goal for each chosen world, whose curve is as fitted. Ties go to the first.

    Args:
        restraint: It has an attacker for each chosen world, and counts only if `restrains` is set.
        order: Rows of an action's number and a chain, in which to try them.
        noise: Shape (len(chosen), n_actions, n_chains, action size).
        best: POSEs, shape (len(chosen), at least n_steps). A row stays as it is if no curve could be made feasible.
    """
    for i in range(len(chosen)):
        w, least = chosen[i], math.inf
        plan = worlds.plans[w, OPPONENT_PLAN, : packed.index[worlds.state[w].scene].n_steps]
        for turn in range(-1, len(order)):  # The first turn plays the fit, for all chains at once.
            number, chain = (order[turn, 0], order[turn, 1]) if turn >= 0 else (-1, 0)
            action = chains.actions[chain]
            if turn >= 0:
                for value in range(len(action)):
                    action[value] = clip(action[value] + noise[i, number, chain, value], -1.0, 1.0)
                bend_curve(chains.points[chain], chains.weights[chain], designs.fitted[w], action, 1.0, limits)
                _copy_curve(chains.points[chain], chains.weights[chain], designs.points[w], designs.weights[w])
            trace_curves(i, i + 1, packed, worlds, designs, chosen, basis[0], basis[1], True)
            clear = not restrains or restrain(packed, restraint, i, plan)
            measure_contact(plan, worlds.trails[w], designs.state[w], ATTACK_STEP, designs.measures[w])
            distance = _distance(goal, designs.measures[w], chains.excess)
            if clear and distance < least:
                least = distance
                copy_poses(plan, best[i], 0, len(plan))
            if least == 0:
                break
            if number + 1 < noise.shape[1]:
                for value in range(chains.observation.shape[1]):
                    chains.observation[0, value] = 0.0
                observe(0, 1, packed, worlds, designs, chosen[i:], chains.observation)
                act(actor, actor_scratch, chains.observation[0], chains.excess, goal.desired, action)
            for other in range(len(chains.actions) if turn < 0 else 0):
                _copy_curve(designs.points[w], designs.weights[w], chains.points[other], chains.weights[other])
                for value in range(len(action)):
                    chains.actions[other, value] = action[value]


@kernel
def _distance(goal: UpperBounds, measures: FloatArray, excess: FloatArray) -> float:
    """Write each slot's excess, and return their sum."""
    total = 0.0
    for slot in range(len(excess)):
        excess[slot] = max(np.float32(goal.weights[slot] * measures[goal.columns[slot]]) - goal.desired[slot], 0.0)
        total += excess[slot]
    return total


@kernel
def _copy_curve(points: FloatArray, weights: FloatArray, to_points: FloatArray, to_weights: FloatArray) -> None:
    for i in range(len(weights)):
        to_points[i, 0], to_points[i, 1], to_weights[i] = points[i, 0], points[i, 1], weights[i]
