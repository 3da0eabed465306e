"""The kernels and the fields of the observation layout "risks". Each value is a measure divided by its scale."""

import math

import numpy as np

from adv_envs._support.arrays import FloatArray, IntArray, Record, Records
from adv_envs._support.jit import kernel
from adv_envs._support.simd import WIDTH, largest_size, pop_bit, stack_zeros
from adv_envs.sim.contact import solid_lines
from adv_envs.sim.geometry import norm, on_same_level, to_frame, wrap_angle
from adv_envs.sim.map.blocks import BATCH, blocks_near
from adv_envs.sim.map.lights import gap_to_stop_line
from adv_envs.sim.map.routes import ego_route, point_at
from adv_envs.sim.sensors import nearest, rays, risks
from adv_envs.sim.sensors.layout import Field
from adv_envs.sim.sensors.object_layout import OBJECT_RANGE
from adv_envs.sim.sensors.risks import BOX_ROWS, CONTACT, N_SAMPLES, N_TIMES, NEARNESS, RISK_ROWS
from adv_envs.sim.sensors.viewpoint import locate_other
from adv_envs.sim.state import DT, EGO, Packed, Worlds

RISK_LAYOUT = "risks"
LIMIT = 4.0  # Values are clipped to this size.

_BEND_DISTANCES = (2.0, 5.0, 9.0, 14.0, 21.0, 30.0, 42.0)  # m ahead, along the route
_BEND_SIDEWAYS = 3.0  # m/s^2, at which `bend_braking` takes a bend
_EDGE_RANGE = 10.0  # m
_EDGE_FAN = rays.line_angles(12, math.pi / 2)
_N_EDGE_LINES, _N_THREATS = len(_EDGE_FAN), 3
_cast_edges = rays.block_caster(_EDGE_FAN)
_AHEAD, _VULNERABLE, _BEHIND, _N_GROUPS = range(4)
_RISK_BOUND = 2  # No risk is so large. A ranking puts the least first, so it holds what a risk lacks to this.
_RISK_SIZE = RISK_ROWS * WIDTH

# For each field, its number of values, and the measure that a 1 stands for.
_FIELDS = {
    "speed": (1, 8.0),
    "is_slow": (1, 1.0),
    "acceleration": (1, 3.0),
    "smoothed_acceleration": (1, 3.0),
    "sideways_acceleration": (1, 3.0),
    "yaw_rate": (1, 0.5),
    "route_offset": (1, 0.7),
    "heading_error": (1, 0.2),
    "route_end": (1, 1.0),
    "over_limit": (1, 3.0),
    "stop_line": (1, 1.0),
    "stop_line_braking": (1, 3.0),
    "bend_braking": (1, 2.0),
    "bends": (len(_BEND_DISTANCES), 0.5),
    "edges": (2 * _N_EDGE_LINES, 0.5),
    "risks": (_N_GROUPS * _RISK_SIZE, 0.5),
    "threat_risk": (_N_THREATS, 0.5),
    "threat_is_vulnerable": (_N_THREATS, 1.0),
    **dict.fromkeys(("threat_x", "threat_y"), (_N_THREATS, 0.5)),
    **dict.fromkeys(("threat_vx", "threat_vy"), (_N_THREATS, 4.0)),
    **dict.fromkeys(("threat_ax", "threat_ay"), (_N_THREATS, 2.0)),
}
ROW = np.dtype([(name, "f4", (size,) if size > 1 else ()) for name, (size, _) in _FIELDS.items()])
_SCALES = np.array([scale for size, scale in _FIELDS.values() for _ in range(size)], np.float32)
_FACTORS, SIZE = 1 / _SCALES, len(_SCALES)
_STARTS = np.cumsum([0, *(size for size, _ in _FIELDS.values())]).tolist()
RISK_FIELDS = {
    name: Field(slice(start, start + size), scale, signed=False)
    for (name, (size, scale)), start in zip(_FIELDS.items(), _STARTS, strict=False)
}


@kernel
def observe_egos(
    begin: int,
    end: int,
    packed: Packed,
    worlds: Worlds,
    chosen: IntArray,
    motions: Records,
    rows: Records,
    out: FloatArray,
) -> None:
    """Write the observations of the egos in the chosen worlds. `rows` is `out`, which holds zeros, viewed as ROWs."""
    for i in range(begin, end):
        w = chosen[i]
        ego = worlds.actors[w, EGO]
        _observe_from(packed, worlds, w, EGO, ego, ego_route(packed, worlds.state[w]), motions[w], rows[i])
        _scale(out[i])


@kernel
def observe_other(
    packed: Packed,
    worlds: Worlds,
    w: int,
    me: int,
    spare: Records,
    spare_route: Records,
    motions: Records,
    rows: Records,
    out: FloatArray,
) -> None:
    """Write into the first row what another actor observes. `spare` is room for one ACTOR."""
    spare[0] = worlds.actors[w, me]
    route = locate_other(packed, worlds, w, spare[0], spare_route)
    _observe_from(packed, worlds, w, me, spare[0], route, motions[w], rows[0])
    _scale(out[0])


@kernel
def _scale(values: FloatArray) -> None:
    for slot in range(SIZE):
        values[slot] = min(max(values[slot] * _FACTORS[slot], np.float32(-LIMIT)), np.float32(LIMIT))


@kernel
def _observe_from(
    packed: Packed, worlds: Worlds, w: int, me: int, car: Record, route: Records, motions: Records, row: Record
) -> None:
    world = worlds.state[w]
    _describe_self(car, motions[me], route, world.side, row)
    _describe_route(packed, world, car, route, row)
    _describe_edges(packed, world, car, row)
    _describe_others(worlds.actors[w, : world.n_actors], motions, me, car, route, world.side, row)


@kernel
def _describe_self(car: Record, motion: Record, route: Records, side: float, row: Record) -> None:
    speed = norm(car.vx, car.vy)
    row.speed, row.is_slow, row.acceleration = speed, max(1 - speed / 3, 0.0), car.acceleration
    forward, left = to_frame(car, motion.ax, motion.ay)
    row.smoothed_acceleration, row.sideways_acceleration, row.yaw_rate = forward, side * left, side * car.turn / DT
    row.route_offset = -side * car.lateral
    row.heading_error = side * wrap_angle(route[car.cursor].heading - car.heading)


@kernel
def _describe_route(packed: Packed, world: Record, car: Record, route: Records, row: Record) -> None:
    speed, length, limit = norm(car.vx, car.vy), route[-1].along, route[car.cursor].limit
    row.route_end = 20 / (10 + max(length - car.along, 0.0))
    row.over_limit = max(speed - limit + 3, 0.0) if limit > 0 else 0.0
    gap = max(gap_to_stop_line(packed, world, car, length), 0.0) if car.row >= 0 else math.inf
    row.stop_line, row.stop_line_braking = 10 / (5 + gap), speed * speed / (2 * gap + 0.5)
    cursor, heading, distance_before, braking = car.cursor, route[car.cursor].heading, 0.0, 0.0
    for place, distance in enumerate(_BEND_DISTANCES):
        _, _, cursor = point_at(route, cursor, car.along + distance)
        turn, heading = wrap_angle(route[cursor].heading - heading), route[cursor].heading
        row.bends[place] = world.side * turn
        squared_bend_speed = _BEND_SIDEWAYS * (distance - distance_before) / max(abs(turn), 1e-3)
        braking, distance_before = max(braking, (speed * speed - squared_bend_speed) / (2 * distance + 4)), distance
    row.bend_braking = braking


@kernel
def _describe_edges(packed: Packed, world: Record, car: Record, row: Record) -> None:
    hits = stack_zeros(_N_EDGE_LINES, 2)
    bounds, blocks = solid_lines(packed, packed.index[world.scene])
    for batch in range(0, len(bounds), BATCH):
        near = blocks_near(bounds, batch, car.x, car.y, _EDGE_RANGE)
        while near:
            place, near = pop_bit(near)
            _cast_edges(hits, blocks[batch * WIDTH + place], car.x, car.y, car.z, car.cos, car.sin, world.side)
    for line in range(_N_EDGE_LINES):
        for end in range(2):
            row.edges[line + end * _N_EDGE_LINES] = max(largest_size(hits[line, end]) - 1 / _EDGE_RANGE, 0.0)


@kernel
def _describe_others(
    actors: Records, motions: Records, me: int, car: Record, route: Records, side: float, row: Record
) -> None:
    boxes, risk = stack_zeros(N_TIMES, BOX_ROWS), stack_zeros(1, RISK_ROWS)[0]
    samples = stack_zeros(1, N_SAMPLES)[0]
    risks.lay_out_manoeuvres(car, samples, risks.sample_route(car, route, samples), side, boxes)
    reach = risks.reach_of(car, samples)
    ranking = nearest.empty_ranking()
    nearest.clear(ranking, math.sqrt(_RISK_BOUND))
    for slot in range(len(actors)):
        other = actors[np.uintp(slot)]
        if not ((slot != me) & other.valid & risks.may_come_near(car, reach, other, motions[slot])):
            continue
        squared = (other.x - car.x) ** 2 + (other.y - car.y) ** 2
        if squared > OBJECT_RANGE**2 or not on_same_level(other.z - car.z, squared):
            continue
        for place in range(WIDTH):
            risk[CONTACT, place] = risk[NEARNESS, place] = 0.0
        risks.measure_risk(boxes, car.half_width, other, motions[slot], risk)
        if largest_size(risk[NEARNESS]) > 0:
            start, total = _RISK_SIZE * _group(car, other), np.float32(0)
            for place in range(WIDTH):
                total += risk[NEARNESS, place]
                for kind in range(RISK_ROWS):
                    index = start + kind * WIDTH + place
                    row.risks[index] = max(row.risks[index], risk[kind, place])
            nearest.offer(ranking, float(_RISK_BOUND - total / WIDTH), slot)
    for place in range(_N_THREATS):
        slot = nearest.index_at(ranking, place)
        if slot == nearest.NOBODY:
            return
        threat = _RISK_BOUND - nearest.squared_distance_at(ranking, place)
        _describe_threat(car, actors[np.uintp(slot)], motions[slot], threat, side, row, place)


@kernel
def _group(car: Record, other: Record) -> int:
    if risks.is_vulnerable(other):
        return _VULNERABLE
    is_behind = to_frame(car, other.x - car.x, other.y - car.y)[0] < -car.half_length
    return _BEHIND if is_behind else _AHEAD


@kernel
def _describe_threat(
    car: Record, other: Record, motion: Record, risk: float, side: float, row: Record, place: int
) -> None:
    # The values fade with the risk, so that they do not jump when a road user enters the list.
    weight = min(4 * risk, 1.0)
    row.threat_risk[place], row.threat_is_vulnerable[place] = risk, weight * risks.is_vulnerable(other)
    x, y = to_frame(car, other.x - car.x, other.y - car.y)
    row.threat_x[place], row.threat_y[place] = weight * x / (abs(x) + 10), weight * side * y / (abs(y) + 4)
    vx, vy = to_frame(car, other.vx - car.vx, other.vy - car.vy)
    row.threat_vx[place], row.threat_vy[place] = weight * vx, weight * side * vy
    ax, ay = to_frame(car, motion.ax, motion.ay)
    row.threat_ax[place], row.threat_ay[place] = weight * ax, weight * side * ay
