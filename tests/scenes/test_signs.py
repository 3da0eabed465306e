"""Stop and yield signs, from each format's files to a scene and back."""

import dataclasses
import json
import pickle

import pytest

from adv_envs import export_scenes, load_scenes
from adv_envs.scenes import AreaKind, LaneKind
from adv_envs.scenes.cropping import crop_scene
from adv_envs.scenes.formats.lanelet.reader import read_map
from adv_envs.scenes.formats.scenarionet.writer import to_description
from tests.scenes.formats.test_lanelet import relation, tags_xml, way, write_map
from tests.scenes.formats.test_waymo import double, framed, integer, load, nested, scenario
from tests.scenes.test_opendrive import map_of, numbers, validate
from tests.support import lines, make_scene, straight

pytestmark = pytest.mark.filterwarnings("ignore:.*no road edges")

# An approach, two lanes abreast that begin at x = 50, an oncoming lane, and one far away.
LANES = [(0, 0), (50, 0)], [(50, 0), (70, 0)], [(50, 3.5), (70, 3.5)], [(50, 7), (0, 7)], [(0, 500), (9, 500)]
NAMES = [f"SURFACE_STREET{lane}" for lane in range(5)]


def street(**fields):
    return make_scene(straight(0, 0, 5), lanes=lines(LaneKind.SURFACE_STREET, *LANES), **fields)


def test_a_waymo_stop_sign_names_its_lanes(tmp_path):
    position = nested(2, double(1, 0.0), double(2, -3.0))
    sign = nested(8, integer(1, 11), nested(7, integer(1, 9), integer(1, 77), position))
    assert load(tmp_path, framed(scenario() + sign))[0].stop_lanes == ("9",)


@pytest.mark.parametrize(("listed", "lanes"), [([NAMES[3]], [3]), ([], []), (None, [1, 2])])
def test_a_scenarionet_stop_sign_binds_the_lanes_that_it_lists_or_else_those_beside_it(tmp_path, listed, lanes):
    description = to_description(street())
    del description["metadata"]["adv_drive"]
    sign = {"type": "STOP_SIGN", "position": [49.0, -4.0, 0.0]}
    description["map_features"]["sign"] = sign if listed is None else sign | {"lane": listed}
    (tmp_path / "scene.pkl").write_bytes(pickle.dumps(description))
    assert load_scenes(tmp_path)[0].stop_lanes == tuple(NAMES[lane] for lane in lanes)


def test_a_gpudrive_stop_sign_binds_the_lanes_that_begin_on_its_left(tmp_path):
    def points(line):
        return [{"x": float(x), "y": float(y)} for x, y in line]

    car = {"position": points(straight(0, 0, 5)), "velocity": points([(5, 0)] * 91), "heading": [0.0] * 91}
    car |= {"valid": [True] * 91, "type": "vehicle", "length": 4.0, "width": 2.0, "is_sdc": True}
    roads = [{"type": "lane", "id": lane, "geometry": points(line)} for lane, line in enumerate(LANES)]
    roads.append({"type": "stop_sign", "geometry": points([(49, -4)])})
    (tmp_path / "scene.json").write_text(json.dumps({"objects": [car], "roads": roads}))
    assert load_scenes(tmp_path)[0].stop_lanes == ("1", "2")


@pytest.mark.parametrize(
    ("subtype", "code", "line_at", "stops", "yields"),
    [
        ("right_of_way", "usR1-1", 50, ("22",), ()),
        ("right_of_way", "de205", 50, (), ("22",)),
        ("right_of_way", "de205", 1, (), ("21",)),
        ("right_of_way", None, 50, (), ()),
        ("all_way_stop", None, None, ("22",), ()),
        ("traffic_sign", "stop_sign", 50, ("22",), ()),
        ("traffic_sign", "de274", 50, (), ()),
    ],
)
def test_a_lanelet_rule_binds_the_lanes_that_begin_at_its_line(tmp_path, subtype, code, line_at, stops, yields):
    ways = {f"{x}{y + 2}": way([(x - 50, y), (x, y)]) for x in (50, 100) for y in (-2, 2)}
    members = {"yield": 21}
    if code:
        ways["7"], members["refers"] = way([(50, -4), (51, -4)], {"type": "traffic_sign", "subtype": code}), 7
    if line_at:
        ways["8"], members["ref_line"] = way([(line_at, -2), (line_at, 2)], {"type": "stop_line"}), 8
    listed = "".join(f'<member role="{role}" ref="{ref}"/>' for role, ref in members.items())
    rule = f'<relation id="30">{listed}{tags_xml({"type": "regulatory_element", "subtype": subtype})}</relation>'
    fields = read_map(write_map(tmp_path, ways, [relation(21, 504, 500, rule=30), relation(22, 1004, 1000), rule]))
    assert (fields["stop_lanes"], fields["yield_lanes"]) == (stops, yields)


def test_signs_survive_cropping_and_exports(tmp_path):
    scene = street(stop_lanes=(NAMES[4], NAMES[1]), yield_lanes=(NAMES[2],))
    assert (crop_scene(scene)[0].stop_lanes, crop_scene(scene)[0].yield_lanes) == ((NAMES[1],), (NAMES[2],))
    posted = dataclasses.replace(scene, id="posted", areas=lines(AreaKind.STOP_SIGN, [(49, -4)], [(0, 496)]))
    folder = export_scenes([scene, posted], tmp_path / "out")
    for _ in ("from the files", "from the cache"):
        assert list(load_scenes(folder)) == [scene, posted]
    features = to_description(posted)["map_features"]
    assert [features[name]["lane"] for name in posted.areas.ids] == [[NAMES[1]], [NAMES[4]]]


def test_opendrive_has_the_signs_that_are_known_only_by_their_lanes():
    road_map = map_of(street(stop_lanes=(NAMES[1],), yield_lanes=(NAMES[4],)))
    validate(road_map)
    assert [signal.get("type") for signal in road_map.iter("signal")] == ["206", "205"]
    assert numbers(road_map.find(".//signal[@type='205']"), "s") == pytest.approx([0])
