import numpy as np
import pytest
from sklearn import datasets, naive_bayes

import classifiers
from classifiers import BernoulliNB, CategoricalNB, MultinomialNB

X, Y = datasets.load_digits(return_X_y=True)
WEIGHTS = np.random.default_rng(0).random(len(Y))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("GaussianNB", {}),
        ("GaussianNB", {"priors": np.arange(1, 11) / 55, "var_smoothing": 1e-2}),
        ("BernoulliNB", {"binarize": 7, "alpha": 0.3}),
        ("MultinomialNB", {"fit_prior": False}),
        ("CategoricalNB", {"alpha": 2, "class_prior": np.arange(1, 11) / 55}),
    ],
)
def test_matches_scikit_learn(name, settings):
    weights = None if name == "GaussianNB" else WEIGHTS  # scikit-learn's smoothing ignores the weights
    ours, theirs = (getattr(module, name)(**settings).fit(X, Y, weights) for module in (classifiers, naive_bayes))
    np.testing.assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-6)


@pytest.mark.parametrize("name", ["BernoulliNB", "MultinomialNB"])
def test_the_hyperplane_is_the_log_odds(name):
    present, odd = (X > 7).astype(int), Y % 2
    ours, theirs = (getattr(module, name)().fit(present, odd) for module in (classifiers, naive_bayes))
    log_odds = np.diff(theirs.predict_joint_log_proba(present))
    np.testing.assert_allclose(present @ ours.coef_.T + ours.intercept_, log_odds)


def test_beta_prior_by_hand():
    model = BernoulliNB(beta_prior=(2, 5)).fit([[1], [1], [0], [0]], ["a", "a", "a", "b"])
    np.testing.assert_allclose(np.exp(model.feature_log_prob_), [[4 / 10], [2 / 8]])


@pytest.mark.parametrize(("seen", "unseen"), [("xy", "z"), ((0, 1), 2), ((0, 1), -1e30), ((0, 1), 0.5), ((-5, 1e6), 7)])
def test_an_unseen_value_counts_zero_and_the_prior_once(seen, unseen):
    a, b = seen
    model = CategoricalNB().fit([[a, a], [a, b], [b, a], [b, b]], [0, 0, 0, 1])
    joint = np.array([3 / 4 * 3 / 5 * 1 / 5, 1 / 4 * 1 / 3 * 1 / 3])
    np.testing.assert_allclose(model.predict_proba([[a, unseen]])[0], joint / joint.sum())


def test_long_documents_do_not_underflow():
    model = MultinomialNB().fit([[9, 1], [1, 9]], [0, 1])
    np.testing.assert_allclose(model.predict_proba([[100_001, 100_000]]), [[5 / 6, 1 / 6]])


@pytest.mark.parametrize("kind", [BernoulliNB, CategoricalNB, MultinomialNB])
def test_without_pseudo_counts_a_sample_can_be_impossible(kind):
    model = kind(alpha=0).fit([[1, 0], [1, 0], [1, 0], [0, 1]], ["a", "a", "a", "b"])
    with pytest.warns(UserWarning, match="1 of 2 samples have probability 0 in every class"):
        np.testing.assert_allclose(model.predict_proba([[0, 1], [1, 1]]), [[0, 1], [0.75, 0.25]])
