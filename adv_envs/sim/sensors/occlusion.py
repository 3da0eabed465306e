"""Whether vehicles hide a road user from the ego."""

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.sim.geometry import on_same_level, to_frame
from adv_envs.sim.state import EGO, is_vehicle

# The centre and the corners of a box, in half lengths forward and half widths to the left.
_POINTS = ((0.0, 0.0), (1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0))


@kernel
def is_occluded(actors: Records, slot: int) -> bool:
    """Return whether vehicles cut every line from the ego's centre to an actor's centre and to its four corners."""
    ego, target = actors[EGO], actors[slot]
    blocker = EGO
    for forward, left in _POINTS:
        along, across = forward * target.half_length, left * target.half_width
        x, y = target.x + along * target.cos - across * target.sin, target.y + along * target.sin + across * target.cos
        if blocker == EGO or not _cuts_line(actors[blocker], ego, x, y):  # Mostly one vehicle hides all five.
            blocker = _find_blocker(actors, slot, x, y)
            if blocker == EGO:
                return False
    return True


@kernel
def _find_blocker(actors: Records, slot: int, x: float, y: float) -> int:
    """Return a vehicle other than `slot` that stands between the ego and a point, or `EGO` if there is none."""
    ego = actors[EGO]
    for i in range(EGO + 1, len(actors)):
        other = actors[i]
        if _cuts_line(other, ego, x, y) & other.valid & is_vehicle(other) & (i != slot):
            squared_distance = (other.x - ego.x) ** 2 + (other.y - ego.y) ** 2
            if on_same_level(other.z - ego.z, squared_distance):
                return i
    return EGO


@kernel
def _cuts_line(box: Record, start: Record, x: float, y: float) -> bool:
    """Return whether a box touches the line from a pose to a point. Tests the three separating axes."""
    dx, dy = x - start.x, y - start.y
    forward, left = to_frame(box, dx, dy)
    if abs(dx * (box.y - start.y) - dy * (box.x - start.x)) > box.half_length * abs(left) + box.half_width * abs(
        forward
    ):
        return False
    middle_x, middle_y = to_frame(box, start.x + dx / 2 - box.x, start.y + dy / 2 - box.y)
    return abs(middle_x) <= box.half_length + abs(forward) / 2 and abs(middle_y) <= box.half_width + abs(left) / 2
