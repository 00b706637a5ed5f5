import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from classifiers import AdaBoost, DecisionTree


@pytest.fixture
def restaurant(data):
    table = np.loadtxt(data / "restaurant.csv", str, delimiter=",")
    return table[0, :-1].tolist(), table[1:, :-1], table[1:, -1]


def noisy(n_samples=600, n_classes=3):
    random = np.random.default_rng(1)
    y = random.integers(0, n_classes, n_samples)
    X = (random.normal(size=(n_samples, 5)) + random.normal(size=(n_classes, 5))[y]).astype(np.float32)
    return X, y, random.integers(1, 4096, n_samples) / 4096


def test_restaurant_example(restaurant):
    names, X, y = restaurant
    tree = DecisionTree().fit(X, y)
    gains = dict(zip(names, tree.root_gains_, strict=True))
    assert names[tree.tree_.feature[0]] == "Patrons"
    assert gains["Patrons"] == tree.tree_.gain[0] == pytest.approx(0.541, abs=5e-4)
    assert gains["Type"] == 0
    assert tree.score(X, y) == 1
    assert tree.to_text(names, max_depth=2).splitlines() == [
        "Patrons = Full",
        "|   Hungry = No: No (2 of 2)",
        "|   Hungry = Yes: No (2 of 4) ...",
        "Patrons = None: No (2 of 2)",
        "Patrons = Some: Yes (4 of 4)",
    ]
    assert (tree.get_depth(), tree.get_n_leaves()) == (4, 7)


def test_boosted_stumps_learn_the_restaurant_example(restaurant):
    _, X, y = restaurant
    assert AdaBoost(n_estimators=20).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 3},
        {"min_samples_leaf": 25},
        {"min_samples_split": 150},
        {"min_impurity_decrease": 0.012},
        {"ccp_alpha": 0.012},
    ],
)
def test_matches_scikit_learn(criterion, limits):
    X, y, weights = noisy()
    ours = DecisionTree(criterion, **limits).fit(X, y, weights)
    theirs = DecisionTreeClassifier(criterion=criterion, random_state=0, **limits).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict_proba(X + 0.1), theirs.predict_proba(X + 0.1))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_grows_until_pure_whatever_the_weights(criterion):
    X, y, weights = noisy()
    assert DecisionTree(criterion).fit(X, y, weights**40).score(X, y) == 1
    xor = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert DecisionTree(criterion).fit(xor, [0, 1, 1, 0]).predict(xor).tolist() == [0, 1, 1, 0]


def test_tells_apart_values_that_float32_would_merge():
    X = 1.7e9 + np.arange(4.0)[:, None]
    assert DecisionTree().fit(X, [0, 1, 0, 1]).predict(X).tolist() == [0, 1, 0, 1]


def test_pruning_shrinks_the_tree_and_helps_on_new_samples():
    X, y, _ = noisy(3000)
    tree = DecisionTree().fit(X[:1000], y[:1000])
    leaves, held_out, new = tree.get_n_leaves(), tree.score(X[1000:2000], y[1000:2000]), tree.score(X[2000:], y[2000:])
    tree.prune(X[1000:2000], y[1000:2000])
    assert tree.get_n_leaves() < leaves / 2
    assert tree.score(X[1000:2000], y[1000:2000]) > held_out
    assert tree.score(X[2000:], y[2000:]) > new


def test_a_frame_keeps_its_names_and_numbers():
    frame = pd.DataFrame({"colour": ["red", "red", "blue", "blue", "blue"], "size": [1.0, 3.0, 1.0, 3.0, 1.0]})
    tree = DecisionTree().fit(frame, ["a", "b", "c", "c", "c"])
    assert str(tree).splitlines() == [
        "colour = blue: c (3 of 3)",
        "colour = red",
        "|   size <= 2: a (1 of 1)",
        "|   size > 2: b (1 of 1)",
    ]
    assert tree.predict([["red", 2.5], ["green", 2.5]]).tolist() == ["b", "c"]
    assert "size = 3" in str(DecisionTree(categorical_features=["size"]).fit(frame, ["a", "b", "c", "c", "c"]))


@pytest.mark.parametrize(
    ("column", "message"),
    [(["a", None], "missing"), (["a", np.nan], "missing"), (["a", pd.NA], "missing"), ([1.5, "?"], "mixes")],
)
def test_unclear_columns_are_refused(column, message):
    with pytest.raises(ValueError, match=f"column 1 of X.* {message}"):
        DecisionTree().fit([[0, value] for value in column], [0, 1])
