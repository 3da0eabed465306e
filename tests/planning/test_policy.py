"""A planner as a POLICY: its instances, its errors, and the commands that take it."""

import json
import pickle
import sys
import threading

import cloudpickle
import gymnasium
import numpy as np
import pytest

import adv_algos
import adv_envs
from adv_envs import BatchPlanner, Command, LightState, Planner, Trajectory, Vehicle
from adv_envs.core.policy import as_policy
from adv_envs.errors import InputError, PolicyError
from adv_envs.scenes import LaneKind, Lights
from examples.own_planner import RouteFollower
from tests.planning.recording import answering, run, trail
from tests.support import crossing_scene, lines, make_scene, make_task, straight

SCENES = [make_scene(straight(0, 0, speed, steps=n), id=name) for name, speed, n in [("slow", 5, 30), ("fast", 9, 60)]]


class BrakesLater(Planner):
    """Counts its calls, so that it would brake early if episodes shared it."""

    def __init__(self, calls=10):
        self.calls_left = [calls]

    def plan(self, view):
        self.calls_left[0] -= 1
        return Command(-5.0 if self.calls_left[0] < 0 else 0.0)


@pytest.mark.parametrize(("planner", "seconds"), [(BrakesLater, 1), (BrakesLater(15), 1.5)], ids=["class", "instance"])
def test_each_episode_has_an_instance_of_its_own(planner, seconds):
    for _ in range(2):
        task = run(planner, SCENES)
        stops = [trail(task, world)[-1, 0] for world in range(2)]
        assert stops == pytest.approx([5 * seconds + 2.5, 9 * seconds + 8.1], abs=0.15)


def test_a_batch_planner_gets_the_episodes_that_still_run():
    calls = []

    class Together(BatchPlanner):
        def reset(self, briefings):
            self.lengths = [briefing.route_along[-1] for briefing in briefings]

        def plan(self, views, episodes):
            calls.append([(round(self.lengths[i]), round(v.ego.speed)) for i, v in zip(episodes, views, strict=True)])
            return [Command() for _ in views]

    run(Together, SCENES)
    assert (calls[0], calls[-1]) == ([(14, 5), (53, 9)], [(53, 9)])


def test_a_planner_without_memory_goes_on_alike_from_a_snapshot():
    policy, task = as_policy(RouteFollower), make_task(crossing_scene(), 2)
    first, second = task.all_worlds[:1], task.all_worlds[1:]
    task.reset(task.all_worlds)
    driver = policy.driver(task, first)
    for _ in range(20):
        task.advance(np.repeat(driver.act(None, first), 2, axis=0))
    task.restore(task.snapshot(first), second)
    assert not policy.has_memory
    assert as_policy(BrakesLater).has_memory
    assert np.array_equal(policy.driver(task, second).act(None, second), driver.act(None, first))


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Command(np.nan, 0.0), r"Command\(nan, 0.0\) .* neither NaN"),
        (Command(0.0, np.inf), r"Command\(0.0, inf\)"),
        (Command("1", 0.0), "one number"),
        (Command(np.zeros(2), 0.0), "one number"),
        (None, "None at 0.3 s. It must return an adv_envs.Command"),
        ((0.0, 0.0), "a tuple"),
        (Trajectory([[1, 0], [np.nan, 0]]), "NaN or infinity in position 1"),
        (Trajectory([]), r"shape \(0,\)"),
        (Trajectory(np.zeros((2, 8))), r"shape \(2, 8\)"),
        (Trajectory([[1, 0], [2]]), "no numbers"),
        (Trajectory([[1, 0]], dt=0), "dt=0"),
        (Trajectory([[1, 0]], dt=100), "dt=100"),
        (Trajectory([[3, 0], [103, 0]]), "position 1 is 100 m from the one 0.1 s before it"),
        (Trajectory([[2.7, 5000]]), "position 0 is 5000 m from the ego .* scene's frame"),
    ],
)
def test_a_bad_answer_names_the_planner_and_the_scene(answer, words):
    def plan(view):
        is_bad = view.ego.speed > 7 and view.time >= 0.3
        return answer if is_bad else Trajectory([view.ego.position + 0.1 * view.ego.velocity])

    with pytest.raises(PolicyError, match=f"The planner 'Mine' in scene 'fast' returned .*{words}"):
        run(answering(plan), SCENES)


def test_an_error_in_a_planner_names_it_the_scene_and_the_line():
    with pytest.raises(PolicyError, match=r"'Mine' in scene 'slow' raised IndexError at 0.0 s: .*test_policy.py, line"):
        run(answering(lambda view: view.objects.positions[0]), SCENES)

    with pytest.raises(PolicyError, match=r"'Mine' in scene 'slow' .*vehicle's length.*test_policy.py, line"):
        run(answering(lambda view: Vehicle(length=-1)), SCENES)

    class Vandal(BrakesLater):
        def reset(self, briefing):
            briefing.route[0] = 0

    with pytest.raises(PolicyError, match=r"'Vandal' in scene 'slow' raised ValueError in reset: .*read-only"):
        run(Vandal, SCENES)


@pytest.mark.parametrize(("answers", "words"), [([Command()], "1 answers"), (Command(), "a Command")])
def test_a_batch_planner_must_answer_each_view(answers, words):
    class Together(BatchPlanner):
        def plan(self, views, episodes):
            return answers

    with pytest.raises(PolicyError, match=f"'Together' in scene 'slow' and 1 more of its batch returned {words}"):
        run(Together, SCENES)


def test_what_cannot_be_a_planner_is_refused_at_once():
    class Unrelated:
        def plan(self, view):
            return Command()

    with pytest.raises(InputError, match=r"Derive it from adv_envs\.Planner"):
        as_policy(Unrelated)
    with pytest.raises(PolicyError, match=r"'Planner' raised TypeError on construction: .*plan"):
        as_policy(Planner)
    with pytest.raises(PolicyError, match="give its class to avoid the copy"):
        as_policy(BrakesLater(threading.Lock()))
    with pytest.raises(InputError, match="not one for ACCFollower-v0"):
        adv_algos.evaluate(BrakesLater, "ACCFollower-v0")


@pytest.mark.parametrize(
    "vehicle", [{"length": -1}, {"length": np.nan}, {"wheelbase": 9}, {"mass": 1}, "lorry"], ids=str
)
def test_an_impossible_vehicle_is_refused_with_the_planners_name(vehicle):
    with pytest.raises(PolicyError, match="The planner 'Lorry' asks for an impossible vehicle"):
        adv_algos.load_policy(type("Lorry", (BrakesLater,), {"vehicle": vehicle}))


@pytest.mark.parametrize(("given", "length"), [({}, 7), ({"vehicle": {"length": 3}}, 3)])
def test_a_planners_vehicle_is_the_default(given, length):
    lengths = []

    class Van(BrakesLater):
        vehicle = Vehicle(length=7, wheelbase=4)

        def reset(self, briefing):
            lengths.append(briefing.vehicle.length)

    adv_algos.evaluate(Van, data=SCENES, adversary=None, **given)
    assert lengths == [length] * 2


def test_a_loop_of_ones_own_drives_as_an_evaluation_does():
    env = gymnasium.make("AdvWaymo-v0", data=crossing_scene(), adversary=None)
    with pytest.raises(gymnasium.error.ResetNeeded):
        adv_envs.start_planner(RouteFollower, env)
    env.reset(seed=0)
    next_action, has_ended = adv_envs.start_planner(RouteFollower, env), False
    while not has_ended:
        has_ended = any(env.step(next_action())[2:4])
    assert np.array_equal(trail(env.unwrapped.task), trail(run(RouteFollower, crossing_scene())))
    env.reset()
    with pytest.raises(InputError, match="Call start_planner again"):
        next_action()


def test_a_planner_travels_to_a_worker_with_its_settings():
    policy = pickle.loads(cloudpickle.dumps(adv_algos.load_policy(BrakesLater(15))))
    assert np.array_equal(trail(run(policy, SCENES)), trail(run(BrakesLater(15), SCENES)))


def test_the_example_stops_for_a_red_light():
    lanes = lines(LaneKind.SURFACE_STREET, [(-10, 0), (200, 0)])
    lights = Lights(
        lanes.ids, np.array([[50.0, 0, 0]]), np.where(np.arange(91) < 80, LightState.STOP, LightState.GO)[None]
    )
    path = straight(0, 0, 5.8)  # The recorded driver reaches the line after it has turned green.
    task = run(RouteFollower, make_scene(path, lanes=lanes, lights=lights))
    assert trail(task)[80, 0] == pytest.approx(50 - 1 - 4.515 / 2, abs=0.5)
    assert task.end_info(task.all_worlds)["is_success"]


def test_the_example_stops_behind_a_parked_car():
    task = run(RouteFollower, make_scene(straight(0, 0, 10), straight(60, 0, 0)))
    assert trail(task)[-1, 0] == pytest.approx(60 - 2 - 2 - 4.515 / 2, abs=0.5)


def test_a_planners_crash_replays_without_it(tmp_path, adv, monkeypatch):
    source = "import adv_envs\nclass Blind(adv_envs.Planner):\n    vehicle = {'length': 5.0}\n"
    (tmp_path / "blind.py").write_text(source + "    def plan(self, view): return adv_envs.Command()\n")
    adv_envs.export_scenes([crossing_scene()], tmp_path / "scenes")
    monkeypatch.chdir(tmp_path)
    status, _, err = adv("attack", "blind:Blind", "--data", "scenes", "--adversary", "cat", "--out", "found")
    assert status == 0, err
    (tmp_path / "blind.py").unlink()
    monkeypatch.delitem(sys.modules, "blind")
    crash = json.loads((tmp_path / "found" / "report.json").read_text())["crashes"][0]
    assert adv_algos.replay_crash("found", crash["id"])["crash"]
