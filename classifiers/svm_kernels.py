"""The SVM's kernel functions ``K(x, z)``, always worked out a block at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel
from classifiers.runtime.threads import thread_ranges
from classifiers.support.arrays import is_sparse, row_blocks, take_rows
from classifiers.support.products import PANEL_ROWS, as_panels, four_products
from classifiers.support.rows import (
    Rows,
    as_rows,
    combine_rows,
    project,
    squared_lengths,
    with_values,
    without_duplicates,
)

EXPONENTIAL = 0  # in place of a degree
LINEAR = (1.0, 0.0, 1)  # gamma, coef0 and degree
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ROUNDER = 1.5 * 2**52 + 1023  # adding it leaves a rounded number, plus the exponent's bias, in a float's low bits


class Kernel:
    """The methods take rows that have been through `prepare`. A `basis` is rows made ready to meet others."""

    form: tuple[float, float, int]

    @property
    def is_linear(self) -> bool:
        return getattr(self, "form", None) == LINEAR

    def prepare(self, X: Any) -> Any:
        if is_sparse(X):
            return without_duplicates(X if X.dtype == np.float64 else with_values(X, X.data.astype(np.float64)))
        return np.array(X, np.float64, order="C")

    def basis(self, B: Any) -> Any:
        return B

    def against(self, A: Any, basis: Any) -> np.ndarray:
        """``K(a, b)`` for each row of `A` and each of the basis."""
        raise NotImplementedError

    def matrix(self, A: Any, B: Any) -> np.ndarray:
        """``K(a, b)`` for each pair of rows."""
        return self.against(A, self.basis(B))

    def diagonal(self, A: Any) -> np.ndarray:
        """``K(a, a)`` for each row."""
        return np.concatenate([self.matrix(A[rows], A[rows]).diagonal() for rows in row_blocks(A.shape[0], 1, 32)])

    def expand(self, A: Any, basis: Any, coef: np.ndarray) -> np.ndarray:
        """``sum_b coef[b] K(a, b)`` for each row of `A`, without holding the matrix."""
        blocks = row_blocks(A.shape[0], len(coef))
        return np.concatenate([self.against(take_rows(A, rows), basis) @ coef for rows in blocks])

    def combine(self, A: Any, B: Any, coef: np.ndarray) -> np.ndarray:
        """`expand`, for rows `B` that are met only once."""
        if self.is_linear:
            return project(A, combine_rows(coef[None], B), np.zeros(1))[0]
        return self.expand(A, self.basis(B), coef)


class Custom(Kernel):
    """The caller's ``function(A, B)``."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self._function = function

    def against(self, A: Any, basis: Any) -> np.ndarray:
        values, shape = self._function(A, basis), (A.shape[0], basis.shape[0])
        values = np.asarray(values.toarray() if is_sparse(values) else values, np.float64)
        if values.shape != shape:
            raise ValueError(f"kernel(A, B) must give a value for each pair of rows: {shape}, not {values.shape}")
        if not np.isfinite(values).all():
            raise ValueError("the kernel returned NaN or infinity")
        return values


class Polynomial(Kernel):
    """``(coef0 + gamma x . z) ^ degree``. The other built-in kernels are functions of a dot product too."""

    def __init__(self, gamma: float, coef0: float, degree: int, threads: int | None) -> None:
        self.form, self._threads = (gamma, coef0, degree), threads

    def basis(self, B: np.ndarray) -> tuple[np.ndarray, int]:
        """`B` as `fill_matrix` takes it, and its number of rows."""
        return as_panels(B, PANEL_ROWS), len(B)

    def against(self, A: np.ndarray, basis: tuple[np.ndarray, int]) -> np.ndarray:
        panels, n_rows = basis
        values = np.empty((len(A), len(panels) * PANEL_ROWS))
        self._in_parts(lambda rows: fill_matrix(A[rows], panels, *self.form, values[rows]), A, n_rows)
        return values[:, :n_rows]

    def diagonal(self, A: np.ndarray) -> np.ndarray:
        values = np.append(np.einsum("ij,ij->i", A, A), np.zeros(-len(A) % 8))
        _transform(values, *self.form)
        return values[: len(A)]

    def expand(self, A: np.ndarray, basis: tuple[np.ndarray, int], coef: np.ndarray) -> np.ndarray:
        (panels, n_rows), sums = basis, np.zeros(len(A))
        padded = np.zeros(len(panels) * PANEL_ROWS)
        padded[:n_rows] = coef
        self._in_parts(lambda rows: _add_terms(A[rows], panels, *self.form, padded, sums[rows]), A, n_rows)
        return sums

    def _in_parts(self, work: Callable[[slice], Any], A: np.ndarray, n_others: int) -> None:
        grain = max(4, 8_000_000 // (1 + n_others * (A.shape[1] + 20)))
        thread_ranges(lambda start, stop: work(slice(start, stop)), len(A), self._threads, grain)


class Sparse(Kernel):
    """The built-in kernels on sparse rows. The basis is an inverted index: for each feature, the rows that have it."""

    def __init__(self, gamma: float, coef0: float, degree: int) -> None:
        self.form = gamma, coef0, degree

    def basis(self, B: Any) -> tuple[Rows, np.ndarray]:
        return as_rows(B.T.tocsr()), squared_lengths(B)

    def against(self, A: Any, basis: tuple[Rows, np.ndarray]) -> np.ndarray:
        inverted, squares = basis
        values = np.empty((A.shape[0], len(squares) + -len(squares) % 8))
        _fill_sparse(as_rows(A), inverted, squares, *self.form, values)
        return values[:, : len(squares)]


class Linear(Polynomial):
    """``x . z``. Moving the origin to `centre` changes only the SVM's intercept, and keeps the products precise."""

    def __init__(self, centre: np.ndarray, threads: int | None) -> None:
        super().__init__(*LINEAR, threads)
        self.centre = centre

    def prepare(self, X: np.ndarray) -> np.ndarray:
        return np.subtract(X, self.centre, order="C")


class Gaussian(Polynomial):
    """``exp(-gamma |x - z|^2)``. With two extra columns, the whole exponent is one dot product."""

    def __init__(self, gamma: float, centre: np.ndarray, threads: int | None) -> None:
        super().__init__(gamma, 0.0, EXPONENTIAL, threads)
        self._scale, self._centre = math.sqrt(2 * gamma), centre

    def prepare(self, X: np.ndarray) -> np.ndarray:
        rows = np.ones((len(X), X.shape[1] + 2))
        scaled = np.multiply(X - self._centre, self._scale, out=rows[:, :-2])
        rows[:, -2] = np.einsum("ij,ij->i", scaled, scaled) / -2
        return rows

    def diagonal(self, A: np.ndarray) -> np.ndarray:
        return np.ones(len(A))

    def basis(self, B: np.ndarray) -> tuple[np.ndarray, int]:
        panels, n_rows = super().basis(B)
        panels[:, -2:] = panels[:, :-3:-1]  # so that each side's square meets the other's 1
        return panels, n_rows


@inline
def _panels_at_once(panels: np.ndarray) -> int:
    """As many as stay in the cache while every row passes."""
    return min(32, 2048 // panels.shape[1] + 1)


@kernel
def fill_matrix(A: np.ndarray, panels: np.ndarray, gamma: float, coef0: float, degree: int, values: np.ndarray) -> None:
    step = _panels_at_once(panels)
    tile = np.empty(4 * step * PANEL_ROWS)
    for start in range(0, len(panels), step):
        for first in range(0, len(A), 4):
            width = _fill_tile(A, first, panels[start : start + step], gamma, coef0, degree, tile)
            for i in range(min(4, len(A) - first)):
                for j in range(0, width, PANEL_ROWS):
                    simd.store(values[first + i], start * PANEL_ROWS + j, simd.load(tile, i * width + j, PANEL_ROWS))


@kernel(fastmath={"contract", "reassoc", "nsz"})
def _add_terms(
    A: np.ndarray, panels: np.ndarray, gamma: float, coef0: float, degree: int, coef: np.ndarray, sums: np.ndarray
) -> None:
    step = _panels_at_once(panels)
    tile = np.empty(4 * step * PANEL_ROWS)
    for start in range(0, len(panels), step):
        for first in range(0, len(A), 4):
            width = _fill_tile(A, first, panels[start : start + step], gamma, coef0, degree, tile)
            for i in range(min(4, len(A) - first)):
                terms = simd.full(0, np.float64, PANEL_ROWS)
                for j in range(0, width, PANEL_ROWS):
                    factors = simd.load(coef, start * PANEL_ROWS + j, PANEL_ROWS)
                    terms += simd.load(tile, i * width + j, PANEL_ROWS) * factors
                for lane in range(PANEL_ROWS):
                    sums[first + i] += simd.lane(terms, lane)


@kernel(_nrt=False)
def _fill_sparse(
    A: Rows, inverted: Rows, squares: np.ndarray, gamma: float, coef0: float, degree: int, values: np.ndarray
) -> None:
    for i in range(len(values)):
        products, square = values[i], 0.0
        for b in range(len(products)):
            products[b] = 0.0
        for entry in range(A.starts[i], A.starts[i + 1]):
            value, j = A.values[entry], A.columns[entry]
            square += value * value
            for k in range(inverted.starts[j], inverted.starts[j + 1]):
                products[inverted.columns[k]] += value * inverted.values[k]
        for b in range(len(squares) if degree == EXPONENTIAL else 0):
            products[b] = -gamma * (square + squares[b] - 2 * products[b])
        _transform(products, gamma, coef0, degree)


@kernel(_nrt=False, fastmath={"contract"})
def _fill_tile(
    A: np.ndarray, first: int, panels: np.ndarray, gamma: float, coef0: float, degree: int, tile: np.ndarray
) -> int:
    """Write four rows of kernel values one after the other, and return their length."""
    width = len(panels) * PANEL_ROWS
    for index in range(len(panels)):
        for i, products in enumerate(four_products(A, first, panels[index], PANEL_ROWS)):
            simd.store(tile, i * width + index * PANEL_ROWS, products)
    _transform(tile[: 4 * width], gamma, coef0, degree)
    return width


@kernel(_nrt=False, fastmath={"contract"})
def _transform(products: np.ndarray, gamma: float, coef0: float, degree: int) -> None:
    """Turn dot products, a whole number of vectors of them, into kernel values."""
    if degree == EXPONENTIAL:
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
