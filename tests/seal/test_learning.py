import json

import numpy as np
import pytest
import torch

import adv_algos
from adv_algos.common.fitting import seeded_torch
from adv_algos.seal import pipeline
from adv_algos.seal.acting import Skills
from adv_algos.seal.networks import Flow, ObjectiveNet, SkillVAE, flat_weights
from adv_algos.seal.ranking import MAX_ROWS, predict_pair
from adv_algos.seal.weights import N_FEATURES, SKILL_STEPS, STEP_SIZE, SealWeights, load_weights
from adv_algos.zoo import train
from adv_envs import load_scenes
from adv_envs.adversaries import CatAdversary, LaneGraphSampler
from adv_envs.errors import InputError
from tests.support import make_scene, make_task, play_all, straight

ID, DATA = "AdvWaymo-v0", "synthetic:12"


def test_the_kernels_compute_what_the_torch_networks_do():
    with seeded_torch(0), torch.no_grad():
        vae, flow, objective = SkillVAE(), Flow(), ObjectiveNet()
        for parameter in objective.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
        features, skills, steps = torch.randn(5, N_FEATURES), torch.randn(5, 8), torch.zeros(1, MAX_ROWS, STEP_SIZE)
        steps[0, 1:7] = torch.randn(6, STEP_SIZE)
        actions, noise, scores = vae.decode(features, skills), flow(features, skills)[0], objective(steps)
    arrays = {"decoder": flat_weights(vae.decoder), "benign": np.stack([flat_weights(c) for c in flow.couplings])}
    fast, out = Skills(SealWeights("random", "default", arrays)), np.empty(2, np.float32)
    assert fast.decode(features.numpy(), skills.numpy()) == pytest.approx(actions.numpy(), abs=1e-5)
    assert fast.from_noise("benign", features.numpy(), noise.numpy()) == pytest.approx(skills.numpy(), abs=1e-4)
    predict_pair(flat_weights(objective), steps[0, :7].numpy(), np.empty((2, MAX_ROWS, 64), np.float32), out)
    assert out == pytest.approx(scores[0].numpy(), abs=1e-4)


def test_the_flows_determinant_is_autograds():
    with seeded_torch(0):
        flow, features, skill = Flow(), torch.randn(1, N_FEATURES), torch.randn(8)
    jacobian = torch.autograd.functional.jacobian(lambda z: flow(features, z[None])[0][0], skill)
    assert flow(features, skill[None])[1].item() == pytest.approx(torch.slogdet(jacobian)[1].item(), abs=1e-4)


def test_the_pipeline_learns_and_resumes_to_the_same_weights(tmp_path, monkeypatch, adv):
    settings = {"data": "synthetic:20", "split": "all", "effort": 0.02}
    figures = adv_algos.train_seal(tmp_path / "whole", **settings)
    assert figures["objective_error"] < figures["objective_error_of_the_mean"]
    assert figures["prior_loss"] < figures["prior_loss_of_the_rule"]

    def interrupt(*_):
        raise KeyboardInterrupt

    command = [
        "seal",
        "--data",
        "synthetic:20",
        "--split",
        "all",
        "--effort",
        0.02,
        "--out",
        tmp_path / "parts",
        "--json",
    ]
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "fit_skills", interrupt)
        assert adv(*command)[0] == 130
    assert "differs in its seed" in adv(*command, "--seed", 1)[2]
    monkeypatch.setattr(pipeline, "collect_outcomes", interrupt)
    assert json.loads(adv(*command)[1]) == figures
    assert load_weights(tmp_path / "parts").digest == load_weights(tmp_path / "whole").digest
    assert "holds a finished result" in adv(*command)[2]

    kwargs = {"weights": tmp_path / "whole", "prior": tmp_path / "whole" / "prior.npz"}
    assert play_all(make_task(DATA, 12, adversary="seal", adversary_kwargs=kwargs, autopilot="replay"))["crash"].any()
    scene = load_scenes(DATA)[0]
    (learned,) = CatAdversary(prior=kwargs["prior"]).generator(scene, [scene.ego])
    (plain,) = LaneGraphSampler()(scene, [scene.ego])
    assert np.array_equal(learned.positions, plain.positions)
    assert not np.allclose(learned.priors / learned.priors.sum(), plain.priors)


def test_scenes_with_nobody_else_are_refused(tmp_path):
    with pytest.raises(InputError, match="No scene has a possible opponent"):
        adv_algos.train_seal(tmp_path, make_scene(straight(0, 0, 10)), "all", effort=0.001)


def small_reskill(scene, n_envs=8, **kwargs):
    env = adv_algos.make_vec_env(ID, n_envs, 0, data=scene, extra_steps=0)
    settings = {
        "buffer_size": 8000,
        "learning_starts": 256,
        "tau": 0.05,
        "gamma": 0.8,
        "learning_rate": 1e-3,
        "seed": 0,
        "policy_kwargs": {"net_arch": [64]},
    }
    return adv_algos.ReSkill("MlpPolicy", env, **settings | kwargs)


BATCHED = {"n_steps": 3, "skill_gamma": 0.5, "policy_kwargs": {"net_arch": [64], "driving_features": True}}


@pytest.mark.parametrize("settings", [{"learning_rate": 3e-4}, BATCHED], ids=["published", "batched"])
def test_reskill_learns_to_speed_up(settings):
    """The logged ego accelerates from 5 m/s faster than the skills do by themselves."""
    seconds = 0.1 * np.arange(31)
    scene = make_scene(np.column_stack([5 * seconds + 1.3 * seconds**2, np.zeros(31)]))

    def completion(model):
        evaluation = adv_algos.evaluate(model, data=scene, extra_steps=0, adversary=None, episodes=4)
        return evaluation.summary()["route_completion"]

    plain = completion(small_reskill(scene, use_skill_agent=False, use_residual_agent=False))
    trained = small_reskill(scene, residual_scale=(0.15, 0.5), seed=1, **settings).learn(5000)
    assert completion(trained) > max(plain + 0.04, 0.9)


@pytest.mark.parametrize(("skill", "residual"), [(True, False), (False, True)])
def test_each_agent_can_be_switched_off_and_stores_what_ran(skill, residual, tmp_path):
    scene = make_scene(straight(0, 0, 10, steps=26))
    model = small_reskill(
        scene, 1, learning_starts=30, use_skill_agent=skill, use_residual_agent=residual, exploration=0.01
    )
    before = {name: flat_weights(learner.actor) for name, learner in model.learners.items()}
    model.learn(60)
    for name, is_on in (("skill", skill), ("residual", residual)):
        changed = not np.array_equal(before[name], flat_weights(model.learners[name].actor))
        assert changed == is_on
    skills, steps = (learner.replay_buffer for learner in model.learners.values())
    assert steps.actions[:60].any() == residual
    end = np.flatnonzero(steps.dones[:, 0])[0] + 1
    sums = [steps.rewards[start : min(start + SKILL_STEPS, end)].sum() for start in range(0, end, SKILL_STEPS)]
    assert skills.rewards[: len(sums), 0] == pytest.approx(sums)
    assert np.array_equal(steps.next_observations[: end - 1], steps.observations[1:end])
    model.save(tmp_path / "model.zip")
    loaded, residual_inputs = adv_algos.ReSkill.load(tmp_path / "model.zip"), steps.observations[:5, 0]
    assert np.array_equal(loaded.policy.act(residual_inputs)[0], model.policy.act(residual_inputs)[0])


def test_with_n_steps_each_world_keeps_its_steps_in_order_and_the_settings_survive_a_save(tmp_path):
    model = small_reskill(make_scene(straight(0, 0, 10)), 4, **BATCHED).learn(4 * 12)
    steps = model.learners["residual"].replay_buffer
    assert np.array_equal(steps.next_observations[:11], steps.observations[1:12])
    assert not np.array_equal(steps.observations[11, 0], steps.observations[11, 1])
    model.save(tmp_path / "model.zip")
    loaded = adv_algos.ReSkill.load(tmp_path / "model.zip")
    assert (loaded.learners["skill"].gamma, loaded.learners["residual"].gamma) == (0.5, 0.8)
    assert np.array_equal(loaded.policy.act(steps.observations[5])[0], model.policy.act(steps.observations[5])[0])


@pytest.mark.parametrize(("algo", "prior"), [("ppo", "benign"), ("reskill", "adversarial")])
def test_the_driver_in_training_can_be_its_own_opponent(tmp_path, algo, prior):
    flags = [
        "-n",
        256,
        "-f",
        tmp_path,
        "--eval-episodes",
        1,
        "--hyperparams",
        "n_envs:4",
        "batch_size:32",
        "callback:None",
    ]
    kwargs = {"policy": "driver", "offset": -1, "driver_prior": prior}
    if algo == "reskill":
        flags.append("buffer_size:500")
    else:
        flags += ["--conf-file", "ppo_rays"]
    run = train(algo, ID, flags, data=DATA, adversary="seal", adversary_kwargs=kwargs)
    evaluation = adv_algos.evaluate(run, data="synthetic:2:9", adversary="seal", adversary_kwargs=kwargs)
    assert evaluation.attacked["adversarial"].all()
