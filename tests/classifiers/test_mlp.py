import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn import datasets

from classifiers import MLP, ConvergenceWarning
from classifiers.mlp import Network

XOR = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]), [0, 1, 1, 0]


@pytest.mark.parametrize("sizes", [[3, 1], [3, 4, 1], [3, 4, 2, 5, 3]])
@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("skips", [False, True])
def test_backpropagation_matches_finite_differences(sizes, relu, skips):
    random = np.random.default_rng(0)
    network = Network(sizes, relu, skips, np.float64)
    network.randomise(random)
    signs = np.where(np.arange(9) % 3 == np.arange(sizes[-1])[:, None], 1.0, -1.0)
    batch, start = (random.normal(size=(9, 3)), signs, random.random(9), 0.2), network.parameters.copy()

    def loss(parameters):
        network.parameters[:] = parameters
        return network.backpropagate(*batch)

    numeric = approx_fprime(start, loss)
    loss(start)
    np.testing.assert_allclose(network.gradient, numeric, atol=1e-5)


@pytest.mark.parametrize(("solver", "rate"), [("adam", 0.05), ("sgd", 0.5)])
def test_one_hidden_unit_learns_xor_only_with_skip_connections(solver, rate):
    def best_score(skips):
        settings = {"solver": solver, "learning_rate_init": rate, "max_iter": 400, "tol": None}
        return max(MLP(1, "sigmoid", skips, random_state=seed, **settings).fit(*XOR).score(*XOR) for seed in range(3))

    assert best_score(True) == 1 > best_score(False)


def test_the_exposed_weights_give_the_probabilities():
    X, y = datasets.make_moons(50, random_state=0)
    model = MLP((4, 3), skip_connections=True, max_iter=5, tol=None).fit(X, y)
    inputs = X
    for coef, bias in zip(model.coefs_[:-1], model.intercepts_, strict=False):
        inputs = np.hstack((inputs, np.maximum(inputs @ coef + bias, 0)))
    np.testing.assert_allclose(model.predict_proba(X)[:, 1:], expit(inputs @ model.coefs_[-1] + model.intercepts_[-1]))


def test_weights_decide_between_conflicting_labels():
    model = MLP(3, learning_rate_init=0.05, tol=None, random_state=0).fit([[1.0], [1.0]], [0, 1], [1, 3])
    np.testing.assert_allclose(model.predict_proba([[1.0]]), [[0.25, 0.75]], atol=0.01)


@pytest.mark.parametrize("sizes", [2.5, None, (4, 2.5)])
def test_a_layer_size_that_is_not_whole_is_named(sizes):
    with pytest.raises(ValueError, match=r"hidden layer's size.*not (2.5|None)"):
        MLP(sizes).fit(*XOR)


def test_says_when_training_fails():
    with pytest.warns(ConvergenceWarning, match="3 epochs"):
        MLP(max_iter=3).fit(*XOR)
    with pytest.raises(ValueError, match="diverged"):
        MLP(solver="sgd", learning_rate_init=1e12).fit(*XOR)


@pytest.mark.parametrize(("solver", "rate"), [("sgd", 0.1), ("sgd", 100), ("adam", 3)])
def test_a_network_that_diverged_within_the_range_of_floats_is_refused(solver, rate):
    with pytest.raises(ValueError, match="diverged"):
        MLP(20, solver=solver, learning_rate_init=rate, random_state=0).fit(*datasets.load_wine(return_X_y=True))


def test_a_network_whose_units_are_saturated_says_so():
    with pytest.warns(ConvergenceWarning, match="no better than guessing"):
        MLP(20, "sigmoid", solver="sgd", learning_rate_init=0.1, random_state=0).fit(
            *datasets.load_wine(return_X_y=True)
        )
