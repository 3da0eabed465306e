import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from adv_envs.analysis.time_to_contact import time_to_contact
from adv_envs.sim.state import make_poses
from tests.support import box


@given(st.integers(0, 100_000))
def test_the_time_is_that_at_which_shapelys_swept_box_first_touches(seed):
    random = np.random.default_rng(seed)
    positions, headings = random.uniform(-8, 8, (2, 2)), random.uniform(-4, 4, 2)
    velocities, sizes = random.uniform(-2, 2, (2, 2)) - positions / 2, random.uniform(0.5, 6, (2, 2))
    a, b = make_poses(positions, 0.0, headings, velocities)
    time = time_to_contact(a, *sizes[0] / 2, b, *sizes[1] / 2)

    def gap_until(seconds):
        ends = positions[1], positions[1] + seconds * (velocities[1] - velocities[0])
        swept = shapely.union_all([box(*end, headings[1], *sizes[1]) for end in ends]).convex_hull
        return swept.distance(box(*positions[0], headings[0], *sizes[0]))

    assert gap_until(min(time + 1e-3, 1e4)) == 0 if np.isfinite(time) else gap_until(1e4) > 0
    if 1e-3 < time < np.inf:
        assert gap_until(time - 1e-3) > 0


def test_boxes_never_meet_at_one_velocity_or_on_two_levels():
    ego, ahead, on_bridge = make_poses([(0, 0), (24, 0), (24, 0)], [0, 0, 6], np.zeros(3), [(10, 0), (10, 0), (0, 0)])
    assert time_to_contact(ego, 2.0, 1.0, ahead, 2.0, 1.0) == np.inf
    assert time_to_contact(ego, 2.0, 1.0, on_bridge, 2.0, 1.0) == np.inf
    on_bridge["z"] = 0
    assert time_to_contact(ego, 2.0, 1.0, on_bridge, 2.0, 1.0) == pytest.approx(2.0)
