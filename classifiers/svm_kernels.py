"""The SVM's kernel functions ``K(x, z)``, always worked out a block at a time."""

import math
from collections.abc import Callable

import numpy as np

from classifiers.arrays import row_blocks
from classifiers.runtime.kernel import inline, kernel

_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ROUNDER = 1.5 * 2**52 + 1023  # adding it leaves a rounded number, plus the exponent's bias, in a float's low bits


class Kernel:
    """The kernel's methods take rows that have been through `prepare`."""

    def prepare(self, X: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(X, np.float64)

    def matrix(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        """``K(a, b)`` for each pair of rows."""
        raise NotImplementedError

    def expand(self, A: np.ndarray, B: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """``matrix(A, B) @ coef``, without holding that matrix."""
        sums = np.zeros((len(A), *coef.shape[1:]))
        for columns in row_blocks(len(B), 1, 512):
            for rows in row_blocks(len(A), columns.stop - columns.start, 1 << 17):
                sums[rows] += self.matrix(A[rows], B[columns]) @ coef[columns]
        return sums


class Linear(Kernel):
    """``x . z``. Moving the origin to `centre` changes only the SVM's intercept, and keeps the products precise."""

    def __init__(self, centre: np.ndarray) -> None:
        self.centre = centre

    def prepare(self, X: np.ndarray) -> np.ndarray:
        return np.subtract(X, self.centre, order="C")

    def matrix(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        return A @ B.T

    def expand(self, A: np.ndarray, B: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return A @ (B.T @ coef)


class Polynomial(Kernel):
    """``(coef0 + gamma x . z) ^ degree``."""

    def __init__(self, gamma: float, coef0: float, degree: int) -> None:
        self._gamma, self._coef0, self._degree = gamma, coef0, degree

    def matrix(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        values = A @ B.T
        _raise_to_power(values, self._gamma, self._coef0, self._degree)
        return values


class Gaussian(Kernel):
    """``exp(-gamma |x - z|^2)``. Two extra columns make the whole exponent one matrix product."""

    def __init__(self, gamma: float, centre: np.ndarray) -> None:
        self._gamma, self._centre = gamma, centre

    def prepare(self, X: np.ndarray) -> np.ndarray:
        rows = np.ones((len(X), X.shape[1] + 2))
        scaled = np.multiply(X - self._centre, math.sqrt(2 * self._gamma), out=rows[:, :-2])
        rows[:, -2] = np.einsum("ij,ij->i", scaled, scaled) / -2
        return rows

    def matrix(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        swapped = B.copy()
        swapped[:, -2], swapped[:, -1] = B[:, -1], B[:, -2]
        values = A @ swapped.T
        _exponentiate(values.reshape(-1))
        return values


class Custom(Kernel):
    """The caller's ``function(A, B)``."""

    def __init__(self, function: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        self._function = function

    def matrix(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        values = np.array(self._function(A, B), np.float64, order="C")
        if values.shape != (len(A), len(B)):
            raise ValueError(
                f"kernel(A, B) must return a value for each pair of rows, shape {(len(A), len(B))}, not {values.shape}"
            )
        if not np.isfinite(values).all():
            raise ValueError("the kernel returned NaN or infinity")
        return values


@kernel
def _raise_to_power(products: np.ndarray, gamma: float, coef0: float, degree: int) -> None:
    bases = np.empty(products.shape[1])
    for i in range(len(products)):
        for j in range(len(bases)):
            products[i, j] = bases[j] = coef0 + gamma * products[i, j]
        for _ in range(degree - 1):
            for j in range(len(bases)):
                products[i, j] *= bases[j]


@kernel(fastmath={"contract"})
def _exponentiate(values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = _exp(values[i])


@inline
def _exp(x: float) -> float:
    """``exp(min(x, 0))`` as ``2^k exp(r)`` with ``|r| < 0.35``. Unlike the C library's, it vectorises."""
    x = min(max(x, -300.0), 0.0)  # 1e-130 is as good as zero, and smaller values make slow products
    shifted = x * (1 / math.log(2)) + _ROUNDER
    r = x - (shifted - _ROUNDER) * math.log(2)
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * r + coefficient
    return series * np.int64(np.float64(shifted).view(np.int64) << 52).view(np.float64)
