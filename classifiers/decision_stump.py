"""The decision stump: a tree with one test."""

from typing import Any, ClassVar

import numpy as np

from classifiers.impurity import CRITERIA
from classifiers.solvers.trees.stump_sweep import StumpChooser
from classifiers.solvers.trees.stumps import Stump, Stumps
from classifiers.support.base import TrainingSet, model
from classifiers.support.categories import CategoricalInput
from classifiers.support.validation import check_choice, check_count

MOST_BINS = 65_536


@model
class DecisionStump(CategoricalInput):
    """One test, ``x[feature] > threshold`` or ``x[feature] == category``, and the heaviest class on each side of it.

    It takes the test with the highest gain, ``I(all) - P(left) I(left) - P(right) I(right)``. Among equal gains the
    first feature wins, and then the lowest threshold.

    Parameters
    ----------
    criterion : "gini", "entropy" or "error"
        The impurity ``I``; see `classifiers.impurity`. "error" gives the stump with the least weighted error.
    max_bins : int, optional
        The most groups into which thresholds part a feature's values other than 0; by default 65,536.
    threads : int, optional
    categorical_features : list of column numbers or names, optional
        Columns that are categorical although they hold numbers.

    Attributes
    ----------
    feature_ : int
    threshold_, category_
        The test's value. The one that does not apply is None.
    gain_ : float

    References
    ----------
    Iba and Langley, "Induction of one-level decision trees", 1992.

    Examples
    --------
    >>> print(DecisionStump().fit([[7, 1], [7, 2], [7, 4]], ["a", "a", "b"]))
    if x[1] > 3 then b else a
    """

    criterion: str = "gini"
    max_bins: int | None = None
    threads: int | None = None
    categorical_features: Any = None

    _takes_sparse: ClassVar[bool] = True
    _poor_score: ClassVar[bool] = True  # two leaves cannot name three classes

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the training weight on the sample's side of the test."""
        return self._scores(self._samples(X))

    def to_text(self, feature_names: Any = None) -> str:
        """The stump as one line."""
        name = self._feature_names(feature_names)[self.feature_]
        test = f"> {self.threshold_:.6g}" if self.category_ is None else f"= {self.category_}"
        left, right = self._decide(self.shares_)
        return f"if {name} {test} then {right} else {left}"

    def __str__(self) -> str:
        return self.to_text() if hasattr(self, "stump_") else repr(self)

    def _fit(self, data: TrainingSet) -> None:
        chooser = self._chooser(data, self.is_categorical_, MOST_BINS, self.threads)
        self._adopt(chooser.choose(data.labels, data.n_classes, data.weights, self.criterion)[0])

    def _chooser(self, data: TrainingSet, categorical: np.ndarray, bins: int, threads: int | None) -> StumpChooser:
        check_choice("criterion", self.criterion, CRITERIA)
        max_bins = bins if self.max_bins is None else check_count("max_bins", self.max_bins, 2, MOST_BINS)
        return StumpChooser(data, categorical, max_bins, threads)

    def _adopt(self, stump: Stump) -> None:
        self.feature_, low, high, self.gain_, class_weights = stump
        self.threshold_ = float(low) if high == np.inf else None
        self.category_ = None if high == np.inf else self.categories_[self.feature_][int(high)]
        sides = np.where(class_weights.any(axis=1, keepdims=True), class_weights, class_weights.sum(axis=0))
        self.stump_, self.shares_ = Stumps.of([stump], [0, 1], [0, 0]), sides / sides.sum(axis=1, keepdims=True)

    def _scores(self, X: Any) -> np.ndarray:
        goes_right = self.stump_.total(X, 1, self.threads)[:, 0] > 0
        return self.shares_.take(goes_right, axis=0)
