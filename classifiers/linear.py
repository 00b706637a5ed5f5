"""Linear models: those that separate classes by hyperplanes ``w . x + b = 0``."""

from typing import Any

import numpy as np

from classifiers.arrays import is_sparse, row_blocks
from classifiers.base import Classifier


class LinearClassifier(Classifier):
    """A model that scores by ``coef_ @ x + intercept_``.

    With two classes there is one row, the hyperplane between them, and the second class lies on its positive side.
    With more there is a row for each class, and the highest score wins.
    """

    def decision_function(self, X: Any) -> np.ndarray:
        """``w . x + b`` for each row of ``coef_``."""
        return self._scores(self._samples(X))

    def _set_hyperplanes(self, coef: np.ndarray, intercept: np.ndarray) -> None:
        """Store the rows. One for each of two classes become their difference."""
        if len(coef) == 2:
            coef, intercept = coef[1:] - coef[:1], intercept[1:] - intercept[:1]
        self.coef_, self.intercept_ = np.ascontiguousarray(coef), np.ascontiguousarray(intercept)

    def _scores(self, X: Any) -> np.ndarray:
        scores = project(X, self.coef_)
        scores += self.intercept_
        return scores[:, 0] if len(self.coef_) == 1 else scores


def project(X: Any, directions: np.ndarray) -> np.ndarray:
    """``X @ directions.T`` in float64, without converting all of `X` at once."""
    if is_sparse(X) or X.dtype == np.float64:
        return X @ directions.T
    products = np.empty((len(X), len(directions)))
    for rows in row_blocks(*X.shape):
        np.matmul(X[rows].astype(np.float64), directions.T, out=products[rows])
    return products
