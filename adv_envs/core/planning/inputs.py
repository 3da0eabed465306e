"""What a planner is told: a briefing before its episode, and a view of the present at each step.

All is in SI units and the scene's frame. Positions are box centres, and headings run anticlockwise from +x. `along` is
always a distance from the route's start.
"""

import dataclasses

import numpy as np

from adv_envs._support.arrays import BoolArray, FloatArray, IntArray
from adv_envs.scenes import LightState, Polylines
from adv_envs.sim.dynamics.specification import Vehicle

_IS_RED = np.isin(np.arange(len(LightState)), [LightState.STOP, LightState.ARROW_STOP])
_IS_AMBER = np.isin(np.arange(len(LightState)), [LightState.CAUTION, LightState.ARROW_CAUTION])


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Briefing:
    """What a planner is told before an episode: the route, the car and the map, in the scene's frame.

    Episodes may share one briefing, so its arrays are read-only.

    A map's `Polylines` is a sequence of arrays of x, y and z, shape (n_points, 3), and has the `kinds` of its lines.

    Attributes:
        route: The line to drive, in evenly spaced points at most 1 m apart [m], shape (n, 2). n is at least 2.
        route_along: The distance of each of those points from the first [m], shape (n,).
        route_speed_limits: The speed limit at each of them [m/s], 0 where unknown, shape (n,).
        vehicle: The ego's car.
        lanes: Centre lines, in the driving direction. Their kinds are `LaneKind`s.
        speed_limits: The limit of each lane [m/s], 0 where unknown, shape (n_lanes,).
        lane_successors: Rows of (lane, a lane that continues it), as indices, shape (n, 2).
        lane_neighbors: Rows of (lane, a lane beside it, 1 if on its left or -1 on its right), shape (n, 3).
        stop_lanes: The indices of the lanes that begin at a stop sign's line, shape (n,).
        yield_lanes: The same for yield signs.
        road_edges: The outline of the road. Their kinds are `EdgeKind`s.
        road_lines: Painted lines. Their kinds are `LineKind`s.
        areas: Crosswalks, stop signs and the like. Their kinds are `AreaKind`s.
    """

    route: FloatArray
    route_along: FloatArray
    route_speed_limits: FloatArray
    vehicle: Vehicle
    lanes: Polylines
    speed_limits: FloatArray
    lane_successors: IntArray
    lane_neighbors: IntArray
    stop_lanes: IntArray
    yield_lanes: IntArray
    road_edges: Polylines
    road_lines: Polylines
    areas: Polylines


@dataclasses.dataclass(slots=True, eq=False)
class EgoView:
    """The ego's own state.

    Attributes:
        position: The centre of its box [m], shape (2,).
        velocity: Its velocity in the scene's frame [m/s], shape (2,).
        heading: Where it points, anticlockwise from +x [rad].
        speed: The length of `velocity` [m/s].
        acceleration: Its forward acceleration [m/s^2].
        yaw_rate: How fast it turns, positive to the left [rad/s].
        along: How far along the route its centre is [m].
        offset: How far to the left of the route its centre is [m].
        elevation: Its height in the map [m], which tells a bridge from the road below it.
    """

    position: FloatArray
    velocity: FloatArray
    heading: float
    speed: float
    acceleration: float
    yaw_rate: float
    along: float
    offset: float
    elevation: float


@dataclasses.dataclass(slots=True, eq=False)
class ObjectsView:
    """The other road users that the ego perceives within 150 m on its own level, nearest first.

    Attributes:
        ids: Each keeps its id for the episode. Ids count from 0 in the order of first sight, shape (n,).
        kinds: The `TrackKind` of each, shape (n,).
        positions: The centres of their boxes [m], shape (n, 2).
        headings: Where they point, anticlockwise from +x [rad], shape (n,).
        velocities: Their velocities in the scene's frame [m/s], shape (n, 2).
        sizes: Their length and width [m], shape (n, 2).
    """

    ids: IntArray
    kinds: IntArray
    positions: FloatArray
    headings: FloatArray
    velocities: FloatArray
    sizes: FloatArray

    def __len__(self) -> int:
        return len(self.ids)


@dataclasses.dataclass(slots=True, eq=False)
class LightsView:
    """The traffic lights within 150 m whose state is known. Those of the route come first, in its order.

    Attributes:
        states: The `LightState` of each, shape (n,).
        positions: The middle of each light's stop line [m], shape (n, 2).
        headings: The direction of its lane there [rad], shape (n,).
        along: Where its stop line crosses the route [m], or infinity if it governs other lanes, shape (n,). A line
            that the ego has passed stays in the view.
    """

    states: IntArray
    positions: FloatArray
    headings: FloatArray
    along: FloatArray

    def __len__(self) -> int:
        return len(self.states)

    @property
    def on_route(self) -> BoolArray:
        """Whether each light governs the ego's route, shape (n,)."""
        return np.isfinite(self.along)

    @property
    def is_red(self) -> BoolArray:
        """Whether each light shows a steady red, shape (n,)."""
        return _IS_RED[self.states]

    @property
    def is_amber(self) -> BoolArray:
        """Whether each light shows a steady amber, shape (n,)."""
        return _IS_AMBER[self.states]


@dataclasses.dataclass(slots=True, eq=False)
class View:
    """The present, as the ego perceives it. Its arrays are float64 or int64, and the planner's to keep or change.

    Attributes:
        time: The time since the episode began [s].
        ego: The ego's own state.
        objects: The other road users.
        lights: The traffic lights.
    """

    time: float
    ego: EgoView
    objects: ObjectsView
    lights: LightsView
