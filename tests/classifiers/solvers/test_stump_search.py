import numpy as np
import pytest

from classifiers.solvers.trees.stump_search import search_stumps

IMPURITIES = {
    "squared": lambda p: 1 - (p**2).sum(),
    "entropy": lambda p: -(p[p > 0] * np.log2(p[p > 0])).sum(),
    "error": lambda p: 1 - p.max(),
}


def naive_gains(column, labels, weights, n_bins, criterion):
    def impurity(rows):
        sums = np.bincount(labels[rows], weights[rows], 1)
        return sums.sum() * IMPURITIES[criterion](sums / sums.sum()) if sums.sum() else 0.0

    after = [impurity(column <= cut) + impurity(column > cut) for cut in range(n_bins - 1)]
    return (impurity(column >= 0) - np.array(after)) / weights.sum()


@pytest.mark.parametrize("criterion", IMPURITIES)
@pytest.mark.parametrize(("n_features", "n_samples", "n_bins"), [(1, 7, 2), (4, 101, 64), (11, 333, 256), (6, 50, 17)])
def test_matches_the_naive_search(criterion, n_features, n_samples, n_bins):
    random = np.random.default_rng(n_samples)
    bins = random.integers(0, n_bins, (n_features, n_samples)).astype(np.uint8)
    labels, weights = random.integers(0, 2, n_samples), random.random(n_samples) ** 8
    found = search_stumps(bins, labels, weights, n_bins, criterion=criterion)
    for column, gain, cut in zip(bins, *found, strict=True):
        expected = naive_gains(column, labels, weights, n_bins, criterion)
        assert gain == pytest.approx(expected.max(), abs=1e-12)
        assert cut == np.argmax(expected >= expected.max() - 1e-12)


def test_threads_and_sample_order_change_nothing():
    random = np.random.default_rng(0)
    bins, labels = random.integers(0, 64, (203, 3000), np.uint8), random.integers(0, 2, 3000)
    weights, order = random.integers(1, 9, 3000), np.argsort(labels)
    one = search_stumps(bins, labels, weights, 64, threads=1)
    three = search_stumps(bins[:, order], labels[order], weights[order], 64, threads=3)
    np.testing.assert_array_equal(one, three)


def test_values_beyond_the_bins_go_right():
    random = np.random.default_rng(0)
    bins, labels, weights = random.integers(0, 256, (9, 500), np.uint8), random.integers(0, 2, 500), random.random(500)
    clipped = search_stumps(np.minimum(bins, 63), labels, weights, 64)
    np.testing.assert_array_equal(search_stumps(bins, labels, weights, 64), clipped)


@pytest.mark.parametrize(
    "change",
    [
        {"labels": [0, 2, 1]},
        {"labels": [0, -1, 1]},
        {"labels": [0, 1]},
        {"weights": [1, 1]},
        {"weights": [0, 0, 0]},
        {"weights": [1, np.nan, 1]},
        {"weights": [1, -1, 1]},
        {"n_bins": 257},
        {"bins": np.zeros((2, 3))},
        {"bins": np.full((2, 3), 4, np.uint16)},
        {"criterion": "best"},
    ],
)
def test_refuses_what_the_kernel_could_not_take(change):
    good = {"bins": np.zeros((2, 3), np.uint8), "labels": [0, 1, 1], "weights": [1, 1, 1], "n_bins": 4}
    with pytest.raises(ValueError, match="must"):
        search_stumps(**good | change)
