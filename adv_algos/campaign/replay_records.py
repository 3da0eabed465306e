"""What it takes to play a crash or an incident again. The fields are the keys of a `replay` in `report.json`."""

import dataclasses
from typing import Annotated, Any

from pydantic import Discriminator, Tag

from adv_algos.campaign.encoding import Floats, Poses


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class EscapeActions:
    """The actions that avoid a crash.

    Attributes:
        step: The step at which they replace the policy's actions.
        actions: Shape (n_steps, action size). The last one is held until the episode ends.
        arrives: Whether the ego then reaches the end of its route.
    """

    step: int
    actions: Floats
    arrives: bool


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Replay:
    """What it takes to play a crash again without the policy.

    Attributes:
        seed: The seed of the episode's world.
        actions: The ego's actions as they ran, after any shield, shape (n_steps, action size).
        escape: The last escape, or None if none was found.
    """

    seed: int
    actions: Floats
    escape: EscapeActions | None


@dataclasses.dataclass(frozen=True, eq=False)
class TrackPlan:
    """The scripted motion of one track, shape (n_steps,)."""

    track: int
    poses: Poses


@dataclasses.dataclass(frozen=True)
class AddedTrack:
    """A road user that the search added. Its `track` follows the scene's own, and its size is in metres."""

    track: int
    kind: str
    length: float
    width: float


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class DrivingReplay(Replay):
    """The replay of a crash in `AdvWaymo-v0`.

    Attributes:
        part: The start and stop of a slice of the split, in which the scene has the index that it had in its part.
            The noise of the goose adversary depends on that index.
        rank: How many better plans the adversary was told to pass over.
        aim: The ego's rollout that the adversary aimed at, or None without an adversary.
        opponent: The first track that followed a plan, or None if none did.
        script: That track's plan, or None.
        plans: The plans of any further tracks.
        added: Those of the planned tracks that the attacked scene does not have.
    """

    part: tuple[int, int]
    rank: int
    aim: Poses | None
    opponent: int | None
    script: Poses | None
    plans: tuple[TrackPlan, ...] = ()
    added: tuple[AddedTrack, ...] = ()

    def all_plans(self) -> dict[int, Poses]:
        """Return every plan by its track, the opponent's first."""
        if self.opponent is None or self.script is None:
            return {}
        return {self.opponent: self.script} | {plan.track: plan.poses for plan in self.plans}


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class FollowingReplay(Replay):
    """The replay of a follower's crash. `script` is the lead's argument of that name, if the campaign set it."""

    script: tuple[float, float] | None


def _replay_kind(replay: Any) -> str:
    fields = replay if isinstance(replay, dict) else getattr(replay, "__dict__", {})
    return "driving" if "part" in fields else "following"


AnyReplay = Annotated[
    Annotated[DrivingReplay, Tag("driving")] | Annotated[FollowingReplay, Tag("following")],
    Discriminator(_replay_kind),
]
