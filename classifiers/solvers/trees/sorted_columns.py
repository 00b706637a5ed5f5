"""The columns of a dense or sparse matrix, sorted by value for the searches of stumps and trees."""

from typing import Any, NamedTuple

import numpy as np

from classifiers.runtime.kernel import inline, kernel
from classifiers.runtime.threads import thread_map
from classifiers.support.arrays import frozen, is_sparse, row_blocks

_SHORT = 48  # entries that are sorted sooner by insertion than by a call to NumPy


class SortedColumns(NamedTuple):
    """Feature ``j`` has the entries from ``starts[j]`` up to ``starts[j + 1]``, in ascending order of value."""

    starts: np.ndarray
    samples: np.ndarray
    values: np.ndarray


def sort_columns(X: Any, categorical: np.ndarray, threads: int | None) -> SortedColumns:
    """Zeros are left out, except where they are the code of a category."""
    if is_sparse(X):
        return _sort_sparse(X)

    def sort_block(features: slice) -> tuple[np.ndarray, ...]:
        values = frozen(X[:, features].T, np.float64)
        order = np.argsort(values, axis=1)
        values = values.take(order + len(X) * np.arange(len(values))[:, None])
        listed = (values != 0) | categorical[features, None]
        return listed.sum(axis=1), order.astype(np.uint32)[listed], values[listed]

    blocks = thread_map(sort_block, row_blocks(X.shape[1], len(X), 1 << 15), threads)
    counts, samples, values = map(np.concatenate, zip(*blocks, strict=True))
    return SortedColumns(np.append(0, counts.cumsum()), samples, values)


@inline
def midpoint(below: float, above: float) -> float:
    """A threshold ``t`` with ``below <= t < above``, even for neighbouring floats."""
    middle = (below + above) / 2
    return middle if middle < above else below


def _sort_sparse(X: Any) -> SortedColumns:
    by_column = X.tocsc()
    by_column.eliminate_zeros()
    starts, samples = by_column.indptr.astype(np.intp), by_column.indices.astype(np.uint32)
    values = by_column.data.astype(np.float64, copy=False)
    long = np.flatnonzero(np.diff(starts) > _SHORT)
    for start, stop in zip(starts[long].tolist(), starts[long + 1].tolist(), strict=True):
        order = values[start:stop].argsort()
        samples[start:stop], values[start:stop] = samples[start:stop].take(order), values[start:stop].take(order)
    _sort_by_insertion(starts, samples, values)
    return SortedColumns(starts, samples, values)


@kernel
def _sort_by_insertion(starts: np.ndarray, samples: np.ndarray, values: np.ndarray) -> None:
    for j in range(len(starts) - 1):
        for k in range(starts[j] + 1, starts[j + 1]):
            sample, value, place = samples[k], values[k], k
            while place > starts[j] and values[place - 1] > value:
                samples[place], values[place] = samples[place - 1], values[place - 1]
                place -= 1
            samples[place], values[place] = sample, value
