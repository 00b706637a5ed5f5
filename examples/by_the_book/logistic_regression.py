"""Logistic regression, by the book: gradient ascent on the log-likelihood. Labels y are 0 or 1.

P(y = 1 | x) = 1 / (1 + exp(-(w . x + b)))        the gradient in w is sum_i (y_i - P_i) x_i - w / C
"""

import numpy as np


def probability(w, b, X):
    return 1 / (1 + np.exp(-(X @ w + b)))


def fit(X, y, C=1.0, rate=0.01, n_steps=5000):
    w, b = np.zeros(X.shape[1]), 0.0
    for _ in range(n_steps):
        errors = y - probability(w, b, X)
        w, b = w + rate * (errors @ X - w / C), b + rate * errors.sum()
    return w, b


if __name__ == "__main__":
    hours, passed = np.array([[1], [2], [3], [4], [5], [6]]), np.array([0, 0, 1, 0, 1, 1])
    print("P(pass | hours of study) =", probability(*fit(hours, passed), hours).round(2))
