import dataclasses

import numpy as np
import pytest
from stable_baselines3 import SAC

from adv_algos.goose import adversary as module
from adv_algos.goose.acting import act, flatten_actor
from adv_algos.goose.adversary import GooseAdversary
from adv_algos.goose.designer import load_designer
from adv_algos.models import tasks
from adv_envs.errors import InputError
from tests.support import make_task, play_all


def attacked(n_worlds, **config):
    return make_task("synthetic:24:5", n_worlds, **{"adversary": "goose", "autopilot": "replay"} | config)


def test_the_shipped_adversary_crashes_the_replayed_ego_within_a_cars_limits():
    task = attacked(24)
    endings = play_all(task)
    assert (endings["crash_with"] == endings["opponent"]).mean() > 0.6
    scripts = task.engine.worlds.plans[:, 0, 10:91]
    speeds = np.hypot(scripts["vx"], scripts["vy"])
    turns = abs(np.diff(np.unwrap(np.arctan2(scripts["sin"], scripts["cos"]))))
    assert -7.01 < np.diff(speeds).min() / 0.1 < np.diff(speeds).max() / 0.1 < 3.01
    assert (turns / 0.1 * speeds[:, 1:]).max() < 6.05
    assert (turns <= 0.2 * 0.1 * np.maximum(speeds[:, 1:], speeds[:, :-1]) + 1e-4).all()


def test_an_attack_is_kept_until_the_egos_rollout_changes():
    task = attacked(1, autopilot=None, extra_steps=0)

    def script():
        task.reset(task.all_worlds, [{"scene": 3}])
        return task.engine.worlds.plans[0, 0, :91]["x"].copy()

    first = script()
    assert np.array_equal(script(), first)
    while not len(task.ended()):
        task.step([(0, -0.1)])
    assert not np.array_equal(script(), first)
    task.seed([0])
    assert script() == pytest.approx(first, abs=1e-3)


def test_a_model_of_another_task_is_no_designer():
    with pytest.raises(InputError, match="not trained on AdvGoose-v0"):
        GooseAdversary(SAC("MlpPolicy", "Pendulum-v1", buffer_size=1))


def test_the_kernel_acts_as_the_torch_actor_does():
    designer = load_designer()
    task = tasks.make_task("AdvGoose-v0", 24, data="synthetic:24:5", **designer.env_kwargs)
    task.seed(range(24))
    task.reset(task.all_worlds)
    seen = task.step(np.random.default_rng(0).uniform(-1, 1, (24, 12)))[0]
    actor, actions = flatten_actor(designer.arrays), np.empty((24, 12), np.float32)
    for achieved, desired, observation, action in zip(*seen.values(), actions, strict=True):
        act(*actor, observation, achieved - desired, desired, action)
    assert actions == pytest.approx(designer.act(seen), abs=1e-4)


@pytest.mark.parametrize("protocol", ["default", "cat"])
def test_the_kernel_hits_wherever_the_batches_of_torch_do(protocol, monkeypatch):
    """Under CAT's protocol both try the curves in one order, so their plans are the same too."""

    def plans_and_hits():
        task = attacked(24, **{"protocol": "cat"} if protocol == "cat" else {})
        endings = play_all(task)
        return task.engine.worlds.plans[:, 0, :91]["x"], endings["crash_with"] == endings["opponent"]

    plans, hits = plans_and_hits()
    monkeypatch.setattr(module, "load_designer", lambda _: dataclasses.replace(load_designer(), arrays=None))
    torch_plans, torch_hits = plans_and_hits()
    assert hits.sum() >= torch_hits.sum() > 14
    assert (abs(plans - torch_plans).max() < 0.05) == (protocol == "cat")


def test_a_designer_that_sees_the_road_can_attack():
    endings = play_all(attacked(24, adversary_kwargs={"designer": "droq_designer", "n_chains": 2}))
    assert (endings["crash_with"] == endings["opponent"]).any()
