import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adv_envs.adversaries import Adversary, CatAdversary, HybridAdversary
from adv_envs.adversaries.obstacles import ATTACKER
from adv_envs.adversaries.pilots import PolicyPilot
from adv_envs.adversaries.smooth_motion import accelerations_at, advance, smooth_limits
from adv_envs.scenes import EdgeKind, TrackKind
from adv_envs.sim.state import make_poses
from tests.adversaries.audit import audit_episodes, broken_limits
from tests.support import crossing_scene, lines, make_scene, make_task, meeting_at, play, straight

ADVERSARIES = {name: (name, {}) for name in ("cat", "rule", "goose", "seal", "mix")}
ADVERSARIES["hunter"] = ("seal", {"policy": "hunter"})


def audit(data, count, adversary, kwargs=None, **config):
    task = make_task(data, count, adversary=adversary, adversary_kwargs=kwargs, **{"autopilot": "replay"} | config)
    task.seed(range(count))
    infos, faults = audit_episodes(task)
    return infos, set().union(*faults.values())


@settings(max_examples=60)
@given(st.floats(0, 30), st.integers(1, 20), st.integers(0, 2**16))
def test_no_commands_take_a_car_past_its_limits(speed, held, seed):
    rng, car = np.random.default_rng(seed), np.zeros(1, ATTACKER)[0]
    car["kind"] = TrackKind.VEHICLE
    commands = np.column_stack([rng.choice([-9, -3, 0, 3, 9], 90), rng.choice([-1, -0.05, 0, 0.05, 1], 90)])
    poses, limits = make_poses(np.zeros((91, 2)), 0.0, np.zeros(91), np.tile([speed, 0], (91, 1))), smooth_limits(car)
    for step, command in enumerate(commands.repeat(held, axis=0)[:90]):
        advance(poses[step], accelerations_at(poses, step, 1), *command, limits, poses[step + 1])
    positions = np.column_stack([poses["x"], poses["y"]]).astype(float)
    assert not broken_limits(positions, np.arctan2(poses["sin"], poses["cos"]))


@pytest.mark.parametrize("name", ADVERSARIES)
def test_every_built_in_attack_could_happen_and_most_crash_a_replay(name):
    infos, faults = audit("synthetic:12", 12, *ADVERSARIES[name])
    assert not faults
    assert infos["adversarial"].all()
    assert infos["crash"].mean() >= 0.75


@pytest.mark.parametrize("name", ["cat", "rule", "seal"])
def test_attacks_on_real_scenes_could_happen(name, waymo_sample):
    infos, faults = audit(waymo_sample, len(waymo_sample), *ADVERSARIES[name], autopilot="idm")
    assert infos["adversarial"].all()
    assert not faults


def side_by_side(*others, **fields):
    """The opponent drives 8 m to the ego's left."""
    return make_scene(straight(0, 0, 10), straight(0, 8, 10), *others, objects_of_interest=(0, 1), **fields)


BARRIERS = {
    "off road": side_by_side(road_edges=lines(EdgeKind.MEDIAN, [(-99, 4), (299, 4)])),
    "third party": side_by_side(
        *(straight(x, 4, 0) for x in range(-10, 120, 5)),
        kinds=[TrackKind.VEHICLE] * 2 + [TrackKind.TRAFFIC_BARRIER] * 26,
    ),
}


@pytest.mark.parametrize("barrier", BARRIERS)
@pytest.mark.parametrize("adversary", ["rule", "goose", "swerving"])
def test_a_barrier_stops_an_attack_except_under_cats_protocol(adversary, barrier):
    if adversary == "swerving":
        pilot = PolicyPilot(lambda seen: np.tile([-0.02, 0.0], (len(seen), 1)))
        adversary = HybridAdversary(CatAdversary(n_candidates=1), pilot, -1)
    assert barrier in audit(BARRIERS[barrier], 1, adversary, protocol="cat")[1]
    infos, faults = audit(BARRIERS[barrier], 1, adversary)
    assert infos["adversarial"][0]
    assert not infos["crash"][0]
    assert not faults


@pytest.mark.parametrize("seed", range(3))
def test_a_wild_pilot_stays_on_the_road_and_clear_of_others(seed):
    rng = np.random.default_rng(seed)
    wild = PolicyPilot(lambda seen: rng.choice([-1.0, 0.3, 1.0], (len(seen), 2)))
    adversary = HybridAdversary(CatAdversary(), wild, 40)
    assert not audit("synthetic:12", 12, adversary, terminate_on_crash=False, mirror_prob=0.5)[1]


def test_a_lead_may_brake_to_a_stop_although_the_egos_follower_was_recorded_there():
    scene = make_scene(straight(0, 0, 10), straight(15, 0, 10), straight(-15, 0, 10), objects_of_interest=(0, 1))
    task = make_task(scene, adversary="cat")
    stops = []
    for rank in range(32):
        task.reset(task.all_worlds)
        task.adversary.alternative(task.engine, task.all_worlds, task.attacks.memory, rank)
        last = task.engine.plans(0)[1][-1]
        stops.append(last["vx"] == 0 and last["x"] < 50 and abs(last["y"]) < 0.5)
    assert any(stops)


class Jumper(Adversary):
    def attack(self, engine, worlds, memory):
        for world in worlds:
            engine.script_opponent(world, 1, 11, straight(0, -48, 0, 12, 81)[1:], np.full(80, np.pi / 2))


@pytest.mark.parametrize("adversary", [Jumper(), CatAdversary(meeting_at(5.0))], ids=["adversary", "generator"])
def test_a_users_own_plans_are_not_altered(adversary):
    task = make_task(crossing_scene(), adversary=adversary, autopilot="replay")
    play(task)
    assert task.engine.plans(0)[1]["vy"][10:13] == pytest.approx([8, 12, 12])
