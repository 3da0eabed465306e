"""`goose` as an adversary of `AdvWaymo-v0`."""

import hashlib
from typing import Any

import numpy as np

from adv_algos.goose.chains import CompiledChains, run_in_batches
from adv_algos.goose.designer import Designer, load_designer
from adv_envs._support.arguments import check_number
from adv_envs._support.arrays import IntArray, Records
from adv_envs.adversaries import ATTACK_STEP, Adversary, LaneGraphSampler, RolloutMemory
from adv_envs.adversaries.opponents import begin_plan, plan_candidate, shared_opponents
from adv_envs.goose import GooseConfig
from adv_envs.goose.design_batch import DesignBatch
from adv_envs.goose.roles import Roles
from adv_envs.sim.bank import SceneBank
from adv_envs.sim.engine import Engine
from adv_envs.sim.state import POSE
from adv_envs.sim.store import SceneStore

_WORLDS = 1024  # of a batch; more attacks take turns


class GooseAdversary(Adversary):
    """A frozen designer bends the opponent's curve against the ego's last rollout, and a limited car tracks it.

    The opponent is the vehicle that `cat` would choose. An attack takes 1 + `n_chains` x `n_actions` simulations at
    most. It ends at the first curve that meets the goal, and is kept until the rollout changes. Outside
    `protocol="cat"`, each curve is made feasible before it is judged.

    Args:
        designer: A run folder, a `.zip` or a model of `AdvGoose-v0`. By default the shipped one, which learned the
            goal "collision" on synthetic scenes.
        n_chains: Runs of the designer for each attack. The curve nearest to the goal is taken.
        n_actions: Actions in each.
        noise: The deviation added to the actions of all chains but the first.
    """

    def __init__(self, designer: Any = None, n_chains: int = 16, n_actions: int = 5, noise: float = 0.5) -> None:
        check_number("n_chains", n_chains, 1, _WORLDS, integer=True)
        check_number("n_actions", n_actions, 1, 1000, integer=True)
        check_number("noise", noise, 0)
        self.designer, self.n_chains, self.n_actions, self.noise = load_designer(designer), n_chains, n_actions, noise

    def prepare(self, engine: Engine, scenes: IntArray, memory: RolloutMemory) -> None:
        """Choose the scenes' opponents."""
        shared_opponents(engine.bank, LaneGraphSampler(), memory.all_egos).load(scenes)

    def attack(self, engine: Engine, worlds: IntArray, memory: RolloutMemory) -> None:
        """Plan each world's best curve."""
        state, bank = engine.worlds.state[worlds], engine.bank
        opponents = shared_opponents(bank, LaneGraphSampler(), memory.all_egos)
        index, choices, logs, _ = opponents.load(state["scene"])
        chosen = choices[index["choices"][state["scene"]] + state["ego_choice"]]
        all_roles = [
            Roles(*values)
            for values in np.column_stack([state["scene"], state["ego_choice"], chosen["track"]]).tolist()
        ]
        with bank.lock:
            settings = (self.designer, self.n_chains, self.n_actions, self.noise)
            plans = bank.derive((_Plans, settings, memory.all_egos), lambda: _Plans(bank, settings, memory.all_egos))
            able = [
                i
                for i, roles in enumerate(all_roles)
                if roles.opponent >= 0 and plans.batch.is_long_enough(roles.scene)
            ]
            plans.update({all_roles[i]: memory.newest(all_roles[i].scene, all_roles[i].ego_choice) for i in able})
            for i in able:
                log = logs[index["poses"][all_roles[i].scene] + chosen["poses"][i] :]
                future = plans.plan(all_roles[i])[ATTACK_STEP:]
                if not future[0]["valid"]:  # No curve could be made feasible, but each of `cat`'s candidates is.
                    plan_candidate(engine.worlds, worlds[i], chosen[i], log, ATTACK_STEP + len(future), 0)
                    continue
                number = begin_plan(engine.worlds, worlds[i], chosen[i], log)
                engine.worlds.plans[worlds[i], number, ATTACK_STEP:][: len(future)] = future


class _Plans:
    """The latest plan for each scene and ego of a bank, with a digest of the rollout that it aims at."""

    def __init__(self, bank: SceneBank, settings: tuple[Designer, int, int, float], all_egos: bool) -> None:
        self.settings = settings
        fixed = {"motion": "tracked", "ego": "replay", "n_threads": 1, "other_ego_prob": float(all_egos)}
        config = GooseConfig.from_keywords(settings[0].env_kwargs | fixed)
        self.batch = DesignBatch(bank, _WORLDS, config)
        designer, n_chains, n_actions, _ = settings
        self._compiled = CompiledChains(self.batch, designer.arrays, n_chains, n_actions) if designer.arrays else None
        self.store = SceneStore(len(bank.scenes), {"digests": np.dtype(np.uint64), "plans": POSE})

    def plan(self, roles: Roles) -> Records:
        return self.store.rows("plans", roles.scene).reshape(self.store.index["n_digests"][roles.scene], -1)[
            roles.ego_choice
        ]

    def update(self, rollouts: dict[Roles, Records]) -> None:
        """Design anew for the roles whose rollouts have changed."""
        packed = self.batch.engine.bank.store.index
        for scene in self.store.missing(np.array([roles.scene for roles in rollouts], int)):
            n_egos = packed["n_egos"][scene]
            self.store.add(scene, digests=np.zeros(n_egos), plans=np.zeros(n_egos * packed["n_steps"][scene], POSE))
        digests = {roles: _digest(roles, rollout) for roles, rollout in rollouts.items()}
        stale = [
            roles for roles in rollouts if self.store.rows("digests", roles.scene)[roles.ego_choice] != digests[roles]
        ]
        size = _WORLDS // self.settings[1]
        for start in range(0, len(stale), size):
            all_roles = stale[start : start + size]
            plans = self._design(
                all_roles, [rollouts[roles] for roles in all_roles], [digests[roles] for roles in all_roles]
            )
            for roles, plan in zip(all_roles, plans, strict=True):
                self.plan(roles)[:] = plan[: packed["n_steps"][roles.scene]]
                self.store.rows("digests", roles.scene)[roles.ego_choice] = digests[roles]

    def _design(self, all_roles: list[Roles], rollouts: list[Records], seeds: list[int]) -> Records:
        designer, n_chains, n_actions, deviation = self.settings
        self.batch.assign_roles(np.arange(len(all_roles)), all_roles, rollouts=rollouts)
        # The noise rests on the rollout alone, so that an attack does not depend on which worlds reset together.
        shape = (n_actions, n_chains, 3 * (self.batch.config.n_points - 1))
        noise = np.stack([np.random.default_rng(seed).normal(0, deviation, shape) for seed in seeds])
        noise[:, :, 0] = 0.0
        return self._compiled.run(noise) if self._compiled else run_in_batches(self.batch, designer, noise)


def _digest(roles: Roles, rollout: Records) -> int:
    seen = rollout[rollout["valid"]]
    # Stored reports replay with the noise that this text seeds, so its spelling must stay.
    text = "Cast(scene={}, seat={}, opponent={}, blocker={})".format(*roles)
    content = text.encode() + seen["x"].tobytes() + seen["y"].tobytes()
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest()) | 1  # 0 marks no plan.
