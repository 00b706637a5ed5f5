"""One stage of a cascade on a vector of windows, with OpenCV's arithmetic step for step.

Features are float32 and totals are float64, added in the file's order. Any other way rounds differently, and
moves a few windows across a threshold.

A program has a row of int32 for each node. A tree's nodes are listed root last: every node is evaluated, and
chooses between the values that its children have left in their slots.
"""

from typing import Any

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline

from .tables import WINDOWS_AT_ONCE, Layout
from .xml_cascade import XmlCascade

_IN_TREE, _SLOT, _LEFT_SLOT, _RIGHT_SLOT, _LEFT_LEAF, _RIGHT_LEAF, _CORNERS = range(7)
_WEIGHTS = _CORNERS + 12
_THRESHOLD, _SHARES_SIDE = _WEIGHTS + 3, _WEIGHTS + 4
_CODE_SET = _CORNERS + 16


def compile_program(cascade: XmlCascade, layout: Layout, step: int, spacing: int) -> np.ndarray:
    """The nodes' rows, for a table with this `step` between windows and `spacing` between columns."""
    corners = _offsets(*cascade.corners(), layout, step, spacing) + layout.tilted * cascade.tilted[:, None]
    sizes = np.diff(cascade.tree_starts)
    roots, tree_sizes = np.repeat(cascade.tree_starts[:-1], sizes), np.repeat(sizes, sizes)
    slots = np.arange(len(roots)) - roots
    child_slots = np.where(cascade.children > 0, cascade.children - roots[:, None], 0)
    if cascade.is_lbp:
        tests = [cascade.code_sets.view(np.int32)]
    else:
        tests = [cascade.weights.view(np.int32), cascade.thresholds.view(np.int32), _put_shared_side_first(corners)]
    places = slots * WINDOWS_AT_ONCE, child_slots * WINDOWS_AT_ONCE
    columns = [tree_sizes > 1, *places, cascade.leaves.view(np.int32), corners]
    return np.column_stack(columns + tests).astype(np.int32)[roots + tree_sizes - 1 - slots]


def _put_shared_side_first(corners: np.ndarray) -> np.ndarray:
    """Reorder corners so that a side common to a feature's first two rectangles is read once; say where one is."""
    shared = np.zeros(len(corners), bool)
    for order in [0, 1, 2, 3], [0, 2, 1, 3], [3, 2, 1, 0], [3, 1, 2, 0]:  # the orders that keep the corners' signs
        turned = corners[:, [*order, *(4 + corner for corner in order)]]
        fits = ~shared & (turned[:, 0] == turned[:, 4]) & (turned[:, 1] == turned[:, 5])
        corners[fits, :8] = turned[fits]
        shared |= fits
    return shared


def inner_corners(cascade: XmlCascade, layout: Layout, step: int) -> np.ndarray:
    """The offsets in a tile's table of the rectangle over which a window's deviation is measured."""
    right, bottom = cascade.width - 1, cascade.height - 1
    return _offsets(np.array([1, right, 1, right]), np.array([1, 1, bottom, bottom]), layout, step, 1)


def _offsets(x: np.ndarray, y: np.ndarray, layout: Layout, step: int, spacing: int) -> np.ndarray:
    return y * layout.row + x // step * spacing + x % step * layout.odd_columns


@inline
def normalisers(table: np.ndarray, origin: int, corners: np.ndarray, layout: Layout, area: int) -> tuple[Any, int]:
    """1 / (area x standard deviation) for each window, and a bit for each whose deviation is over 10 grey levels."""
    total = simd.astype(_box(table, origin, corners, 0), np.float64)
    squares = simd.astype(simd.reinterpret(_box(table, origin + layout.squares, corners, 0), np.uint32), np.float64)
    spread = squares * area - total * total
    if not simd.any_true(spread > 99 * area * area):  # sky and walls are spared the slow root
        return simd.full(0, np.float32, WINDOWS_AT_ONCE), 0
    normaliser = simd.astype(1.0 / simd.sqrt(spread), np.float32)
    return normaliser, simd.bits(simd.astype(normaliser, np.float64) * area < 0.1)


@inline
def _entry(table: np.ndarray, origin: int, node: np.ndarray, column: int) -> Any:
    return simd.load(table, origin + node[column], WINDOWS_AT_ONCE)


@inline
def _side(table: np.ndarray, origin: int, node: np.ndarray, first: int) -> Any:
    return _entry(table, origin, node, first) - _entry(table, origin, node, first + 1)


@inline
def _box(table: np.ndarray, origin: int, node: np.ndarray, first: int) -> Any:
    return _side(table, origin, node, first) - _side(table, origin, node, first + 2)


@inline
def _real(node: np.ndarray, column: int) -> Any:
    return simd.reinterpret(simd.full(node[column], np.int32, WINDOWS_AT_ONCE), np.float32)


@inline
def _haar_goes_left(table: np.ndarray, origin: int, node: np.ndarray, normaliser: Any) -> Any:
    side = _side(table, origin, node, _CORNERS)
    value = simd.astype(side - _side(table, origin, node, _CORNERS + 2), np.float32) * _real(node, _WEIGHTS)
    if not node[_SHARES_SIDE]:
        side = _side(table, origin, node, _CORNERS + 4)
    value += simd.astype(side - _side(table, origin, node, _CORNERS + 6), np.float32) * _real(node, _WEIGHTS + 1)
    if node[_WEIGHTS + 2]:
        value += simd.astype(_box(table, origin, node, _CORNERS + 8), np.float32) * _real(node, _WEIGHTS + 2)
    return value * normaliser < _real(node, _THRESHOLD)


@inline
def _spans(table: np.ndarray, origin: int, node: np.ndarray, line: int) -> tuple[Any, Any, Any]:
    """The sums above one line of an LBP grid, for each of its three columns."""
    first = _CORNERS + 4 * line
    a, b = _entry(table, origin, node, first), _entry(table, origin, node, first + 1)
    c, d = _entry(table, origin, node, first + 2), _entry(table, origin, node, first + 3)
    return b - a, c - b, d - c


@inline
def _lbp_goes_left(table: np.ndarray, origin: int, node: np.ndarray) -> Any:
    upper, lower = _spans(table, origin, node, 1), _spans(table, origin, node, 2)
    centre = lower[1] - upper[1]
    # The three top cells choose a word of the set, and the other five a bit of it.
    top = _spans(table, origin, node, 0)
    low = _choose_word(node, _CODE_SET, upper[1] - top[1] >= centre, upper[2] - top[2] >= centre)
    high = _choose_word(node, _CODE_SET + 4, upper[1] - top[1] >= centre, upper[2] - top[2] >= centre)
    word = simd.where(upper[0] - top[0] >= centre, high, low)
    bottom = _spans(table, origin, node, 3)
    word = simd.where(lower[2] - upper[2] >= centre, word >> 16, word)
    word = simd.where(bottom[2] - lower[2] >= centre, word >> 8, word)
    word = simd.where(bottom[1] - lower[1] >= centre, word >> 4, word)
    word = simd.where(bottom[0] - lower[0] >= centre, word >> 2, word)
    word = simd.where(lower[0] - upper[0] >= centre, word >> 1, word)
    return word & 1 != 0


@inline
def _choose_word(node: np.ndarray, first: int, twos: Any, ones: Any) -> Any:
    low, high = simd.where(ones, node[first + 1], node[first]), simd.where(ones, node[first + 3], node[first + 2])
    return simd.where(twos, high, low)


@inline
def _add_leaf(totals: Any, goes_left: Any, node: np.ndarray, slots: np.ndarray) -> Any:
    left, right = _real(node, _LEFT_LEAF), _real(node, _RIGHT_LEAF)
    if node[_IN_TREE]:
        # One term of each sum is zero: a child that is a node has no leaf, and a leaf has slot 0, which stays clear.
        left += simd.load(slots, node[_LEFT_SLOT], WINDOWS_AT_ONCE)
        right += simd.load(slots, node[_RIGHT_SLOT], WINDOWS_AT_ONCE)
        if node[_SLOT]:
            simd.store(slots, node[_SLOT], simd.where(goes_left, left, right))
            return totals
    return totals + simd.astype(simd.where(goes_left, left, right), np.float64)


@inline
def stage_totals(
    table: np.ndarray,
    origin: int,
    program: np.ndarray,
    start: int,
    stop: int,
    is_lbp: bool,
    normaliser: Any,
    slots: np.ndarray,
) -> Any:
    """The sum of the leaves that each window reaches in rows `start` to `stop` of a program."""
    totals = simd.full(0, np.float64, WINDOWS_AT_ONCE)
    if is_lbp:
        for row in range(np.uintp(start), np.uintp(stop)):
            totals = _add_leaf(totals, _lbp_goes_left(table, origin, program[row]), program[row], slots)
    else:
        for row in range(np.uintp(start), np.uintp(stop)):
            totals = _add_leaf(totals, _haar_goes_left(table, origin, program[row], normaliser), program[row], slots)
    return totals
