"""Could an attack happen? Whether a road user's POSEs keep its kind's limits, stay on the road and touch nobody.

Each check takes the POSEs from step 0 on, and looks at the steps from `first` to `last`. Before `first` the road user
follows its recording, and nothing that it does there counts against it.
"""

import enum
import math
from typing import NamedTuple

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.adversaries.candidates import ATTACK_STEP
from adv_envs.adversaries.road_edges import EdgeTables, edges_of, first_crossing
from adv_envs.scenes.kinds import TrackKind
from adv_envs.sim.geometry import box_gap, boxes_overlap, norm, to_frame, turn_between
from adv_envs.sim.map.routes import ego_row
from adv_envs.sim.plans import find_plan
from adv_envs.sim.state import DT, Packed, Worlds, is_vehicle


class Breach(enum.IntEnum):
    """Why an attack could not happen."""

    NONE = 0
    ACCELERATION = 1
    BRAKING = 2
    SIDEWAYS = 3
    JERK = 4
    SPEED = 5
    SLIDING = 6  # It moves across its heading, or turns on the spot.
    APPEARING = 7  # It comes out of nowhere.
    OFF_ROAD = 8
    THIRD_PARTY = 9


class AttackLimits(NamedTuple):
    """What a real road user can do. All are magnitudes."""

    acceleration: float  # m/s^2
    braking: float  # m/s^2
    sideways: float  # m/s^2
    jerk: float  # m/s^3, on both axes together
    speed: float  # m/s


VEHICLE_LIMITS = AttackLimits(acceleration=3.0, braking=7.0, sideways=4.0, jerk=12.65, speed=math.inf)
CYCLIST_LIMITS = VEHICLE_LIMITS._replace(jerk=math.inf, speed=10.0)
PEDESTRIAN_LIMITS = VEHICLE_LIMITS._replace(jerk=math.inf, speed=4.0)

# Derivatives are differences of positions this many steps apart. The short stride sees a jolt. Positions that jitter
# are measured by the long one alone.
_SHORT_STRIDE, _LONG_STRIDE = 2, 5
_JITTER = 1e-3  # m
_TOLERANCE = 1.02  # on each limit, so that rounding does not fail a plan that drives at it
_NOISE_BEFORE, _NOISE_AFTER = 6, 3  # steps around a measurement, over which the positions' noise is estimated
_MOST_NOISE = 0.05  # m; a rougher course is motion
_DEVIATIONS = 4.0  # of noise, by which a measurement may pass a limit
_SLIP, _SLIP_SPEED = 0.35, 0.5  # A car's sideways speed is at most this share of its forward speed, plus this [m/s].
_CURVATURE, _HEADING_NOISE = 0.35, 0.15  # 1/m, rad
_CRAWLING = 1.0  # m/s; below it the heading gives the direction of travel
_SAME_PLACE = 1e-3  # m
_OVERLAP_NOISE = 0.2  # m by which an overlap that the recording began may deepen


@kernel
def attack_limits(kind: int) -> AttackLimits:
    """Return the limits of a `TrackKind`."""
    if kind == TrackKind.PEDESTRIAN:
        return PEDESTRIAN_LIMITS
    return CYCLIST_LIMITS if kind == TrackKind.CYCLIST else VEHICLE_LIMITS


@kernel
def first_breach(
    packed: Packed, worlds: Worlds, w: int, edges: EdgeTables, road_user: Record, poses: Records, first: int, last: int
) -> tuple[int, Breach]:
    """Return the first step at which an attacker does what it could not, or -1; and what that is.

    Args:
        packed: The scenes.
        worlds: World `w` gives the scene, the ego, and the tracks that have plans. It need not have started.
        w: The world's index.
        edges: From `road_edges`.
        road_user: A PLANNED, a TRACK or an ACTOR.
        poses: Its POSEs from step 0 on. After the log's end, third parties are not checked.
        first: The first step at which it is off its recording; see `departure_step`.
        last: The last step that counts, such as that of the contact. It may lie beyond the poses.
    """
    found, breach = first_limit_breach(road_user.kind, poses, first, last)
    if is_vehicle(road_user):
        bounds, blocks = edges_of(edges, worlds.state[w].scene)
        step = first_crossing(bounds, blocks, poses, first, last if found < 0 else found - 1)
        if step >= 0:
            found, breach = step, Breach.OFF_ROAD
    step = first_touch(packed, worlds, w, road_user, poses, first, last if found < 0 else found - 1)
    return (step, Breach.THIRD_PARTY) if step >= 0 else (found, breach)


@kernel
def departure_step(packed: Packed, world: Record, track: int, poses: Records) -> int:
    """Return the first step at which POSEs differ from a track's recording, or at which either of them ends.

    It is 0 for an added road user. A stored failure holds the attack in place of the recording, so for its attackers
    it is `ATTACK_STEP`.
    """
    scene = packed.index[world.scene]
    for row in range(scene.n_tracks):
        if packed.tracks[scene.tracks + row].track != track:
            continue
        if packed.tracks[scene.tracks + row].attacks:
            return ATTACK_STEP
        for step in range(min(len(poses), scene.n_steps)):
            pose, logged = poses[step], packed.log[scene.log + step * scene.n_tracks + row]
            apart = norm(pose.x - logged.x, pose.y - logged.y) + norm(pose.cos - logged.cos, pose.sin - logged.sin)
            if pose.valid and (not logged.valid or apart > _SAME_PLACE):
                return step
        return min(len(poses), scene.n_steps)
    return 0


@kernel
def first_limit_breach(kind: int, poses: Records, first: int, last: int) -> tuple[int, Breach]:
    """Return the first step by which a `TrackKind` has passed one of its limits, or -1; and which one.

    Only positions and headings are read, and none after `last`. A measurement may pass its limit by what the noise of
    the positions around it explains. So a clean plan is held to the limits, and a recording is not failed for jitter.
    """
    last = min(last, len(poses) - 1)
    begin = end = min(first, last + 1)  # The stretch in which it is there without a break.
    while begin > 0 and poses[begin - 1].valid:
        begin -= 1
    while end <= last and poses[end].valid and (begin < first or first == 0):
        end += 1
    limits, roughness, jitters = attack_limits(kind), 0.0, _jitters(poses[max(first - 1, begin) : end])
    oldest = newest = max(first - _NOISE_BEFORE, begin + 4)  # `roughness` sums the steps between these.
    for step in range(first, end):
        while newest < min(step + _NOISE_AFTER + 1, end):
            roughness, newest = roughness + _roughness(poses, newest), newest + 1
        if oldest < step - _NOISE_BEFORE:
            roughness, oldest = roughness - _roughness(poses, oldest), oldest + 1
        noise = min(roughness / max(newest - oldest, 1), _MOST_NOISE)
        own_steps = step - max(first - 1, begin)
        breach = _measure(limits, kind, poses, step, step - begin if jitters else own_steps, _LONG_STRIDE, noise)
        if breach == Breach.NONE and not jitters:
            breach = _measure(limits, kind, poses, step, step - begin, _SHORT_STRIDE, noise)
        if breach != Breach.NONE:
            return step, breach
    for step in range(end, last + 1):
        if poses[step].valid:
            return step, Breach.APPEARING
    return -1, Breach.NONE


@kernel
def _jitters(poses: Records) -> bool:
    """Return whether most of the positions are as rough as a tracker's. A single jolt does not make them so."""
    rough = 0
    for step in range(4, len(poses)):
        rough += _roughness(poses, step) > _JITTER
    return rough > max(len(poses) - 4, 8) // 2


@kernel
def _roughness(poses: Records, step: int) -> float:
    """Return the noise [m] that the last five positions suggest. A steady jerk leaves their fourth difference at 0."""
    a, b, c, d, e = poses[step - 4], poses[step - 3], poses[step - 2], poses[step - 1], poses[step]
    x = (a.x - c.x) + (e.x - c.x) - 4.0 * ((b.x - c.x) + (d.x - c.x))
    y = (a.y - c.y) + (e.y - c.y) - 4.0 * ((b.y - c.y) + (d.y - c.y))
    return norm(x, y) / math.sqrt(70.0)


@kernel
def _measure(
    limits: AttackLimits, kind: int, poses: Records, step: int, history: int, stride: int, noise: float
) -> Breach:
    """Return the limit that the positions `stride` apart pass, of which the last is at `step`.

    Args:
        history: How many steps back they may reach.
        noise: The deviation of a position [m]. Each difference multiplies it by the length of its weights.
    """
    if history < 2 * stride:
        return Breach.NONE
    before, middle, after = poses[step - 2 * stride], poses[step - stride], poses[step]
    seconds, error = stride * DT, _DEVIATIONS * noise
    speed, slip = to_frame(middle, (after.x - before.x) / (2 * seconds), (after.y - before.y) / (2 * seconds))
    moving, speed_error = norm(speed, slip), error * math.sqrt(2.0) / (2 * seconds)
    if moving > _TOLERANCE * limits.speed + speed_error:
        return Breach.SPEED
    ax, ay = _acceleration(before, middle, after, seconds)
    forward, left = to_frame(middle, ax, ay)
    cos, sin = (speed / moving, slip / moving) if moving > _CRAWLING else (math.copysign(1.0, speed), 0.0)
    gain, sideways = forward * cos + left * sin, left * cos - forward * sin
    acceleration_error = error * math.sqrt(6.0) / seconds**2
    if gain > _TOLERANCE * limits.acceleration + acceleration_error:
        return Breach.ACCELERATION
    if -gain > _TOLERANCE * limits.braking + acceleration_error:
        return Breach.BRAKING
    if abs(sideways) > _TOLERANCE * limits.sideways + acceleration_error:
        return Breach.SIDEWAYS
    if history >= 3 * stride:
        earlier_x, earlier_y = _acceleration(poses[step - 3 * stride], before, middle, seconds)
        jerk = norm(ax - earlier_x, ay - earlier_y) / seconds
        if jerk > _TOLERANCE * limits.jerk + error * math.sqrt(20.0) / seconds**3:
            return Breach.JERK
    slides = kind != TrackKind.PEDESTRIAN and abs(slip) > _SLIP * abs(speed) + _SLIP_SPEED + speed_error
    most_turn = _CURVATURE * abs(speed) * 2 * seconds + _HEADING_NOISE
    spins = kind == TrackKind.VEHICLE and abs(turn_between(before, after)) > most_turn
    return Breach.SLIDING if slides or spins else Breach.NONE


@kernel
def _acceleration(before: Record, middle: Record, after: Record, seconds: float) -> tuple[float, float]:
    x, y = (after.x - middle.x) - (middle.x - before.x), (after.y - middle.y) - (middle.y - before.y)
    return x / seconds**2, y / seconds**2


@kernel
def first_touch(
    packed: Packed, worlds: Worlds, w: int, road_user: Record, poses: Records, first: int, last: int
) -> int:
    """Return the first step at which a road user touches a third party where that was recorded, or -1.

    An overlap that is already there before `first` counts only once it deepens.
    """
    scene = packed.index[worlds.state[w].scene]
    tracks, log = packed.tracks[scene.tracks :][: scene.n_tracks], packed.log[scene.log :]
    for step in range(first, min(last + 1, len(poses), scene.n_steps)):
        for row in range(len(tracks) if poses[step].valid else 0):
            touches = touches_anew(road_user, poses, tracks, log, row, first, step)
            if touches and _is_third_party(packed, worlds, w, road_user.track, row):
                return step
    return -1


@kernel
def touches_anew(
    road_user: Record, poses: Records, tracks: Records, log: Records, row: int, first: int, step: int
) -> bool:
    """Return whether a road user overlaps a row of a scene's log at a step, and more than it did before `first`."""
    pose, other, track = poses[step], log[step * len(tracks) + row], tracks[row]
    length, width = road_user.half_length, road_user.half_width
    if not (boxes_overlap(pose, length, width, other, track.half_length, track.half_width) and other.valid):
        return False
    start, its_start = poses[max(first - 1, 0)], log[max(first - 1, 0) * len(tracks) + row]
    if not (first > 0 and start.valid and its_start.valid):
        return True
    recorded = box_gap(start, length, width, its_start, track.half_length, track.half_width)
    gap = box_gap(pose, length, width, other, track.half_length, track.half_width)
    return recorded > 0 or gap < recorded - _OVERLAP_NOISE


@kernel
def _is_third_party(packed: Packed, worlds: Worlds, w: int, track: int, row: int) -> bool:
    """Return whether a row of world `w`'s scene is neither the ego, nor that track, nor another attacker."""
    world = worlds.state[w]
    other = packed.tracks[packed.index[world.scene].tracks + row]
    is_attacker = other.track == track or other.attacks or find_plan(worlds, w, other.track) >= 0
    return row != ego_row(packed, world) and not is_attacker
