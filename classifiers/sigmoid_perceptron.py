"""The sigmoid perceptron: a smooth output, so that it can learn by gradient descent."""

import math
from typing import Any

import numpy as np

from classifiers.runtime.kernel import kernel
from classifiers.support.arrays import frozen
from classifiers.support.base import TrainingSet, model
from classifiers.support.linear import LinearClassifier, fit_against_the_rest, hyperplane_score, move_hyperplane
from classifiers.support.stopping import Plateau
from classifiers.support.validation import check_choice, check_count, check_number


@model
class SigmoidPerceptron(LinearClassifier):
    """Outputs ``o = 2 / (1 + exp(-f)) - 1`` for ``f = w . x + b``, and descends the squared error ``(t - o)^2 / 2``.

    For a target ``t`` of +1 or -1, one example's step is ``w += eta0 (t - o) (1 - o^2) / 2 x``. `update` is
    "incremental" (a step for each example in turn), "stochastic" (the same, in a new random order each epoch) or
    "batch" (one step an epoch, the mean of all examples' steps). With `eta0` None, the step size follows from the
    size of the examples. Each class is learnt against the rest.

    Training ends when the mean error has not fallen by `tol` (in batch mode, whose epochs do less, a tenth of it) for
    `n_iter_no_change` epochs, or after `max_iter`.
    Learns ``coef_``, ``intercept_``, ``n_iter_``, and ``loss_curves_``: the error at each epoch for each hyperplane.
    """

    update: str = "stochastic"
    eta0: float | None = None
    max_iter: int = 1000
    tol: float | None = 1e-4
    n_iter_no_change: int = 5
    random_state: Any = 0
    threads: int | None = None

    def output(self, X: Any) -> np.ndarray:
        """``o``, from -1 to 1, for each row of ``coef_``."""
        return np.tanh(self.decision_function(X) / 2)

    def _fit(self, data: TrainingSet) -> None:
        check_choice("update", self.update, ("incremental", "stochastic", "batch"))
        X, weights, batch = frozen(data.X), data.weights / data.weights.mean(), self.update == "batch"
        max_iter = check_count("max_iter", self.max_iter)
        rate = _safe_rate(X, weights, batch) if self.eta0 is None else check_number("eta0", self.eta0)
        tol = self.tol and check_number("tol", self.tol) / (10 if batch else 1)

        def learn(signs: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, list[float]]:
            plane, order, losses = np.zeros(X.shape[1] + 1), np.arange(len(X)), []
            plateau = Plateau(tol, self.n_iter_no_change, len(X))
            for _ in range(max_iter):
                if self.update == "stochastic":
                    random.shuffle(order)
                before = plane.copy() if batch else plane
                losses.append(descend(X, signs, weights, order, rate / len(X) if batch else rate, before, plane))
                if plateau.reached(losses[-1]):
                    break
            return plane, losses

        planes, curves = zip(*fit_against_the_rest(learn, data, self.random_state, self.threads), strict=True)
        self._set_hyperplanes(np.array(planes)[:, :-1], np.array(planes)[:, -1])
        self.loss_curves_, self.n_iter_ = list(curves), max(map(len, curves))


def _safe_rate(X: np.ndarray, weights: np.ndarray, batch: bool) -> float:
    """Along any direction, the error's curvature is below a third of the examples' mean square along it."""
    if not batch:
        return 0.5 / (1 + float(np.mean(weights * np.einsum("ij,ij->i", X, X))))
    direction, largest = np.random.default_rng(0).normal(size=X.shape[1]), 0.0
    for _ in range(20):  # the power method finds the direction in which that is largest
        direction = (weights * (X @ direction)) @ X / len(X)
        largest = float(np.linalg.norm(direction))
        direction /= largest or 1
    return 5 / (1 + largest)


@kernel
def descend(
    X: np.ndarray,
    signs: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    rate: float,
    plane: np.ndarray,
    moved: np.ndarray,
) -> float:
    """One epoch: errors are measured at `plane`, and steps added to `moved`, which may be `plane` itself.

    Returns the mean error.
    """
    loss = 0.0
    for i in order:
        output = 2 / (1 + math.exp(-hyperplane_score(plane, X, i))) - 1
        error = signs[i] - output
        loss += weights[i] * error * error / 2
        move_hyperplane(moved, X, i, rate * weights[i] * error * (1 - output * output) / 2)
    return loss / len(order)
