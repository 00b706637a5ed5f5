import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn import datasets
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from classifiers import AdaBoost, ConvergenceWarning, DecisionStump, LogisticRegression, MultinomialNB
from classifiers.boosting import discrete_vote, example_weights, gentle_leaves
from examples.by_the_book.boosted_stumps import fit_stump, gini
from tests.classifiers.samples import noisy


def test_example_weights_do_not_overflow_and_keep_float32():
    weights = example_weights(np.array([-1000, -1000 + np.log(3), 1000], np.float32))
    assert weights.dtype == np.float32
    np.testing.assert_allclose(weights, [0.75, 0.25, 0], atol=1e-4)


def test_gentle_leaves_are_shrunken_means():
    signs, weights = np.array([1, -1, 1, 1]), np.array([0.3, 0.1, 0.2, 0.4])
    assert gentle_leaves(np.array([0, 0, 1, 1], bool), signs, weights, 0.5) == pytest.approx((0.25, 0.5))
    assert gentle_leaves(np.zeros(4, bool), signs, weights, 1.0) == pytest.approx((0.8, 0))


def test_a_guessing_learner_gets_no_vote():
    assert discrete_vote(0.5) == 0
    assert discrete_vote(0.75, 4) == pytest.approx(0)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_stump_matches_scikit_learn_on_thousands_of_values(criterion):
    X, y, _ = noisy(3, 5000)
    ours, theirs = DecisionStump(criterion).fit(X, y), DecisionTreeClassifier(criterion=criterion, max_depth=1)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.fit(X, y).predict_proba(X))
    assert ours.threshold_ == pytest.approx(theirs.tree_.threshold[0], abs=1e-6)


@pytest.mark.parametrize("criterion", ["error", "gini", "entropy"])
def test_the_sweep_skips_no_better_stump(criterion):
    """Against every test on columns with ties, zeros and both signs, and on one of categories."""
    impurity = {
        "error": lambda shares: 1 - shares.max(),
        "gini": lambda shares: 1 - shares @ shares,
        "entropy": lambda shares: -shares @ np.log2(shares.clip(1e-300)),
    }[criterion]
    for seed in range(30):
        random = np.random.default_rng(seed)
        X = (random.normal(size=(60, 4)) * [1, 3, 30, 1] + [0, 4, 0, 0]).round()
        y, weights = random.integers(2 + seed % 4, size=60), random.random(60) ** 4

        def weighted(rows, y=y, weights=weights):
            sums = np.bincount(y[rows], weights[rows], 1)
            return sums.sum() * impurity(sums / sums.sum()) if rows.any() else 0

        tests = [X[:, j] > value for j in range(3) for value in X[:, j]] + [X[:, 3] == value for value in X[:, 3]]
        gain = (weighted(y >= 0) - min(weighted(right) + weighted(~right) for right in tests)) / weights.sum()
        stump = DecisionStump(criterion, categorical_features=[3]).fit(X, y, weights)
        column = X[:, stump.feature_]
        right = column > stump.threshold_ if stump.category_ is None else column == stump.category_
        assert stump.gain_ == pytest.approx(gain, abs=1e-9)
        assert (weighted(y >= 0) - weighted(right) - weighted(~right)) / weights.sum() == pytest.approx(gain, abs=1e-9)


def test_few_bins_still_find_a_rare_class():
    random = np.random.default_rng(0)
    x = random.random(5000)
    y = (x > 0.99) | ((x < 0.5) & (random.random(5000) < 0.002))
    assert DecisionStump(max_bins=8).fit(x[:, None], y).threshold_ == pytest.approx(0.99, abs=0.002)


def test_stump_splits_neighbouring_floats():
    X = np.array([[np.nextafter(1.0, 2)], [np.nextafter(np.nextafter(1.0, 2), 2)]])
    assert DecisionStump().fit(X, ["a", "b"]).predict(X).tolist() == ["a", "b"]


def test_stump_tests_a_category():
    stump = DecisionStump().fit([["a", 1], ["b", 1], ["c", 1], ["b", 2]], ["no", "yes", "no", "yes"])
    assert str(stump) == "if x[0] = b then yes else no"
    assert stump.predict([["new", 2], ["b", 0]]).tolist() == ["no", "yes"]


def test_three_rounds_worked_by_hand():
    """Round 1 errs on 6, 7 and 8, which then hold half the weight. Round 2 errs on 3, 4 and 5: 3 of 14 parts."""
    X, y = np.arange(10)[:, None], [1, 1, 1, -1, -1, -1, 1, 1, 1, -1]
    model = AdaBoost(n_estimators=3, algorithm="discrete").fit(X, y)
    assert [stump.threshold_ for stump in model.estimators_] == [2.5, 8.5, 5.5]
    np.testing.assert_allclose(model.estimator_errors_, [3 / 10, 3 / 14, 2 / 11])
    np.testing.assert_allclose(model.estimator_weights_, np.log([7 / 3, 11 / 3, 9 / 2]))
    by_thirds = [[1 / 10] * 4, [1 / 14, 1 / 14, 1 / 6, 1 / 14], [1 / 22, 1 / 6, 7 / 66, 1 / 22]]
    np.testing.assert_allclose(model.example_weights(X, y), np.repeat(by_thirds, [3, 3, 3, 1], axis=1))
    assert model.predict(X).tolist() == y


def test_the_books_stump_has_the_least_error_where_gini_prefers_a_pure_side():
    X, y, weights = [[0, 0], [0, 1], [1, 0], [0, 0], [1, 0]], [0, 0, 0, 1, 1], [12, 19, 9, 10, 30]
    assert DecisionStump("gini").fit(X, y, weights).feature_ == 1  # which errs on 21 of 80
    assert AdaBoost(n_estimators=1, algorithm="discrete").fit(X, y, weights).estimator_errors_ == pytest.approx(19 / 80)


def test_the_default_learns_many_classes():
    X, y = datasets.load_digits(return_X_y=True)
    assert AdaBoost().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9


@pytest.mark.parametrize("n_classes", [2, 3])
def test_gentle_rounds_match_the_paper(n_classes):
    X, y, _ = noisy(n_classes)
    model = AdaBoost(n_estimators=4, algorithm="gentle", learning_rate=0.7).fit(X, y)
    used = model.example_weights(X, y).reshape(4, -1, len(y))
    odds = []
    for output, positive in enumerate(range(3) if n_classes == 3 else [1]):
        signs, total = np.where(y == positive, 1, -1), np.zeros(len(y))
        for round_ in range(4):
            weights = np.exp(-signs * total)
            np.testing.assert_allclose(used[round_, output], weights / weights.sum())
            feature, threshold, _, _ = fit_stump(X, (signs > 0).astype(int), weights, gini)
            right = X[:, feature] > threshold
            for side in right, ~right:
                total[side] += 0.7 * np.average(signs[side], weights=weights[side])
        odds.append(1 / (1 + np.exp(-2 * total)))
    expected = np.array(odds if n_classes == 3 else [1 - odds[0], odds[0]])
    np.testing.assert_allclose(model.predict_proba(X), (expected / expected.sum(axis=0)).T)


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "digits"])
def test_matches_scikit_learn(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    ours, theirs = (
        AdaBoost(DecisionStump("gini"), 30).fit(X, y),
        AdaBoostClassifier(n_estimators=30, random_state=0).fit(X, y),
    )
    np.testing.assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_boosts_any_learner_that_takes_weights():
    X, y, _ = noisy(3)
    y = np.array(["a", "b", "c"])[y]
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    ours, theirs = AdaBoost(tree, 5).fit(X, y), AdaBoostClassifier(tree, n_estimators=5).fit(X, y)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    first = AdaBoost(LogisticRegression(), 5).fit(X, y).estimators_[0]
    np.testing.assert_allclose(first.coef_, LogisticRegression().fit(X, y).coef_)


def test_passes_sparse_matrices_to_a_learner_that_takes_them():
    X, y, _ = noisy(3)
    counts = np.maximum(X, 0).round()
    dense, packed = (AdaBoost(MultinomialNB(), 5).fit(X, y).predict_proba(X) for X in (counts, csr_array(counts)))
    np.testing.assert_allclose(dense, packed)


def test_stops_at_a_flawless_or_useless_learner():
    square = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert AdaBoost(algorithm="discrete").fit(square, [0, 0, 1, 1]).estimator_errors_.tolist() == [0]
    with pytest.warns(ConvergenceWarning, match="no better than guessing"):
        model = AdaBoost(algorithm="discrete").fit(square, [0, 1, 1, 0])
    np.testing.assert_allclose(model.predict_proba(square), 0.5)
