"""`adv train -i`, and `learn` after `load`."""

import copy
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger

import adv_algos
from adv_algos.common.schedules import Stage, StageSchedule
from adv_algos.goose import GoalHerReplayBuffer
from adv_algos.models.algorithms import OUR_ALGORITHMS, algorithm_class
from adv_algos.models.runs import SavedModel
from adv_algos.zoo import train

QUIET = ["--eval-freq", -1, "--save-freq", -1]
SMALL_PPO = ["--hyperparams", "n_envs:2", "n_steps:4", "batch_size:8", "n_epochs:1"]


@pytest.fixture
def logged(monkeypatch):
    """The values of each key that SB3 logs."""
    values, record = {}, Logger.record

    def keep(logger, key, value, exclude=None):
        values.setdefault(key, []).append(value)
        record(logger, key, value, exclude)

    monkeypatch.setattr(Logger, "record", keep)
    return values


def test_a_finished_run_starts_its_schedules_again_each_time(tmp_path, logged):
    flags = ["-f", tmp_path, *QUIET]
    run = train("ppo", "SafeCars-v0", ["-n", 30, *flags, *SMALL_PPO, "learning_rate:lin_3e-3", "clip_range:lin_0.3"])
    assert logged["train/learning_rate"] == pytest.approx([22e-4, 14e-4, 6e-4, 0])  # The last rollout ends at step 32.
    for total in (64, 96):
        logged.clear()
        run = train(zoo_flags=["-i", run, *flags])
        assert logged["train/learning_rate"] == pytest.approx([30e-4, 22e-4, 14e-4, 6e-4])
        assert logged["train/clip_range"] == pytest.approx([0.3, 0.22, 0.14, 0.06])
        assert SavedModel.find(run).settings()["num_timesteps"] == total


@given(st.integers(0, 10**8), st.integers(1, 10**8), st.integers(1, 10**8), st.integers(1, 10**4))
def test_a_resumed_schedule_stays_within_its_values_and_is_not_spent(done, end, n_timesteps, rollout):
    stage = Stage(0, end).resumed(done, n_timesteps)
    schedule = StageSchedule(lambda remaining: remaining, stage, rollout)
    values = [schedule(1 - step / stage.end) for step in (done + rollout, stage.end, stage.end + rollout)]
    assert stage.start <= done < stage.end
    assert 0 <= values[2] <= values[1] <= 1
    if done >= end:
        assert values[0] == pytest.approx(1)
    else:
        assert 0 < values[0] <= 1


def test_a_pretrained_model_resumes_by_its_name_at_a_fresh_rate(tmp_path, logged, adv):
    flags = ["-n", 8, "-f", tmp_path, "--data", "synthetic:6", *QUIET, *SMALL_PPO, "learning_rate:lin_1e-5"]
    assert adv("train", "-i", "ppo_driver", *flags)[0] == 0
    before = adv_algos.load_policy("ppo_driver").inner.model
    after = PPO.load(tmp_path / "ppo" / "AdvWaymo-v0_1" / "AdvWaymo-v0.zip")
    assert after.num_timesteps == before.num_timesteps + 8
    assert logged["train/learning_rate"] == [pytest.approx(1e-5)]
    assert after.policy.parameters_to_vector() == pytest.approx(before.policy.parameters_to_vector(), abs=1e-3)
    # The shipped YAML has another action of the same shape, which would silently swap the model's controls.
    assert adv_algos.load_policy(tmp_path / "ppo" / "AdvWaymo-v0_1").env_kwargs.get("action", "pedals") == "pedals"
    # It goes on with the settings that it learned with, and not with the default driver's further penalties.
    resumed = SavedModel.find(tmp_path / "ppo" / "AdvWaymo-v0_1")
    assert resumed.config["policy"] == "adv_algos.DriverPolicy"
    assert "comfort_penalty" not in resumed.env_kwargs


@pytest.mark.parametrize("own", [{}, {"layout": "risks", "action": "acceleration"}])
def test_a_model_from_a_script_keeps_its_layout_and_action(tmp_path, own):
    env = adv_algos.make_vec_env("AdvWaymo-v0", 2, 0, data="synthetic-cut_in:2", **own)
    PPO("MlpPolicy", env, policy_kwargs=TINY, **ON_POLICY).save(tmp_path / "model.zip")
    flags = ["-i", tmp_path / "model.zip", "-n", 8, "-f", tmp_path, *QUIET, *SMALL_PPO]
    run = train("ppo", "AdvWaymo-v0", flags, data="synthetic-cut_in:4")
    assert adv_algos.load_policy(run).env_kwargs == own


def test_what_needs_the_default_layout_names_the_yaml_that_has_it(tmp_path, adv):
    flags = ["train", "--algo", "ppo", "--data", "synthetic-cut_in:4", "-f", tmp_path]
    own_opponent = ["--adversary", "seal", "--env-kwargs", "adversary_kwargs:dict(policy='driver')"]
    for words in (own_opponent, ["--hyperparams", "policy:adv_algos.DriverPolicy"]):
        status, _, err = adv(*flags, *words)
        assert status == 2
        assert "--conf-file ppo_rays" in err


@pytest.mark.filterwarnings("ignore:.*custom `replay_buffer_class`")  # SB3 says so of its own n-step buffer.
@pytest.mark.parametrize(
    ("algo", "env_id", "settings", "count"),
    [
        ("sac_rcbf", "SafeCars-v0", ["learning_starts:100"], lambda buffer: buffer.size()),
        ("replay_a2c", "AdvACC-v0", ["n_steps:1"], lambda memories: len(memories[0])),
    ],
)
def test_the_replay_buffer_lasts_through_every_resume(tmp_path, algo, env_id, settings, count):
    flags = ["-n", 4, "-f", tmp_path, *QUIET]
    run = train(
        algo, env_id, [*flags, "--save-replay-buffer", "--hyperparams", "n_envs:1", "buffer_size:50", *settings]
    )
    for steps in (8, 12):
        run = train(zoo_flags=["-i", run, *flags])
        assert count(pickle.loads((run / "replay_buffer.pkl").read_bytes())) == steps


TINY = {"net_arch": [8]}
ON_POLICY = {"n_steps": 4, "batch_size": 8}
OFF_POLICY = {"buffer_size": 100, "learning_starts": 8, "batch_size": 4, "train_freq": 2, "policy_kwargs": TINY}
LEARNERS = {
    "bc": ("Intersim-v0", {"batch_size": 8}),
    "droq": ("AdvGoose-v0", OFF_POLICY | {"replay_buffer_class": GoalHerReplayBuffer}),
    "gail": ("Intersim-v0", ON_POLICY),
    "harden": ("ACCFollower-v0", ON_POLICY | {"n_rounds": 1, "adversary_steps": 1, "adversary_kwargs": {"n_steps": 4}}),
    "maskable_ppo": ("SafeIntersim-v0", ON_POLICY),
    "replay_a2c": ("AdvACC-v0", {"n_steps": 2, "buffer_size": 100, "replay_updates": 1}),
    "reskill": ("AdvWaymo-v0", {"buffer_size": 100, "learning_starts": 14, "batch_size": 4, "policy_kwargs": TINY}),
    "sac_rcbf": ("SafeCars-v0", OFF_POLICY),
    "shail": ("SafeIntersim-v0", ON_POLICY),
    "shail_trpo": ("SafeIntersim-v0", ON_POLICY),
}


@pytest.mark.parametrize("algo", OUR_ALGORITHMS)
def test_a_loaded_model_goes_on_learning(tmp_path, algo):
    env_id, settings = LEARNERS[algo]
    data = {"data": "synthetic-cut_in:2"} if env_id not in ("ACCFollower-v0", "AdvACC-v0", "SafeCars-v0") else {}
    first, second = (adv_algos.make_vec_env(env_id, 2, 0, max_episode_steps=3, **data) for _ in range(2))
    model = algorithm_class(algo)("MlpPolicy", first, seed=0, **copy.deepcopy(settings)).learn(8)
    model.save(tmp_path / "model.zip")
    loaded = algorithm_class(algo).load(tmp_path / "model.zip", second).learn(16, reset_num_timesteps=False)
    assert loaded.num_timesteps == 24
    assert (loaded.policy.parameters_to_vector() != model.policy.parameters_to_vector()).any()
