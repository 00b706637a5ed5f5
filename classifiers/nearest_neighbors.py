"""k-nearest neighbours."""

import math
from typing import Any, Self

import numpy as np

from classifiers.solvers.neighbor_search import NeighborSearch
from classifiers.support.arrays import row_blocks, row_lengths
from classifiers.support.base import TrainingSet, model
from classifiers.support.categories import CategoricalInput
from classifiers.support.validation import check_choice, check_count, check_number

_POWERS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": math.inf, "minkowski": None, "cosine": 2.0, "hamming": 1.0}
_CANDIDATES = (1, 3, 5, 7, 9, 11, 15, 21, 31, 45)
_MOST_LEFT_OUT = 5000  # enough to tell the candidates apart, and it keeps the choice from taking quadratic time


@model
class KNearestNeighbors(CategoricalInput):
    """The commonest class among the `n_neighbors` training samples nearest to ``x``.

    `metric` is "euclidean" ``sqrt(sum d_j^2)``, "manhattan" ``sum d_j``, "chebyshev" ``max d_j``, "minkowski"
    ``(sum d_j^p)^(1/p)``, "cosine" ``1 - cos(angle)``, or "hamming", the share of attributes that differ.
    For a real attribute ``d_j = |a_j - b_j|``, after `scaling` it: None, "zscore" ``(x - mean) / deviation``, or
    "minmax" to [0, 1]. For a categorical one (strings, or listed in `categorical_features`) ``d_j`` is 0 or 1.
    `weights` is "uniform", or "distance" for votes of ``1 / distance``. A tied vote goes to the first class.

    With `n_neighbors` "cv" or a list of candidates, leave-one-out cross-validation chooses it.
    Learns ``n_neighbors_``, and then ``cv_scores_``: the accuracy of each candidate.
    """

    n_neighbors: Any = 5
    metric: str = "euclidean"
    p: float = 2
    weights: str = "uniform"
    scaling: str | None = None
    categorical_features: Any = None
    threads: int | None = None

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Remember `X` and its labels `y`. An unscaled `X` of over 15 features is kept itself, not copied."""
        return super().fit(X, y)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the votes."""
        votes = self._scores(self._samples(X))
        return votes / votes.sum(axis=1, keepdims=True)

    def kneighbors(self, X: Any, n_neighbors: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The distances to each sample's neighbours and their rows in the training data, nearest first."""
        points = self._to_points(self._samples(X))
        k = self.n_neighbors_ if n_neighbors is None else check_count("n_neighbors", n_neighbors, 1, len(self.labels_))
        return self._nearest(points, k)

    def _declared_categorical(self) -> Any:
        check_choice("metric", self.metric, _POWERS)
        return range(self.n_features_in_) if self.metric == "hamming" else self.categorical_features

    def _fit(self, data: TrainingSet) -> None:
        check_choice("weights", self.weights, ("uniform", "distance"))
        check_choice("scaling", self.scaling, (None, "zscore", "minmax"))
        self.power_ = _POWERS[self.metric] or check_number("p", self.p, infinity=True)
        X, categorical = data.X, self._is_categorical()
        if self.metric == "cosine" and categorical.any():
            raise ValueError("the cosine metric takes no categorical attributes")
        self.offset_ = self.scale_ = None
        if self.scaling is not None:
            low, spread = X.min(axis=0), np.ptp(X, axis=0)
            offset, scale = (low, spread) if self.scaling == "minmax" else (X.mean(0, float), X.std(0, float))
            self.offset_, self.scale_ = (
                np.where(categorical, 0, offset),
                np.where(categorical | (spread == 0), 1, scale),
            )
        points = self._to_points(X)
        caps = np.full(points.shape[1], np.inf)
        caps[np.flatnonzero(categorical)] = 1
        self.search_, self.labels_ = NeighborSearch(points, self.power_, caps), data.labels
        if isinstance(self.n_neighbors, str) or np.ndim(self.n_neighbors) == 1:
            self.cv_scores_ = self._leave_one_out()
            self.n_neighbors_ = max(self.cv_scores_, key=self.cv_scores_.__getitem__)
        elif check_count("n_neighbors", self.n_neighbors) > len(X):
            raise ValueError(f"n_neighbors is {self.n_neighbors}, but there are only {len(X)} training samples")
        else:
            self.n_neighbors_ = int(self.n_neighbors)

    def _leave_one_out(self) -> dict[int, float]:
        """One search for the largest candidate gives the neighbours for all."""
        n_samples = len(self.labels_)
        if isinstance(self.n_neighbors, str):
            check_choice("n_neighbors, unless it is a number or a list,", self.n_neighbors, ("cv",))
            candidates = [k for k in _CANDIDATES if k < n_samples]
        else:
            candidates = sorted(check_count("each of n_neighbors", k, 1, n_samples - 1) for k in self.n_neighbors)
        if not candidates:
            raise ValueError("n_neighbors lists no candidates")
        rows = np.random.default_rng(0).permutation(n_samples)[:_MOST_LEFT_OUT]
        distances, found = self._nearest(self.search_.points[rows], candidates[-1] + 1)
        others = np.argsort(found == rows[:, None], axis=1, kind="stable")  # duplicates may come before the sample
        distances, found = (np.take_along_axis(array, others, axis=1) for array in (distances, found))
        winners = {k: self._votes(distances[:, :k], found[:, :k]).argmax(axis=1) for k in candidates}
        return {k: float(np.mean(winners[k] == self.labels_[rows])) for k in candidates}

    def _to_points(self, X: np.ndarray) -> np.ndarray:
        if self.scale_ is not None:
            X = (X - self.offset_) / self.scale_
        if self.metric == "cosine":  # on unit vectors, |a - b|^2 = 2 - 2 cos; zero vectors get a direction of their own
            X = np.column_stack((X / row_lengths(X)[:, None], ~X.any(axis=1)))
        return X

    def _nearest(self, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        sums, found = self.search_.nearest(points, k, self.threads)
        if np.isinf(sums).any():
            raise ValueError(f"the distances overflow with p={self.power_:g}; scale the features")
        if self.metric in ("cosine", "hamming"):
            return sums / (2 if self.metric == "cosine" else self.n_features_in_), found
        return sums if self.power_ == math.inf else sums ** (1 / self.power_), found

    def _votes(self, distances: np.ndarray, found: np.ndarray) -> np.ndarray:
        strengths = np.ones(distances.shape)
        if self.weights == "distance":  # relative to the nearest, so that exact matches alone vote if there are any
            np.divide(distances[:, :1], distances, out=strengths, where=distances > 0)
        n_classes = len(self.classes_)
        cells = self.labels_[found] + n_classes * np.arange(len(found))[:, None]
        return np.bincount(cells.ravel(), strengths.ravel(), n_classes * len(found)).reshape(-1, n_classes)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        blocks = row_blocks(len(X), self.n_neighbors_ + X.shape[1], 1 << 22)
        return np.vstack([self._votes(*self._nearest(self._to_points(X[rows]), self.n_neighbors_)) for rows in blocks])
