"""Linear models: those that separate classes by hyperplanes ``w . x + b = 0``."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline
from classifiers.runtime.threads import thread_count, thread_map
from classifiers.support.arrays import is_sparse, row_blocks
from classifiers.support.base import Classifier, TrainingSet
from classifiers.support.validation import random_generator

Result = TypeVar("Result")


class LinearClassifier(Classifier):
    """A model that scores by ``coef_ @ x + intercept_``.

    With two classes there is one row, the hyperplane between them, and the second class lies on its positive side.
    With more there is a row for each class, and the highest score wins.
    """

    def decision_function(self, X: Any) -> np.ndarray:
        """``w . x + b`` for each row of ``coef_``."""
        return self._scores(self._samples(X))

    def _set_hyperplanes(self, coef: np.ndarray, intercept: np.ndarray) -> None:
        """Store the rows. One for each of two classes become their difference."""
        if len(coef) == 2:
            coef, intercept = coef[1:] - coef[:1], intercept[1:] - intercept[:1]
        self.coef_, self.intercept_ = np.ascontiguousarray(coef), np.ascontiguousarray(intercept)

    def _scores(self, X: Any) -> np.ndarray:
        scores = project(X, self.coef_, self.intercept_)
        return scores[0] if len(scores) == 1 else scores.T


def project(X: Any, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """``w . x + b`` in float64, with a row for each hyperplane."""
    if is_sparse(X) or X.dtype == np.float64:
        scores = coef @ X.T
    else:
        scores = np.hstack([coef @ X[rows].astype(np.float64).T for rows in row_blocks(*X.shape)])
    scores += intercept[:, None]
    return scores


def fit_against_the_rest(
    learn: Callable[[np.ndarray, np.random.Generator], Result], data: TrainingSet, seed: Any, threads: int | None
) -> list[Result]:
    """``learn(signs, random)`` for each row of `TrainingSet.signs`. The result does not depend on the threads."""
    signs, threads = data.signs(), thread_count(threads)
    jobs = list(zip(signs, random_generator(seed).spawn(len(signs)), strict=True))
    return thread_map(lambda job: learn(*job), jobs, threads if data.X.size > 200_000 else 1)


@inline
def hyperplane_score(plane: np.ndarray, X: np.ndarray, i: int) -> float:
    """``w . X[i] + b``, where `plane` holds ``w`` and then ``b``, and `X` is in C order."""
    n_features = X.shape[1]
    whole, sums = n_features - n_features % 4, simd.full(0, np.float64, 4)
    for j in range(0, whole, 4):
        sums += simd.load(plane, j, 4) * simd.astype(simd.load(X, i * n_features + j, 4), np.float64)
    score = (simd.lane(sums, 0) + simd.lane(sums, 1)) + (simd.lane(sums, 2) + simd.lane(sums, 3))
    for j in range(whole, n_features):
        score += plane[j] * X[i, j]
    return score + plane[n_features]


@inline
def move_hyperplane(plane: np.ndarray, X: np.ndarray, i: int, step: float) -> None:
    """``w += step X[i]`` and ``b += step``."""
    for j in range(X.shape[1]):
        plane[j] += step * X[i, j]
    plane[X.shape[1]] += step
