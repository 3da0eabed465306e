"""Which vehicle attacks in each scene, and its candidate futures. Neither depends on the policy, so both are kept."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries.candidates import ATTACK_STEP, CandidateGenerator
from adv_envs.adversaries.lane_graph import LaneGraphSampler
from adv_envs.adversaries.memory import logged_rollout
from adv_envs.adversaries.prior import LearnedPrior
from adv_envs.adversaries.restraint import make_restraint, restrain_plans
from adv_envs.adversaries.scoring import best_candidate
from adv_envs.errors import InputError
from adv_envs.scenes import TrackKind
from adv_envs.sim.bank import SceneBank
from adv_envs.sim.geometry import boxes_overlap
from adv_envs.sim.plans import assign_plan
from adv_envs.sim.poses import static_tracks, track_poses
from adv_envs.sim.state import POSE, Worlds
from adv_envs.sim.store import SceneStore

# The opponent of one choice of ego. `track` is -1 if there is none. From `poses` on lie its log and then its futures.
CHOICE = np.dtype(
    [("track", "i4"), ("half_length", "f4"), ("half_width", "f4"), ("poses", "i4"), ("priors", "i4"), ("count", "i4")]
)
_MAX_TRIED = 8  # moving vehicles, and as many static ones, nearest to the ego's path first
_THIRD_PARTY_FACTOR = 0.1  # on the prior of a future that runs into someone other than the ego


class OpponentTables(NamedTuple):
    """The opponents as kernels read them; see `SceneStore`."""

    index: Records
    choices: Records  # CHOICE, one for each choice of ego
    poses: Records  # POSE
    priors: FloatArray


@dataclasses.dataclass
class _Option:
    choice: Record
    futures: Records  # (n_candidates, horizon)
    priors: FloatArray
    merit: tuple[float, float]  # The score against the logged ego, then minus the least distance.


class Opponents:
    """The opponent of each scene and choice of ego. Get the table from `shared_opponents`."""

    def __init__(self, bank: SceneBank, generator: CandidateGenerator, all_egos: bool) -> None:
        self._bank, self.generator, self.all_egos = bank, generator, all_egos
        tables: dict[str, Any] = {"choices": CHOICE, "poses": POSE, "priors": np.float64}
        self.store = SceneStore(len(bank.scenes), tables)

    def load(self, scenes: IntArray) -> OpponentTables:
        """Choose the opponents of those packed scenes that have none. Return the tables of all scenes."""
        with self._bank.lock:
            for scene in self.store.missing(scenes):
                self._add(scene)
            return OpponentTables(self.store.index, **self.store.tables)

    def _add(self, index: int) -> None:
        search = _Search(self._bank, index, self.generator)
        choices = np.zeros(len(self._bank.store.rows("egos", index)) if self.all_egos else 1, CHOICE)
        choices["track"] = -1
        priors: list[FloatArray] = [np.zeros(0)]
        poses, offsets = [np.zeros(0, POSE)], {}
        for number, option in enumerate(search.best_options(len(choices))):
            if option is None:
                continue
            track = int(option.choice["track"])
            if search.restrains or track not in offsets:  # Several egos may have the same opponent and futures.
                offsets[track] = sum(map(len, poses))
                poses += [track_poses(search.scene, track), option.futures.ravel()]
            choices[number] = option.choice
            choices["poses"][number], choices["priors"][number] = offsets[track], sum(map(len, priors))
            priors.append(option.priors)
        self.store.add(index, choices=choices, poses=np.concatenate(poses), priors=np.concatenate(priors))


def shared_opponents(bank: SceneBank, generator: CandidateGenerator, all_egos: bool) -> Opponents:
    """Return the one table that all environments on this bank use with an equal generator."""
    return bank.derive((Opponents, generator, all_egos), lambda: Opponents(bank, generator, all_egos))


class _Search:
    """Finds the opponents of one scene, asking the generator about each vehicle at most once.

    Attributes:
        restrains: Whether it makes the futures feasible. Those of a user's generator stay as they are.
    """

    def __init__(self, bank: SceneBank, index: int, generator: CandidateGenerator) -> None:
        self.scene = bank.scene(index)
        self._bank, self._index, self._generator = bank, index, generator
        source = generator.generator if isinstance(generator, LearnedPrior) else generator
        self.restrains = isinstance(source, LaneGraphSampler) and not bank.published
        self._tracks = bank.store.rows("tracks", index)
        self._futures: dict[int, tuple[Records, FloatArray]] = {}

    def best_options(self, n_egos: int) -> list[_Option | None]:
        """Return each ego's opponent: the best of the first shortlist with a vehicle that can hit its log."""
        if self.scene.n_steps <= ATTACK_STEP:
            return [None] * n_egos
        egos = self._tracks["track"][self._bank.store.rows("egos", self._index)].tolist()
        rollouts = [logged_rollout(self._bank, self._index, number) for number in range(n_egos)]
        static = static_tracks(self.scene)
        shortlists = [self._shortlists(ego, rollout, static) for ego, rollout in zip(egos, rollouts, strict=False)]
        best: list[_Option | None] = [None] * n_egos
        searching = list(range(n_egos))
        for stage in range(3):
            self._generate({track for number in searching for track in shortlists[number][stage]})
            for number in searching.copy():
                options = [self._option(track, egos[number], rollouts[number]) for track in shortlists[number][stage]]
                if self.restrains:
                    options = self._restrain_best(options, number, rollouts[number], best[number] is not None)
                # After the first try, only a hit is a reason to change the opponent.
                found = [o for o in options if o and (best[number] is None or o.merit[0] > 0)]
                if found:
                    choice = best[number] = max(found, key=lambda option: option.merit)
                    if choice.merit[0] > 0:
                        searching.remove(number)
        return best

    def _shortlists(self, ego: int, rollout: Records, static: Any) -> list[list[int]]:
        """Return the labelled vehicles, the nearest moving ones and the nearest static ones."""
        scene = self.scene
        able = scene.valid[:, ATTACK_STEP - 1] & (scene.kinds == TrackKind.VEHICLE)
        able[ego] = False
        labels = scene.objects_of_interest if ego in scene.objects_of_interest else ()
        path = np.column_stack([rollout["x"], rollout["y"]])[rollout["valid"]][::4] + scene.origin
        path = np.vstack([scene.positions[ego, 0], path])
        distances = np.linalg.norm(scene.positions[:, ATTACK_STEP - 1, None] - path, axis=2).min(axis=1)
        order = np.argsort(distances, kind="stable")
        nearest = [order[(able & group)[order]][:_MAX_TRIED].tolist() for group in (~static, static)]
        return [[track for track in labels if able[track]], *nearest]

    def _generate(self, tracks: set[int]) -> None:
        new = sorted(tracks - self._futures.keys())
        proposals = list(self._generator(self.scene, new)) if new else []
        if len(proposals) != len(new):
            raise InputError(
                f"The candidate generator gave {len(proposals)} results for {len(new)} tracks. Give one each."
            )
        for track, candidates in zip(new, proposals, strict=True):
            self._futures[track] = candidates.poses(self.scene, track), np.array(candidates.priors, np.float64)

    def _option(self, track: int, ego: int, rollout: Records) -> _Option | None:
        futures, priors = self._futures[track]
        if not len(priors):
            return None
        choice = np.array([(track, *self.scene.sizes[track, :2] / 2, 0, 0, len(priors))], CHOICE)[0]
        priors = priors / priors.sum()
        _penalise_third_party_hits(futures, choice, self._tracks, self._bank.log(self._index), ego, priors)
        _, score, distance = best_candidate(futures.ravel(), priors, choice, rollout, len(rollout))
        return _Option(choice, futures, priors, (score, -distance))

    def _restrain_best(
        self, options: list[_Option | None], ego_choice: int, rollout: Records, must_hit: bool
    ) -> list[_Option | None]:
        """Restrain the options from the best down, until the rest could not win. Restraint seldom adds merit."""
        restrained: list[_Option | None] = []
        to_beat = (0.0, np.inf if must_hit else -np.inf)
        for option in sorted(filter(None, options), key=lambda option: option.merit, reverse=True):
            if option.merit > to_beat and (result := self._restrain(option, ego_choice, rollout)):
                restrained.append(result)
                to_beat = max(to_beat, result.merit)
        return restrained

    def _restrain(self, option: _Option, ego_choice: int, rollout: Records) -> _Option | None:
        """Return an option with its futures made feasible, and without those that cannot be; None if none is left."""
        choice, count = option.choice.copy(), len(option.priors)
        restraint = make_restraint(self._bank, np.full(count, self._index))
        ego = self._bank.store.rows("egos", self._index)[ego_choice]
        sizes = choice["half_length"], choice["half_width"]
        restraint.attackers[:] = (self._index, ego, choice["track"], *sizes, TrackKind.VEHICLE)
        plans, clear = np.zeros((count, self.scene.n_steps), POSE), np.empty(count, bool)
        plans[:, :ATTACK_STEP] = track_poses(self.scene, choice["track"])[:ATTACK_STEP]
        plans[:, ATTACK_STEP:] = option.futures
        restrain_plans(self._bank.packed, restraint, plans, np.arange(count), clear)
        if not clear.any():
            return None
        futures, priors, choice["count"] = plans[clear, ATTACK_STEP:], option.priors[clear], clear.sum()
        _, score, distance = best_candidate(futures.ravel(), priors, choice, rollout, len(rollout))
        return _Option(choice, futures, priors, (score, -distance))


@kernel
def _penalise_third_party_hits(
    futures: Records, choice: Record, tracks: Records, log: Records, ego: int, priors: FloatArray
) -> None:
    for candidate in range(len(futures)):
        hit = False
        for row in range(len(tracks)):
            track = tracks[row]
            if hit or track.track == ego or track.track == choice.track:
                continue
            for step in range(futures.shape[1]):
                other = log[ATTACK_STEP + step, row]
                hit |= other.valid and boxes_overlap(
                    futures[candidate, step],
                    choice.half_length,
                    choice.half_width,
                    other,
                    track.half_length,
                    track.half_width,
                )
        if hit:
            priors[candidate] *= _THIRD_PARTY_FACTOR


@kernel
def begin_plan(worlds: Worlds, w: int, choice: Record, log: Records) -> int:
    """Give the chosen vehicle a plan in world `w` that holds its log before the attack. Return the plan's index."""
    index = assign_plan(worlds, w, choice.track, TrackKind.VEHICLE, choice.half_length, choice.half_width)
    for step in range(ATTACK_STEP):
        worlds.plans[w, index, step] = log[step]
    return index


@kernel
def plan_candidate(worlds: Worlds, w: int, choice: Record, poses: Records, n_steps: int, candidate: int) -> None:
    """Give the chosen vehicle a whole plan: its log, then one of the futures that follow that log in `poses`."""
    index, horizon = begin_plan(worlds, w, choice, poses), n_steps - ATTACK_STEP
    for step in range(horizon):
        worlds.plans[w, index, ATTACK_STEP + step] = poses[n_steps + candidate * horizon + step]
