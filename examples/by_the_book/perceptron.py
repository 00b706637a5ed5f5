"""The perceptron, by the book. Targets t are +1 or -1, and a last feature of 1 makes the last weight the bias.

Whenever t (w . x) <= 0:  w += rate t x
"""

import numpy as np


def fit(X, t, rate=1.0, max_epochs=1000):
    X = np.column_stack([X, np.ones(len(X))])
    w = np.zeros(X.shape[1])
    for _ in range(max_epochs):
        n_mistakes = 0
        for x, target in zip(X, t, strict=True):
            if target * (w @ x) <= 0:
                w += rate * target * x
                n_mistakes += 1
        if n_mistakes == 0:
            break
    return w


if __name__ == "__main__":
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    for name, t in ("AND", [-1, -1, -1, 1]), ("XOR", [-1, 1, 1, -1]):
        w = fit(X, t)
        print(f"{name}: w = {w}, outputs {np.where(X @ w[:-1] + w[-1] > 0, 1, -1)}, targets {t}")
