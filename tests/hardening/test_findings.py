"""The findings that a driver trains on: which are drawn, and how they vary."""

import dataclasses

import numpy as np
import pytest

from adv_algos.hardening.findings import bounded
from adv_algos.hardening.settings import HardeningSettings
from adv_envs.core.policy import as_policy
from adv_envs.core.rollout import roll_out
from adv_envs.scenes import SceneSet, TrackKind
from tests.adversaries.audit import broken_limits
from tests.campaign.support import cruise
from tests.hardening.support import found_in, joined, street
from tests.support import box, track_box

SCENES = SceneSet([street(0), street(1)])


@pytest.fixture(scope="module")
def bank():
    return found_in(SCENES, [1])


def of_kind(bank, kind):
    return next(attack for attack in bank if attack.attacker.usual.kind == kind)


@pytest.mark.parametrize("kind", [TrackKind.VEHICLE, TrackKind.PEDESTRIAN, TrackKind.CYCLIST])
def test_each_episode_of_a_finding_is_another_possible_motion(bank, kind):
    attack = of_kind(bank, kind)
    task, _ = joined([attack], 24, SCENES, finding_share=1.0, variation=2.0)
    task.reset(task.all_worlds)
    assert set(task.start_info(task.all_worlds)["scene_id"]) == {"street1"}
    plans, end = task.engine.worlds.plans[:, 0, :91], attack.meeting_step
    assert len(set(plans[["x", "y"]][:, end].tolist())) >= 22  # Rarely, no try is possible.
    for plan in plans[:, : end + 1]:
        headings = np.arctan2(plan["sin"], plan["cos"])
        broken = broken_limits(np.column_stack([plan["x"], plan["y"]]).astype(float), headings)
        assert broken <= (set() if kind == TrackKind.VEHICLE else {"jerk"})
        for step in range(0, end + 1, 4) if attack.attacker.usual.track != 2 else ():
            outline = box(plan["x"][step], plan["y"][step], headings[step], *attack.attacker.usual.size)
            assert not outline.intersects(track_box(SCENES[1], 2, step))


def test_without_variation_a_finding_repeats_its_crash_also_with_another_ego():
    scenes, env = SceneSet([street(0, n_ahead=2)]), {"other_ego_prob": 1.0}
    attack = found_in(scenes, [0], **env)[0]
    assert attack.ego_choice > 0
    task, _ = joined([attack], 2, scenes, env, finding_share=1.0, variation=0.0)
    totals = roll_out(task, as_policy(cruise), task.all_worlds)
    assert totals.lengths.tolist() == [attack.meeting_step] * 2
    assert task.assess(task.all_worlds)["at_fault"].all()


def test_findings_mix_with_the_runs_own_attacks_and_with_unattacked_episodes(bank):
    env = {"adversary": "cat", "mirror_prob": 0.5}
    task, _ = joined([of_kind(bank, TrackKind.CYCLIST)], 1000, SCENES, env=env, finding_share=0.5, most_attacked=0.6)
    task.reset(task.all_worlds)
    info = task.start_info(task.all_worlds)
    is_finding = info["opponent"] == 3  # The added cyclist.
    assert is_finding.mean() == pytest.approx(0.5, abs=0.05)
    assert (info["opponent"] < 0).mean() == pytest.approx(0.2, abs=0.05)
    assert info["mirrored"][is_finding].mean() == pytest.approx(0.5, abs=0.07)


def test_fresh_and_failed_findings_are_drawn_more_and_kept_longer(bank):
    car = dataclasses.replace(of_kind(bank, TrackKind.VEHICLE), round=5, failure_rate=1.0)
    cyclist = of_kind(bank, TrackKind.CYCLIST)
    # One half-life halves a weight, and a finding that is never failed has a tenth.
    for changes, weight in (({"round": 1, "failure_rate": 1.0}, 0.5), ({"round": 5, "failure_rate": 0.0}, 0.1)):
        other = dataclasses.replace(cyclist, **changes)
        task, _ = joined([other, car], 1000, SCENES, finding_share=1.0, half_life=4)
        task.reset(task.all_worlds)
        assert (task.engine.opponents(task.all_worlds) == 3).mean() == pytest.approx(weight / (1 + weight), abs=0.04)
        assert bounded([other, car], HardeningSettings(bank_size=1)) == [car]


@pytest.mark.parametrize(("throttle", "rate"), [(None, 1.0), (-1.0, 0.0)], ids=["cruising", "stopping"])
def test_training_measures_how_often_a_finding_is_still_failed(bank, throttle, rate):
    task, adversary = joined([of_kind(bank, TrackKind.VEHICLE)], 64, SCENES, finding_share=1.0, variation=0.0)
    policy = cruise if throttle is None else lambda observations: np.tile([0.0, throttle], (len(observations), 1))
    roll_out(task, as_policy(policy), task.all_worlds)
    task.reset(task.all_worlds)
    assert adversary.bank()[0].failure_rate == pytest.approx(rate, abs=0.03)
