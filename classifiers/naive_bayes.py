"""Naive Bayes: the class with the highest ``ln P(c) + sum_j ln P(x_j | c)``.

The four models differ only in ``P(x_j | c)``. All work in logs, so that long products cannot underflow, and count
the prior ``P(c)`` once. It is the class's share of the training weight, unless a parameter gives it.

Without pseudo-counts (``alpha=0``), a value that a class never showed has the probability 0, and rules that class out
whatever the other features say. If all classes are ruled out the answer is 0 / 0: the model warns, and gives the prior.
"""

import itertools
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from classifiers.runtime.kernel import kernel
from classifiers.support.arrays import frozen, is_sparse
from classifiers.support.base import Classifier, TrainingSet, model
from classifiers.support.categories import CategoricalInput
from classifiers.support.errors import DataConversionWarning, warn
from classifiers.support.linear import LinearClassifier
from classifiers.support.moments import class_sums, class_variances
from classifiers.support.probability import ProbabilisticClassifier
from classifiers.support.rows import project, with_values, without_duplicates
from classifiers.support.validation import check_number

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

    def _settle_impossible(self, scores: np.ndarray) -> np.ndarray:
        """Give the prior to the samples that every class rules out."""
        if (impossible := np.isneginf(scores).all(axis=1)).any():
            count = f"{impossible.sum()} of {len(scores)} samples have"
            warn(DataConversionWarning, f"{count} probability 0 in every class, and get the prior; use alpha above 0")
            scores[impossible] = self.class_log_prior_
        return scores


class _LinearNaiveBayes(LinearClassifier, _NaiveBayes):
    """``ln P(c) + sum_j x_j ln p_cj + (1 - x_j) ln q_cj``, which is linear in ``x``. For counts, ``q`` is 1."""

    _poor_score: ClassVar[bool] = True  # on real values

    def _set_likelihoods(self, log_p: np.ndarray, log_q: np.ndarray) -> None:
        with np.errstate(invalid="ignore"):
            self._set_hyperplanes(log_p - log_q, self.class_log_prior_ + log_q.sum(axis=1))
        self.vetoes_ = None
        if min(log_p.min(), log_q.min()) == -np.inf:  # 0 ln 0 is 0 but floats make it NaN, so zeros are counted apart
            no_p, no_q = np.isinf(log_p), np.isinf(log_q)
            log_p, log_q = np.where(no_p, 0, log_p), np.where(no_q, 0, log_q)
            finite = log_p - log_q, self.class_log_prior_ + log_q.sum(axis=1)
            self.vetoes_ = finite, (1.0 * no_p - no_q, no_q.sum(axis=1))

    def _scores(self, X: Any) -> np.ndarray:
        if self.vetoes_ is None:
            return super()._scores(X)
        finite, n_zeros = (project(X, *planes).T for planes in self.vetoes_)
        scores = self._settle_impossible(np.where(n_zeros > 0, -np.inf, finite))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores


def _log_share(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """``ln(counts / totals)``; minus infinity where the count is 0."""
    with np.errstate(divide="ignore"):
        return np.log(counts / np.where(totals > 0, totals, 1))


@model
class MultinomialNB(_LinearNaiveBayes):
    """For counts, as of words: ``P(x | c)`` goes as ``prod_j p_cj ^ x_j``, with ``p_cj = (n_cj + a) / (n_c + a d)``.

    ``n_cj`` counts word ``j`` in class ``c``, and ``n_c`` all ``d`` words.

    Parameters
    ----------
    alpha : float
        The pseudo-count ``a``. It may be 0.
    fit_prior : bool
        False makes all classes equally likely.
    class_prior : array of shape (n_classes,), optional

    Attributes
    ----------
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
    coef_, intercept_ : ndarrays of shape (n_hyperplanes, n_features) and (n_hyperplanes,)
        The log of the probability is linear in ``x``.

    References
    ----------
    McCallum and Nigam, "A comparison of event models for naive Bayes text classification", 1998.

    Examples
    --------
    >>> counts, labels = [[3, 0], [1, 2]], ["spam", "ham"]
    >>> MultinomialNB().fit(counts, labels).predict_proba([[5, 1]]).round(2)
    array([[0.09, 0.91]])
    >>> MultinomialNB(alpha=0).fit(counts, labels).predict_proba([[5, 1]])
    array([[1., 0.]])
    """

    alpha: float = 1.0
    fit_prior: bool = True
    class_prior: Any = None

    _input_tags: ClassVar[dict[str, bool]] = {"positive_only": True}

    def _fit(self, data: TrainingSet) -> None:
        if (data.X.data if is_sparse(data.X) else data.X).min(initial=0) < 0:
            raise ValueError("Negative values in data: MultinomialNB takes counts")
        self._learn_prior(data, self.class_prior, self.fit_prior)
        self.feature_count_ = class_sums(data.X, data.labels, data.weights, data.n_classes)
        counts = self.feature_count_ + check_number("alpha", self.alpha, zero=True)
        self.feature_log_prob_ = _log_share(counts, counts.sum(axis=1, keepdims=True))
        self._set_likelihoods(self.feature_log_prob_, np.zeros((data.n_classes, 1)))


@model
class BernoulliNB(_LinearNaiveBayes):
    """For present or absent features: ``P(x_j = 1 | c) = (n_cj + a) / (n_c + a + b)``.

    That is the posterior mean under a Beta(a, b) prior, where ``n_cj`` of the class's ``n_c`` samples have feature
    ``j``.

    Parameters
    ----------
    alpha : float
        The pseudo-count, both ``a`` and ``b``. It may be 0.
    beta_prior : (float, float), optional
        ``a`` and ``b``, in place of `alpha`.
    binarize : float, "auto" or None
        A value above it counts as present. "auto" is 0, but of a feature that has just two values, such as 1 and 2, the
        greater is the present one. None takes `X` as it is.
    fit_prior : bool
        False makes all classes equally likely.
    class_prior : array of shape (n_classes,), optional

    Attributes
    ----------
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
    coef_, intercept_ : ndarrays of shape (n_hyperplanes, n_features) and (n_hyperplanes,)
        The log of the probability is linear in the ones and zeros.

    References
    ----------
    McCallum and Nigam, "A comparison of event models for naive Bayes text classification", 1998.

    Examples
    --------
    >>> np.exp(BernoulliNB().fit([[1], [1], [0]], ["a", "a", "b"]).feature_log_prob_).round(2)
    array([[0.75],
           [0.33]])
    """

    alpha: float = 1.0
    beta_prior: tuple[float, float] | None = None
    binarize: float | str | None = "auto"
    fit_prior: bool = True
    class_prior: Any = None

    def _learn_encoding(self, table: Any) -> None:
        self.binarize_: Any = 0.0 if self.binarize == "auto" else self.binarize
        if self.binarize == "auto":
            self._choose_thresholds(super()._encode(table))
        elif self.binarize is not None and not (isinstance(self.binarize, Real) and not np.isnan(self.binarize)):
            raise ValueError(f"binarize must be a number, 'auto' or None, not {self.binarize!r}")

    def _choose_thresholds(self, X: Any) -> None:
        """Look at the features that vary, but lie wholly on one side of 0."""
        columns = np.arange(X.shape[1])
        if is_sparse(X):
            columns = np.flatnonzero(np.bincount(X.indices) == X.shape[0])
            X = X[:, columns].toarray()
        low, high = X.min(axis=0), X.max(axis=0)
        flattened = (low < high) & ((low > 0) | (high <= 0))
        if not flattened.any():
            return
        binary = flattened & ((low == X) | (high == X)).all(axis=0)
        self.binarize_ = np.zeros(self.n_features_in_)
        self.binarize_[columns[binary]] = (low[binary] + high[binary]) / 2
        for j in columns[flattened & ~binary][:1]:
            cause = f"{self._column(j)} has several values, all on one side of 0, so BernoulliNB cannot tell them apart"
            warn(DataConversionWarning, f"{cause}; set binarize, or use CategoricalNB or GaussianNB")

    def _encode(self, table: Any) -> Any:
        X = without_duplicates(super()._encode(table))
        values, threshold = X.data if is_sparse(X) else X, self.binarize_
        if threshold is None:
            if values.min(initial=0) < 0 or values.max(initial=0) > 1:
                raise ValueError("with binarize=None, X must lie between 0 and 1")
            return X
        if not is_sparse(X):
            return (values > threshold).astype(np.float32)
        if np.min(threshold) < 0:
            raise ValueError("for a sparse matrix, binarize must be a number that is not negative")
        return with_values(X, (values > (threshold[X.indices] if np.ndim(threshold) else threshold)).astype(np.float32))

    def _fit(self, data: TrainingSet) -> None:
        if self.beta_prior is None:
            a = b = check_number("alpha", self.alpha, zero=True)
        elif np.shape(self.beta_prior) == (2,):
            a, b = (check_number("each part of beta_prior", part, zero=True) for part in self.beta_prior)
        else:
            raise ValueError(f"beta_prior must be a pair (a, b), not {self.beta_prior!r}")
        self._learn_prior(data, self.class_prior, self.fit_prior)
        self.feature_count_ = class_sums(data.X, data.labels, data.weights, data.n_classes)
        sizes = self.class_count_[:, None]
        absent = sizes - self.feature_count_
        self.feature_log_prob_ = _log_share(self.feature_count_ + a, sizes + a + b)
        self._set_likelihoods(self.feature_log_prob_, _log_share(np.maximum(absent, 0) + b, sizes + a + b))


@model
class CategoricalNB(CategoricalInput, _NaiveBayes):
    """For categories: ``P(x_j = v | c) = (n_cjv + a) / (n_c + a k_j)``, where attribute ``j`` has ``k_j`` values.

    A value that training never showed has a count of 0. Values are strings or numbers. If all of `X` is whole numbers
    from 0 to 255, they are taken as codes, and each code up to a column's highest is one of its values.

    Parameters
    ----------
    alpha : float
        The pseudo-count ``a``. It may be 0.
    fit_prior : bool
        False makes all classes equally likely.
    class_prior : array of shape (n_classes,), optional

    Attributes
    ----------
    categories_ : list of ndarrays of shape (k_j,)
    feature_log_prob_ : list of ndarrays of shape (n_classes, k_j)

    References
    ----------
    Mitchell, "Machine Learning", 1997, chapter 6.

    Examples
    --------
    >>> weather, play = [["sun"], ["sun"], ["rain"]], ["yes", "yes", "no"]
    >>> CategoricalNB().fit(weather, play).predict_proba([["rain"]]).round(2)
    array([[0.57, 0.43]])
    """

    alpha: float = 1.0
    fit_prior: bool = True
    class_prior: Any = None

    _input_tags: ClassVar[dict[str, bool]] = {"categorical": True}

    def _declared_categorical(self) -> Any:
        return range(self.n_features_in_)

    def _learn_encoding(self, table: Any) -> None:
        self.takes_codes_ = table.dtype.kind in "biuf" and _are_codes(table)
        if self.takes_codes_:
            highest = table.max(axis=0)
        else:
            super()._learn_encoding(table)
            self.takes_codes_ = all(values.dtype != object and _are_codes(values) for values in self.categories_)
            highest = [values[-1] for values in self.categories_]
        if self.takes_codes_:
            self.categories_ = [np.arange(int(code) + 1) for code in highest]
            self.is_categorical_ = np.ones(len(highest), bool)
        self.first_rows_ = np.cumsum([0] + [len(values) + 1 for values in self.categories_])

    def _encode(self, table: Any) -> np.ndarray:
        """Each value's row in the table of all attributes' values, where an attribute's first row is for the unseen."""
        as_given = self.takes_codes_ and table.dtype.kind in "biuf"
        codes = Classifier._encode(self, table) if as_given else super()._encode(table)
        return _look_up(frozen(codes, np.float64), frozen(self.first_rows_))

    def _fit(self, data: TrainingSet) -> None:
        alpha, first_rows = check_number("alpha", self.alpha, zero=True), self.first_rows_
        self._learn_prior(data, self.class_prior, self.fit_prior)
        cells, weights = data.X + first_rows[-1] * data.labels[:, None], data.weights.repeat(data.X.shape[1])
        counts = np.bincount(cells.ravel(), weights, data.n_classes * first_rows[-1]).reshape(data.n_classes, -1)
        n_values = np.repeat(np.diff(first_rows) - 1, np.diff(first_rows))
        table = _log_share(counts + alpha, self.class_count_[:, None] + alpha * n_values)
        self.feature_log_prob_ = [table[:, start + 1 : stop] for start, stop in itertools.pairwise(first_rows.tolist())]
        self.log_table_ = np.ascontiguousarray(table.T)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        scores = np.tile(self.class_log_prior_, (len(X), 1))
        _add_log_probabilities(X, frozen(self.log_table_), scores)
        return scores if self.alpha else self._settle_impossible(scores)


@kernel
def _look_up(codes: np.ndarray, first_rows: np.ndarray) -> np.ndarray:
    rows = np.empty(codes.shape, np.uint32)
    for i in range(len(codes)):
        for j in range(codes.shape[1]):
            code = min(max(codes[i, j], -1.0), float(first_rows[-1]))
            row = first_rows[j] + 1 + int(code)
            rows[i, j] = row if (code == int(code)) & (row < first_rows[j + 1]) else first_rows[j]
    return rows


@kernel
def _add_log_probabilities(rows: np.ndarray, log_table: np.ndarray, scores: np.ndarray) -> None:
    for i in range(len(rows)):
        for row in rows[i]:
            for label in range(log_table.shape[1]):
                scores[i, label] += log_table[row, label]


def _are_codes(values: np.ndarray) -> bool:
    in_range = values.min() >= 0 and values.max() < _MOST_CODES
    return bool(in_range and (values.dtype.kind != "f" or (values.astype(np.uint8) == values).all()))


@model
class GaussianNB(_NaiveBayes):
    """For real values: ``P(x_j | c) = exp(-(x_j - m)^2 / (2 v)) / sqrt(2 pi v)``.

    The means ``m`` and variances ``v`` are those of each feature in each class.

    Parameters
    ----------
    priors : array of shape (n_classes,), optional
    var_smoothing : float
        So that none is zero, every variance is raised by this share of the largest variance of any feature.

    Attributes
    ----------
    theta_, var_ : ndarrays of shape (n_classes, n_features)
        The means and the variances.

    References
    ----------
    John and Langley, "Estimating continuous distributions in Bayesian classifiers", 1995.

    Examples
    --------
    >>> bells = GaussianNB().fit([[0], [2], [4], [8]], ["a", "a", "b", "b"])
    >>> bells.theta_.ravel(), bells.var_.ravel().round(3)
    (array([1., 6.]), array([1., 4.]))
    """

    priors: Any = None
    var_smoothing: float = 1e-9

    _takes_sparse: ClassVar[bool] = True

    def _fit(self, data: TrainingSet) -> None:
        smoothing = check_number("var_smoothing", self.var_smoothing, zero=True)
        self._learn_prior(data, self.priors)
        X, shares = data.X if is_sparse(data.X) else frozen(data.X), self.class_count_ / self.class_count_.sum()
        self.theta_ = class_sums(X, data.labels, data.weights, data.n_classes) / self.class_count_[:, None]
        variances = class_variances(X, data.labels, data.weights, self.theta_)
        overall = shares @ (variances + (self.theta_ - shares @ self.theta_) ** 2)
        rounding = (1e-13 * np.abs(self.theta_).max(axis=0)) ** 2 + 1e-100
        self.var_ = np.maximum(variances + smoothing * overall.max(), rounding)

    def _scores(self, X: Any) -> np.ndarray:
        at_means = self.class_log_prior_ - np.log(2 * np.pi * self.var_).sum(axis=1) / 2
        precisions = 1 / self.var_
        if is_sparse(X):  # ``(x - m)^2 = x^2 - 2 x m + m^2``, in which zeros add nothing but the last term
            X, pulls = without_duplicates(X), self.theta_ * precisions
            squares = with_values(X, np.square(X.data, dtype=np.float64))
            distances = squares @ precisions.T - 2 * (X @ pulls.T) + (pulls * self.theta_).sum(axis=1)
        else:
            distances = _scaled_distances(frozen(X), frozen(self.theta_), precisions)
        return at_means - distances / 2


@kernel(fastmath={"reassoc", "nsz", "contract"})
def _scaled_distances(X: np.ndarray, means: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """``sum_j (x_j - m)^2 / v`` for each sample and each class."""
    distances = np.empty((len(X), len(means)))
    for i in range(len(X)):
        for label in range(len(means)):
            total = 0.0
            for j in range(X.shape[1]):
                total += (X[i, j] - means[label, j]) ** 2 * precisions[label, j]
            distances[i, label] = total
    return distances
