"""Plans one road user's trip along its path. It obeys its light, and follows and yields to those planned before it."""

import math

import numpy as np

from adv_envs._support.arrays import IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.scenes.kinds import LightState

DT = 0.1  # s

# Points 1 m apart. `speed` is what the road user wants to drive there.
PATH_POINT = np.dtype([(name, "f8") for name in ("x", "y", "cos", "sin", "speed")])
# `along` comes first, or Numba would take a STATE for a subtype of PATH_POINT.
STATE = np.dtype([*((name, "f8") for name in ("along", "x", "y", "cos", "sin", "speed")), ("valid", "?")], align=True)
TRIP = np.dtype(
    [
        ("half_length", "f8"),
        ("half_width", "f8"),
        ("height", "f8"),
        ("clearance", "f8"),  # m to the side that others leave it
        ("standing_gap", "f8"),  # m that it leaves to whoever is ahead
        ("headway", "f8"),  # s
        ("acceleration", "f8"),  # m/s^2, its highest
        ("start", "f8"),  # m along its path
        ("start_speed", "f8"),
        ("stop_line", "f8"),  # m along its path
        ("top_speed", "f8"),  # 0 for one that is parked
        ("kind", "i1"),  # A `TrackKind`.
    ],
    align=True,
)
# Where another road user is in the way at a step: the near and far end along the path, and its speed along it.
BLOCK = np.dtype([("near", "f8"), ("far", "f8"), ("speed", "f8")])

# These limits keep every trip within nuPlan's bounds of comfort.
_JERK = 1.8  # m/s^3; at the end of an episode, nuPlan's filter can make it 2.2 times as much
_HARDEST_BRAKING = 3.2  # m/s^2
_COMFORTABLE_BRAKING = 1.8  # m/s^2
_FORESIGHT = 40  # steps
_TIME_TO_SPARE = 1.5  # s by which it must be past a place before another gets there, or else it yields
_LEAST_GAP = 0.3  # m between any two boxes
_NEAR_PATH = 8.0  # m; nobody's box reaches the path from further away
_COARSE_STRIDE, _NEARBY = 8, 4  # points


@kernel
def plan_trip(path: Records, light: IntArray, trips: Records, states: Records, blocks: Records) -> bool:
    """Fill in the STATEs of the last road user. Return False if it would run a red light or get too near another.

    Args:
        path: Its PATH_POINTs.
        light: The `LightState` at its stop line, shape (n_steps,).
        trips: The TRIP of each road user so far, and then its own, shape (n,).
        states: Their STATEs, shape (n, n_steps).
        blocks: Room for BLOCKs, of at least that shape.
    """
    me = len(trips) - 1
    trip = trips[me]
    for other in range(me):
        _find_blocks(path, trip, trips[other], states[other], blocks[other])
    along, speed, acceleration, stops = trip.start, trip.start_speed, 0.0, False
    for step in range(states.shape[1]):
        state = states[me, step]
        state.valid = along < len(path) - 2 - trip.half_length
        if not state.valid:
            continue
        state.along, state.speed = along, speed
        wanted_speed = _place(path, state)
        crowding = 0.0
        for other in range(me):
            if _too_near(state, trip, states[other, step], trips[other]):
                return False
            if trips[other].top_speed > 0:
                crowding = max(crowding, _crowding_by(blocks[other], step, trip, state))
        to_line = trip.stop_line - along - trip.half_length
        can_stop = speed**2 < 2 * _COMFORTABLE_BRAKING * to_line
        stops = to_line > 0 and light[step] != LightState.GO and (stops or can_stop or light[step] == LightState.STOP)
        if stops:
            crowding = max(crowding, _crowding(trip, speed, to_line + trip.standing_gap / 2, 0.0))
        elif light[step] == LightState.STOP and -2 * trip.half_length < to_line <= 0:
            return False
        wanted = trip.acceleration * (1.0 - (speed / wanted_speed) ** 4 - crowding)
        if step == 0 and wanted < -_COMFORTABLE_BRAKING:
            return False
        if step > 0:
            wanted = min(max(wanted, acceleration - _JERK * DT), acceleration + _JERK * DT)
        # The last term eases off the brake before a standstill.
        acceleration = max(wanted, -_HARDEST_BRAKING, -math.sqrt(_JERK * speed), -speed / DT)
        new_speed = min(max(speed + DT * acceleration, 0.0), trip.top_speed)
        along += DT * (speed + new_speed) / 2
        speed = new_speed
    return True


@kernel
def _place(path: Records, state: Record) -> float:
    """Set a STATE's pose from its distance along the path. Return the wanted speed there [m/s]."""
    before, after, share = path[int(state.along)], path[int(state.along) + 1], state.along % 1.0
    state.x = _hermite(before.x, before.cos, after.x, after.cos, share)
    state.y = _hermite(before.y, before.sin, after.y, after.sin, share)
    cos, sin = before.cos + share * (after.cos - before.cos), before.sin + share * (after.sin - before.sin)
    length = math.sqrt(cos * cos + sin * sin)
    state.cos, state.sin = cos / length, sin / length
    return before.speed + share * (after.speed - before.speed)


@kernel
def _hermite(start: float, start_slope: float, end: float, end_slope: float, share: float) -> float:
    rise = end - start
    return start + share * (rise + (1 - share) * ((1 - share) * (start_slope - rise) - share * (end_slope - rise)))


@kernel
def _crowding(trip: Record, speed: float, gap: float, leader_speed: float) -> float:
    """Return IDM's (wanted gap / gap)^2."""
    braking = speed * (speed - leader_speed) / (2 * math.sqrt(trip.acceleration * _COMFORTABLE_BRAKING))
    return ((trip.standing_gap + max(0.0, trip.headway * speed + braking)) / max(gap, 0.1)) ** 2


@kernel
def _crowding_by(blocks: Records, step: int, trip: Record, state: Record) -> float:
    """Return the crowding at the first place where another road user is, or soon will be, in the way."""
    for later in range(step, min(step + _FORESIGHT, len(blocks)), 4):
        block = blocks[later]
        if block.near == math.inf:
            continue
        passed = state.along - trip.half_length + state.speed * max(DT * (later - step) - _TIME_TO_SPARE, 0.0)
        if block.near < state.along or block.far < passed:
            return 0.0
        gap = block.near - state.along - trip.half_length
        return _crowding(trip, state.speed, gap, max(block.speed, 0.0) if later == step else 0.0)
    return 0.0


@kernel
def _find_blocks(path: Records, trip: Record, other: Record, states: Records, out: Records) -> None:
    """Write the BLOCK of another road user at each step. `near` is infinite while it is out of the way."""
    nearest, next_step = -1, 0 if other.top_speed > 0 else len(states)
    for step in range(len(states)):
        state, block = states[step], out[step]
        block.near = math.inf
        if step < next_step or not state.valid:
            continue
        nearest = _nearest_point(path, state, nearest)
        point = path[nearest]
        distance = math.sqrt(_squared_distance(point, state))
        if distance > _NEAR_PATH:
            nearest, next_step = -1, step + int((distance - _NEAR_PATH) / (DT * other.top_speed))
            continue
        x, y = state.x - point.x, state.y - point.y
        cos, sin = state.cos * point.cos + state.sin * point.sin, state.sin * point.cos - state.cos * point.sin
        half_across = other.half_length * abs(sin) + other.half_width * abs(cos)
        clearance = other.clearance if other.kind != trip.kind else _LEAST_GAP
        if abs(y * point.cos - x * point.sin) < half_across + trip.half_width + clearance:
            middle = nearest + x * point.cos + y * point.sin
            half_along = other.half_length * abs(cos) + other.half_width * abs(sin)
            block.near, block.far, block.speed = middle - half_along, middle + half_along, state.speed * cos


@kernel
def _nearest_point(path: Records, state: Record, guess: int) -> int:
    """Return the index of the path's point that is nearest to a STATE, given one close to it or -1."""
    nearest = guess if guess >= 0 else _nearest_among(path, state, 0, len(path), _COARSE_STRIDE)
    return _nearest_among(path, state, max(nearest - _NEARBY, 0), min(nearest + _NEARBY + 1, len(path)), 1)


@kernel
def _nearest_among(path: Records, state: Record, first: int, end: int, stride: int) -> int:
    nearest, least = 0, math.inf
    for point in range(first, end, stride):
        squared = _squared_distance(path[point], state)
        if squared < least:
            nearest, least = point, squared
    return nearest


@kernel
def _squared_distance(first: Record, second: Record) -> float:
    return (first.x - second.x) ** 2 + (first.y - second.y) ** 2


@kernel
def _too_near(first: Record, first_trip: Record, second: Record, second_trip: Record) -> bool:
    """Return whether the boxes of two STATEs come within `_LEAST_GAP`."""
    reach = first_trip.half_length + first_trip.half_width + second_trip.half_length + second_trip.half_width
    if not second.valid or _squared_distance(first, second) > (reach + _LEAST_GAP) ** 2:
        return False
    return not (_is_clear(first, first_trip, second, second_trip) or _is_clear(second, second_trip, first, first_trip))


@kernel
def _is_clear(state: Record, trip: Record, other: Record, other_trip: Record) -> bool:
    """Return whether another box lies wholly beyond one of a box's four sides."""
    x, y = other.x - state.x, other.y - state.y
    cos, sin = abs(other.cos * state.cos + other.sin * state.sin), abs(other.sin * state.cos - other.cos * state.sin)
    ahead = abs(x * state.cos + y * state.sin) - other_trip.half_length * cos - other_trip.half_width * sin
    beside = abs(y * state.cos - x * state.sin) - other_trip.half_length * sin - other_trip.half_width * cos
    return ahead > trip.half_length + _LEAST_GAP or beside > trip.half_width + _LEAST_GAP
