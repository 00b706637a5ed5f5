"""Naive Bayes: the class with the highest ``ln P(c) + sum_j ln P(x_j | c)``.

The four models differ only in ``P(x_j | c)``. All work in logs, so that long products cannot underflow, and count
the prior ``P(c)`` once. It is the class's share of the training weight, unless a parameter gives it.
"""

from numbers import Real
from typing import Any, ClassVar

import numpy as np

from classifiers.runtime.kernel import kernel
from classifiers.support.arrays import frozen, is_sparse, row_blocks
from classifiers.support.base import TrainingSet, model
from classifiers.support.categories import CategoricalInput
from classifiers.support.linear import LinearClassifier
from classifiers.support.moments import class_sums, class_variances
from classifiers.support.probability import ProbabilisticClassifier
from classifiers.support.validation import as_numbers, check_number

_MOST_CODES = 256


class _NaiveBayes(ProbabilisticClassifier):
    def _learn_prior(self, data: TrainingSet, given: Any, fit_prior: bool = True) -> None:
        self.class_count_ = np.bincount(data.labels, data.weights)
        if given is None:
            prior = self.class_count_ if fit_prior else np.ones(data.n_classes)
        else:
            prior = np.asarray(given)
            if prior.shape != (data.n_classes,) or not (prior.min() > 0 and abs(prior.sum() - 1) < 1e-3):
                raise ValueError(f"the prior must be {data.n_classes} probabilities above 0 that sum to 1")
        self.class_log_prior_ = np.log(prior / prior.sum())


@model
class MultinomialNB(LinearClassifier, _NaiveBayes):
    """For counts, as of words: ``P(x | c)`` goes as ``prod_j p_cj ^ x_j``, with ``p_cj = (n_cj + a) / (n_c + a d)``.

    ``n_cj`` counts word ``j`` in class ``c``, ``n_c`` all ``d`` words, and ``a`` is the pseudo-count `alpha`. The log
    is linear in ``x``, so it has ``coef_`` and ``intercept_``, besides ``feature_log_prob_``. `X` may be sparse.
    """

    alpha: float = 1.0
    fit_prior: bool = True
    class_prior: Any = None

    _takes_sparse: ClassVar[bool] = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.classifier_tags.poor_score = True  # on data that are not counts
        return tags

    def _fit(self, data: TrainingSet) -> None:
        if (data.X.data if is_sparse(data.X) else data.X).min(initial=0) < 0:
            raise ValueError("Negative values in data: MultinomialNB takes counts")
        self._learn_prior(data, self.class_prior, self.fit_prior)
        self.feature_count_ = class_sums(data.X, data.labels, data.weights, data.n_classes)
        counts = self.feature_count_ + check_number("alpha", self.alpha)
        self.feature_log_prob_ = np.log(counts) - np.log(counts.sum(axis=1, keepdims=True))
        self._set_hyperplanes(self.feature_log_prob_, self.class_log_prior_)


@model
class BernoulliNB(LinearClassifier, _NaiveBayes):
    """For present or absent features: ``P(x_j = 1 | c) = (n_cj + a) / (n_c + a + b)``.

    That is the posterior mean under a Beta(a, b) prior, where ``n_cj`` of the class's ``n_c`` samples have feature
    ``j``. `beta_prior` gives (a, b); without it both are the pseudo-count `alpha`. A value above `binarize` counts as
    present. The log-odds are linear in the ones and zeros, so it has ``coef_`` and ``intercept_``, besides
    ``feature_log_prob_``. `X` may be sparse.
    """

    alpha: float = 1.0
    beta_prior: tuple[float, float] | None = None
    binarize: float | None = 0.0
    fit_prior: bool = True
    class_prior: Any = None

    _takes_sparse: ClassVar[bool] = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on real values that are all above `binarize`
        return tags

    def _encode(self, table: Any) -> Any:
        X = as_numbers(table)
        if self.binarize is None:
            values = X.data if is_sparse(X) else X
            if values.min(initial=0) < 0 or values.max(initial=0) > 1:
                raise ValueError("with binarize=None, X must lie between 0 and 1")
            return X
        if not isinstance(self.binarize, Real) or np.isnan(self.binarize) or (is_sparse(X) and self.binarize < 0):
            raise ValueError("binarize must be a number, and for a sparse matrix not negative")
        return (self.binarize < X).astype(np.float64 if is_sparse(X) else np.float32)

    def _fit(self, data: TrainingSet) -> None:
        if self.beta_prior is None:
            a = b = check_number("alpha", self.alpha)
        elif np.shape(self.beta_prior) == (2,):
            a, b = (check_number("each part of beta_prior", part) for part in self.beta_prior)
        else:
            raise ValueError(f"beta_prior must be a pair (a, b), not {self.beta_prior!r}")
        self._learn_prior(data, self.class_prior, self.fit_prior)
        self.feature_count_ = class_sums(data.X, data.labels, data.weights, data.n_classes)
        sizes = self.class_count_[:, None]
        self.feature_log_prob_ = np.log(self.feature_count_ + a) - np.log(sizes + a + b)
        log_absent = np.log(np.maximum(sizes - self.feature_count_, 0) + b) - np.log(sizes + a + b)
        self._set_hyperplanes(self.feature_log_prob_ - log_absent, self.class_log_prior_ + log_absent.sum(axis=1))


@model
class CategoricalNB(CategoricalInput, _NaiveBayes):
    """For categories: ``P(x_j = v | c) = (n_cjv + a) / (n_c + a k_j)``, where attribute ``j`` has ``k_j`` values.

    ``a`` is the pseudo-count `alpha`; a value that training never showed has a count of 0. Values are strings or
    numbers. If all of `X` is whole numbers from 0 to 255, they are taken as codes, and each code up to a column's
    highest is one of its values. Learns ``categories_``, and ``feature_log_prob_[j]`` of shape (n_classes, k_j).
    """

    alpha: float = 1.0
    fit_prior: bool = True
    class_prior: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _declared_categorical(self) -> Any:
        return range(self.n_features_in_)

    def _learn_encoding(self, table: Any) -> None:
        if table.dtype.kind in "biuf" and table.min() >= 0 and table.max() < _MOST_CODES:
            codes = table.astype(np.uint8)
            if table.dtype.kind != "f" or (codes == table).all():
                self.categories_ = [np.arange(int(highest) + 1) for highest in codes.max(axis=0)]
                self.takes_codes_ = True
                return
        self.takes_codes_ = False
        super()._learn_encoding(table)

    def _encode(self, table: Any) -> np.ndarray:
        """Each value's row in the table of all attributes' values, where an attribute's first row is for the unseen."""
        codes = as_numbers(table) if self.takes_codes_ else super()._encode(table)
        rows = np.empty(table.shape, np.uint32)
        _look_up(frozen(codes, np.float64), self._first_rows(), rows)
        return rows

    def _first_rows(self) -> np.ndarray:
        return np.cumsum([0] + [len(values) + 1 for values in self.categories_])

    def _fit(self, data: TrainingSet) -> None:
        alpha, first_rows = check_number("alpha", self.alpha), self._first_rows()
        self._learn_prior(data, self.class_prior, self.fit_prior)
        counts = np.zeros((data.n_classes, first_rows[-1]))
        _count_values(data.X, data.labels, data.weights, counts)
        n_values = np.repeat(np.diff(first_rows) - 1, np.diff(first_rows))
        self.log_table_ = np.log(counts + alpha) - np.log(self.class_count_[:, None] + alpha * n_values)
        self.feature_log_prob_ = [part[:, 1:] for part in np.split(self.log_table_, first_rows[1:-1], axis=1)]

    def _scores(self, X: np.ndarray) -> np.ndarray:
        scores = np.empty((len(X), len(self.classes_)))
        _add_log_probabilities(X, frozen(self.log_table_), scores)
        return scores + self.class_log_prior_


@kernel
def _look_up(codes: np.ndarray, first_rows: np.ndarray, rows: np.ndarray) -> None:
    for i in range(len(codes)):
        for j in range(codes.shape[1]):
            code = min(max(codes[i, j], -1.0), float(first_rows[-1]))
            row = first_rows[j] + 1 + int(code)
            rows[i, j] = row if (code == int(code)) & (row < first_rows[j + 1]) else first_rows[j]


@kernel
def _count_values(rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> None:
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            counts[labels[i], rows[i, j]] += weights[i]


@kernel
def _add_log_probabilities(rows: np.ndarray, log_table: np.ndarray, scores: np.ndarray) -> None:
    for i in range(len(rows)):
        for label in range(len(log_table)):
            total = 0.0
            for j in range(rows.shape[1]):
                total += log_table[label, rows[i, j]]
            scores[i, label] = total


@model
class GaussianNB(_NaiveBayes):
    """For real values: ``P(x_j | c) = exp(-(x_j - m)^2 / (2 v)) / sqrt(2 pi v)``.

    The means ``m`` (``theta_``) and variances ``v`` (``var_``) are those of each feature in each class. So that none
    is zero, every variance is raised by `var_smoothing` times the largest variance of any feature.
    """

    priors: Any = None
    var_smoothing: float = 1e-9

    def _fit(self, data: TrainingSet) -> None:
        smoothing = check_number("var_smoothing", self.var_smoothing, zero=True)
        self._learn_prior(data, self.priors)
        X, shares = np.ascontiguousarray(data.X), self.class_count_ / self.class_count_.sum()
        self.theta_ = class_sums(X, data.labels, data.weights, data.n_classes) / self.class_count_[:, None]
        variances = class_variances(X, data.labels, data.weights, self.theta_)
        overall = shares @ (variances + (self.theta_ - shares @ self.theta_) ** 2)
        rounding = (1e-13 * np.abs(self.theta_).max(axis=0)) ** 2 + 1e-100
        self.var_ = np.maximum(variances + smoothing * overall.max(), rounding)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        distances, means, precisions = np.empty((len(X), len(self.classes_))), frozen(self.theta_), 1 / self.var_
        for rows in row_blocks(*X.shape):
            _scaled_distances(frozen(X[rows], np.float64), means, precisions, distances[rows])
        return self.class_log_prior_ - (np.log(2 * np.pi * self.var_).sum(axis=1) + distances) / 2


@kernel(fastmath={"reassoc", "nsz", "contract"})
def _scaled_distances(X: np.ndarray, means: np.ndarray, precisions: np.ndarray, distances: np.ndarray) -> None:
    for i in range(len(X)):
        for label in range(len(means)):
            total = 0.0
            for j in range(X.shape[1]):
                total += (X[i, j] - means[label, j]) ** 2 * precisions[label, j]
            distances[i, label] = total
