"""`FastPPO` is held against SB3's own PPO, and the compiled parts of training against torch and SB3."""

import copy
import threading

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import load_results
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

import adv_algos
from adv_algos import DriverPolicy, DrivingFeatures, FastPPO
from adv_algos.common.torch_threads import default_thread_count, torch_threads
from adv_algos.models.algorithms import algorithm_class
from adv_envs._support.threads import beside
from adv_envs.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:You have specified a mini-batch size")
RELU = {"net_arch": [16, 8], "activation_fn": torch.nn.ReLU}
# Some ratios get clipped, and the last minibatch of each epoch is short.
SETTINGS = {"n_steps": 12, "batch_size": 20, "n_epochs": 2, "learning_rate": 1e-2, "clip_range": 0.02, "ent_coef": 0.01}


def driving(**kwargs):
    return adv_algos.make_vec_env("AdvWaymo-v0", 4, data="synthetic:2", adversary=None, max_episode_steps=7, **kwargs)


def pendulum():
    return VecNormalize(make_vec_env(lambda: gymnasium.make("Pendulum-v1", max_episode_steps=7), 4))


def trained(algorithm, policy="MlpPolicy", make_env=pendulum, callback=None, **settings):
    settings = SETTINGS | {"policy_kwargs": RELU} | settings
    return algorithm(policy, make_env(), seed=3, device="cpu", **copy.deepcopy(settings)).learn(96, callback)


def assert_same_training(ours, stock):
    np.testing.assert_allclose(ours.policy.parameters_to_vector(), stock.policy.parameters_to_vector(), atol=2e-5)
    assert dict(ours.logger.name_to_value) == pytest.approx(dict(stock.logger.name_to_value), rel=1e-3, abs=1e-5)
    assert [info["l"] for info in ours.ep_info_buffer] == [info["l"] for info in stock.ep_info_buffer]
    assert ours.ep_success_buffer == stock.ep_success_buffer


class Watcher(BaseCallback):
    """Keeps what a user's callback can read at each step."""

    def _init_callback(self):
        self.seen, self.torch_threads = [], set()

    def _on_step(self):
        names = ("n_steps", "obs_tensor", "actions", "clipped_actions", "values", "log_probs", "rewards", "new_obs")
        self.seen.append([np.asarray(self.locals[name]).copy() for name in names])
        self.torch_threads.add(torch.get_num_threads())
        return True


class ReadsTheBuffer(Watcher):
    def _on_rollout_end(self):
        next(self.model.rollout_buffer.get())


class ShiftedValues(ActorCriticPolicy):
    def predict_values(self, obs):
        return super().predict_values(obs) + 1


@pytest.mark.parametrize(
    "settings",
    [
        {"policy": DriverPolicy, "make_env": driving},
        {"policy_kwargs": {"net_arch": {"pi": [8], "vf": [8, 8]}}, "clip_range_vf": 0.02, "max_grad_norm": 1e3},
        {"policy_kwargs": {"net_arch": []}, "normalize_advantage": False, "batch_size": 47, "vf_coef": 1},
        {"policy_kwargs": RELU | {"optimizer_kwargs": {"weight_decay": 0.1}}, "learning_rate": lambda left: left / 50},
        {"target_kl": 1e-4},
    ],
    ids=["driver", "tanh-and-clipped-values", "linear", "weight-decay-and-schedule", "early-stop"],
)
def test_samples_updates_and_logs_are_those_of_sb3(settings, monkeypatch):
    expected, seen = Watcher(), Watcher()
    stock = trained(PPO, callback=expected, **settings)
    for name in ("collect_rollouts", "train"):
        monkeypatch.setattr(PPO, name, lambda *_, **__: pytest.fail("SB3's own code ran."))
    assert_same_training(trained(FastPPO, callback=seen, **settings), stock)
    for ours, theirs in zip(seen.seen, expected.seen, strict=True):
        for value, reference in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(value, reference, atol=1e-3, strict=True)
    if "make_env" in settings:
        assert stock.logger.name_to_value["train/clip_fraction"] > 0


@pytest.mark.parametrize(
    "settings",
    [
        {"make_env": lambda: make_vec_env("CartPole-v1", 4)},
        {"use_sde": True},
        {"policy": ShiftedValues},
        {"policy_kwargs": RELU | {"activation_fn": torch.nn.ELU}},
        {"callback": ReadsTheBuffer()},
    ],
    ids=["discrete", "gsde", "own-policy", "elu", "reordered-buffer"],
)
def test_what_the_fast_code_does_not_know_trains_as_in_sb3(settings):
    assert_same_training(trained(FastPPO, **settings), trained(PPO, **settings))


def test_a_seed_gives_the_same_model_on_one_thread_and_on_two():
    watcher, weights = Watcher(), []
    with torch_threads(3):
        for count in (1, 2):
            model = trained(FastPPO, DriverPolicy, driving, watcher, n_threads=count)
            weights.append(model.policy.parameters_to_vector())
            assert (watcher.torch_threads, torch.get_num_threads()) == ({1}, 3)
    np.testing.assert_array_equal(*weights)
    with pytest.raises(InputError, match="n_threads"):
        trained(FastPPO, n_threads=0)


def test_sb3_resumes_a_saved_model_as_fast_ppo_does(tmp_path):
    assert algorithm_class("ppo") is FastPPO
    trained(FastPPO, n_threads=1).save(tmp_path / "model.zip")
    ours, stock = (kind.load(tmp_path / "model.zip", pendulum(), "cpu").learn(48) for kind in (FastPPO, PPO))
    assert_same_training(ours, stock)
    assert ours.n_threads is None
    assert {float(state["step"]) for state in ours.policy.optimizer.state.values()} == {18}


def test_a_diverged_training_raises_before_it_spoils_the_weights():
    model = trained(FastPPO)
    model.policy.value_net.bias.data.fill_(np.nan)
    with pytest.raises(ValueError, match="NaN"):
        model.learn(48)
    assert model.policy.action_net.weight.isfinite().all()


def test_compiled_features_are_those_that_torch_differentiates_and_traces():
    env, rng = driving(), np.random.default_rng(0)
    extremes = rng.integers(3, size=(64, 112)) / 2
    observations = torch.tensor(np.concatenate([env.reset(), rng.random((64, 112)), extremes]), dtype=torch.float32)
    extractor = DrivingFeatures(env.observation_space)
    expected = extractor(observations.double())
    torch.testing.assert_close(extractor(observations).double(), expected, atol=1e-5, rtol=1e-5)
    assert extractor(observations.clone().requires_grad_()).requires_grad
    with pytest.warns(DeprecationWarning, match="trace"):
        traced = torch.jit.trace(extractor, observations[:1], check_trace=False)
    torch.testing.assert_close(traced(observations).double(), expected, atol=1e-5, rtol=1e-5)


def test_the_monitor_records_what_that_of_sb3_does(tmp_path):
    keys, infos = ("is_success", "scene_id"), []
    ours = driving(seed=0, monitor_file=str(tmp_path / "ours" / "0"), info_keywords=keys)
    for env in (ours, VecMonitor(driving(seed=0).venv, str(tmp_path / "stock" / "0"), keys)):
        env.reset()
        steps = [env.step(actions)[3] for actions in np.random.default_rng(0).uniform(-1, 1, (16, 4, 2))]
        infos.append([info["episode"] | {"t": 0} for step in steps for info in step if "episode" in info])
        assert env.episode_count == len(infos[-1]) >= 8
    assert infos[0] == infos[1]
    tables = [load_results(tmp_path / name).sort_values("index").drop(columns="t") for name in ("ours", "stock")]
    assert tables[0].to_numpy().tolist() == tables[1].to_numpy().tolist()


@pytest.mark.parametrize(("variable", "expected"), [("", 1), ("0", 1), ("3", 3), ("4,2", 4)])
def test_torch_gets_one_thread_unless_the_user_asks_for_more(variable, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert default_thread_count() == expected or (expected == 1 and default_thread_count() == 2)
    counts = set()

    def policy(observations):
        counts.add(torch.get_num_threads())
        return np.zeros((len(observations), 2))

    with torch_threads(2):
        adv_algos.evaluate(policy, data="synthetic:1", adversary=None, max_episode_steps=2)
        assert (counts, torch.get_num_threads()) == ({expected}, 2)


def test_the_caller_does_the_work_that_a_busy_second_thread_has_not_begun():
    begun, release = threading.Event(), threading.Event()

    def block():
        begun.set()
        release.wait()
        return threading.get_ident()

    with beside(block, threaded=True) as blocked:
        begun.wait()
        with beside(threading.get_ident, threaded=True) as waiting:
            of_waiting = waiting()
        release.set()
        assert of_waiting == threading.get_ident() != blocked()
