"""The SVM's kernel functions ``K(x, z)``, for dense and sparse rows. They are worked out a block of rows at a time."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from classifiers.runtime.threads import thread_map
from classifiers.support.arrays import is_sparse, row_blocks, take_rows
from classifiers.support.rows import squared_lengths, with_values, without_duplicates

_LEAST_EXPONENT = -300.0  # 1e-130 is as good as zero, and smaller values make slow products


@dataclass
class Kernel:
    """The methods take rows that have been through `prepare`.

    Moving the origin to `centre` keeps the products precise. It suits a kernel that it leaves as it is, or the linear
    one, where it changes only the SVM's intercept.
    """

    _: KW_ONLY
    centre: Any = 0.0
    threads: int | None = 1

    def prepare(self, X: Any) -> Any:
        if is_sparse(X):
            return without_duplicates(with_values(X, X.data.astype(np.float64)))
        return np.subtract(X, self.centre, dtype=np.float64, order="C")

    def values(self, A: Any, B: Any) -> np.ndarray:
        """``K(a, b)`` for each pair of rows."""
        raise NotImplementedError

    def matrix(self, A: Any, B: Any) -> np.ndarray:
        """`values`, by blocks and on threads."""
        blocks = row_blocks(A.shape[0], B.shape[0])
        return np.vstack(thread_map(lambda rows: self.values(take_rows(A, rows), B), blocks, self.threads))

    def combine(self, A: Any, B: Any, coef: np.ndarray) -> np.ndarray:
        """``sum_b coef[b] K(a, b)`` for each row of `A`, without holding the matrix."""
        blocks = row_blocks(A.shape[0], B.shape[0])
        return np.concatenate(thread_map(lambda rows: self.values(take_rows(A, rows), B) @ coef, blocks, self.threads))


class Linear(Kernel):
    """``x . z``."""

    def values(self, A: Any, B: Any) -> np.ndarray:
        return _products(A, B)

    def combine(self, A: Any, B: Any, coef: np.ndarray) -> np.ndarray:
        return A @ (coef @ B)


@dataclass
class Polynomial(Kernel):
    """``(coef0 + gamma x . z) ^ degree``."""

    gamma: float
    coef0: float
    degree: int

    def values(self, A: Any, B: Any) -> np.ndarray:
        base = self.coef0 + self.gamma * _products(A, B)
        values = base.copy()
        with np.errstate(over="ignore"):  # the solver reports it
            for _ in range(self.degree - 1):  # NumPy's power takes twenty times as long
                values *= base
        return values


@dataclass
class Gaussian(Kernel):
    """``exp(-gamma |x - z|^2)``, where ``|x - z|^2 = |x|^2 + |z|^2 - 2 x . z``."""

    gamma: float

    def values(self, A: Any, B: Any) -> np.ndarray:
        values = _products(A, B)  # changed in place, as they are many
        values *= -2
        values += squared_lengths(B)
        values += squared_lengths(A)[:, None]
        values *= -self.gamma
        return np.exp(values.clip(_LEAST_EXPONENT, 0, out=values), out=values)


@dataclass
class Custom(Kernel):
    """The caller's ``function(A, B)``."""

    function: Callable[[Any, Any], Any]

    def values(self, A: Any, B: Any) -> np.ndarray:
        values, shape = self.function(A, B), (A.shape[0], B.shape[0])
        values = np.asarray(values.toarray() if is_sparse(values) else values, np.float64)
        if values.shape != shape:
            raise ValueError(f"kernel(A, B) must give a value for each pair of rows: {shape}, not {values.shape}")
        if not np.isfinite(values).all():
            raise ValueError("the kernel returned NaN or infinity")
        return values


def _products(A: Any, B: Any) -> np.ndarray:
    return (A @ B.T).toarray() if is_sparse(A) else A @ B.T
