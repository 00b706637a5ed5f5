import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import datasets, model_selection, neighbors, pipeline, preprocessing

from classifiers import KNearestNeighbors


@pytest.mark.parametrize("n_features", [1, 6, 23, 259])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "minkowski", "hamming"])
def test_neighbours_match_the_full_matrix_ties_included(metric, n_features):
    random = np.random.default_rng(0)
    X, queries = random.integers(0, 5, (2100, n_features)), random.integers(-1, 7, (140, n_features))
    matrix = cdist(queries, X, metric.replace("manhattan", "cityblock"), **{"p": 3} if metric == "minkowski" else {})
    distances, found = KNearestNeighbors(7, metric, p=3).fit(X, np.arange(2100) % 2).kneighbors(queries)
    np.testing.assert_array_equal(found, np.argsort(matrix, kind="stable")[:, :7])
    np.testing.assert_allclose(distances, np.sort(matrix)[:, :7])


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-40), (0, 1e40)])
def test_rough_products_lose_no_neighbour(offset, scale):
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 20)) * scale + offset * random.choice([-1, 1], (1500, 1))
    X[1:40] *= 1e25
    found = KNearestNeighbors().fit(X, np.arange(1500) % 2).kneighbors(X[30:90])[1]
    np.testing.assert_array_equal(found, np.argsort(cdist(X[30:90], X), kind="stable")[:, :5])


@pytest.mark.parametrize("name", ["wine", "breast_cancer"])
@pytest.mark.parametrize(
    ("scaling", "scaler", "settings"),
    [
        (None, None, {"metric": "cosine"}),
        ("zscore", preprocessing.StandardScaler(), {"weights": "distance"}),
        ("minmax", preprocessing.MinMaxScaler(), {"n_neighbors": 4}),
    ],
)
def test_matches_scikit_learn(name, scaling, scaler, settings):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    ours = KNearestNeighbors(scaling=scaling, **settings).fit(X[::2], y[::2])
    theirs = pipeline.make_pipeline(scaler, neighbors.KNeighborsClassifier(**settings)).fit(X[::2], y[::2])
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_a_mismatched_category_counts_one():
    model = KNearestNeighbors(3, scaling="minmax").fit([["a", 0], ["b", 10], ["c", 5]], [0, 1, 1])
    distances, found = model.kneighbors([["a", 10], ["new", 0]])
    np.testing.assert_allclose(distances**2, [[1, 1, 1.25], [1, 1.25, 2]])
    assert found.tolist() == [[0, 1, 2], [0, 2, 1]]


def test_an_empty_document_is_near_no_other():
    model = KNearestNeighbors(2, "cosine").fit([[0, 0], [1, 3]], [0, 1])
    np.testing.assert_allclose(model.kneighbors([[1, 0]])[0], [[1 - 10**-0.5, 1]])


def test_k_is_chosen_by_leave_one_out():
    X, y = datasets.make_moons(50, noise=0.4, random_state=0)
    model = KNearestNeighbors([1, 5, 15]).fit(X, y)
    folds = model_selection.LeaveOneOut()
    expected = {k: model_selection.cross_val_score(KNearestNeighbors(k), X, y, cv=folds).mean() for k in (1, 5, 15)}
    assert model.cv_scores_ == pytest.approx(expected)
    assert expected[model.n_neighbors_] == max(expected.values())


@pytest.mark.parametrize(("metric", "n_features"), [("euclidean", 3), ("euclidean", 16), ("manhattan", 16)])
def test_never_holds_the_distance_matrix(metric, n_features):
    X = np.random.default_rng(0).normal(size=(4000, n_features))
    model = KNearestNeighbors(metric=metric).fit(X, X[:, 0] > 0)
    model.predict(X[:1])
    tracemalloc.start()
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2 * 8 / 20
