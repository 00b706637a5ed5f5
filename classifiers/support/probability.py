"""From scores to probabilities, and the cross-entropy loss of those probabilities."""

from typing import Any

import numpy as np

from classifiers.support.base import Classifier


def sigmoid(scores: np.ndarray) -> np.ndarray:
    """``1 / (1 + exp(-s))``."""
    with np.errstate(over="ignore"):  # 1 / inf is the right answer
        return 1 / (1 + np.exp(-scores))


def log_sigmoid(scores: np.ndarray) -> np.ndarray:
    """The log of `sigmoid`, also where that is too small for a float."""
    return np.minimum(scores, 0) - np.log1p(np.exp(-np.abs(scores)))


def log_softmax(scores: np.ndarray) -> np.ndarray:
    """``s_k - ln sum_j exp(s_j)``, with a row for each class."""
    shifted = scores - scores.max(axis=0)
    shifted -= np.log(np.exp(shifted).sum(axis=0))
    return shifted


def cross_entropy(scores: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """``-sum_i w_i ln P(y_i | x_i)``, and its gradient in the scores, which is ``w (P - truth)``.

    `scores` and `signs` have a row for each class, or one row of log-odds for two classes. A sign is +1 in the row
    of the sample's class and -1 elsewhere.
    """
    if len(scores) == 1:
        log_likelihoods = log_sigmoid(scores * signs)
        gradient = np.exp(log_likelihoods)
        gradient -= 1
        gradient *= signs
    else:
        truth = signs > 0
        shifted = scores - scores.max(axis=0)
        gradient = np.exp(shifted)
        totals = gradient.sum(axis=0)
        gradient *= 1 / totals
        gradient -= truth
        log_likelihoods = (np.einsum("ki,ki->i", shifted, truth) - np.log(totals))[None]
    gradient *= weights
    return -float(np.einsum("ki,i->", log_likelihoods, weights)), gradient


class ProbabilisticClassifier(Classifier):
    """A model whose scores are logs of probabilities up to a constant, or for two classes the log-odds."""

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each class; for two classes, the log-odds of the second."""
        scores = self._scores(self._samples(X))
        return scores[:, 1] - scores[:, 0] if scores.shape[1:] == (2,) else scores

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The log of `predict_proba`."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return log_sigmoid(np.stack((-scores, scores))).T
        return log_softmax(np.ascontiguousarray(scores.T)).T  # NumPy is slow along a short last axis

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of ``classes_``."""
        return np.exp(self.predict_log_proba(X))
