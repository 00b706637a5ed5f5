"""Finding the boxes that touch a given one without trying them all: a tree of bounding boxes (Guttman 1984).

A tree is float32 (4, entries): each entry's left, top, right and bottom. Entry e bounds the `_FAN` entries from
``(e + 1) * _FAN`` on, so one vector tests them all. The last entries are the leaves, one for each box.
The search is quick if boxes that are listed together lie together, as a scan's do.
"""

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel

_FAN = 16


@inline
def _first_leaf(n_entries: int) -> int:
    """Each entry before it has `_FAN` children."""
    return n_entries // _FAN - 1


@kernel
def build_tree(boxes: np.ndarray) -> np.ndarray:
    """The tree whose leaves are the `boxes`, each a little larger to allow for rounding."""
    n_inner = max(len(boxes) - 2, 0) // (_FAN - 1)
    tree = np.empty((4, (n_inner + 1) * _FAN), np.float32)
    for entry in range(tree.shape[1] - 1, -1, -1):
        leaf, first_child = entry - n_inner, (entry + 1) * _FAN
        for axis in range(2):
            low, high = np.inf, -np.inf
            if 0 <= leaf < len(boxes):
                low, side = boxes[leaf, axis], boxes[leaf, 2 + axis]
                low, high = low - 1, low + side + 1
            for child in range(first_child, first_child + _FAN * (leaf < 0)):
                low, high = min(low, tree[axis, child]), max(high, tree[2 + axis, child])
            tree[axis, entry], tree[2 + axis, entry] = low, high
    return tree


@inline
def find_touching(tree: np.ndarray, left: float, top: float, right: float, bottom: float, out: np.ndarray) -> int:
    """List in `out`, which has a place for each entry, the leaves that touch a box; and return their number."""
    n_entries, first_leaf = tree.shape[1], _first_leaf(tree.shape[1])
    # Siblings wait at the end of `out` as one number: the first one's index, then a bit for each that touches.
    count, waiting, box = 0, n_entries - 1, (left, top, right, bottom)
    out[waiting] = _touching(tree, 0, box)
    while waiting < n_entries:
        first, touching, waiting = out[waiting] >> _FAN, out[waiting] & (1 << _FAN) - 1, waiting + 1
        while touching:
            entry, touching = first + simd.lowest_bit(touching), touching & touching - 1
            if entry < first_leaf:
                children = _touching(tree, (entry + 1) * _FAN, box)
                out[waiting - 1] = (entry + 1) * _FAN << _FAN | children
                waiting -= children != 0  # with no branch, which the processor could not foresee
            else:
                out[count] = entry - first_leaf
                count += 1
    return count


@inline
def _touching(tree: np.ndarray, first: int, box: tuple[float, ...]) -> int:
    """Which of the `_FAN` entries from `first` on touch the box, as bits."""
    (left, top, right, bottom), n_entries = box, tree.shape[1]
    across = (simd.load(tree, first, _FAN) <= right) & (simd.load(tree, 2 * n_entries + first, _FAN) >= left)
    tops, bottoms = simd.load(tree, n_entries + first, _FAN), simd.load(tree, 3 * n_entries + first, _FAN)
    return simd.bits(across & (tops <= bottom) & (bottoms >= top))


@inline
def remove(tree: np.ndarray, leaf: int) -> None:
    tree[0, _first_leaf(tree.shape[1]) + leaf] = np.inf
