"""Findings as regression tests, and the findings that are no crash."""

import dataclasses
import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import adv_algos
import adv_envs
from adv_envs.errors import InputError
from adv_envs.scenes import LaneKind, LightState
from adv_envs.scenes.scene import Lights
from tests.campaign.support import Idle, alley, cruise
from tests.support import crossing_scene, lines, make_scene, straight

OLD_CAMPAIGN = Path(__file__).parents[1] / "stored" / "0.2.0" / "attack"


def steady(throttle, steer=0.0):
    return lambda observations: np.tile([steer, throttle], (len(observations), 1))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A blind driver's campaign at a crossing, where all depends on timing."""
    out = tmp_path_factory.mktemp("blind")
    adv_algos.attack(cruise, out, data=crossing_scene(), adversaries=[("search", {"add": False})], budget=128)
    return out


def at_fault(folder):
    ids = [crash["id"] for crash in adv_algos.load_report(folder)["crashes"] if crash["at_fault"]]
    assert ids
    return ids


def test_the_same_policy_still_fails_and_the_files_say_so(folder, tmp_path, adv):
    status, out, _ = adv("retest", "tests.campaign.support:cruise", folder, "--out", tmp_path, "--json")
    assert status == 1
    assert json.loads(out)["still_failing"] == at_fault(folder)
    assert json.loads(out) == json.loads((tmp_path / "retest.json").read_text())
    cases = ElementTree.parse(tmp_path / "retest.xml").findall(".//testcase")
    assert [case.find("failure") is not None for case in cases] == [True] * len(at_fault(folder))


def test_a_change_of_timing_is_no_fix(folder):
    slower = steady(-0.015)
    assert not adv_algos.evaluate(slower, data=folder / "failures", adversary=None).unattacked["crash"].any()
    assert adv_algos.retest(slower, folder)["still_failing"] == at_fault(folder)


def test_outrunning_the_stored_attack_is_no_fix(tmp_path):
    street = alley(straight(0, 50, 0), half_width=2.0)
    adv_algos.attack(cruise, tmp_path, data=street, adversaries=[("search", {"kinds": ["pedestrian"]})], budget=64)
    assert adv_algos.retest(steady(1.0), tmp_path)["still_failing"] == at_fault(tmp_path)


def test_stopping_for_good_short_of_the_crash_is_no_fix(tmp_path):
    class StopsLate(adv_envs.Planner):
        def plan(self, view):
            return adv_envs.Command(-6.0 if view.time > 6.2 else 0.0, 0.0)

    adv_algos.attack(cruise, tmp_path, data=alley(straight(88, 0, 0)), adversaries=Idle(), budget=1)
    assert adv_algos.retest(StopsLate, tmp_path, budget=16)["fixed"] == []


def test_arriving_after_the_light_has_turned_green_is_no_fix(tmp_path):
    adv_algos.attack(cruise, tmp_path, data=junction_on_red(), adversaries=Idle(), budget=1)
    slower = steady(-0.04)
    assert not adv_algos.evaluate(slower, data=tmp_path / "incidents", adversary=None).unattacked["red_light"].any()
    assert adv_algos.retest(slower, tmp_path)["still_failing"] == [0]


@pytest.mark.parametrize(("policy", "reason"), [(steady(-1.0), "drives only"), (steady(0.06, 0.1), "leaves the road")])
def test_parking_and_leaving_the_road_are_no_fix(folder, policy, reason):
    result = adv_algos.retest(policy, folder)
    assert result["fails_otherwise"] == at_fault(folder)
    assert reason in result["findings"][0]["reason"]


def test_careful_braking_is_a_fix(folder, tmp_path, adv):
    flags = ("--env-kwargs", "shield:'careful'", "--out", tmp_path)
    status, out, _ = adv("retest", "tests.campaign.support:cruise", folder, *flags)
    assert f"{len(at_fault(folder))} fixed, 0 still failing" in out
    assert status == 0


def test_the_failures_of_a_report_of_version_1_are_findings():
    report = adv_algos.load_report(OLD_CAMPAIGN)
    avoidable = [crash["id"] for crash in report["crashes"] if crash["verdict"] == "avoidable"]
    result = adv_algos.retest(report["settings"]["policies"][0]["name"], OLD_CAMPAIGN, budget=1)
    assert result["still_failing"] == avoidable
    assert avoidable


def test_a_retest_refuses_a_damaged_campaign_and_spares_foreign_files(folder, tmp_path):
    (tmp_path / "retest.xml").write_text("mine")
    with pytest.raises(InputError, match="no retest wrote"):
        adv_algos.retest(cruise, folder, tmp_path)
    with pytest.raises(InputError, match="no argument 'traffic'"):
        adv_algos.retest(cruise, folder, traffic="replay")
    copy = shutil.copytree(folder, tmp_path / "copy")
    shutil.rmtree(copy / "failures")
    with pytest.raises(InputError, match="failures"):
        adv_algos.retest(cruise, copy)


def junction_on_red():
    """The recorded driver waits at a light 40 m ahead, and drives on after it has turned green at 5 s."""
    along = np.interp(np.arange(91), [0, 30, 55, 90], [0, 30, 33, 70])
    states = np.where(np.arange(91) < 50, LightState.STOP, LightState.GO)[None]
    lanes = lines(LaneKind.SURFACE_STREET, [(40, 0), (200, 0)])
    lights = Lights(lanes.ids, np.array([(40.0, 0, 0)]), states)
    return make_scene(np.column_stack([along, 0 * along]), lanes=lanes, lights=lights)


class Jumpy(adv_envs.Planner):
    def plan(self, view):
        return adv_envs.Command(-7.0 if 2 < view.time < 3 else 1.0, 0.0)


@pytest.mark.parametrize(
    ("policy", "scene", "kind", "column"),
    [
        (steady(0.06, 0.02), alley(straight(0, 50, 0)), "left the road", "off_road"),
        (cruise, junction_on_red(), "ran a red light", "red_light"),
        (Jumpy, make_scene(straight(0, 0, 10)), "braked hard for nothing", "needless_braking"),
    ],
)
def test_an_incident_is_stored_replays_and_is_retested(tmp_path, policy, scene, kind, column):
    scene = dataclasses.replace(scene, objects_of_interest=())
    report = adv_algos.attack(policy, tmp_path, data=scene, adversaries=Idle(), budget=1)
    (incident,) = report["incidents"]
    assert incident["kind"] == kind
    assert report["summary"]["incidents"][kind] == 1
    assert adv_algos.replay_crash(tmp_path, incident["id"])[column]
    assert adv_algos.evaluate(policy, data=tmp_path / incident["file"], adversary=None).unattacked[column].all()
    assert adv_algos.retest(policy, tmp_path)["still_failing"] == [incident["id"]]
    assert adv_algos.retest("idm", tmp_path)["fixed"] == [incident["id"]]
    assert adv_algos.retest(steady(-0.15), tmp_path)["fixed"] == []
    adv_algos.attack("idm", tmp_path, data=scene, adversaries=Idle(), budget=1, overwrite=True)
    assert not (tmp_path / "incidents").exists()
