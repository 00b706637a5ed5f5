"""The sigmoid perceptron, by the book: gradient descent on the squared error E = (t - o)^2 / 2.

o = 2 / (1 + exp(-w . x)) - 1        -dE/dw = (t - o) (1 - o^2) / 2 x
"""

import numpy as np


def output(w, X):
    return 2 / (1 + np.exp(-X @ w)) - 1


def fit(X, t, rate, n_epochs, batch=False):
    """In batch mode, one step an epoch with the mean gradient. Otherwise a step for each sample in turn."""
    X = np.column_stack([X, np.ones(len(X))])
    w = np.zeros(X.shape[1])
    for _ in range(n_epochs):
        for rows in [slice(None)] if batch else [[i] for i in range(len(X))]:
            o = output(w, X[rows])
            w += rate * ((t[rows] - o) * (1 - o**2) / 2) @ X[rows] / len(o)
    return w


if __name__ == "__main__":
    X, t = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([-1, -1, -1, 1])
    for batch in False, True:
        w = fit(X, t, 1.0, 200, batch)
        print(f"AND, {batch=}: outputs {output(w, np.column_stack([X, np.ones(4)])).round(2)}")
