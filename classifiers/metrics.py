"""How good predictions are: accuracy, the confusion matrix, precision and recall, and the ROC curve.

In a ROC curve the positive class is the greater of the two labels, unless `pos_label` names it.
"""

from typing import Any, NamedTuple

import numpy as np

from classifiers.support.validation import as_labels, as_weights, check_spacing


class ClassScores(NamedTuple):
    """One value for each of the sorted `classes`. A share of nothing counts as 0."""

    classes: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray


class RocCurve(NamedTuple):
    """Point ``i`` calls a sample positive when its score is at least ``thresholds[i]``. It starts at (0, 0)."""

    false_alarm_rates: np.ndarray
    recalls: np.ndarray
    thresholds: np.ndarray


def accuracy_score(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """The share of the predictions that are right.

    Parameters
    ----------
    y_true, y_pred : arrays of shape (n_samples,)
    sample_weight : array of shape (n_samples,), optional

    Examples
    --------
    >>> accuracy_score(["a", "a", "b", "b"], ["a", "b", "b", "b"])
    0.75
    """
    truth, predicted = _label_pair(y_true, y_pred)
    return float(np.average(truth == predicted, weights=as_weights(sample_weight, len(truth))))


def confusion_matrix(y_true: Any, y_pred: Any, sample_weight: Any = None) -> np.ndarray:
    """Entry (i, j) counts the samples of the i-th class that were called the j-th, with the classes sorted.

    Parameters
    ----------
    y_true, y_pred : arrays of shape (n_samples,)
    sample_weight : array of shape (n_samples,), optional

    Returns
    -------
    ndarray of shape (n_classes, n_classes)

    Examples
    --------
    >>> confusion_matrix(["a", "a", "b", "b"], ["a", "b", "b", "b"]).tolist()
    [[1, 1], [0, 2]]
    """
    return _confusion(y_true, y_pred, sample_weight)[1]


def precision_recall_f1(y_true: Any, y_pred: Any, sample_weight: Any = None) -> ClassScores:
    """For each class, ``precision = hits / called``, ``recall = hits / present``, and their harmonic mean.

    Parameters
    ----------
    y_true, y_pred : arrays of shape (n_samples,)
    sample_weight : array of shape (n_samples,), optional

    Returns
    -------
    ClassScores
        `classes`, `precision`, `recall` and `f1`, each of shape (n_classes,).

    Examples
    --------
    >>> precision_recall_f1(["a", "a", "b", "b"], ["a", "b", "b", "b"]).recall
    array([0.5, 1. ])
    """
    classes, matrix = _confusion(y_true, y_pred, sample_weight)
    called, present = matrix.sum(axis=0), matrix.sum(axis=1)
    wholes = called, present, (called + present) / 2
    return ClassScores(classes, *(matrix.diagonal() / np.where(whole > 0, whole, 1) for whole in wholes))


def roc_curve(y_true: Any, scores: Any, *, pos_label: Any = None, sample_weight: Any = None) -> RocCurve:
    """The false-alarm rate and the recall at every distinct score.

    Parameters
    ----------
    y_true, scores : arrays of shape (n_samples,)
    pos_label : label, optional
        The positive class. By default, the greater of the two labels.
    sample_weight : array of shape (n_samples,), optional

    Returns
    -------
    RocCurve
        `false_alarm_rates`, `recalls` and `thresholds`, each of shape (n_points,).

    Examples
    --------
    >>> roc_curve([0, 1, 0, 1], [0.1, 0.3, 0.4, 0.8]).recalls
    array([0. , 0.5, 0.5, 1. , 1. ])
    """
    scores = np.asarray(scores, np.float64)
    if scores.ndim != 1 or np.isnan(scores).any():
        raise ValueError("scores must be one number for each sample, none of them NaN")
    truth, weights = as_labels(y_true, len(scores)), as_weights(sample_weight, len(scores))
    if pos_label is None:
        classes = np.unique(truth)
        if len(classes) > 2:
            raise ValueError(f"there are {len(classes)} classes; say with pos_label which is the positive one")
        pos_label = classes[-1]
    order = np.argsort(-scores)
    scores, positive, weights = scores[order], truth[order] == pos_label, weights[order]
    last_of_tie = np.append(scores[1:] != scores[:-1], True)
    false_alarms, hits = (np.append(0, np.cumsum(weights * side)[last_of_tie]) for side in (~positive, positive))
    if not (hits[-1] and false_alarms[-1]):
        raise ValueError("a ROC curve needs both positive and negative samples, and there is only one class")
    return RocCurve(false_alarms / false_alarms[-1], hits / hits[-1], np.append(np.inf, scores[last_of_tie]))


def roc_auc_score(y_true: Any, scores: Any, *, pos_label: Any = None, sample_weight: Any = None) -> float:
    """The area under the ROC curve: the chance that a positive outscores a negative, with ties counting half.

    Parameters
    ----------
    y_true, scores : arrays of shape (n_samples,)
    pos_label : label, optional
        The positive class. By default, the greater of the two labels.
    sample_weight : array of shape (n_samples,), optional

    Examples
    --------
    >>> roc_auc_score([0, 1, 0, 1], [0.1, 0.3, 0.4, 0.8])
    0.75
    """
    rates, recalls, _ = roc_curve(y_true, scores, pos_label=pos_label, sample_weight=sample_weight)
    return float(np.diff(rates) @ (recalls[1:] + recalls[:-1]) / 2)


def recall_at_false_alarm_rate(
    y_true: Any, scores: Any, rate: float, *, pos_label: Any = None, sample_weight: Any = None
) -> float:
    """The best recall of any threshold that lets through at most the share `rate` of the negatives.

    Parameters
    ----------
    y_true, scores : arrays of shape (n_samples,)
    rate : float
        From 0 to 1.
    pos_label : label, optional
        The positive class. By default, the greater of the two labels.
    sample_weight : array of shape (n_samples,), optional

    Examples
    --------
    >>> recall_at_false_alarm_rate([0, 1, 0, 1], [0.1, 0.3, 0.4, 0.8], 0)
    0.5
    """
    if not 0 <= rate <= 1:
        raise ValueError(f"rate must be from 0 to 1, not {rate!r}")
    rates, recalls, _ = roc_curve(y_true, scores, pos_label=pos_label, sample_weight=sample_weight)
    return float(recalls[rates <= rate * (1 + 1e-12)].max())


def _label_pair(y_true: Any, y_pred: Any) -> tuple[np.ndarray, np.ndarray]:
    predicted = as_labels(y_pred)
    truth = as_labels(y_true, len(predicted))
    if isinstance(truth[0], str) != isinstance(predicted[0], str):
        raise ValueError(f"the true labels (such as {truth[0]!r}) and the predicted ({predicted[0]!r}) differ in type")
    if isinstance(truth[0], str):
        check_spacing(np.concatenate((truth, predicted)))
    return truth, predicted


def _confusion(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[np.ndarray, np.ndarray]:
    classes, indices = np.unique(np.concatenate(_label_pair(y_true, y_pred)), return_inverse=True)
    truth, predicted = indices.reshape(2, -1)
    weights = None if sample_weight is None else as_weights(sample_weight, len(truth))
    counts = np.bincount(truth * len(classes) + predicted, weights, len(classes) ** 2)
    return classes, counts.reshape(len(classes), -1)
