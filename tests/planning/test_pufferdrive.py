"""The example adapter against values that PufferDrive's own simulator and network produced."""

import types

import numpy as np
import pytest

import adv_algos
from adv_envs import View, load_scenes
from adv_envs.core.planning import EgoView, ObjectsView
from examples import pufferdrive
from tests.support import make_scene, straight


@pytest.fixture
def folder(real_data):
    if not (real_data / "pufferdrive").is_dir():
        pytest.skip("needs PufferDrive's weights and reference values")
    return real_data / "pufferdrive"


def logits_of(folder, observations):
    network = pufferdrive.load_network(folder / "puffer_drive_weights.bin")
    memory, logits = np.zeros((1, 2, 256), np.float32), []
    for observation in observations:
        row, memory = network(observation.reshape(1, 264, 7), memory)
        logits.append(row[0])
    return np.array(logits)


def test_the_network_gives_the_reference_logits(folder):
    reference = np.load(folder / "reference.npz")
    assert logits_of(folder, reference["observations"]) == pytest.approx(reference["logits"], abs=1e-3)


def test_the_observations_are_those_of_the_reference(folder, real_data):
    reference = np.load(folder / "reference.npz")
    scene = load_scenes(real_data / "scenes/gpudrive/tfrecord-00000-of-01000_4.json")[0]
    sizes = 0.7 * scene.sizes[reference["tracks"], :2]  # Their simulator shrinks every car.
    ego_track = reference["tracks"][0]

    class Briefing:
        route = scene.positions[ego_track, scene.valid[ego_track]]
        vehicle = types.SimpleNamespace(length=sizes[0, 0], width=sizes[0, 1])
        lanes, road_lines, road_edges = scene.lanes, scene.road_lines, scene.road_edges

    observations, grid = [], pufferdrive.MapGrid(Briefing)
    for states, present in zip(reference["states"].astype(float), reference["present"], strict=True):
        ego = EgoView(states[0, :2], states[0, 3:], states[0, 2], np.hypot(*states[0, 3:]), 0, 0, 0, 0, 0)
        ids = np.flatnonzero(present)[1:]
        objects = ObjectsView(ids, np.ones_like(ids), states[ids, :2], states[ids, 2], states[ids, 3:], sizes[ids])
        observations.append(pufferdrive.observe(Briefing, grid, View(0.0, ego, objects, None)).ravel())
    assert np.abs(np.array(observations) - reference["observations"]).max() < 3e-4
    # Their simulator keeps positions in float32, kilometres from the origin, and that rounding reaches the logits.
    assert logits_of(folder, observations) == pytest.approx(reference["logits"], abs=5e-3)


def test_the_adapter_drives_with_any_weights_of_the_right_size(tmp_path, monkeypatch):
    weights = np.zeros(pufferdrive.Network.N_WEIGHTS, "<f4")
    actor_bias = len(weights) - 2 * 1024 * 257 - 257 - 20
    weights[[actor_bias + 0, actor_bias + 7 + 6]] = 1  # Brake at 2 m/s^2, straight ahead.
    weights.tofile(tmp_path / "weights.bin")
    monkeypatch.setenv("PUFFERDRIVE_WEIGHTS", str(tmp_path / "weights.bin"))
    scene = make_scene(straight(0, 0, 10))
    episodes = adv_algos.evaluate(pufferdrive.PufferDrive, data=scene, adversary=None).unattacked
    assert episodes["route_completion"][0] == pytest.approx(25 / 90, abs=0.01)


def test_the_adapter_asks_for_its_weights(monkeypatch):
    monkeypatch.delenv("PUFFERDRIVE_WEIGHTS", raising=False)
    with pytest.raises(ValueError, match="Set PUFFERDRIVE_WEIGHTS"):
        adv_algos.load_policy(pufferdrive.PufferDrive)
