"""The support vector machine. `classifiers.solvers.smo` solves its quadratic programme."""

import itertools
import math
from typing import Any

import numpy as np

from classifiers import svm_kernels
from classifiers.solvers.smo import Dual, Solver
from classifiers.solvers.smoothed_hinge import starting_alphas
from classifiers.support.arrays import row_blocks
from classifiers.support.base import Classifier, TrainingSet, model
from classifiers.support.errors import ConvergenceWarning, warn
from classifiers.support.linear import project
from classifiers.support.moments import weighted_mean
from classifiers.support.validation import check_choice, check_count, check_number

_MOST_PRIMAL_FEATURES = 1000  # Newton's method takes the cube of their number


@model
class SVM(Classifier):
    """The boundary ``f(x) = sum_i alpha_i y_i K(x_i, x) + b = 0`` with the widest margin ``2 / |w|``.

    It minimises ``|w|^2 / 2 + C sum_i weight_i slack_i``, where ``slack_i = max(0, 1 - y_i f(x_i))``. The support
    vectors are the samples with ``alpha_i > 0``. ``C=math.inf`` is the hard margin, which allows no slack and raises
    `NotSeparableError` if that is impossible.

    `kernel` is "linear" ``x . z``, "poly" ``(coef0 + gamma x . z)^degree``, "rbf" ``exp(-gamma |x - z|^2)``, or a
    function that takes two arrays of rows and returns the matrix of their kernel values. `gamma` is a number, "auto"
    ``1 / n_features``, or "scale", which also divides by the variance of `X`. None means 1 for "poly" and "scale" for
    "rbf". `tol` bounds the violation of the KKT conditions, and `max_iter` the solver's steps.

    Learns ``support_`` (row numbers), ``support_vectors_``, ``n_support_``, ``dual_coef_`` (``alpha y``),
    ``intercept_``, ``slacks_``, ``margin_``, ``n_iter_``, and with the linear kernel ``coef_``.

    With more than two classes, a machine for each pair (0, 1), (0, 2) ... (1, 2) ... votes; its second class is the
    positive one. ``intercept_``, ``margin_`` and ``coef_`` then have an entry for each pair, and ``dual_coef_`` and
    ``slacks_`` a row for each of a sample's rival classes.
    """

    C: float = 1.0
    kernel: Any = "rbf"
    degree: int = 3
    gamma: float | str | None = None
    coef0: float = 1.0
    tol: float = 1e-3
    max_iter: int | None = None
    threads: int | None = None

    def decision_function(self, X: Any) -> np.ndarray:
        """``f(x)``. With more than two classes: each class's votes, plus under a third of one for its sum of ``f``."""
        return self._scores(self._samples(X), grade=True)

    def _fit(self, data: TrainingSet) -> None:
        costs = check_number("C", self.C, infinity=True) * data.weights
        self.kernel_ = self._make_kernel(data.X)
        rows, n_rivals = self.kernel_.prepare(data.X), data.n_classes - 1
        betas, slacks = np.zeros((2, n_rivals, len(rows)))
        members = [np.flatnonzero(data.labels == label) for label in range(data.n_classes)]
        intercepts, margins, planes, self.n_iter_ = [], [], [], 0
        for first, second in itertools.combinations(range(data.n_classes), 2):
            chosen = np.concatenate((members[first], members[second])) if n_rivals > 1 else np.arange(len(rows))
            positive = data.labels[chosen] == second
            signs, rival = positive * 2.0 - 1.0, np.where(positive, first, second - 1)
            dual = self._solve(rows.take(chosen, axis=0) if n_rivals > 1 else rows, signs, costs[chosen])
            intercepts.append(dual.intercept())
            betas[rival, chosen] = dual.beta
            # Only a sample whose alpha has reached C may have slack; for the others it would be the solver's tolerance.
            at_bound = dual.beta * signs == costs[chosen]
            slacks[rival, chosen] = np.maximum(signs * (dual.residual - intercepts[-1]), 0) * at_bound
            length_squared = dual.length_squared(signs)
            margins.append(2 / math.sqrt(length_squared) if length_squared > 0 else math.inf)
            if self.kernel == "linear":
                planes.append(dual.beta @ dual.rows)

        supports = [indices[betas[:, indices].any(axis=0)] for indices in members]
        support = np.concatenate(supports)
        self.support_, self.n_support_ = np.flatnonzero(data.kept)[support], np.array(list(map(len, supports)))
        self.support_vectors_, self.dual_coef_ = data.X[support], betas[:, support]
        self.intercept_ = np.array(intercepts)
        if isinstance(self.kernel_, svm_kernels.Linear):
            self.coef_ = np.array(planes)
            self.intercept_ -= self.coef_ @ self.kernel_.centre
        all_slacks = np.zeros((n_rivals, len(data.kept)))
        all_slacks[:, data.kept] = slacks
        self.slacks_: np.ndarray = all_slacks[0] if n_rivals == 1 else all_slacks
        self.margin_: Any = margins[0] if n_rivals == 1 else np.array(margins)

    def _make_kernel(self, X: np.ndarray) -> svm_kernels.Kernel:
        if callable(self.kernel):
            return svm_kernels.Custom(self.kernel)
        check_choice("kernel, unless it is a function,", self.kernel, ("linear", "poly", "rbf"))
        centre = weighted_mean(X, np.ones(len(X)))
        if self.kernel == "linear":
            return svm_kernels.Linear(centre, self.threads)
        gamma = {"poly": 1.0, "rbf": "scale"}[self.kernel] if self.gamma is None else self.gamma
        if isinstance(gamma, str):
            check_choice("gamma, unless it is a number,", gamma, ("scale", "auto"))
            gamma = 1 / X.shape[1] / ((float(X.var(dtype=np.float64)) or 1) if gamma == "scale" else 1)
        gamma = check_number("gamma", gamma)
        if self.kernel == "rbf":
            return svm_kernels.Gaussian(gamma, centre, self.threads)
        coef0 = check_number("coef0", self.coef0, zero=True)
        return svm_kernels.Polynomial(gamma, coef0, check_count("degree", self.degree, 1, 100), self.threads)

    def _solve(self, rows: np.ndarray, signs: np.ndarray, costs: np.ndarray) -> Dual:
        tol, hard = check_number("tol", self.tol), math.inf == self.C
        n_samples, n_features = rows.shape
        max_steps = max(10**6 if hard else 10**7, 100 * n_samples)
        max_steps = max_steps if self.max_iter is None else check_count("max_iter", self.max_iter)
        bounds = costs * signs
        dual = Dual(rows, np.minimum(bounds, 0), np.maximum(bounds, 0), np.zeros(n_samples), signs.copy())
        if self.kernel == "linear" and n_features <= min(n_samples, _MOST_PRIMAL_FEATURES):
            # With few samples a feature SMO tends to be quicker, so it gets about the time that Newton's method takes.
            if n_samples < 6 * n_features and not hard:
                trial = Solver(self.kernel_, min(max_steps, n_features**4 // 5000))
                solved = trial.solve(dual, tol)
                self.n_iter_ += trial.n_steps
                if solved:
                    return dual
            dual.beta = signs * starting_alphas(rows, signs, costs, tol)
            dual.residual = signs - self.kernel_.expand(rows, rows, dual.beta[None])[0]
            self.n_iter_ += 1
        solver = Solver(self.kernel_, max_steps)
        if hard:
            solver.solve_hard_margin(dual, signs, tol)
        elif not solver.solve(dual, tol):
            warn(ConvergenceWarning, f"SVM did not converge in {solver.n_steps:,} steps; scale the features or lower C")
        self.n_iter_ += solver.n_steps
        return dual

    def _pair_scores(self, X: np.ndarray) -> np.ndarray:
        """``f(x)`` for each pair of classes, of shape (n_pairs, n_samples)."""
        if hasattr(self, "coef_"):
            return project(X, self.coef_, self.intercept_)
        rows, vectors = self.kernel_.prepare(X), self.kernel_.prepare(self.support_vectors_)
        spans = itertools.pairwise(np.append(0, np.cumsum(self.n_support_)))
        sums = np.array([self.kernel_.expand(rows, vectors[a:b], self.dual_coef_[:, a:b]) for a, b in spans])
        first, second = np.triu_indices(len(self.classes_), 1)
        return sums[first, second - 1] + sums[second, first] + self.intercept_[:, None]

    def _scores(self, X: np.ndarray, grade: bool = False) -> np.ndarray:
        n_classes = len(self.classes_)
        blocks = row_blocks(len(X), n_classes**2 + X.shape[1], 1 << 20)
        if n_classes == 2:
            return np.concatenate([self._pair_scores(X[rows])[0] for rows in blocks])
        pairs = list(itertools.combinations(range(n_classes), 2))
        scores = np.zeros((n_classes, len(X)))
        for rows in blocks:
            votes, sums = scores[:, rows], np.zeros((n_classes, rows.stop - rows.start))
            for (first, second), values in zip(pairs, self._pair_scores(X[rows]), strict=True):
                votes[first] += values <= 0
                votes[second] += values > 0
                if grade:
                    sums[first] -= values
                    sums[second] += values
            if grade:
                votes += sums / (3 * (np.abs(sums) + 1))
        return scores.T
