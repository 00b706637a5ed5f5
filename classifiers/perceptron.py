"""The thresholded, error-correcting perceptron (Rosenblatt 1958)."""

from typing import Any

import numpy as np

from classifiers.runtime.kernel import kernel
from classifiers.support.arrays import frozen
from classifiers.support.base import TrainingSet, model
from classifiers.support.linear import LinearClassifier, fit_against_the_rest, hyperplane_score, move_hyperplane
from classifiers.support.stopping import Plateau
from classifiers.support.validation import check_count, check_number


@model
class Perceptron(LinearClassifier):
    """Whenever ``t (w . x + b) <= 0`` for a target ``t`` of +1 or -1: ``w += eta0 t x`` and ``b += eta0 t``.

    On separable data an epoch without mistakes must come, and ends training. On other data the weights never
    settle, so training ends once the error rate has not fallen by `tol` for `n_iter_no_change` epochs, and keeps the
    weights of the best epoch (Gallant's pocket). ``tol=None`` is the plain rule: it runs until an epoch has no
    mistake or `max_iter` have passed, and keeps the last weights. Each class is learnt against the rest.

    Learns ``coef_``, ``intercept_``, ``n_iter_``, and ``converged_``: whether the classes were separated.
    """

    eta0: float = 1.0
    max_iter: int = 1000
    tol: float | None = 1e-3
    n_iter_no_change: int = 5
    shuffle: bool = True
    random_state: Any = 0
    threads: int | None = None

    def _fit(self, data: TrainingSet) -> None:
        X, max_iter = frozen(data.X), check_count("max_iter", self.max_iter)
        steps, shares = check_number("eta0", self.eta0) * data.weights, data.weights / data.weights.sum()

        def learn(signs: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, int, bool]:
            plane, order = np.zeros(X.shape[1] + 1), np.arange(len(X))
            kept, plateau = plane, Plateau(self.tol, self.n_iter_no_change, len(X))
            for epoch in range(1, max_iter + 1):
                if self.shuffle:
                    random.shuffle(order)
                if _correct_mistakes(X, signs, steps, order, plane) == 0:
                    return plane, epoch, True
                if self.tol is not None:
                    error = _error_rate(X, signs, shares, plane)
                    kept = plane.copy() if error < plateau.lowest else kept
                    if plateau.reached(error) or error == 0:
                        return kept, epoch, error == 0
            return kept, max_iter, False

        planes, epochs, separated = zip(
            *fit_against_the_rest(learn, data, self.random_state, self.threads), strict=True
        )
        self._set_hyperplanes(np.array(planes)[:, :-1], np.array(planes)[:, -1])
        self.n_iter_, self.converged_ = max(epochs), all(separated)


@kernel
def _correct_mistakes(X: np.ndarray, signs: np.ndarray, steps: np.ndarray, order: np.ndarray, plane: np.ndarray) -> int:
    n_mistakes = 0
    for i in order:
        if signs[i] * hyperplane_score(plane, X, i) <= 0:
            move_hyperplane(plane, X, i, steps[i] * signs[i])
            n_mistakes += 1
    return n_mistakes


@kernel
def _error_rate(X: np.ndarray, signs: np.ndarray, shares: np.ndarray, plane: np.ndarray) -> float:
    error = 0.0
    for i in range(len(X)):
        error += shares[i] * (signs[i] * hyperplane_score(plane, X, i) <= 0)
    return error
