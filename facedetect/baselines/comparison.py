"""Fitting a baseline to labelled windows, and measuring it on others."""

import time
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classifiers.metrics import accuracy_score, recall_at_false_alarm_rate, roc_auc_score
from classifiers.support.errors import ConvergenceWarning

from .lineup import Baseline

Table = tuple[np.ndarray, np.ndarray]
"""The features' values, and the labels."""


class Result(NamedTuple):
    """A row of the table. Recalls are at false-alarm rates of 1% and 0.1% of the negative windows."""

    classifier: str
    accuracy: float
    auc: float
    recall_at_1e_2: float
    recall_at_1e_3: float
    training_seconds: float
    microseconds_per_window: float
    accuracy_sd: float = 0.0  # the standard deviations over the repeats
    auc_sd: float = 0.0
    recall_at_1e_2_sd: float = 0.0
    recall_at_1e_3_sd: float = 0.0


def summarise(repeats: Sequence[Result]) -> Result:
    """The mean and spread of each measure. The times are the least, since the first repeat compiles kernels."""
    measures, times = np.array([each[1:5] for each in repeats]), np.array([each[5:7] for each in repeats])
    numbers = np.concatenate([measures.mean(axis=0), times.min(axis=0), measures.std(axis=0, ddof=1)])
    return Result(repeats[0].classifier, *numbers.tolist())


def measure(baseline: Baseline, training: Table, test: Table) -> tuple[Result, np.ndarray]:
    """Fit `baseline`, and return its result and its scores for the test windows."""
    values, labels = training
    start = time.perf_counter()
    # The perceptron would warn that faces are not separable, which the table shows.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        baseline.model.fit(baseline.encode(values), labels)
    fitted = time.perf_counter()
    values, labels = test
    scores = baseline.score(values)
    scored = time.perf_counter()
    result = Result(
        baseline.name,
        accuracy_score(labels, baseline.model.predict(baseline.encode(values))),
        roc_auc_score(labels, scores),
        recall_at_false_alarm_rate(labels, scores, 1e-2),
        recall_at_false_alarm_rate(labels, scores, 1e-3),
        fitted - start,
        (scored - fitted) / len(values) * 1e6,
    )
    return result, scores
