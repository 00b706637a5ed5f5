"""The measures that cross-validation knows by name. The names are scikit-learn's, and higher is always better.

Where a measure has a positive class, it is the greater of the two labels. "_macro" is the mean over all classes.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from classifiers.metrics import accuracy_score, precision_recall_f1, roc_auc_score
from classifiers.support.validation import check_choice

Scorer = Callable[[Any, Any, Any], float]
"""A function of a fitted model, samples and their labels."""


def _class_score(measure: str, average: str, model: Any, X: Any, y: np.ndarray) -> float:
    scores = precision_recall_f1(y, model.predict(X))
    values, sizes = getattr(scores, measure), (y[:, None] == scores.classes).sum(axis=0)
    if average:
        return float(np.average(values, weights={"_macro": None, "_weighted": sizes, "present": sizes > 0}[average]))
    return float(values[scores.classes == _positive_class(model, measure)].sum())


def _roc_auc(model: Any, X: Any, y: np.ndarray) -> float:
    positive = _positive_class(model, "roc_auc")
    scores = model.decision_function(X) if hasattr(model, "decision_function") else model.predict_proba(X)[:, 1]
    return roc_auc_score(y, scores, pos_label=positive)


def _neg_log_loss(model: Any, X: Any, y: np.ndarray) -> float:
    chances = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(axis=1)
    return float(np.log(np.maximum(chances, np.finfo(float).eps)).mean())


def _positive_class(model: Any, measure: str) -> Any:
    if len(model.classes_) > 2:
        raise ValueError(f"scoring={measure!r} is for two classes, and there are {len(model.classes_)}; try 'f1_macro'")
    return model.classes_[-1]


SCORERS: dict[str, Scorer] = {
    "accuracy": lambda model, X, y: accuracy_score(y, model.predict(X)),
    "balanced_accuracy": functools.partial(_class_score, "recall", "present"),
    "roc_auc": _roc_auc,
    "neg_log_loss": _neg_log_loss,
    **{
        measure + average: functools.partial(_class_score, measure, average)
        for measure in ("precision", "recall", "f1")
        for average in ("", "_macro", "_weighted")
    },
}


def as_scorer(scoring: str | Scorer | None) -> Scorer:
    """The function for a name in `SCORERS`. None is the model's own `score`.

    Parameters
    ----------
    scoring : str, function of (model, X, y), or None
        "accuracy", "balanced_accuracy", "roc_auc" or "neg_log_loss"; or "precision", "recall" or "f1", alone or with
        "_macro" or "_weighted".

    Examples
    --------
    >>> from classifiers import MinimumDistance
    >>> as_scorer("recall")(MinimumDistance().fit([[0], [9]], [0, 1]), [[2], [8]], np.array([1, 1]))
    0.5
    """
    if scoring is None:
        return lambda model, X, y: model.score(X, y)
    if callable(scoring):
        return scoring
    check_choice("scoring, unless it is a function,", scoring, SCORERS)
    return SCORERS[scoring]
