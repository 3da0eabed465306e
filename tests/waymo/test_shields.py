import dataclasses

import numpy as np
import pytest

import adv_algos
from adv_envs.errors import InputError
from adv_envs.scenes import TrackKind
from adv_envs.shields import CollisionPredictor
from adv_envs.sim.sensors.sight import is_visible
from tests.support import crossing_scene, make_scene, make_task, play, straight, track_box

both = pytest.mark.parametrize("shield", ["cbf", "options"])


def executed(scene, shield, steps, action=(0.0, 0.06), **options):
    task = make_task(scene, shield=shield)
    task.reset(task.all_worlds, [options])
    return np.array([task.advance([action])[3]["safe_action"][0] for _ in range(steps)])


@both
@pytest.mark.parametrize(
    "other", [straight(45, 0, 0), straight(50, -40, 0, 8), straight(-25, 0, 15)], ids=["ahead", "crossing", "behind"]
)
def test_a_blind_driver_crashes_without_a_shield_and_not_behind_one(shield, other):
    scene = make_scene(straight(0, 0, 10), other, opponents=(1,))
    assert play(make_task(scene), (0, 0.06))[1]["crash"]
    assert not play(make_task(scene, shield=shield), (0, 0.06))[1]["crash"]


@both
def test_a_safe_action_passes_unchanged(shield):
    assert (executed(make_scene(straight(0, 0, 10), straight(60, 4, -10)), shield, 60) == np.float32([0, 0.06])).all()


@both
def test_a_shield_cannot_know_the_future(shield):
    """Two logs that part after step 38 get the same actions until then, and other ones later."""
    onward = straight(50, -40, 0, 8)
    scene = make_scene(straight(0, 0, 10), onward)
    positions, velocities = scene.positions.copy(), scene.velocities.copy()
    positions[1, 39:], velocities[1, 39:] = onward[38], 0
    a, b = (
        executed(variant, shield, 50)
        for variant in (scene, dataclasses.replace(scene, positions=positions, velocities=velocities))
    )
    assert np.array_equal(a[:39], b[:39])
    assert (a[:39, 1] != np.float32(0.06)).any()
    assert not np.array_equal(a[39:], b[39:])


@both
def test_a_mirrored_scene_needs_the_same_actions_as_its_mirror_image(shield):
    def scene(side):
        return make_scene(straight(0, 0, 14), straight(70, side * 0.9, -12))

    mirrored = executed(scene(1), shield, 25, mirror=True)
    assert mirrored == pytest.approx(executed(scene(-1), shield, 25), abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_a_walker_is_hidden_exactly_where_shapely_says(seed):
    import shapely

    rng = np.random.default_rng(seed)
    places = rng.uniform(-25, 25, (12, 2))
    paths = [straight(0, 0, 10), *(straight(*place, *rng.uniform(-1, 1, 2)) for place in places)]
    scene = make_scene(*paths, kinds=[TrackKind.VEHICLE] + [TrackKind.PEDESTRIAN] * 12)
    task = make_task(scene, autopilot="replay")  # Nobody waits to appear beside a replayed ego.
    task.reset(task.all_worlds)
    for track, place in enumerate(places, 1):
        nearer = [other for other, spot in enumerate(places, 1) if np.hypot(*spot) < np.hypot(*place)]
        hidden = any(shapely.LineString([(0, 0), place]).intersects(track_box(scene, other, 0)) for other in nearer)
        assert is_visible(task.engine.actors(0), task.engine.slot(0, track)) != hidden


@pytest.mark.parametrize(
    ("policy", "shield", "share_left"),
    [("idm", "cbf", 0.85), ("idm", "options", 0.6), ("ppo_driver", "cbf", 0.7), ("ppo_driver", "options", 0.6)],
)
def test_a_shield_cuts_the_attacked_crashes(policy, shield, share_left):
    plain = adv_algos.evaluate(policy, data="synthetic:60").summary()
    shielded = adv_algos.evaluate(policy, data="synthetic:60", shield=shield).summary()
    assert shielded["crash_rate"] < share_left * plain["crash_rate"]


def test_your_own_predictor_decides():
    class Fearless(CollisionPredictor):
        def first_contacts(self, forecast):
            return np.zeros(forecast.horizons.shape, int)

    scene = make_scene(straight(0, 0, 10), straight(50, -40, 0, 8))
    assert play(make_task(scene, shield="options", shield_kwargs={"predictor": Fearless()}), (0, 0.06))[1]["crash"]


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"shield": "option"}, "Did you mean 'options'"),
        ({"shield": "cbf", "shield_kwargs": {"horizn": 2}}, "Did you mean 'horizon'"),
        ({"shield": "cbf", "shield_kwargs": {"margin": -1}}, "margin must be"),
        ({"shield": "cbf", "autopilot": "replay"}, "no actions"),
    ],
)
def test_bad_shields_are_named(kwargs, message):
    with pytest.raises(InputError, match=message):
        make_task(crossing_scene(), **kwargs)
