"""Logistic regression."""

from typing import Any

import numpy as np

from classifiers.solvers.linear import lbfgs
from classifiers.solvers.linear.whitening import curvatures, inverse_hessian
from classifiers.support.arrays import is_sparse
from classifiers.support.base import TrainingSet, model
from classifiers.support.errors import ConvergenceWarning, warn
from classifiers.support.linear import LinearClassifier
from classifiers.support.probability import ProbabilisticClassifier, cross_entropy
from classifiers.support.validation import check_count, check_number


@model
class LogisticRegression(LinearClassifier, ProbabilisticClassifier):
    """``P(second class | x) = 1 / (1 + exp(-(w . x + b)))``; with more classes, the softmax of one such score each.

    L-BFGS minimises ``-sum_i weight_i ln P(y_i | x_i) + |w|^2 / (2 C)``. It allows for the features' scales, so they
    need no scaling to converge.

    Parameters
    ----------
    C : float
        Smaller values shrink ``w`` more, and ``math.inf`` not at all.
    tol : float
        Training ends when the gradient of the mean loss is this small; with over 100 weights, that of an
        average hundred of them.
    max_iter : int

    Attributes
    ----------
    coef_, intercept_ : ndarrays of shape (n_hyperplanes, n_features) and (n_hyperplanes,)
    n_iter_ : int

    References
    ----------
    Cox, "The regression analysis of binary sequences", 1958.

    Examples
    --------
    >>> hours, passed = [[1], [2], [3], [4]], ["no", "no", "yes", "yes"]
    >>> LogisticRegression().fit(hours, passed).predict_proba([[2.5], [4]]).round(2)
    array([[0.5 , 0.5 ],
           [0.19, 0.81]])
    """

    C: float = 1.0
    tol: float = 1e-5
    max_iter: int = 1000

    def _fit(self, data: TrainingSet) -> None:
        penalty = 1 / (check_number("C", self.C, infinity=True) * data.weights.sum())
        tol, max_iter = check_number("tol", self.tol, zero=True), check_count("max_iter", self.max_iter)
        X = data.X if is_sparse(data.X) else data.X.astype(np.float64, copy=False)
        signs, shares = data.signs(), data.weights / data.weights.sum()
        found, self.n_iter_, converged = lbfgs.minimise(
            lambda parameters: penalised_loss(parameters, X, signs, shares, penalty),
            np.zeros((len(signs), X.shape[1] + 1)),
            lambda parameters: inverse_hessian(X, shares * curvatures(parameters, X), penalty, data.weights.sum()),
            tol * max(1, len(signs) * X.shape[1] / 100) ** 0.5,
            max_iter,
        )
        if not converged:
            warn(ConvergenceWarning, f"LogisticRegression did not converge in {max_iter} steps; raise max_iter")
        self._set_hyperplanes(found[:, :-1], found[:, -1])


def penalised_loss(
    parameters: np.ndarray, X: Any, signs: np.ndarray, weights: np.ndarray, penalty: float
) -> tuple[float, np.ndarray]:
    """The cross-entropy plus ``penalty |w|^2 / 2``, and its gradient. Each row of `parameters` is ``w`` and ``b``."""
    coef, intercept = parameters[:, :-1], parameters[:, -1]
    loss, slopes = cross_entropy(np.ascontiguousarray(coef @ X.T) + intercept[:, None], signs, weights)
    gradient = np.column_stack((slopes @ X + penalty * coef, slopes.sum(axis=1)))
    return loss + penalty / 2 * float(np.vdot(coef, coef)), gradient
