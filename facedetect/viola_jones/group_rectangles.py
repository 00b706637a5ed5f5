"""OpenCV's way of merging boxes, without its comparison of every pair.

1. Two boxes are similar if no edge moves by more than eps x (the smaller width + the smaller height) / 2.
2. Each connected set of similar boxes is a cluster, whose box is their mean.
3. Clusters that are too small are dropped, and then those that lie inside a stronger one.

Both searches look for boxes whose top left corners lie in some region. Boxes are sorted into horizontal strips,
and by x within each, so that such a search reads little else.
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
    labels = _label(*_sort(boxes), eps)
    counts = np.bincount(labels).astype(np.int32)
    sums = np.column_stack([np.bincount(labels, column) for column in boxes.T]).astype(np.float32)
    means = np.rint(sums * (1 / counts.astype(np.float32))[:, None]).astype(np.int32)
    largest = np.full(len(counts), -np.inf)
    np.maximum.at(largest, labels, weights)
    clusters = Clusters(means, counts, largest).take(counts >= min(least_count, _LIMIT))
    return clusters.take(_stand_alone(*_sort(clusters.boxes), clusters.counts, eps))


@inline
def _key(strip: int, x: int) -> int:
    return (strip << 32) + x


def _sort(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """The boxes in order of strip and x; their keys; where each came from; and the height of a strip."""
    boxes = np.array(boxes, np.int64, order="C")
    height = max(int(boxes[:, 3].min()) // 4, 1) if len(boxes) else 1
    keys = _key.py_func(boxes[:, 1] // height, boxes[:, 0])
    order = keys.argsort()
    return boxes[order], keys[order], order, height


@inline
def _next_within(keys: np.ndarray, index: int, left: int, right: int, first_strip: int, last_strip: int) -> int:
    """The first box from `index` on that is in these strips with x from `left` to `right`; len(keys) if none is."""
    while index < len(keys):
        strip = max((keys[index] + (1 << 31)) >> 32, first_strip)
        if strip > last_strip:
            break
        if _key(strip, left) <= keys[index] <= _key(strip, right):
            return index
        wanted, stop = _key(strip + (keys[index] > _key(strip, right)), left), len(keys)
        index += 1
        while index < stop:
            middle = (index + stop) // 2
            index, stop = (middle + 1, stop) if keys[middle] < wanted else (index, middle)
    return len(keys)


@inline
def _clamp(coordinate: float) -> int:
    return int(min(max(coordinate, -2.0 * _LIMIT), 2.0 * _LIMIT - 1))


@inline
def _root(parents: np.ndarray, index: int) -> int:
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index


@kernel
def _label(boxes: np.ndarray, keys: np.ndarray, order: np.ndarray, strip_height: int, eps: float) -> np.ndarray:
    """Each box's cluster, for the boxes in their order before sorting."""
    parents = np.arange(len(boxes))
    for first in range(len(boxes)):
        x, y, width, height = boxes[first]
        reach = max(_clamp(eps * (width + height) * 0.5), 0)
        region = _clamp(x - reach), _clamp(x + reach), y // strip_height, (y + reach) // strip_height
        second = _next_within(keys, first + 1, *region)
        while second < len(boxes):
            other_width, other_height = boxes[second, 2], boxes[second, 3]
            dx, dy = boxes[second, 0] - x, boxes[second, 1] - y
            moved = max(abs(dx), abs(dy), abs(dx + other_width - width), abs(dy + other_height - height))
            if moved <= eps * (min(width, other_width) + min(height, other_height)) * 0.5:
                a, b = _root(parents, order[first]), _root(parents, order[second])
                parents[max(a, b)] = min(a, b)
            second = _next_within(keys, second + 1, *region)
    # A box's parent comes before it, so one pass can turn parents into labels.
    n_clusters = 0
    for index in range(len(boxes)):
        is_root = parents[index] == index
        parents[index] = n_clusters if is_root else parents[parents[index]]
        n_clusters += is_root
    return parents


@kernel
def _stand_alone(
    boxes: np.ndarray, keys: np.ndarray, order: np.ndarray, strip_height: int, counts: np.ndarray, eps: float
) -> np.ndarray:
    """Whether each cluster is clear of every stronger one, once that has been grown by `eps`."""
    kept = np.ones(len(boxes), np.bool_)
    for outer in range(len(boxes)):
        x, y, width, height = boxes[outer]
        dx, dy = np.rint(width * eps), np.rint(height * eps)
        left, top, right, bottom = _clamp(x - dx), _clamp(y - dy), _clamp(x + width + dx), _clamp(y + height + dy)
        region = left, right, top // strip_height, bottom // strip_height
        inner = _next_within(keys, 0, *region)
        while inner < len(boxes):
            x, y, width, height = boxes[inner]
            count = counts[order[inner]]
            weaker = counts[order[outer]] > max(_FEW, count) or count < _FEW
            if inner != outer and weaker and y >= top and x + width <= right and y + height <= bottom:
                kept[order[inner]] = False
            inner = _next_within(keys, inner + 1, *region)
    return kept
