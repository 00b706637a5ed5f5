"""Which boxes lie near which, in a crowd too large for a table of every pair. Rows start with x, y, width, height."""

from collections.abc import Iterator

import numpy as np

_BLOCK = 128


def neighbourhoods(boxes: np.ndarray, others: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The indices of `boxes`, a block at a time, each with those of the `others` that may touch the block, in order."""
    starts, ends = others[:, :2], others[:, :2] + others[:, 2:4]
    order = np.argsort(boxes[:, 1], kind="stable")
    for first in range(0, len(order), _BLOCK):
        block = boxes[rows := order[first : first + _BLOCK]]
        low, high = block[:, :2].min(axis=0), (block[:, :2] + block[:, 2:4]).max(axis=0)
        yield rows, np.flatnonzero(((starts <= high) & (ends >= low)).all(axis=1))


def touching_pairs(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A row of two indices for each of `boxes` and each of `others` that it overlaps or touches, in no set order."""
    pairs = [np.empty((0, 2), np.intp)]
    for rows, columns in neighbourhoods(boxes, others):
        a, b = boxes[rows, :4].T[:, :, None], others[columns, :4].T[:, None]
        row, column = np.nonzero(((a[:2] <= b[:2] + b[2:]) & (b[:2] <= a[:2] + a[2:])).all(axis=0))
        pairs.append(np.column_stack([rows[row], columns[column]]))
    return np.concatenate(pairs)
