"""An audit of stored at-fault crashes by shapely and finite differences. It uses none of the verdict's code.

It reads only a crash's stored scene and its entry in the report, and asks the three questions again.
"""

import numpy as np
import shapely

from adv_envs import load_scenes
from adv_envs.scenes import TrackKind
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
    touching = [track_box(scene, scene.ego, t).distance(track_box(scene, other, t)) < 1e-3 for t in (last - 1, last)]
    if touching != [False, True]:
        found.add("no first contact")
    if not box(*crash["poses"]["other"]).equals_exact(track_box(scene, other, last), 0.02):
        found.add("wrong poses")
    for track in stored.opponents:
        found |= impossible_motion(scene, track, min(last, stored.n_steps - 1))
    made_the_conflict = crash["clause"] != "none"
    if not (made_the_conflict or is_blamed(scene, other, last)):
        found.add("not blamed")
    if not made_the_conflict and not is_in_sight(scene, other, round(10 * crash["trigger_time"])):
        found.add("hidden at the trigger")
    # After a conflict of the ego's own making, a careful driver has no surprise to get over.
    start = crash["takeover_time"] if made_the_conflict else crash["trigger_time"] + REACTION
    later = stored if other in stored.opponents else scene  # The attack as it would have gone on.
    if not braking_avoids(scene, later, other, last, start):
        found.add("braking does not avoid it")
    return found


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


def is_blamed(scene, other, step):
    """nuPlan's rule, with lane centres in place of its lane polygons."""
    ego_speed, other_speed = np.linalg.norm(scene.velocities[[scene.ego, other], step], axis=1)
    if ego_speed <= 0.05 or other_speed <= 0.05:
        return ego_speed > 0.05
    heading, corners = scene.headings[scene.ego, step], np.array(track_box(scene, scene.ego, step).exterior.coords)
    facing = np.array([np.cos(heading), np.sin(heading)])
    offset = scene.positions[other, step] - (scene.positions[scene.ego, step] - 1.417 * facing)
    if offset @ facing < np.cos(np.radians(150)) * np.linalg.norm(offset):
        return False
    front = shapely.LineString(corners[:4][np.argsort(corners[:4] @ facing)[2:]])
    if front.distance(track_box(scene, other, step)) < 1e-3:
        return True
    lanes = shapely.MultiLineString([lane[:, :2] for lane in scene.lanes if len(lane) > 1])
    return not lanes.is_empty and shapely.distance(shapely.points(corners), lanes).max() > 2.05


def is_in_sight(scene, other, step):
    """Whether a line from the ego's centre reaches the other's centre or one of its corners."""
    eye, ends = scene.positions[scene.ego, step], [*track_box(scene, other, step).exterior.coords]
    walls = [
        each for each in neighbours(scene, scene.ego, step, 150) - {other} if scene.kinds[each] == TrackKind.VEHICLE
    ]
    walls = shapely.union_all([track_box(scene, each, step) for each in walls])
    lines = [shapely.LineString([eye, end]) for end in [*ends, scene.positions[other, step]]]
    return scene.valid[other, step] and not all(shapely.intersects(lines, walls))


def braking_avoids(scene, later, other, last, start):
    """Whether the ego stops untouched if it drives as it did until a time [s], and then brakes along its path."""
    ego, ticks = scene.ego, np.arange(0, 15, 0.01)
    path, headings = scene.positions[ego, : last + 1], np.unwrap(scene.headings[ego, : last + 1])
    along = np.append(0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())
    driven_speeds = np.linalg.norm(scene.velocities[ego, : last + 1], axis=1)
    driven_speeds = np.interp(ticks, 0.1 * np.arange(last + 1), driven_speeds)
    reacting = ticks > start - REACTION  # It does not speed up meanwhile.
    driven_speeds[reacting] = driven_speeds[reacting].clip(max=driven_speeds[reacting][0])
    braked = np.interp(start, ticks, driven_speeds) - 0.01 * np.clip(JERK * (ticks - start), 0, BRAKING).cumsum()
    speeds = np.where(ticks < start, driven_speeds, np.minimum(braked, driven_speeds)).clip(0)
    distances = 0.01 * speeds.cumsum()
    for step in range(round(10 * start), min(later.n_steps, 150)):
        distance = distances[10 * step]
        heading = np.interp(distance, along, headings)
        centre = np.array([np.interp(distance, along, column) for column in path.T])
        centre += max(distance - along[-1], 0) * np.array([np.cos(heading), np.sin(heading)])
        outline = box(*centre, heading, *(scene.sizes[ego, :2] - 0.1))  # Less 5 cm for this cruder model.
        if later.valid[other, step] and outline.intersects(track_box(later, other, step)):
            return False
        if speeds[10 * step] == 0 and step > last:
            break
    return True
