import dataclasses

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import adv_algos
from adv_algos.campaign import result_files, wording
from adv_algos.campaign.clips import Motion, map_lines
from adv_algos.campaign.records import IncidentKind
from adv_algos.pages.packing import unpack
from adv_algos.pages.rendering import percent
from adv_envs.analysis.blame.terms import Cause, Clause, Situation
from adv_envs.scenes import EdgeKind, LaneKind, Lights, LightState
from tests.campaign.support import Idle, cruise
from tests.support import lines, make_scene, straight


def values_of(motion):
    """Return the rows of a motion's poses, in SI units."""
    count = len(range(motion["first"], motion["last"], motion["stride"])) + 1
    return np.array([np.cumsum([*row, *[0] * count])[:count] for row in motion["poses"]]) / 100


@given(st.lists(st.tuples(*[st.floats(-500, 500)] * 4), min_size=1, max_size=30))
def test_a_motion_keeps_every_state_to_half_a_centimetre(states):
    motion = Motion.of("ego", 1, (4.0, 2.0), 3, np.transpose(states))
    assert values_of(dataclasses.asdict(motion)) == pytest.approx(np.transpose(states), abs=0.00501)


def test_the_road_has_no_slivers_but_keeps_its_islands():
    lanes = lines(LaneKind.SURFACE_STREET, *([(-20, y), (120, y)] for y in (0, 5, 30)))
    scene = make_scene(straight(0, 0, 10), lanes=lanes, road_edges=lines(EdgeKind.BOUNDARY, [(-20, -4), (120, -4)]))
    rings = [shapely.Polygon(np.reshape(ring, (-1, 2)) / 10 + scene.origin) for ring in map_lines(scene)["surface"]]
    is_road = [sum(ring.contains(shapely.Point(50, y)) for ring in rings) % 2 for y in (-5, -3, 2.5, 17, 30)]
    assert is_road == [0, 1, 1, 0, 1]


@pytest.fixture
def attack(monkeypatch, tmp_path):
    """Let a policy drive a scene, and return the report as its page gets it."""
    reports = []
    monkeypatch.setattr(result_files, "render_page", lambda report, _: reports.append(report) or "")

    def run(policy, scene):
        adv_algos.attack(policy, tmp_path, data=scene, adversaries=Idle(), budget=1, traffic="replay")
        return reports[0]

    return run


def test_a_clip_reaches_back_to_first_sight_beyond_the_history(attack):
    """The ego creeps up on a car for longer than the 12.7 s that the history keeps."""
    scene = make_scene(straight(0, 0, 10, steps=250), straight(36, 0, 9.2, steps=250), objects_of_interest=(0, 1))
    (crash,) = attack(cruise, scene).crashes
    runs = unpack(crash.clip.packed)
    assert crash.time - crash.sight_time > 13
    assert runs["start"] == crash.sight_time == 0
    ego, other = map(values_of, runs["policy"])
    assert other[0] + scene.origin[0] == pytest.approx(scene.positions[1, : round(10 * crash.time) + 1, 0], abs=0.01)
    assert ego[0, -1] + scene.origin[0] == pytest.approx(crash.poses.ego[0], abs=0.01)
    careful, other = map(values_of, runs["careful"])
    least_gap = (other[0] - careful[0]).min() - (crash.poses.ego[3] + crash.poses.other[3]) / 2
    assert least_gap == pytest.approx(crash.careful_margin, abs=0.05)


def test_an_incidents_clip_shows_the_light_that_was_run(attack):
    states = np.full(91, LightState.GO)
    states[30:70] = LightState.STOP  # The recorded ego is slower, and passes on green.
    lanes = lines(LaneKind.SURFACE_STREET, [(40, 0), (200, 0)])
    lights = Lights(lanes.ids, np.array([[40.0, 0, 0]]), states[None])
    scene = make_scene(straight(0, 0, 5.3), straight(0, 20, 5), lanes=lanes, lights=lights)
    (incident,) = attack(lambda rows: [[0, 0.4]] * len(rows), scene).incidents
    runs = unpack(incident.clip.packed)
    first, frame = round(10 * runs["start"]), round(10 * (incident.time - runs["start"]))
    assert incident.kind == IncidentKind.RED_LIGHT
    assert runs["lights"][0]["changes"][:2] == [[0, "green"], [30 - first, "red"]]
    x = values_of(runs["policy"][0])[0]
    assert x[frame - 1] < runs["lights"][0]["x"] <= x[frame]


def test_every_term_has_its_words():
    assert set(wording.SITUATIONS) == set(Situation)
    assert set(wording.CAUSES) == {*Cause, *IncidentKind} - {IncidentKind.OFF_ROAD}
    assert set(wording.CLAUSES) == set(Clause) - {Clause.NONE}


def test_only_none_is_0_percent_and_only_all_is_100():
    assert [percent(share) for share in (0, 0.002, 0.5, 0.998, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
