"""k-nearest neighbours."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from classifiers.solvers.neighbors.neighbor_search import NeighborSearch
from classifiers.solvers.neighbors.sparse_neighbors import SparseSearch
from classifiers.support.arrays import is_sparse, row_blocks, take_rows
from classifiers.support.base import TrainingSet, model
from classifiers.support.categories import CategoricalInput
from classifiers.support.moments import feature_variances, weighted_mean
from classifiers.support.rows import row_lengths, squared_lengths, stored_like, with_values, without_duplicates
from classifiers.support.validation import check_choice, check_count, check_number

_POWERS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": math.inf, "minkowski": None, "cosine": 2.0, "hamming": 1.0}
_CANDIDATES = (1, 3, 5, 7, 9, 11, 15, 21, 31, 45)
_MOST_LEFT_OUT = 5000  # enough to tell the candidates apart, and it keeps the choice from taking quadratic time


@model
class KNearestNeighbors(CategoricalInput):
    """The commonest class among the `n_neighbors` training samples nearest to ``x``.

    For a real attribute the difference is ``d_j = |a_j - b_j|``, and for a categorical one 0 or 1. A tied vote goes to
    the first class. `class_weight` scales the votes; there is no `sample_weight`.

    Parameters
    ----------
    n_neighbors : int, list of ints, or "cv"
        Leave-one-out cross-validation chooses among a list, or for "cv" among odd numbers up to 45.
    metric : str
        "euclidean" ``sqrt(sum d_j^2)``, "manhattan" ``sum d_j``, "chebyshev" ``max d_j``, "minkowski"
        ``(sum d_j^p)^(1/p)``, "cosine" ``1 - cos(angle)``, or "hamming", the share of attributes that differ.
    p : float
    weights : "uniform" or "distance"
        The latter gives votes of ``1 / distance``.
    scaling : "zscore" or "minmax", optional
        ``(x - mean) / deviation``, or to [0, 1].
    categorical_features : list of column numbers or names, optional
        Columns that are categorical although they hold numbers.
    threads : int, optional

    Attributes
    ----------
    n_neighbors_ : int
    cv_scores_ : dict
        If there were candidates, the accuracy of each.

    References
    ----------
    Cover and Hart, "Nearest neighbor pattern classification", 1967.

    Examples
    --------
    >>> near = KNearestNeighbors(3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"])
    >>> near.predict([[3]]), near.kneighbors([[3]])
    (array(['a'], dtype='<U1'), (array([[1., 2., 3.]]), array([[2, 1, 0]])))
    """

    n_neighbors: Any = 5
    metric: str = "euclidean"
    p: float = 2
    weights: str = "uniform"
    scaling: str | None = None
    categorical_features: Any = None
    threads: int | None = None

    _takes_sparse: ClassVar[bool] = True

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Remember `X` and its labels `y`. Unscaled, a sparse `X` or one of over 8 features is not copied."""
        return super().fit(X, y)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the votes."""
        votes = self._scores(self._samples(X))
        return votes / votes.sum(axis=1, keepdims=True)

    def kneighbors(self, X: Any, n_neighbors: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The distances to each sample's neighbours and their rows in the training data, nearest first."""
        X = self._samples(X)
        k = self.n_neighbors_ if n_neighbors is None else check_count("n_neighbors", n_neighbors, 1, len(self.labels_))
        distances, found = zip(*(self._nearest(points, k) for points in self._blocks(X)), strict=True)
        return np.vstack(distances), np.vstack(found)

    def _declared_categorical(self) -> Any:
        return range(self.n_features_in_) if self.mismatches_ else self.categorical_features

    def _learn_encoding(self, table: Any) -> None:
        check_choice("metric", self.metric, _POWERS)
        self.mismatches_ = self.metric == "hamming" and not is_sparse(table)  # `SparseSearch` counts them itself
        super()._learn_encoding(table)

    def _fit(self, data: TrainingSet) -> None:
        check_choice("weights", self.weights, ("uniform", "distance"))
        check_choice("scaling", self.scaling, (None, "zscore", "minmax"))
        self.power_ = _POWERS[self.metric] or check_number("p", self.p, infinity=True)
        X, categorical = data.X, self.is_categorical_
        if self.metric == "cosine" and categorical.any():
            raise ValueError("the cosine metric takes no categorical attributes")
        self.offset_: Any
        self.scale_: Any
        self.offset_, self.scale_ = self._scaling(X) if self.scaling else (None, None)
        self.labels_, self.strengths_, self.form_ = data.labels, data.weights, type(X)((1, 1)) if is_sparse(X) else None
        points = self._to_points(X)
        self.search_: NeighborSearch | SparseSearch
        if is_sparse(X):
            self.search_ = SparseSearch(points, 0.0 if self.metric == "hamming" else self.power_)
        else:
            caps = np.full(points.shape[1], np.inf)
            caps[np.flatnonzero(categorical)] = 1
            self.search_ = NeighborSearch(points, self.power_, caps)
        if isinstance(self.n_neighbors, str) or np.ndim(self.n_neighbors) == 1:
            self.cv_scores_ = self._leave_one_out()
            self.n_neighbors_ = max(self.cv_scores_, key=self.cv_scores_.__getitem__)
        elif check_count("n_neighbors", self.n_neighbors) > len(data.labels):
            raise ValueError(
                f"n_neighbors is {self.n_neighbors}, but there are only {len(data.labels)} training samples"
            )
        else:
            self.n_neighbors_ = int(self.n_neighbors)

    def _scaling(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """What to take from each feature, and what to divide it by."""
        low, high = (np.ravel(end.toarray() if is_sparse(X) else end) for end in (X.min(axis=0), X.max(axis=0)))
        offset, scale = low, high - low
        if self.scaling == "zscore":
            offset = weighted_mean(X, ones := np.ones(X.shape[0]))
            scale = np.sqrt(feature_variances(X, ones, offset))
        if is_sparse(X):  # a shift changes no distance, but it does change angles
            if self.metric == "cosine" and offset.any():
                raise ValueError(f"with the cosine metric, scaling={self.scaling!r} would make a sparse matrix dense")
            offset = np.zeros(len(offset))
        return np.where(self.is_categorical_, 0, offset), np.where(self.is_categorical_ | (low == high), 1, scale)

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

    def _to_points(self, X: Any) -> Any:
        X = stored_like(X, self.form_)
        if self.scale_ is not None and is_sparse(X):
            X = with_values(X, X.data / self.scale_[X.indices])
        elif self.scale_ is not None:
            X = (X - self.offset_) / self.scale_
        return _directions(X) if self.metric == "cosine" else X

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
        strengths *= self.strengths_[found]
        n_classes = len(self.classes_)
        cells = self.labels_[found] + n_classes * np.arange(len(found))[:, None]
        return np.bincount(cells.ravel(), strengths.ravel(), n_classes * len(found)).reshape(-1, n_classes)

    def _blocks(self, X: Any) -> Iterator[Any]:
        width = 1 if is_sparse(X) and is_sparse(self.form_) else X.shape[1]
        for rows in row_blocks(X.shape[0], self.n_neighbors_ + width, 1 << 22):
            yield self._to_points(take_rows(X, rows))

    def _scores(self, X: Any) -> np.ndarray:
        return np.vstack([self._votes(*self._nearest(points, self.n_neighbors_)) for points in self._blocks(X)])


def _directions(X: Any) -> Any:
    """Unit vectors, on which ``|a - b|^2 = 2 - 2 cos``. Rows of zeros get a direction of their own, in a new column."""
    if not is_sparse(X):
        return np.column_stack((X / row_lengths(X)[:, None], ~X.any(axis=1)))
    X = without_duplicates(X)
    empty = squared_lengths(X) == 0
    values, places = X.data / np.repeat(row_lengths(X), np.diff(X.indptr)), X.indptr[:-1][empty]
    starts = X.indptr + np.append(0, empty.cumsum())
    parts = np.insert(values, places, 1), np.insert(X.indices, places, X.shape[1]), starts
    return type(X)(parts, shape=(X.shape[0], X.shape[1] + 1))
