"""What each new episode plays: the scene, who is the ego, the mirror, and whether an attack is wanted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adv_envs._support.arguments import check_flag, check_keywords, check_number
from adv_envs._support.arrays import BoolArray, FloatArray, IntArray, Records
from adv_envs._support.jit import kernel
from adv_envs.core.task import Options
from adv_envs.scenes import SceneSet
from adv_envs.sim.bank import SceneBank, shared_bank
from adv_envs.sim.engine import Engine
from adv_envs.sim.state import Packed, Worlds, uniform
from adv_envs.waymo.config import WaymoConfig

_POOL_SLACK = 1.25  # Scenes that have left the pool are dropped in batches.
_WINDOW = 10  # episodes whose costs a scene's weight rests on
DRAW = -1  # In a request: leave it to chance.
REQUEST = np.dtype([("scene", "i8"), ("mirror", "i8"), ("attack", "i8"), ("rank", "i8")])


class Chances(NamedTuple):
    """The probability of each variant of an episode."""

    other_ego: float
    mirror: float
    attack: float


class ScenePool:
    """The scenes of a task. It draws what each episode plays, and keeps only the scenes that are needed packed.

    Attributes:
        scenes: The set.
        bank: Its packed form.
        sampler: Draws the scenes. It is state that the worlds share.
        ids: The id of each scene, as an array.
        is_failure: Whether each scene is a stored failure.
    """

    def __init__(self, scenes: SceneSet, config: WaymoConfig, n_worlds: int) -> None:
        self.scenes, self._config = scenes, config
        self.sampler = SceneSampler(len(scenes), config.guidance, config.pool_size, config.pool_episodes)
        make_bank = SceneBank if self.sampler.rotates else shared_bank  # A shared bank must never drop a scene.
        self.bank = make_bank(scenes, bool(config.keep_static), config.published)
        self.ids = np.array(scenes.ids, object)
        self.is_failure = np.array([bool(entry.crash_setting) for entry in scenes.entries])
        self._no_requests = np.full(n_worlds, DRAW, REQUEST)

    def requests(self, options: Sequence[Options] | None, count: int) -> Records:
        """Return a REQUEST for each of the worlds that reset, from their options."""
        if options is None:
            return self._no_requests[:count]
        requests = self._no_requests[:count].copy()
        for request, given in zip(requests, options, strict=True):
            check_keywords("reset(options=...)", given or {}, REQUEST.names or ())
            for name, value in (given or {}).items():
                if value is None:
                    continue
                if name == "scene":
                    value = self.scenes.position(value)
                elif name == "rank":
                    check_number(name, value, 0, 1000, integer=True)
                else:
                    check_flag(name, value)
                request[name] = value
        return requests

    def is_full(self) -> bool:
        """Return whether so many scenes are packed that those outside the pool should be dropped."""
        most = _POOL_SLACK * self._config.pool_size + len(self._no_requests)
        return self.sampler.rotates and self.bank.store.count > most

    def draw_variants(
        self, engine: Engine, worlds: IntArray, scenes: IntArray, requests: Records, attack_chance: float
    ) -> BoolArray:
        """Put worlds on their scenes, which are loaded, with no plans yet. Return which of them want an attack."""
        chances = Chances(float(self._config.other_ego_prob), float(self._config.mirror_prob), float(attack_chance))
        wants_attack = np.empty(len(worlds), bool)
        _draw_variants(
            self.bank.packed, engine.worlds, worlds, scenes, self.is_failure, requests, chances, wants_attack
        )
        return wants_attack


class SceneSampler:
    """Draws scenes from a pool, those that cost the ego more a little more often.

    A set larger than the pool is shuffled once, and the pool is a window that slides along it.

    Args:
        n_scenes: The size of the set.
        guidance: A scene's weight is 1 + guidance x the mean cost of its last ten episodes.
        pool_size: The most scenes in the pool.
        pool_episodes: Episodes after which the window moves on by one scene.

    Attributes:
        rotates: Whether the set is larger than the pool.
    """

    def __init__(self, n_scenes: int, guidance: float, pool_size: int, pool_episodes: int) -> None:
        self.guidance, self.rotates = float(guidance), n_scenes > pool_size
        self._pool_size, self._pool_episodes = min(pool_size, n_scenes), pool_episodes
        self._order = np.random.default_rng(0).permutation(n_scenes) if self.rotates else np.arange(n_scenes)
        self._first, self._episodes = 0, 0
        self._costs = np.zeros((n_scenes if guidance else 0, _WINDOW), np.float32)
        self._counts = np.zeros(len(self._costs), np.int64)
        self._highest = np.zeros(1)  # No mean cost is higher.

    def restart(self, seed: int) -> None:
        """Forget all costs, and put the pool where the seed says, so that a resumed run meets other scenes."""
        self._costs[:], self._counts[:], self._highest[:], self._episodes = 0, 0, 0, 0
        if self.rotates:
            self._first = int(np.random.default_rng(seed).integers(len(self._order)))

    def record(self, scenes: IntArray, costs: FloatArray) -> None:
        """Count finished episodes and keep their summed costs, in the order given."""
        self._episodes += len(scenes)
        if self.guidance:
            _record(scenes, costs, self._costs, self._counts, self._highest)

    def pool(self) -> IntArray:
        """Return the scenes that can be drawn now."""
        if not self.rotates:
            return self._order
        first = self._first + self._episodes // self._pool_episodes
        return self._order.take(np.arange(first, first + self._pool_size), mode="wrap")

    def draw(self, engine: Engine, worlds: IntArray, requests: Records) -> IntArray:
        """Return a scene for each of the worlds."""
        scenes = np.empty(len(worlds), np.int64)
        weights = (self.guidance, self._costs, self._counts, self._highest[0])
        _draw_scenes(engine.worlds.state, worlds, requests, self.pool(), *weights, scenes)
        return scenes


@kernel
def _record(scenes: IntArray, new: FloatArray, costs: FloatArray, counts: IntArray, highest: FloatArray) -> None:
    for i in range(len(scenes)):
        costs[scenes[i], counts[scenes[i]] % _WINDOW] = new[i]
        counts[scenes[i]] += 1
        highest[0] = max(highest[0], new[i])


@kernel
def _draw_scenes(
    state: Records,
    worlds: IntArray,
    requests: Records,
    pool: IntArray,
    guidance: float,
    costs: FloatArray,
    counts: IntArray,
    highest: float,
    out: IntArray,
) -> None:
    for i in range(len(worlds)):
        world, scene = state[worlds[i]], requests[i].scene
        while scene == DRAW:  # Rejection sampling needs no sum over all scenes.
            scene = pool[int(uniform(world) * len(pool))]
            if guidance > 0:
                total = 0.0
                for cost in costs[scene]:
                    total += cost
                weight = 1 + guidance * total / max(min(counts[scene], _WINDOW), 1)
                if uniform(world) * (1 + guidance * highest) >= weight:
                    scene = DRAW
        out[i] = scene


@kernel
def _draw_variants(
    packed: Packed,
    worlds: Worlds,
    chosen: IntArray,
    scenes: IntArray,
    is_failure: BoolArray,
    requests: Records,
    chances: Chances,
    wants_attack: BoolArray,
) -> None:
    for i in range(len(chosen)):
        world, request = worlds.state[chosen[i]], requests[i]
        world.scene, world.n_plans, world.noise_seed = scenes[i], 0, world.random
        # Always the same draws, so that one option does not shift what the others give.
        other_ego, which, mirror, attack = uniform(world), uniform(world), uniform(world), uniform(world)
        if is_failure[world.scene]:  # Another ego or another attack would replace its crash.
            other_ego = mirror = attack = 1.0
        n_others = packed.index[world.scene].n_egos - 1
        world.ego_choice = 1 + int(which * n_others) if other_ego < chances.other_ego and n_others > 0 else 0
        is_mirrored = mirror < chances.mirror if request.mirror == DRAW else request.mirror != 0
        world.side = -1.0 if is_mirrored else 1.0
        wants_attack[i] = attack < chances.attack if request.attack == DRAW else request.attack != 0
