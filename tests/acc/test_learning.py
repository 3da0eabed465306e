import json

import numpy as np
import pytest
from stable_baselines3 import A2C, DDPG, PPO, SAC

import adv_algos
from adv_algos import HardeningPPO, ReplayA2C
from adv_algos.acc.cloning import clone_follower
from adv_algos.acc.comparison import attack_follower
from adv_algos.acc.policy import to_network
from adv_algos.acc.replay_a2c import _SegmentCutter, _Step, discounted_returns
from adv_algos.zoo import train
from adv_envs.acc import FOLLOWERS, Network, load_network
from adv_envs.acc.task import resolve
from adv_envs.errors import InputError

LEAD, FOLLOWER = "AdvACC-v0", "ACCFollower-v0"
OBSERVATIONS = np.random.default_rng(0).uniform((-5, 0.5, 12, -3), (5, 4, 35, 2), (50, 4)).astype(np.float32)
# It brakes weakly, so a lead that brakes hard from speed is hit.
TIMID = Network([np.array([[0.02], [0.05]])], [np.array([0.05])], ["linear"])


def test_returns_stop_at_a_crash_and_bootstrap_at_a_time_limit():
    rewards, real = np.array([[1.0, 2, 9], [1, 2, 9], [1, 2, 4]]), np.array([[1, 1, 0], [1, 1, 0], [1, 1, 1]], bool)
    returns = discounted_returns(rewards, real, np.array([True, False, False]), np.full(3, 8.0), 0.5)
    assert returns[real].tolist() == [2, 2, 4, 6, 4, 6, 8]


def test_segments_are_copies_that_never_span_two_episodes():
    cutter, cut = _SegmentCutter(3, 1), []
    for step in range(7):  # The episodes end after steps 4 and 6.
        value, done = np.array([[step]], np.float32), np.array([step in (4, 6)])
        segments = cutter.add(_Step(value, value, value[0], value, value + 0.5, done, done & (step == 6)))
        if segments is not None:
            cut.append(segments)
    observations = [segment.observations.ravel().tolist() for segment in cut]
    assert observations == [[0, 1, 2, 2.5], [2, 3, 4, 4.5], [5, 6, 6.5, 6.5]]
    assert [segment.real.sum() for segment in cut] == [3, 3, 2]
    assert [segment.crashed[0] for segment in cut] == [False, False, True]
    assert [segment.states.item() for segment in cut] == [0, 2, 5]


@pytest.mark.parametrize(("algo", "gamma", "n_seeds"), [("ppo", 0.99, 1), ("replay_a2c", 0.8, 3)])
def test_an_adversary_learns_to_cause_crashes(algo, gamma, n_seeds, tmp_path):
    """Full braking crashes this follower after 6.5 s, half braking after 8.2 s, and a random lead after 8.7 s.

    In so few steps ReplayA2C prefers an early crash only under a steep discount. It also unlearns at times, so
    validation is frequent. About one of its runs in six still misses 8 s, so it may try three seeds.
    """
    TIMID.save(tmp_path / "timid.npz")
    flags = ["-n", 20_000, "-f", tmp_path, "--eval-freq", 1000, "--hyperparams", f"gamma:{gamma}"]
    # This reward charges for time, which teaches an early crash in so few steps.
    world = {"follower": str(tmp_path / "timid.npz"), "max_episode_steps": 30, "reward": "crash"}
    for seed in range(n_seeds):
        run = train(algo, LEAD, ["--seed", seed, *flags], **world)
        found = attack_follower(TIMID, run, 20)
        assert found["crashes"] == 20
        if found["median_crash_time"] < 8:
            break
    assert found["median_crash_time"] < 8
    assert (
        attack_follower(TIMID, lambda observations: np.zeros((len(observations), 1)), 20, max_episode_steps=200)[
            "crashes"
        ]
        == 0
    )
    assert attack_follower("ideal", run, 1000)["crashes"] == 0


def test_a_learned_lead_crashes_the_caged_follower_as_often_as_the_tuned_script(tmp_path):
    """The crash needs a slippery road, and a long gap that the follower hurries to close."""
    world = {"caged": True, "frictions": (0.4, 0.5)}
    flags = ["-n", 80_000, "--seed", 0, "-f", tmp_path, "--eval-freq", -1, "--save-freq", -1]
    run = train("ppo", LEAD, flags, **world)
    scripted = attack_follower("imitation", "scripted", 20, script=(20, 8), **world)  # Tuning finds this script.
    assert attack_follower("imitation", run, 20, **world)["crashes"] >= scripted["crashes"] > 0


def test_replay_a2c_has_the_papers_defaults_and_saves_its_recurrent_policy(tmp_path):
    env = adv_algos.make_vec_env(LEAD, 1, follower=lambda observations: np.ones(len(observations)), action_repeat=25)
    model = ReplayA2C("MlpPolicy", env, crash_buffer_size=100, replay_updates=3, seed=0).learn(30)
    assert model._n_updates == 4 * model._episode_num == 4 * len(model.crash_memory) > 0
    assert model.n_steps == 80
    assert model.gamma == 0.99
    assert model.policy.lstm.hidden_size == 16
    assert model.policy.optimizer.defaults["alpha"] == 0.9
    model.save(tmp_path / "model.zip")
    loaded = ReplayA2C.load(tmp_path / "model.zip", env)
    first, state = loaded.predict(OBSERVATIONS, deterministic=True)
    assert np.array_equal(first, model.predict(OBSERVATIONS, deterministic=True)[0])
    assert not np.array_equal(first, loaded.predict(OBSERVATIONS, state, np.zeros(50), True)[0])
    assert np.array_equal(first, loaded.predict(OBSERVATIONS, state, np.ones(50), True)[0])
    assert loaded.learn(5, reset_num_timesteps=False).num_timesteps == 35


@pytest.mark.parametrize(
    ("algorithm", "policy"),
    [(PPO, "MlpPolicy"), (PPO, adv_algos.ACCPolicy), (A2C, adv_algos.PedalPolicy), (DDPG, adv_algos.TD3ACCPolicy)],
)
def test_a_model_its_file_and_its_exported_network_follow_alike(algorithm, policy, tmp_path, adv):
    model = algorithm(policy, FOLLOWER, seed=0)
    for parameter in model.policy.parameters():
        parameter.data *= 1.5
    model.save(tmp_path / "model.zip")
    assert adv("acc", "export", tmp_path / "model.zip", "--out", tmp_path / "network.npz")[0] == 0
    assert load_network(tmp_path / "network.npz")(OBSERVATIONS) == pytest.approx(
        model.predict(OBSERVATIONS, deterministic=True)[0], abs=1e-5
    )
    returns = [
        attack_follower(follower, "scripted", 2, max_episode_steps=1)["mean_return"]
        for follower in (model, tmp_path / "model.zip", str(tmp_path / "network.npz"))
    ]
    assert returns == pytest.approx([returns[0]] * 3, rel=1e-4)


def test_a_policy_that_cannot_be_exported_says_so():
    with pytest.raises(InputError, match="SACPolicy cannot be written"):
        to_network(SAC("MlpPolicy", FOLLOWER, buffer_size=1))


@pytest.mark.parametrize(("algo", "steps"), [("a2c", 150_000), ("ddpg", 40_000)])
def test_a_follower_learns_to_keep_its_headway(algo, steps, tmp_path):
    run = train(algo, FOLLOWER, ["-n", steps, "--seed", 0, "-f", tmp_path, "--eval-freq", -1, "--save-freq", -1])
    summary = adv_algos.evaluate(run, episodes=10, action_repeat=5).summary()
    assert summary["crash_rate"] == 0
    assert summary["in_band_rate"] > 0.7


def test_a_clone_imitates_its_teacher():
    clone = clone_follower("ctg", episodes=12, gradient_steps=2000)
    summary = adv_algos.evaluate(clone, FOLLOWER, episodes=10, action_repeat=5).summary()
    assert summary["crash_rate"] == 0
    assert summary["in_band_rate"] > 0.6


def test_hardening_starts_as_its_follower_and_removes_the_weakness(tmp_path):
    imitation = resolve("follower", "imitation", FOLLOWERS)
    assert to_network(HardeningPPO("MlpPolicy", FOLLOWER))(OBSERVATIONS) == pytest.approx(
        imitation(OBSERVATIONS), abs=1e-4
    )
    settings = ["--hyperparams", "n_rounds:2", "adversary_steps:80000"]
    run = train("harden", FOLLOWER, ["-n", 600_000, "--seed", 0, "-f", tmp_path, "--eval-freq", -1, *settings])
    model = HardeningPPO.load(run / f"{FOLLOWER}.zip")
    assert len(model.adversaries) == 2
    assert attack_follower(imitation, "tuned", 20)["crashes"] == 20
    assert attack_follower(to_network(model), "tuned", 20)["crashes"] == 0
    model.set_env(adv_algos.make_vec_env(FOLLOWER, 128))
    model.adversary_steps = 1
    assert len(model.learn(1).adversaries) == 3
    with pytest.raises(InputError, match="adv acc clone"):
        HardeningPPO("MlpPolicy", FOLLOWER, start_from="idm")


def test_the_table_has_a_row_for_each_pair_and_a_plot_for_each_crash(adv, tmp_path):
    command = ["acc", "table", "imitation", "idm", "--leads", "scripted", "naturalistic", "--episodes", 2]
    rows = json.loads(adv(*command, "--plots", tmp_path, "--json")[1])["rows"]
    assert [row["crashes"] for row in rows] == [2, 0, 0, 0]
    assert [row["episodes_to_first_crash"] for row in rows] == [1, None, None, None]
    assert sorted(path.name for path in tmp_path.rglob("*.png")) == ["crash_0.png", "crash_1.png"]
    TIMID.save(tmp_path / "lead.npz")
    assert "0 of 2" in adv("acc", "table", "idm", "--leads", tmp_path / "lead.npz", "--episodes", 2)[1]
    assert "cannot set follower" in adv(*command, "--env-kwargs", "follower:idm")[2]
    assert "2 of 2" in adv(*command)[1]
    assert "Nothing is overwritten" in adv(*command, "--plots", tmp_path)[2]
