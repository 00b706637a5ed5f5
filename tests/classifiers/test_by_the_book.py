"""Each model beside its plain twin in examples/by_the_book."""

import numpy as np
import pytest

import classifiers as c
from classifiers.mlp import Network
from examples.by_the_book import (
    boosted_stumps,
    decision_tree,
    least_squares,
    logistic_regression,
    minimum_distance,
    mlp,
    naive_bayes,
    nearest_neighbors,
    perceptron,
    sigmoid_perceptron,
    svm,
)
from tests.classifiers.samples import noisy

X, Y, _ = noisy(2, 40)
SIGNS = 2.0 * Y - 1


def plane(model):
    return [*model.coef_[0], *model.intercept_]


@pytest.mark.parametrize("impurity", [boosted_stumps.gini, boosted_stumps.error])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_stump(impurity, n_classes):
    X, y, weights = noisy(n_classes)
    stump, expected = (
        c.DecisionStump(impurity.__name__).fit(X, y, weights),
        boosted_stumps.fit_stump(X, y, weights, impurity),
    )
    assert (stump.feature_, stump.threshold_) == pytest.approx(expected[:2])
    np.testing.assert_array_equal(stump.predict(X), boosted_stumps.predict_stump(expected, X))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_adaboost(n_classes):
    X, y, start = noisy(n_classes)
    model, rounds = c.AdaBoost(n_estimators=8, algorithm="discrete").fit(X, y, start), []
    exposed = model.estimators_, model.estimator_errors_, model.estimator_weights_, model.example_weights(X, y, start)
    book = boosted_stumps.adaboost(X, y, 8, start)
    for expected, stump, error, vote, weights, staged in zip(book, *exposed, model.staged_predict(X), strict=True):
        rounds.append(expected)
        np.testing.assert_array_equal(stump.predict(X), boosted_stumps.predict_stump(expected[0], X))
        np.testing.assert_allclose([error, vote, *weights], np.hstack(expected[1:]))
        np.testing.assert_array_equal(staged, boosted_stumps.predict(rounds, X, n_classes))


@pytest.mark.parametrize("seed", range(4))
def test_tree_on_mixed_attributes(seed):
    random = np.random.default_rng(seed)
    X, y = random.integers(0, [4, 9, 2, 5, 30], (280, 5)).astype(float), random.integers(0, 3, 80)
    weights = random.random(80) if seed % 2 else np.ones(80)
    book = decision_tree.grow(X[:80], y, weights, {0, 3})
    tree = c.DecisionTree(categorical_features=[0, 3]).fit(X[:80], y, weights)
    np.testing.assert_array_equal(tree.predict(X), [decision_tree.predict(book, x) for x in X])


def test_minimum_distance_and_rocchio():
    X, y, lengths = noisy(3)
    expected = minimum_distance.predict(minimum_distance.fit(X, y), X)
    np.testing.assert_array_equal(c.MinimumDistance().fit(X, y).predict(X), expected)
    rocchio = c.MinimumDistance("cosine").fit(X * lengths[:, None], y)
    np.testing.assert_array_equal(rocchio.predict(X), minimum_distance.rocchio(X, y, X))


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
def test_nearest_neighbors(p):
    X, y, _ = noisy(3)
    expected = [nearest_neighbors.predict(X[:80], y[:80], x, 4, p) for x in X]
    np.testing.assert_array_equal(c.KNearestNeighbors(4, "minkowski", p).fit(X[:80], y[:80]).predict(X), expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["Categorical", "Bernoulli", "Multinomial"])
@pytest.mark.parametrize("alpha", [0, 0.5])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_naive_bayes_on_counts(kind, alpha, n_classes):
    X, y, _ = noisy(n_classes)
    counts = np.column_stack([X.clip(0, 2).round(), (y == 0) & (X[:, 1] > 0), (y == 0) | (X[:, 2] > 0)])
    likelihoods = getattr(naive_bayes, kind.lower())
    expected = np.array([naive_bayes.posterior(likelihoods, counts, y, x, alpha=alpha) for x in counts])
    assert (expected == 0).any() == (alpha == 0)
    np.testing.assert_allclose(getattr(c, f"{kind}NB")(alpha).fit(counts, y).predict_proba(counts), expected)


def test_gaussian_naive_bayes():
    expected = [naive_bayes.posterior(naive_bayes.gaussian, X, Y, x) for x in X]
    np.testing.assert_allclose(c.GaussianNB(var_smoothing=0).fit(X, Y).predict_proba(X), expected)


@pytest.mark.filterwarnings("ignore::classifiers.ConvergenceWarning")
def test_perceptron():
    model = c.Perceptron(0.5, 9, tol=None, shuffle=False).fit(X, Y)
    np.testing.assert_allclose(plane(model), perceptron.fit(X, SIGNS, 0.5, 9))


@pytest.mark.parametrize("update", ["incremental", "batch"])
def test_sigmoid_perceptron(update):
    model = c.SigmoidPerceptron(update, eta0=0.1, max_iter=3).fit(X, Y)
    np.testing.assert_allclose(plane(model), sigmoid_perceptron.fit(X, SIGNS, 0.1, 3, update == "batch"))


def test_logistic_regression():
    expected = np.hstack(logistic_regression.fit(X, Y, C=0.5))
    np.testing.assert_allclose(plane(c.LogisticRegression(0.5).fit(X, Y)), expected, atol=1e-4)


def test_least_squares():
    np.testing.assert_allclose(plane(c.LeastSquaresClassifier(2).fit(X, Y)), np.hstack(least_squares.fit(X, SIGNS, 2)))


@pytest.mark.parametrize(
    ("kernel", "settings"),
    [(svm.linear, {"kernel": "linear"}), (svm.quadratic, {"kernel": "poly", "degree": 2}), (svm.rbf, {"sigma": 1})],
)
def test_svm(kernel, settings):
    expected = svm.decision_function(*svm.fit(X, SIGNS, kernel, 2), X, SIGNS, kernel, X + 0.1)
    np.testing.assert_allclose(c.SVM(2, tol=1e-7, **settings).fit(X, Y).decision_function(X + 0.1), expected, atol=1e-3)


def test_mlp():
    start = Network([4, 3, 1], False, False, np.float32)
    start.randomise(np.random.default_rng(0))
    expected = mlp.forward(mlp.fit([*start.coefs, *start.biases], X, Y, 0.5, 20), X)[1]
    settings = {"solver": "sgd", "momentum": 0, "alpha": 0, "learning_rate_init": 0.5, "max_iter": 20, "tol": None}
    model = c.MLP(3, "sigmoid", random_state=0, **settings).fit(X, Y)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1:], expected, atol=1e-5)
