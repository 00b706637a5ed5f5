"""The convolutional network: a multi-layer perceptron whose units share their weights across an image."""

import functools
import math
from typing import Any, Self

import numpy as np

from classifiers.solvers.networks.backpropagation import MOST_INPUT, Learner, LossGradient, one_cycle
from classifiers.solvers.networks.layers import MOST_IMAGES, Architecture, Branch, read_convolutions
from classifiers.support.base import TrainingSet, model
from classifiers.support.probability import ProbabilisticClassifier, cross_entropy
from classifiers.support.stopping import DIVERGED
from classifiers.support.validation import check_count, check_number, random_generator

_DIVERGED_LOSS = 3  # times that of guessing


@model
class ConvolutionalNetwork(ProbabilisticClassifier):
    """Layers of units ``a[y, x] = relu(W . input[y : y + k, x : x + k] + b)`` (LeCun et al. 1998).

    A layer uses the same weights at every place, so what it learns of one part of an image serves for all. After the
    convolutions comes a layer that sees the whole, as in `MLP`, and then a logistic regression. Training descends the
    cross-entropy by backpropagation, with batch normalisation and a learning rate that falls to zero. The relu is
    capped at 6.35, so that a unit fits in a byte.

    Parameters
    ----------
    convolutions : list
        Each is (channels, kernel size, stride), with channels in multiples of 16. A fourth number is the padding: how
        many zeros are put round the layer's input. ``"residual"`` is a block of two padded 3 x 3 layers, whose input
        is added to its last sums (He et al. 2016). Errors then reach the early layers of a deep network directly.
    n_units : int
        Of the layer that sees the whole, a multiple of 16.
    image_shape : (height, width) or (height, width, channels), optional
        Of the image in each row of a table. It is not needed if `X` is a stack of images.
    max_iter : int
        The number of epochs, which is exact.
    learning_rate_init : float
        About how far a weight moves in the largest step.
    alpha : float
        Each step shrinks the weights by this times the learning rate.
    random_state : int or Generator, optional

    Attributes
    ----------
    network_ : classifiers.solvers.networks.network.Network
        Its architecture, weights and biases.
    loss_curve_ : list of float
        The mean cross-entropy in each epoch.

    References
    ----------
    LeCun and others, "Gradient-based learning applied to document recognition", 1998.

    He, Zhang, Ren and Sun, "Deep residual learning for image recognition", 2016.

    Examples
    --------
    >>> import numpy as np
    >>> images = np.random.default_rng(0).normal(0, 0.3, (200, 8, 8))
    >>> images[:100, 3, :] += 1  # a bar across
    >>> images[100:, :, 4] += 1  # or a bar down
    >>> labels = ["across"] * 100 + ["down"] * 100
    >>> ConvolutionalNetwork(random_state=0).fit(images[::2], labels[::2]).score(images[1::2], labels[1::2])
    1.0
    >>> deep = ConvolutionalNetwork([(16, 3, 1, 1), "residual"], random_state=0).fit(images[::2], labels[::2])
    >>> deep.score(images[1::2], labels[1::2])
    1.0
    """

    convolutions: Any = ((16, 3, 1), (32, 3, 2))
    n_units: int = 64
    image_shape: Any = None
    max_iter: int = 20
    learning_rate_init: float = 0.004
    alpha: float = 0.1
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from images (n, height, width) or (n, height, width, channels), or from a table of their pixels."""
        shape = np.shape(X)[1:] if np.ndim(X) > 2 else self.image_shape
        if shape is not None and np.shape(shape) not in ((2,), (3,)) and np.ndim(X) <= 2:
            raise ValueError(f"image_shape must be (height, width) or (height, width, channels), not {shape!r}")
        if shape is None or len(shape) not in (2, 3):
            raise ValueError("X must be images of shape (n, height, width[, channels]); for a table, give image_shape")
        height, width, depth = (check_count("each side of an image", side) for side in (*shape, 1)[:3])
        self._shape = height, width, depth
        return super().fit(X, y, sample_weight)

    def _fit(self, data: TrainingSet) -> None:
        if data.X.shape[1] != math.prod(self._shape):
            raise ValueError(f"X has {data.X.shape[1]} features, which is not an image of {self.image_shape}")
        rate = check_number("learning_rate_init", self.learning_rate_init)
        decay, n_epochs = check_number("alpha", self.alpha, zero=True), check_count("max_iter", self.max_iter)
        self.centre_, self.spread_ = float(data.X.mean()), float(data.X.std()) or 1.0
        images, signs, weights = self._images(data.X), data.signs(), data.weights / data.weights.mean()
        random = random_generator(self.random_state)
        branch = Branch(self._shape, read_convolutions(self.convolutions))
        learner = Learner(Architecture([branch], check_count("n_units", self.n_units), len(signs)), random)
        self.loss_curve_ = [0.0] * n_epochs

        def batch(epoch: int, rows: np.ndarray) -> tuple[list[np.ndarray], LossGradient]:
            def loss_gradient(outputs: np.ndarray) -> np.ndarray:
                loss, errors = cross_entropy(outputs[:, : len(signs)].T, signs[:, rows], weights[rows])
                self.loss_curve_[epoch] += loss / len(images)
                return np.pad(errors.T, [(0, 0), (0, outputs.shape[1] - len(signs))])

            return [images[rows]], loss_gradient

        n_batches = math.ceil(len(images) / MOST_IMAGES)
        for epoch in range(n_epochs):
            for index, rows in enumerate(np.array_split(random.permutation(len(images)), n_batches)):
                progress = (epoch + (index + 0.5) / n_batches) / n_epochs
                with np.errstate(all="ignore"):  # divergence is reported below
                    learner.step([functools.partial(batch, epoch, rows)], rate * one_cycle(progress), decay, threads=1)
            if not self.loss_curve_[epoch] < math.inf:
                raise ValueError(DIVERGED)
        if self.loss_curve_[-1] > _DIVERGED_LOSS * math.log(data.n_classes):
            raise ValueError(DIVERGED)
        self.network_, self.n_iter_ = learner.network(), n_epochs

    def _scores(self, X: np.ndarray) -> np.ndarray:
        scores = self.network_.run(self._images(X)).astype(np.float64)
        return scores[:, 0] if len(self.classes_) == 2 else scores[:, : len(self.classes_)]

    def _table(self, X: Any) -> Any:
        if np.ndim(X) <= 2:
            return super()._table(X)
        if (*np.shape(X)[1:], 1)[:3] != self._shape:
            raise ValueError(f"the images are {np.shape(X)[1:]}, but the network takes {self._shape}")
        return super()._table(np.reshape(X, (len(X), -1)))

    def _images(self, X: np.ndarray) -> np.ndarray:
        standardised = (X - self.centre_) / self.spread_
        return standardised.clip(-MOST_INPUT, MOST_INPUT).astype(np.float32).reshape(-1, *self._shape)
