"""The baselines: each textbook model with everyday settings, and the form in which it takes z-scores."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import classifiers


class Baseline(NamedTuple):
    name: str
    model: Any
    encode: Callable[[np.ndarray], np.ndarray] = np.asarray

    def score(self, values: np.ndarray) -> np.ndarray:
        """Higher for a likelier object."""
        if hasattr(self.model, "decision_function"):
            return self.model.decision_function(self.encode(values))
        return self.model.predict_proba(self.encode(values))[:, 1]


def lineup(n_features: int, seed: int, threads: int | None) -> list[Baseline]:
    """Every baseline, not yet fitted."""
    c = classifiers
    baselines = [
        Baseline("always-no", c.MinimumDistance(), np.zeros_like),  # shown nothing, it scores every window 0
        Baseline("decision-stump", c.DecisionStump()),
        Baseline("decision-tree", c.DecisionTree(min_samples_leaf=20)),
        Baseline("adaboost-discrete", c.AdaBoost(c.DecisionStump(max_bins=512), n_estimators=400)),
        Baseline("adaboost-gentle", c.AdaBoost(n_estimators=400, algorithm="gentle", learning_rate=0.6)),
        Baseline("minimum-distance", c.MinimumDistance()),
        Baseline("k-nearest-neighbors", c.KNearestNeighbors(15, weights="distance")),
        Baseline("gaussian-nb", c.GaussianNB()),
        Baseline("bernoulli-nb", c.BernoulliNB(binarize=0.0)),
        Baseline("multinomial-nb", c.MultinomialNB(), _above_and_below),
        Baseline("categorical-nb", c.CategoricalNB(), _eight_levels),
        Baseline("perceptron", c.Perceptron()),
        Baseline("sigmoid-perceptron", c.SigmoidPerceptron()),
        Baseline("logistic-regression", c.LogisticRegression()),
        Baseline("least-squares", c.LeastSquaresClassifier()),
        Baseline("svm-linear", c.SVM(kernel="linear", C=0.1)),
        Baseline("svm-polynomial", c.SVM(kernel="poly", degree=3, gamma=1 / n_features)),
        Baseline("svm-rbf", c.SVM(kernel="rbf", C=3, gamma=1 / n_features)),
        Baseline("mlp", c.MLP()),
    ]
    shared = {"random_state": seed, "threads": threads}
    for _, each, _ in baselines:
        each.set_params(**{name: value for name, value in shared.items() if name in each.get_params()})
    return baselines


def _above_and_below(values: np.ndarray) -> np.ndarray:
    """Counts cannot be negative, so each feature becomes two."""
    return np.hstack([values, -values]).clip(0)


def _eight_levels(values: np.ndarray) -> np.ndarray:
    return np.floor(2 * values).clip(-4, 3).astype(int)
