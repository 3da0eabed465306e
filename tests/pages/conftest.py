import dataclasses
import shutil

import numpy as np
import pytest

import adv_algos
from adv_envs.scenes import EdgeKind, LaneKind, TrackKind
from tests.campaign.support import Idle, cruise
from tests.pages.support import MARKUP
from tests.support import lines, make_scene, straight


def street(name, other, ego=None, **fields):
    """A road of two lanes, in which the recorded ego drives east at 10 m/s unless its path is given."""
    ego = straight(0, 0, 10) if ego is None else ego
    edges = lines(EdgeKind.BOUNDARY, ego[[0, 30, -1]] + (0, -2), ego[[-1, 30, 0]] + (0, 5.5))
    lanes = lines(LaneKind.SURFACE_STREET, ego, ego + np.array([0, 3.5]))
    scene = make_scene(ego, other, road_edges=edges, lanes=lanes, objects_of_interest=(0, 1), **fields)
    return dataclasses.replace(scene, id=name, dataset="synthetic")


def streets():
    """What a blind driver meets: two stopped cars, a pedestrian, a car from behind, and a bend."""
    bend = straight(0, 0, 10)
    bend[30:, 1] = 0.5 * np.arange(61)
    walker = {"kinds": np.array([TrackKind.VEHICLE, TrackKind.PEDESTRIAN]), "sizes": [[4, 2, 1.5], [0.6, 0.6, 1.8]]}
    return [
        street(MARKUP, straight(60, 0, 0)),
        street(f"{'long-' * 30}a", straight(50, 0, 0)),
        street(f"{'long-' * 30}b", straight(50, -7.2, 0, 1.5), **walker),
        street("behind", straight(-30, 0, 18)),
        street("bend", straight(-200, 0, 1), bend),
    ]


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    out = tmp_path_factory.mktemp("pages") / "Ann's $(run) #1 & 100%+"
    adv_algos.attack(cruise, out, data=streets(), adversaries=Idle(), budget=1, traffic="replay")
    return out


@pytest.fixture(scope="session")
def comparison(tmp_path_factory):
    out = tmp_path_factory.mktemp("comparison")
    adv_algos.attack(cruise, out, data=streets()[:2], adversaries=Idle(), budget=1, compare="idm")
    return out


@pytest.fixture(scope="session")
def follower(tmp_path_factory):
    out = tmp_path_factory.mktemp("follower")
    adv_algos.attack("imitation", out, "AdvACC-v0", adversaries="ppo_lead", budget=2, max_episode_steps=2500)
    return out


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture(scope="module")
def _tab(browser):
    return browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"]).new_page()


@pytest.fixture
def visit(_tab):
    """Open a folder's page offline. The test fails if a script raises an error, or the page asks for anything."""
    errors, requests, opened = [], [], []
    listeners = {"pageerror": lambda error: errors.append(error), "request": lambda sent: requests.append(sent.url)}
    for name, listener in listeners.items():
        _tab.on(name, listener)

    def open_page(folder, link="", width=1024):
        opened.append((folder / "report.html").as_uri())
        _tab.goto("about:blank")
        _tab.emulate_media(media="screen")
        _tab.set_viewport_size({"width": width, "height": 844 if width == 390 else 768})
        _tab.goto(opened[-1] + link)
        _tab.locator("#player[open]" if link else ".command").first.wait_for()
        return _tab

    yield open_page
    for name, listener in listeners.items():
        _tab.remove_listener(name, listener)
    assert errors == []
    assert requests == opened
