"""What a planner answers: a command for this step, or a trajectory for the tracker to follow."""

import dataclasses

from numpy.typing import ArrayLike


@dataclasses.dataclass(frozen=True, slots=True)
class Command:
    """What the car does for the next 0.1 s. It gives as much of that as its engine, brakes and tyres allow.

    Attributes:
        acceleration: The forward acceleration [m/s^2]. A negative one brakes, and never reverses.
        curvature: One over the turn's radius, positive to the left [1/m].
    """

    acceleration: float = 0.0
    curvature: float = 0.0


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class Trajectory:
    """Where the centre of the ego's box should be. A tracker turns it into this step's command.

    Attributes:
        positions: Points in the scene's frame [m], shape (n, 2). The first is for `dt` from now, the second for twice
            that, and so on. A moving ego's own position may come before them. One second is enough.
        dt: The time between positions [s].
    """

    positions: ArrayLike
    dt: float = 0.1


Answer = Command | Trajectory
