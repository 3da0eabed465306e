import dataclasses

import pytest

import adv_algos
from adv_algos.campaign import result_files
from adv_algos.campaign.page import render_page
from adv_algos.campaign.summary import SearchSummary
from tests.campaign.support import Idle, alley, cruise
from tests.pages.support import BLUE, GREEN, MARKUP, RED, assert_fits, command_in, patch_of, wait_for_title
from tests.support import straight


def crash_in(folder, scene):
    return next(crash for crash in adv_algos.load_report(folder)["crashes"] if crash["scene"] == scene)


def listed(page):
    return [int(number) for number in page.locator("#table td.id").all_text_contents()]


@pytest.mark.parametrize("width", [390, 1024])
@pytest.mark.parametrize("kind", ["driver", "comparison", "follower"])
def test_the_first_screen_has_the_worst_weakness_and_its_command(request, visit, kind, width):
    folder = request.getfixturevalue(kind)
    page, report = visit(folder, width=width), adv_algos.load_report(folder)
    worst = report.to_dataframe("weaknesses").iloc[0]
    assert page.locator("#first h3").inner_text() == worst["sentence"]
    assert command_in(page, "#first")[:5] == ["adv", "render", str(folder), "--crash", str(worst["example"])]
    box = page.locator("#first .command").bounding_box()
    assert box["y"] + box["height"] < page.viewport_size["height"]
    headline = page.locator("#headline").inner_text()
    assert f"its own fault in {report['summary']['at_fault_scene_rate']:.0%}" in headline
    assert f"without attack in {report['summary']['unattacked_at_fault_scene_rate']:.0%}" in headline

    page.locator("#first a[data-plays]").click()
    wait_for_title(page, f"Crash {worst['example']}")
    page.locator("#marks button", has_text="Impact").click()
    assert all(patch_of(page, *drawn) for drawn in (("#left", BLUE), ("#left", RED), ("#right", GREEN)))
    assert_fits(page)


def test_weaknesses_are_ranked_by_injury_risk_and_incidents_follow(visit, driver):
    page = visit(driver)
    # One pedestrian at 36 km/h runs a higher risk than the occupants in two such crashes.
    assert page.locator(".weakness h3").all_text_contents() == [
        "When a pedestrian comes into its path, the policy does not brake.",
        "2. When a car stands in its way, the policy does not brake.",
        "The policy takes a bend too fast.",
    ]
    page.get_by_text("List all 2").click()
    assert sorted(listed(page)) == [crash_in(driver, scene)["id"] for scene in (0, 1)]
    page.locator("#incidents a").click()
    wait_for_title(page, "Incident")
    assert page.locator("#right").is_hidden()


def test_the_table_filters_searches_and_sorts(visit, driver):
    page = visit(driver)
    ids = [crash_in(driver, scene)["id"] for scene in range(4)]
    for name, value, expected in [
        ("verdict", "not to blame", ids[3:]),
        ("situation", "lead stopped", ids[:2]),
        ("cause", "was hit", ids[3:]),
        ("road_user", "pedestrian", ids[2:3]),
    ]:
        page.locator(f"select[name={name}]").select_option(value)
        assert sorted(listed(page)) == expected
        page.locator("#clear").click()
    assert page.locator("select[name=adversary] option").all_text_contents() == ["All", "none"]
    page.locator("#search").fill("LONG-b")
    assert listed(page) == ids[2:3]
    scene = page.locator("td.scene_id")
    assert scene.evaluate("cell => cell.scrollWidth <= cell.clientWidth")  # Its last letter tells it from another.
    page.locator("#clear").click()
    for expected in ([0, 1, 2, 3, 4], [4, 3, 2, 1, 0]):
        page.get_by_role("button", name="No.").click()
        assert listed(page) == expected


def test_the_arrow_keys_move_through_the_table_and_enter_plays(visit, driver):
    page = visit(driver)
    order = listed(page)
    page.locator("#table tbody tr").first.focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    wait_for_title(page, f"Crash {order[1]}:")
    assert page.url.endswith(f"#crash-{order[1]}")
    assert page.locator("#play").inner_text() == "Pause"
    page.keyboard.press("ArrowDown")
    wait_for_title(page, f"Crash {order[2]}:")
    page.keyboard.press("Escape")
    page.locator(f"tr[data-event='{order[2]}']:focus").wait_for()
    assert "#" not in page.url


def test_a_link_opens_the_policy_beside_the_careful_driver(visit, driver):
    crash = crash_in(driver, 1)
    page = visit(driver, f"#crash-{crash['id']}")
    story = page.locator("#story").inner_text().replace("\xa0", " ")
    assert f"stays {crash['careful_margin']:.1f} m clear. The policy brakes hardly or not at all." in story
    facts = page.locator("#facts").inner_text()
    assert all(words in facts for words in (crash["file"], "Last escape", "Gentlest escape", "(FSM)", "(RSS)"))
    assert (driver / crash["file"]).exists()
    marks = page.locator("#marks").inner_text()
    assert all(words in marks for words in ("First sight", "Careful driver reacts", f"Impact, {crash['time']:.1f} s"))
    assert [page.locator(f"#{chart} polyline").count() for chart in ("speed", "braking")] == [3, 2]

    def gap(canvas, ego):
        return patch_of(page, canvas, RED)[0] - patch_of(page, canvas, ego)[0]

    assert 0 < gap("#left", BLUE) < gap("#right", GREEN)
    area = patch_of(page, "#left", BLUE)[2]
    page.locator("#zoom-in").click()
    assert patch_of(page, "#left", BLUE)[2] > 1.5 * area
    page.locator("#zoom-out").click()
    page.get_by_text("First sight").click()
    assert gap("#left", BLUE) == pytest.approx(gap("#right", GREEN), abs=0.01)
    assert gap("#left", BLUE) > 0.5  # Both are in view, although they are 50 m apart.

    page.locator("#commands button").click()
    assert page.evaluate("navigator.clipboard.readText()") == page.locator("#commands code").text_content()
    page.emulate_media(media="print")
    assert page.locator("#story").is_visible()
    assert page.locator("#weaknesses").is_hidden()


def test_play_resumes_where_it_paused_and_slow_motion_is_slower(visit, driver):
    page = visit(driver, f"#crash-{crash_in(driver, 0)['id']}")
    # The test gives the animation its clock: six pictures, 0.1 s apart.
    play = """() => {
      let draw;
      window.requestAnimationFrame = (callback) => (draw = callback, 1);
      document.getElementById("play").click();
      for (let now = 0; now <= 500; now += 100) draw(now);
      document.getElementById("play").click();
      return document.getElementById("time").valueAsNumber;
    }"""
    assert [page.evaluate(play), page.evaluate(play)] == [5, 10]
    page.locator("#pace").select_option("Slow motion")
    assert page.evaluate(play) == 11


def test_an_acquitted_crash_names_the_question_that_acquits_it(visit, driver):
    page = visit(driver, f"#crash-{crash_in(driver, 3)['id']}")
    assert page.locator("#verdict").inner_text() == "not at fault: not to blame"
    assert page.locator("#questions .badge").all_text_contents()[:2] == ["yes", "no"]


def test_markup_stays_text_and_the_page_prints(visit, driver):
    page = visit(driver)
    assert MARKUP in page.locator("td.scene_id").all_text_contents()
    page.locator(f"tr[data-event='{crash_in(driver, 0)['id']}']").click()
    wait_for_title(page, "Crash")
    assert MARKUP in page.locator("#facts dd").all_text_contents()
    assert page.locator("img").count() == 0
    assert page.title() == "Attack on cruise"
    page.locator("#close").click()
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 720, "height": 1000})  # A4 within its margins.
    assert page.locator("#filters").is_hidden()
    assert page.locator("#table").is_visible()
    assert_fits(page)


def test_a_comparison_has_a_leaderboard_with_paired_tests(visit, comparison):
    page = visit(comparison)
    assert page.locator("#standings tbody th").all_text_contents() == ["idm", "cruise"]
    # Two scenes to none is as likely as two heads or two tails.
    assert page.locator("#pairs tbody td").all_text_contents()[:3] == ["0", "2", "0.5"]
    page.locator("select[name=aimed_at]").select_option("cruise")
    assert page.locator("td.policy").all_text_contents() == ["cruise", "cruise"]


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """The report and the maps that a campaign gives its page."""
    given = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(result_files, "render_page", lambda *arguments: given.extend(arguments) or "")
        out = tmp_path_factory.mktemp("records")
        adv_algos.attack(cruise, out, data=alley(straight(60, 0, 0)), adversaries=Idle(), budget=1)
    return given


def test_all_of_5000_findings_can_be_found_and_played(visit, records, tmp_path):
    report, maps = records
    crashes = [dataclasses.replace(report.crashes[0], id=number, scene_id=f"s{number}") for number in range(5000)]
    (tmp_path / "report.html").write_text(render_page(dataclasses.replace(report, crashes=crashes), maps), "utf-8")
    page = visit(tmp_path)
    assert page.locator("#shown").inner_text().endswith("25 of 5,000")
    assert listed(page) == list(range(25))
    page.locator("#table tbody tr").last.focus()
    page.keyboard.press("ArrowDown")
    assert listed(page) == list(range(25, 50))
    page.locator("#search").fill("s4999")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    wait_for_title(page, "Crash 4999:")
    assert patch_of(page, "#left", BLUE)


def test_the_headline_says_if_a_time_limit_cut_the_search_short(records):
    report, maps = records
    assert "cut-short" not in render_page(report, maps)
    search = SearchSummary(episodes=40, scenes_cut_short=1, fewest_episodes=40)
    summary, settings = dataclasses.replace(report.summary, search=search), report.settings
    cut = dataclasses.replace(report, summary=summary, settings=dataclasses.replace(settings, time_limit=9.0))
    text = " ".join(render_page(cut, maps).split())
    assert "The time limit of 9 s cut the search short on 1 scene, after as few as 40 episodes." in text
