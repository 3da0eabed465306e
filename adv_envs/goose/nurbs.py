"""NURBS curves over time. One basis matrix fits and evaluates all the curves of a length."""

import functools

import numpy as np
from geomdl import fitting
from numpy.typing import ArrayLike

from adv_envs._support.arrays import FloatArray
from adv_envs._support.jit import kernel
from adv_envs.errors import InputError


def basis_matrix(knots: ArrayLike, degree: int, parameters: ArrayLike) -> FloatArray:
    """Return each B-spline of a clamped knot vector at each parameter, shape (n_parameters, n_points)."""
    t, u = np.asarray(knots, float), np.asarray(parameters, float)[:, None]
    span = np.clip(np.searchsorted(t, u, "right") - 1, degree, len(t) - degree - 2)
    basis = (np.arange(len(t) - 1) == span).astype(float)
    for order in range(1, degree + 1):  # Cox and de Boor's recursion.
        widths = t[order:] - t[:-order]
        rising = np.divide(u - t[:-order], widths, np.zeros_like(basis), where=widths > 0)
        basis = (rising * basis)[:, :-1] + ((1 - rising) * basis)[:, 1:]
    return basis


@functools.lru_cache(maxsize=64)
def time_basis(n_steps: int, degree: int, n_points: int) -> FloatArray:
    """Return the basis that `fit_track` uses for tracks of this length, shape (n_steps, n_points)."""
    parameters = np.linspace(0.0, 1.0, n_steps)
    knots = fitting.compute_knot_vector2(degree, n_steps, n_points, parameters.tolist())
    return basis_matrix(knots, degree, parameters)


def fit_track(positions: FloatArray, degree: int, n_points: int) -> FloatArray:
    """Return control points, shape (n_points, 2), for positions at even times, shape (n_steps, 2).

    The curve keeps both ends, and fits the rest by least squares. geomdl's fit places samples by chord length instead
    of time, which would erase the speed profile and divide by zero on a parked car.
    """
    basis, ends = time_basis(len(positions), degree, n_points), positions[[0, -1]]
    inner = np.linalg.lstsq(basis[:, 1:-1], positions - basis[:, [0, -1]] @ ends, rcond=None)[0]
    return np.vstack([ends[0], inner, ends[1]])


def evaluate_curves(basis: ArrayLike, points: ArrayLike, weights: ArrayLike) -> FloatArray:
    """Return curves that share a basis, shape (n_curves, n_parameters, 2).

    Args:
        basis: From `basis_matrix`.
        points: Control points, shape (n_curves, n_points, 2).
        weights: Positive, shape (n_curves, n_points).
    """
    basis, points, weights = (np.array(array, np.float64, order="C") for array in (basis, points, weights))
    if basis.ndim != 2 or weights.shape[1:] != basis.shape[1:] or points.shape != (*weights.shape, 2):
        raise InputError(
            f"basis {basis.shape}, points {points.shape} and weights {weights.shape} do not fit. "
            "Give (n_parameters, n_points), (n_curves, n_points, 2) and (n_curves, n_points)."
        )
    out = np.empty((len(points), len(basis), 2))
    _evaluate(basis, points, weights, out)
    return out


@kernel
def curve_point(basis: FloatArray, points: FloatArray, weights: FloatArray) -> tuple[float, float]:
    """Return a curve's point for one row of its basis."""
    x = y = total = 0.0
    for i in range(len(basis)):
        share = basis[i] * weights[i]
        x, y, total = x + share * points[i, 0], y + share * points[i, 1], total + share
    return x / total, y / total


@kernel
def _evaluate(basis: FloatArray, points: FloatArray, weights: FloatArray, out: FloatArray) -> None:
    for curve in range(len(points)):
        for i in range(len(basis)):
            out[curve, i, 0], out[curve, i, 1] = curve_point(basis[i], points[curve], weights[curve])
