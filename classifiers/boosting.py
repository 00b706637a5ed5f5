"""The rules of boosting, shared by `AdaBoost` and by anything else that boosts stumps.

Boosting minimises the exponential loss ``sum_i exp(-m_i)``, where the margin ``m_i = y_i F(x_i)`` is positive when
the ensemble ``F`` gets example ``i`` right. Each round weighs the examples by their loss, fits a weak learner to
them, and adds it to ``F``: with one vote in discrete AdaBoost, with a real value for each side in Gentle AdaBoost.
"""

import math

import numpy as np

_LEAST_ERROR = 1e-10  # gives a flawless learner a large, finite vote


def example_weights(margins: np.ndarray) -> np.ndarray:
    """``w_i = exp(-m_i) / sum_j exp(-m_j)``. Margins in float32 give weights in float32."""
    weights = np.exp(margins.flat[margins.argmin()] - margins)  # no exponent is above 0, so none overflows
    weights *= 1 / np.add.reduce(weights, axis=None)
    return weights


def discrete_vote(error: float, n_classes: int = 2) -> float:
    """The vote of a learner with weighted error ``e``: ``ln((1 - e) / e) + ln(K - 1)`` for ``K`` classes (SAMME).

    With two classes this is the textbook's ``ln((1 - e) / e)``. It is positive while the learner beats guessing.
    """
    error = min(max(error, _LEAST_ERROR), 1 - _LEAST_ERROR)
    return math.log((1 - error) / error * (n_classes - 1))


def add_discrete_margins(margins: np.ndarray, correct: np.ndarray, vote: float) -> None:
    """A learner adds ``vote / 2`` to the margins where it is right, and takes as much where it is wrong.

    Its mistakes thus gain weight by ``exp(vote)`` against the other examples.
    """
    margins += (correct - 0.5) * vote


def gentle_leaves(
    goes_right: np.ndarray, signs: np.ndarray, weights: np.ndarray, shrinkage: float = 1.0
) -> tuple[float, float]:
    """A stump's (left, right) outputs in Gentle AdaBoost: ``shrinkage * sum(w y) / sum(w)`` over each side.

    `goes_right` is boolean and `signs` holds each ``y``, +1 or -1. A side without weight gives 0.
    """
    right = np.multiply(weights, goes_right, dtype=np.float64)
    left_mean, right_mean = (float((side * signs).sum() / (side.sum() or 1)) for side in (weights - right, right))
    return shrinkage * left_mean, shrinkage * right_mean
