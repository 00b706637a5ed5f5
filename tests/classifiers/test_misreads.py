"""Tables as they come from CSV files and data frames give the clean result, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

import classifiers as c
from classifiers.metrics import accuracy_score

pytestmark = pytest.mark.filterwarnings("error")

X, Y = datasets.load_iris(return_X_y=True)
READERS = [c.DecisionStump(), c.DecisionTree(), c.AdaBoost(n_estimators=5), c.KNearestNeighbors()]
CODES = np.arange(60) % 4
ODD = CODES == 1  # which no one threshold finds


@pytest.mark.parametrize("model", [*READERS, c.GaussianNB(), c.CategoricalNB()], ids=repr)
@pytest.mark.parametrize("form", [lambda X: X.astype(str), lambda X: [[f" {x}" for x in row] for row in X]])
def test_numbers_that_arrive_as_strings_are_numbers(model, form):
    expected = c.clone(model).fit(X[::2], Y[::2]).predict_proba(X[1::2])
    fitted = c.clone(model).fit(form(X[::2]), Y[::2])
    for new in form(X[1::2]), X[1::2]:
        np.testing.assert_array_equal(fitted.predict_proba(new), expected)


def test_codes_that_arrive_as_strings_are_codes():
    codes = np.array([[0], [3], [3], [5]])
    clean, read = (c.CategoricalNB().fit(table, [0, 1, 1, 0]) for table in (codes, codes.astype(str)))
    np.testing.assert_array_equal(read.predict_proba([["3"], ["?"]]), clean.predict_proba([[3], [99]]))


@pytest.mark.parametrize("model", [*READERS, c.GaussianNB()], ids=repr)
@pytest.mark.parametrize("stray", ["?", "", "petal length", "1,5"])
def test_a_stray_word_among_numbers_is_named(model, stray):
    table = X.astype(str).astype(object)
    fitted = c.clone(model).fit(table, Y)
    table[7, 2] = stray
    for call in lambda: fitted.predict(table), lambda: c.clone(model).fit(table, Y):
        with pytest.raises(ValueError, match=repr(stray).replace("?", r"\?")):
            call()


@pytest.mark.parametrize("pattern", ["{},5", "${}", "{}%"])
def test_numbers_in_another_notation_are_named(pattern):
    with pytest.raises(ValueError, match=r"column 0 .* numbers written like"):
        c.DecisionTree().fit([[pattern.format(number)] for number in range(60)], ODD)


def test_numbered_categories_stay_categories():
    doors = np.array(["2", "3", "4", "5more"])[CODES, None]
    assert c.DecisionStump().fit(doors, ODD).predict([[3.0], [4]]).tolist() == [True, False]
    gaps = np.array(["0", "?", "1", "2"])[CODES, None]
    assert c.AdaBoost(categorical_features=[0]).fit(gaps, ODD).estimators_[0].category_ == "?"


@pytest.mark.parametrize("model", [*READERS, c.AdaBoost(c.DecisionTree(max_depth=1), 2)], ids=repr)
def test_a_pandas_categorical_of_integers_is_categorical(model):
    numbered, named = pd.DataFrame({"a": pd.Categorical(CODES)}), pd.DataFrame({"a": np.array(list("wxyz"))[CODES]})
    y = ODD ^ (np.arange(60) < 3)
    found = c.clone(model).fit(numbered, y).predict_proba(pd.DataFrame({"a": [0, 1, 2, 3, 9]}))
    np.testing.assert_array_equal(found, c.clone(model).fit(named, y).predict_proba([[name] for name in "wxyz!"]))


def test_a_model_of_numbers_refuses_a_pandas_categorical_unless_it_is_ordered():
    with pytest.raises(ValueError, match=r"column 0 of X is categorical.*get_dummies"):
        c.LogisticRegression().fit(pd.DataFrame({"a": pd.Categorical(CODES)}), ODD)
    ordered = pd.DataFrame({"a": pd.Categorical(CODES, ordered=True)})
    assert c.LogisticRegression().fit(ordered, CODES > 1).score(ordered, CODES > 1) == 1


@pytest.mark.parametrize("model", [*READERS, c.CategoricalNB()], ids=repr)
def test_spaces_round_a_category_do_not_count(model):
    clean, spaced = (np.array(names)[CODES, None] for names in (["a", "b", "c", "d"], [" a", " b", "c ", "\td"]))
    for training, new in (clean, spaced), (spaced, clean):
        assert c.clone(model).fit(training, ODD).score(new, ODD) == 1


def test_a_column_of_wholly_new_values_is_reported():
    names = np.array(["a", "b", "c", "d"])[CODES, None]
    with pytest.warns(UserWarning, match="no value in column 0 of X was seen in training: it has 'A'"):
        c.DecisionTree().fit(names, ODD).predict(np.char.upper(names))


def test_labels_that_differ_in_spaces_are_named():
    with pytest.raises(ValueError, match="' no' and 'no' differ only in spaces"):
        c.GaussianNB().fit(X[:3], ["no", " no", "yes"])
    with pytest.raises(ValueError, match="differ only in spaces"):
        accuracy_score([" no", " yes"], ["no", "yes"])


@pytest.mark.parametrize("kind", [float, str, object])
@pytest.mark.parametrize("column", range(4))
def test_a_continuous_target_is_refused(kind, column):
    with pytest.raises(ValueError, match="y looks continuous"):
        c.DecisionTree().fit(X, X[:, column].astype(kind))


def test_a_whole_numbered_measurement_is_reported_but_many_classes_are_not():
    table, progress = datasets.load_diabetes(return_X_y=True)
    for y in progress, np.random.default_rng(0).normal(40, 8, len(table)).astype(int):
        with pytest.warns(UserWarning, match="y looks continuous"):
            c.MinimumDistance().fit(table, y)
    assert len(c.MinimumDistance().fit(table, np.arange(len(table)) % 100).classes_) == 100
