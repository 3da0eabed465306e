"""Learning the objective: an IDM ego meets every candidate, and a network learns to foresee the outcome."""

from typing import Any

import numpy as np
import torch

from adv_algos.common.fitting import fit, held_out_scenes
from adv_algos.seal.networks import ObjectiveNet, flat_weights
from adv_algos.seal.ranking import MAX_ROWS, describe_pair
from adv_algos.seal.weights import STEP_SIZE
from adv_envs._support.arrays import FloatArray, IntArray, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries import ATTACK_STEP, CatAdversary
from adv_envs.core.task import Columns
from adv_envs.errors import SceneError
from adv_envs.scenes import SceneSet
from adv_envs.sim.geometry import norm
from adv_envs.sim.plans import OPPONENT_PLAN
from adv_envs.sim.state import Worlds
from adv_envs.waymo import WaymoConfig, WaymoTask

_WORLDS, _N_CANDIDATES = 512, 32
_CLOSENESS_SCALE, _DEVIATION_SCALE = 8.0, 2.0  # m


def collect_outcomes(scenes: SceneSet, n_egos: int, seed: int) -> Columns:
    """Drive `n_egos` egos, spread over the scenes and their vehicles, without attack and against each candidate.

    Returns:
        For each attacked run its `scene`, the description of its `steps`, and its `targets`: sc and diff.
    """
    settings: dict[str, Any] = {"autopilot": "idm", "traffic": "reactive", "other_ego_prob": 0.75, "open_loop": True}
    config = WaymoConfig(
        data=scenes, adversary=CatAdversary(n_candidates=_N_CANDIDATES), memory_size=1, extra_steps=0, **settings
    )
    task, order = WaymoTask(min(n_egos, _WORLDS), config), _spread(len(scenes), n_egos, seed)
    parts: list[tuple[Any, ...]] = []
    for start in range(0, n_egos, _WORLDS):
        batch = order[start : start + _WORLDS]
        plain, lengths, _ = _play(task, batch, seed + start, attack=False)
        for rank in range(_N_CANDIDATES):
            _, _, crashes = _play(task, batch, seed + start, attack=True, rank=rank)
            worlds = np.flatnonzero(task.engine.opponents(np.arange(len(batch))) >= 0)
            steps, targets = np.zeros((len(worlds), MAX_ROWS, STEP_SIZE), np.float32), np.zeros((len(worlds), 2))
            _describe_runs(task.engine.worlds, worlds, plain, lengths, steps, targets)
            targets[crashes[worlds], 0] = 1.0
            parts.append((batch[worlds], steps.astype(np.float16), targets.astype(np.float32)))
    outcomes = dict(zip(("scene", "steps", "targets"), map(np.concatenate, zip(*parts, strict=True)), strict=True))
    if not len(outcomes["scene"]):
        raise SceneError("No scene has a possible opponent, so there is nothing to learn. Give scenes with traffic.")
    return outcomes


def _spread(n_scenes: int, count: int, seed: int) -> IntArray:
    return np.sort(np.resize(np.random.default_rng(seed).permutation(n_scenes), count))


def _play(task: WaymoTask, scenes: IntArray, seed: int, attack: bool, rank: int = 0) -> tuple[Records, IntArray, Any]:
    """Return the egos' trails, their lengths, and which of the egos crashed."""
    worlds = task.all_worlds[: len(scenes)]
    for world in worlds.tolist():  # Each pass draws the same egos.
        task.engine.seed(world, seed + world)
    task.reset(worlds, [{"scene": scene, "attack": attack, "rank": rank} for scene in scenes.tolist()])
    while not np.logical_or(*task.advance(np.zeros((task.n_worlds, 2)))[1:3])[worlds].all():
        pass
    state = task.engine.worlds
    lengths = np.minimum(state.state["step"] + 1, task.engine.bank.store.index["n_steps"][state.state["scene"]])
    return state.trails.copy() if not attack else None, lengths, task.end_info(worlds)["crash"]


@kernel
def _describe_runs(
    worlds: Worlds, chosen: IntArray, plain: Records, lengths: IntArray, steps: FloatArray, targets: FloatArray
) -> None:
    for i in range(len(chosen)):
        w = chosen[i]
        plan, trail, length = worlds.plans[w, OPPONENT_PLAN], worlds.trails[w], worlds.state[w].step + 1
        length = min(length, len(plan))  # The episode may outlast the log.
        describe_pair(plan[ATTACK_STEP:], plain[w, ATTACK_STEP : max(lengths[w], ATTACK_STEP)], steps[i])
        least, deviation, shared = np.inf, 0.0, min(length, lengths[w])
        for step in range(length):
            if plan[step].valid:
                least = min(least, norm(plan[step].x - trail[step].x, plan[step].y - trail[step].y))
            if step < shared:
                deviation += norm(plain[w, step].x - trail[step].x, plain[w, step].y - trail[step].y) / shared
        targets[i, 0], targets[i, 1] = np.exp(-least / _CLOSENESS_SCALE), 1 - np.exp(-deviation / _DEVIATION_SCALE)


def fit_objective(outcomes: Columns, n_steps: int) -> dict[str, Any]:
    """Return the weights, their held-out squared error, and that of always guessing the mean."""
    steps, targets, network = torch.from_numpy(outcomes["steps"]), torch.from_numpy(outcomes["targets"]), ObjectiveNet()
    held_out = held_out_scenes(outcomes["scene"], 0.15)

    def loss_of(batch: torch.Tensor) -> torch.Tensor:
        return ((network(steps[batch].float()) - targets[batch]) ** 2).mean()

    error = fit("Objective", network, loss_of, held_out, n_steps, batch_size=128, learning_rate=3e-3)
    judged = outcomes["targets"][held_out if held_out.any() else ~held_out]
    guess = np.mean((judged - outcomes["targets"][~held_out].mean(axis=0)) ** 2)
    return {"objective": flat_weights(network), "objective_error": error, "objective_error_of_the_mean": guess}
