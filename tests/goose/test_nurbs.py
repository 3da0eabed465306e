import numpy as np
import pytest
from geomdl import NURBS, fitting
from hypothesis import given
from hypothesis import strategies as st

from adv_algos.models.tasks import make_task
from adv_envs.errors import InputError
from adv_envs.goose.nurbs import basis_matrix, evaluate_curves, fit_track, time_basis
from tests.support import make_scene, straight

SECONDS = 0.1 * np.arange(91)


@given(st.integers(1, 5), st.integers(0, 6), st.integers(0, 10**6))
def test_curves_match_geomdl(degree, n_inner, seed):
    rng, n_points = np.random.default_rng(seed), degree + 1 + n_inner
    knots = [0.0] * (degree + 1) + np.sort(rng.uniform(0.05, 0.95, n_inner)).tolist() + [1.0] * (degree + 1)
    points, weights = rng.uniform(-200, 200, (n_points, 2)), np.exp(rng.uniform(-3, 3, n_points))
    parameters = [*knots, *rng.random(10)]
    curve = NURBS.Curve(degree=degree)
    curve.degree, curve.ctrlpts, curve.weights, curve.knotvector = degree, points.tolist(), weights.tolist(), knots
    ours = evaluate_curves(basis_matrix(knots, degree, parameters), points[None], weights[None])[0]
    assert ours == pytest.approx(np.array(curve.evaluate_list(parameters)), abs=1e-6)


@pytest.mark.parametrize(("n_steps", "degree", "n_points"), [(91, 3, 5), (40, 2, 3), (60, 4, 9)])
def test_a_fit_matches_geomdls_of_a_track_with_a_clock(n_steps, degree, n_points):
    track = np.random.default_rng(0).normal(1, 0.5, (n_steps, 2)).cumsum(axis=0)
    timed = np.column_stack([track, 1e4 * np.arange(n_steps)])  # A chord's length then measures time alone.
    expected = np.array(fitting.approximate_curve(timed.tolist(), degree, ctrlpts_size=n_points).ctrlpts)[:, :2]
    assert fit_track(track, degree, n_points) == pytest.approx(expected, abs=1e-4)


def test_the_inner_knot_depends_only_on_the_length():
    knots = [0, 0, 0, 0, 89 / 180, 1, 1, 1, 1]
    assert time_basis(91, 3, 5) == pytest.approx(basis_matrix(knots, 3, np.linspace(0, 1, 91)))


def test_mismatched_shapes_are_refused():
    with pytest.raises(InputError, match="do not fit"):
        evaluate_curves(time_basis(91, 3, 5), np.zeros((2, 4, 2)), np.ones((2, 4)))


def fitted(path, **fields):
    scene = make_scene(straight(0, -10, 1), path, **fields)
    task = make_task("AdvGoose-v0", 1, data=scene)
    task.reset(task.all_worlds)
    return task.scenario(), task.start_info(task.all_worlds)


@pytest.mark.parametrize(
    "x", [0 * SECONDS, -2 * SECONDS, 6 * SECONDS - SECONDS**2], ids=["parked", "reversing", "turning-back"]
)
def test_a_fit_keeps_the_timing_and_never_flips_the_car(x):
    path = np.column_stack([x, 0 * x])
    scene, info = fitted(path, headings=np.zeros((2, 91)))
    assert scene.positions[1] == pytest.approx(path, abs=1e-3)
    assert not scene.headings[1].any()
    assert info["max_reverse"][0] == pytest.approx(max(0, -np.diff(x).min() / 0.1), abs=0.01)


def test_holes_are_bridged_and_a_lost_track_drives_on():
    valid = np.ones((2, 91), bool)
    valid[1, 20:35] = valid[1, 65:] = False
    scene, _ = fitted(straight(0, 0, 6, 2), valid=valid)
    assert scene.positions[1] == pytest.approx(straight(0, 0, 6, 2), abs=1e-3)
    assert scene.valid[1].all()
