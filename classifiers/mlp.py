"""The multi-layer perceptron, trained by backpropagation."""

import math
from typing import Any, ClassVar

import numpy as np

from classifiers.runtime.kernel import kernel
from classifiers.support.arrays import is_sparse, row_blocks, take_rows
from classifiers.support.base import TrainingSet, model
from classifiers.support.errors import ConvergenceWarning, warn
from classifiers.support.probability import ProbabilisticClassifier, cross_entropy, sigmoid
from classifiers.support.rows import with_values
from classifiers.support.stopping import DIVERGED, Plateau
from classifiers.support.validation import check_choice, check_count, check_number, random_generator

_NEGLIGIBLE = 1e-15  # set to zero, as arithmetic on the tiniest float32 values is very slow


@model
class MLP(ProbabilisticClassifier):
    """Layers of units ``a = g(W^T input + b)``, where ``g`` is "relu" or "logistic" (also spelled "sigmoid").

    The last layer is a logistic regression on the one before. With `skip_connections`, each layer's input is the
    features and all earlier layers, in that order. Training descends the cross-entropy plus ``alpha |W|^2 / 2``, in
    mini-batches and in float32. Backpropagation gives the gradient: a layer's error is
    ``delta = g'(a) * (W_next delta_next)``, and the gradient of its weights is ``input delta^T``.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of ints
    activation : "relu" or "logistic"
    skip_connections : bool
    solver : "adam" or "sgd"
    alpha : float
    batch_size : int
    learning_rate_init : float
    momentum : float
        For "sgd".
    max_iter : int
        The most epochs.
    tol : float or None
        Training ends when the loss has not fallen by this much for `n_iter_no_change` epochs.
    n_iter_no_change : int
    random_state : int or Generator, optional

    Attributes
    ----------
    coefs_, intercepts_ : lists of ndarrays of shape (n_inputs, n_units) and (n_units,)
    loss_curve_ : list of floats
    n_iter_ : int

    References
    ----------
    Rumelhart, Hinton and Williams, "Learning representations by back-propagating errors", 1986.

    Examples
    --------
    >>> square, either = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> MLP(8, learning_rate_init=0.05, tol=None, random_state=0).fit(square, either).predict(square)
    array([0, 1, 1, 0])
    """

    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    skip_connections: bool = False
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int = 200
    learning_rate_init: float = 1e-3
    momentum: float = 0.9
    max_iter: int = 200
    tol: float | None = 1e-4
    n_iter_no_change: int = 10
    random_state: Any = None

    _takes_sparse: ClassVar[bool] = True

    def _fit(self, data: TrainingSet) -> None:
        check_choice("activation", self.activation, ("relu", "logistic", "sigmoid"))
        check_choice("solver", self.solver, ("adam", "sgd"))
        alpha, momentum = (check_number(name, getattr(self, name), zero=True) for name in ("alpha", "momentum"))
        rate = check_number("learning_rate_init", self.learning_rate_init)
        batch_size, max_iter = check_count("batch_size", self.batch_size), check_count("max_iter", self.max_iter)
        hidden = np.array(self.hidden_layer_sizes, object).ravel()
        X, signs, n_samples = data.X, data.signs().astype(np.float32), len(data.labels)
        X = with_values(X, X.data.astype(np.float32)) if is_sparse(X) else np.ascontiguousarray(X, np.float32)
        weights = (data.weights / data.weights.mean()).astype(np.float32)
        sizes = [X.shape[1], *(check_count("each hidden layer's size", size) for size in hidden), len(signs)]

        random, plateau = random_generator(self.random_state), Plateau(self.tol, self.n_iter_no_change, n_samples)
        network = Network(sizes, self.activation == "relu", bool(self.skip_connections), np.float32)
        network.randomise(random)
        velocity, squares, n_steps = np.zeros_like(network.parameters), np.zeros_like(network.parameters), 0
        self.loss_curve_, first_loss = [], 0.0
        for _ in range(max_iter):
            order, total = random.permutation(n_samples), 0.0
            for start in range(0, n_samples, batch_size):
                rows = order[start : start + batch_size]
                with np.errstate(over="ignore", invalid="ignore"):  # `plateau` reports these
                    batch = take_rows(X, rows), signs.take(rows, axis=1), weights.take(rows) / len(rows)
                    loss = network.backpropagate(*batch, alpha / len(rows))
                total, n_steps, first_loss = total + len(rows) * loss, n_steps + 1, first_loss or loss
                if self.solver == "adam":
                    _adam_step(network.parameters, network.gradient, velocity, squares, rate, n_steps)
                else:
                    velocity = momentum * velocity - rate * network.gradient
                    network.parameters += velocity
            self.loss_curve_.append(total / n_samples)
            if settled := plateau.reached(self.loss_curve_[-1]):
                break
        self.coefs_ = [coef.astype(np.float64) for coef in network.coefs]
        self.intercepts_ = [bias.astype(np.float64) for bias in network.biases]
        self.wiring_, self.n_iter_ = (network.relu, network.skips), len(self.loss_curve_)
        if self._learnt_nothing(data):  # as when a step that is too long leaves every unit dead or saturated
            if max(self.loss_curve_) > 2 * max(first_loss, math.log(data.n_classes)):
                raise ValueError(DIVERGED)
            if settled:
                advice = "scale the features or lower the learning rate"
                warn(ConvergenceWarning, f"MLP does no better than guessing; {advice}")
        if not settled and self.tol is not None:
            warn(ConvergenceWarning, f"MLP's loss had not settled after {max_iter} epochs; raise max_iter")

    def _learnt_nothing(self, data: TrainingSet) -> bool:
        """Whether the loss and the accuracy are no better than those of the classes' shares alone."""
        shares = np.bincount(data.labels, data.weights) / data.weights.sum()
        if self.loss_curve_[-1] < -0.95 * shares @ np.log(shares):
            return False
        right = self._decide(self._scores(data.X)) == self.classes_[data.labels]
        return bool(np.average(right, weights=data.weights) <= shares.max() + 0.01)

    def _scores(self, X: Any) -> np.ndarray:
        dtype = np.float64 if is_sparse(X) else X.dtype
        coefs = [coef.astype(dtype, copy=False) for coef in self.coefs_]
        biases = [bias.astype(dtype) for bias in self.intercepts_]
        blocks = row_blocks(X.shape[0], min(max(map(len, biases)), 256), 1 << 16)
        parts = [forward(take_rows(X, rows), coefs, biases, *self.wiring_)[-1] for rows in blocks]
        scores = np.hstack(parts, dtype=np.float64)
        return scores[0] if len(scores) == 1 else scores.T


def forward(X: Any, coefs: list[np.ndarray], biases: list[np.ndarray], relu: bool, skips: bool) -> list[np.ndarray]:
    """The hidden units that each layer takes in, and then the last layer's scores. All have a row for each unit.

    The features, which may be sparse, are kept apart. The first layer takes them in, and with `skips` all do.
    """
    inputs, n_features = [np.empty((0, X.shape[0]), coefs[0].dtype)], X.shape[1]
    for layer, (coef, bias) in enumerate(zip(coefs, biases, strict=True)):
        if layer and not skips:
            units = coef.T @ inputs[-1]
        else:
            units = coef[:n_features].T @ X.T
            if layer:
                units += coef[n_features:].T @ inputs[-1]
        units += bias[:, None]
        if hidden := layer < len(coefs) - 1:
            units = np.maximum(units, 0, out=units) if relu else sigmoid(units)
        inputs.append(np.vstack((inputs[-1], units)) if hidden and skips else units)
    return inputs


class Network:
    """A network in training. Its weights are views of one flat array, and so are their gradients."""

    def __init__(self, sizes: list[int], relu: bool, skips: bool, dtype: Any) -> None:
        self.relu, self.skips = relu, skips
        shapes = [(sum(sizes[:i]) if skips else sizes[i - 1], sizes[i]) for i in range(1, len(sizes))]
        ends = np.cumsum([math.prod(shape) for shape in shapes] + sizes[1:])
        self._n_weights = ends[len(shapes) - 1]
        self.parameters, self.gradient = np.zeros((2, ends[-1]), dtype)

        def views(flat: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
            parts = np.split(flat, ends[:-1])
            return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=False)], parts[len(shapes) :]

        self.coefs, self.biases = views(self.parameters)
        self._coef_gradients, self._bias_gradients = views(self.gradient)

    def randomise(self, random: np.random.Generator) -> None:
        """Small random weights, sized so that signals neither fade nor swell (Glorot and Bengio 2010)."""
        for coef, bias in zip(self.coefs, self.biases, strict=True):
            bound = math.sqrt((6 if self.relu else 2) / sum(coef.shape))
            coef[:], bias[:] = random.uniform(-bound, bound, coef.shape), random.uniform(-bound, bound, bias.shape)

    def backpropagate(self, X: Any, signs: np.ndarray, weights: np.ndarray, penalty: float) -> float:
        """Fill in `gradient`, and return the loss: the cross-entropy plus ``penalty |W|^2 / 2``."""
        *inputs, scores = forward(X, self.coefs, self.biases, self.relu, self.skips)
        loss, delta = cross_entropy(scores, signs, weights)
        passed_on = None  # with skips: what later layers ask of the layers before the current one
        for layer in reversed(range(len(self.coefs))):
            first = X.shape[1] if self.skips or not layer else 0  # where the weights of the hidden units begin
            np.einsum("ui->u", delta, out=self._bias_gradients[layer])
            if first:
                self._coef_gradients[layer][:first] = X.T @ delta.T
            if layer:
                np.dot(inputs[layer], delta.T, out=self._coef_gradients[layer][first:])
                errors = np.dot(self.coefs[layer][first:], delta)
                if self.skips and passed_on is not None:
                    errors += passed_on
                n_units = len(self.biases[layer - 1])
                passed_on, delta, units = errors[:-n_units], errors[-n_units:], inputs[layer][-n_units:]
                delta *= units > 0 if self.relu else units * (1 - units)
        all_weights = self.parameters[: self._n_weights]
        self.gradient[: self._n_weights] += penalty * all_weights
        return loss + penalty / 2 * float(np.einsum("i,i->", all_weights, all_weights))


@kernel
def _adam_step(
    parameters: np.ndarray, gradient: np.ndarray, mean: np.ndarray, squares: np.ndarray, rate: float, n_steps: int
) -> None:
    """Step by the gradient's running mean over its running root mean square (Kingma and Ba 2015)."""
    step = np.float32(rate * math.sqrt(1 - 0.999**n_steps) / (1 - 0.9**n_steps))
    for i in range(len(parameters)):
        new_mean = mean[i] + np.float32(0.1) * (gradient[i] - mean[i])
        mean[i] = np.float32(0) if abs(new_mean) < np.float32(_NEGLIGIBLE) else new_mean
        squares[i] = max(squares[i] + np.float32(0.001) * (gradient[i] ** 2 - squares[i]), np.float32(_NEGLIGIBLE**2))
        parameters[i] -= step * mean[i] / (np.sqrt(squares[i]) + np.float32(1e-8))
