"""The careful driver as a shield, and the verdict on whole batches of attacks."""

import functools

import numpy as np
import pytest

import adv_algos
from adv_envs.adversaries import Adversary
from adv_envs.analysis.blame.road_departure import departure_cause
from adv_envs.analysis.blame.terms import Cause
from adv_envs.scenes import EdgeKind
from tests.blame.support import TIMES, braking, changing_lane, crashes, judge_of, pedal, play, road
from tests.support import lines, make_scene, make_task, straight

N_WORLDS = 200


@functools.cache
def random_attack(seed):
    """Return the positions and headings of a car that comes over from the next lane, and brakes."""
    change, brake, rate = np.random.default_rng(seed).uniform([1.2, 1.2, 0], [5, 6, 5.5])
    xs, ys = changing_lane(14, 9, change).T
    along = braking(14, 9, brake, rate, jerk=6.0)[:, 0]
    headings = np.interp(along, xs, np.arctan(np.gradient(ys, xs)))
    return np.column_stack([along, np.interp(along, xs, ys)])[11:], headings[11:]


class RandomAttacks(Adversary):
    def attack(self, engine, worlds, memory):
        for world in worlds.tolist():
            engine.script_opponent(world, 1, 11, *random_attack(world))


def attacked(throttle, **config):
    task = make_task(road(straight(14, 3.5, 9)), N_WORLDS, adversary=RandomAttacks(), **config)
    task.reset(task.all_worlds, [{"attack": True}] * N_WORLDS)
    while len(task.running()):
        task.advance(np.tile([0.0, throttle], (N_WORLDS, 1)))
    return task


def answers_of(task):
    return judge_of(task).answers(task.engine, task.all_worlds)


@pytest.mark.parametrize("throttle", [0.06, 0.15])
def test_a_shielded_policy_is_blamed_for_crashes_but_never_at_fault(throttle):
    bare, shielded = (answers_of(attacked(throttle, shield=name)) for name in (None, "careful"))
    assert bare["at_fault"].sum() >= 10
    assert shielded["ego_blamed"].any()
    assert not shielded["at_fault"].any()


def test_judging_changes_no_world_and_does_not_depend_on_the_batch():
    task = attacked(0.06)
    before = task.engine.snapshot(task.all_worlds).worlds
    judge, some = judge_of(task), np.array([150, 7, 42, 99])
    assert judge.answers(task.engine, some).tolist() == judge.answers(task.engine, task.all_worlds)[some].tolist()
    assert all(np.array_equal(old, new) for old, new in zip(before, task.engine.worlds, strict=True))


def test_a_restored_world_keeps_the_shields_memory():
    task = make_task(road(straight(60, 0, 0)), shield="careful")
    task.reset(task.all_worlds)
    for _ in range(33):  # It is reacting.
        task.advance([(0.0, 0.06)])
    snapshot, ends = task.snapshot(task.all_worlds), []
    for _ in range(2):
        task.restore(snapshot)
        for _ in range(20):
            task.advance([(0.0, 0.06)])
        ends.append(task.engine.actors(0)[0][["x", "vx"]].tolist())
    assert ends[0] == ends[1]
    assert ends[0][1] < 1


@pytest.mark.parametrize("speed", [3.0, 12.0, 22.0])
@pytest.mark.parametrize(("rate", "acceleration"), [(0.5, 0.0), (4.9, 0.0), (9.3, 0.0), (0.5, 3.0), (7.0, 3.0)])
def test_the_shield_stops_behind_a_braking_lead_two_seconds_ahead(speed, rate, acceleration):
    scene = road(braking(4.3 + 2 * speed, speed, 1.0, rate, jerk=1000), speed=speed, limit=30)
    assert not crashes(scene, pedal((0.0, acceleration)), shield="careful")


def test_the_shield_leaves_a_lawful_drive_alone():
    scene = road(straight(30, 0, 10), straight(0, 3.5, 11), straight(100, 7, -12), straight(50, -2.3, 0))
    tasks = [play(scene, shield=name) for name in (None, "careful")]
    assert np.array_equal(*(task.engine.worlds.trails for task in tasks))


def test_an_evaluation_counts_the_crashes_that_are_at_fault():
    scenes = [road(straight(60, 0, 0), id="ahead"), road(straight(-30, 0, 18), id="behind", opponents=(1,))]
    result = adv_algos.evaluate(
        lambda seen: np.tile([0.0, 0.06], (len(seen), 1)), data=scenes, split="all", adversary=None
    )
    assert (result.summary()["crash_rate"], result.summary()["at_fault_crash_rate"]) == (1.0, 0.5)


def corner(speed, radius=20.0):
    """Return a scene whose road, 7 m wide, goes 30 m east and then bends left."""
    along = np.arange(0.0, 200)

    def line(along, left):
        angle = np.clip((along - 30) / radius, 0, np.pi / 2)
        x, y = np.minimum(along, 30) + (radius - left) * np.sin(angle), radius - (radius - left) * np.cos(angle)
        return np.column_stack([x, y + np.maximum(along - 30 - radius * np.pi / 2, 0)])

    edges = lines(EdgeKind.BOUNDARY, line(along - 20, -3.5), line(along - 20, 3.5)[::-1])
    return make_scene(line(speed * TIMES, 0.0), road_edges=edges)


def test_the_shield_brakes_as_hard_as_the_careful_driver_in_a_tight_turn():
    angles = 5 * TIMES / 6
    circle = 6 * np.column_stack([np.sin(angles), 1 - np.cos(angles)])
    scene = make_scene(circle, np.tile([-3.0, 11.2], (91, 1)))
    task = play(scene, lambda time, ego: (0.0, 1 / 6), shield="careful")
    trail = task.engine.worlds.trails[0, :40]
    assert -np.diff(np.hypot(trail["vx"], trail["vy"])).min() / 0.1 >= 0.774 * 9.81


@pytest.mark.parametrize(
    ("speed", "steering", "cause"),
    [
        (15, lambda x: 0.02 * (x > 30), Cause.TOO_FAST_FOR_BEND),
        (6, lambda x: 0.0, Cause.MISSED_BEND),
        (6, lambda x: 0.09 * (x > 28), Cause.CUT_CORNER),
        (10, lambda x: -0.06 * (x > 2), Cause.SWERVED_OFF),
        (6, lambda x: -0.01, Cause.DRIFTED_OFF),
    ],
)
def test_the_cause_of_leaving_the_road(speed, steering, cause):
    task = play(corner(speed), lambda time, ego: (0.0, steering(ego["x"])))
    assert task.end_info(task.all_worlds)["off_road"][0]
    assert departure_cause(task.engine, 0) == cause
