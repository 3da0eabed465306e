"""The layout "risks", against boxes that shapely moves in small steps."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from adv_envs.scenes.kinds import EdgeKind, TrackKind
from adv_envs.sim.sensors.risks import ACCELERATIONS, SHIFTS
from tests.blame.support import braking, road
from tests.support import box, lines, make_scene, make_task, straight

AHEAD, VULNERABLE, BEHIND = range(3)
CONTACT, NEARNESS = range(2)


def read(task, observation, name):
    values = task.observer.fields[name].measured(observation)
    return values.reshape(3, 2, 8) if name == "risks" else values


def start(scenes, **options):
    task = make_task(scenes, len(scenes), layout="risks", action="route", traffic="replay")
    return task, task.reset(task.all_worlds, [{"scene": index, **options} for index in range(len(scenes))])


def least_gap(speed, acceleration, position, velocity):
    """Return the least distance within 3.5 s between an ego that goes east and a car at constant velocity."""
    gaps = []
    for time in np.arange(0.1, 3.55, 0.1):
        moving = min(time, speed / -acceleration) if acceleration < 0 else time
        ego = box(speed * moving + acceleration * moving**2 / 2, 0, 0, 4.515, 1.852)
        gaps.append(ego.distance(box(*position + time * velocity, np.arctan2(*velocity[::-1]), 4, 2)))
    return min(gaps)


def test_a_manoeuvre_that_ends_in_a_contact_has_a_risk_and_one_that_stays_far_has_none():
    rng = np.random.default_rng(0)
    speeds, velocities = rng.uniform(3, 20, 40), rng.uniform(-10, 10, (40, 2))
    times = rng.uniform(1.5, 3, 40)
    positions = np.column_stack([speeds * times, rng.normal(0, 8, 40)]) - times[:, None] * velocities
    cases = list(zip(speeds, positions, velocities, strict=True))
    task, observations = start([make_scene(straight(0, 0, v), straight(*p, *u), id=str(v)) for v, p, u in cases])
    touching, far = [], []
    for (speed, position, velocity), observation in zip(cases, observations, strict=True):
        contact = read(task, observation, "risks")[:, CONTACT].max(axis=0)
        for place in np.flatnonzero(SHIFTS == 0):
            gap = least_gap(speed, float(ACCELERATIONS[place]), position, velocity)
            touching += [contact[place]] * (gap == 0)
            far += [contact[place]] * (gap > 9)
    assert min(len(touching), len(far)) > 30
    assert min(touching) > 0.15
    assert max(far) == 0


def test_road_users_are_grouped_and_a_sooner_contact_counts_more():
    walker = {"kinds": [TrackKind.VEHICLE, TrackKind.PEDESTRIAN], "sizes": [(4, 2, 1.5), (0.6, 0.6, 1.8)]}
    scenes = [
        make_scene(straight(0, 0, 10), straight(15, 0, 0), id="near"),
        make_scene(straight(0, 0, 10), straight(30, 0, 0), id="far"),
        make_scene(straight(0, 0, 10), straight(20, -3, 0, 1.5), id="walker", **walker),
        make_scene(straight(0, 0, 10), straight(-15, 0, 16), id="follower"),
    ]
    task, observations = start(scenes)
    keeping_speed = np.array([read(task, each, "risks")[:, CONTACT, 1] for each in observations])
    assert (keeping_speed > 0).nonzero()[1].tolist() == [AHEAD, AHEAD, VULNERABLE, BEHIND]
    assert keeping_speed[0, AHEAD] > keeping_speed[1, AHEAD]
    assert read(task, observations[2], "threat_is_vulnerable").tolist() == [1, 0, 0]


def test_a_mirrored_episode_observes_as_the_mirrored_scene_does():
    def scene(side):
        angles = np.linspace(0, 1.5, 91)
        bend = 60 * np.column_stack([np.sin(angles), side * (1 - np.cos(angles))])
        edge = lines(EdgeKind.BOUNDARY, [(-20, -3 * side), (60, -3 * side)])
        return make_scene(bend, straight(25, -12 * side, 0, 6 * side), road_edges=edge)

    (mirrored, _), (plain, _) = start([scene(1)], mirror=True), start([scene(-1)])
    for _ in range(12):
        seen, expected = (task.step([(0.2, 0.3)])[0][0] for task in (mirrored, plain))
        assert seen == pytest.approx(expected, abs=2e-3)
    assert read(plain, expected, "risks").max() > 0
    assert (read(plain, expected, "bends") < 0).all()
    assert read(plain, expected, "edges").argmax() == 0


def test_a_braking_lead_is_noticed_also_in_steps_without_an_observation_and_after_a_restore():
    scenes = [road(braking(22, 10, at=0.5))]
    (watching, _), (skipping, _) = start(scenes), start(scenes)
    for step in range(18):
        observation = watching.step([(0, 0)])[0]
        skipping.advance([(0, 0)])
        saved = skipping.snapshot() if step == 17 else None
    assert read(watching, observation[0], "threat_ax")[0] == pytest.approx(-6, abs=0.2)
    skipping.reset(skipping.all_worlds)
    assert read(skipping, skipping.observe([0])[0], "threat_ax")[0] == 0
    skipping.restore(saved)
    assert np.array_equal(skipping.observe([0]), observation)


def test_the_route_shows_the_speed_limit_and_another_road_user_sees_the_ego():
    task, observations = start([road(straight(20, 0, 5), speed=16, limit=15)])
    assert read(task, observations[0], "speed") == pytest.approx([16])
    assert read(task, observations[0], "over_limit") == pytest.approx([16 - 15 + 3])
    lead = task.observe([0], tracks=1)[0]
    assert read(task, lead, "speed") == pytest.approx([5])
    assert read(task, lead, "risks")[BEHIND, CONTACT, 1] > 0


def test_who_is_not_perceived_has_no_risk():
    task = make_task(make_scene(straight(0, 0, 10), straight(15, 0, 0)), layout="risks", perception={"dropout": 1.0})
    assert not read(task, task.reset(task.all_worlds)[0], "risks").any()


def test_gymnasium_accepts_it():
    env = gym.make("adv_envs:AdvWaymo-v0", data="synthetic:2", layout="risks", action="route", comfort_penalty=0.5)
    check_env(env.unwrapped, skip_render_check=True)


def weighted_sums():
    """Return a sum for each field, in which each value has another weight, in a scene with all sorts of things."""
    angles, kinds = np.linspace(0, 1.5, 91), [TrackKind.VEHICLE] * 3 + [TrackKind.CYCLIST]
    bend = 60 * np.column_stack([np.sin(angles), 1 - np.cos(angles)])
    others = (braking(22, 8, at=0.2), straight(-14, 0, 14), straight(28, -6, 0, 4))
    edge = lines(EdgeKind.BOUNDARY, [(-20, -3), (60, -3)])
    task, _ = start([road(*others, ego=bend, limit=11, kinds=kinds, road_edges=edge)])
    observation = [task.step([(0.2, 0.3)])[0][0] for _ in range(8)][-1]
    values = (observation[field.slots] for field in task.observer.fields.values())
    return [float(each @ np.linspace(1, 2, len(each))) for each in values]


def test_the_values_stay_those_that_saved_models_learned_on():
    recorded = [1.304, 0.0, 0.185, 0.199, 0.527, 0.302, 0.368, -0.021, 0.218, 0.811, 0.0, 0.0]
    recorded += [0.0, 2.367, 1.429, 74.572, 3.308, 1.5, 0.926, -1.513, -2.831, 0.847, 0.0, 0.0]
    assert weighted_sums() == pytest.approx(recorded, abs=0.005)
