"""`Case`: one test as a ground plan, from which a scene is made."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adv_envs._support.arguments import check_number
from adv_envs._support.arrays import FloatArray
from adv_envs.errors import InputError
from adv_envs.scenes.kinds import TrackKind
from adv_envs.scenes.procedural import DATASET
from adv_envs.scenes.scene import DT, MAX_STEPS, Scene
from adv_envs.scenes.suites.roads import Junction, StraightRoad

KMH = 1 / 3.6  # m/s in 1 km/h
MAX_SPEED = 70.0  # m/s
_MAX_REACH = 30_000.0  # m
_MAX_SECONDS = (MAX_STEPS - 1) * DT


class Body(NamedTuple):
    """A road user's box [m] and kind."""

    length: float
    width: float
    height: float = 1.5
    kind: TrackKind = TrackKind.VEHICLE


@dataclasses.dataclass(frozen=True, eq=False)
class RoadUser:
    """A road user of a case. Each field of its motion is one number, or one for each time of the `timeline`.

    Attributes:
        body: Its size and kind.
        x: The x of its box's centre [m].
        y: The y of its box's centre [m].
        heading: Where it points, anticlockwise from +x [rad].
        vx: Its velocity along x [m/s]. By default it follows from `x`.
        vy: Its velocity along y [m/s]. By default it follows from `y`.
    """

    body: Body
    x: ArrayLike
    y: ArrayLike = 0.0
    heading: ArrayLike = 0.0
    vx: ArrayLike | None = None
    vy: ArrayLike | None = None

    def states(self, n_steps: int) -> FloatArray:
        """Return the rows x, y, heading, vx and vy, shape (5, n_steps)."""
        rows = np.empty((5, n_steps))
        try:
            rows[0], rows[1], rows[2] = self.x, self.y, self.heading
            rows[3] = _rates(rows[0]) if self.vx is None else self.vx
            rows[4] = _rates(rows[1]) if self.vy is None else self.vy
        except ValueError as error:
            raise InputError(
                f"A road user's motion does not fit the case's {n_steps} steps ({error}). Give each field one number, "
                "or one for each time of timeline(seconds)."
            ) from error
        if not (np.abs(rows) <= _MAX_REACH).all():  # This also refuses NaN.
            raise InputError(f"A road user's motion holds NaN, or goes beyond {_MAX_REACH:.0f} m. Give it in SI units.")
        return rows


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    """One test. Its targets never react, and are timed for an ego that keeps its speed.

    Attributes:
        speed: The test's speed [m/s]. It is also the road's speed limit.
        seconds: How long the test lasts at most [s].
        targets: All other road users, parked cars included.
        begins: The ego is held on its path and at its speed until this time [s].
        road: The map.
        ego: The motion of an ego that keeps its speed. By default its centre starts at the origin and heads along +x.
        target_states: The `RoadUser.states` of each target, shape (n_targets, 5, n_steps).
    """

    speed: float
    seconds: float
    targets: Sequence[RoadUser]
    begins: float = 0.0
    road: StraightRoad | Junction = dataclasses.field(default_factory=StraightRoad)
    ego: RoadUser | None = None
    target_states: FloatArray = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        check_number("A case's speed, in m/s,", self.speed, 0.25, MAX_SPEED)
        check_number("A case's seconds", self.seconds, 1, _MAX_SECONDS)
        check_number("The time at which a case begins", self.begins, 0, self.seconds)
        if not (isinstance(self.targets, list | tuple) and all(isinstance(user, RoadUser) for user in self.targets)):
            raise InputError(f"A case's targets are {self.targets!r}. Give a list of RoadUser.")
        states = np.array([target.states(self.n_steps) for target in self.targets])
        object.__setattr__(self, "target_states", states.reshape(-1, 5, self.n_steps))

    @property
    def n_steps(self) -> int:
        """The number of states of each road user."""
        return round(self.seconds / DT) + 1

    def scene(self, name: str, car: Body) -> Scene:
        """Return the synthetic scene in which the ego, with that body, is track 0 and keeps its speed."""
        ego = self.ego or RoadUser(car, self.speed * timeline(self.seconds), vx=self.speed, vy=0.0)
        states = np.concatenate([ego.states(self.n_steps)[None], self.target_states])
        bodies = np.array([car, *(target.body for target in self.targets)])
        moving = np.flatnonzero(self.target_states[:, 3:].any(axis=(1, 2))) + 1
        fields = self.road.map_fields(float(np.abs(states[:, :2]).max()))
        fields = fields | {"speed_limits": np.full(len(fields["lanes"]), self.speed)}
        return Scene(
            id=name,
            dataset=DATASET,
            ego=0,
            positions=states[:, :2].transpose(0, 2, 1),
            headings=states[:, 2],
            velocities=states[:, 3:].transpose(0, 2, 1),
            valid=np.ones((len(states), self.n_steps), bool),
            sizes=bodies[:, :3],
            kinds=bodies[:, 3].astype(int),
            opponents=tuple(moving.tolist()),  # Traffic never takes an opponent off its log.
            held_steps=round(self.begins / DT),
            **fields,
        )


def timeline(seconds: float) -> FloatArray:
    """Return the time of each step of a case that lasts so long [s], shape (n_steps,)."""
    check_number("A case's seconds", seconds, 1, _MAX_SECONDS)
    return DT * np.arange(round(seconds / DT) + 1)


def _rates(values: FloatArray) -> FloatArray:
    return np.gradient(values, DT)
