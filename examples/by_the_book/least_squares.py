"""Least squares as a classifier, by the book: fit w . x + b to targets t of +1 and -1, by the normal equations.

(X^T X + alpha I) w = X^T t        with X and t centred
"""

import numpy as np


def fit(X, t, alpha=0.0):
    centred = X - X.mean(axis=0)
    w = np.linalg.solve(centred.T @ centred + alpha * np.eye(X.shape[1]), centred.T @ (t - t.mean()))
    return w, t.mean() - w @ X.mean(axis=0)


if __name__ == "__main__":
    t = np.array([-1, -1, -1, 1, 1, 1])
    for last in 6, 60:  # a sample that is "too right" has a large squared error, and drags the boundary
        w, b = fit(np.array([[1], [2], [3], [4], [5], [last]]), t)
        print(f"1 2 3 against 4 5 {last}: the boundary is at x = {-b / w[0]:.2f}")
