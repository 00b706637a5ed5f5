"""One stump, and many as flat arrays whose outputs are added up."""

from typing import Any, NamedTuple, Self

import numpy as np

from classifiers.impurity import TIE
from classifiers.runtime.kernel import kernel
from classifiers.runtime.threads import thread_ranges
from classifiers.support.arrays import frozen
from classifiers.support.rows import Rows, as_rows, row_value, spread_row, wipe_row

_TESTS_A_THREAD = 500_000


class Stump(NamedTuple):
    """A sample goes right when ``low < x[feature] <= high``."""

    feature: int
    low: float
    high: float
    gain: float
    class_weights: np.ndarray  # (2, n_classes): on the left and on the right


def first_highest(values: np.ndarray) -> int:
    """The index of the highest value, with differences as small as rounding counted as ties."""
    return int((values >= values.max() - TIE).argmax())


class Stumps(NamedTuple):
    """Stump ``s`` adds ``leaves[s, side]`` to the sum ``outputs[s, side]``.

    The side is 1 when ``lows[s] < x[features[s]] <= highs[s]``, and else 0.
    """

    features: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    leaves: np.ndarray  # (n_stumps, 2)
    outputs: np.ndarray  # (n_stumps, 2)

    @classmethod
    def of(cls, stumps: list[Stump], leaves: Any, outputs: Any) -> Self:
        features, lows, highs = np.array([stump[:3] for stump in stumps], np.float64).reshape(-1, 3).T.copy()
        leaves, outputs = np.array(leaves, np.float64).reshape(-1, 2), np.array(outputs, np.intp).reshape(-1, 2)
        return cls(features.astype(np.intp), lows, highs, leaves, outputs)

    def total(self, X: Any, n_outputs: int, threads: int | None) -> np.ndarray:
        """The sums of all stumps' leaves, of shape (n_samples, n_outputs)."""
        stumps, rows, sums = Stumps(*map(frozen, self)), as_rows(X), np.zeros((X.shape[0], n_outputs))
        grain = _TESTS_A_THREAD // (len(self.features) + 10)
        thread_ranges(lambda *part: _add_stumps(stumps, rows, *part, sums), len(sums), threads, grain)
        return sums


@kernel
def _add_stumps(stumps: Stumps, X: Rows, start: int, stop: int, sums: np.ndarray) -> None:
    features, lows, highs, leaves, outputs = stumps
    scratch = np.zeros(X.n_features)
    for i in range(start, stop):
        spread_row(X, i, scratch)
        for s in range(len(features)):
            value = row_value(X, i, features[s], scratch)
            side = np.uintp(lows[s] < value) & np.uintp(value <= highs[s])  # with no branch to guess wrong
            sums[i, np.uintp(outputs[s, side])] += leaves[s, side]
        wipe_row(X, i, scratch)
