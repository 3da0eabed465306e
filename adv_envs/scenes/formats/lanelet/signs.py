"""The stop and yield signs of a Lanelet2 map."""

import collections
from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely

from adv_envs.scenes.formats.lanelet.lanes import Nodes, points_of
from adv_envs.scenes.formats.lanelet.osm import Osm, Relation
from adv_envs.scenes.polylines import Polylines

# The field of `Scene` for each sign's code.
_FIELDS = {
    **dict.fromkeys(("usr1-1", "de206", "stop_sign"), "stop_lanes"),
    **dict.fromkeys(("usr1-2", "de205", "yield_sign"), "yield_lanes"),
}


def signed_lanes(osm: Osm, nodes: Nodes, lanes: Polylines, successors: list[tuple[int, int]]) -> dict[str, Any]:
    """Return `stop_lanes` and `yield_lanes`, as arguments of `Scene`.

    A rule names the lanelet that leads up to its line, whereas a scene names the lanes that begin there.
    """
    index, n_entries = {name: lane for lane, name in enumerate(lanes.ids)}, collections.Counter[int]()
    exits = collections.defaultdict(list)
    for source, target in successors:
        exits[source].append(target)
        n_entries[target] += 1
    found: dict[str, list[str]] = {field: [] for field in _FIELDS.values()}
    for field, name, line in _bound_lanelets(osm, nodes):
        if name not in index:
            continue
        lane = index[name]
        to_start, to_end = shapely.distance(shapely.points(lanes[lane][[0, -1], :2]), line)
        # A sign on a lane that others lead into would bind their traffic too.
        is_at_start = to_start < to_end or any(n_entries[after] > 1 for after in exits[lane])
        found[field] += [lanes.ids[each] for each in ([lane] if is_at_start else exits[lane])]
    return {field: tuple(names) for field, names in found.items()}


def _bound_lanelets(osm: Osm, nodes: Nodes) -> Iterator[tuple[str, str, shapely.MultiPoint]]:
    """Yield the field of a sign, the id of a lanelet that it binds, and its lines' points, of which there may be none.

    A lanelet with a traffic light is left out, since the light outranks the sign.
    """
    users, lit = collections.defaultdict(list), set()
    for name, lanelet in osm.relations.items():
        for rule_name in lanelet.having_role("regulatory_element"):
            users[rule_name].append(name)
            if rule_name in osm.relations and osm.relations[rule_name].tags.get("subtype") == "traffic_light":
                lit.add(name)
    for name, rule in osm.relations.items():
        if field := _field_of(rule, osm):
            ways = [osm.ways[way].nodes for way in rule.having_role("ref_line") if way in osm.ways]
            ends = [node for way in ways for node in way[:1] + way[-1:] if node in nodes]
            line = shapely.MultiPoint(np.reshape(points_of(ends, nodes), (-1, 3))[:, :2])
            bound = users[name] if rule.tags["subtype"] == "traffic_sign" else rule.having_role("yield")
            yield from ((field, lanelet, line) for lanelet in bound if lanelet not in lit)


def _field_of(rule: Relation, osm: Osm) -> str | None:
    """Return the field for a rule's sign. A right of way without a sign, as for a left turn, has none."""
    if rule.tags.get("subtype") == "all_way_stop":
        return "stop_lanes"
    if rule.tags.get("subtype") not in ("right_of_way", "traffic_sign"):
        return None
    codes = [osm.ways[way].tags.get("subtype", "") for way in rule.having_role("refers") if way in osm.ways]
    other_sign = "yield_lanes" if codes and rule.tags["subtype"] == "right_of_way" else None
    return next(filter(None, (_FIELDS.get(code.strip().lower()) for code in codes)), other_sign)
