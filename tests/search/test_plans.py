"""The plans that the search makes up, held against an audit by shapely and plain differences."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from adv_algos.search import changes
from adv_algos.search.added import added_attackers
from adv_algos.search.attackers import attacker_tables, recorded_attackers
from adv_algos.search.motion import drive_plan
from adv_envs.scenes import EdgeKind, LaneKind, TrackKind
from adv_envs.sim.state import POSE, WORLD
from tests.adversaries.audit import broken_limits
from tests.support import box, lines, make_scene, make_task, straight

WAY = straight(0, 0, 10)
TURN = np.array([(40 + 12 * np.sin(angle), 15.5 - 12 * np.cos(angle)) for angle in np.linspace(0, np.pi / 2, 20)])
FORK = make_scene(
    WAY,
    straight(5, 3.5, 8),
    lanes=lines(LaneKind.SURFACE_STREET, [(-50, 3.5), (40, 3.5)], [(40, 3.5), (200, 3.5)], [*TURN, (52, 100)]),
    lane_successors=np.array([(0, 1), (0, 2)]),
)
TABLES = attacker_tables(found := recorded_attackers(FORK, WAY, np.arange(2)), [0] * len(found), [7.0] * len(found))


def plan_under(attack, route=0):
    plan = np.zeros(91, POSE)
    drive_plan(TABLES, route, attack, plan, 91)
    return np.column_stack([plan["x"], plan["y"]]).astype(float), np.arctan2(plan["sin"], plan["cos"])


def test_without_changes_a_vehicle_repeats_its_recording_or_takes_its_other_route():
    assert len(TABLES.attackers) == 2
    np.testing.assert_allclose(plan_under(np.zeros(changes.SHAPE))[0], FORK.positions[1], atol=0.01)
    positions, headings = plan_under(np.zeros(changes.SHAPE), route=1)
    assert shapely.distance(shapely.points(positions[40:]), shapely.LineString([(0, 3.5), *TURN, (52, 100)])).max() < 1
    assert headings[-1] == pytest.approx(np.pi / 2, abs=0.05)


def test_the_changes_mean_what_they_say():
    attack = np.zeros(changes.SHAPE)
    attack[0], attack[3] = (2.0, -3.0, 2.0), (3.0, 3.5, 3.0)
    positions, _ = plan_under(attack)
    np.testing.assert_allclose(positions[:16], FORK.positions[1, :16], atol=1e-4)
    assert 10 * (positions[-1, 0] - positions[-2, 0]) == pytest.approx(5, abs=0.01)
    assert positions[-1, 1] == pytest.approx(0, abs=0.05)


@given(st.integers(0, 2**63), st.integers(0, 1))
def test_no_changes_take_a_vehicle_past_its_limits(seed, route):
    attack, source = np.zeros(changes.SHAPE), np.zeros(1, WORLD)[0]
    source["random"] = seed
    changes.draw(attack, TABLES.attackers[route]["bounds"], source)
    assert broken_limits(*plan_under(attack, route)) == set()


def added_on(speed, kerb):
    edges = lines(EdgeKind.BOUNDARY, *([(-50, y), (400, y)] for y in (-kerb, kerb)))
    scene = make_scene(straight(0, 0, speed), straight(40, -3, 0), road_edges=edges)
    task = make_task(scene, autopilot="replay")
    task.reset(task.all_worlds)
    while len(task.running()):
        task.advance([(0, 0)])
    return added_attackers(scene, task.engine.route(0), task.engine.worlds.trails[0, :86], np.arange(2))


def test_added_road_users_are_there_from_the_start_and_clear_of_the_recorded_way():
    added = added_on(speed=10, kerb=4.5)
    assert {attacker.usual.kind for attacker in added} == {TrackKind.PEDESTRIAN, TrackKind.CYCLIST}
    assert any(attacker.blocker for attacker in added)
    assert any(42 < attacker.path[0, 0] < 43.5 for attacker in added)  # Just beyond the parked car.
    lane = shapely.LineString(WAY).buffer(1.4)
    for plan in [attacker.usual for attacker in added] + [attacker.blocker for attacker in added if attacker.blocker]:
        assert plan.poses["valid"].all()
        for pose in plan.poses[[0, -1]]:
            assert not box(pose["x"], pose["y"], np.arctan2(pose["sin"], pose["cos"]), *plan.size).intersects(lane)


def test_no_van_is_parked_in_a_narrow_street_and_nobody_waits_beside_a_fast_road():
    assert not any(attacker.blocker for attacker in added_on(speed=10, kerb=2.0))
    assert added_on(speed=25, kerb=4.5) == []
