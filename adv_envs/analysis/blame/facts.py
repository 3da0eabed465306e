"""What the two road users did before a contact, read from the evidence. `rules` draws the conclusions."""

import math

import numpy as np

from adv_envs._support.arrays import Record, Records
from adv_envs._support.jit import kernel
from adv_envs.analysis.blame.evidence import Evidence
from adv_envs.analysis.blame.priority import read_signs
from adv_envs.analysis.speeding import LASTING_STEPS, TOLERANCE, speeding_since
from adv_envs.scenes.kinds import TrackKind
from adv_envs.sim.control.references.courses import Placement, is_behind, moved_forward
from adv_envs.sim.control.references.duties import LANE_WANDER, RECENT_STEPS
from adv_envs.sim.control.references.watching import STANDING
from adv_envs.sim.geometry import box_gap, norm, to_frame, turn_between
from adv_envs.sim.map.lanes import ANY_WAY, HALF_LANE, SAME_WAY, LaneTables, has_lanes, reach_from_lane, signs_of
from adv_envs.sim.map.lights import is_red, light_state
from adv_envs.sim.map.routes import ego_route, project
from adv_envs.sim.state import DT, EGO, Packed, Worlds

_APPROACH_STEPS = 40  # before the contact, which tell the situation
_PARTS_OF_STEP = 20
_ON_ROUTE = 0.5  # m; the recorded driver's own line counts as a lane
_SWERVE = 1.0  # m that the ego's front must have moved across the route
_EMERGENCY_BRAKING = 5.0  # m/s^2
_ENTERED = 0.3  # m that the ego must have gone past the place at which it should have given way
_DRIFTING = 0.005  # m in a step
_HALF_CARRIAGEWAY = 1.75  # m from a lane's centre, within which a pedestrian is in that lane
_SAME_LANE = 1.5  # m between two centres, across the route

# A step is -1 if that did not happen.
FACTS = np.dtype(
    [
        # At the contact.
        ("track", "i4"),
        ("kind", "u1"),
        ("ego_speed", "f4"),
        ("other_speed", "f4"),
        ("closing_speed", "f4"),
        ("angle", "f4"),  # rad between the headings
        ("is_behind", "?"),
        ("touches_front", "?"),
        ("is_within_lane", "?"),  # The ego is.
        # Over the last four seconds.
        ("angle_before", "f4"),
        ("ego_turn", "f4"),  # rad to the left
        ("other_turn", "f4"),
        ("other_top_speed", "f4"),
        ("other_stood_steps", "i4"),  # For which it has been standing at the contact.
        ("was_in_path", "?"),  # Three seconds ago, the other was driving along on the ego's way.
        # The rules that the other broke in that time.
        ("other_ran_red", "?"),
        ("other_ignored_sign", "?"),
        ("other_sped", "?"),
        ("other_on_wrong_side", "?"),
        ("other_left_lane", "?"),
        ("other_walked_in_lane", "?"),
        # What the careful driver noticed.
        ("sight_step", "i4"),
        ("danger_step", "i4"),
        ("trigger_step", "i4"),
        # What the ego did, and when that began.
        ("first_step", "i4"),  # At which it drove by itself.
        ("ego_had_sign", "?"),  # A stop or yield sign, at the junction where it met the other.
        ("red_step", "i4"),
        ("swerve_step", "i4"),
        ("priority_step", "i4"),  # From which it should have given way to the other.
        ("tailgating_step", "i4"),
        ("was_speeding", "?"),
    ],
    align=True,
)


@kernel
def read_facts(
    begin: int, end: int, packed: Packed, worlds: Worlds, lanes: LaneTables, evidence: Evidence, out: Records
) -> None:
    """Write the FACTS of worlds that `gather_evidence` has left at their contacts."""
    for w in range(begin, end):
        contact, facts, world = evidence.contacts[w], out[w], worlds.state[w]
        if contact.step < 0:
            continue
        ego, route, count = worlds.actors[w, EGO], ego_route(packed, world), contact.step + 1
        trail, others, moments = evidence.trails[w, :count], evidence.others[w, :count], evidence.moments[w, :count]
        first = contact.step
        while first > max(contact.step - _APPROACH_STEPS, 0) and others[first - 1].valid:
            first -= 1
        facts.first_step = packed.index[world.scene].held_steps
        _read_contact(ego, others[-1], facts)
        facts.is_within_lane = _is_within_lane(lanes, world.scene, ego, trail[-1], moments[-1])
        _read_approach(route, ego, trail[first:], others[first:], moments[first:], facts)
        read_signs(signs_of(lanes, world.scene), route, ego, trail, others, facts)
        _read_others_conduct(packed, world, lanes, others[first:], first, facts)
        _read_alarm(moments, evidence.watches[w, :count], facts)
        _read_duties(moments, evidence.drivers[w, :count], evidence.watches[w, :count], contact.slot, facts)
        facts.swerve_step = _swerve_step(lanes, world.scene, route, ego, others[-1], trail, moments, facts)
        if facts.priority_step >= 0 and _has_only_stopped(trail, facts.priority_step):
            facts.priority_step = -1
        facts.was_speeding = _was_speeding(route, trail, moments, facts)


@kernel
def _read_contact(ego: Record, other: Record, facts: Record) -> None:
    facts.track, facts.kind, facts.angle = other.track, other.kind, abs(turn_between(ego, other))
    facts.ego_speed, facts.other_speed = norm(ego.vx, ego.vy), norm(other.vx, other.vy)
    facts.closing_speed = norm(other.vx - ego.vx, other.vy - ego.vy)
    facts.is_behind = is_behind(ego, ego.half_length, other)
    # Within one step the front may pass right over a pedestrian, so that step is looked at in parts.
    facts.touches_front = False
    for part in range(_PARTS_OF_STEP):
        seconds = DT * part / _PARTS_OF_STEP
        front = moved_forward(ego, np.float64(ego.half_length))
        x, y = front.x - seconds * (ego.vx - other.vx), front.y - seconds * (ego.vy - other.vy)
        earlier = Placement(x, y, front.cos, front.sin)
        facts.touches_front |= box_gap(earlier, 0.0, ego.half_width, other, other.half_length, other.half_width) <= 0


@kernel
def _is_within_lane(lanes: LaneTables, scene: int, ego: Record, pose: Record, moment: Record) -> bool:
    """Return whether the ego's box at a POSE lies within one lane. Without lanes, its route stands in for one."""
    if has_lanes(lanes, scene):
        return (
            reach_from_lane(
                lanes,
                scene,
                moved_forward(pose, 0.0),
                np.float64(ego.half_length),
                np.float64(ego.half_width),
                SAME_WAY,
            )[0]
            <= HALF_LANE
        )
    return bool(abs(moment.lateral) + abs(moment.front_lateral - moment.lateral) + ego.half_width <= HALF_LANE)


@kernel
def _read_approach(
    route: Records, ego: Record, trail: Records, others: Records, moments: Records, facts: Record
) -> None:
    facts.angle_before = abs(turn_between(trail[0], others[0]))
    facts.ego_turn, facts.other_turn = turn_between(trail[0], trail[-1]), turn_between(others[0], others[-1])
    facts.other_top_speed, facts.other_stood_steps = 0.0, 0
    for other in others:
        speed = norm(other.vx, other.vy)
        facts.other_top_speed = max(facts.other_top_speed, speed)
        facts.other_stood_steps = facts.other_stood_steps + 1 if speed < STANDING else 0
    step = max(len(others) - 1 - RECENT_STEPS, 0)
    other = others[step]
    cursor, _, offset = project(route, 0, len(route), other.x, other.y)
    is_aligned = to_frame(route[cursor], other.cos, other.sin)[0] > SAME_WAY
    facts.was_in_path = is_aligned and abs(offset - moments[step].lateral) < ego.half_width + other.half_width


@kernel
def _read_others_conduct(
    packed: Packed, world: Record, lanes: LaneTables, others: Records, first: int, facts: Record
) -> None:
    """Note the traffic rules that the other broke, given its ACTORs from step `first` on."""
    fast_steps = 0
    for step in range(1, len(others)):
        other = others[step]
        speed = norm(other.vx, other.vy)
        if speed < STANDING:
            continue
        if other.kind != TrackKind.PEDESTRIAN:
            facts.other_ran_red |= _runs_red(packed, world, others[step - 1], other, first + step)
        if not has_lanes(lanes, world.scene):
            continue
        pose = moved_forward(other, 0.0)
        if other.kind == TrackKind.PEDESTRIAN:
            facts.other_walked_in_lane = (
                reach_from_lane(lanes, world.scene, pose, 0.0, 0.0, ANY_WAY)[0] < _HALF_CARRIAGEWAY
            )
            continue
        offset, limit = reach_from_lane(lanes, world.scene, pose, 0.0, 0.0, SAME_WAY)
        fast_steps += 0 < TOLERANCE * limit < speed
        if offset > (HALF_LANE if other.kind == TrackKind.CYCLIST else LANE_WANDER):
            reverse = Placement(pose.x, pose.y, -pose.cos, -pose.sin)
            facts.other_left_lane = True
            facts.other_on_wrong_side |= reach_from_lane(lanes, world.scene, reverse, 0.0, 0.0, SAME_WAY)[0] < offset
    facts.other_sped = fast_steps >= LASTING_STEPS


@kernel
def _runs_red(packed: Packed, world: Record, before: Record, after: Record, step: int) -> bool:
    """Return whether a step passes a stop line at which every light, one for each turn, is red."""
    scene, found = packed.index[world.scene], False
    for index in range(scene.n_lights):
        light = packed.lights[scene.lights + index]
        forward, left = to_frame(light, after.x - light.x, after.y - light.y)
        passes = to_frame(light, before.x - light.x, before.y - light.y)[0] < 0 <= forward and abs(left) < HALF_LANE
        if passes and to_frame(light, after.cos, after.sin)[0] > SAME_WAY:
            if not is_red(light_state(packed, scene, index, step)):
                return False
            found = True
    return found


@kernel
def _read_alarm(moments: Records, watches: Records, facts: Record) -> None:
    """Note the danger that lasted until the contact. An earlier one that passed does not count."""
    last = len(moments) - 1
    watch = watches[last - 1]
    facts.danger_step = last - watch.danger_steps if watch.danger_steps else -1
    facts.trigger_step = last - watch.alarm_steps if watch.alarm_steps else -1
    step = facts.danger_step if watch.danger_steps else last
    facts.sight_step = -1
    while step >= 0 and moments[step].in_sight:
        facts.sight_step, step = step, step - 1


@kernel
def _read_duties(moments: Records, drivers: Records, watches: Records, slot: int, facts: Record) -> None:
    """Note the duties that the ego neglected in the last three seconds."""
    last = len(moments) - 1
    facts.red_step = facts.priority_step = facts.tailgating_step = -1
    priority_since = tailgating_since = -1
    for step in range(facts.first_step, last + 1):
        # A lead that the ego follows closely also hides whoever stands beyond it.
        tailgates = drivers[step].tailgates and (drivers[step].lead == slot or facts.other_top_speed < STANDING)
        priority_since = (step if priority_since < 0 else priority_since) if watches[step].has_priority else -1
        tailgating_since = (step if tailgating_since < 0 else tailgating_since) if tailgates else -1
        if step < last - RECENT_STEPS:
            continue
        if moments[step].enters_on_red and step > facts.first_step:
            facts.red_step = step
        has_entered = moments[last].travelled - moments[step].travelled > watches[step].distance_to_path + _ENTERED
        if priority_since >= 0 and has_entered and facts.priority_step < 0:
            facts.priority_step = priority_since
        if tailgating_since >= 0 and facts.tailgating_step < 0:
            facts.tailgating_step = tailgating_since


@kernel
def _swerve_step(
    lanes: LaneTables,
    scene: int,
    route: Records,
    ego: Record,
    other: Record,
    trail: Records,
    moments: Records,
    facts: Record,
) -> int:
    """Return the step at which the ego began to steer out of its lane, other than to follow its route; or -1.

    It must have been out of a lane at some time in the last three seconds.
    """
    last, was_out = len(trail) - 1, False
    step = last
    while step > facts.first_step:
        moment = moments[step]
        is_out = abs(moment.front_lateral) > _ON_ROUTE and not _is_within_lane(lanes, scene, ego, trail[step], moment)
        if not is_out and (was_out or step <= last - RECENT_STEPS):
            break
        was_out, step = was_out or is_out, step - 1
    end = moments[last].front_lateral
    side, earliest = math.copysign(1.0, end - moments[step].front_lateral), max(step - RECENT_STEPS, facts.first_step)
    while step > earliest and side * (moments[step].front_lateral - moments[step - 1].front_lateral) > _DRIFTING:
        step -= 1
    if not was_out or abs(end - moments[step].front_lateral) < _SWERVE or _has_only_stopped(trail, step):
        return -1
    offset = project(route, 0, len(route), other.x, other.y)[2]
    came_from_its_lane = facts.is_behind and abs(offset - moments[step].lateral) < _SAME_LANE
    return -1 if came_from_its_lane else step


@kernel
def _has_only_stopped(trail: Records, first: int) -> bool:
    """Return whether the ego has stood for three seconds, or has braked hard ever since a step."""
    last = len(trail) - 1
    while last > first and norm(trail[last - 1].vx, trail[last - 1].vy) < STANDING:
        last -= 1
    speed_loss = norm(trail[first].vx, trail[first].vy) - norm(trail[last].vx, trail[last].vy)
    return last < len(trail) - RECENT_STEPS or speed_loss >= _EMERGENCY_BRAKING * DT * (last - first)


@kernel
def _was_speeding(route: Records, trail: Records, moments: Records, facts: Record) -> bool:
    """Return whether the ego had been speeding for a second when the danger began, and still was."""
    step = facts.danger_step
    if step < LASTING_STEPS - 1:
        return False
    for earlier in range(step - LASTING_STEPS + 1, step + 1):
        if norm(trail[earlier].vx, trail[earlier].vy) <= TOLERANCE * moments[earlier].speed_limit:
            return False
    return route[moments[step].cursor].limit <= 0 or speeding_since(route, trail[: step + 1], facts.first_step) >= 0
