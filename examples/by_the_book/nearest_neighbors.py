"""k-nearest neighbours, by the book: measure the distance to every training sample, and let the k nearest vote.

distance = (sum_j |a_j - b_j|^p)^(1/p)        p = 2 is Euclid's, 1 Manhattan's, infinity the greatest difference
"""

import numpy as np


def neighbors(X, x, k, p=2):
    return np.argsort(np.linalg.norm(X - x, ord=p, axis=1), kind="stable")[:k]


def predict(X, y, x, k, p=2):
    return np.bincount(y[neighbors(X, x, k, p)]).argmax()


if __name__ == "__main__":
    X, y = np.array([[0, 0], [1, 0], [0, 1], [2, 2], [5, 5]]), np.array([0, 0, 0, 1, 1])
    for k in 1, 3, 5:
        print(f"k = {k}: neighbours {neighbors(X, [2, 1.5], k)} vote for class {predict(X, y, [2, 1.5], k)}")
