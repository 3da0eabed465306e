"""Two ways to run the noisy chains of a designer's actions that make an attack.

Both start from the first worlds of a `DesignBatch`, one for each attack, whose curves are as fitted. Both take noise
of shape (attacks, n_actions, n_chains, action size). Both return each attack's POSEs for the feasible curve that is
nearest to the goal, which are not valid if there is none.
"""

from collections.abc import Mapping

import numpy as np

from adv_algos.goose.acting import flatten_actor
from adv_algos.goose.chain_kernel import ChainScratch, UpperBounds, run_chains
from adv_algos.goose.designer import Designer
from adv_envs._support.arrays import FloatArray, IntArray, Records
from adv_envs.adversaries.restraint import Restraint, make_restraint, restrain_plans
from adv_envs.goose.design_batch import DesignBatch
from adv_envs.goose.observation import FRAMES_SIZE
from adv_envs.goose.simulation import MEASURE_NAMES
from adv_envs.scenes import TrackKind
from adv_envs.sim.plans import OPPONENT_PLAN
from adv_envs.sim.state import POSE


class CompiledChains:
    """Runs the shipped designer in one kernel, a curve at a time.

    Attributes:
        order: Rows of an action's number and a chain. Each chain runs to its end before the next begins, since the
            first one usually hits. Under `protocol="cat"` the chains take turns, as in `run_in_batches`, because the
            attacks of stored reports were made that way.
    """

    def __init__(self, batch: DesignBatch, arrays: Mapping[str, FloatArray], n_chains: int, n_actions: int) -> None:
        self._batch = batch
        self._actor, self._scratch = flatten_actor(arrays)
        goal, n_points = batch.config.goal, batch.config.n_points
        columns = np.array([MEASURE_NAMES.index(slot.measure) for slot in goal.slots])
        self._goal = UpperBounds(columns, np.array([slot.weight for slot in goal.slots]), goal.desired())
        self._chains = ChainScratch(
            np.zeros((n_chains, n_points, 2)),
            np.zeros((n_chains, n_points)),
            np.zeros((n_chains, 3 * (n_points - 1)), np.float32),
            np.zeros((1, FRAMES_SIZE + 3 * (n_points - 1)), np.float32),
            np.zeros(len(columns), np.float32),
        )
        pairs = np.indices((n_actions, n_chains)).transpose(1, 2, 0).copy()
        self.order = (pairs if batch.engine.bank.published else pairs.swapaxes(0, 1)).reshape(-1, 2)

    def run(self, noise: FloatArray) -> Records:
        """Return the best plans."""
        batch, engine, worlds = self._batch, self._batch.engine, np.arange(len(noise))
        best = np.zeros((len(worlds), engine.worlds.plans.shape[2]), POSE)
        run_chains(
            engine.bank.packed,
            engine.worlds,
            batch.designs,
            worlds,
            batch.bases,
            batch.limits,
            _restraint(batch, worlds),
            not engine.bank.published,
            self._goal,
            self._actor,
            self._scratch,
            self._chains,
            self.order,
            noise,
            best,
        )
        return best


def run_in_batches(batch: DesignBatch, designer: Designer, noise: FloatArray) -> Records:
    """Return the best plans of any designer. All chains take each action together, in worlds of their own."""
    (n_attacks, n_actions, n_chains, size), goal = noise.shape, batch.config.goal
    firsts = np.arange(n_attacks)
    chains = firsts[:, None] + n_attacks * np.arange(n_chains)  # The worlds of each attack.
    least, best = _distances(batch, firsts), batch.engine.worlds.plans[firsts, OPPONENT_PLAN]
    batch.copy(chains[:, :1], chains[:, 1:])
    for number in range(n_actions):
        unsolved = np.flatnonzero(least > 0)
        if not len(unsolved):
            break
        worlds = chains[unsolved]
        seen = worlds.ravel() if number else unsolved  # At first all chains see the same.
        actions = designer.act(batch.observe(seen, np.tile(goal.desired(), (len(seen), 1))))
        actions = actions.reshape(len(unsolved), -1, size) + noise[unsolved, number]
        batch.bend(worlds.ravel(), actions.reshape(-1, size).clip(-1, 1))
        found = _distances(batch, worlds.ravel()).reshape(worlds.shape)
        improved = found.min(axis=1) < least[unsolved]
        winners = worlds[improved, found.argmin(axis=1)[improved]]
        least[unsolved[improved]] = found.min(axis=1)[improved]
        best[unsolved[improved]] = batch.engine.worlds.plans[winners, OPPONENT_PLAN]
    best["valid"][np.isinf(least)] = False
    return best


def _distances(batch: DesignBatch, worlds: IntArray) -> FloatArray:
    """Play some worlds' curves, and return their distances to the goal: infinite if one cannot be made feasible."""
    engine, goal, clear = batch.engine, batch.config.goal, np.ones(len(worlds), bool)
    batch.trace(worlds)
    if not engine.bank.published:
        plans = engine.worlds.plans
        rows = worlds * plans.shape[1] + OPPONENT_PLAN
        restrain_plans(engine.bank.packed, _restraint(batch, worlds), plans.reshape(-1, plans.shape[2]), rows, clear)
    batch.play(worlds)
    excess = goal.excess(goal.achieved(batch.designs.measures[worlds]), goal.desired())
    return np.where(clear, excess.sum(axis=1), np.inf)


def _restraint(batch: DesignBatch, worlds: IntArray) -> Restraint:
    """Return room to make the plans of some worlds' opponents feasible."""
    state, designs, store = batch.engine.worlds.state[worlds], batch.designs.state[worlds], batch.engine.bank.store
    restraint = make_restraint(batch.engine.bank, state["scene"])
    attackers = restraint.attackers
    attackers["scene"], attackers["track"], attackers["kind"] = state["scene"], designs["opponent"], TrackKind.VEHICLE
    attackers["ego"] = store.tables["egos"][store.index["egos"][state["scene"]] + state["ego_choice"]]
    attackers["half_length"], attackers["half_width"] = designs["half_length"], designs["half_width"]
    return restraint
