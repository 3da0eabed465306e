"""An audit of stored at-fault crashes by shapely and finite differences. It uses none of the verdict's code.

It reads only a crash's stored scene and its entry in the report, and asks the three questions again.
"""

import numpy as np
import shapely

from adv_envs import load_scenes
from adv_envs.scenes import LightState, TrackKind
from adv_envs.scenes.crash_playback import as_simulated
from tests.adversaries.audit import ATTACK_STEP, broken_limits, leaves_road
from tests.support import box, track_box

TOP_SPEEDS = {TrackKind.PEDESTRIAN: 4.0, TrackKind.CYCLIST: 10.0}
REACTION, JERK, BRAKING = 0.75, 12.65, 0.774 * 9.81


def objections(folder, crash):
    """Return what speaks against a crash that the report calls at fault. An empty set agrees with the report."""
    (stored,) = load_scenes(folder / crash["file"])
    scene, last = as_simulated(stored, whole_log=True), stored.crash.paths.n_steps - 1
    other, found = scene.track_ids.index(crash["other"]), set()
    gaps = [track_box(scene, scene.ego, step).distance(track_box(scene, other, step)) for step in (last - 1, last)]
    if gaps[0] == 0 or gaps[1] > 1e-3:
        found.add("no first contact")
    if not box(*crash["poses"]["other"]).equals_exact(track_box(scene, other, last), 0.02):
        found.add("wrong poses")
    for track in stored.opponents:
        found |= impossible_motion(scene, track, min(last, stored.n_steps - 1))
    made_the_conflict = crash["clause"] != "none"
    if not (made_the_conflict or is_blamed(scene, other, last)):
        found.add("not blamed")
    found |= wrong_priority(scene, other, last, crash["clause"])
    if crash["takeover_time"] is None or (crash["trigger_time"] is None and not made_the_conflict):
        return found | {"no danger in time"}
    if not made_the_conflict and not is_in_sight(scene, other, round(10 * crash["trigger_time"])):
        found.add("hidden at the trigger")
    # Before a conflict of the ego's own making, a careful driver has no surprise to get over.
    start = crash["takeover_time"] if made_the_conflict else crash["trigger_time"] + REACTION
    if np.linalg.norm(scene.velocities[scene.ego, round(10 * crash["takeover_time"])]) < 1.0:
        start = crash["takeover_time"]  # Nor does it drive off into a danger.
    stood = np.linalg.norm(scene.velocities[other, round(10 * crash["takeover_time"])]) < 0.3
    alert = crash["takeover_time"] if made_the_conflict or stood else crash["trigger_time"]
    later = stored if other in stored.opponents else scene  # The attack as it would have gone on.
    # An ego that left its lane is taken along its route instead.
    way = stored if crash["clause"] == "the ego left its lane" else scene
    if not braking_avoids(scene, later, other, last, alert, start, way):
        found.add("braking does not avoid it")
    return found


def wrong_priority(scene, other, last, clause):
    """Return what the signs say against a clause by which the ego should have given way."""
    if clause not in ("the ego did not give way at a sign", "the ego turned or pulled out across the other's path"):
        return set()
    ego_has_sign = has_sign(scene, scene.ego, last, ahead=10.0)
    if not ego_has_sign and has_sign(scene, other, last, ahead=scene.sizes[other, 0] / 2):
        return {"the ego had priority"}
    return {"the ego had no sign"} if "sign" in clause and not ego_has_sign else set()


def has_sign(scene, track, last, ahead):
    """Whether a track's path, up to some metres ahead of it, crosses a sign's line into the junction that it is in."""
    seen = np.flatnonzero(scene.valid[track, : last + 1])
    points, headings = scene.positions[track, seen], scene.headings[track, seen]
    facing = np.column_stack([np.cos(headings), np.sin(headings)])
    path = shapely.LineString([points[0] - 8 * facing[0], *points, points[-1] + ahead * facing[-1]])
    steady = (scene.lights.states >= LightState.ARROW_STOP) & (scene.lights.states <= LightState.GO)
    lit = {name for name, states in zip(scene.lights.lane_ids, steady, strict=True) if states.any()}
    for name, lane in zip(scene.lanes.ids, scene.lanes, strict=True):
        if name in (*scene.stop_lanes, *scene.yield_lanes) and name not in lit and len(lane) > 1:
            start, centre = shapely.Point(lane[0, :2]), shapely.LineString(lane[:, :2])
            along = path.project(start)
            here, onward, inward = shapely.get_coordinates(
                [*path.interpolate([along, along + 1]), centre.interpolate(1)]
            )
            enters = path.distance(start) < 2.05 and (onward - here) @ (inward - lane[0, :2]) > 0.7
            if enters and path.length - ahead - along < max(centre.length, 15):
                return True
    return False


def impossible_motion(scene, track, last):
    steps = slice(ATTACK_STEP - 1, last + 1)
    positions, kind = scene.positions[track, steps], scene.kinds[track]
    if kind != TrackKind.VEHICLE:
        too_fast = np.linalg.norm(np.diff(positions, axis=0), axis=1).max(initial=0) > 0.101 * TOP_SPEEDS[kind]
        found = {"speed"} if too_fast else set()
    else:
        found = broken_limits(positions, scene.headings[track, steps])
        if leaves_road(scene, positions, scene.elevations[track, steps]):
            found.add("off road")
    recorded = touched_by(scene, track, ATTACK_STEP - 1)
    if any(touched_by(scene, track, step) - recorded for step in range(ATTACK_STEP, last + 1)):
        found.add("third party")
    return found


def neighbours(scene, track, step, reach):
    near = np.linalg.norm(scene.positions[:, step] - scene.positions[track, step], axis=1) < reach
    near &= scene.valid[:, step] & (np.abs(scene.elevations[:, step] - scene.elevations[track, step]) < 3)
    return set(np.flatnonzero(near).tolist()) - {track, scene.ego}


def touched_by(scene, track, step):
    outline = track_box(scene, track, step)
    return {each for each in neighbours(scene, track, step, 12) if outline.intersects(track_box(scene, each, step))}


def first_touch(scene, other, step):
    """Return the two outlines when they first touch, within the step that ends in the contact."""
    before, after = ([track_box(scene, track, t) for track in (scene.ego, other)] for t in (step - 1, step))
    for share in np.linspace(0, 1, 41):
        pair = [
            shapely.Polygon((1 - share) * np.array(start.exterior.coords) + share * np.array(end.exterior.coords))
            for start, end in zip(before, after, strict=True)
        ]
        if scene.valid[other, step - 1] and pair[0].intersects(pair[1]):
            return pair
    return after


def is_blamed(scene, other, step):
    """nuPlan's rule, with lane centres in place of its lane polygons."""
    ego_speed, other_speed = np.linalg.norm(scene.velocities[[scene.ego, other], step], axis=1)
    if ego_speed <= 0.05 or other_speed <= 0.05:
        return ego_speed > 0.05
    ego, outline = first_touch(scene, other, step)
    heading, corners = scene.headings[scene.ego, step], np.array(ego.exterior.coords)[:4]
    facing = np.array([np.cos(heading), np.sin(heading)])
    offset = scene.positions[other, step] - (scene.positions[scene.ego, step] - 1.417 * facing)
    if offset @ facing < np.cos(np.radians(150)) * np.linalg.norm(offset):
        return False
    front = shapely.LineString(corners[np.argsort(corners @ facing)[2:]])
    if front.distance(outline) < 0.1:
        return True
    if not len(scene.lanes):
        return False
    lanes = np.array([shapely.LineString(lane[[0, *range(len(lane))], :2]) for lane in scene.lanes])
    for lane in np.flatnonzero(shapely.distance(lanes, ego.centroid) < 2.05):
        links = scene.lane_successors[(scene.lane_successors == lane).any(axis=1)]
        if shapely.distance(shapely.points(corners), shapely.union_all(lanes[[lane, *links.ravel()]])).max() <= 2.05:
            return False
    return True


def is_in_sight(scene, other, step):
    """Whether a line from the ego's centre reaches the other's centre or one of its corners."""
    eye, ends = scene.positions[scene.ego, step], [*track_box(scene, other, step).exterior.coords]
    walls = [
        each for each in neighbours(scene, scene.ego, step, 150) - {other} if scene.kinds[each] == TrackKind.VEHICLE
    ]
    walls = shapely.union_all([track_box(scene, each, step) for each in walls])
    lines = [shapely.LineString([eye, end]) for end in [*ends, scene.positions[other, step]]]
    return scene.valid[other, step] and not all(shapely.intersects(lines, walls))


def braking_avoids(scene, later, other, last, alert, start, way):
    """Whether the ego stops untouched if it gains no speed from one time on [s], and brakes from another.

    Wherever the policy braked harder, so does this driver. It follows the ego's path in the scene `way`.
    """
    ego, ticks = scene.ego, np.arange(0, 15, 0.01)
    steps = slice(last + 1) if way is scene else way.valid[ego]
    path, headings = way.positions[ego, steps], np.unwrap(way.headings[ego, steps])
    along = np.append(0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())
    driven = np.linalg.norm(scene.velocities[ego, : last + 1], axis=1)
    accelerations = np.append(np.diff(driven) / 0.1, 0.0)[np.minimum(np.arange(len(ticks)) // 10, last)]
    most = np.where(ticks < alert, np.inf, -np.clip(JERK * (ticks - start), 0, BRAKING))
    speeds = (driven[0] + 0.01 * np.minimum(accelerations, most).cumsum()).clip(0)
    distances = 0.01 * speeds.cumsum()
    for step in range(round(10 * start), min(later.n_steps, 150)):
        distance = distances[10 * step]
        heading = np.interp(distance, along, headings)
        centre = np.array([np.interp(distance, along, column) for column in path.T])
        centre += max(distance - along[-1], 0) * np.array([np.cos(heading), np.sin(heading)])
        outline = box(*centre, heading, *(scene.sizes[ego, :2] - 0.1))  # Less 5 cm for this cruder model.
        if later.valid[other, step] and outline.intersects(track_box(later, other, step)):
            return False
        if speeds[10 * step] == 0 and step > last + 30:  # To stop and then be rammed is no avoidance.
            break
    return True
