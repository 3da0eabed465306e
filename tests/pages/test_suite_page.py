import csv

import pytest

import adv_algos
from tests.pages.support import BLUE, GREEN, RED, assert_fits, command_in, patch_of, wait_for_title

PREVENTABLE, HOPELESS = (0xD3, 0x36, 0x2B), (0xB9, 0xBD, 0xC6)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A blind driver follows a lead that reveals a stopped car 2 m ahead of it, too late for anybody, or 100 m."""
    out = tmp_path_factory.mktemp("suite")
    ranges = {"ego_kmh": [90, 100], "distance_m": [2, 100], "lateral_mps": [1.9, 2.9]}
    adv_algos.suite("r157", "tests.campaign.support:cruise", out, families="cut_out", ranges=ranges, refine=False)
    return out


@pytest.mark.parametrize("width", [390, 1024])
def test_the_map_marks_what_a_reference_passes_and_plays_any_cell(visit, folder, width):
    page, cases = visit(folder, width=width), adv_algos.load_suite(folder).families[0].cases
    assert "passes 0 of 8 cases. A reference driver has no crash in 4" in page.locator("#headline").inner_text()
    canvas = page.locator(".map canvas")
    assert patch_of(page, ".map canvas", HOPELESS)[0] < 0.5 < patch_of(page, ".map canvas", PREVENTABLE)[0]
    with_lines = canvas.evaluate("canvas => canvas.toDataURL()")
    page.get_by_label("Boundary of careful").uncheck()
    assert canvas.evaluate("canvas => canvas.toDataURL()") != with_lines

    page.locator(".map select").select_option(index=1)
    canvas.click(position={"x": canvas.bounding_box()["width"] - 20, "y": 30})  # The top right cell.
    wait_for_title(page, "cut_out, case 7")
    assert cases[7].parameters == {"ego_kmh": 100, "distance_m": 100, "lateral_mps": 2.9}
    assert f"crashes at {3.6 * cases[7].run.impact_speed:.0f}\xa0km/h" in page.locator("#story").inner_text()
    page.locator("#marks button", has_text="Impact").click()
    assert 0 < patch_of(page, "#left", RED)[0] - patch_of(page, "#left", BLUE)[0] < 0.15
    assert patch_of(page, "#right", GREEN)
    assert_fits(page)

    page.keyboard.press("Escape")
    canvas.focus()
    for key in ("ArrowLeft", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    wait_for_title(page, "cut_out, case 4")


def test_the_command_of_a_case_gives_that_case_again(visit, folder, adv, monkeypatch, tmp_path):
    words = command_in(visit(folder, "#case-cut_out-6"), "#commands")
    monkeypatch.chdir(tmp_path)
    assert adv(*words[1:])[0] == 0
    assert (
        adv_algos.load_suite("one-case")
        .to_dataframe()
        .iloc[0]
        .equals(adv_algos.load_suite(folder).to_dataframe().iloc[6])
    )


def test_a_result_converts_to_the_rows_of_its_csv(folder):
    result = adv_algos.load_suite(folder)
    frame = result.to_dataframe()
    with (folder / "cases.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(frame.columns) == list(rows[0])
    assert frame["impact_speed"].tolist() == [float(row["impact_speed"]) for row in rows]
    assert "<th>cut_out</th>" in result._repr_html_()
