"""How much of a model's error is bias, and how much is variance (Domingos 2000)."""

from typing import Any, NamedTuple

import numpy as np

from classifiers.support.arrays import take_rows
from classifiers.support.base import clone
from classifiers.support.validation import as_labels, as_samples, check_count, encode_labels, random_generator


class BiasVariance(NamedTuple):
    """Means over the test samples, with ``error = bias + net_variance``.

    A sample's main prediction is the one that most of the fitted models make.
    """

    error: float  # how often a model is wrong
    bias: float  # how often the main prediction is wrong; noise in the labels cannot be told apart from this
    variance: float  # how often a model differs from the main prediction
    net_variance: float  # the variance that spoils a right main prediction, less that which corrects a wrong one


def bias_variance(
    estimator: Any, X_train: Any, y_train: Any, X_test: Any, y_test: Any, *, n_rounds: int = 50, random_state: Any = 0
) -> BiasVariance:
    """Fit `n_rounds` copies of `estimator` to bootstrap samples, drawn class by class, and compare them.

    Parameters
    ----------
    estimator : model
    X_train, X_test : tables of shape (n_samples, n_features)
    y_train, y_test : arrays of shape (n_samples,)
    n_rounds : int
    random_state : int or Generator, optional

    Returns
    -------
    BiasVariance
        `error`, `bias`, `variance` and `net_variance`, each a mean over the test samples.

    References
    ----------
    Domingos, "A unified bias-variance decomposition and its applications", 2000.

    Examples
    --------
    >>> from classifiers import MinimumDistance
    >>> bias_variance(MinimumDistance(), [[0], [1], [8], [9]], [0, 0, 1, 1], [[2], [3]], [0, 1])
    BiasVariance(error=0.5, bias=0.5, variance=0.0, net_variance=0.0)
    """
    X_train, n_samples = as_samples(X_train)
    y_train, y_test = as_labels(y_train, n_samples), as_labels(y_test, as_samples(X_test)[1])
    (classes, labels), random = encode_labels(y_train), random_generator(random_state)
    truth = y_test[:, None] == classes
    if not truth.any():
        raise ValueError("y_test has none of the classes in y_train")
    members = [np.flatnonzero(labels == label) for label in range(len(classes))]
    votes = np.zeros(truth.shape)
    for _ in range(check_count("n_rounds", n_rounds, 2)):
        rows = random.permutation(np.concatenate([random.choice(indices, len(indices)) for indices in members]))
        votes += clone(estimator).fit(take_rows(X_train, rows), y_train[rows]).predict(X_test)[:, None] == classes
    shares = votes / n_rounds
    error = 1 - float((shares * truth).sum(axis=1).mean())
    bias = 1 - float(truth[np.arange(len(truth)), shares.argmax(axis=1)].mean())
    return BiasVariance(error, bias, 1 - float(shares.max(axis=1).mean()), error - bias)
