"""What a planner is told, and what it is not."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adv_envs import Command, LightState, TrackKind, Vehicle
from adv_envs.adversaries import Adversary
from adv_envs.scenes import LaneKind, Lights
from tests.planning.recording import answering, run, shown, trail
from tests.support import crossing_scene, lines, make_scene, straight

FAR = np.array([40_000.0, -7_000.0])  # Real scenes lie far from their frame's origin.


def arrays_of(record):
    """Yield every value in a view or a briefing."""
    for field in dataclasses.fields(record):
        value = getattr(record, field.name)
        yield from arrays_of(value) if dataclasses.is_dataclass(value) else [value]


def assert_same(first, second, tolerance=0.0):
    for a, b in zip(arrays_of(first), arrays_of(second), strict=True):
        assert np.shape(a) == np.shape(b)
        assert np.array_equal(a, b) or np.allclose(a, b, rtol=0, atol=tolerance)


def with_lights(states):
    """The map of a crossing with a light for the eastbound lane at x = 60, and one for the northbound lane."""
    lanes = lines(LaneKind.SURFACE_STREET, [(-10, 0), (200, 0)], [(70, -50), (70, 50)])
    lights = Lights(lanes.ids[::-1], np.array([[70.0, -10, 0], [60, 0, 0]]), np.array(states, np.int8))
    return {"lanes": lanes, "lights": lights, "speed_limits": [12.0, 8.0]}


@pytest.mark.parametrize("config", [{}, {"mirror_prob": 1.0}], ids=["plain", "mirrored"])
def test_a_view_holds_the_road_users_in_the_scenes_frame_nearest_first(config):
    paths = [straight(0, 0, 10), straight(50, 4, -5), straight(20, -9, 0, 1), straight(100, 140, 0)]
    kinds = [TrackKind.VEHICLE, TrackKind.VEHICLE, TrackKind.PEDESTRIAN, TrackKind.VEHICLE]
    sizes = [(4, 2, 1.5), (6, 2.5, 2), (0.5, 0.7, 1.8), (4, 2, 1.5)]
    view = shown(make_scene(*(path + FAR for path in paths), kinds=kinds, sizes=sizes), **config)[1][10]
    assert view.time == 1.0
    ego, objects = view.ego, view.objects
    assert ego.position - FAR == pytest.approx([10, 0], abs=1e-3)
    assert (ego.speed, ego.heading, ego.along, ego.offset) == pytest.approx((10, 0, 10, 0), abs=1e-3)
    assert objects.kinds.tolist() == [TrackKind.PEDESTRIAN, TrackKind.VEHICLE]  # The last car is 166 m away.
    assert objects.positions - FAR == pytest.approx(np.array([[20, -8], [45, 4]]), abs=1e-3)
    assert objects.velocities == pytest.approx(np.array([[0, 1], [-5, 0]]), abs=1e-3)
    assert np.abs(objects.headings) == pytest.approx([np.pi / 2, np.pi])
    assert objects.sizes == pytest.approx(np.array([[0.5, 0.7], [6, 2.5]]))


def test_a_view_shows_what_the_ego_perceives():
    scene = make_scene(straight(0, 0, 10), straight(20, 0, 10), straight(40, 0, 10))
    view = shown(scene, perception={"delay": 0.3, "occlusion": True})[1][10]
    assert (view.time, view.ego.position[0]) == pytest.approx((1, 10), abs=1e-3)
    assert view.objects.positions == pytest.approx(np.array([[27, 0]]), abs=1e-3)


def test_traffic_on_a_bridge_is_not_in_view():
    elevations = np.repeat([[0.0], [9.0], [0.0]], 91, axis=1)
    scene = make_scene(straight(0, 0, 10), straight(20, -5, 0, 5), straight(30, 0, 10), elevations=elevations)
    assert shown(scene)[1][0].objects.positions.tolist() == [[30, 0]]


def test_ids_stay_with_their_road_users_and_count_in_the_order_of_first_sight():
    valid = np.ones((4, 91), bool)
    valid[1, :20] = False
    scene = make_scene(straight(0, 0, 10), straight(5, 8, 10), straight(60, 4, 0), straight(30, -4, 0), valid=valid)
    for view in shown(scene)[1]:
        ids = dict(zip(view.objects.positions[:, 1].round().tolist(), view.objects.ids.tolist(), strict=True))
        assert ids == {-4: 0, 4: 1} | ({8: 2} if view.time >= 2 else {})


def test_lights_tell_which_govern_the_route_and_where():
    states = np.full((2, 91), LightState.GO)
    states[0], states[0, :5], states[1, :10], states[1, 10:20] = LightState.STOP, 0, LightState.STOP, LightState.CAUTION
    briefing, views = shown(make_scene(straight(0, 0, 10), **with_lights(states)))
    assert len(views[0].lights) == 1  # The other light's state is not known yet.
    lights = views[5].lights
    assert (lights.on_route.tolist(), lights.is_red.tolist()) == ([True, False], [True, True])
    assert lights.along[0] == pytest.approx(60)
    assert lights.positions.tolist() == [[60, 0], [70, -10]]
    assert lights.headings == pytest.approx([0, np.pi / 2])
    assert views[10].lights.is_amber.tolist() == [True, False]
    assert views[20].lights.states.tolist() == [LightState.GO, LightState.STOP]
    assert set(briefing.route_speed_limits) == {12.0}


@settings(max_examples=15)
@given(present=st.integers(1, 40), seed=st.integers(0, 2**31))
def test_changing_a_scenes_future_changes_nothing_in_a_view_or_the_briefing(present, seed):
    rng, later = np.random.default_rng(seed), slice(present + 1, None)
    paths = [straight(0, 0, 10), straight(30, 0, 9), straight(80, 4, -8), straight(-20, 0, 10), straight(40, -6, 0)]
    states = np.full((2, 91), LightState.GO)
    states[0] = LightState.UNKNOWN
    scene = make_scene(*paths, **with_lights(states))

    positions, velocities, valid = scene.positions.copy(), scene.velocities.copy(), scene.valid.copy()
    # The recorded driver takes the same route at another pace. The others swerve, or vanish.
    shares = np.linspace(0, 1, 91 - present)[1:] ** rng.uniform(0.7, 2)
    positions[0, later, 0] = present + (90 - present) * shares
    positions[1:, later] += rng.uniform(-0.2, 0.2, (4, 1, 2)) * np.arange(1, 91 - present)[:, None]
    velocities[:, later] = np.diff(positions, axis=1)[:, present:] / 0.1
    valid[rng.integers(1, 5), later] = False
    states[0, later], states[1, present + 1 : present + 5] = LightState.GO, LightState.CAUTION
    # A newcomer, ahead of the others in the list of tracks, appears later.
    order = [0, 2, 1, 2, 3, 4]
    valid = valid[order]
    valid[1] = np.arange(91) > present
    changed = make_scene(
        *positions[order],
        velocities=velocities[order],
        headings=scene.headings[order],
        valid=valid,
        **with_lights(states),
    )

    (briefing, views), (other_briefing, other_views) = shown(scene), shown(changed)
    assert_same(briefing, other_briefing, tolerance=1e-4)
    for view, other in zip(views[: present + 1], other_views, strict=False):
        assert_same(view, other, tolerance=1e-4)
    with pytest.raises(AssertionError):
        assert_same(views[present + 1], other_views[present + 1], tolerance=1e-4)


def test_a_view_does_not_tell_who_will_attack():
    class Swerve(Adversary):
        def attack(self, engine, worlds, memory):
            for world in worlds:
                engine.script_opponent(world, 2, 30, straight(90, 4, -10, -1)[:61], np.full(61, np.pi))

    scene = make_scene(straight(0, 0, 10), straight(30, 0, 9), straight(120, 4, -10))
    views, attacked_views = shown(scene)[1], shown(scene, adversary=Swerve())[1]
    for view, attacked in zip(views[:30], attacked_views, strict=False):
        assert_same(view, attacked)
    assert attacked_views[35].objects.positions[1, 1] == pytest.approx(3.5)


def test_the_briefing_has_an_even_route_the_car_and_the_map():
    scene = crossing_scene()
    briefing = shown(scene, vehicle={"length": 6.0, "wheelbase": 3.5})[0]
    assert briefing.route == pytest.approx(np.column_stack([np.arange(-50, 41), np.zeros(91)]), abs=1e-4)
    assert briefing.route_along == pytest.approx(np.arange(91))
    assert briefing.vehicle == Vehicle(length=6.0, wheelbase=3.5)
    assert np.array_equal(briefing.lanes[1], scene.lanes[1])
    assert len(briefing.road_edges) == 4
    for array in arrays_of(briefing):
        if isinstance(array, np.ndarray):
            with pytest.raises(ValueError, match="WRITEABLE"):
                array.setflags(write=True)


def test_a_planner_that_overwrites_its_view_changes_no_world_and_no_other_view():
    seen = []

    def overwrite(view):
        seen.append(view.objects.positions[0, 0] - view.ego.position[0])
        for array in arrays_of(view):
            if isinstance(array, np.ndarray):
                array[:] = -1
        return Command()

    scenes = [make_scene(straight(0, 0, 10), straight(30, 0, 10), id=name) for name in "ab"]
    task = run(answering(overwrite), scenes)
    assert seen == pytest.approx([30] * len(seen), abs=0.01)
    assert np.array_equal(trail(task, 1), trail(run(answering(lambda view: Command()), scenes), 1))
