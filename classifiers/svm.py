"""The support vector machine. `classifiers.solvers.svm.smo` solves its quadratic programme."""

import itertools
import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from classifiers import svm_kernels
from classifiers.solvers.svm.pairs import pair_numbers, solve_pairs
from classifiers.support.arrays import is_sparse, row_blocks, take_rows
from classifiers.support.base import Classifier, TrainingSet, model
from classifiers.support.moments import feature_variances, weighted_mean
from classifiers.support.rows import project, stored_like
from classifiers.support.validation import check_choice, check_count, check_number

_MOST_COEFFICIENTS = 1 << 25  # of the hyperplanes of sparse samples; beyond it the support vectors are smaller


@model
class SVM(Classifier):
    """The boundary ``f(x) = sum_i alpha_i y_i K(x_i, x) + b = 0`` with the widest margin ``2 / |w|``.

    It minimises ``|w|^2 / 2 + C sum_i weight_i slack_i``, where ``slack_i = max(0, 1 - y_i f(x_i))``. The support
    vectors are the samples with ``alpha_i > 0``.

    With more than two classes, a machine for each pair (0, 1), (0, 2) ... (1, 2) ... votes; its second class is the
    positive one.

    Parameters
    ----------
    C : float
        The price of slack. ``math.inf`` is the hard margin, which raises `NotSeparableError` if there is none.
    kernel : "rbf", "linear", "poly" or a function
        ``exp(-gamma |x - z|^2)``, ``x . z`` or ``(coef0 + gamma x . z)^degree``. A function takes two arrays of rows
        and returns the matrix of their kernel values.
    degree : int
    gamma : float, "auto" or "scale", optional
        "auto" is ``1 / n_features``, and "scale" also divides by the variance of `X`. By default 1 for "poly" and
        "scale" for "rbf".
    coef0 : float
    tol : float
        The most by which the KKT conditions may be violated.
    max_iter : int, optional
        The most steps of the solver.
    threads : int, optional
    sigma : float, optional
        The RBF kernel's width, as in ``exp(-|x - z|^2 / (2 sigma^2))``. It stands for ``gamma = 1 / (2 sigma^2)``.

    Attributes
    ----------
    support_, support_vectors_, n_support_
        The support vectors' row numbers, the vectors themselves, and how many each class has.
    dual_coef_ : ndarray of shape (n_classes - 1, n_support_vectors)
        ``alpha y``, in a row for each of a sample's rival classes.
    slacks_ : ndarray of shape (n_samples,) or (n_classes - 1, n_samples)
    margin_ : float, or ndarray of shape (n_pairs,)
    intercept_ : ndarray of shape (n_pairs,)
    coef_ : ndarray of shape (n_pairs, n_features)
        For the linear kernel; on a sparse matrix, only if that is at most 33 million numbers.
    gamma_, sigma_ : float
        For the RBF kernel.
    n_iter_ : int

    References
    ----------
    Cortes and Vapnik, "Support-vector networks", 1995.

    Examples
    --------
    >>> widest = SVM(math.inf, "linear").fit([[0, 0], [3, 4], [6, 9]], ["a", "b", "b"])
    >>> widest.support_, round(widest.margin_, 2), widest.distance([[0, 0]]).round(2)
    (array([0, 1]), 5.0, array([-2.5]))
    """

    C: float = 1.0
    kernel: Any = "rbf"
    degree: int = 3
    gamma: float | str | None = None
    coef0: float = 1.0
    tol: float = 1e-3
    max_iter: int | None = None
    threads: int | None = None
    sigma: float | None = None

    _takes_sparse: ClassVar[bool] = True

    def decision_function(self, X: Any) -> np.ndarray:
        """``f(x)``. With more than two classes: each class's votes, plus under a third of one for its sum of ``f``."""
        return self._scores(self._samples(X), graded=True)

    def distance(self, X: Any) -> np.ndarray:
        """``f(x) / |w|``: how far each sample lies from the hyperplane, in the kernel's feature space.

        The shape is (n_samples,), or with more than two classes (n_samples, n_pairs).
        """
        X = self._samples(X)
        values = np.hstack([self._pair_scores(block) for block in self._blocks(X)]).T
        return (values[:, 0] if len(self.classes_) == 2 else values) * self.margin_ / 2

    def _fit(self, data: TrainingSet) -> None:
        costs, tol = check_number("C", self.C, infinity=True) * data.weights, check_number("tol", self.tol)
        max_steps = None if self.max_iter is None else check_count("max_iter", self.max_iter)
        self.kernel_ = self._make_kernel(data.X)
        rows = self.kernel_.prepare(data.X)
        machines = solve_pairs(rows, data.labels, costs, self.kernel_, tol, max_steps)

        support = np.flatnonzero(machines.betas.any(axis=0))
        support = support[np.argsort(data.labels[support], kind="stable")]
        self.support_, self.support_vectors_ = np.flatnonzero(data.kept)[support], data.X[support]
        self.n_support_ = np.bincount(data.labels[support], minlength=data.n_classes)
        self.dual_coef_, self.intercept_ = machines.betas.take(support, axis=1), machines.intercepts
        self.starts_, self.pairs_ = np.append(0, self.n_support_.cumsum()), pair_numbers(data.n_classes)
        self._keep_for_predicting(take_rows(rows, support))

        slacks = np.zeros((data.n_classes - 1, len(data.kept)))
        slacks[:, data.kept] = machines.slacks
        with np.errstate(divide="ignore"):
            margins = 2 / np.sqrt(np.maximum(machines.squared_lengths, 0))
        self.slacks_: np.ndarray = slacks[0] if data.n_classes == 2 else slacks
        self.margin_: Any = float(margins[0]) if data.n_classes == 2 else margins
        self.n_iter_ = machines.n_steps

    def _keep_for_predicting(self, vectors: Any) -> None:
        """With the linear kernel, ``w = sum_i alpha_i y_i x_i`` stands for all the support vectors."""
        n_coefficients = len(self.intercept_) * self.n_features_in_
        if self.kernel == "linear" and not (is_sparse(vectors) and n_coefficients > _MOST_COEFFICIENTS):
            coef = self._sum_by_pair(lambda own: self.dual_coef_[:, own] @ vectors[own], vectors.shape[1])
            self.coef_, self.intercept_ = np.asfortranarray(coef), self.intercept_ - (coef * self.kernel_.centre).sum(1)
        else:
            self.basis_ = vectors

    def _sum_by_pair(self, share: Callable[[slice], np.ndarray], width: int) -> np.ndarray:
        """Add up both classes' shares of each pair. Given a class's support vectors, `share` has a row a rival."""
        sums = np.zeros((len(self.intercept_), width))
        for pairs, (start, stop) in zip(self.pairs_, itertools.pairwise(self.starts_.tolist()), strict=True):
            sums[pairs] += share(slice(start, stop))
        return sums

    def _make_kernel(self, X: Any) -> svm_kernels.Kernel:
        if self.sigma is not None and (self.gamma is not None or self.kernel != "rbf"):
            raise ValueError("sigma is for the RBF kernel, in place of gamma")
        if callable(self.kernel):
            return svm_kernels.Custom(self.kernel)
        check_choice("kernel, unless it is a function,", self.kernel, ("linear", "poly", "rbf"))
        mean = weighted_mean(X, np.ones(X.shape[0]))
        if self.kernel == "poly":
            coef0, degree = check_number("coef0", self.coef0, zero=True), check_count("degree", self.degree, 1, 100)
            return svm_kernels.Polynomial(self._gamma(X, mean, 1.0), coef0, degree, threads=self.threads)
        centre = 0.0 if is_sparse(X) else mean
        if self.kernel == "linear":
            return svm_kernels.Linear(centre=centre, threads=self.threads)
        self.gamma_ = self._gamma(X, mean, "scale")
        self.sigma_ = 1 / math.sqrt(2 * self.gamma_)
        return svm_kernels.Gaussian(self.gamma_, centre=centre, threads=self.threads)

    def _gamma(self, X: Any, centre: np.ndarray, default: float | str) -> float:
        if self.sigma is not None:
            sigma = check_number("sigma", self.sigma)
            return check_number("1 / (2 sigma^2)", 0.5 / sigma / sigma)
        gamma = default if self.gamma is None else self.gamma
        if not isinstance(gamma, str):
            return check_number("gamma", gamma)
        check_choice("gamma, unless it is a number,", gamma, ("scale", "auto"))
        variance = feature_variances(X, np.ones(X.shape[0]), centre).mean() + centre.var() if gamma == "scale" else 1
        return 1 / X.shape[1] / (float(variance) or 1)

    def _blocks(self, X: Any) -> Any:
        """Blocks of `X`, so that their kernel values and their scores take little memory."""
        width = len(self.intercept_) + (0 if is_sparse(X) and is_sparse(self.support_vectors_) else X.shape[1])
        width += 0 if hasattr(self, "coef_") or len(self.classes_) == 2 else len(self.support_)
        return (take_rows(X, rows) for rows in row_blocks(X.shape[0], width, max(1 << 20, 16 * width)))

    def _pair_scores(self, X: Any) -> np.ndarray:
        """``f(x)`` for each pair of classes, of shape (n_pairs, n_samples)."""
        if hasattr(self, "coef_"):
            return project(X, self.coef_, self.intercept_)
        rows = self.kernel_.prepare(stored_like(X, self.support_vectors_))
        if len(self.classes_) == 2:
            return self.kernel_.combine(rows, self.basis_, self.dual_coef_[0])[None] + self.intercept_
        values = self.kernel_.values(rows, self.basis_).T
        return (
            self._sum_by_pair(lambda own: self.dual_coef_[:, own] @ values[own], X.shape[0]) + self.intercept_[:, None]
        )

    def _scores(self, X: Any, graded: bool = False) -> np.ndarray:
        blocks = map(self._pair_scores, self._blocks(X))
        if len(self.classes_) == 2:
            return np.concatenate([values[0] for values in blocks])
        return np.vstack([self._votes(values, graded) for values in blocks])

    def _votes(self, values: np.ndarray, graded: bool) -> np.ndarray:
        """From `_pair_scores`, each class's votes, of shape (n_samples, n_classes)."""
        is_second = np.tri(len(self.pairs_), len(self.pairs_) - 1, -1, bool)[:, :, None]  # for each class and rival
        votes = ((values > 0)[self.pairs_] == is_second).sum(axis=1).T
        if not graded:
            return votes
        sums = np.where(is_second, values[self.pairs_], -values[self.pairs_]).sum(axis=1).T
        return votes + sums / (3 * (np.abs(sums) + 1))
