"""What each new episode plays: the scene, the ego's seat, the mirror, and whether it is attacked."""

import numpy as np

from adv_envs.arrays import FloatArray, IntArray, Records
from adv_envs.jit import kernel
from adv_envs.sim.engine import Engine
from adv_envs.sim.state import OPPONENT, Packed, Worlds, uniform

_WINDOW = 10  # episodes whose costs a scene's weight rests on
DRAW = -1  # In a request: leave it to chance.
REQUEST = np.dtype([("scene", "i8"), ("mirror", "i8"), ("attack", "i8")])


class SceneSampler:
    """Draws scenes, those that cost the ego more a little more often.

    Args:
        n_scenes: The size of the set.
        guidance: A scene's weight is 1 + guidance x the mean cost of its last ten episodes.
    """

    def __init__(self, n_scenes: int, guidance: float) -> None:
        self.guidance = float(guidance)
        self._costs = np.zeros((n_scenes if guidance else 0, _WINDOW), np.float32)
        self._counts = np.zeros(len(self._costs), np.int64)
        self._highest = np.zeros(1)  # No mean cost is higher.

    def clear(self) -> None:
        """Forget all costs."""
        self._costs[:], self._counts[:], self._highest[:] = 0, 0, 0

    def record(self, scenes: IntArray, costs: FloatArray) -> None:
        """Keep the summed costs of finished episodes, in the order given."""
        _record(scenes, costs, self._costs, self._counts, self._highest)

    def draw(self, engine: Engine, worlds: IntArray, requests: Records) -> IntArray:
        """Return a scene for each of the worlds."""
        scenes = np.empty(len(worlds), np.int64)
        weights = (self.guidance, self._costs, self._counts, self._highest[0])
        _draw_scenes(engine.worlds.state, worlds, requests, len(engine.bank.scenes), *weights, scenes)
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
    n_scenes: int,
    guidance: float,
    costs: FloatArray,
    counts: IntArray,
    highest: float,
    out: IntArray,
) -> None:
    for i in range(len(worlds)):
        world, scene = state[worlds[i]], requests[i].scene
        while scene == DRAW:  # Rejection sampling needs no sum over all scenes.
            scene = int(uniform(world) * n_scenes)
            if guidance > 0:
                total = 0.0
                for cost in costs[scene]:
                    total += cost
                weight = 1 + guidance * total / max(min(counts[scene], _WINDOW), 1)
                if uniform(world) * (1 + guidance * highest) >= weight:
                    scene = DRAW
        out[i] = scene


@kernel
def draw_variants(
    packed: Packed,
    worlds: Worlds,
    episodes: Records,
    chosen: IntArray,
    scenes: IntArray,
    requests: Records,
    chances: tuple[float, float, float],
    attacked: IntArray,
) -> int:
    """Put the chosen worlds on their scenes, which are loaded, with no opponent yet.

    Args:
        chances: Of another ego, of the mirror and of an attack.
        attacked: Receives the worlds to attack. Their number is returned.
    """
    count = 0
    for i in range(len(chosen)):
        w, request = chosen[i], requests[i]
        world = worlds.state[w]
        world.scene = scenes[i]
        # Always the same draws, so that one option does not shift what the others give.
        other_ego, which, mirror, attack = uniform(world), uniform(world), uniform(world), uniform(world)
        n_others = packed.index[world.scene].n_seats - 1
        world.seat = 1 + int(which * n_others) if other_ego < chances[0] and n_others > 0 else 0
        world.side = -1.0 if (mirror < chances[1] if request.mirror == DRAW else request.mirror != 0) else 1.0
        episodes[w].attack_drawn = attack < chances[2] if request.attack == DRAW else request.attack != 0
        worlds.actors[w, OPPONENT].track = -1
        if episodes[w].attack_drawn:
            attacked[count] = w
            count += 1
    return count
