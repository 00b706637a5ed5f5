import numpy as np
import pytest
from sklearn import metrics as reference

from classifiers import metrics

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.random(200)
TRUTH, PREDICTED = RANDOM.choice(["a", "b", "c"], 200), RANDOM.choice(["a", "b", "d"], 200)
POSITIVE = RANDOM.random(200) < 0.3
SCORES = (RANDOM.normal(size=200) + POSITIVE).round(1)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_label_metrics_match_scikit_learn(weights):
    for name in "accuracy_score", "confusion_matrix":
        expected = getattr(reference, name)(TRUTH, PREDICTED, sample_weight=weights)
        np.testing.assert_allclose(getattr(metrics, name)(TRUTH, PREDICTED, weights), expected)
    options = {"average": None, "sample_weight": weights, "zero_division": 0}
    expected = reference.precision_recall_fscore_support(TRUTH, PREDICTED, **options)
    np.testing.assert_allclose(metrics.precision_recall_f1(TRUTH, PREDICTED, weights)[1:], expected[:3])


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_roc_matches_scikit_learn_with_tied_scores(weights):
    expected = reference.roc_curve(POSITIVE, SCORES, sample_weight=weights, drop_intermediate=False)
    np.testing.assert_allclose(metrics.roc_curve(POSITIVE, SCORES, sample_weight=weights), expected)
    area = metrics.roc_auc_score(POSITIVE, SCORES, sample_weight=weights)
    assert area == pytest.approx(reference.roc_auc_score(POSITIVE, SCORES, sample_weight=weights))


def test_recall_never_takes_part_of_a_tie():
    truth, scores = ["face", "face", "not", "face", "not"], [5, 4, 4, 2, 1]
    recalls = [metrics.recall_at_false_alarm_rate(truth, scores, rate, pos_label="face") for rate in (0, 0.49, 0.5)]
    assert recalls == pytest.approx([1 / 3, 1 / 3, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.roc_curve([1, 1], [0, 1]), "one class"),
        (lambda: metrics.roc_curve([0, 1, 2], [0, 1, 2]), "pos_label"),
        (lambda: metrics.roc_curve([0, 1], [0, np.nan]), "NaN"),
        (lambda: metrics.accuracy_score([0, 1], [0]), "labels"),
        (lambda: metrics.accuracy_score(["0", "1"], [0, 1]), "differ in type"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
