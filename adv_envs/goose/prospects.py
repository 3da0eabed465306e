"""Which of the vehicles that suit a goal could meet it while they keep clear. Their fitted curves tell."""

import dataclasses

import numpy as np

from adv_envs._support.arrays import BoolArray, FloatArray, Record
from adv_envs._support.jit import kernel
from adv_envs._support.simd import WIDTH, pop_bit
from adv_envs.goose.config import GooseConfig
from adv_envs.goose.design_batch import DesignBatch
from adv_envs.goose.motion import Designs
from adv_envs.goose.roles import Roles
from adv_envs.sim.bank import SceneBank
from adv_envs.sim.contact import solid_lines
from adv_envs.sim.geometry import LEVEL_GAP, move_crosses_segment, norm
from adv_envs.sim.map.blocks import AX, AY, BATCH, BX, BY, FORBIDDEN, Z, blocks_near
from adv_envs.sim.plans import OPPONENT_PLAN
from adv_envs.sim.state import Packed, Worlds

_N_WORLDS = 32
_NEAR = 20.0  # m
_EVERY = 5  # steps


class Prospects:
    """Plays fitted curves to rank opponents. The ego is always IDM, so that every policy meets the same ones."""

    def __init__(self, bank: SceneBank, config: GooseConfig) -> None:
        self._batch = DesignBatch(bank, _N_WORLDS, dataclasses.replace(config, ego="idm", n_threads=1))

    def best_first(self, choices: list[list[Roles]]) -> list[list[Roles]]:
        """Reorder each list of roles. Equally good ones keep their order.

        An opponent comes last if its curve does not keep clear. Before those come, for the role "nearest", the ones
        that a road edge or a solid yellow line always separates from the ego.
        """
        batch, goal = self._batch, self._batch.config.goal
        ranks: dict[Roles, int] = {}
        contested = [roles for all_roles in choices if len(all_roles) > 1 for roles in all_roles]
        for start in range(0, len(contested), _N_WORLDS):
            part = contested[start : start + _N_WORLDS]
            worlds, separated = np.arange(len(part)), np.zeros(len(part), bool)
            batch.assign_roles(worlds, part)
            batch.simulate(worlds)
            clear = goal.is_clear(goal.excess(goal.achieved(batch.designs.measures[worlds]), goal.desired()))
            if goal.opponent == "nearest":
                batch.engine.run(_find_separated, len(worlds), batch.designs, separated)
            ranks |= dict(zip(part, (2 * ~clear + separated).tolist(), strict=True))
        return [sorted(all_roles, key=lambda roles: ranks.get(roles, 0)) for all_roles in choices]


@kernel
def _find_separated(begin: int, end: int, packed: Packed, worlds: Worlds, designs: Designs, out: BoolArray) -> None:
    """Write whether each world's opponent never comes near the ego without a line between them."""
    for w in range(begin, end):
        bounds, blocks = solid_lines(packed, packed.index[worlds.state[w].scene])
        out[w] = True
        for step in range(0, designs.state[w].n_frames, _EVERY):
            pose, ego = worlds.plans[w, OPPONENT_PLAN, step], worlds.trails[w, step]
            if norm(pose.x - ego.x, pose.y - ego.y) <= _NEAR and not _has_line_between(bounds, blocks, pose, ego):
                out[w] = False
                break


@kernel
def _has_line_between(bounds: FloatArray, blocks: FloatArray, a: Record, b: Record) -> bool:
    for batch in range(0, len(bounds), BATCH):
        near = blocks_near(bounds, batch, a.x, a.y, norm(a.x - b.x, a.y - b.y))
        while near:
            place, near = pop_bit(near)
            block = blocks[batch * WIDTH + place]
            for i in range(WIDTH):
                counts = block[FORBIDDEN, i] and abs(block[Z, i] - a.z) <= LEVEL_GAP
                if counts and move_crosses_segment(a, b, block[AX, i], block[AY, i], block[BX, i], block[BY, i]):
                    return True
    return False
