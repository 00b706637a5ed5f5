"""Boxes and detections: their fields, how much they overlap, and which lie near which.

A box is x, y, width and height, in pixels from the top left. Its size is the mean of its width and height.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

DETECTION = np.dtype([("box", float, 4), ("score", float), ("landmarks", float, (5, 2))])
"""The record of one object that a model found. Its landmarks are NaN if the model gives none."""
_BLOCK = 128
_SIZE_SLACK = 1.25


class Query(NamedTuple):
    """What a model is asked to find. The fields are as in `Detector`."""

    threshold: float = 0.0
    min_size: int | None = None
    max_size: int | None = None
    threads: int | None = None
    fast: bool = False
    thorough: bool = False  # hiding's own: unless it is `fast`, doubtful candidates are given up later


def detections(boxes: Any, scores: Any, landmarks: Any = np.nan) -> np.ndarray:
    """An array of `DETECTION` records."""
    found = np.empty(len(boxes), DETECTION)
    found["box"], found["score"], found["landmarks"] = np.reshape(boxes, (-1, 4)), scores, landmarks
    return found


def best_first(found: np.ndarray) -> np.ndarray:
    """Records in order of falling score. Ties keep their order."""
    return found[(-found["score"]).argsort(kind="stable")]


def mapped(found: np.ndarray, move: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Detections after a stretch or a quarter turn, which `move` does to (n, 2) arrays of points."""
    first, second = move(found["box"][:, :2]), move(found["box"][:, :2] + found["box"][:, 2:])
    landmarks = move(found["landmarks"].reshape(-1, 2)).reshape(-1, 5, 2)
    return detections(np.hstack([np.minimum(first, second), abs(second - first)]), found["score"], landmarks)


def sizes(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] + boxes[:, 3]) / 2


def within_sizes(boxes: np.ndarray, least: float | None, most: float | None) -> np.ndarray:
    """Which boxes keep to these limits, or nearly: a box is an estimate."""
    size = sizes(boxes)
    return (size * _SIZE_SLACK >= (least or 0)) & (size <= (most or np.inf) * _SIZE_SLACK)


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of each of `first` with each of `second`. Rows are x, y, width, height."""
    common = common_areas(first, second)
    return common / (first[:, 2:3] * first[:, 3:4] + second[:, 2] * second[:, 3] - common)


def common_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The area that each of `first` shares with each of `second`."""
    a, b = first[:, None, :4], second[None, :, :4]
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return sides.clip(0).prod(axis=2)


def neighbourhoods(boxes: np.ndarray, others: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The indices of `boxes`, a block at a time, each with those of the `others` that may touch the block, in order.

    This serves a crowd that is too large for a table of every pair.
    """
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
