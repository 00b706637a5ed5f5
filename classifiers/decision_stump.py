"""The decision stump: a tree with one test."""

from typing import Any

import numpy as np

from classifiers.impurity import CRITERIA
from classifiers.solvers.binning import BinnedFeatures
from classifiers.solvers.stumps import StumpChooser, Stumps
from classifiers.support.base import TrainingSet, model
from classifiers.support.categories import CategoricalInput
from classifiers.support.validation import check_choice, check_count

_MOST_BINS = 65_536


@model
class DecisionStump(CategoricalInput):
    """One test, ``x[feature] > threshold`` or ``x[feature] == category``, and the heaviest class on each side of it.

    It takes the test with the highest gain, ``I(all) - P(left) I(left) - P(right) I(right)``, where the impurity ``I``
    is "gini", "entropy" or the weighted "error" (see `classifiers.impurity`). A column of strings is categorical.

    `max_bins` limits the thresholds tried on a feature. None means 65,536, and in `AdaBoost` 512 for two classes,
    falling to 256 for four or more. Learns ``feature_``, ``threshold_`` or ``category_``, and ``gain_``.
    """

    criterion: str = "gini"
    max_bins: int | None = None
    threads: int | None = None

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the training weight on the sample's side of the test."""
        return self._scores(self._samples(X))

    def to_text(self, feature_names: Any = None) -> str:
        """The stump as one line."""
        name = self._feature_names(feature_names)[self.feature_]
        test = f"> {self.threshold_:.6g}" if self.category_ is None else f"= {self.category_}"
        left, right = self._decide(self.stump_.leaves[0])
        return f"if {name} {test} then {right} else {left}"

    def __str__(self) -> str:
        return self.to_text() if hasattr(self, "stump_") else repr(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # two leaves cannot name three classes
        return tags

    def _fit(self, data: TrainingSet) -> None:
        binned = self._bin(data, self._is_categorical(), _MOST_BINS, self.threads)
        chooser = StumpChooser(binned, binned.labels, data.n_classes, self.criterion, self.threads)
        weights = data.weights[binned.order]
        test, gain, goes_right = chooser.choose(weights)
        self._adopt(test, gain, chooser.class_weights(goes_right, weights))

    def _bin(
        self, data: TrainingSet, categorical: np.ndarray, default_bins: int, threads: int | None
    ) -> BinnedFeatures:
        check_choice("criterion", self.criterion, CRITERIA)
        max_bins = default_bins if self.max_bins is None else check_count("max_bins", self.max_bins, 2, _MOST_BINS)
        return BinnedFeatures(data.X, data.labels, categorical, max_bins, threads)

    def _adopt(self, test: tuple[int, float, float], gain: float, class_weights: np.ndarray) -> None:
        feature, low, high = test
        self.feature_, self.gain_ = int(feature), float(gain)
        self.threshold_ = float(low) if high == np.inf else None
        self.category_ = None if high == np.inf else self.categories_[feature][int(high)]
        sides = np.where(class_weights.any(axis=1, keepdims=True), class_weights, class_weights.sum(axis=0))
        self.stump_ = Stumps.from_tests([test], (sides / sides.sum(axis=1, keepdims=True))[None])

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return self.stump_.total(X, self.threads)
