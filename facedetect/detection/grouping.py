"""Merging the many windows that fire round one object into one box.

The strongest hit that is still free starts a group and takes in the free hits that overlap it. The group's box is
their mean, weighted by strength, and its evidence is the sum of their strengths: a real object fires many windows,
and a false alarm few.
"""

import numpy as np

from classifiers.runtime.kernel import inline, kernel

SAME_PLACE = 0.45
"""Hits that overlap the strongest by this much, as intersection over union, shape its box and add to its evidence."""
SAME_OBJECT = 0.5
"""A weaker hit is dropped when this share of the smaller of it and a group's box lies in the other."""


def group_hits(boxes: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """Rows of x, y, width, height and evidence, most evidence first. `strengths` are positive.

    Further columns of `boxes` are averaged too, and follow the evidence.
    """
    hits = np.concatenate([boxes[:, :4], strengths[:, None], boxes[:, 4:]], axis=1, dtype=float)
    groups = np.zeros(hits.shape)
    groups = groups[: _group(np.ascontiguousarray(hits), *_index(boxes, strengths), groups)]
    return groups[(-groups[:, 4]).argsort(kind="stable")]


def _index(boxes: np.ndarray, strengths: np.ndarray) -> tuple[np.ndarray, ...]:
    """Hits by strength, and by their square in a grid for each power of two of size, so that work stays linear."""
    powers = np.maximum(np.frexp(np.maximum(boxes[:, 2], boxes[:, 3]))[1], 0, dtype=np.int64)
    keys = _key.py_func(powers, boxes[:, 0].astype(np.int64), boxes[:, 1].astype(np.int64))
    by_key = keys.argsort(kind="stable")
    return (-strengths).argsort(kind="stable"), by_key, keys[by_key]


@inline
def _key(power: int, x: int, y: int) -> int:
    return (power << 56) + ((y >> power) << 28) + (x >> power)


@kernel
def _group(boxes: np.ndarray, by_strength: np.ndarray, by_key: np.ndarray, keys: np.ndarray, groups: np.ndarray) -> int:
    free = np.ones(len(boxes), np.bool_)
    n_groups = 0
    for leader in by_strength:
        if not free[leader]:
            continue
        x, y, width, height = boxes[leader, 0], boxes[leader, 1], boxes[leader, 2], boxes[leader, 3]
        for power in range((keys[0] + (1 << 55)) >> 56, ((keys[-1] + (1 << 55)) >> 56) + 1):
            side = 1 << power  # no box in this grid is larger, so none that starts further away reaches the leader
            for row in range(int(y) - side - 1, int(y + height) + side + 1, side):
                at = _first_not_below(keys, _key(power, int(x) - side - 1, row))
                while at < len(keys) and keys[at] <= _key(power, int(x + width) + 1, row):
                    hit = by_key[at]
                    at += 1
                    across = min(x + width, boxes[hit, 0] + boxes[hit, 2]) - max(x, boxes[hit, 0])
                    down = min(y + height, boxes[hit, 1] + boxes[hit, 3]) - max(y, boxes[hit, 1])
                    common, area = max(across, 0) * max(down, 0), boxes[hit, 2] * boxes[hit, 3]
                    if not free[hit] or common < SAME_OBJECT * min(area, width * height):
                        continue
                    free[hit] = False
                    if common >= SAME_PLACE * (area + width * height - common):
                        for column in range(boxes.shape[1]):
                            groups[n_groups, column] += boxes[hit, 4] * (1.0 if column == 4 else boxes[hit, column])
        for column in range(boxes.shape[1]):
            groups[n_groups, column] /= 1.0 if column == 4 else groups[n_groups, 4]
        n_groups += 1
    return n_groups


@inline
def _first_not_below(keys: np.ndarray, key: int) -> int:
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low
