"""The suites' scenes. Where the ego and a target first touch is found with shapely, between the steps as well."""

import math

import numpy as np
import pytest
import shapely

from adv_envs import export_scenes, load_scenes
from adv_envs.errors import InputError
from adv_envs.scenes.suites import NCAP, R157, Body, Case, Family, RoadUser, timeline
from adv_envs.scenes.suites.left_turn import LeftTurn
from tests.support import make_task

EGO_LENGTH, EGO_WIDTH, CAR_LENGTH, CAR_WIDTH = 4.358, 1.815, 4.023, 1.712
REFERENCE_POINTS = {"CPNA": -0.06, "CPFA": -0.06, "CPNCO": -0.0405, "CBNA": 0.015}  # m ahead of the box's centre


def pose_at(scene, track, step):
    steps = np.arange(scene.n_steps)
    rows = (*scene.positions[track].T, np.unwrap(scene.headings[track]))
    return np.array([np.interp(step, steps, row) for row in rows])


def boxes_at(scene, track, steps):
    x, y, heading = pose_at(scene, track, steps)[..., None]
    forward, left = (np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) * scene.sizes[track, :2] / 2).T
    cos, sin = np.cos(heading), np.sin(heading)
    return shapely.polygons(np.stack([x + forward * cos - left * sin, y + forward * sin + left * cos], axis=-1))


def first_contact(scene):
    """Return the track that the logged ego touches first and the fractional step, or None."""
    is_near = (np.abs(scene.positions[1:] - scene.positions[0]).max(axis=2) < 8).any(axis=0)
    steps = np.add.outer(np.flatnonzero(is_near), [0, 0.5]).ravel()
    if not len(steps):
        return None
    ego = boxes_at(scene, 0, steps)
    touching = np.array([shapely.intersects(ego, boxes_at(scene, track, steps)) for track in range(1, scene.n_tracks)])
    if not touching.any():
        return None
    column = touching.any(axis=0).argmax()
    track, fine = 1 + touching[:, column].argmax(), steps[column] + np.linspace(-0.5, 0, 51)
    return track, fine[shapely.intersects(boxes_at(scene, 0, fine), boxes_at(scene, track, fine)).argmax()]


def miss_of_stated_place(family, parameters, scene, step):
    """Return the distance [m] between the points of the ego and of the target that the protocol lets meet."""
    (x, y, heading), (target_x, target_y, target_heading) = pose_at(scene, 0, step), pose_at(scene, 1, step)
    left = (parameters.get("location_pct", 50) / 100 - 0.5) * EGO_WIDTH
    front = (x + EGO_LENGTH / 2 * math.cos(heading), y + EGO_LENGTH / 2 * math.sin(heading) + left)
    way = math.sin(target_heading)
    if family.startswith("CCR"):
        return math.dist(front, (target_x - CAR_LENGTH / 2, target_y))
    if family == "CCFtap":
        return math.dist(front, (target_x - CAR_LENGTH / 2, target_y - CAR_WIDTH / 2))
    ahead = CAR_LENGTH / 4 if family == "CCCscp" else REFERENCE_POINTS[family]
    return math.dist(front, (target_x - scene.sizes[1, 1] / 2, target_y + way * ahead))


def test_the_suites_have_the_published_numbers_of_cases():
    counts = {family.name: len(family.grid()) for suite in (NCAP, R157) for family in suite.families}
    cars = {"CCRs": 25, "CCRm": 55, "CCRb": 30, "CCFtap": 9, "CCCscp": 50}
    others = {"CPNA": 18, "CPFA": 6, "CPNCO": 6, "CBNA": 12}
    assert counts == cars | others | {"cut_in": 15_930 + 14_040, "cut_out": 5_850, "deceleration": 1_121}


@pytest.mark.parametrize("family", NCAP.families, ids=lambda family: family.name)
def test_an_ego_that_keeps_its_speed_makes_contact_at_the_stated_place(family):
    for parameters in family.grid():
        scene = NCAP.entry(family, parameters).load()
        track, step = first_contact(scene)
        assert track == 1, parameters
        assert miss_of_stated_place(family.name, parameters, scene, step) < 0.1, parameters
        assert scene.held_steps < step - 10


@pytest.mark.parametrize("data", ["ncap-twins", "r157-twins"])
def test_an_ego_that_keeps_its_speed_touches_nobody_in_a_twin(data):
    twins = load_scenes(data)
    for scene in twins[:: 1 if data == "ncap-twins" else 60]:
        assert first_contact(scene) is None, scene.id


@pytest.mark.parametrize(
    ("scene_id", "contact", "begins"),
    [
        ("CCRs-50-50", (5 * 50 / 3.6 - 4.21) / (50 / 3.6), 0.7),
        ("CCRm-130-0", (5 * 130 / 3.6 - 4.21) / (60 / 3.6), 6.6),
        ("CCRb-50-100", 3 + math.sqrt(2 * 50 / 3.6 / 4), 2.0),
        ("CCCscp-40-60-right", 8.0, 4.5),
        ("CPNA-30-25", 6 - 3.778 * 3.6 / 30, 3.9),
        ("CPFA-60-50", 6 - 3.778 * 3.6 / 60, 4.2),
        ("CBNA-60-75", 6 + 8.132 * 3.6 / 60, 2.9),
    ],
)
def test_a_case_keeps_to_the_protocols_times(scene_id, contact, begins):
    scene = load_scenes("ncap")[f"synthetic-ncap-{scene_id}"]
    assert first_contact(scene)[1] / 10 == pytest.approx(contact, abs=0.005)
    assert scene.held_steps / 10 == begins


@pytest.mark.parametrize(
    ("speed", "expected"),
    [(10, (-10.63, 9.46, -0.90)), (15, (-14.47, 11.28, -2.83)), (20, (-18.83, 13.24, -5.16))],
)
def test_the_left_turn_starts_and_meets_the_target_where_the_protocols_shape_puts_it(speed, expected):
    turn = LeftTurn(speed, wheelbase=2.67)
    assert (turn.start_x, *turn.reaching(0.894, ahead=3.528 - 2.67)) == pytest.approx(expected, abs=0.01)


def test_parked_cars_hide_the_child_and_stand_clear_of_it():
    scene = load_scenes("ncap:cpnco")[0]
    child, small, large = (boxes_at(scene, track, np.zeros(1))[0] for track in (1, 2, 3))
    assert child.bounds[0] - small.bounds[2] == pytest.approx(1)
    assert small.distance(large) == pytest.approx(1)
    assert shapely.LineString([scene.positions[0, 0], scene.positions[1, 0]]).intersects(large)


def test_every_split_has_cases_of_every_large_family_and_all_are_called_synthetic():
    scenes = load_scenes("ncap")
    assert scenes.datasets == ["synthetic"]
    for split in ("train", "val", "test"):
        assert {"CCRs", "CCRm", "CCCscp"} <= {name.split("-")[2] for name in scenes.split(split).ids}


def test_a_suites_scenes_keep_their_hold_and_their_car_through_an_export_and_the_cache(tmp_path):
    scenes = load_scenes("ncap:CCFtap")[:2]
    folder = export_scenes(scenes, tmp_path / "out")
    assert len(list(folder.glob("sd_*.pkl"))) == 2
    for _ in range(2):  # The second reading comes from the cache.
        again = load_scenes(folder)
        assert {scene.id: scene.held_steps for scene in again} == {scene.id: scene.held_steps for scene in scenes}
    assert again[0].held_steps > 100
    car = make_task(folder).config.vehicle
    assert (car.length, car.width, car.wheelbase) == (EGO_LENGTH, EGO_WIDTH, 2.67)


def test_the_ego_gets_the_suites_car_unless_another_is_given():
    car = make_task("r157:deceleration").config.vehicle
    assert (car.length, car.width) == (4.3, 1.9)
    assert car.top_speed > 130 / 3.6
    assert make_task("ncap", vehicle={"length": 5.0}).config.vehicle.length == 5.0
    assert make_task(["ncap", "synthetic:2"]).config.vehicle is None


def test_a_range_replaces_an_axis_or_sets_a_parameter_that_has_a_default():
    suite = R157.chosen(["Deceleration"], {"ego_kmh": [72, 36, 36], "decel_g": 0.5, "headway_s": [1.5]})
    scenes = suite.scenes()
    assert scenes.ids == ("synthetic-r157-deceleration-36-0.5-1.5", "synthetic-r157-deceleration-72-0.5-1.5")
    assert scenes[1].positions[1, 0, 0] - 4.3 == pytest.approx(30)


@pytest.mark.parametrize(
    ("families", "ranges", "message"),
    [
        (["cut-inn"], None, "Did you mean 'cut_in'"),
        (None, {"ego_kph": [50]}, "Did you mean 'ego_kmh'"),
        (["cut_out"], {"other_kmh": [50]}, "None of cut_out has the parameter 'other_kmh'"),
        (None, {"ego_kmh": [math.nan]}, "ego_kmh of cut_in must be a number from 1.0 to 250.0"),
        (None, {"ego_kmh": ["fast"]}, "ego_kmh of cut_in must be a number"),
        (None, {"ego_kmh": []}, "cut_in has no case"),
        (["cut_out"], {"ego_kmh": range(1, 250), "distance_m": range(1000)}, "over 200,000 cases"),
    ],
)
def test_a_bad_choice_is_refused(families, ranges, message):
    with pytest.raises(InputError, match=message):
        R157.chosen(families, ranges).scenes()


def test_a_users_family_that_cannot_be_built_is_named():
    def too_short(ego_kmh):
        return Case(speed=ego_kmh / 3.6, seconds=5, targets=[RoadUser(Body(4, 2), x=timeline(4))])

    with pytest.raises(InputError, match="mine's twin takes 'gap'"):
        Family(name="mine", axes={"ego_kmh": [30]}, case=too_short, twin=lambda gap: None)
    family = Family(name="mine", axes={"ego_kmh": [30]}, case=too_short, twin=lambda: 1 / 0)
    with pytest.raises(InputError, match=r"mine cannot build ego_kmh=30.*51 steps"):
        NCAP.chosen([family]).scenes()[0]
    with pytest.raises(InputError, match=r"mine cannot build.*ZeroDivisionError"):
        NCAP.chosen([family]).scenes(twins=True)[0]
