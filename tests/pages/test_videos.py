from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

import adv_algos
from adv_algos.campaign.filming import film_event

OLD_CAMPAIGN = Path(__file__).parents[1] / "stored" / "0.2.0" / "attack"


def test_an_mp4_shows_the_crash_with_that_id_in_real_time(adv, driver, tmp_path):
    crash = adv_algos.load_report(driver)["crashes"][2]
    status, out, _ = adv("render", driver, "--crash", 2, "--out", tmp_path / "new" / "-a.MP4")
    assert status == 0
    assert "pedestrian, did not brake" in out
    facts, *frames = imageio_ffmpeg.read_frames(str(tmp_path / "new" / "-a.MP4"))
    assert (facts["codec"], facts["fps"], facts["size"]) == ("h264", 10, (480, 480))
    assert len(frames) == round(10 * crash["time"]) + 1 + 15  # The last frame stays for 1.5 s.
    shown, drawn = np.frombuffer(frames[-1], np.uint8).reshape(480, 480, 3), film_event(driver, 2).frames[-1]
    assert np.abs(shown.astype(int) - drawn).mean() < 3
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["-a.MP4"]


def test_an_incident_and_a_crash_of_version_1_become_gifs(adv, driver, tmp_path):
    incident = adv_algos.load_report(driver)["incidents"][0]
    old = next(crash for crash in adv_algos.load_report(OLD_CAMPAIGN)["crashes"] if crash["stored"])
    for folder, event, noun in ((driver, incident, "Incident"), (OLD_CAMPAIGN, old, "Crash")):
        status, out, _ = adv("render", folder, "--crash", event["id"], "--out", tmp_path / "a.gif")
        assert status == 0
        assert f"{noun} {event['id']} in {event['scene_id']}" in out
        with Image.open(tmp_path / "a.gif") as gif:
            assert gif.n_frames == round(10 * event["time"]) + 1


def test_a_followers_film_has_only_the_last_15_seconds(follower):
    crash = next(crash for crash in adv_algos.load_report(follower)["crashes"] if crash["time"] > 15)
    film = film_event(follower, crash["id"])
    assert len(film.frames) / film.fps == pytest.approx(15, abs=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--crash 0 --out a.avi", "does not end in .gif or .mp4"),
        ("--crash 99 --out a.mp4", "must be"),
        ("--crash 0 --scene 3 --out a.mp4", "--scene does not go with --crash"),
        ("--out a.mp4", "needs --crash ID"),
        ("--crash 4 --escape --out a.mp4", "no escape"),
    ],
)
def test_bad_input_gives_one_line_and_no_file(adv, driver, monkeypatch, tmp_path, options, message):
    monkeypatch.chdir(tmp_path)
    status, _, err = adv("render", driver, *options.split())
    assert status == 2
    assert message in err
    assert not list(tmp_path.iterdir())
