"""CAT (Zhang et al., CoRL 2023): replay the plausible future that is likeliest to hit the ego."""

import pkgutil

from adv_envs.adversaries.base import Adversary
from adv_envs.adversaries.candidates import ATTACK_STEP, CandidateGenerator
from adv_envs.adversaries.lane_graph import LaneGraphSampler
from adv_envs.adversaries.memory import RolloutMemory, rollouts_of
from adv_envs.adversaries.opponents import cast_opponent, shared_opponents
from adv_envs.adversaries.scoring import best_candidate
from adv_envs.arrays import FloatArray, IntArray, Records
from adv_envs.errors import InputError
from adv_envs.jit import kernel
from adv_envs.sim.engine import Engine
from adv_envs.sim.state import Packed, Worlds


class CatAdversary(Adversary):
    """Picks, among an opponent's candidate futures, the one with the highest prior times collision likelihood.

    Args:
        generator: Proposes the candidates: a `CandidateGenerator`, or "module:name" of one. By default they come
            from the lane graph.
        n_candidates: How many the default generator keeps (32).
    """

    memory_size = 5

    def __init__(self, generator: CandidateGenerator | str | None = None, n_candidates: int | None = None) -> None:
        if generator is None:
            generator = LaneGraphSampler() if n_candidates is None else LaneGraphSampler(n_candidates)
        elif n_candidates is not None:
            raise InputError("n_candidates sets the default generator only. Set the number in your own generator.")
        if isinstance(generator, str):
            try:
                generator = pkgutil.resolve_name(generator)
            except (ImportError, AttributeError, ValueError) as error:
                raise InputError(
                    f"generator={generator!r} cannot be imported ({error}). Give 'module:name'."
                ) from error
        if not callable(generator):
            raise InputError(f"generator={generator!r} is not callable. Give a function of a scene and some tracks.")
        self.generator = generator

    def prepare(self, engine: Engine, scenes: IntArray, memory: RolloutMemory) -> None:
        """Choose the scenes' opponents and generate their candidates."""
        shared_opponents(engine.bank, self.generator, memory.all_seats).load(scenes)

    def attack(self, engine: Engine, worlds: IntArray, memory: RolloutMemory) -> None:
        """Script each world's best candidate."""
        opponents = shared_opponents(engine.bank, self.generator, memory.all_seats)
        engine.run(_attack, len(worlds), worlds, *opponents.load(engine.worlds.state["scene"][worlds]), *memory.arrays)


@kernel
def _attack(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    chosen: IntArray,
    index: Records,
    choices: Records,
    poses: Records,
    priors: FloatArray,
    memory_index: Records,
    memory: Records,
) -> None:
    for w in chosen[begin:end]:
        world = worlds.state[w]
        scene, n_steps = index[world.scene], packed.index[world.scene].n_steps
        choice = choices[scene.choices + world.seat]
        if choice.track < 0:
            continue
        log, horizon = poses[scene.poses + choice.poses :], n_steps - ATTACK_STEP
        cast_opponent(worlds, w, choice, log)
        own_priors = priors[scene.priors + choice.priors :][: choice.count]
        best, _, _ = best_candidate(
            log[n_steps:], own_priors, choice, rollouts_of(memory_index, memory, world), horizon
        )
        for step in range(horizon):
            worlds.scripts[w, ATTACK_STEP + step] = log[n_steps + best * horizon + step]
