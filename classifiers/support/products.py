"""Dot products between many rows, for kernels that use each small tile of them while it is still in the cache.

A BLAS library would write them all out first, and its threads stall badly on many small calls when cores are busy.
"""

from typing import Any

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline

PANEL_ROWS = 16
"""The float64 rows whose products with another row are worked out together. Of float32 rows, twice as many are."""


def as_panels(rows: np.ndarray, lanes: int) -> np.ndarray:
    """Groups of `lanes` rows, each transposed: (n_groups, n_features, lanes). Rows of zeros fill the last."""
    n_whole, n_left = divmod(len(rows), lanes)
    panels = np.zeros((n_whole + (n_left > 0), rows.shape[1], lanes), rows.dtype)
    panels[:n_whole] = rows[: n_whole * lanes].reshape(n_whole, lanes, rows.shape[1]).transpose(0, 2, 1)
    panels[n_whole:, :, :n_left] = rows[n_whole * lanes :].T
    return panels


@inline
def four_products(rows: np.ndarray, first: int, panel: np.ndarray, lanes: Any) -> Any:
    """The products of four rows with all of a panel's, as four vectors. Past the end, the last row repeats."""
    last = len(rows) - 1
    p, q, r, s = rows[first], rows[min(first + 1, last)], rows[min(first + 2, last)], rows[min(first + 3, last)]
    x = simd.load(panel, 0, lanes)
    a, b, c, d = x * p[0], x * q[0], x * r[0], x * s[0]
    for j in range(1, len(panel)):
        x = simd.load(panel, j * lanes, lanes)
        a, b, c, d = a + x * p[j], b + x * q[j], c + x * r[j], d + x * s[j]
    return a, b, c, d
