"""One whole scenario: the ego drives against the opponent's plan, and the run is measured."""

import math

from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs.goose.motion import Designs
from adv_envs.sim.contact import solid_lines
from adv_envs.sim.control import idm
from adv_envs.sim.dynamics.vehicle import HALF_LENGTH, HALF_WIDTH
from adv_envs.sim.geometry import LEVEL_GAP, box_gap, clip, norm, on_same_level, turn_between
from adv_envs.sim.map.blocks import off_road_share
from adv_envs.sim.map.routes import ego_row, project, route_of
from adv_envs.sim.plans import OPPONENT_PLAN
from adv_envs.sim.state import DT, Packed, Worlds, copy_pose

MEASURE_NAMES = (
    *("min_gap", "min_ttc", "max_accel", "max_yaw_rate", "max_reverse", "max_offset", "final_offset", "lead"),
    *("ego_braking", "others_gap", "off_road", "blocker_ttc"),
)
_GAP, _TTC, _ACCEL, _YAW_RATE, _REVERSE, _OFFSET, _FINAL_OFFSET, _LEAD = range(8)
_BRAKING, _OTHERS_GAP, _OFF_ROAD, _BLOCKER_TTC = range(8, 12)
MAX_GAP = 50.0  # m
MAX_TTC = 10.0  # s
_NEAR = 4  # segments of the route on each side of the last place
_FULL_SEARCH_EVERY = 10  # steps; the opponent may come near another part of the route


@kernel
def simulate(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    designs: Designs,
    chosen: IntArray,
    corridors: tuple[Records, Records, IntArray],
    by_idm: bool,
    first_free_step: int,
) -> None:
    """Measure the chosen worlds. Unless the ego is driven `by_idm`, its trail is already there.

    The limits of the opponent's motion are measured from `first_free_step` on.
    """
    index, occupants, starts = corridors
    for w in chosen[begin:end]:
        world, design, out = worlds.state[w], designs.state[w], designs.measures[w]
        scene, row, corridor = packed.index[world.scene], ego_row(packed, world), index[world.scene]
        plan, trail, ego = worlds.plans[w, OPPONENT_PLAN, : scene.n_steps], worlds.trails[w], designs.egos[w]
        on_path = occupants[corridor.occupants :][
            starts[corridor.starts + world.ego_choice] : starts[corridor.starts + world.ego_choice + 1]
        ]
        copy_pose(packed.log[scene.log + row], ego)
        design.n_frames = _run(route_of(packed, scene, row), on_path, design, plan, ego, trail, by_idm, out)
        _measure_limits(plan[first_free_step:], out)
        played, tracks = plan[: design.n_frames], packed.tracks[scene.tracks :][: scene.n_tracks]
        nearest = _gap_to_others(packed.log[scene.log :], tracks, row, design, played)
        out[_OTHERS_GAP], design.other_row, design.other_step = nearest
        bounds, blocks = solid_lines(packed, scene)
        out[_OFF_ROAD] = off_road_share(bounds, blocks, played, design.half_length, design.half_width)


@kernel
def measure_contact(plan: Records, trail: Records, design: Record, first_free_step: int, out: FloatArray) -> None:
    """Measure only the gap to an ego's trail and the opponent's limits, at a fraction of the cost of `simulate`."""
    least, design.n_frames = MAX_GAP, 0
    for step in range(len(plan)):
        if least <= 0 or (step and not trail[step].valid):
            break
        least, design.n_frames = min(least, _gap_between(trail[step], plan[step], design)), step + 1
    out[_GAP] = max(least, 0.0)
    _measure_limits(plan[first_free_step:], out)


@kernel
def _gap_between(ego: Record, opponent: Record, design: Record) -> float:
    if not on_same_level(opponent.z - ego.z, (opponent.x - ego.x) ** 2 + (opponent.y - ego.y) ** 2):
        return MAX_GAP
    return box_gap(ego, HALF_LENGTH, HALF_WIDTH, opponent, design.half_length, design.half_width)


@kernel
def _run(
    route: Records,
    occupants: Records,
    design: Record,
    plan: Records,
    ego: Record,
    trail: Records,
    by_idm: bool,
    out: FloatArray,
) -> int:
    """Play the frames up to the first contact, and return their number."""
    out[_TTC] = out[_BLOCKER_TTC] = MAX_TTC
    out[_BRAKING] = out[_OFFSET] = 0.0
    ego.cursor, ego.along, ego.lateral = 0, 0.0, 0.0
    cursor, next_occupant, speed, least = 0, 0, norm(ego.vx, ego.vy), math.inf
    for step in range(len(plan)):
        if step and by_idm:
            idm.slide(route, ego)
        elif step and trail[step].valid:
            copy_pose(trail[step], ego)
            ego.cursor, ego.along, ego.lateral = project(route, ego.cursor - _NEAR, ego.cursor + _NEAR, ego.x, ego.y)
        elif step:
            return step
        copy_pose(ego, trail[step])
        out[_BRAKING], speed = max(out[_BRAKING], (speed - norm(ego.vx, ego.vy)) / DT), norm(ego.vx, ego.vy)

        other, reach = plan[step], len(route) if step % _FULL_SEARCH_EVERY == 0 else _NEAR
        cursor, along, lateral = project(route, cursor - reach, cursor + reach, other.x, other.y)
        out[_OFFSET], out[_FINAL_OFFSET] = max(out[_OFFSET], abs(lateral)), abs(lateral)
        gap = _gap_between(ego, other, design)
        if gap < least:
            least, out[_GAP], out[_LEAD] = gap, clip(gap, 0.0, MAX_GAP), along - ego.along
        if gap <= 0:
            out[_TTC] = 0.0
            return step + 1

        headway, closing = math.inf, 0.0  # The bumper gap to the nearest on the path, and how fast it shrinks.
        in_lane = abs(lateral - ego.lateral) < HALF_WIDTH + design.half_width
        if in_lane and along > ego.along and abs(other.z - route[cursor].z) <= LEVEL_GAP:
            headway = along - ego.along - HALF_LENGTH - design.half_length
            closing = speed - other.vx * route[cursor].cos - other.vy * route[cursor].sin
            out[_TTC] = min(out[_TTC], _time_to_collision(headway, closing))
        while next_occupant < len(occupants) and occupants[next_occupant].step == step:
            occupant = occupants[next_occupant]
            next_occupant += 1
            in_lane = abs(occupant.lateral - ego.lateral) < HALF_WIDTH + occupant.width
            if in_lane and occupant.track != design.opponent and occupant.along > ego.along:
                clear = occupant.along - ego.along - HALF_LENGTH - occupant.length
                if occupant.track == design.blocker:
                    out[_BLOCKER_TTC] = min(out[_BLOCKER_TTC], _time_to_collision(clear, speed - occupant.speed))
                if clear < headway:
                    headway, closing = clear, speed - occupant.speed
        ego.acceleration = idm.idm_acceleration(speed, design.top_speed, headway, closing)
    return len(plan)


@kernel
def _time_to_collision(gap: float, closing_speed: float) -> float:
    return max(gap, 0.0) / closing_speed if closing_speed > 0 else MAX_TTC


@kernel
def _measure_limits(plan: Records, out: FloatArray) -> None:
    change = turn = reverse = 0.0
    for step in range(len(plan)):
        pose, before = plan[step], plan[max(step - 1, 0)]
        change = max(change, (pose.vx - before.vx) ** 2 + (pose.vy - before.vy) ** 2)
        turn = max(turn, abs(turn_between(before, pose)))
        reverse = max(reverse, -(pose.vx * pose.cos + pose.vy * pose.sin))
    out[_ACCEL], out[_YAW_RATE], out[_REVERSE] = math.sqrt(change) / DT, turn / DT, reverse


@kernel
def _gap_to_others(log: Records, tracks: Records, ego: int, design: Record, plan: Records) -> tuple[float, int, int]:
    """Return the opponent's least gap to a third party, with that one's row (or -1) and the step."""
    least, nearest, when = MAX_GAP, -1, 0
    for step in range(len(plan)):
        pose, poses = plan[step], log[step * len(tracks) :]
        for row in range(len(tracks)):
            other, track = poses[row], tracks[row]
            squared = (other.x - pose.x) ** 2 + (other.y - pose.y) ** 2
            # Along one of a box's axes the centres are at least their distance / sqrt(2) apart.
            reach = least + design.half_length + track.half_length + track.half_width
            if squared > 2 * reach * reach or not other.valid or row == ego or track.track == design.opponent:
                continue
            if on_same_level(other.z - pose.z, squared):
                gap = box_gap(pose, design.half_length, design.half_width, other, track.half_length, track.half_width)
                if gap < least:
                    least, nearest, when = gap, row, step
        if least <= 0:
            break
    return max(least, 0.0), nearest, when
