"""What the search finds, and what it does not."""

import itertools
import time

import numpy as np
import pytest

import adv_algos
import adv_envs
from adv_algos.search.episodes import EpisodePlayer, Request
from adv_algos.search.proposals import Method
from adv_algos.search.run import SearchSettings, scene_attackers, search
from adv_algos.search.simplifying import departure, robustness, simplify
from adv_envs.core.policy import as_policy
from adv_envs.errors import InputError
from adv_envs.scenes import EdgeKind, LaneKind, SceneSet
from tests.campaign.support import cruise
from tests.support import lines, make_scene, make_task, straight

STREET = make_scene(
    straight(0, 0, 10),
    straight(30, 0, 10),
    lanes=lines(LaneKind.SURFACE_STREET, [(-50, 0), (300, 0)]),
    road_edges=lines(EdgeKind.BOUNDARY, *([(-50, y), (300, y)] for y in (-4.5, 2.0))),
)


def wary(observations):
    """A driver that brakes gently for what its lidar shows ahead."""
    ahead = observations[:, 82] * 50
    return np.column_stack([np.zeros(len(ahead)), np.where(ahead < 12, -0.08, 0.06)])


def searched(policy, budget=128, **options):
    player = EpisodePlayer(as_policy(policy), SceneSet([STREET]), {}, 1)
    attackers = scene_attackers(player, 0, STREET, SearchSettings(kinds=["vehicle"]), [])
    return player, search(player, [attackers], [0], budget, **options)[0]


def test_a_driver_that_never_brakes_is_at_fault_with_every_kind_of_road_user(tmp_path):
    report = adv_algos.attack(cruise, tmp_path, data=STREET, adversaries="search", budget=256)
    assert report["summary"]["unattacked_at_fault_scene_rate"] == 0
    assert report["summary"]["at_fault_scene_rates"] == {"vehicle": 1, "pedestrian": 1, "cyclist": 1}
    assert report["summary"]["search"]["episodes"] <= 256
    assert len(report["crashes"]) <= 5
    for crash in report["crashes"]:
        assert crash["cause"] in ("did not brake", "sped up", "followed too closely")
        assert crash["other_added"] == (crash["other_kind"] != "vehicle")
        assert 0 <= crash["robustness"] <= 1
        for live in (False, True):
            again = adv_algos.replay_crash(tmp_path, crash["id"], live=live, **({"data": STREET} if live else {}))
            assert again["at_fault"]
            assert again["length"] == round(10 * crash["time"])
    assert adv_algos.evaluate(cruise, data=tmp_path / "failures", adversary=None).unattacked["at_fault"].all()


def test_a_policy_that_draws_random_numbers_keeps_its_findings(tmp_path):
    rng = np.random.default_rng(0)

    def erratic(observations):
        return np.column_stack([np.zeros(len(observations)), rng.choice([-0.25, 1.0], len(observations))])

    report = adv_algos.attack(erratic, tmp_path, data=STREET, adversaries="search", budget=64)
    found = [crash for crash in report["crashes"] if crash["adversary"] == "search"]
    assert len(found) >= len(report["searches"][0]["first_found"]) >= 2
    assert all(crash["at_fault"] for crash in found)


def test_an_attack_that_drives_the_ego_off_the_road_is_an_incident(tmp_path):
    def swerves(observations):
        return np.column_stack([0.3 * (observations[:, 82] * 50 < 20), np.full(len(observations), 0.06)])

    report = adv_algos.attack(swerves, tmp_path, data=STREET, adversaries=[("search", {"add": False})], budget=32)
    assert [(each["kind"], each["adversary"]) for each in report["incidents"]] == [("left the road", "search")]


@pytest.mark.parametrize(("budget", "complaint"), [(1, "no episode for the search"), (4, "at-fault crash")])
def test_a_small_budget_does_not_pass_a_gate_by_dropping_the_search(tmp_path, adv, budget, complaint):
    adv_envs.export_scenes([STREET], tmp_path / "data")
    flags = ("--adversary", "rule", "search", "--budget", budget, "--max-at-fault", 0, "--out", tmp_path / "out")
    status, _, error = adv("attack", "tests.campaign.support:cruise", "--data", tmp_path / "data", *flags)
    assert status == 1
    assert complaint in error
    assert len(adv_algos.load_report(tmp_path / "out")["searches"]) == (budget > 1)


def test_a_driver_that_stands_still_is_never_at_fault(tmp_path):
    oncoming = make_scene(straight(0, 0, 2), straight(60, 3, -6), straight(-20, 0, 2))
    report = adv_algos.attack(lambda seen: -abs(cruise(seen)) * 9, tmp_path, data=oncoming, budget=144)
    assert report["summary"]["crashes"] > 0
    assert report["summary"]["at_fault_scene_rate"] == 0


def test_simplifying_takes_out_what_a_crash_does_not_need():
    player, _ = searched(cruise, budget=1, follows_up=False)
    attack = np.zeros((6, 3))
    attack[0], attack[3] = (1.5, -10.0, 3.0), (1.0, 0.8, 2.0)  # The lead stops, and also moves aside a little.
    (found,) = originals = player.play([Request(0, Method.KEEP, attack, False, player.unattacked[0])])
    assert found.at_fault
    simplest = [found]
    for seed in range(3):
        simplest = simplify(player, simplest, originals, [np.random.default_rng(seed)])
    assert simplest[0].at_fault
    assert departure(player, simplest[0]) < departure(player, found)
    assert simplest[0].answers["closing_speed"] >= 0.8 * found.answers["closing_speed"]
    assert robustness(player, [found], [np.random.default_rng(0)]) == [1.0]


def test_an_attack_that_drives_the_ego_into_a_third_party_is_a_crash_at_fault():
    def swerves(observations):
        return np.column_stack([0.3 * (observations[:, 82] * 50 < 25), np.full(len(observations), 0.06)])

    parked = [straight(x, y, 0) for x in range(10, 100, 6) for y in (-3.5, 3.5)]
    scene = make_scene(straight(0, 0, 10), straight(32, 0, 10), *parked, lanes=STREET.lanes)
    player = EpisodePlayer(as_policy(swerves), SceneSet([scene]), {}, 1)
    attackers = scene_attackers(player, 0, scene, SearchSettings(kinds=["vehicle"], add=False), [])
    result = search(player, [attackers], [0], 32, follows_up=False)[0]
    assert player.unattacked[0].answers is None
    found = result.best_attempt()
    assert found.at_fault
    assert found.answers["other"] not in (0, player.attackers[found.attacker].usual.track)


def test_reusing_a_parents_actions_changes_no_episode():
    player, result = searched(wary, follows_up=False)
    parent = result.best_attempt()
    later = parent.changes.copy()
    later[2] = (0.1 * len(parent.actions) - 1.5, 2.0, 2.0)
    requests = [Request(parent.attacker, Method.KEEP, later, False, start) for start in (parent, player.unattacked[0])]
    branched, whole = player.play(requests)
    assert not np.array_equal(branched.plan["x"], parent.plan["x"])
    np.testing.assert_array_equal(branched.actions, whole.actions)
    np.testing.assert_array_equal(branched.trail["x"], whole.trail["x"])


def test_a_policy_with_memory_sees_every_episode_from_its_start():
    class Counting(adv_envs.Planner):
        def reset(self, briefing):
            self.steps = 0

        def plan(self, view):
            assert view.time == pytest.approx(0.1 * self.steps)
            self.steps += 1
            return adv_envs.Command(0.0, 0.0)

    assert searched(Counting, budget=16)[1].findings


def test_a_time_limit_ends_the_search_and_the_report_says_how_far_it_got(tmp_path, monkeypatch, adv):
    ticks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: 0.01 * next(ticks))
    adv_envs.export_scenes([STREET], tmp_path / "data")
    flags = ("--adversary", "search", "--env-kwargs", "shield:'careful'", "--out", tmp_path / "out")
    text = adv("attack", "idm", "--data", tmp_path / "data", "--time-limit", 3, *flags)[1]
    (record,) = adv_algos.load_report(tmp_path / "out")["searches"]
    assert record["cut_short"]
    assert 0 < record["episodes"] < 200
    assert f"after as few as {record['episodes']} episodes" in " ".join(text.split())


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"kinds": ["horse"]}, "horse"), ({"kinds": "vehicle"}, "not a list"), ({"add": 1}, "add"), ({"ad": 1}, "add")],
)
def test_wrong_settings_are_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        adv_algos.attack("idm", tmp_path / "out", data=STREET, adversaries=[("search", settings)])
    assert not (tmp_path / "out").exists()


def test_an_environment_says_that_only_a_campaign_can_search():
    with pytest.raises(InputError, match="only `adv attack`"):
        make_task(STREET, adversary="search")
