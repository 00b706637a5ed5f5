"""The SVM's kernel functions ``K(x, z)``, always worked out a block at a time."""

import math
from collections.abc import Callable

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel
from classifiers.runtime.threads import thread_ranges
from classifiers.support.arrays import row_blocks
from classifiers.support.products import as_panels, four_products

LANES = 16
_EXPONENTIAL = 0  # in place of a degree
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ROUNDER = 1.5 * 2**52 + 1023  # adding it leaves a rounded number, plus the exponent's bias, in a float's low bits


class Kernel:
    """The methods take rows that have been through `prepare`."""

    def prepare(self, X: np.ndarray) -> np.ndarray:
        return np.array(X, np.float64, order="C")

    def matrix(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        """``K(a, b)`` for each pair of rows."""
        raise NotImplementedError

    def diagonal(self, A: np.ndarray) -> np.ndarray:
        """``K(a, a)`` for each row."""
        return np.concatenate([self.matrix(A[rows], A[rows]).diagonal() for rows in row_blocks(len(A), 1, 32)])

    def expand(self, A: np.ndarray, B: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """``sum_b coef[k, b] K(a, b)``, of shape (len(coef), len(A)), without holding the matrix."""
        sums = np.zeros((len(coef), len(A)))
        for columns in row_blocks(len(B), 1, 512):
            for rows in row_blocks(len(A), columns.stop - columns.start):
                sums[:, rows] += coef[:, columns] @ self.matrix(A[rows], B[columns]).T
        return sums


class Custom(Kernel):
    """The caller's ``function(A, B)``."""

    def __init__(self, function: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        self._function = function

    def matrix(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        values, shape = np.asarray(self._function(A, B), np.float64), (len(A), len(B))
        if values.shape != shape:
            raise ValueError(f"kernel(A, B) must give a value for each pair of rows: {shape}, not {values.shape}")
        if not np.isfinite(values).all():
            raise ValueError("the kernel returned NaN or infinity")
        return values


class Polynomial(Kernel):
    """``(coef0 + gamma x . z) ^ degree``. The other built-in kernels are functions of a dot product too."""

    def __init__(self, gamma: float, coef0: float, degree: int, threads: int | None) -> None:
        self.form, self._threads = (gamma, coef0, degree), threads

    def matrix(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        values = np.empty((len(A), len(B) + -len(B) % LANES))
        fill_matrix(A, self.panels(B), *self.form, values)
        return values[:, : len(B)]

    def diagonal(self, A: np.ndarray) -> np.ndarray:
        values = np.append(np.einsum("ij,ij->i", A, A), np.zeros(-len(A) % 8))
        _transform(values, *self.form)
        return values[: len(A)]

    def expand(self, A: np.ndarray, B: np.ndarray, coef: np.ndarray) -> np.ndarray:
        A, panels, sums = np.ascontiguousarray(A), self.panels(B), np.zeros((len(A), len(coef)))
        padded = np.zeros((len(coef), len(panels) * LANES))
        padded[:, : len(B)] = coef
        thread_ranges(
            lambda start, stop: _add_terms(A[start:stop], panels, *self.form, padded, sums[start:stop]),
            len(A),
            self._threads,
            grain=max(4, 8_000_000 // (1 + len(B) * (B.shape[1] + 20))),
        )
        return sums.T

    def panels(self, B: np.ndarray) -> np.ndarray:
        """`B` as `fill_matrix` takes it."""
        return as_panels(B, LANES)


class Linear(Polynomial):
    """``x . z``. Moving the origin to `centre` changes only the SVM's intercept, and keeps the products precise."""

    def __init__(self, centre: np.ndarray, threads: int | None) -> None:
        super().__init__(1.0, 0.0, 1, threads)
        self.centre = centre

    def prepare(self, X: np.ndarray) -> np.ndarray:
        return np.subtract(X, self.centre, order="C")

    def expand(self, A: np.ndarray, B: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return coef @ B @ A.T


class Gaussian(Polynomial):
    """``exp(-gamma |x - z|^2)``. With two extra columns, the whole exponent is one dot product."""

    def __init__(self, gamma: float, centre: np.ndarray, threads: int | None) -> None:
        super().__init__(gamma, 0.0, _EXPONENTIAL, threads)
        self._scale, self._centre = math.sqrt(2 * gamma), centre

    def prepare(self, X: np.ndarray) -> np.ndarray:
        rows = np.ones((len(X), X.shape[1] + 2))
        scaled = np.multiply(X - self._centre, self._scale, out=rows[:, :-2])
        rows[:, -2] = np.einsum("ij,ij->i", scaled, scaled) / -2
        return rows

    def diagonal(self, A: np.ndarray) -> np.ndarray:
        return np.ones(len(A))

    def panels(self, B: np.ndarray) -> np.ndarray:
        panels = super().panels(B)
        panels[:, -2:] = panels[:, :-3:-1]  # so that each side's square meets the other's 1
        return panels


@inline
def _panels_at_once(panels: np.ndarray) -> int:
    """As many as stay in the cache while every row passes."""
    return min(32, 2048 // panels.shape[1] + 1)


@kernel
def fill_matrix(A: np.ndarray, panels: np.ndarray, gamma: float, coef0: float, degree: int, values: np.ndarray) -> None:
    step = _panels_at_once(panels)
    tile = np.empty(4 * step * LANES)
    for start in range(0, len(panels), step):
        for first in range(0, len(A), 4):
            width = _fill_tile(A, first, panels[start : start + step], gamma, coef0, degree, tile)
            for i in range(min(4, len(A) - first)):
                for j in range(0, width, LANES):
                    simd.store(values[first + i], start * LANES + j, simd.load(tile, i * width + j, LANES))


@kernel(fastmath={"contract", "reassoc", "nsz"})
def _add_terms(
    A: np.ndarray, panels: np.ndarray, gamma: float, coef0: float, degree: int, coef: np.ndarray, sums: np.ndarray
) -> None:
    step = _panels_at_once(panels)
    tile = np.empty(4 * step * LANES)
    for start in range(0, len(panels), step):
        for first in range(0, len(A), 4):
            width = _fill_tile(A, first, panels[start : start + step], gamma, coef0, degree, tile)
            for i in range(min(4, len(A) - first)):
                for k in range(len(coef)):
                    terms = simd.full(0, np.float64, LANES)
                    for j in range(0, width, LANES):
                        terms += simd.load(tile, i * width + j, LANES) * simd.load(coef[k], start * LANES + j, LANES)
                    for lane in range(LANES):
                        sums[first + i, k] += simd.lane(terms, lane)


@kernel(_nrt=False, fastmath={"contract"})
def _fill_tile(
    A: np.ndarray, first: int, panels: np.ndarray, gamma: float, coef0: float, degree: int, tile: np.ndarray
) -> int:
    """Write four rows of kernel values one after the other, and return their length."""
    width = len(panels) * LANES
    for index in range(len(panels)):
        for i, products in enumerate(four_products(A, first, panels[index], LANES)):
            simd.store(tile, i * width + index * LANES, products)
    _transform(tile[: 4 * width], gamma, coef0, degree)
    return width


@kernel(_nrt=False, fastmath={"contract"})
def _transform(products: np.ndarray, gamma: float, coef0: float, degree: int) -> None:
    """Turn dot products, a whole number of vectors of them, into kernel values."""
    if degree == _EXPONENTIAL:
        for i in range(len(products)):
            products[i] = _exp(products[i])
        return
    for i in range(0, len(products), 8):
        power = base = simd.load(products, i, 8) * gamma + coef0
        for _ in range(degree - 1):
            power *= base
        simd.store(products, i, power)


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
