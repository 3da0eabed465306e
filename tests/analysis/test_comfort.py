import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import savgol_filter

from adv_envs.analysis.comfort import Discomfort, measure_rides
from adv_envs.sim.state import make_poses

TIMES = 0.1 * np.arange(40)


def trails_of(speeds, headings):
    speeds, headings = np.broadcast_arrays(np.atleast_2d(speeds), headings)
    velocities = speeds[..., None] * np.stack([np.cos(headings), np.sin(headings)], axis=-1)
    return make_poses(np.zeros_like(velocities), 0.0, headings, velocities)


@settings(max_examples=25)
@given(st.integers(0, 10_000))
def test_rides_of_any_length_match_scipys_filter(seed):
    random = np.random.default_rng(seed)
    speeds, headings = random.uniform(0, 30, (4, 40)), 3 + random.uniform(-1, 1, (4, 40)).cumsum(axis=1)
    firsts = random.integers(0, 10, 4)
    lasts = firsts + random.choice([4, 6, 8, 10, 14, 15, 17, 29], 4)
    rides = measure_rides(trails_of(speeds, headings), firsts, lasts)
    for row, steps in enumerate(map(np.arange, firsts, lasts + 1)):
        expected = np.zeros((4, 40))
        short, long = min(9, len(steps)), min(15, len(steps))
        yaw_rate = savgol_filter(headings[row, steps], short, 2, 1, 0.1)
        expected[0, steps] = savgol_filter(speeds[row, steps], short, 2, 1, 0.1)
        expected[1, steps], expected[3, steps] = speeds[row, steps] * yaw_rate, yaw_rate
        expected[2, steps] = savgol_filter(speeds[row, steps], long, 3, 2, 0.1)
        np.testing.assert_allclose([part[row] for part in rides], expected, atol=2e-3)


@pytest.mark.parametrize(
    ("bound", "limit", "motion"),
    [
        (Discomfort.BRAKING, 4.05, lambda braking: (20 - braking * TIMES, 0.0)),
        (Discomfort.ACCELERATION, 2.40, lambda acceleration: (acceleration * TIMES, 0.0)),
        (Discomfort.SIDEWAYS, 4.89, lambda sideways: (20.0, -sideways / 20 * TIMES)),
        (Discomfort.JERK, 4.13, lambda jerk: (10 + jerk / 2 * (TIMES[:11] - 0.5) ** 2, 0.0)),
        (Discomfort.YAW_RATE, 0.95, lambda yaw_rate: (2.0, yaw_rate * TIMES)),
    ],
    ids=["braking", "acceleration", "sideways", "jerk", "yaw-rate"],
)
def test_each_bound_breaks_alone_just_past_nuplans_value(bound, limit, motion):
    trails = np.concatenate([trails_of(*motion(limit * factor)) for factor in (0.99, 1.01)])
    rides = measure_rides(trails, np.zeros(2, int), np.full(2, trails.shape[1] - 1))
    assert rides.discomfort().tolist() == [0, bound]


def test_the_shortest_trails_are_measured_as_far_as_they_go():
    trails = trails_of(np.tile([10.0, 9.0, 8.0], (4, 1)), 0.0)
    rides = measure_rides(trails, np.array([2, 0, 0, 0]), np.array([1, 0, 1, 2]))
    assert rides.discomfort().tolist() == [0, 0, Discomfort.BRAKING, Discomfort.BRAKING]
