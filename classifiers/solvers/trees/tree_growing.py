"""Growing a decision tree, on a dense or a sparse matrix.

The entries of the matrix are listed once, by attribute and then by value. A node owns one stretch of that list, and a
split deals the stretch out to the children in order, so no node sorts again. Each stretch begins with a roll call: an
entry of no attribute for each of the node's samples.

Zeros are not listed. One side of any cut holds none of them, so the search moves the listed entries to that side, from
each end of the attribute inwards.
"""

from typing import Any, NamedTuple

import numpy as np

from classifiers.impurity import ENTROPY, GINI, class_term, weighted_impurity
from classifiers.runtime.kernel import inline, kernel
from classifiers.solvers.trees.sorted_columns import SortedColumns, midpoint, sort_columns
from classifiers.support.arrays import frozen
from classifiers.support.base import TrainingSet

_TIE = 1e-11  # running totals drift, so gains this close count as equal, and the first wins
_ENTRY = np.dtype([("value", np.float64), ("sample", np.uint32), ("feature", np.int32)])
_ROLL_CALL = -1  # in place of a feature
_NODE = np.dtype(
    [(name, np.intp) for name in ("start", "stop", "depth", "feature", "first_child", "n_children", "category")]
    + [(name, np.float64) for name in ("threshold", "gain", "impurity")]
)


class Tree(NamedTuple):
    """One entry a node, with the root first, each node before its children, and siblings together."""

    feature: np.ndarray  # the attribute tested, or -1 at a leaf
    threshold: np.ndarray  # the first child takes ``x <= threshold``; NaN for a category or at a leaf
    first_child: np.ndarray
    n_children: np.ndarray
    category: np.ndarray  # the code that leads here, if the parent tests a category; ascending among siblings
    gain: np.ndarray
    impurity: np.ndarray
    class_weights: np.ndarray  # (n_nodes, n_classes)


class Limits(NamedTuple):
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    min_weighted_gain: float


class _Problem(NamedTuple):
    labels: np.ndarray
    weights: np.ndarray
    categorical: np.ndarray
    criterion: int
    table: np.ndarray  # n log n for each count, which is quicker to look up; empty unless the weights are counts
    limits: Limits


class _Group(NamedTuple):
    """The samples of a node."""

    n_samples: int
    class_weights: np.ndarray
    weight: float
    terms: float  # see `classifiers.impurity`


def grow(
    data: TrainingSet, categorical: np.ndarray, criterion: int, limits: Limits, threads: int | None
) -> tuple[Tree, np.ndarray]:
    """The tree, and the best gain of each attribute at its root."""
    n_samples, n_features = data.X.shape
    counts = np.arange(n_samples + 1 if criterion == ENTROPY and (data.weights == 1).all() else 0)
    table = counts * np.log2(np.maximum(counts, 1))
    problem = _Problem(data.labels.astype(np.uint32), data.weights, frozen(categorical), criterion, table, limits)
    nodes, class_weights = np.zeros(2 * n_samples, _NODE), np.zeros((2 * n_samples, data.n_classes))
    entries, root_gains = _list_entries(sort_columns(data.X, categorical, threads), n_samples), np.zeros(n_features)
    n_nodes = _grow((entries, np.empty_like(entries)), problem, nodes, class_weights, root_gains)
    fields = {name: nodes[name][:n_nodes].copy() for name in Tree._fields[:-1]}
    return Tree(**fields, class_weights=class_weights[:n_nodes].copy()), root_gains


def _list_entries(columns: SortedColumns, n_samples: int) -> np.ndarray:
    """The root's stretch."""
    entries = np.empty(n_samples + len(columns.values), _ENTRY)
    roll_call, listed = entries[:n_samples], entries[n_samples:]
    roll_call["sample"], roll_call["feature"] = np.arange(n_samples), _ROLL_CALL
    listed["value"], listed["sample"] = columns.values, columns.samples
    listed["feature"] = np.arange(len(columns.starts) - 1, dtype=np.int32).repeat(np.diff(columns.starts))
    return entries


@kernel
def _grow(lists: Any, problem: _Problem, nodes: np.ndarray, class_weights: np.ndarray, root_gains: np.ndarray) -> int:
    """Split the nodes in turn, and return their number. The levels of the tree take turns with the two `lists`."""
    labels, weights, categorical, criterion, _, limits = problem
    child_of, moved = np.empty(len(labels), np.uint32), np.zeros(class_weights.shape[1])
    nodes[0].stop, nodes[0].category = len(lists[0]), -1
    index, n_nodes = -1, 1
    while (index := index + 1) < n_nodes:
        node, totals = nodes[index], class_weights[index]
        node.feature, node.threshold = -1, np.nan
        stretch = lists[node.depth % 2][node.start : node.stop]
        roll_call = stretch[: _attribute_length(stretch)]
        for entry in roll_call:
            totals[labels[entry.sample]] += weights[entry.sample]
        weight, terms, n_present = 0.0, 0.0, 0
        for total in totals:
            weight, terms, n_present = weight + total, terms + class_term(total, criterion), n_present + (total > 0)
        if n_present < 2:
            continue
        before = weighted_impurity(weight, terms, criterion)
        node.impurity = before / weight
        if node.depth >= limits.max_depth or len(roll_call) < limits.min_samples_split:
            continue

        group, rest = _Group(len(roll_call), totals, weight, terms), stretch[len(roll_call) :]
        best, best_after, best_threshold = roll_call, np.inf, np.nan
        while len(rest):
            attribute = rest[: _attribute_length(rest)]
            feature, rest = attribute[0].feature, rest[len(attribute) :]
            if categorical[feature]:
                after, threshold = _impurity_by_category(attribute, problem, moved), np.nan
            else:
                after, threshold = _best_threshold(attribute, problem, group, moved)
            if index == 0 and before - after > _TIE * weight:
                root_gains[feature] = (before - after) / weight
            if after < best_after - _TIE * weight:
                best, best_after, best_threshold = attribute, after, threshold
        if best_after == np.inf or max(before - best_after, 0.0) < limits.min_weighted_gain:
            continue

        node.feature, node.threshold, node.first_child = best[0].feature, best_threshold, n_nodes
        node.gain = max(before - best_after, 0.0) / weight
        node.n_children = _assign_children(roll_call, best, best_threshold, child_of, nodes[n_nodes:])
        n_nodes += node.n_children
        needed = stretch if node.depth + 1 < limits.max_depth else roll_call
        _deal(needed, child_of, node, nodes[node.first_child : n_nodes], lists[(node.depth + 1) % 2])
    return n_nodes


@inline
def _attribute_length(stretch: np.ndarray) -> int:
    """How many entries the first attribute has."""
    count = 1
    while count < len(stretch) and stretch[count].feature == stretch[0].feature:
        count += 1
    return count


@inline
def _assign_children(
    roll_call: np.ndarray, attribute: np.ndarray, threshold: float, child_of: np.ndarray, children: np.ndarray
) -> int:
    """Fill in which child each sample goes to, and each child's category. Returns the number of children."""
    if not np.isnan(threshold):
        for entry in roll_call:
            child_of[entry.sample] = threshold < 0  # where a zero goes
        for entry in attribute:
            child_of[entry.sample] = entry.value > threshold
        children[0].category = children[1].category = -1
        return 2
    child = 0
    for k, entry in enumerate(attribute):
        child += k > 0 and entry.value != attribute[k - 1].value
        child_of[entry.sample], children[child].category = child, entry.value
    return child + 1


@inline
def _deal(stretch: np.ndarray, child_of: np.ndarray, parent: Any, children: np.ndarray, dealt: np.ndarray) -> None:
    """Give each child a stretch of `dealt`, and copy its entries there in their order."""
    for entry in stretch:
        children[child_of[entry.sample]].stop += 1
    start = parent.start
    for child in children:
        size = child.stop
        child.start, child.stop, child.depth = start, start, parent.depth + 1
        start += size
    for entry in stretch:
        child = children[child_of[entry.sample]]
        dealt[child.stop] = entry
        child.stop += 1


@inline
def _best_threshold(attribute: np.ndarray, problem: _Problem, group: _Group, moved: np.ndarray) -> tuple[float, float]:
    """The least weighted impurity after a cut, and its threshold. Of equals, the lowest wins."""
    n_below = len(attribute)  # those before the zeros that are not listed, if there are any
    while len(attribute) < group.n_samples and n_below and attribute[n_below - 1].value > 0:
        n_below -= 1
    tie = _TIE * group.weight
    below = _sweep(attribute[:n_below], problem, group, tie, moved)
    above = _sweep(attribute[n_below:][::-1], problem, group, -tie, moved)
    return above if above[0] < below[0] - tie else below


@inline
def _sweep(run: np.ndarray, problem: _Problem, group: _Group, margin: float, moved: np.ndarray) -> tuple[float, float]:
    """Move the entries one by one to a side of their own. Returns the least weighted impurity, and its threshold.

    A later cut wins if it is better by `margin`. `moved`, the weight of each class there, is zero before and after.
    """
    own, own_terms, rest_terms, least = 0.0, 0.0, group.terms, problem.limits.min_samples_leaf
    best, best_threshold = np.inf, np.nan
    for k, entry in enumerate(run):
        label, added = problem.labels[entry.sample], problem.weights[entry.sample]
        old, new, total = moved[label], moved[label] + added, group.class_weights[label]
        own, moved[label] = own + added, new
        own_terms += _term(new, problem) - _term(old, problem)
        rest_terms += _term(total - new, problem) - _term(total - old, problem)
        following = run[k + 1].value if k + 1 < len(run) else 0.0
        if following != entry.value and least <= k + 1 <= group.n_samples - least:
            after = _side_impurity(own, own_terms, problem) + _side_impurity(group.weight - own, rest_terms, problem)
            if after < best - margin:
                best = min(after, best)
                best_threshold = midpoint(min(entry.value, following), max(entry.value, following))
    for entry in run:
        moved[problem.labels[entry.sample]] = 0.0
    return best, best_threshold


@inline
def _term(weight: float, problem: _Problem) -> float:
    return problem.table[np.uint64(np.int64(weight))] if len(problem.table) else class_term(weight, problem.criterion)


@inline
def _side_impurity(weight: float, terms: float, problem: _Problem) -> float:
    """`weighted_impurity` from running totals. The bounds stop drift from swamping a side with next to no weight."""
    impurity = weighted_impurity(weight, terms, GINI) if problem.criterion == GINI else _term(weight, problem) - terms
    return min(max(impurity, 0.0), 32 * abs(weight))


@inline
def _impurity_by_category(attribute: np.ndarray, problem: _Problem, sums: np.ndarray) -> float:
    """The weighted impurity after a branch for each value; infinite if there is only one, or one is too small."""
    after, first, criterion = 0.0, 0, problem.criterion
    for k, entry in enumerate(attribute):
        sums[problem.labels[entry.sample]] += problem.weights[entry.sample]
        if k + 1 == len(attribute) or entry.value != attribute[k + 1].value:
            weight = terms = 0.0
            for label in range(len(sums)):
                weight, terms, sums[label] = weight + sums[label], terms + class_term(sums[label], criterion), 0.0
            if not problem.limits.min_samples_leaf <= k + 1 - first < len(attribute):
                return np.inf
            after, first = after + weighted_impurity(weight, terms, criterion), k + 1
    return after
