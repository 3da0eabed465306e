import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

import adv_algos
from adv_algos import BC, GAIL, SHAIL, SHAILTRPO
from adv_algos.shail.adversarial import option_advantages
from adv_algos.shail.discriminator import Discriminator
from adv_algos.zoo import train
from adv_envs.errors import InputError
from tests.support import make_scene, straight

PLAIN, SAFE = "Intersim-v0", "SafeIntersim-v0"
ROUNDABOUTS = "synthetic-roundabout:6"


def slowing(start, index):
    """A driver who settles at 2 m/s. Doing nothing, cruising and random options are all far from that."""
    speeds = np.maximum(start - 0.3 * np.arange(120), 2.0)
    return make_scene(np.column_stack([0.1 * speeds.cumsum(), np.zeros(120)]), id=f"s{index}")


SLOWING = [slowing(start, index) for index, start in enumerate(np.linspace(5, 7, 12))]


def test_advantages_discount_by_each_options_real_length():
    rewards = np.array([[[1.0, 1, 0]], [[2, 0, 0]], [[1, 1, 1]]])
    lengths, values, after = np.array([[2], [1], [3]]), np.array([[1.0], [2], [3]]), np.array([[2.0], [8], [8]])
    dones = np.array([[False], [True], [False]])
    # Step 1 ends the episode: an arrival bootstraps from its policy_steps last observation, and a crash does not.
    for crashed, middle in ((np.zeros_like(dones), 2 + 0.5 * 8 - 2), (dones, 2 - 2)):
        found = option_advantages(rewards, lengths, values, after, crashed, dones, 0.5, 0.8)[:, 0]
        assert found == pytest.approx([1.5 + 0.25 * 2 - 1 + 0.25 * 0.8 * middle, middle, 1.75 + 0.125 * 8 - 3])


@pytest.mark.parametrize("loss", ["standard", "wasserstein"])
def test_the_discriminator_pays_for_expert_steps_and_never_below_zero(loss):
    torch.manual_seed(0)
    policy_steps, expert = torch.rand(2, 300, 37)
    policy_steps[:, -1], expert[:, -1] = 0.5, -0.5
    discriminator = Discriminator(loss, gradient_steps=60, batch_size=64, learning_rate=0.01, weight_clip=0.5)
    discriminator.fit(policy_steps, expert)
    policy_rewards, expert_rewards = discriminator.rewards(torch.cat([policy_steps, expert])).chunk(2)
    assert 0 <= policy_rewards.min() <= policy_rewards.max() < expert_rewards.min()
    assert (max(parameter.abs().max() for parameter in discriminator.parameters()) <= 0.5) == (loss == "wasserstein")


@pytest.mark.parametrize("algorithm", [SHAIL, SHAILTRPO, MaskablePPO])
def test_a_masked_option_is_never_chosen_in_training_or_by_a_loaded_model(algorithm, tmp_path):
    env, steps = adv_algos.make_vec_env(SAFE, 16, data=ROUNDABOUTS), []

    def watch(local, _):
        steps.extend(info["replaced"] for info in local["infos"])
        return True

    model = algorithm("MlpPolicy", env, n_steps=64, batch_size=512, seed=0).learn(2048, watch)
    assert len(steps) == 2048
    assert not any(steps)
    assert all(parameter.isfinite().all() for parameter in model.policy.parameters())
    observations = model.rollout_buffer.observations.reshape(-1, 43)
    masks = observations[:, 36:] > 0
    assert not masks.all()
    if algorithm is not MaskablePPO:
        probabilities = model.policy.get_distribution(torch.tensor(observations)).distribution.probs
        assert np.array_equal(probabilities > 0, masks)
    model.save(tmp_path / "model.zip")
    for deterministic in (True, False):
        policy = adv_algos.load_policy(tmp_path / "model.zip", deterministic=deterministic)
        assert masks[
            np.arange(len(observations)), policy.predict(observations, None, np.ones(len(observations), bool))[0]
        ].all()


def test_each_step_of_standing_costs_the_standing_penalty():
    rewards = []
    for penalty in (0.0, 2.0):
        env = adv_algos.make_vec_env(SAFE, 1, data=make_scene(straight(0, 0, 2)), speeds=[0])
        model = SHAIL("MlpPolicy", env, n_steps=2, batch_size=2, n_epochs=1, standing_penalty=penalty, seed=0)
        rewards.append(model.learn(2).rollout_buffer.rewards.ravel() / model.reward_scale)
    # The first option's steps begin at 2, 1.6, 1.2, 0.8 and 0.4 m/s.
    assert rewards[0] - rewards[1] == pytest.approx([2, 10], abs=1e-3)


@pytest.mark.parametrize(("algorithm", "env_id"), [(SHAIL, SAFE), (SHAILTRPO, SAFE), (GAIL, PLAIN)])
def test_a_saved_model_resumes_with_its_discriminator(algorithm, env_id, tmp_path):
    env = adv_algos.make_vec_env(env_id, 4, data=SLOWING)
    settings = {"loss": "wasserstein", "gradient_steps": 3, "row_arch": [6]}
    model = algorithm("MlpPolicy", env, n_steps=16, batch_size=64, discriminator_kwargs=settings).learn(64)
    model.save(tmp_path / "model.zip")
    loaded = algorithm.load(tmp_path / "model.zip", env)
    assert all(map(torch.equal, loaded.discriminator.parameters(), model.discriminator.parameters()))
    loaded.learn(64, reset_num_timesteps=False)
    assert next(iter(loaded.discriminator.optimizer.state.values()))["step"] == 6


@pytest.mark.parametrize(
    ("algo", "env_id", "steps", "settings"),
    [
        ("shail", SAFE, 30_000, ["n_envs:32", "batch_size:256"]),
        ("shail_trpo", SAFE, 30_000, ["n_envs:16", "batch_size:256", "target_kl:0.05"]),
        (
            "gail",
            PLAIN,
            100_000,
            ["n_envs:16", "batch_size:256", "discriminator_kwargs:dict(gradient_steps=8)", "failure_penalty:0"],
        ),
        ("bc", PLAIN, 200_000, ["batch_size:128"]),
    ],
)
def test_each_algorithm_learns_the_demonstrated_speed(algo, env_id, steps, settings, tmp_path):
    flags = ["-n", steps, "--seed", 0, "--eval-freq", steps // 8, "-f", tmp_path, "--hyperparams", *settings]
    run = train(algo, env_id, flags, data=SLOWING)
    assert adv_algos.evaluate(run, data=SLOWING).summary()["speed_difference"] < 0.5
    assert adv_algos.evaluate("random", env_id, data=SLOWING).summary()["speed_difference"] > 1.5


@pytest.mark.parametrize(
    ("algorithm", "env_id", "message"),
    [(SHAIL, PLAIN, "use gail or bc"), (GAIL, SAFE, "Use Intersim-v0"), (BC, SAFE, "Use Intersim-v0")],
)
def test_an_algorithm_on_the_wrong_task_says_so(algorithm, env_id, message):
    with pytest.raises(InputError, match=message):
        algorithm("MlpPolicy", adv_algos.make_vec_env(env_id, data=SLOWING))
