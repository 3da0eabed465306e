import dataclasses
import json
from pathlib import Path

import pytest

import adv_algos
from adv_envs.errors import InputError
from tests.pages.support import MARKUP

OLD_CAMPAIGN = Path(__file__).parents[1] / "stored" / "0.2.0" / "attack"


def test_a_report_is_still_the_dict_in_its_file(driver):
    report = adv_algos.load_report(driver)
    assert isinstance(report, dict)
    assert json.loads(json.dumps(report)) == report == json.loads((driver / "report.json").read_bytes())


def test_a_report_converts_to_dataframes(driver, comparison):
    report = adv_algos.load_report(driver)
    crashes, weaknesses = report.to_dataframe(), report.to_dataframe("weaknesses")
    assert crashes["at_fault"].tolist() == [True, True, True, False]
    assert "gentlest_escape_time" in crashes
    assert not {"replay", "gentlest_escape"} & set(crashes)
    assert weaknesses["situation"].tolist() == ["pedestrian", "lead stopped", "left the road"]
    assert weaknesses["injury_risk"][1] == pytest.approx(crashes["injury_risk"][:2].sum())
    assert len(report.to_dataframe("episodes")) == report["summary"]["episodes"]
    assert adv_algos.load_report(comparison).to_dataframe("leaderboard")["name"].tolist() == ["idm", "cruise"]
    with pytest.raises(InputError, match="weaknesses"):
        report.to_dataframe("weakness")


def test_a_report_shows_its_weaknesses_and_keeps_markup_as_text(driver):
    report = adv_algos.load_report(driver)
    report["settings"]["policies"][0]["name"] = MARKUP
    assert "When a car stands in its way, the policy does not brake." in report._repr_html_()
    assert "<img" not in report._repr_html_()


def test_a_report_of_version_1_shows_and_converts():
    report = adv_algos.load_report(OLD_CAMPAIGN)
    assert "avoidable crashes in" in report._repr_html_()
    assert len(report.to_dataframe()) == len(report["crashes"])
    assert report.to_dataframe("weaknesses").empty


def test_an_evaluation_shows_and_converts():
    evaluation = adv_algos.evaluate("replay", data="synthetic:3", adversary="rule")
    rates, summary = evaluation.to_dataframe().groupby("under_attack")["crash"].mean(), evaluation.summary()
    assert rates.tolist() == pytest.approx([summary["unattacked"]["crash_rate"], summary["crash_rate"]])
    html = dataclasses.replace(evaluation, policy=MARKUP)._repr_html_()
    assert all(words in html for words in ("under attack", "crash rate", f"<td>{summary['crash_rate']:.0%} ["))
    assert "<img" not in html
