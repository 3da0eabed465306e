"""The reference drivers against the results of the JRC's own tool."""

import csv

import pytest

from adv_algos.evaluation.policies import load_policy
from adv_algos.suites import players, study
from adv_algos.suites.playing import play
from adv_envs.scenes.suites import NCAP, R157

COLUMNS = {"careful": "cc", "fsm": "fsm", "rss": "rss", "reg157": "reg157"}


def reference_rows(real_data, family, model, stride):
    """Return some of a file's cases, each at the model's own gap, and whether the model crashes in them."""
    (family,) = players.at_own_gap([family], model)
    with open(real_data / "r157" / f"{family.name}.csv") as file:
        rows = list(csv.DictReader(file))[::stride]
    grid = [{name: float(row[name]) for name in family.axes if name in row} for row in rows]
    if "headway_s" in family.axes:
        grid = [point | {"headway_s": family.axes["headway_s"](point["ego_kmh"])[0]} for point in grid]
    return grid, [row[COLUMNS[model]] == "1" for row in rows]


def runs_of(name, suite, family, grid, twins=False):
    player = players.make_player(name, load_policy(name), "AdvWaymo-v0", {}, suite, 0)
    return play(player, suite, family, grid, twins).runs


@pytest.mark.parametrize("family", R157.families, ids=lambda family: family.name)
def test_the_studys_stepping_gives_every_reference_result(family, real_data):
    for model in study.models_for(family):
        grid, expected = reference_rows(real_data, family, model.name.lower(), stride=1)
        assert [study.crashes(model, family, family.build(point)) for point in grid] == expected


def test_the_study_has_the_published_crash_counts_behind_a_braking_lead():
    counts = []
    for model in (study.Model.CAREFUL, study.Model.FSM, study.Model.RSS):
        (family,) = players.at_own_gap(R157.chosen(["deceleration"]).families, model.name.lower())
        counts.append(sum(study.crashes(model, family, family.build(point)) for point in family.grid()))
    assert counts == [0, 0, 21]


@pytest.mark.parametrize("name", ["fsm", "rss"])
def test_a_planner_in_the_engine_agrees_with_the_reference_results(name, real_data):
    agreements = []
    for family in R157.families:
        grid, expected = reference_rows(real_data, family, name, stride=30)
        agreements += [
            run.avoided != crash for run, crash in zip(runs_of(name, R157, family, grid), expected, strict=True)
        ]
    assert sum(agreements) >= 0.95 * len(agreements)


@pytest.mark.parametrize("name", ["careful", "fsm", "rss"])
def test_a_planner_stops_for_a_stopped_car_and_passes_one_in_the_next_lane(name):
    family = NCAP.families[0]
    (stopping,) = runs_of(name, NCAP, family, [{"ego_kmh": 50, "location_pct": 50}])
    (passing,) = runs_of(name, NCAP, family, [{"ego_kmh": 50}], twins=True)
    assert stopping.avoided
    assert stopping.least_speed < 0.1
    assert passing.avoided
    assert passing.least_speed == pytest.approx(50 / 3.6, abs=0.05)
