"""What a failure scene remembers of the crash that was found in it."""

import dataclasses
import json
from typing import Any

import numpy as np

from adv_envs._support.arrays import BoolArray, FloatArray, IntArray

# The arguments that a scene file may set: those that decide what happens whoever drives, and those of one policy.
# None of them makes the environment import or run anything.
WORLD_ARGUMENTS = ("protocol", "traffic", "keep_static", "extra_steps", "max_episode_steps", "vehicle")
POLICY_ARGUMENTS = ("layout", "action", "perception", "shield", "shield_kwargs")


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Paths:
    """The motion of some tracks in one episode, in the scene's frame. An episode may outlast the scene's log.

    Attributes:
        tracks: The indices of the tracks in the scene, shape (n,).
        sizes: Length and width as simulated [m], shape (n, 2). The ego's car need not be the recorded one.
        positions: Box centres [m], shape (n, n_steps, 2).
        elevations: Height of the box centres [m], shape (n, n_steps).
        headings: The headings, anticlockwise from +x [rad], shape (n, n_steps).
        velocities: The velocities [m/s], shape (n, n_steps, 2).
        valid: Whether the track was in the world, shape (n, n_steps).
    """

    tracks: IntArray
    sizes: FloatArray
    positions: FloatArray
    elevations: FloatArray
    headings: FloatArray
    velocities: FloatArray
    valid: BoolArray

    @property
    def n_steps(self) -> int:
        """The number of states of each track."""
        return int(np.shape(self.valid)[1])


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class StoredCrash:
    """A crash that a campaign found. The scene's own tracks stay as logged, apart from the attacker's.

    Attributes:
        world: The arguments of `AdvWaymo-v0` that chose the world and the car, as a JSON object.
        policy: The name of the policy that crashed, or "" if that is not known.
        policy_arguments: The arguments that belong to that policy, such as its shield, as a JSON object.
        source_marks: The `SceneEntry.marks` of the scene that was attacked.
        attacker: The index of the track that attacked, or -1 if the episode was not attacked.
        other: The index of the track that the ego touched, or -1 if that is not known.
        paths: The ego, and every track that did not keep to the scene's log, from step 0 to the contact at their last
            step. All other tracks were as logged. Failures of version 0.2.0 have none.
        start_time: The time of the episode at the scene's step 0 [s]. A follower's scene holds only its last seconds.
    """

    world: str
    policy: str = ""
    policy_arguments: str = "{}"
    source_marks: tuple[str, ...] = ()
    attacker: int = -1
    other: int = -1
    paths: Paths | None = None
    start_time: float = 0.0


@dataclasses.dataclass(frozen=True)
class CrashSetting:
    """The arguments that repeat a stored crash. A `SceneEntry` knows them without decoding its scene."""

    world: dict[str, Any]
    policy: str
    policy_arguments: dict[str, Any]

    @classmethod
    def parse(cls, text: str) -> "CrashSetting":
        """Return the setting that `text_of` wrote as text."""
        world, policy, policy_arguments = json.loads(text)
        return cls(json.loads(world), policy, json.loads(policy_arguments))

    @staticmethod
    def text_of(crash: StoredCrash | None) -> str:
        """Return a crash's setting as text, or "" for a scene without a crash."""
        return "" if crash is None else json.dumps([crash.world, crash.policy, crash.policy_arguments])
