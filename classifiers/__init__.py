"""Textbook classifiers, written from scratch on NumPy and Numba.

A model's module is imported when the model is first used, so that programs which need only `classifiers.runtime`
start quickly. The tools are in `metrics`, `cross_validation`, `scoring`, `bias_variance` and `plots`.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from classifiers.adaboost import AdaBoost as AdaBoost
    from classifiers.convolutional_network import ConvolutionalNetwork as ConvolutionalNetwork
    from classifiers.decision_stump import DecisionStump as DecisionStump
    from classifiers.decision_tree import DecisionTree as DecisionTree
    from classifiers.least_squares import LeastSquaresClassifier as LeastSquaresClassifier
    from classifiers.logistic_regression import LogisticRegression as LogisticRegression
    from classifiers.minimum_distance import MinimumDistance as MinimumDistance
    from classifiers.mlp import MLP as MLP
    from classifiers.naive_bayes import BernoulliNB as BernoulliNB
    from classifiers.naive_bayes import CategoricalNB as CategoricalNB
    from classifiers.naive_bayes import GaussianNB as GaussianNB
    from classifiers.naive_bayes import MultinomialNB as MultinomialNB
    from classifiers.nearest_neighbors import KNearestNeighbors as KNearestNeighbors
    from classifiers.perceptron import Perceptron as Perceptron
    from classifiers.sigmoid_perceptron import SigmoidPerceptron as SigmoidPerceptron
    from classifiers.support.base import clone as clone
    from classifiers.support.errors import ConvergenceWarning as ConvergenceWarning
    from classifiers.support.errors import NotFittedError as NotFittedError
    from classifiers.support.errors import NotSeparableError as NotSeparableError
    from classifiers.svm import SVM as SVM

_MODULES = {
    "AdaBoost": "adaboost",
    "clone": "support.base",
    "ConvolutionalNetwork": "convolutional_network",
    "DecisionStump": "decision_stump",
    "DecisionTree": "decision_tree",
    "ConvergenceWarning": "support.errors",
    "NotFittedError": "support.errors",
    "NotSeparableError": "support.errors",
    "LeastSquaresClassifier": "least_squares",
    "LogisticRegression": "logistic_regression",
    "MinimumDistance": "minimum_distance",
    "MLP": "mlp",
    "BernoulliNB": "naive_bayes",
    "CategoricalNB": "naive_bayes",
    "GaussianNB": "naive_bayes",
    "MultinomialNB": "naive_bayes",
    "KNearestNeighbors": "nearest_neighbors",
    "Perceptron": "perceptron",
    "SigmoidPerceptron": "sigmoid_perceptron",
    "SVM": "svm",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
