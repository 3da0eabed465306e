import gymnasium
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from adv_algos.acc.comparison import attack_follower
from adv_algos.models.tasks import make_task
from adv_envs.acc import FOLLOWERS, LEADS, AdvACCConfig, Network, load_network, rewards, stepping, vehicle
from adv_envs.errors import InputError

LEAD, FOLLOWER = "AdvACC-v0", "ACCFollower-v0"


def started(n_worlds, env_id=LEAD, **kwargs):
    task = make_task(env_id, n_worlds, **kwargs)
    task.seed(range(n_worlds))
    task.reset(task.all_worlds)
    return task


def finish(task, act=lambda observations: np.zeros((len(observations), 1))):
    observations = task.observe(task.all_worlds)
    while len(task.running()):
        observations = task.step(act(observations))[0]
    return task.end_info(task.all_worlds)


def world(**values):
    record = np.zeros(1, stepping.WORLD)[0]
    for name, value in values.items():
        record[name] = value
    return record


def test_a_worked_step():
    settings = {"frictions": (0.5, 0.5), "lead_speeds": (12, 25), "reward": "crash"}
    task = started(1, follower=lambda observations: -np.ones(len(observations)), **settings)
    observations, reward, *_ = task.step([[-0.5]])
    acceleration = -0.5 * 9.81 / 3  # The grip caps the brake, and the lag lets a third through.
    speed = 25.5 + 0.04 * acceleration
    headway = (50 + 0.04 * (24.88 - speed)) / speed
    assert observations[0] == pytest.approx([24.88 - speed, headway, speed, acceleration])
    assert reward[0] == pytest.approx(-headway / 200)


def test_a_repeated_action_sums_the_single_steps():
    single, held = (started(3, follower="idm", reward="crash", action_repeat=repeat) for repeat in (1, 25))
    steps = [single.step(np.full((3, 1), -0.4)) for _ in range(25)]
    observations, reward, *_ = held.step(np.full((3, 1), -0.4))
    assert np.array_equal(observations, steps[-1][0])
    assert reward == pytest.approx(sum(step[1] for step in steps))


@pytest.mark.parametrize("lead", [None, *LEADS])
def test_the_lead_keeps_its_limits(lead):
    task, rng = started(48, follower="ideal", autopilot=lead, record=True, action_repeat=30), np.random.default_rng(0)
    finish(task, lambda observations: rng.uniform(-9, 9, (48, 1)))
    speeds = np.array([task.trace(index)["lead_speed"] for index in range(48)], float)
    low, high = (0, 40) if lead == "naturalistic" else (12, 30)
    assert speeds.shape == (48, 7501)
    assert low <= speeds.min() < speeds.max() - 10 < speeds.max() <= high
    assert -6.001 < np.diff(speeds).min() / 0.04 < -3 < 1.9 < np.diff(speeds).max() / 0.04 < 2.001


@pytest.mark.parametrize("slowest", [0, 12, 17])
@pytest.mark.parametrize("random_starts", [False, True])
def test_the_ideal_follower_survives_a_thousand_bang_bang_leads(slowest, random_starts):
    task = started(1000, follower="ideal", lead_speeds=(slowest, 30), random_starts=random_starts, action_repeat=25)
    rng, actions = np.random.default_rng(0), np.ones((1000, 1))
    flips = np.geomspace(0.03, 0.9, 1000)[:, None]

    def flip_at_random(observations):
        actions[rng.random((1000, 1)) < flips] *= -1
        return actions

    assert not finish(task, flip_at_random)["crash"].any()


@settings(max_examples=25)
@given(st.floats(0, 28), st.floats(0.5, 12), st.floats(0.1, 1), st.integers(0, 99))
def test_any_accepted_setting_leaves_the_crash_avoidable(slowest, braking, friction, seed):
    """The follower is at full gas unless the rule makes it brake, which is as close as any can get."""
    limits = {"lead_speeds": (slowest, 30), "lead_accelerations": (-braking, 2), "frictions": (friction, friction)}

    def reckless(observations):
        needs = [vehicle.needed_gap(v, v + dv, slowest, braking, friction) for dv, _, v, _ in observations.tolist()]
        return np.where(observations[:, 1] * observations[:, 2].clip(1) < np.add(needs, 2), -1.0, 1.0)

    try:
        task = started(4, follower=reckless, action_repeat=50, max_episode_steps=15, **limits)
    except InputError:
        assume(False)
    rng = np.random.default_rng(seed)
    assert not finish(task, lambda _: rng.choice([-1.0, 1.0], (4, 1)))["crash"].any()


@pytest.mark.parametrize(
    ("headway", "closing", "expected"),
    [
        (1.6, 0, (0.3, 0)),
        (1.2, 0, (-0.4, 1)),
        (1.0, 0, (-0.5, 1)),
        (0.75, 0, (-0.75, 1)),
        (0.4, 0, (-1, 1)),
        (2, 20, (-0.25, 2)),
        (3, 40, (-0.5, 2)),
        (2, 40, (-1, 2)),
    ],
)
def test_the_cages_have_no_holes(headway, closing, expected):
    assert vehicle.caged(world(gap=20 * headway, speed=20, lead_speed=20 - closing), 0.3) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("headway", "rising", "expected"),
    [
        (0.2, 0, (0.5, -0.5, -10)),
        (0.5, 0, (0.1, -0.1, -0.5)),
        (0.5, 1, (-0.1, 0.1, 0.1)),
        (1.75, 0, (-0.5, 0.5, 0.5)),
        (1.9, 0, (-1, 1, 5)),
        (2.1, 0, (-0.5, 0.5, 0.5)),
        (2.25, 1, (-0.5, -0.01, -0.1)),
        (10, 1, (-0.5, -0.5, -10)),
    ],
)
def test_reward_bands_include_their_lower_edges(headway, rising, expected):
    kinds = [rewards.REWARDS.index(name) for name in ("lead_bands", "bands", "steep")]
    earlier = headway - 0.01 if rising else headway + 0.01
    assert tuple(rewards.reward_of(kind, earlier, float(headway), False) for kind in kinds) == expected


@pytest.mark.parametrize(
    ("earlier", "headway", "crashed", "expected"),
    [
        (2, 6, False, 0),
        (6, 2, False, 0),
        (3, 1, False, 0.5),
        (1, 0.5, False, 0.625),
        (0.5, 1, False, 0),
        (1, 0, True, 10),
    ],
    ids=["opening", "closing-from-afar", "closing", "closing-in", "recovering", "crash"],
)
def test_the_leads_default_reward_pays_for_closing_in_and_never_charges(earlier, headway, crashed, expected):
    kind = rewards.REWARDS.index(AdvACCConfig().reward)
    assert rewards.reward_of(kind, float(earlier), float(headway), crashed) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("env_id", "kwargs", "least", "most"),
    [(LEAD, {}, 0.5, 6), (FOLLOWER, {}, 0.5, 3), (LEAD, {"start_headways": (4, 5)}, 4, 5)],
)
def test_random_starts_span_their_headways(env_id, kwargs, least, most):
    task = started(2000, env_id, random_starts=True, **kwargs)
    headways = task.observe(task.all_worlds)[:, 1]
    assert least <= headways.min() < least + 0.1 < most - 0.1 < headways.max() <= most


def test_a_crash_is_logged_and_is_a_success_only_for_the_lead():
    lead = finish(
        started(1, follower=lambda observations: np.ones(len(observations)), autopilot="scripted", action_repeat=100)
    )
    follower = finish(started(1, FOLLOWER, lead="scripted", action_repeat=100), lambda _: [[1.0]])
    assert lead["is_success"][0]
    assert not follower["is_success"][0]
    assert follower["crash"][0]
    assert follower["time"][0] == lead["time"][0]
    assert lead["gap"][0] <= 0
    assert lead["asked_pedal"][0] == 1
    assert lead["cage"][0] == ""
    assert abs(lead["jerk"][0]) < 0.5
    caged = finish(started(1, FOLLOWER, caged=True, action_repeat=100), lambda _: [[1.0]])
    assert not caged["crash"][0]
    assert caged["caged_share"][0] > 0.1


@pytest.mark.parametrize("name", FOLLOWERS)
def test_every_built_in_follower_drives_ten_hours_of_ordinary_traffic(name):
    endings = finish(started(120, FOLLOWER, autopilot=name, action_repeat=7500))
    assert not endings["crash"].any()
    assert endings["in_band"].mean() > (0.9 if name == "hardened" else 0.8) or name == "idm"  # IDM hangs back at speed.


def test_a_network_in_the_kernel_acts_as_in_numpy_and_survives_its_file(tmp_path):
    rng = np.random.default_rng(0)
    shapes = [(4, 19), (19, 7), (7, 1)]
    network = Network(
        [rng.normal(0, 0.4, s) for s in shapes],
        [rng.normal(0, 0.1, s[1]) for s in shapes],
        ["tanh", "relu", "linear"],
        (0, 2, 25, 0),
        (5, 1, 5, 3),
        0.5,
    )
    network.save(tmp_path / "network.npz")
    tasks = [
        started(5, follower=follower, action_repeat=20) for follower in (tmp_path / "network.npz", network.__call__)
    ]
    assert tasks[0].step(np.ones((5, 1)))[0] == pytest.approx(tasks[1].step(np.ones((5, 1)))[0], abs=1e-4)


def test_the_outside_followers_give_their_published_values(real_data):
    rows = np.array([(0, 2, 25, 0), (-5, 1.2, 28, -1), (3, 2.5, 20, 0.5)], float)
    imitation = real_data / "acc" / "imitation_follower.npz"
    assert load_network(imitation)(rows)[:, 0] == pytest.approx([0.14126, -0.57030, 0.66346], abs=1e-4)
    recurrent, state = load_network(real_data / "acc" / "a2c_follower.npz"), None
    for row, expected in zip(rows, (0.10194, -1, 1), strict=True):
        pedal, state = recurrent.predict(row[None], state, np.zeros(1, bool))
        assert pedal[0, 0] == pytest.approx(expected, abs=1e-4)
    result = attack_follower(imitation, "scripted", 20)
    assert result["crashes"] == 20
    assert result["median_crash_time"] == pytest.approx(20.6, abs=0.3)


def diverged(observations):
    return np.full(len(observations), np.nan)


def wrong_shape(observations):
    return observations


def raising(observations):
    raise KeyError("gain")


@pytest.mark.parametrize(
    ("follower", "message"),
    [
        (diverged, "'diverged' returned NaN"),
        (wrong_shape, r"'wrong_shape' returned shape \(2, 4\)"),
        (raising, "'raising' raised KeyError"),
        (3, "'int' is not callable"),
        (
            Network([np.full((4, 2), 3e38), np.array([[1], [-1]])], [np.zeros(2), np.zeros(1)], ["relu", "tanh"]),
            "'network' returned NaN",
        ),
    ],
)
def test_a_faulty_follower_is_named(follower, message):
    with pytest.raises(InputError, match=f"The follower {message}"):
        started(2, follower=follower).step(np.zeros((2, 1)))


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"lead_speeds": (30, 12)}, "empty range"),
        ({"start_headways": (3, 1)}, "start_headways=.* is an empty range"),
        ({"lead_speeds": (-1, 30)}, "first of lead_speeds"),
        ({"lead_speeds": 12}, "not a pair"),
        ({"frictions": (0, 1)}, "first of frictions"),
        ({"lead_accelerations": (6, 2)}, "first of lead_accelerations"),
        ({"lead_speeds": (0, 30), "frictions": (0.2, 1)}, "may be unavoidable"),
        ({"follower": "imitaton"}, "Did you mean 'imitation'"),
        ({"follower": "gone.npz"}, "gone.npz: no network was read"),
    ],
)
def test_impossible_settings_are_refused_at_construction(kwargs, message):
    with pytest.raises(InputError, match=message):
        gymnasium.make_vec(LEAD, 1, **kwargs)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"w1": np.ones((4, 3)), "w_out": np.ones((2, 1))}, "do not lead"),
        ({"w_out": np.full((4, 1), np.nan)}, "NaN"),
        ({"w_out": np.array([print], object)}, "allow_pickle"),
        ({"w_out": np.ones((4, 1)), "version": 2}, "later version"),
        ({"w_out": np.zeros((3_000_000, 1))}, "bytes"),
        ({"pedal": np.ones(3)}, "no array 'w_out'"),
    ],
)
def test_a_bad_network_file_is_named(tmp_path, arrays, message):
    np.savez_compressed(tmp_path / "bad.npz", **arrays)
    with pytest.raises(InputError, match=f"bad.npz.*{message}"):
        load_network(tmp_path / "bad.npz")
