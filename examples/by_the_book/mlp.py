"""A network with one hidden layer of sigmoid units, by the book: backpropagation of the cross-entropy.

forward    h = g(X W1 + b1)        o = g(h W2 + b2)        g(s) = 1 / (1 + exp(-s))
backward   delta2 = o - y          delta1 = h (1 - h) * (delta2 W2^T)
a layer's gradient is its input, transposed, times its delta
"""

import numpy as np


def g(s):
    return 1 / (1 + np.exp(-s))


def forward(network, X):
    W1, W2, b1, b2 = network
    h = g(X @ W1 + b1)
    return h, g(h @ W2 + b2)


def gradients(network, X, y):
    h, o = forward(network, X)
    delta2 = o - y[:, None]
    delta1 = h * (1 - h) * (delta2 @ network[1].T)
    return X.T @ delta1, h.T @ delta2, delta1.sum(axis=0), delta2.sum(axis=0)


def fit(network, X, y, rate, n_epochs):
    for _ in range(n_epochs):
        network = [part - rate * slope / len(X) for part, slope in zip(network, gradients(network, X, y), strict=True)]
    return network


if __name__ == "__main__":
    X, y, random = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0]), np.random.default_rng(0)
    start = [random.normal(size=shape) for shape in [(2, 4), (4, 1), 4, 1]]
    print("XOR:", forward(fit(start, X, y, 2.0, 2000), X)[1].ravel().round(2))
