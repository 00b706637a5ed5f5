"""The decision tree: its interface, predicting, pruning and printing. `solvers.trees.tree_growing` builds it."""

import math
from typing import Any, ClassVar, Self

import numpy as np

from classifiers.impurity import CRITERIA
from classifiers.runtime.kernel import kernel
from classifiers.runtime.threads import thread_ranges
from classifiers.solvers.trees.tree_growing import Limits, Tree, grow
from classifiers.support.arrays import frozen
from classifiers.support.base import TrainingSet, model
from classifiers.support.categories import CategoricalInput
from classifiers.support.rows import Rows, as_rows, row_value, spread_row, wipe_row
from classifiers.support.validation import as_labels, as_weights, check_choice, check_count, check_number

_SAMPLES_A_THREAD = 10_000


@model
class DecisionTree(CategoricalInput):
    """Splits the samples on the attribute with the highest gain, and then each part, until the parts are pure.

    ``gain = I(node) - sum_child P(child) I(child)``. A real attribute splits in two at a threshold. A categorical one
    gets a branch for each value; a value without a branch gets the node's own majority. Among equal gains the first
    attribute wins. ``print(tree)`` shows it, and `prune` prunes it against held-out samples.

    Parameters
    ----------
    criterion : "entropy" or "gini"
        The impurity ``I``. Entropy is in bits.
    max_depth : int, optional
    min_samples_split, min_samples_leaf : int
    min_impurity_decrease : float
        The least gain, times the node's share of all weight, that is worth a split.
    ccp_alpha : float
        Prunes to the subtree with the least ``impurity + ccp_alpha * leaves``.
    categorical_features : list of column numbers or names, optional
        Columns that are categorical although they hold numbers.
    threads : int, optional

    Attributes
    ----------
    tree_ : Tree
        Arrays with an entry for each node.
    root_gains_, feature_importances_ : ndarrays of shape (n_features,)
        Each attribute's gain at the root, and its share of all the impurity that the tree removes.

    References
    ----------
    Quinlan, "Induction of decision trees", 1986. Breiman and others, "Classification and regression trees", 1984.

    Examples
    --------
    >>> days = [["sun", 30], ["sun", 20], ["rain", 20], ["rain", 15]]
    >>> print(DecisionTree().fit(days, ["no", "yes", "no", "no"]).to_text(["sky", "heat"]))
    sky = rain: no (2 of 2)
    sky = sun
    |   heat <= 25: yes (1 of 1)
    |   heat > 25: no (1 of 1)
    """

    criterion: str = "entropy"
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    categorical_features: Any = None
    threads: int | None = None

    _takes_sparse: ClassVar[bool] = True

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each attribute's share of all the impurity that the tree removes."""
        self._check_fitted()
        tree = self.tree_
        removed = np.bincount(tree.feature + 1, tree.gain * tree.class_weights.sum(axis=1), self.n_features_in_ + 1)[1:]
        return removed / (removed.sum() or 1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the training weight in the node that each sample ends in."""
        weights = self._scores(self._samples(X))
        return weights / np.einsum("ik->i", weights)[:, None]

    def apply(self, X: Any) -> np.ndarray:
        """The node that each sample ends in."""
        return self._final_nodes(self._samples(X))

    def prune(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Reduced-error pruning: make a leaf of each node whose subtree does no better on these held-out samples."""
        nodes, tree = self.apply(X), self.tree_
        members = as_labels(y, len(nodes))[:, None] == self.classes_
        if not members.any():
            raise ValueError(f"y has none of the tree's classes, {self.classes_.tolist()}")
        reached = np.zeros(tree.class_weights.shape)
        np.add.at(reached, nodes, members * as_weights(sample_weight, len(nodes))[:, None])
        wrong = np.arange(len(self.classes_)) != tree.class_weights.argmax(axis=1)[:, None]
        errors_ending_here = (reached * wrong).sum(axis=1)
        for node in np.flatnonzero(tree.n_children)[::-1]:
            reached[node] += reached[_children(tree, node)].sum(axis=0)
        self.tree_: Tree = _pruned(tree, (reached * wrong).sum(axis=1), errors_ending_here)
        return self

    def get_depth(self) -> int:
        """The number of tests on the longest path."""
        return max(depth for _, _, depth in self.walk())

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        self._check_fitted()
        return int((self.tree_.n_children == 0).sum())

    def walk(self, max_depth: int | None = None) -> list[tuple[int, int, int]]:
        """(node, parent, depth) for each node down to `max_depth`, in reading order. The root's parent is -1."""
        self._check_fitted()
        visits, waiting = [], [(0, -1, 0)]
        while waiting:
            node, _, depth = visit = waiting.pop()
            visits.append(visit)
            if max_depth is None or depth < max_depth:
                waiting += [(child, node, depth + 1) for child in reversed(_children(self.tree_, node))]
        return visits

    def branch_text(self, node: int, parent: int) -> str:
        """The answer to the parent's test that leads to `node`, such as "= Full" or "<= 2.5"."""
        tree = self.tree_
        if math.isnan(tree.threshold[parent]):
            return f"= {self.categories_[tree.feature[parent]][tree.category[node]]}"
        return f"{'<=' if node == tree.first_child[parent] else '>'} {tree.threshold[parent]:.6g}"

    def leaf_text(self, node: int) -> str:
        """The node's class and how much of its training weight has it, such as "Yes (4 of 4)"."""
        weights = self.tree_.class_weights[node]
        return f"{self.classes_[weights.argmax()]} ({weights.max():g} of {weights.sum():g})"

    def to_text(self, feature_names: Any = None, max_depth: int | None = None) -> str:
        """The tree with a line for each branch."""
        names, tree, lines = self._feature_names(feature_names), self.tree_, []
        for node, parent, depth in self.walk(max_depth)[1:]:
            line = f"{'|   ' * (depth - 1)}{names[tree.feature[parent]]} {self.branch_text(node, parent)}"
            if not tree.n_children[node] or depth == max_depth:
                line += f": {self.leaf_text(node)}{' ...' if tree.n_children[node] else ''}"
            lines.append(line)
        return "\n".join(lines) or self.leaf_text(0)

    def __str__(self) -> str:
        return self.to_text() if hasattr(self, "tree_") else repr(self)

    def _final_nodes(self, X: Any) -> np.ndarray:
        rows, tree, nodes = as_rows(X), Tree(*map(frozen, self.tree_)), np.empty(X.shape[0], np.intp)
        thread_ranges(lambda *part: _descend(tree, rows, *part, nodes), len(nodes), self.threads, _SAMPLES_A_THREAD)
        return nodes

    def _scores(self, X: Any) -> np.ndarray:
        return self.tree_.class_weights.take(self._final_nodes(X), axis=0)

    def _fit(self, data: TrainingSet) -> None:
        check_choice("criterion", self.criterion, ("entropy", "gini"))
        ccp_alpha, total = check_number("ccp_alpha", self.ccp_alpha, zero=True), float(data.weights.sum())
        limits = Limits(
            len(data.labels) if self.max_depth is None else check_count("max_depth", self.max_depth),
            check_count("min_samples_split", self.min_samples_split, 2),
            check_count("min_samples_leaf", self.min_samples_leaf),
            check_number("min_impurity_decrease", self.min_impurity_decrease, zero=True) * total,
        )
        self.tree_, self.root_gains_ = grow(data, self.is_categorical_, CRITERIA[self.criterion], limits, self.threads)
        if ccp_alpha:
            costs = self.tree_.impurity * self.tree_.class_weights.sum(axis=1) / total + ccp_alpha
            self.tree_ = _pruned(self.tree_, costs, np.zeros(len(costs)))


@kernel
def _descend(tree: Tree, X: Rows, start: int, stop: int, nodes: np.ndarray) -> None:
    """Fill in the node that each sample ends in: a leaf, or a test of a category for which it has no branch."""
    scratch = np.zeros(X.n_features)
    for i in range(start, stop):
        spread_row(X, i, scratch)
        node = 0
        while tree.n_children[node]:
            value, child = row_value(X, i, tree.feature[node], scratch), tree.first_child[node]
            if math.isnan(tree.threshold[node]):
                last = child + tree.n_children[node] - 1
                while child < last:  # bisect the siblings' codes
                    middle = (child + last) // 2
                    child, last = (middle + 1, last) if tree.category[middle] < value else (child, middle)
                if tree.category[child] != value:
                    break
            else:
                child += value > tree.threshold[node]
            node = child
        nodes[i] = node
        wipe_row(X, i, scratch)


def _children(tree: Tree, node: Any) -> range:
    return range(tree.first_child[node], tree.first_child[node] + tree.n_children[node])


def _pruned(tree: Tree, leaf_costs: np.ndarray, test_costs: np.ndarray) -> Tree:
    """The cheapest subtree, where a node costs `leaf_costs` as a leaf, and else `test_costs` plus its children."""
    inner, costs, own = np.flatnonzero(tree.n_children).tolist(), leaf_costs.tolist(), test_costs.tolist()
    starts, stops = tree.first_child.tolist(), (tree.first_child + tree.n_children).tolist()
    splits, kept = np.zeros(len(costs), bool), np.arange(len(costs)) == 0
    for node in reversed(inner):
        if (cost := own[node] + sum(costs[starts[node] : stops[node]])) < costs[node] * (1 - 1e-12):
            costs[node], splits[node] = cost, True
    for node in inner:
        kept[starts[node] : stops[node]] = kept[node] and splits[node]
    cut = tree._replace(
        feature=np.where(splits, tree.feature, -1),
        threshold=np.where(splits, tree.threshold, np.nan),
        first_child=(np.cumsum(kept) - 1)[tree.first_child] * splits,
        n_children=tree.n_children * splits,
        gain=tree.gain * splits,
    )
    return Tree(*(array[kept] for array in cut))
