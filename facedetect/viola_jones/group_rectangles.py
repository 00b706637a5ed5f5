"""OpenCV's way of merging boxes, without its comparison of every pair.

1. Two boxes are similar if no edge moves by more than eps x (the smaller width + the smaller height) / 2.
2. Each connected set of similar boxes is a cluster, whose box is their mean.
3. Clusters that are too small are dropped, and then those that lie inside a stronger one.

Both searches take the boxes from left to right, so that each box meets only those in a narrow strip of the image.
"""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from classifiers.runtime.kernel import inline, kernel
from facedetect.errors import InputError, whole_number

EPS = 0.2
_LIMIT = 1 << 30  # of any coordinate, so that a box's far edge fits in int32
_FEW = 3


class Clusters(NamedTuple):
    boxes: np.ndarray  # int32 (n, 4)
    counts: np.ndarray  # int32 (n,)
    weights: np.ndarray  # float64 (n,): the largest of its boxes' weights

    def take(self, chosen: Any) -> "Clusters":
        return Clusters(*(column[chosen] for column in self))


def groupRectangles(rectList: Any, groupThreshold: int, eps: float = EPS) -> tuple[np.ndarray, np.ndarray]:
    """Merge similar boxes as ``cv2.groupRectangles`` did.

    Parameters
    ----------
    rectList : array-like, shape (n, 4)
        Rows of x, y, width and height, in whole numbers.
    groupThreshold : int
        A cluster is kept if it has more boxes than this. 0 merges nothing.
    eps : float
        How far apart the edges of similar boxes may lie, as a share of their size.

    Returns
    -------
    boxes : int32 array, shape (m, 4)
        The mean of each cluster.
    counts : int32 array, shape (m,)
        How many boxes went into each.

    Examples
    --------
    >>> boxes, counts = groupRectangles([[10, 10, 40, 40], [12, 12, 40, 40], [200, 10, 40, 40]], 1)
    >>> boxes.tolist(), counts.tolist()
    ([[11, 11, 40, 40]], [2])
    """
    whole_number("groupThreshold", groupThreshold)
    if not isinstance(eps, Real) or not np.isfinite(float(eps)):
        raise InputError(f"eps must be a finite number, not {eps!r}")
    boxes = _checked_boxes(rectList)
    return group(boxes, np.zeros(len(boxes)), int(groupThreshold), float(eps))[:2]


def _checked_boxes(rectangles: Any) -> np.ndarray:
    expected = "rectList must hold rows of four whole numbers: x, y, width and height"
    try:
        boxes = np.asarray([] if rectangles is None else rectangles, float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(expected) from None
    if boxes.shape != (0,) and (boxes.ndim != 2 or boxes.shape[1] != 4 or (boxes != np.rint(boxes)).any()):
        raise InputError(expected)
    boxes = boxes.reshape(-1, 4)
    if (np.abs(boxes) >= _LIMIT).any() or (boxes[:, 2:] < 0).any():
        raise InputError(f"rectList holds a negative width or height, or a number that is not under {_LIMIT:,}")
    return boxes.astype(np.int32)


def group(boxes: np.ndarray, weights: np.ndarray, threshold: int, eps: float = EPS) -> Clusters:
    """The clusters of more than `threshold` boxes or, if that is not positive, each box as it is."""
    if threshold <= 0 or not len(boxes):
        return Clusters(boxes, np.ones(len(boxes), np.int32), weights)
    return merge(boxes, weights, threshold + 1, eps)


def merge(boxes: np.ndarray, weights: np.ndarray, least_count: int, eps: float = EPS) -> Clusters:
    """The clusters of at least `least_count` boxes, in the order of their first boxes."""
    labels = _label(boxes.astype(np.int64, order="C"), boxes[:, 0].argsort(), eps)
    counts = np.bincount(labels).astype(np.int32)
    sums = np.column_stack([np.bincount(labels, column) for column in boxes.T]).astype(np.float32)
    means = np.rint(sums * (1 / counts.astype(np.float32))[:, None]).astype(np.int32)
    largest = np.full(len(counts), -np.inf)
    np.maximum.at(largest, labels, weights)
    clusters = Clusters(means, counts, largest).take(counts >= min(least_count, _LIMIT))
    means = clusters.boxes.astype(np.int64, order="C")
    return clusters.take(_stand_alone(means, means[:, 0].argsort(), clusters.counts, eps))


@inline
def _root(parents: np.ndarray, index: int) -> int:
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index


@kernel
def _label(boxes: np.ndarray, order: np.ndarray, eps: float) -> np.ndarray:
    """Each box's cluster. `order` sorts the boxes by x."""
    parents = np.arange(len(boxes))
    for place, first in enumerate(order):
        x, y, width, height = boxes[first]
        for second in order[place + 1 :]:
            dx, dy = boxes[second, 0] - x, boxes[second, 1] - y
            if dx > eps * (width + height) * 0.5:
                break
            other_width, other_height = boxes[second, 2], boxes[second, 3]
            moved = max(dx, abs(dy), abs(dx + other_width - width), abs(dy + other_height - height))
            if moved <= eps * (min(width, other_width) + min(height, other_height)) * 0.5:
                a, b = _root(parents, first), _root(parents, second)
                parents[max(a, b)] = min(a, b)
    # A box's parent comes before it, so one pass can turn parents into labels.
    n_clusters = 0
    for index in range(len(boxes)):
        is_root = parents[index] == index
        parents[index] = n_clusters if is_root else parents[parents[index]]
        n_clusters += is_root
    return parents


@kernel
def _stand_alone(boxes: np.ndarray, order: np.ndarray, counts: np.ndarray, eps: float) -> np.ndarray:
    """Whether each cluster is clear of every stronger one, once that has been grown by `eps`."""
    kept, lefts = np.ones(len(boxes), np.bool_), boxes[order, 0]
    for outer in range(len(boxes)):
        x, y, width, height = boxes[outer]
        dx, dy = np.rint(width * eps), np.rint(height * eps)
        left, top, right, bottom = x - dx, y - dy, x + width + dx, y + height + dy
        for inner in order[np.searchsorted(lefts, left) :]:
            x, y, width, height = boxes[inner]
            if x > right:
                break
            weaker = counts[outer] > max(_FEW, counts[inner]) or counts[inner] < _FEW
            if inner != outer and weaker and y >= top and x + width <= right and y + height <= bottom:
                kept[inner] = False
    return kept
