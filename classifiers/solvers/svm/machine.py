"""Solving one SVM. SMO always has the last word; for the linear kernel, a quicker method brings it near first."""

import math
from typing import Any

import numpy as np

from classifiers.solvers.svm.coordinate_descent import descended_alphas
from classifiers.solvers.svm.smo import Dual, Solver
from classifiers.solvers.svm.smoothed_hinge import newton_alphas
from classifiers.support.arrays import is_sparse
from classifiers.support.errors import ConvergenceWarning, warn
from classifiers.support.rows import as_rows, squared_lengths
from classifiers.svm_kernels import Kernel, Linear

_MOST_PRIMAL_FEATURES = 1000  # Newton's method takes the cube of their number
_FEW_SAMPLES = 1024  # on which SMO needs no head start


def solve_machine(
    rows: Any, signs: np.ndarray, costs: np.ndarray, function: Kernel, tol: float, max_steps: int | None
) -> tuple[Dual, int]:
    """The solution for targets `signs` and a ``C`` for each sample, and the number of steps that it took."""
    (n_samples, n_features), hard, n_steps = rows.shape, costs[0] == math.inf, 0
    max_steps = max_steps or max(10**6 if hard else 10**7, 100 * n_samples)
    bounds, alphas = costs * signs, None
    dual = Dual(rows, np.minimum(bounds, 0), np.maximum(bounds, 0), np.zeros(n_samples), signs.copy())
    linear = isinstance(function, Linear)
    if linear and not is_sparse(rows) and n_features <= min(n_samples, _MOST_PRIMAL_FEATURES):
        alphas = newton_alphas(rows, signs, costs, tol)
    elif linear and (is_sparse(rows) or n_samples > _FEW_SAMPLES):
        alphas = descended_alphas(as_rows(rows), signs, costs, squared_lengths(rows), tol / 2)
    if alphas is not None:
        dual.beta = signs * _balanced(alphas, signs, costs)
        dual.residual, n_steps = signs - function.combine(rows, rows, dual.beta), 1
    solver = Solver(function, max_steps)
    if hard:
        solver.solve_hard_margin(dual, signs, tol)
    elif not solver.solve(dual, tol):
        warn(ConvergenceWarning, f"SVM did not converge in {solver.n_steps:,} steps; scale the features or lower C")
    return dual, n_steps + solver.n_steps


def _balanced(alphas: np.ndarray, signs: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Lower the heavier class's alphas, those below their bound first, until ``sum alpha y = 0``."""
    excess = (alphas * signs).sum()
    heavy = np.flatnonzero((signs * excess > 0) & (alphas > 0))
    heavy = heavy[np.argsort(alphas[heavy] == costs[heavy], kind="stable")]
    alphas[heavy] = np.clip(np.cumsum(alphas[heavy]) - abs(excess), 0, None).clip(None, alphas[heavy])
    return alphas
