"""An attack on one scene, and the episode that it gave."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from adv_algos.campaign.records import Encounter
from adv_algos.campaign.replay_records import AddedTrack, DrivingReplay, EscapeActions, TrackPlan
from adv_algos.search.attackers import Plan
from adv_envs._support.arrays import FloatArray, Records
from adv_envs.scenes import Scene, TrackKind
from adv_envs.scenes.scene import STATE_FIELDS
from adv_envs.sim.engine import Engine

_HEIGHTS = {TrackKind.VEHICLE: 2.2, TrackKind.PEDESTRIAN: 1.75, TrackKind.CYCLIST: 1.75}  # m, of added road users


@dataclasses.dataclass(frozen=True)
class Attack:
    """All that decides an attack, so that any policy can meet it again.

    Attributes:
        world: The world that plays it, which is also its scene's index in the part.
        seed: The seed of that world.
        rank: How many better plans the adversary passes over.
        aim: The POSEs of the ego that the adversary aims at, or None if it does not aim.
        plans: What the search found, for the adversary that plays given plans.
        actions: What the policy that it was aimed at did in the search, or None to ask that policy again.
        departure: See `Finding`. It is None unless the search found an at-fault crash.
        robustness: Likewise.
    """

    world: int
    seed: int
    rank: int = 0
    aim: Records = None
    plans: Sequence[Plan] = ()
    actions: FloatArray | None = None
    departure: float | None = None
    robustness: float | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Played:
    """An episode that has just ended, while its world and its history are still there.

    Attributes:
        encounter: Which policy met which adversary, and where.
        attack: The attack.
        engine: The engine that played it, in the world `attack.world`.
        actions: The ego's steer and throttle as they ran, shape (n_steps, 2).
    """

    encounter: Encounter
    attack: Attack
    engine: Engine
    actions: FloatArray

    def added(self) -> tuple[AddedTrack, ...]:
        """Return the road users that the attack added to the scene."""
        n_tracks = self.engine.scene(self.attack.world).n_tracks
        added = sorted((plan for plan in self.attack.plans if plan.track >= n_tracks), key=lambda plan: plan.track)
        return tuple(AddedTrack(plan.track, plan.kind.name.lower(), *plan.size) for plan in added)

    def replay(self, escape: EscapeActions | None = None) -> DrivingReplay:
        """Return what it takes to play the episode again."""
        attack, scene = self.attack, self.encounter.scene
        plans = [TrackPlan(track, poses) for track, poses in self.engine.plans(attack.world).items()]
        return DrivingReplay(
            seed=attack.seed,
            actions=self.actions,
            escape=escape,
            part=(scene - attack.world, scene + 1),
            rank=attack.rank,
            aim=attack.aim,
            opponent=plans[0].track if plans else None,
            script=plans[0].poses if plans else None,
            plans=tuple(plans[1:]),
            added=self.added(),
        )


def with_added_tracks(scene: Scene, added: Sequence[AddedTrack]) -> Scene:
    """Return the scene with a track for each added road user. Those tracks have no valid state yet."""
    if not added:
        return scene
    kinds = [TrackKind[track.kind.upper()] for track in added]
    states: dict[str, Any] = {}
    for name in STATE_FIELDS:
        values = getattr(scene, name)
        states[name] = np.concatenate([values, np.zeros((len(added), *values.shape[1:]), values.dtype)])
    return dataclasses.replace(
        scene,
        track_ids=(*scene.track_ids, *(f"added-{track.kind}-{track.track}" for track in added)),
        kinds=np.append(scene.kinds, kinds),
        sizes=np.vstack([scene.sizes, [(t.length, t.width, _HEIGHTS[k]) for t, k in zip(added, kinds, strict=True)]]),
        **states,
    )


def plans_of(replay: DrivingReplay, scene: Scene) -> list[Plan]:
    """Return a replay's plans, given the scene that was attacked."""
    scene = with_added_tracks(scene, replay.added)
    return [
        Plan(track, TrackKind(int(scene.kinds[track])), (scene.sizes[track, 0], scene.sizes[track, 1]), poses)
        for track, poses in replay.all_plans().items()
    ]
