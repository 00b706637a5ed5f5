"""Judging a model on samples that it was not fitted to."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from classifiers.scoring import Scorer, as_scorer
from classifiers.support.arrays import take_rows
from classifiers.support.base import clone
from classifiers.support.validation import as_labels, as_samples, check_count, encode_labels, random_generator


class LearningCurve(NamedTuple):
    """The scores have a row for each training size and a column for each fold."""

    sizes: np.ndarray
    train_scores: np.ndarray
    test_scores: np.ndarray


def stratified_folds(
    y: Any, n_folds: int = 5, *, groups: Any = None, random_state: Any = 0
) -> list[tuple[np.ndarray, np.ndarray]]:
    """(train, test) row numbers for each fold. Each sample is tested once, and each fold gets its share of each class.

    Parameters
    ----------
    y : array of shape (n_samples,)
    n_folds : int
    groups : array of shape (n_samples,), optional
        Samples with the same value, such as faces from one photo, stay in one fold.
    random_state : int or Generator, optional

    Examples
    --------
    >>> [test.tolist() for train, test in stratified_folds(["a", "a", "b", "b"], 2)]
    [[1, 3], [0, 2]]
    """
    classes, labels = encode_labels(as_labels(y))
    random = random_generator(random_state)
    if groups is None:
        n_folds = check_count("n_folds", n_folds, 2, len(labels))
        folds = np.empty(len(labels), np.intp)
        folds[np.lexsort((random.random(len(labels)), labels))] = np.arange(len(labels)) % n_folds
    else:
        if np.shape(groups) != labels.shape:
            raise ValueError(f"groups must have the shape {labels.shape}, not {np.shape(groups)}")
        names, members = encode_labels(as_labels(groups))
        counts = np.zeros((len(names), len(classes)))
        np.add.at(counts, (members, labels), 1)
        folds = _deal_groups(counts, check_count("n_folds", n_folds, 2, len(names)), random)[members]
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(n_folds)]


def _deal_groups(counts: np.ndarray, n_folds: int, random: np.random.Generator) -> np.ndarray:
    """Give each group, the largest first, to the fold that has least of the group's classes so far."""
    shares, held, folds = counts / counts.sum(axis=0), np.zeros((n_folds, counts.shape[1])), np.empty(len(counts), int)
    for turn, group in enumerate(np.lexsort((random.random(len(counts)), -counts.sum(axis=1)))):
        folds[group] = turn if turn < n_folds else (held @ shares[group]).argmin()
        held[folds[group]] += shares[group]
    return folds


def cross_val_score(
    estimator: Any, X: Any, y: Any, *, cv: Any = 5, groups: Any = None, scoring: str | Scorer | None = None
) -> np.ndarray:
    """The score on each fold of a copy of `estimator` that was fitted to the other folds.

    Parameters
    ----------
    estimator : model or pipeline
    X : table, or any sequence of samples that `estimator` takes, such as a list of texts
    y : array of shape (n_samples,)
    cv : int, splitter, or list of (train, test) row numbers
        A number means so many `stratified_folds`. A splitter has a method ``split``, as scikit-learn's `KFold` has.
    groups : array of shape (n_samples,), optional
        Samples of one group stay in one fold.
    scoring : str or function, optional
        A name in `classifiers.scoring.SCORERS`, or a function of (model, X, y). By default, accuracy.

    Returns
    -------
    ndarray of shape (n_folds,)

    References
    ----------
    Stone, "Cross-validatory choice and assessment of statistical predictions", 1974.

    Examples
    --------
    >>> from classifiers import MinimumDistance
    >>> cross_val_score(MinimumDistance(), [[0], [1], [8], [9]], [0, 0, 1, 1], cv=2, scoring="f1")
    array([1., 1.])
    """
    scoring = as_scorer(scoring)
    X, y, folds = _prepare(X, y, cv, groups)
    return np.array([_scores(estimator, X, y, train, [test], scoring)[0] for train, test in folds])


def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    train_sizes: Sequence[float] = (0.1, 0.25, 0.5, 0.75, 1.0),
    cv: Any = 5,
    groups: Any = None,
    scoring: str | Scorer | None = None,
    random_state: Any = 0,
) -> LearningCurve:
    """Training and held-out scores as the training set grows.

    Parameters
    ----------
    estimator, X, y, cv, groups, scoring
        As for `cross_val_score`.
    train_sizes : sequence of float or int
        Shares of the training set, or whole counts.
    random_state : int or Generator, optional

    Returns
    -------
    LearningCurve
        `sizes`, and `train_scores` and `test_scores` of shape (n_sizes, n_folds).

    Examples
    --------
    >>> from classifiers import MinimumDistance
    >>> X, y = np.arange(40)[:, None], np.arange(40) >= 20
    >>> curve = learning_curve(MinimumDistance(), X, y, train_sizes=[4, 30], cv=4)
    >>> curve.sizes, curve.test_scores.shape
    (array([ 4, 30]), (2, 4))
    """
    scoring = as_scorer(scoring)
    X, y, folds = _prepare(X, y, cv, groups)
    (classes, labels), random = encode_labels(y), random_generator(random_state)
    most, given = min(len(train) for train, _ in folds), np.asarray(train_sizes)
    sizes = given if given.dtype.kind in "iu" else np.ceil(given * most).astype(int)
    if sizes.ndim != 1 or not (sizes.size and sizes.min() > 0 and sizes.max() <= most):
        raise ValueError(f"train_sizes must be shares above 0 and up to 1, or whole counts up to {most}")
    sizes = np.unique(np.maximum(sizes, min(len(classes), most)))
    scores = np.empty((2, len(sizes), len(folds)))
    for fold, (train, test) in enumerate(folds):
        train, progress = random.permutation(train), np.empty(len(train))
        for label in range(len(classes)):  # so that every prefix holds each class, in proportion
            members = labels[train] == label
            progress[members] = np.linspace(0, 1, members.sum(), endpoint=False)
        train = train[np.argsort(progress, kind="stable")]
        for index, size in enumerate(sizes):
            scores[:, index, fold] = _scores(estimator, X, y, train[:size], [train[:size], test], scoring)
    return LearningCurve(sizes, *scores)


def _prepare(X: Any, y: Any, cv: Any, groups: Any) -> tuple[Any, np.ndarray, list[Any]]:
    X, n_samples = as_samples(X)
    y = as_labels(y, n_samples)
    if hasattr(cv, "split") and not isinstance(cv, str):
        folds = cv.split(X, y, groups)
    elif isinstance(cv, Iterable) and not isinstance(cv, str):
        if groups is not None:
            raise ValueError("groups apply only when cv is a number of folds or a splitter")
        folds = cv
    else:
        folds = stratified_folds(y, check_count("cv", 5 if cv is None else cv, 2), groups=groups)
    rows = np.arange(n_samples)
    return X, y, [(rows[train], rows[test]) for train, test in folds]


def _scores(estimator: Any, X: Any, y: np.ndarray, train: np.ndarray, tests: list[Any], scoring: Scorer) -> list[float]:
    fitted = clone(estimator).fit(take_rows(X, train), y[train])
    return [scoring(fitted, take_rows(X, rows), y[rows]) for rows in tests]
